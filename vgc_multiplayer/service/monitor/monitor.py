"""``Monitor``: the two pages that a server or a relay shows its operator."""

from collections.abc import Callable, Iterable
from http import HTTPStatus

from ...clock import monotonic
from ...transports.endpoint import Listen
from ..daemon import Daemon
from .exposition import CONTENT_TYPE, process_figures, render
from .http import HttpPort, Page, text_page
from .metric import Figure, Metric

STALL = 2.0
"""Seconds without a ``beat``, after which the loop counts as stopped."""


class Monitor:
    """Serves ``/metrics`` and ``/healthz`` from ``start`` to ``close``, even if the loop is stuck.

    Making one takes the port. Callers wait there until it starts.

    Args:
        more: Gives figures that are not the daemon's own.

    Raises:
        OSError: The port cannot be had.
    """

    def __init__(
        self, endpoint: Listen, daemon: Daemon[object], more: Callable[[], Iterable[Figure]] = tuple
    ) -> None:
        self._daemon, self._more = daemon, more
        self._beaten_at = monotonic()
        self._port = HttpPort(endpoint, {"/metrics": self._metrics, "/healthz": self._health})
        self.address = self._port.address

    def start(self) -> None:
        self.beat()
        self._port.start()

    def beat(self) -> None:
        """Call it from the loop, several times a second."""
        self._beaten_at = monotonic()

    def close(self) -> None:
        self._port.close()

    @property
    def _silence(self) -> float:
        return max(0.0, monotonic() - self._beaten_at)

    def _health(self) -> Page:
        if (silence := self._silence) > STALL:
            text = f"stalled: the loop has not turned for {silence:.0f} s"
            return text_page(HTTPStatus.SERVICE_UNAVAILABLE, text)
        if self._daemon.draining:
            return text_page(HTTPStatus.SERVICE_UNAVAILABLE, "draining")
        # Matches go on without Redis. To fail would have every node restarted at once, ending them.
        if not self._daemon.cluster_load.directory_up:
            return text_page(HTTPStatus.OK, "ok, but Redis is down")
        return text_page(HTTPStatus.OK, "ok")

    def _metrics(self) -> Page:
        figures = [
            Metric("vgc_loop_age_seconds", "Time since the loop was seen to turn.", self._silence),
            *self._daemon.figures(),
            *self._more(),
            *process_figures(),
        ]
        return Page(HTTPStatus.OK, render(figures), CONTENT_TYPE)
