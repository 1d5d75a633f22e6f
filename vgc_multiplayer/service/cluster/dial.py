"""Connecting to another node, on the loop and without waiting."""

from collections.abc import Callable

from ...pipe.link.loop import Loop
from ...pipe.transports.endpoint import split_address
from ...pipe.transports.sockets import SocketChannel
from ...pipe.transports.tcp import ConnectFinder
from .node import Node

DIAL_TIME = 2.0


class Dial:
    """One attempt to connect. Call ``advance`` at once, and then often until it is over.

    Args:
        on_done: Called once, with the channel or with None, unless the dial is cancelled.
    """

    def __init__(
        self,
        node: Node,
        loop: Loop,
        on_done: Callable[[SocketChannel | None], None],
        now: float,
    ) -> None:
        self._finder = ConnectFinder(*split_address(node.address))
        self._loop, self._on_done = loop, on_done
        self._give_up_at = now + DIAL_TIME
        self._over = False

    def advance(self, now: float) -> None:
        if self._over:
            return
        finder = self._finder
        self._unwatch()  # The search may close its socket.
        channels = finder.search(now, []) if self._loop.has_room else []
        if channels or finder.failed or now >= self._give_up_at:
            self.cancel()
            self._on_done(next((c for c in channels if isinstance(c, SocketChannel)), None))
        else:
            for fd, mask in finder.watch().items():
                self._loop.watch(fd, mask, self.advance)

    def cancel(self) -> None:
        self._over = True
        self._unwatch()
        self._finder.close()

    def _unwatch(self) -> None:
        for fd in self._finder.watch():
            self._loop.watch(fd, 0)
