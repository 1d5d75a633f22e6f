"""The tasks that wait on an ``AsyncLink``."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Hashable
from itertools import islice
from math import inf
from typing import Any

from ...clock import monotonic

Condition = Callable[[Any], int]
"""Returns how many of the tasks that wait for it can go on. True means all of them."""

_Queue = OrderedDict[asyncio.Future[None], None]


class Waiters:
    """Tasks with the same condition and argument share a queue, so ``wake`` asks it only once."""

    def __init__(self) -> None:
        self._queues: dict[tuple[Condition, Hashable], _Queue] = {}

    async def until(self, timeout: float | None, condition: Condition, argument: Hashable) -> None:
        """Wait until ``condition(argument)`` holds after a ``wake``, or the time is up."""
        end = inf if timeout is None else monotonic() + timeout
        while not condition(argument):
            if (queue := self._queues.get((condition, argument))) is None:
                self._queues = {key: each for key, each in self._queues.items() if each}
                queue = self._queues[condition, argument] = OrderedDict()
            loop = asyncio.get_running_loop()
            future = loop.create_future()
            queue[future] = None
            timer = None if end == inf else loop.call_later(end - monotonic(), _resolve, future)
            try:
                await future
            except asyncio.CancelledError:
                queue.pop(future, None)
                self.wake()  # It may have been woken for a message, which another must now take.
                raise
            finally:
                if timer:
                    timer.cancel()
            queue.pop(future, None)
            if timer and monotonic() >= end:
                return

    def wake(self) -> None:
        """Wake the tasks that can go on, longest waiting first.

        A task that is woken keeps its place until it runs, so one message never wakes a second.
        """
        for (condition, argument), queue in self._queues.items():
            if queue and (count := condition(argument)):
                for future in queue if count is True else islice(queue, count):
                    _resolve(future)
                if count is True:
                    queue.clear()


def _resolve(future: "asyncio.Future[None]") -> None:
    if not future.done():
        future.set_result(None)
