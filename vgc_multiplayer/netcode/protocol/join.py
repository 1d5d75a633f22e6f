"""A guest's ``Join``: its optional parts, and the check that the guest can play."""

import struct
from typing import Any

from ...messages import sizeof
from ...reasons import Code
from ..rules import Rules
from . import PROTOCOL, Join
from .fingerprint import OPTIONAL_HOOKS, Traits, fingerprint, traits_of
from .goodbye import RefusedError
from .hello import mismatch

MIN_LARGEST, MIN_WINDOW = 512, 64

_ROOM_ID = struct.Struct("<I")


def optional_parts(rules: Rules[Any, Any], room_id: int = 0) -> bytes:
    """Return what ends a ``Join``: the id of a listed room or 0, and the rules' traits."""
    return _ROOM_ID.pack(room_id) + traits_of(rules).encode()


def chosen_room(join: Join) -> int:
    """Return the id of the listed room that a guest would like, or 0."""
    return _ROOM_ID.unpack_from(join.later)[0] if len(join.later) >= _ROOM_ID.size else 0


def check_join(join: Join, rules: Rules[Any, Any]) -> None:
    """Raise ``RefusedError`` if the guest's rules differ, or if it can take too little."""
    if join.layouts not in (0, fingerprint(rules)):
        raise _differs_in(rules.name, "its fields or its tick rate")
    traits = join.later[_ROOM_ID.size :][: sizeof(Traits)]
    if len(traits) == sizeof(Traits):
        _check_traits(rules.name, Traits.decode(traits), traits_of(rules))
    if join.protocol < PROTOCOL or join.largest < MIN_LARGEST or join.window < MIN_WINDOW:
        text = f"a guest must take messages of {MIN_LARGEST} bytes, and a window of {MIN_WINDOW}"
        raise RefusedError(Code.REFUSED, text)


def _check_traits(game: str, theirs: Traits, ours: Traits) -> None:
    if theirs.players != ours.players:
        raise mismatch(game, f"players={theirs.players}", f"players={ours.players}")
    if theirs.min_players != ours.min_players:
        raise mismatch(
            game, *(f"min_players={side.min_players or None}" for side in (theirs, ours))
        )
    for bit, hook in enumerate(OPTIONAL_HOOKS):
        if (theirs.hooks ^ ours.hooks) >> bit & 1:
            has, lacks = f"the hook {hook}", f"no hook {hook}"
            raise (
                mismatch(game, has, lacks)
                if theirs.hooks >> bit & 1
                else mismatch(game, lacks, has)
            )
    if theirs.ranges != ours.ranges:
        raise _differs_in(game, "a field's Range")


def _differs_in(game: str, what: str) -> RefusedError:
    return RefusedError(
        Code.MISMATCH, f"your copy of {game} differs from the other side's in {what}"
    )
