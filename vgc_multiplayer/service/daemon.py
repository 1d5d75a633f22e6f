"""What a game server and a relay have in common: a port, a log, metrics, starting and stopping."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Generic, Self, TypeVar

from ..clock import Clock
from ..pipe.waiting import forking
from .cluster_load import ClusterLoad
from .listener import Listener
from .log_limit import LogLimit

if TYPE_CHECKING:
    from prometheus_client.core import Metric

L_co = TypeVar("L_co", covariant=True)


class Daemon(ABC, Generic[L_co]):
    """Serves from ``start`` (or ``with``) to ``close``, for as long as it is polled.

    It may then be started again. No total is reset by that.
    """

    def __init__(
        self, log: logging.Logger, max_connections: int, clock: Clock, *, in_cluster: bool
    ) -> None:
        self.log = log
        self._max_connections, self._in_cluster = max_connections, in_cluster
        self._log_limit = LogLimit(log, clock)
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
    def load(self) -> L_co:
        """How much it is serving now, and its totals so far."""

    @property
    @abstractmethod
    def draining(self) -> bool:
        """Whether it takes nobody new, as from ``drain`` to ``close``."""

    @property
    @abstractmethod
    def drained(self) -> bool:
        """Whether it is draining, and has nobody left to wait for."""

    @property
    @abstractmethod
    def cluster_load(self) -> ClusterLoad:
        """Whether the directory is up, how many nodes it has, and the clients sent to them."""

    def collect(self) -> Iterator["Metric"]:
        """Yield the metrics for ``--metrics``. Unlike the other methods, any thread may call it."""
        from .metrics import daemon_metrics  # Only now, as it needs the server extra.

        yield from daemon_metrics(
            draining=self.draining,
            connections=self._count_connections(),
            max_connections=self._max_connections,
            lines_left_out=self._log_limit.left_out,
            cluster=self.cluster_load if self._in_cluster else None,
        )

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
    def poll(self, timeout: float) -> None:
        """Serve for ``timeout`` seconds."""

    @abstractmethod
    def drain(self) -> None:
        """Let those who are playing finish, and take nobody new."""

    @abstractmethod
    def close(self) -> None:
        """Hang up on everyone, and close the ports."""

    @abstractmethod
    def _listen(self) -> Listener: ...

    @abstractmethod
    def _open(self, listener: Listener, opened: ExitStack) -> None:
        """Take whatever else it needs to serve, and put the undoing of each step in ``opened``."""

    @abstractmethod
    def _count_connections(self) -> int: ...

    def _forget_listener(self) -> None:
        self._listener = None
