"""Time for which we were not listening, which no client is to be blamed for."""

from collections.abc import Callable

_TOLERANCE = 0.25  # A longer gap than this, beyond the usual, is a stall.
_CATCHING_UP = 5.0  # Seconds in which to read what piled up during one.


class Stalls:
    """Finds stalls, whatever their cause, from the gaps between calls to ``look``.

    Args:
        interval: The usual seconds between calls.
        on_stall: Given the seconds lost and the time, to put off the clients' deadlines.
    """

    def __init__(
        self, now: float, interval: float, on_stall: Callable[[float, float], None]
    ) -> None:
        self.total = 0.0
        """Seconds lost so far."""
        self.settled = 0.0
        """As much of ``total`` as is too long ago to explain a burst of messages."""
        self._longest_gap, self._on_stall = interval + _TOLERANCE, on_stall
        self._looked_at = self._stalled_at = now

    def look(self, now: float) -> None:
        """Call it regularly, and just before judging any client by the time."""
        lost = now - self._looked_at - self._longest_gap
        self._looked_at = max(now, self._looked_at)
        if lost > 0:
            self.total, self._stalled_at = self.total + lost, now
            self._on_stall(lost, now)
        elif now - self._stalled_at > _CATCHING_UP:
            self.settled = self.total
