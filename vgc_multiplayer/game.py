"""The SDK's multiplayer functions, over one link that the whole program shares."""

import os
import re
import socket
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from .pipe.link.base import CONSOLE_MAX_MESSAGE, check_max_message
from .pipe.link.link import Link
from .pipe.link.reporter import log
from .pipe.transports.endpoint import DEFAULT_PORT, endpoint_to_listen, parse_endpoint
from .reasons import Code, Reason

if TYPE_CHECKING:
    from argparse import ArgumentParser

    from .pipe.link.base import Sendable

_FLAGS = {"--listen": "listen", "--connect": "connect", "--serial": "usb"}
_LOCAL_DOMAINS = (".local", ".lan", ".home", ".home.arpa", ".internal")

_link: Link | None = None
_IDLE = Link()  # Never enabled: it answers for the program while multiplayer is off.
_warned = False


def enable_multiplayer(
    endpoint: str | None = None, *, max_message: int = CONSOLE_MAX_MESSAGE
) -> None:
    """Start looking for the other side, and return at once. Then call ``poll`` every frame.

    Does nothing if multiplayer is already enabled.

    Args:
        endpoint: where the other side is. With None, obey ``--listen``, ``--connect`` or
            ``--serial`` on the command line, then ``$VGC_ENDPOINT``, then ``auto``.
        max_message: the largest message for a console. Over 512 bytes can halt one.

    Raises:
        ValueError: the endpoint is malformed, or the flags contradict each other.
    """
    global _link
    if endpoint is not None:
        parse_endpoint(endpoint)
    check_max_message(max_message)
    if _link is None or _link.status.code is Code.DISABLED:  # A forked child's copy is disabled.
        link = Link(endpoint or default_endpoint(sys.argv[1:]), max_message=max_message)
        link.message_received = _dispatch
        link.text_received = lambda line: log.info("console: %r", line)
        link.enable()
        _link = link


def disable_multiplayer() -> None:
    """Send what is queued and a 0, disconnect and stop looking. Also happens at exit."""
    global _link
    link, _link = _link, None
    if link:
        link.disable()


def is_multiplayer_connected() -> bool:
    """True once both sides are enabled and have shaken hands."""
    return (_link or _IDLE).connected


def is_multiplayer_host() -> bool:
    """True on the side that listened, and on the PC end of a serial port."""
    return (_link or _IDLE).is_host


def multiplayer_status() -> Reason:
    """The address to give the other player, or why nobody is connected."""
    return (_link or _IDLE).status


def send_message(data: "Sendable") -> bool:
    """Send one message, without blocking.

    Args:
        data: any bytes-like object, or a typed ``Message``.

    Returns:
        False if it was dropped because nobody is connected.

    Raises:
        ValueError: it is over ``max_message``, it is empty and the peer is an SDK desktop
            build, or a field of the ``Message`` does not fit. The link stays up.
        TypeError: it is something else, such as a ``str``.
    """
    return (_link or _IDLE).send(data)


def poll(timeout: float | None = 0.0) -> None:
    """Pass what has arrived to ``message_received``, waiting up to ``timeout`` seconds for it.

    Call it every frame: nothing arrives, reconnects or answers the other side between calls.

    Raises:
        RuntimeError: it was called from ``message_received``.
    """
    (_link or _IDLE).poll(timeout)


def add_arguments(parser: "ArgumentParser") -> None:
    """Let a game's own parser accept and document the flags that ``enable_multiplayer`` reads."""
    role = parser.add_argument_group("multiplayer").add_mutually_exclusive_group()
    role.add_argument(
        "--listen",
        nargs="?",
        const=str(DEFAULT_PORT),
        metavar="PORT | HOST[:PORT]",
        help=f"wait for the other player (on every interface and port {DEFAULT_PORT} by default)",
    )
    role.add_argument("--connect", metavar="HOST[:PORT]", help="join a player who is listening")
    role.add_argument(
        "--serial",
        nargs="?",
        const="",
        metavar="WHICH",
        help="play a console on USB (the first found, or this serial number or port)",
    )


def default_endpoint(arguments: Sequence[str]) -> str:
    """Read the three flags, and leave every other argument alone."""
    chosen: dict[str, str] = {}
    for index, argument in enumerate(arguments):
        if argument == "--":
            break
        flag, equals, value = argument.partition("=")
        if flag not in _FLAGS:
            continue
        if not equals:
            value = "".join(arguments[index + 1 : index + 2])
            # `--listen level1.map` is a bare --listen beside the game's own argument.
            if value.startswith("-") or (flag == "--listen" and not _is_listen_address(value)):
                value = ""
        if flag == "--connect" and not value:
            raise ValueError("--connect needs an address: --connect HOST[:PORT]")
        endpoint = f"{_FLAGS[flag]}:{value}" if value else _FLAGS[flag]
        chosen[flag] = endpoint_to_listen(value) if flag == "--listen" else endpoint
    if len(chosen) > 1:
        raise ValueError(f"{' and '.join(chosen)} cannot be used together")
    return next(iter(chosen.values()), None) or os.environ.get("VGC_ENDPOINT") or "auto"


def _is_listen_address(word: str) -> bool:
    """True of a port, an address, a name for this computer, and anything that ends in a port."""
    name = word.strip().lower().rstrip(".")
    own_name = socket.gethostname().lower().partition(".")[0]
    if name.partition(".")[0] == own_name or "localhost" in name or name.endswith(_LOCAL_DOMAINS):
        return True
    return bool(re.fullmatch(r"[0-9][0-9.]*|.*:[0-9]+|\[.*|[0-9a-f]*:[0-9a-f.]*:.*", name))


def _dispatch(data: bytes) -> None:
    global _warned
    # Games assign to the package's attribute, as they would to the SDK's function pointer.
    callback = _package.message_received
    if callback is not None:
        callback(data)
    elif not _warned:
        _warned = True
        log.warning("discarding messages, because vgc_multiplayer.message_received is not set")


_package = sys.modules[__name__.partition(".")[0]]
