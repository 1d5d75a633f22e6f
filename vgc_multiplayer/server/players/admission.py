"""The limits on each address: how many connections it has, and how often it joins."""

from collections import Counter, OrderedDict
from collections.abc import Callable
from typing import NamedTuple

from ...rate_limit import TokenBucket
from ...reasons import Code, Reason
from ...service.origins import origin_of
from ..limits import Limits
from ..rooms.seats_by_address import SeatsByAddress

MAX_ADDRESSES = 65_536
"""Addresses whose joins are remembered. Past it the longest unheard goes, to bound memory."""

TOO_MANY_JOINS = Reason(Code.TRY_AGAIN, "too many joins have come from this address")


class Refusal(NamedTuple):
    reason: Reason
    at_once: bool
    """If false, the client is heard first, and is refused only if it wants a new seat."""


class JoinLimit:
    """A token bucket for each address.

    Past ``MAX_ADDRESSES`` it forgets the one that it has not heard from for longest.
    """

    def __init__(self, rate: int, burst: int) -> None:
        self._rate, self._burst = rate, burst
        self._buckets: OrderedDict[str, TokenBucket] = OrderedDict()

    def __len__(self) -> int:
        return len(self._buckets)

    def allows(self, host: str, now: float) -> bool:
        """Count a join, unless it is one too many."""
        buckets, origin = self._buckets, origin_of(host)
        bucket = buckets.pop(origin, None) or TokenBucket(self._rate, self._burst)
        while buckets and (len(buckets) >= MAX_ADDRESSES or self._oldest_is_full(now)):
            buckets.popitem(last=False)
        buckets[origin] = bucket
        return bucket.take(now)

    def refund(self, host: str) -> None:
        """Take back a join that turns out to have been counted already, or to be another's."""
        if bucket := self._buckets.get(origin_of(host)):
            bucket.refund()

    def _oldest_is_full(self, now: float) -> bool:
        return next(iter(self._buckets.values())).tokens(now) >= self._burst


class Admission:
    """Counts each connection against its address, from ``enter`` to ``leave``.

    Args:
        is_node: Whether another node of our cluster calls from an address.
    """

    def __init__(
        self, limits: Limits, seats: SeatsByAddress, is_node: Callable[[str], bool] | None = None
    ) -> None:
        self.joins = JoinLimit(limits.joins, max(2 * limits.per_address, limits.joins))
        self._per_address, self._seats, self._is_node = limits.per_address, seats, is_node
        self._connections: Counter[str] = Counter()
        text = f"this server takes {limits.per_address} connections from one address"
        self._address_full = Reason(Code.FULL, text)

    def enter(self, host: str, now: float, *, forwarded: bool = False) -> Refusal | None:
        """Count a connection and its join, even if it is refused."""
        origin = origin_of(host)
        self._connections[origin] += 1
        excess = self._connections[origin] - self._per_address
        # When a router restarts, its old connections count until they time out. So an address may
        # open one more for each seat that it holds, to rejoin.
        if excess > min(self._seats.count(origin), self._per_address):
            reason = self._address_full
        elif not self.joins.allows(host, now):
            reason = TOO_MANY_JOINS
        else:
            return Refusal(self._address_full, at_once=False) if excess > 0 else None
        # A node's connection may yet show that it carries a client from another address.
        from_node = not forwarded and self._is_node is not None and self._is_node(host)
        return Refusal(reason, at_once=not from_node)

    def leave(self, host: str) -> None:
        origin = origin_of(host)
        self._connections[origin] -= 1
        if not self._connections[origin]:
            del self._connections[origin]
