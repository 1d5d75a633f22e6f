"""The tasks that wait on an ``AsyncLink``."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Hashable
from math import inf

from ...clock import monotonic

Condition = Callable[..., int]
"""Returns how many of the tasks that wait for it can go on. True means all of them."""

_Key = tuple[Condition, tuple[Hashable, ...]]


class Waiters:
    """Tasks with the same condition and arguments share a queue, so ``wake`` asks it only once."""

    def __init__(self) -> None:
        self._queues: dict[_Key, OrderedDict[asyncio.Future[None], None]] = {}

    async def until(self, timeout: float | None, condition: Condition, *args: Hashable) -> None:
        """Wait until ``condition(*args)`` holds after a ``wake``, or the time is up."""
        end = inf if timeout is None else monotonic() + timeout
        loop, key, expired = asyncio.get_running_loop(), (condition, args), False
        while not (condition(*args) or expired):
            future = loop.create_future()
            queue = self._queues.setdefault(key, OrderedDict())
            queue[future] = None
            timer = None if end == inf else loop.call_later(end - monotonic(), _resolve, future)
            try:
                await future
            except asyncio.CancelledError:
                if future not in queue:  # It was woken for a message, which another must now take.
                    self.wake()
                raise
            finally:
                if timer:
                    timer.cancel()
                queue.pop(future, None)
                if not queue and self._queues.get(key) is queue:
                    del self._queues[key]
            expired = timer is not None and monotonic() >= end

    def wake(self) -> None:
        """Wake the tasks that can go on, longest waiting first."""
        for (condition, args), queue in self._queues.items():
            count = condition(*args)
            count = len(queue) if count is True else min(count, len(queue))
            for _ in range(count):
                _resolve(queue.popitem(last=False)[0])


def _resolve(future: "asyncio.Future[None]") -> None:
    if not future.done():
        future.set_result(None)
