"""The list of a server's public rooms."""

from collections import Counter
from collections.abc import Iterable

from ...messages import DecodeError
from ...reasons import Code
from . import ListedRoom, Phase, Rooms, clean
from .goodbye import RefusedError

MAX_LISTED = 200
"""Rooms in one answer, which is then under 5 KB."""


def shortlist(rooms: Iterable[ListedRoom], most: int = MAX_LISTED) -> list[ListedRoom]:
    """The best rooms to join: those with a seat, the fullest first. The order is stable.

    If they are too many, the games take turns, so that a busy one does not hide the others.
    """
    ranked = sorted(rooms, key=lambda room: (not room.open, -room.players, room.id))
    per_game: Counter[str] = Counter()
    turns = []
    for place, room in enumerate(ranked):
        per_game[room.game] += 1
        turns.append((not room.open, per_game[room.game], place))
    return [ranked[place] for place in sorted(place for *_, place in sorted(turns)[:most])]


def make_answer(rooms: Iterable[ListedRoom], game: str, more: int = 0) -> bytes:
    """The answer to a ``ListRooms`` for this game, or with no name for all.

    Args:
        more: How many rooms to add to the total, for those that other nodes have and do not list.
    """
    wanted = [room for room in rooms if game in ("", room.game)]
    total = min(len(wanted) + more, 0xFFFFFFFF)
    return Rooms(total, shortlist(wanted)).encode()


def read_answer(data: bytes) -> Rooms:
    """A server's answer, cut to size and safe to show. Raises ``RefusedError`` if malformed."""
    try:
        answer = Rooms.decode(data)
    except DecodeError:
        raise RefusedError(Code.MISMATCH, "the server's list of rooms is malformed") from None
    rooms = list({room.id: room for room in answer.rooms if room.id}.values())[:MAX_LISTED]
    for room in rooms:
        room.game = clean(room.game)
    return Rooms(max(answer.total, len(rooms)), rooms)


def phase_name(room: ListedRoom) -> str:
    return Phase(room.phase).name.lower() if room.phase <= max(Phase) else "unknown"
