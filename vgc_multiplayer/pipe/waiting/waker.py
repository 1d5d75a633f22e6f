"""Ending another thread's wait."""

import contextlib
import socket
import threading
import weakref

from . import forking
from .descriptors import READ, Watch


class Waker:
    """A socket that any thread can make readable. It closes when nothing refers to it.

    Raises:
        OSError: there are no descriptors left.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()  # Keeps ``wake`` off a descriptor that is being closed.
        self._ends = socket.socketpair()
        for end in self._ends:
            weakref.finalize(self, end.close).atexit = False
            end.setblocking(False)
        self.watch: Watch = {self._ends[0].fileno(): READ}
        self.ever_woken = False
        forking.in_child(self, Waker._forget_parent)

    def wake(self) -> None:
        self.ever_woken = True
        with self._lock, contextlib.suppress(OSError):
            self._ends[1].send(b"!")

    def clear(self) -> None:
        with contextlib.suppress(OSError):
            self._ends[0].recv(4096)

    def close(self) -> None:
        with self._lock:
            self.watch = {}
            for end in self._ends:
                end.close()

    def _forget_parent(self) -> None:
        self._lock = threading.RLock()
        self.close()


_local = threading.local()


def waker_of_this_thread() -> Waker | None:
    """One waker serves all the links that a thread waits on. None if it cannot be had."""
    waker: Waker | None = _local.waker() if hasattr(_local, "waker") else None
    if not (waker and waker.watch):
        try:
            waker = Waker()
        except OSError:
            return None
        _local.waker = weakref.ref(waker)
    return waker
