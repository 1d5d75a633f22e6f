"""Waiting on descriptors with the cheapest call that works on this system."""

import contextlib
import select
import sys
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from math import inf

from ...clock import monotonic

LONGEST_WAIT = 3600.0

READ = 1  # POLLIN
WRITE = 4  # POLLOUT

Watch = dict[int, int]
"""READ, WRITE or both, by descriptor."""

Ready = list[tuple[int, int]]

Waiter = Callable[[float], Ready]
"""Waits up to so many milliseconds, and returns the descriptors that are ready."""

# Windows has no poll(), and macOS's does not work on serial ports. Elsewhere it is preferred,
# since select() refuses descriptors above 1023.
_HAS_POLL = sys.platform not in ("win32", "darwin")
_SELECT_IGNORES_SIGNALS = sys.platform == "win32"
_SLICE = 0.1
_SELECT_BATCH = 64  # The least that any select takes.
_BATCH_PAUSE = 0.002


def waiter(watch: Watch) -> Waiter:
    if sys.platform != "win32" and _HAS_POLL:
        poller = select.poll()
        for fd, mask in watch.items():
            poller.register(fd, mask)
        return poller.poll
    readers = [fd for fd, mask in watch.items() if mask & READ]
    writers = [fd for fd, mask in watch.items() if mask & WRITE]
    return partial(_select, readers, writers)


def wait_once(watch: Watch, seconds: float) -> Ready:
    """Wait for up to this long, which may be negative or infinite. It may return early."""
    return waiter(watch)(1000 * min(max(seconds, 0.0), LONGEST_WAIT))


def _select(readers: list[int], writers: list[int], milliseconds: float) -> Ready:
    # On Windows Ctrl-C cannot interrupt select, so the thread that gets signals waits in slices.
    sliced = _SELECT_IGNORES_SIGNALS and threading.current_thread() is threading.main_thread()
    for left in countdown(milliseconds / 1000):
        try:
            ready = _select_once(readers, writers, min(left, _SLICE) if sliced else left)
        except ValueError:  # More descriptors than one select takes.
            if len(readers) + len(writers) <= _SELECT_BATCH:
                raise
            ready = []
            for at in range(0, max(len(readers), len(writers)), _SELECT_BATCH):
                batch = slice(at, at + _SELECT_BATCH)
                ready += _select_once(readers[batch], writers[batch], 0)
            time.sleep(0 if ready else min(left, _BATCH_PAUSE))
        if ready:
            break
    return ready


def _select_once(readers: list[int], writers: list[int], seconds: float) -> Ready:
    if not readers and not writers:  # Windows refuses to select on nothing.
        time.sleep(seconds)
        return []
    # Windows reports a failed connect as an exceptional condition.
    readable, writable, failed = select.select(readers, writers, writers, seconds)
    return [(fd, READ) for fd in readable] + [(fd, WRITE) for fd in writable + failed]


def select_limit(fd: int) -> int:
    """How many descriptors one ``select`` takes in this build of Python. ``fd`` is any socket."""
    for count in (16384, 4096, 1024, 512):
        with contextlib.suppress(ValueError):
            select.select([fd] * count, [], [], 0)
            return count
    return _SELECT_BATCH


def countdown(timeout: float | None) -> Iterator[float]:
    """Yield the time left, again and again, ending with a single 0."""
    left = inf if timeout is None else timeout
    end = monotonic() + left
    while left > 0:
        yield left
        left = end - monotonic()
    yield 0.0
