"""Telling a room's players who is in it, at a bounded rate however fast people come and go."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from ...rate_limit import TokenBucket
from ..protocol import Joined, Left, Presence, fitted
from ..rules import Rules

_LEAST_RATE = 10  # Changes a second.
_LONGEST_DELAY = 2  # Seconds, with a change waiting for every seat.
_SPARE_BURST = 16


class Listed(Protocol):
    """The part of a ``Seat`` that the roster needs."""

    player: int
    name: str
    away: bool
    ready: bool

    def send(self, message: bytes) -> None: ...


class _Entry(NamedTuple):
    seat: Listed
    away: bool = False
    ready: bool = False


class Roster:
    """A change is sent at once while the room's allowance lasts, and otherwise waits its turn.

    What is sent then is only the difference between what each player was last told and what is
    true, so someone who came and went meanwhile costs nothing.

    Args:
        seats: The room's own mapping, which the room keeps up to date.
    """

    def __init__(self, rules: Rules[Any, Any], seats: Mapping[int, Listed]) -> None:
        self.waiting: dict[int, None] = {}
        """The players whose changes are yet to be sent, oldest first."""
        self._seats = seats
        self._told: dict[Listed, dict[int, _Entry]] = {}
        rate = max(_LEAST_RATE, rules.players / _LONGEST_DELAY) / rules.tick_rate
        self._allowance = TokenBucket(rate, 2 * rules.players + _SPARE_BURST)  # It counts ticks.

    def send_all(self, listener: Listed) -> None:
        """Name everyone to a player who has just been seated, ending with themselves."""
        self._told[listener] = {}
        for seat in sorted(self._seats.values(), key=lambda seat: seat is listener):
            self._tell(listener, seat.player)

    def forget(self, listener: Listed) -> None:
        self._told.pop(listener, None)

    def changed(self, player: int, tick: int) -> None:
        """Note that someone has taken or left this seat, or is newly away, back or ready."""
        self.waiting[player] = None
        self.send_due(tick)
        if player in self.waiting and (seat := self._seats.get(player)):
            self._tell(seat, player)  # A guest acts on its own readiness, so that never waits.

    def send_due(self, tick: int) -> None:
        while self.waiting and self._allowance.take(tick):
            self.send_now(next(iter(self.waiting)))

    def send_now(self, player: int) -> None:
        """Send any change to this player's entry, whatever the allowance."""
        if player in self.waiting:
            del self.waiting[player]
            for listener in list(self._seats.values()):
                self._tell(listener, player)

    def _tell(self, listener: Listed, player: int) -> None:
        if (told := self._told.get(listener)) is None:
            return
        known, seat = told.pop(player, None), self._seats.get(player)
        if known and known.seat is not seat:
            listener.send(Left(player).encode())
            known = None
        if seat:
            told[player] = entry = _Entry(seat, seat.away, seat.ready)
            if not known:
                listener.send(Joined(player, fitted(seat.name)).encode())
            if entry != (known or _Entry(seat)):
                listener.send(Presence(player, seat.away, seat.ready).encode())
