"""Waiting on thousands of sockets, for a hosting client, the game server and the relay."""

import selectors
import time
from collections.abc import Callable
from math import inf

from ..waiting.descriptors import READ, WRITE, select_limit
from ..waiting.forking import closed_in_child

Handler = Callable[[float], None]
"""Called with the time when its socket is ready."""

_EVENTS = {
    READ: selectors.EVENT_READ,
    WRITE: selectors.EVENT_WRITE,
    READ | WRITE: selectors.EVENT_READ | selectors.EVENT_WRITE,
}


class Loop:
    """A selector whose every key holds a ``Handler``."""

    def __init__(self) -> None:
        self.selector = selectors.DefaultSelector()
        self.capacity: float = inf
        """The most sockets that it can watch, which is known once it watches one."""
        self._keys = self.selector.get_map()
        self._closed = False
        closed_in_child(self)

    @property
    def has_room(self) -> bool:
        return len(self._keys) < self.capacity

    def watch(self, fd: int, mask: int, handler: Handler | None = None) -> None:
        """Wait for this, or with 0 for nothing. A socket that is watched keeps its handler."""
        if fd not in self._keys:
            if mask and not self._closed:
                self._register(fd, mask, handler)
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

    def close(self) -> None:
        """Release the selector. After this, ``watch`` does nothing."""
        self._closed = True
        self.selector.close()

    def _register(self, fd: int, mask: int, handler: Handler | None) -> None:
        self.selector.register(fd, _EVENTS[mask], handler)
        if self.capacity == inf and isinstance(self.selector, selectors.SelectSelector):
            self.capacity = select_limit(fd)  # As on Windows.
