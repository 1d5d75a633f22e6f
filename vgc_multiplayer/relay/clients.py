"""All of a relay's connections, and the limits that each counts against."""

import heapq
import itertools
import socket
from collections.abc import Callable, Iterator
from typing import Any

from ..link.loop import Loop
from ..service.admission import Admission, Verdict, origin_of
from ..transports.online.protocol import Reply
from .client import HELLO_TIMEOUT, Caller
from .limits import Account, Accounts, RelayLimits


class Callers:
    """Any thread may count them, or iterate, which is over a copy.

    Args:
        on_done: told of a caller whose pair has nothing left to forward either way.
    """

    loop: Loop
    """Set before the first is added."""

    def __init__(self, limits: RelayLimits, on_done: Callable[[Caller], None]) -> None:
        self.paused: list[tuple[float, int, Caller]] = []
        """Those that are over their allowance: a heap, by when to resume."""
        self._all: set[Caller] = set()
        self._admission = Admission(limits.connections, limits.per_address)
        self._accounts = Accounts(limits)
        self._pause_numbers = itertools.count()
        self._on_done = on_done

    def __len__(self) -> int:
        return len(self._all)

    def __iter__(self) -> Iterator[Caller]:
        return iter(list(self._all))

    def add(
        self, sock: socket.socket, address: tuple[Any, ...], now: float
    ) -> tuple[Caller, Reply | None]:
        """A new caller, and the refusal that it must be given if it is past a limit."""
        caller = self._add(sock, address, self._accounts.open(origin_of(address[0]), now), now)
        verdict = self._admission.enter(caller.host)
        # Counting every caller, since one that is paused will want its place in the loop back.
        if verdict is Verdict.FULL or len(self._all) >= self.loop.capacity:
            return caller, Reply.FULL
        return caller, Reply.ADDRESS_FULL if verdict is Verdict.ADDRESS_FULL else None

    def add_onward(self, sock: socket.socket, now: float) -> Caller:
        """Our own connection to another relay."""
        onward = self._add(sock, ("", 0), Account("", RelayLimits(bytes=2**62), now), now)
        onward.onward = True
        return onward

    def reassign(self, caller: Caller, host: str, now: float) -> Reply | None:
        """Count a caller against another address. Returns its refusal, if that one is full."""
        self._discharge(caller, now)
        caller.host = host
        caller.charge_to(self._accounts.open(origin_of(host), now))
        return Reply.ADDRESS_FULL if self._admission.enter(host) is Verdict.ADDRESS_FULL else None

    def close(self, caller: Caller, now: float) -> None:
        caller.close()
        self._all.remove(caller)
        if not caller.onward:
            self._discharge(caller, now)

    def resume_due(self, now: float) -> None:
        while self.paused and self.paused[0][0] < now:
            if not (caller := heapq.heappop(self.paused)[-1]).closed:
                caller.resume(now)

    def expire_accounts(self, now: float) -> None:
        self._accounts.expire(now)

    def excuse(self, seconds: float, now: float) -> None:
        """The relay has stalled for this long, so put off everyone's deadlines."""
        for caller in self._all:
            caller.last_heard = min(now, caller.last_heard + seconds)
            caller.greeting.deadline = min(now + HELLO_TIMEOUT, caller.greeting.deadline + seconds)
            caller.close_at += seconds

    def _add(
        self, sock: socket.socket, address: tuple[Any, ...], account: Account, now: float
    ) -> Caller:
        caller = Caller(sock, address, account, self.loop, now, self._pause, self._on_done)
        self._all.add(caller)
        return caller

    def _discharge(self, caller: Caller, now: float) -> None:
        self._admission.leave(caller.host)
        self._accounts.close(caller.account, now)

    def _pause(self, caller: Caller, until: float) -> None:
        heapq.heappush(self.paused, (until, next(self._pause_numbers), caller))
