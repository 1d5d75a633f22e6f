"""What a game server and a relay have in common: a port, a place in a cluster, and a life."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Generic, Self, TypeVar

from ..transports import forking
from .cluster.member import ClusterLoad, Member
from .listener import Listener
from .log_limit import LogLimit
from .monitor.metric import Figure, Metric

L_co = TypeVar("L_co", covariant=True)


class Daemon(ABC, Generic[L_co]):
    """Serves from ``start`` (or ``with``) to ``close``, for as long as it is polled.

    It may then be started again. No total is reset by that.
    """

    def __init__(self, member: Member, log: logging.Logger, max_connections: int) -> None:
        self._member, self._max_connections = member, max_connections
        self._log_limit = LogLimit(log)
        self._listener: Listener | None = None
        """None unless it has been started."""
        self._opened = ExitStack()
        """Closing this releases all that ``start`` took."""

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    @abstractmethod
    def load(self) -> L_co: ...

    @property
    @abstractmethod
    def draining(self) -> bool: ...

    @property
    @abstractmethod
    def drained(self) -> bool: ...

    @property
    def cluster_load(self) -> ClusterLoad:
        """Whether the directory is up, how many nodes it has, and the clients sent to them."""
        return self._member.load

    def figures(self) -> Iterator[Figure]:
        """For our own ``--metrics``. Unlike the other methods, any thread may call it."""
        left_out = self._log_limit.left_out
        yield Metric("vgc_draining", "1 while it lets its last games finish.", self.draining)
        yield Metric("vgc_connections", "Connections that are open.", self._count_connections())
        yield Metric("vgc_max_connections", "The limit on connections.", self._max_connections)
        yield Metric("vgc_log_lines_left_out_total", "Log lines left out of a flood.", left_out)
        yield from self._member.figures()

    def start(self) -> None:
        """Open the ports. Does nothing if they are open.

        Raises:
            OSError: the TCP port cannot be had, or the cluster's Redis cannot be used. Without its
                UDP port, a game server serves on TCP alone.
        """
        if self._listener:
            return
        with ExitStack() as opened:
            listener = self._listen()
            opened.callback(listener.close)
            self._log_limit.start()
            opened.callback(self._log_limit.close)
            self._open(listener, opened)
            opened.callback(self._forget_listener)
            self._listener, self._opened = listener, opened.pop_all()
        forking.in_child(self, Daemon._forget_listener)

    @abstractmethod
    def poll(self, timeout: float) -> None: ...

    @abstractmethod
    def drain(self) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _listen(self) -> Listener: ...

    @abstractmethod
    def _open(self, listener: Listener, opened: ExitStack) -> None:
        """Take whatever else it needs to serve, and put the undoing of each step in ``opened``."""

    @abstractmethod
    def _count_connections(self) -> int: ...

    def _forget_listener(self) -> None:
        self._listener = None
