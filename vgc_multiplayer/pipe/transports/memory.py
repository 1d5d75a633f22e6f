"""Two links in one process, joined without a port."""

import socket
import threading

from ..waiting.forking import closed_in_child
from .base import Channel, Finder
from .sockets import SocketChannel


class Rendezvous:
    """Hands the two ends of a new socket pair to whichever two finders ask, in any order."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: dict[bool, socket.socket] = {}

    def take(self, host: bool) -> socket.socket:
        with self._lock:
            if host not in self._waiting:
                self._withdraw(host)
                self._waiting[host], self._waiting[not host] = map(
                    closed_in_child, socket.socketpair()
                )
            return self._waiting.pop(host)

    def withdraw(self, host: bool) -> None:
        """Take back the end that this side left for the other."""
        with self._lock:
            self._withdraw(host)

    def _withdraw(self, host: bool) -> None:
        if end := self._waiting.pop(not host, None):
            end.close()


class MemoryChannel(SocketChannel):
    """One end of a socket pair, which on Windows is a TCP connection."""

    def unsent(self) -> int:
        return 0  # The other link is in this process, so what was written is as good as there.


class MemoryFinder(Finder):
    def __init__(self, rendezvous: Rendezvous, *, host: bool) -> None:
        self.is_host = host
        self._rendezvous = rendezvous

    def search(self, now: float, opened: list[Channel]) -> list[Channel]:
        if opened:
            return []
        return [MemoryChannel(self._rendezvous.take(self.is_host), "the other link")]

    def close(self) -> None:
        self._rendezvous.withdraw(self.is_host)
