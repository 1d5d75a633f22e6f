"""The one grammar that says where the other side is."""

import re
import socket
from typing import NamedTuple

from .invitation import CODE_DIGITS, find_invitation, hide_codes, is_site_link, means_an_invitation

DEFAULT_PORT = 12977  # 0x32B1, fixed in the SDK.
RELAY_PORT = 12978

KINDS = {
    "auto": "[:PORT]",
    "listen": "[:[HOST:]PORT]",
    "connect": ":HOST[:PORT]",
    "tls": ":HOST[:PORT]",
    "usb": "[:WHICH]",
    "serial": ":PORT",
    "web": ":PAGE.html",
    "share": "[:HOST[:PORT]]",
    "join": ":INVITATION",
}
"""Each kind of endpoint, and what follows its name. What is in brackets may be left out."""

FORMS = ", ".join(kind + rest for kind, rest in KINDS.items())


class Auto(NamedTuple):
    port: int


class Listen(NamedTuple):
    host: str | None
    port: int


class Connect(NamedTuple):
    host: str
    port: int


class Tls(NamedTuple):
    host: str
    port: int


class Serial(NamedTuple):
    which: str | None
    """A USB serial number, a port or a pyserial URL; None for any console."""
    console: bool
    """A console whatever its USB id says."""
    baud: int | None = None


class Web(NamedTuple):
    page: str


class Share(NamedTuple):
    relay: Connect | None
    """None for the local network."""


class Invitation(NamedTuple):
    """What a ``join:`` endpoint holds."""

    mailbox: str
    secret: str
    relay: Connect | None

    def __str__(self) -> str:
        code = f"{self.mailbox}-{self.secret}"
        if not self.relay:
            return code
        return f"{code}@{join_address(*self.relay).removesuffix(f':{RELAY_PORT}')}"


Endpoint = Auto | Listen | Connect | Tls | Serial | Web | Share | Invitation


def parse_endpoint(text: str, listen_port: int = DEFAULT_PORT) -> Endpoint:
    if not isinstance(text, str):
        raise TypeError(f"an endpoint is a string, one of {FORMS}; got {type(text).__name__}")
    if text.lstrip().startswith("join:"):
        return parse_invitation(text)
    try:
        return _parse(text.strip(), listen_port)
    except ValueError as error:
        problem = hide_codes(f"bad endpoint {text!r}: {error}")
        raise ValueError(f"{problem}. The valid forms are {FORMS}.") from None


def parse_invitation(text: str) -> Invitation:
    """Read the one invitation in ``text``, whatever stands round it. No error shows its code."""
    digits, address = find_invitation(text)
    try:
        relay = parse_relay(address) if address else None
    except ValueError as error:
        raise ValueError(hide_codes(f"the invitation's relay is wrong: {error}")) from None
    return Invitation(digits[:CODE_DIGITS], digits[CODE_DIGITS:], relay)


def endpoint_to_dial(address: str) -> str:
    """The endpoint for ``HOST[:PORT]`` or ``tls:HOST[:PORT]``. In ``tls:80`` it is the host."""
    kind, colon, rest = address.partition(":")
    return address if kind == "tls" and colon and not rest.isdigit() else f"connect:{address}"


def endpoint_to_listen(address: str) -> str:
    """The endpoint for ``PORT``, ``HOST``, ``HOST:PORT``, or nothing at all."""
    address = address.strip()
    if is_numeric(address.partition("%")[0]):
        return f"listen:{join_address(address, DEFAULT_PORT)}"
    if address.endswith("]") or (":" not in address and address.strip("-0123456789")):
        return f"listen:{address}:{DEFAULT_PORT}"
    return f"listen:{address}" if address else "listen"


def parse_relay(text: str) -> Connect:
    if not text.isprintable():
        raise ValueError(f"{text!r} is no host name or address")
    return Connect(*split_address(text, RELAY_PORT))


def _parse(text: str, listen_port: int) -> Endpoint:
    if not text.isprintable():
        raise ValueError("it holds a control character")
    kind, colon, rest = text.partition(":")
    if kind not in KINDS:
        if is_site_link(text) or not is_port_name(text):
            invitation = means_an_invitation(text)
            raise ValueError(
                "an invitation needs join: before it"
                if invitation
                else "that is no kind of endpoint"
            )
        return _serial(text, console=True)
    if not rest and (colon or KINDS[kind].startswith(":")):
        raise ValueError(f"something must follow '{kind}:'")

    if kind == "auto":
        return Auto(_port(rest) if rest else DEFAULT_PORT)
    if kind == "connect":
        return Connect(*split_address(rest))
    if kind == "tls":
        return Tls(*split_address(rest))
    if kind == "web":
        return Web(rest)
    if kind == "share":
        return Share(parse_relay(rest) if rest else None)
    if kind == "serial" and (timed := re.fullmatch(r"(.+)@([0-9]+)", rest)):
        return _serial(timed[1], console=False)._replace(baud=parse_baud(timed[2]))
    if kind != "listen":
        return _serial(rest, console=kind == "usb")
    if ":" not in rest:
        return Listen(None, _port(rest) if rest else listen_port)
    return Listen(*split_address(rest, listen_port))


def _serial(which: str, *, console: bool) -> Serial:
    if which.startswith("socket://"):
        socket_url_address(which)
    return Serial(which or None, console)


def parse_baud(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 9 and int(text) >= 50):
        raise ValueError(f"a baud rate is a number from 50 to 99,999,999, not {text!r}")
    if int(text) == 1200:  # C8. A USB id cannot prove that a port is no console.
        raise ValueError("1200 baud is never used: it reboots a console into its bootloader")
    return int(text)


def socket_url_address(url: str) -> tuple[str, int]:
    return split_address(url.removeprefix("socket://").partition("?")[0].rstrip("/"))


def is_port_name(text: str) -> bool:
    """A path, a URL or a Windows port, as opposed to a USB serial number."""
    return "/" in text or "\\" in text or (text[:3].upper() == "COM" and text[3:].isdigit())


def split_address(text: str, default_port: int = DEFAULT_PORT) -> tuple[str, int]:
    """Split ``HOST[:PORT]``, where an IPv6 host stands in brackets."""
    # Looking up an invitation would send its secret to a name server.
    if "@" in text or re.fullmatch(r"[0-9-]{11,}(:.*)?", text):
        raise ValueError("that is no host name or address; is it an invitation?")
    if text.startswith("["):
        host, bracket, rest = text[1:].partition("]")
        if not bracket or rest[:1] not in ("", ":") or not is_numeric(host.partition("%")[0]):
            raise ValueError("write an IPv6 address as [ADDRESS] or [ADDRESS]:PORT")
    elif text.count(":") > 1:
        raise ValueError("an IPv6 address goes in brackets, as in [::1]")
    else:
        host, colon, port = text.partition(":")
        rest = colon + port
    if not host or any(character in host for character in " /[]"):
        raise ValueError(f"{host!r} is no host name or address")
    return host, _port(rest[1:]) if rest else default_port


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_numeric(host: str) -> bool:
    """True for an address that needs no look-up."""
    try:
        socket.inet_pton(socket.AF_INET6 if ":" in host else socket.AF_INET, host)
    except OSError:
        return False
    return True


def _port(text: str) -> int:
    if not (text.isascii() and text.isdigit() and 0 < int(text) <= 0xFFFF):
        raise ValueError(f"a port is a number from 1 to 65535, not {text!r}")
    return int(text)
