"""Telling a room's members who is in it, at a bounded rate however fast people come and go."""

from typing import TYPE_CHECKING, Any, NamedTuple

from ..protocol import Joined, Left, fitted
from .seat import Seat

if TYPE_CHECKING:
    from .room import Room

_LEAST_RATE = 10  # Changes a second.
_LONGEST_DELAY = 2  # Seconds, with a change waiting for every seat.
_SPARE_BURST = 16


class _Entry(NamedTuple):
    seat: Seat
    away: bool = False
    ready: bool = False


class Roster:
    """A change is sent at once while the room's allowance lasts, and otherwise waits its turn.

    What is sent then is only the difference between what each member was last told and what is
    true, so someone who came and went meanwhile costs nothing.
    """

    def __init__(self, room: "Room[Any, Any]") -> None:
        self.waiting: dict[int, None] = {}
        """The players of whom there is news, oldest first."""
        rules = room.rules
        self._room = room
        self._told: dict[Seat, dict[int, _Entry]] = {}
        self._cost = rules.tick_rate / max(_LEAST_RATE, rules.players / _LONGEST_DELAY)  # In ticks.
        self._burst = (2 * rules.players + _SPARE_BURST) * self._cost
        self._paid_until = 0.0

    def brief(self, member: Seat) -> None:
        """Name everyone to a member who has just been seated, ending with themselves."""
        self._told[member] = {}
        for seat in sorted(self._room.seats.values(), key=lambda seat: seat is member):
            self._tell(member, seat.player)

    def forget(self, member: Seat) -> None:
        self._told.pop(member, None)

    def changed(self, player: int) -> None:
        """Someone has taken or left this seat, or is newly away, back or ready."""
        self.waiting[player] = None
        self.send_due()
        if player in self.waiting and (seat := self._room.seats.get(player)):
            self._tell(seat, player)  # A guest acts on its own readiness, so that never waits.

    def send_due(self) -> None:
        tick = self._room.tick
        while self.waiting and self._paid_until - tick < self._burst:
            self._paid_until = max(self._paid_until, tick) + self._cost
            self.send_now(next(iter(self.waiting)))

    def send_now(self, player: int) -> None:
        """Send any news of this player, whatever the allowance."""
        if player in self.waiting:
            del self.waiting[player]
            for member in self._room.seats.values():
                self._tell(member, player)

    def _tell(self, member: Seat, player: int) -> None:
        if not (feed := member.feed) or (told := self._told.get(member)) is None:
            return
        known, seat = told.pop(player, None), self._room.seats.get(player)
        if known and known.seat is not seat:
            feed.send(Left(player).encode())
            known = None
        if seat:
            told[player] = entry = _Entry(seat, seat.feed is None, seat.ready)
            if not known:
                feed.send(Joined(player, fitted(seat.name)).encode())
            if entry != (known or _Entry(seat)):
                feed.announce(seat)
