"""The one grammar that says where the other side is."""

import socket
from typing import NamedTuple

DEFAULT_PORT = 12977  # 0x32B1, fixed in the SDK.

FORMS = "auto[:PORT], listen[:[HOST:]PORT], connect:HOST[:PORT], usb[:WHICH] or serial:PORT"


class Auto(NamedTuple):
    port: int


class Listen(NamedTuple):
    host: str | None
    port: int


class Connect(NamedTuple):
    host: str
    port: int


class Serial(NamedTuple):
    which: str | None
    """A USB serial number, a port or a pyserial URL; None for any console."""
    console: bool
    """A console whatever its USB id says."""


Endpoint = Auto | Listen | Connect | Serial


def parse_endpoint(text: str) -> Endpoint:
    if not isinstance(text, str):
        raise TypeError(f"an endpoint is a string, one of {FORMS}; got {type(text).__name__}")
    try:
        return _parse(text.strip())
    except ValueError as error:
        raise ValueError(f"bad endpoint {text!r}: {error}. The valid forms are {FORMS}.") from None


def _parse(text: str) -> Endpoint:
    if not text.isprintable():
        raise ValueError("it holds a control character")
    kind, colon, rest = text.partition(":")
    if kind not in ("auto", "listen", "connect", "usb", "serial"):
        if not is_port_name(text):
            raise ValueError("that is no kind of endpoint")
        return _serial(text, console=True)
    if not rest and (colon or kind in ("connect", "serial")):
        raise ValueError(f"something must follow '{kind}:'")

    if kind == "auto":
        return Auto(_port(rest) if rest else DEFAULT_PORT)
    if kind == "connect":
        return Connect(*split_address(rest))
    if kind != "listen":
        return _serial(rest, console=kind == "usb")
    if ":" not in rest:
        return Listen(None, _port(rest) if rest else DEFAULT_PORT)
    return Listen(*split_address(rest))


def _serial(which: str, *, console: bool) -> Serial:
    if which.startswith("socket://"):
        socket_url_address(which)
    return Serial(which or None, console)


def socket_url_address(url: str) -> tuple[str, int]:
    return split_address(url.removeprefix("socket://").partition("?")[0].rstrip("/"))


def is_port_name(text: str) -> bool:
    """A path, a URL or a Windows port, as opposed to a USB serial number."""
    return "/" in text or "\\" in text or (text[:3].upper() == "COM" and text[3:].isdigit())


def split_address(text: str) -> tuple[str, int]:
    """Split ``HOST[:PORT]``, where an IPv6 host stands in brackets."""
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
    return host, _port(rest[1:]) if rest else DEFAULT_PORT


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
