"""The first message: is this the same game, and who hosts it?"""

from typing import Any

from ..messages import DecodeError
from .protocol import MAGIC, VERSION, Hello, Kind, clean
from .rules import Rules

MAX_HELLO = 512
NOT_NETCODE = "the other side is not a vgc-multiplayer netcode game"


class RefusedError(Exception):
    """The text is a sentence for the player who is being turned away."""


def make_hello(rules: Rules[Any, Any], nonce: int, *, host: bool, name: str, room: str) -> Hello:
    sizes = rules.state._layout.size, rules.input._layout.size
    names = f"{clean(name)}\0{clean(room)}".encode()
    hello = Hello(MAGIC, VERSION, host, nonce, rules.name, rules.version, *sizes, names)
    if len(hello.encode()) > MAX_HELLO:
        raise ValueError("the player's and the room's names are too long")
    return hello


SERVER_HELLO = Hello(MAGIC, VERSION, True, 0, "", 0, 0, 0, b"").encode()


def read_hello(data: bytes) -> Hello:
    if not data.startswith(bytes([Kind.HELLO]) + MAGIC) or len(data) > MAX_HELLO:
        raise RefusedError(NOT_NETCODE)
    if data[5:6] and data[5] != VERSION:
        raise RefusedError(f"one side speaks netcode version {data[5]}, and the other {VERSION}")
    try:
        return Hello.decode(data)
    except DecodeError:
        raise RefusedError(NOT_NETCODE) from None


def names_in(hello: Hello) -> tuple[str, str]:
    """The player's name, and the room's."""
    name, _, room = hello.names.decode(errors="replace").partition("\0")
    return clean(name), clean(room)


def check_game(hello: Hello, rules: Rules[Any, Any]) -> None:
    """The words fit both screens, since both get them."""
    if hello.game != rules.name:
        raise RefusedError(f"one side is playing {clean(hello.game)}, and the other {rules.name}")
    if hello.version != rules.version:
        versions = f"version {hello.version} of {rules.name}, and the other version {rules.version}"
        raise RefusedError(f"one side has {versions}")
    if (hello.state_size, hello.input_size) != (rules.state._layout.size, rules.input._layout.size):
        raise RefusedError(f"the two copies of {rules.name} have different state or input types")


def we_host(ours: Hello, theirs: Hello) -> bool:
    """Whoever listened does. Through a bridge that can be both or neither, so then chance."""
    if (ours.prefers_host, ours.nonce) == (theirs.prefers_host, theirs.nonce):
        raise RefusedError(f"{NOT_NETCODE}: it only echoes")
    return (ours.prefers_host, ours.nonce) > (theirs.prefers_host, theirs.nonce)
