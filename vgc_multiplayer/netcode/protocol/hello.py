"""The hello: the first message, which checks that the games match and decides who hosts."""

from typing import Any

from ...errors import Error
from ...messages import DecodeError, sizeof
from ...reasons import Code, Reason
from ..rules import Rules, needs_protocol_2
from . import COMMAND, CONTROLS, MAGIC, NEWEST, VERSION, Hello, Kind, clean

MAX_HELLO = 512
_MARK = bytes([0, NEWEST])  # To C it is past the end of a string, and released peers strip it.
_NOT_NETCODE = "the other side is not a vgc-multiplayer netcode game"


class RefusedError(Error):
    """A peer is turned away. ``reason`` is worded to be shown on either side's screen."""

    def __init__(self, code: Code, text: str) -> None:
        super().__init__(text)
        self.reason = Reason(code, text)


def make_hello(rules: Rules[Any, Any], nonce: int, *, host: bool, name: str, room: str) -> Hello:
    sizes = sizeof(rules.state), sizeof(rules.input)
    names = f"{clean(name)}\0{clean(room)}".encode()
    hello = Hello(MAGIC, VERSION, host, nonce, rules.name, rules.version, *sizes, names)
    if (size := len(hello.encode())) > MAX_HELLO:
        raise ValueError("the player's and the room's names are too long")
    if size + len(_MARK) <= MAX_HELLO:
        hello.names += _MARK
    return hello


SERVER_HELLO = Hello(MAGIC, VERSION, True, 0, "", 0, 0, 0, b"\0" + _MARK).encode()


def is_leftover(data: bytes) -> bool:
    """Whether a first message may be from a console that missed the last connection's end.

    Its game only polls a flag, which can fall and rise again within one slow frame.
    """
    headers = {Kind.CONTROLS.value: CONTROLS, Kind.COMMAND.value: COMMAND}
    return bool(data) and data[0] in headers and len(data) >= headers[data[0]].size


def read_hello(data: bytes) -> Hello:
    """Decode a peer's first message. Raises ``RefusedError`` unless it is a hello we can read."""
    if not data.startswith(bytes([Kind.HELLO]) + MAGIC) or len(data) > MAX_HELLO:
        raise RefusedError(Code.NOT_NETCODE, _NOT_NETCODE)
    if data[5:6] and data[5] != VERSION:
        text = f"one side speaks netcode version {data[5]}, and the other {VERSION}"
        raise RefusedError(Code.MISMATCH, text)
    try:
        return Hello.decode(data)
    except DecodeError:
        raise RefusedError(Code.NOT_NETCODE, _NOT_NETCODE) from None


def speaks_protocol_2(hello: Hello) -> bool:
    parts = hello.names.split(b"\0")
    return len(parts) == 3 and len(parts[2]) == 1 and 2 <= parts[2][0] < 32


def names_in(hello: Hello) -> tuple[str, str]:
    """The player's name, and the room's."""
    name, _, room = hello.names.decode(errors="replace").partition("\0")
    return clean(name), clean(room)


def check_game(hello: Hello, rules: Rules[Any, Any]) -> None:
    """Raise ``RefusedError`` unless the peer has the same game, version and message sizes."""
    if hello.game != rules.name:
        text = f"one side is playing {clean(hello.game)}, and the other {rules.name}"
    elif hello.version != rules.version:
        versions = f"version {hello.version} of {rules.name}, and the other version {rules.version}"
        text = f"one side has {versions}"
    elif (hello.state_size, hello.input_size) != (sizeof(rules.state), sizeof(rules.input)):
        text = f"the two copies of {rules.name} have different state or input types"
    else:
        return
    raise RefusedError(Code.MISMATCH, text)


def check_protocol(hello: Hello, rules: Rules[Any, Any]) -> None:
    """Raise ``RefusedError`` if the game needs more than the peer speaks."""
    if needs_protocol_2(rules) and not speaks_protocol_2(hello):
        text = f"{rules.name} needs netcode protocol 2, and one side has only 1: update it"
        raise RefusedError(Code.MISMATCH, text)


def we_host(ours: Hello, theirs: Hello) -> bool:
    """The side that listened hosts. If both or neither did, as over a bridge, the nonces decide."""
    if (ours.prefers_host, ours.nonce) == (theirs.prefers_host, theirs.nonce):
        raise RefusedError(Code.NOT_NETCODE, f"{_NOT_NETCODE}: it only echoes")
    return (ours.prefers_host, ours.nonce) > (theirs.prefers_host, theirs.nonce)
