"""Running a server or a relay: its log, figures, signals, metrics and descriptors."""

import gc
import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from math import inf
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from vgc_multiplayer.extras import require
from vgc_multiplayer.pipe.transports.endpoint import Listen
from vgc_multiplayer.service.daemon import Daemon

from ..traffic.runner import STOP_CHECK, Stop
from .background import BackgroundOutput, background_output
from .signals import record_sighups, stop_on_first_sigterm, stop_on_signals

if TYPE_CHECKING:
    from ..monitor.monitor import Monitor

L = TypeVar("L")

_SPARE_DESCRIPTORS = 256


class DaemonSettings(NamedTuple):
    """The flags that `vgc serve` and `vgc relay` share."""

    report: float
    metrics: Listen | None
    drain: float
    cluster: str | None
    advertise: str | None


def run_daemon(
    daemon: Daemon[L],
    log: logging.Logger,
    settings: DaemonSettings,
    *,
    connections: int,
    summarize: Callable[[L, L], str],
    announcing: AbstractContextManager[Callable[[], None]] | None = None,
    reload: Callable[[], object] | None = None,
) -> None:
    """Serve until a signal comes, or until it has drained after one.

    Args:
        connections: The daemon's limit, for which descriptors are needed.
        summarize: Makes a line for the log from the load at the last report, and the load now.
        announcing: Entered once the daemon has started, and left before it closes. It gives a
            function that withdraws the announcement without waiting.
        reload: What SIGHUP does instead of stopping.
    """
    sockets_each = 2 if settings.cluster else 1  # A forwarded player takes two.
    _allow_descriptors(connections * sockets_each + _SPARE_DESCRIPTORS)
    with ExitStack() as stack:
        enter = stack.enter_context
        stop, output = enter(stop_on_signals()), enter(background_output())
        drain = enter(stop_on_first_sigterm()) if settings.drain else Stop()
        hang_ups = enter(record_sighups()) if reload else []
        log.setLevel(logging.INFO)
        log.addHandler(output)
        # First, so that a mistake in --metrics is found before any player is let in.
        monitor = settings.metrics and enter(closing(_monitor(settings.metrics, daemon, output)))
        enter(daemon)
        withdraw = enter(announcing) if announcing else None
        if monitor:
            monitor.start()
            log.info("metrics on http://%s/metrics", monitor.address)

        # Many players cause frequent full collections, which need not scan the loaded modules.
        gc.freeze()
        stack.callback(gc.unfreeze)
        before, report_at, stop_at = daemon.load, time.perf_counter() + settings.report, inf
        while not (stop or daemon.drained):
            daemon.poll(STOP_CHECK)
            now = time.perf_counter()
            if monitor:
                monitor.beat()
            if reload and hang_ups:
                hang_ups.clear()
                reload()
            if drain and not daemon.draining:
                log.info("draining for up to %g s; another signal stops at once", settings.drain)
                daemon.drain()
                if withdraw:
                    withdraw()
                stop_at = now + settings.drain
            if now >= stop_at:
                log.info("the time for draining is up")
                break
            if now >= report_at:
                if (load := daemon.load) != before:
                    log.info(summarize(before, load))
                before, report_at = load, now + settings.report


def _monitor(endpoint: Listen, daemon: Daemon[object], output: BackgroundOutput) -> "Monitor":
    require("server", "--metrics", "prometheus_client")
    from prometheus_client.core import CounterMetricFamily, Metric

    from vgc_multiplayer.service.metrics import labelled

    from ..monitor.monitor import Monitor

    def lost() -> Iterator[Metric]:
        lines = {"stdout": output.out.lost, "stderr": output.err.lost}
        name, meaning = "vgc_log_lines_lost_total", "Lines that were not written."
        yield labelled(CounterMetricFamily, name, meaning, "stream", lines)

    try:
        return Monitor(endpoint, daemon, lost)
    except OSError as error:
        raise OSError(error.errno, f"--metrics: {error.strerror}") from None


def _allow_descriptors(wanted: int) -> None:
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
