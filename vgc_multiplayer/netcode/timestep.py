"""A fixed time step, whatever the frame rate."""

from math import floor

CATCH_UP = 0.25
"""Seconds of ticks that are made up after a stall. Any more are skipped."""

_EARLY = 1e-6  # Of a period, so that rounding never makes a tick miss the time that it is due.


class Timestep:
    """Says how many ticks are due."""

    __slots__ = ("_max_ticks", "_origin", "_ticks", "due", "period", "skipped")

    def __init__(self, rate: float, now: float) -> None:
        self.period = 1 / rate
        self.due = now + self.period
        """When the next tick is."""
        self.skipped = 0
        """How many ticks the last ``take`` gave up on."""
        self._max_ticks = max(1, round(CATCH_UP / self.period))
        self._origin = now
        self._ticks = 0  # Counted from an origin, so that rounding never adds up to drift.

    def take(self, now: float) -> int:
        """How many ticks to run now."""
        reached = floor((now - self._origin) / self.period + _EARLY)
        owed, self.skipped = reached - self._ticks, 0
        if owed <= 0:
            return 0
        self._ticks, self.due = reached, self._origin + (reached + 1) * self.period
        if owed > self._max_ticks:
            owed, self.skipped = self._max_ticks, owed - self._max_ticks
        return owed

    def owed(self, now: float) -> int:
        """How many ticks a ``take`` would run or skip now."""
        return max(0, floor((now - self.due) / self.period + _EARLY) + 1)

    def fraction(self, now: float) -> float:
        """How far ``now`` is from the last tick to the next."""
        return min(1.0, max(0.0, 1 - (self.due - now) / self.period))
