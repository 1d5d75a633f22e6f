"""What the directory calls a game and a room."""

from functools import lru_cache
from typing import Any

from ...netcode.protocol import Hello
from ...netcode.protocol.hello import make_hello
from ...netcode.rules import Rules
from ...service.cluster.directory import key_for

KEY_VERSION = 2
"""Raised whenever the same room would get another key, as when names are normalised differently.
Nodes of two versions have no game in common, so they never send each other players."""


def game_asked_for(hello: Hello) -> str:
    """Return the id of the game that a client wants."""
    return _game_id(hello.game, hello.version, hello.state_size, hello.input_size)


def game_of(rules: Rules[Any, Any]) -> str:
    """Return the id of a game that we serve."""
    return game_asked_for(make_hello(rules, 0, host=False, name="", room=""))


def room_key(game: str, name: str) -> bytes:
    """A private room's key. With no name, the key that says where that game's strangers meet."""
    return key_for(b"room", game.encode(), name.encode())


@lru_cache(256)
def _game_id(name: str, version: int, state_size: int, input_size: int) -> str:
    """A game's id, from what a hello says of it. Each version of a game has its own."""
    description = f"{KEY_VERSION}: {version} {state_size} {input_size} {name}"
    return key_for(b"game", description.encode())[:8].hex()
