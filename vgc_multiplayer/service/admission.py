"""Who gets a connection, at the game server and the relay."""

import ipaddress
from collections import Counter, OrderedDict
from enum import Enum, auto

MAX_ADDRESSES = 65_536


class Verdict(Enum):
    ADMITTED = auto()
    FULL = auto()
    ADDRESS_FULL = auto()


def origin_of(host: str) -> str:
    """What counts as one address. With IPv6 that is a /64, since every home has at least one."""
    host = host.removeprefix("::ffff:") if "." in host else host
    if ":" not in host:
        return host
    return str(ipaddress.IPv6Network((host.partition("%")[0], 64), strict=False))


class JoinLimit:
    """A token bucket for each address, kept as the time at which it will be full again.

    Past ``MAX_ADDRESSES`` it forgets the one that it has not heard from for longest.
    """

    def __init__(self, rate: int, burst: int) -> None:
        self._cost, self._burst = 1 / rate, burst / rate
        self._full_at: OrderedDict[str, float] = OrderedDict()

    def __len__(self) -> int:
        return len(self._full_at)

    def allows(self, host: str, now: float) -> bool:
        """Count a join, unless it is one too many."""
        table, origin = self._full_at, origin_of(host)
        full_at = max(table.pop(origin, now), now)
        while table and (len(table) >= MAX_ADDRESSES or next(iter(table.values())) <= now):
            table.popitem(last=False)
        allowed = full_at - now < self._burst - self._cost / 2
        table[origin] = full_at + self._cost * allowed
        return allowed

    def refund(self, host: str) -> None:
        """Take back a join that turns out to have been counted already, or to be another's."""
        if (origin := origin_of(host)) in self._full_at:
            self._full_at[origin] -= self._cost


class Admission:
    """Counts connections, in all and by address."""

    def __init__(self, connections: int, per_address: int) -> None:
        self._connections, self._per_address = connections, per_address
        self._count = 0
        self._by_origin: Counter[str] = Counter()

    def enter(self, host: str) -> Verdict:
        """Count a connection until ``leave``, whatever the verdict."""
        origin = origin_of(host)
        self._count += 1
        self._by_origin[origin] += 1
        if self._count > self._connections:
            return Verdict.FULL
        if self._by_origin[origin] > self._per_address:
            return Verdict.ADDRESS_FULL
        return Verdict.ADMITTED

    def excess(self, host: str) -> int:
        """How many connections an address has beyond its limit."""
        return self._by_origin[origin_of(host)] - self._per_address

    def leave(self, host: str) -> None:
        origin = origin_of(host)
        self._count -= 1
        self._by_origin[origin] -= 1
        if not self._by_origin[origin]:
            del self._by_origin[origin]
