"""A seeded network on a virtual clock, for tests."""

import heapq
import itertools
import random
from collections.abc import Callable
from functools import partial

from ...reasons import Code, Reason

Action = Callable[[], object]

_RESEND_DELAY = 0.05  # Beyond a round trip: later packets must show that one is missing.
_HANDSHAKE = 2  # So many first messages each way have no jitter or loss, so seats go in order.
_LEFT = Reason(Code.LEFT, "the other side left")


class Network:
    """Runs actions in the order of a clock that only it moves."""

    def __init__(self, round_trip: float, jitter: float, seed: int, loss: float = 0.0) -> None:
        self.now = 0.0
        self.round_trip, self.jitter, self.loss = round_trip, jitter, loss
        self.random = random.Random(seed)
        self._events: list[tuple[float, int, Action]] = []
        self._order = itertools.count()

    def at(self, time: float, action: Action) -> None:
        heapq.heappush(self._events, (time, next(self._order), action))

    def every(self, period: float, action: Action, start: float = 0.0) -> None:
        def run(count: int) -> None:
            self.at(start + (count + 1) * period, partial(run, count + 1))
            action()

        self.at(start, partial(run, 0))

    def transit(self) -> float:
        """How long one packet takes."""
        return max(0.0, self.round_trip / 2 + self.random.uniform(-self.jitter, self.jitter))

    def loses(self) -> bool:
        """Whether one packet is lost."""
        return self.loss > 0 and self.random.random() < self.loss

    def run(self, seconds: float) -> None:
        end = self.now + seconds
        while self._events and self._events[0][0] <= end:
            self.now, _, action = heapq.heappop(self._events)
            action()
        self.now = end


class Station:
    """A program on the network. While it is paused, what arrives waits for it."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._paused_until = 0.0
        self._waiting: list[Action] = []

    def pause(self, seconds: float) -> None:
        self._paused_until = max(self._paused_until, self._network.now + seconds)

    def deliver(self, action: Action) -> None:
        self._waiting.append(action)
        self.wake()

    def wake(self) -> bool:
        """Take what has been waiting. False if it is still paused."""
        if self._network.now < self._paused_until:
            return False
        waiting, self._waiting = self._waiting, []
        for action in waiting:
            action()
        return True


class Cable:
    """A connection, between sides 0 and 1. A late message holds up those behind it."""

    def __init__(self, network: Network, *stations: Station) -> None:
        self._network, self._stations = network, stations
        self._ends: dict[int, tuple[Callable[[bytes], object], Callable[[Reason], object]]] = {}
        self._last_arrival, self._sent = [0.0, 0.0], [0, 0]
        self._broken = False

    def plug(
        self, side: int, receive: Callable[[bytes], object], on_close: Callable[[Reason], object]
    ) -> None:
        self._ends[side] = receive, on_close

    def send(self, side: int, data: bytes) -> None:
        self._carry(side, lambda: self._ends[1 - side][0](data))

    def close(self, side: int) -> None:
        """Hang up from one side, after what it has sent."""
        self._carry(side, lambda: self._ends[1 - side][1](_LEFT))

    def cut(self, reason: Reason, told: tuple[int, ...] = (0, 1)) -> None:
        """Lose all that is on its way. A side that is not ``told`` must notice for itself."""
        self._broken = True
        for side in told:
            self._stations[side].deliver(partial(self._ends[side][1], reason))

    def _carry(self, side: int, action: Action) -> None:
        network, seconds = self._network, self._network.round_trip / 2
        self._sent[side] += 1
        if self._sent[side] > _HANDSHAKE:
            seconds = network.transit()
            while network.loses():
                seconds += network.round_trip + _RESEND_DELAY
        self._last_arrival[side] = max(self._last_arrival[side], network.now + seconds)
        network.at(self._last_arrival[side], partial(self._arrive, 1 - side, action))

    def _arrive(self, side: int, action: Action) -> None:
        if not self._broken:
            self._stations[side].deliver(action)
