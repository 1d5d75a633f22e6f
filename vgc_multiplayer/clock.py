"""Clocks for deadlines and round trips."""

import sys
import time
from collections.abc import Callable

Clock = Callable[[], float]
"""Returns seconds since some fixed moment. It is passed in, so that a test can supply its own."""

# ``monotonic`` is ``time.monotonic``, but fine-grained everywhere.
if sys.platform == "win32" and sys.version_info < (3, 13):
    # There time.monotonic moves in steps of 15.6 ms. Keep its epoch, which programs pass to us.
    _OFFSET = time.monotonic() - time.perf_counter()

    def monotonic() -> float:
        return time.perf_counter() + _OFFSET

else:
    monotonic = time.monotonic


class StallFreeClock:
    """A ``Clock`` that stands still while its loop is stalled, so no peer is timed out for that.

    A stall is a gap of more than ``longest_gap`` seconds between two readings, whatever the cause:
    a slow hook, a debugger, a suspended machine. The clock advances by ``longest_gap`` and skips
    the rest. So the loop must read it more often than that, even when idle, and no other thread
    may read it.
    """

    __slots__ = ("_longest_gap", "_read_at", "_source", "stalled")

    def __init__(self, source: Clock = monotonic, longest_gap: float = 0.25) -> None:
        self.stalled = 0.0
        """Seconds skipped so far. A reading plus this is the source's time."""
        self._source, self._longest_gap = source, longest_gap
        self._read_at = float("inf")  # The time before the first reading is no stall.

    def __call__(self) -> float:
        return self.convert(self._source())

    def convert(self, now: float) -> float:
        """Take a reading at the source's time ``now``, for code that is told the time."""
        gap, self._read_at = now - self._read_at, now
        if gap > self._longest_gap:
            self.stalled += gap - self._longest_gap
        return now - self.stalled
