"""Waiting on thousands of sockets, for the game server and the relay."""

import selectors
import socket
import time
from collections.abc import Callable
from math import inf

from ..transports.forking import closed_in_child
from ..transports.waiting import READ, WRITE, select_limit

Handler = Callable[[float], None]
"""Called with the time when its socket is ready."""

_EVENTS = {
    READ: selectors.EVENT_READ,
    WRITE: selectors.EVENT_WRITE,
    READ | WRITE: selectors.EVENT_READ | selectors.EVENT_WRITE,
}


class Loop:
    """A selector whose every key holds a ``Handler``. It begins with the listening socket."""

    def __init__(self, listener: socket.socket, accept: Handler) -> None:
        self.selector = closed_in_child(selectors.DefaultSelector())
        self.selector.register(listener, selectors.EVENT_READ, accept)
        self._keys = self.selector.get_map()
        limited = isinstance(self.selector, selectors.SelectSelector)  # As on Windows.
        self.capacity = select_limit(listener.fileno()) if limited else inf
        """The most sockets that it can watch."""

    @property
    def has_room(self) -> bool:
        return len(self._keys) < self.capacity

    def watch(self, fd: int, mask: int, handler: Handler | None = None) -> None:
        """Wait for this, or with 0 for nothing. A socket that is watched keeps its handler."""
        if fd not in self._keys:
            if mask:
                self.selector.register(fd, _EVENTS[mask], handler)
        elif mask:
            self.selector.modify(fd, _EVENTS[mask], handler or self._keys[fd].data)
        else:
            self.selector.unregister(fd)

    def wait(self, seconds: float) -> list[tuple[selectors.SelectorKey, int]]:
        """Return the keys that are ready."""
        if self._keys:
            return self.selector.select(seconds)
        time.sleep(seconds)  # Windows refuses to select on nothing, as can happen while closing.
        return []
