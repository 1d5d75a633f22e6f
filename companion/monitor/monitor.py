"""``--metrics``: the two pages that a server or a relay shows its operator.

``docs/reference/server.md`` describes them. Importing this needs the server extra.
"""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from http import HTTPStatus
from math import inf

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from vgc_multiplayer.clock import Clock, monotonic
from vgc_multiplayer.pipe.transports.endpoint import Listen
from vgc_multiplayer.service.daemon import Daemon
from vgc_multiplayer.service.metrics import ProcessCollector

from .http_server import MetricsServer, Page, text_page

STALL = 2.0
"""Seconds without a ``beat``, after which the loop counts as stopped."""

_CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"  # What ``generate_latest`` writes.
_REST_FOR_WORK, _LONGEST_REST = 50, 0.25


class Monitor(Collector):
    """Serves ``/metrics`` and ``/healthz`` from ``start`` to ``close``, even if the loop is stuck.

    Making one takes the port. Clients wait there until it starts.

    Args:
        more: Yields metrics that are not the daemon's own.

    Raises:
        OSError: The port cannot be had.
    """

    def __init__(
        self,
        endpoint: Listen,
        daemon: Daemon[object],
        more: Callable[[], Iterable[Metric]] = tuple,
        clock: Clock = monotonic,
    ) -> None:
        self._daemon, self._more, self._clock = daemon, more, clock
        self._process = ProcessCollector()
        self._last_beat = clock()
        self._rendering = threading.Lock()
        self._rendered, self._rendered_at, self._rest_until = b"", -inf, -inf
        # Collect once now, so that every module is loaded while there are descriptors to do it.
        generate_latest(self)
        pages = {"/metrics": self._metrics_page, "/healthz": self._health_page}
        self._http = MetricsServer(endpoint, pages, daemon.log, clock)
        self.address = self._http.address

    def start(self) -> None:
        self.beat()
        self._http.start()

    def beat(self) -> None:
        """Note that the daemon's loop is turning. Call it several times a second."""
        self._last_beat = self._clock()

    def close(self) -> None:
        self._http.close()

    def collect(self) -> Iterator[Metric]:
        meaning = "Time since the loop was seen to turn."
        yield GaugeMetricFamily("vgc_loop_age_seconds", meaning, self._loop_age)
        yield from self._daemon.collect()
        yield from self._more()
        yield from self._process.collect()

    @property
    def _loop_age(self) -> float:
        return max(0.0, self._clock() - self._last_beat)

    def _health_page(self) -> Page:
        if (age := self._loop_age) > STALL:
            text = f"stalled: the loop has not turned for {age:.0f} s"
            return text_page(HTTPStatus.SERVICE_UNAVAILABLE, text)
        if self._daemon.draining:
            return text_page(HTTPStatus.SERVICE_UNAVAILABLE, "draining")
        # Matches go on without Redis. To fail would have every node restarted at once, ending them.
        if not self._daemon.cluster_load.directory_up:
            return text_page(HTTPStatus.OK, "ok, but Redis is down")
        return text_page(HTTPStatus.OK, "ok")

    def _metrics_page(self) -> Page:
        """Render the metrics, at a pace that leaves the processor to the daemon's loop.

        A rest follows each rendering, and all who ask during it share the next one.
        """
        asked_at = time.perf_counter()
        with self._rendering:
            if self._rendered_at < asked_at:
                time.sleep(max(0.0, self._rest_until - time.perf_counter()))
                began_at, work_before = time.perf_counter(), time.thread_time()
                self._rendered, self._rendered_at = generate_latest(self), began_at
                rest = (time.thread_time() - work_before) * _REST_FOR_WORK
                self._rest_until = time.perf_counter() + min(rest, _LONGEST_REST)
            return Page(HTTPStatus.OK, self._rendered, _CONTENT_TYPE)
