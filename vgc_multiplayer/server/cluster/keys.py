"""What the directory calls a game and a room."""

from functools import lru_cache
from typing import Any

from ...netcode.protocol import Hello
from ...netcode.protocol.hello import make_hello
from ...netcode.rules import Rules
from ...service.cluster.directory import key_for


def game_asked_for(hello: Hello) -> str:
    return _game(hello.game, hello.version, hello.state_size, hello.input_size)


def game_of(rules: Rules[Any, Any]) -> str:
    return game_asked_for(make_hello(rules, 0, host=False, name="", room=""))


def room_key(game: str, name: str) -> bytes:
    """With no name, the key of the node at which that game's strangers gather."""
    return key_for(b"room", game.encode(), name.encode())


@lru_cache(256)
def _game(name: str, version: int, state_size: int, input_size: int) -> str:
    """Copies that cannot play each other are different games."""
    return key_for(b"game", f"{version} {state_size} {input_size} {name}".encode())[:8].hex()
