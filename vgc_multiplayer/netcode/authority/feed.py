"""Replication: what the authority sends down one connection, and the protocol 1 way of it."""

import math
from abc import ABC, abstractmethod
from collections import deque
from typing import NamedTuple

from ..protocol import (
    INPUTS,
    MAX_DATAGRAM,
    MOMENTS_A_TICK,
    PAUSED,
    SNAPSHOT,
    TIMEOUT,
    TOKEN,
    WINDOW,
    Kind,
    Send,
    Welcome,
    ahead,
)
from .seat import Seat

_WINDOW_TIME = (
    0.6  # Seconds of snapshots that may be in the pipe, unconfirmed, before we skip some.
)
_LANE_PATIENCE = 1.0  # Seconds of unconfirmed datagrams, after which snapshots take the pipe,
_LANE_RETRY = 10.0  # and for how long.
_INPUTS, _SNAPSHOT = int(Kind.INPUTS), int(Kind.SNAPSHOT)
_INPUTS_AT = INPUTS.size
_LANE_SNAPSHOT = MAX_DATAGRAM - TOKEN.size


class LaneOffer(NamedTuple):
    port: int = 0
    token: int = 0


class Frame:
    """A room at one tick, as one player may see it.

    Args:
        status: The match, its phase, and that phase's detail.
    """

    __slots__ = ("deltas", "state", "status", "tick")

    def __init__(self, tick: int, status: tuple[int, int, int], state: bytes) -> None:
        self.tick, self.status, self.state = tick, status, state
        self.deltas: dict[bytes, bytes] = {}
        """From each base to ``state``. Players who see the same state share the work."""


class Feed(ABC):
    __slots__ = ("_offer", "_seat", "_write", "lane")

    def __init__(self, seat: Seat, send: Send, offer: LaneOffer) -> None:
        self.lane: Send | None = None
        """Where snapshots go instead of the pipe: wherever the latest inputs came from."""
        self._seat, self._write, self._offer = seat, send, offer

    @property
    def resting(self) -> bool:
        """Nothing is changing, so only heartbeats are sent."""
        return False

    def send(self, message: bytes) -> None:
        """Send on the pipe, in order."""
        self._write(message)

    def send_now(self, message: bytes) -> None:
        """Send on the pipe, ahead of anything that is waiting."""
        self._write(message)

    def announce(self, seat: Seat) -> None:  # noqa: B027
        """Say whether a player is away or ready, if the protocol can."""

    @abstractmethod
    def welcome(self, *, resumed: bool) -> None:
        """Tell the player where they sit."""

    @abstractmethod
    def receive(self, data: bytes, now: float, lane: Send | None) -> bool:
        """Take a message of inputs, which came from ``lane`` or else the pipe. False if refused."""

    @abstractmethod
    def show(self, frame: Frame, flags: int, now: float) -> None:
        """Send a snapshot, unless the player is behind or has no need of it.

        ``flags`` are an update's: the votes, and whether the game is paused.
        """

    @abstractmethod
    def is_stalled(self, now: float) -> bool:
        """Whether the player has long failed to confirm what is on the pipe."""

    def _most_unconfirmed(self) -> int:
        room = self._seat.room
        return math.ceil(_WINDOW_TIME * room.rules.tick_rate / room.ticks_per_snapshot)


class WholeFeed(Feed):
    """Protocol 1: every snapshot holds the whole state."""

    __slots__ = (
        "_lane_barred_until", "_seen", "_unanswered_since", "_unconfirmed", "_unconfirmed_bytes",
        "_window",
    )  # fmt: skip

    def welcome(self, *, resumed: bool) -> None:
        seat = self._seat
        self._unconfirmed: deque[tuple[int, int]] = deque()  # Ticks and sizes, on the pipe.
        self._unconfirmed_bytes = 0
        self._window = self._most_unconfirmed()
        self._seen = -1
        self._unanswered_since: float | None = None
        self._lane_barred_until = -math.inf
        self.send(Welcome(seat.player, seat.room.ticks_per_snapshot, *self._offer).encode())

    def receive(self, data: bytes, now: float, lane: Send | None) -> bool:
        if len(data) <= _INPUTS_AT or data[0] != _INPUTS:
            return False
        _, newest, seen = INPUTS.unpack_from(data)
        if not self._seat.inputs.accept(data, _INPUTS_AT, newest, seen * MOMENTS_A_TICK):
            return False
        if seen != self._seen:
            self._seen, self._unanswered_since = seen, None
        elif self._unanswered_since is not None and now - self._unanswered_since > _LANE_PATIENCE:
            # Its inputs arrive and our snapshots do not, as on a path that drops large datagrams.
            self._lane_barred_until, self._unanswered_since = now + _LANE_RETRY, None
        self.lane = lane if now >= self._lane_barred_until else None
        while self._unconfirmed_bytes and ahead(seen, self._unconfirmed[0][0]) >= 0:
            self._unconfirmed_bytes -= self._unconfirmed.popleft()[1]
        return True

    def show(self, frame: Frame, flags: int, now: float) -> None:
        tick, applied, votes = frame.tick, self._seat.inputs.applied, flags & ~PAUSED
        match, phase, detail = frame.status
        data = SNAPSHOT.pack(_SNAPSHOT, tick, applied, match, phase, detail, votes) + frame.state
        if self.lane and len(data) <= _LANE_SNAPSHOT:
            if self._unanswered_since is None:
                self._unanswered_since = now
            self.lane(data)
        elif len(self._unconfirmed) < self._window and self._unconfirmed_bytes < WINDOW:
            self._unconfirmed.append((tick, len(data)))
            self._unconfirmed_bytes += len(data)
            self._write(data)

    def is_stalled(self, now: float) -> bool:
        room = self._seat.room
        oldest = self._unconfirmed[0][0] if self._unconfirmed else room.tick
        return (room.tick - oldest) % 2**32 / room.rules.tick_rate > TIMEOUT
