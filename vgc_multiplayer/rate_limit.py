"""The token bucket behind every rate limit. It does no I/O and reads no clock."""

from math import inf

_ROUNDING = 1e-9  # Sixty refills of 1/60 must add up to a whole token.


class TokenBucket:
    """Holds up to ``burst`` tokens and gains ``rate`` of them per unit of time. It starts full.

    The unit is that of the ``now`` given to each method: seconds, or ticks. A ``now`` that is
    earlier than the last counts as the last.
    """

    __slots__ = ("_refilled_at", "_tokens", "burst", "rate")

    def __init__(self, rate: float, burst: float) -> None:
        self.rate, self.burst = rate, burst
        self._tokens, self._refilled_at = burst, -inf

    def tokens(self, now: float) -> float:
        """Return how many tokens it holds, which is negative while it is in debt."""
        if now > self._refilled_at:
            tokens = self._tokens + (now - self._refilled_at) * self.rate
            self._tokens = tokens if tokens < self.burst else self.burst
            self._refilled_at = now
        return self._tokens

    def take(self, now: float, cost: float = 1) -> bool:
        """Take ``cost`` tokens and return True, or take none if it holds too few."""
        if self.tokens(now) + _ROUNDING < cost:
            return False
        self._tokens -= cost
        return True

    def charge(self, now: float, cost: float) -> float:
        """Take ``cost`` tokens even if that leaves a debt. Return the time until it is paid, or 0.

        This is for work whose size is known only once it is done, such as a read from a socket.
        """
        self._tokens = tokens = self.tokens(now) - cost
        return -tokens / self.rate if tokens < -_ROUNDING else 0.0

    def refund(self, cost: float = 1) -> None:
        """Put back tokens that should not have been taken."""
        self._tokens = min(self.burst, self._tokens + cost)
