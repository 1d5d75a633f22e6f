"""A session's statistics, and what measures them."""

import statistics
from collections import deque
from itertools import islice
from typing import NamedTuple

from ..pipe.wire.frames import HEADER_SIZE
from .protocol import PING, TIMEOUT, Kind

PING_INTERVAL = 0.25
_ROUND_TRIPS = 120
_RECENT = 15


class Figures(NamedTuple):
    """A session's statistics. Times are in seconds, and rates are over the last whole second."""

    round_trip: float | None
    """The latest, or None until one has been timed. On a host, the slowest guest's."""
    jitter: float
    """The running average of the change from one round trip to the next."""
    round_trips: tuple[float, ...]
    """The last 120 round trips, about half a minute's, oldest first."""
    latency: float | None
    """The median time from an input to the snapshot that confirms it. None on the host."""
    interpolation_delay: float
    """How long a typical snapshot is waiting, just now, before it is shown."""
    snapshots: int
    """How many have been accepted."""
    corrections: int
    """How many snapshots disagreed with our prediction."""
    frames: int
    """How many states ``view`` has returned."""
    starved_frames: int
    """Frames that had no newer snapshot to blend towards."""
    refused: int
    """Messages that were ignored as invalid, out of date or over a limit."""
    bytes_in: int
    """Bytes received a second, with a frame header counted for each message."""
    bytes_out: int
    """Bytes sent a second, counted in the same way."""
    packets_in: int
    """Messages received a second."""
    packets_out: int
    """Messages sent a second."""
    udp: bool
    """Whether inputs are going by the UDP lane just now, and snapshots are not too large for it."""


class TrafficRate:
    """Packets and bytes a second in one direction, updated by ``roll`` once a second."""

    def __init__(self, now: float) -> None:
        self.packets = self.bytes = 0
        self._packets = self._bytes = 0
        self._since = now

    def count(self, message: bytes) -> None:
        """Count one message towards the next figures."""
        self._packets += 1
        self._bytes += HEADER_SIZE + len(message)

    def roll(self, now: float) -> None:
        """Update the figures, if a second has passed."""
        if (seconds := now - self._since) >= 1:
            self.packets, self.bytes = round(self._packets / seconds), round(self._bytes / seconds)
            self._packets = self._bytes = 0
            self._since = now


class Counters:
    """What a player has sent, received and refused, over all of their connections."""

    def __init__(self, now: float) -> None:
        self.received, self.sent = TrafficRate(now), TrafficRate(now)
        self.refused = 0


class RoundTrips:
    """Makes pings, times their pongs, and keeps the recent times."""

    def __init__(self) -> None:
        self.times: deque[float] = deque(maxlen=_ROUND_TRIPS)
        self.jitter = 0.0
        self.typical: float | None = None
        """The median of the last few round trips."""
        self._due = 0.0

    @property
    def latest(self) -> float:
        """The last round trip, in seconds, or 0 before the first."""
        return self.times[-1] if self.times else 0.0

    def ping(self, now: float, interval: float = PING_INTERVAL) -> bytes | None:
        """A ping, if one is due."""
        if now < self._due:
            return None
        self._due = now + interval
        return make_ping(now)

    def on_pong(self, data: bytes, now: float, *, measure: bool = True) -> bool:
        """Take a pong, and time it if ``measure``. False if its stamp is not a recent one."""
        seconds: float = (_stamp(now) - PING.unpack_from(data)[1]) % 2**32 / 1e6
        if measure and seconds <= TIMEOUT:
            self.add(seconds)
        return seconds <= TIMEOUT

    def add(self, seconds: float) -> None:
        """Take one round trip's time."""
        if self.times:
            self.jitter += (abs(seconds - self.times[-1]) - self.jitter) / 8
        self.times.append(seconds)
        self.typical = statistics.median_low(islice(reversed(self.times), _RECENT))


def make_ping(now: float) -> bytes:
    """A ping that carries this time."""
    return PING.pack(Kind.PING, _stamp(now))


def _stamp(now: float) -> int:
    return round(now * 1e6) % 2**32
