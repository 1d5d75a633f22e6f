"""Waiting on descriptors with the cheapest call that works on this system."""

import select
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from math import inf

READ = 1  # POLLIN
WRITE = 4  # POLLOUT

Watch = dict[int, int]
"""READ, WRITE or both, by descriptor."""

Waiter = Callable[[float], list[tuple[int, int]]]
"""Waits up to so many milliseconds, and returns the descriptors that are ready."""

# Windows has no poll(), and macOS's does not work on serial ports. Elsewhere it is preferred,
# since select() refuses descriptors above 1023.
_HAS_POLL = sys.platform not in ("win32", "darwin")


def waiter(watch: Watch) -> Waiter:
    if sys.platform != "win32" and _HAS_POLL:
        poller = select.poll()
        for fd, mask in watch.items():
            poller.register(fd, mask)
        return poller.poll
    readers = [fd for fd, mask in watch.items() if mask & READ]
    writers = [fd for fd, mask in watch.items() if mask & WRITE]
    return partial(_select, readers, writers)


def _select(readers: list[int], writers: list[int], milliseconds: float) -> list[tuple[int, int]]:
    if not readers and not writers:  # Windows refuses to select on nothing.
        time.sleep(milliseconds / 1000)
        return []
    # Windows reports a failed connect as an exceptional condition.
    readable, writable, failed = select.select(readers, writers, writers, milliseconds / 1000)
    return [(fd, READ) for fd in readable] + [(fd, WRITE) for fd in writable + failed]


def countdown(timeout: float | None) -> Iterator[float]:
    """Yield the time left, again and again, ending with a single 0."""
    left = inf if timeout is None else timeout
    end = time.monotonic() + left
    while left > 0:
        yield left
        left = end - time.monotonic()
    yield 0.0
