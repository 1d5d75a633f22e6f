"""The hello: the first message, which checks that the games match and decides who hosts."""

import unicodedata
from typing import Any

from ...messages import DecodeError, sizeof
from ...reasons import Code
from ..rules import Rules
from . import COMMAND, CONTROLS, HELLO_FORMAT, MAGIC, PROTOCOL, Hello, Kind, clean
from .goodbye import RefusedError

MAX_HELLO = 512

_PROTOCOL_MARK = bytes([0, PROTOCOL])  # It follows the room's name.
_NOT_NETCODE = "the other side is not a vgc-multiplayer netcode game"
_NO_APOSTROPHES = dict.fromkeys(map(ord, "'`\u00b4\u02b9\u02bc\u2018\u2019\u201b\u2032\uff07"))

SERVER_HELLO = Hello(MAGIC, HELLO_FORMAT, True, 0, "", 0, 0, 0, b"\0" + _PROTOCOL_MARK).encode()


def make_hello(rules: Rules[Any, Any], nonce: int, *, host: bool, name: str, room: str) -> Hello:
    """Raises ``ValueError`` if the names do not fit."""
    sizes = sizeof(rules.state), sizeof(rules.input)
    names = f"{clean(name)}\0{clean(room)}".encode() + _PROTOCOL_MARK
    hello = Hello(MAGIC, HELLO_FORMAT, host, nonce, rules.name, rules.version, *sizes, names)
    if len(hello.encode()) > MAX_HELLO:
        raise ValueError("the player's and the room's names are too long")
    return hello


def is_leftover(data: bytes) -> bool:
    """Whether a first message may be from a console that missed the last connection's end.

    A console's game only polls whether it is connected, so it can miss a brief disconnection.
    """
    headers = {Kind.CONTROLS.value: CONTROLS, Kind.COMMAND.value: COMMAND}
    return bool(data) and data[0] in headers and len(data) >= headers[data[0]].size


def read_hello(data: bytes) -> Hello:
    """Decode a peer's first message. Raises ``RefusedError`` unless we can speak with that peer."""
    if not data.startswith(bytes([Kind.HELLO]) + MAGIC) or len(data) > MAX_HELLO:
        raise RefusedError(Code.NOT_NETCODE, _NOT_NETCODE)
    if data[5:6] and data[5] != HELLO_FORMAT:
        raise RefusedError(
            Code.MISMATCH,
            f"your game's hello has format {data[5]}, and the other side reads only {HELLO_FORMAT}",
            f"the other side's hello has format {data[5]}: upgrade your vgc-multiplayer",
        )
    try:
        hello = Hello.decode(data)
    except DecodeError:
        raise RefusedError(Code.NOT_NETCODE, _NOT_NETCODE) from None
    if not hello.game.isprintable():
        raise RefusedError(Code.MISMATCH, "the game's name is not printable text in UTF-8")
    if protocol_in(hello) < PROTOCOL:
        raise RefusedError(
            Code.MISMATCH,
            "your game speaks netcode protocol 1, which is too old: upgrade vgc-multiplayer",
            "the other side speaks netcode protocol 1: it must upgrade vgc-multiplayer",
        )
    return hello


def protocol_in(hello: Hello) -> int:
    """Return the newest protocol that a hello's sender speaks. Protocol 1 does not name itself."""
    parts = hello.names.split(b"\0")
    named = len(parts) == 3 and len(parts[2]) == 1 and 2 <= parts[2][0] < 32
    return parts[2][0] if named else 1


def names_in(hello: Hello) -> tuple[str, str]:
    """Return the player's name and the room's, as they were typed."""
    name, _, room = hello.names.decode(errors="replace").partition("\0")
    return clean(name), clean(room)


def normalise_room(name: str) -> str:
    """Return the one spelling of a room's name by which hosts and servers compare it.

    Case, the encoding of accents, spaces and apostrophes make no difference.
    """
    name = clean(name)
    folded = unicodedata.normalize("NFKD", name.translate(_NO_APOSTROPHES)).casefold()
    normal = unicodedata.normalize("NFKC", folded.replace(" ", "")).casefold()
    return normal or ("'" if name else "")  # A private name must never become the public one.


def mismatch(game: str, theirs: str, ours: str) -> RefusedError:
    """Refuse a peer whose copy of the game differs, telling each side which copy is its own.

    Args:
        theirs: What the peer's copy has, such as "version 2".
        ours: What our copy has in its place.
    """
    text = "your copy of {} has {}, and the other side's has {}".format
    return RefusedError(Code.MISMATCH, text(game, theirs, ours), text(game, ours, theirs))


def check_game(hello: Hello, rules: Rules[Any, Any]) -> None:
    """Raise ``RefusedError`` unless the peer has the same game, version and message sizes."""
    if hello.game != rules.name:
        text = "you are playing {}, and the other side is playing {}".format
        raise RefusedError(
            Code.MISMATCH, text(hello.game, rules.name), text(rules.name, hello.game)
        )
    for what, theirs, ours in (
        ("version {}", hello.version, rules.version),
        ("a {}-byte state", hello.state_size, sizeof(rules.state)),
        ("a {}-byte input", hello.input_size, sizeof(rules.input)),
    ):
        if theirs != ours:
            raise mismatch(rules.name, what.format(theirs), what.format(ours))


def we_host(ours: Hello, theirs: Hello) -> bool:
    """The side that listened hosts. If both or neither did, as over a bridge, the nonces decide."""
    if (ours.prefers_host, ours.nonce) == (theirs.prefers_host, theirs.nonce):
        raise RefusedError(Code.NOT_NETCODE, f"{_NOT_NETCODE}: it only echoes")
    return (ours.prefers_host, ours.nonce) > (theirs.prefers_host, theirs.nonce)
