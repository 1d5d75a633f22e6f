"""The metrics that a server and a relay share. Importing this needs the server extra."""

import errno
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import psutil
from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import Metric

from .cluster_load import ClusterLoad

if TYPE_CHECKING:
    from .certificate import Certificate


def labelled(
    kind: type[Counter | Gauge], name: str, meaning: str, label: str, values: Mapping[Any, float]
) -> Metric:
    """Make a metric with one sample for each value of a label. No value may come from a peer."""
    metric = kind(name, meaning, labels=[label])
    for label_value, value in values.items():
        metric.add_metric([str(label_value)], value)
    return metric


def certificate_metric(certificate: "Certificate") -> Metric:
    name = "vgc_certificate_expiry_timestamp_seconds"
    return Gauge(name, "When the TLS certificate ends.", certificate.expires)


def daemon_metrics(
    *,
    draining: bool,
    connections: int,
    max_connections: int,
    lines_left_out: int,
    cluster: ClusterLoad | None,
) -> Iterator[Metric]:
    yield Gauge("vgc_draining", "1 while it lets its last games finish.", draining)
    yield Gauge("vgc_connections", "Connections that are open.", connections)
    yield Gauge("vgc_max_connections", "The limit on connections.", max_connections)
    yield Counter("vgc_log_lines_left_out_total", "Log lines left out of a flood.", lines_left_out)
    if cluster:
        yield from _cluster_metrics(cluster)


def _cluster_metrics(load: ClusterLoad) -> Iterator[Metric]:
    yield Gauge("vgc_directory_up", "Whether Redis answers.", load.directory_up)
    yield Gauge("vgc_cluster_nodes", "Nodes that are alive, with this one.", load.nodes)
    yield Counter("vgc_redirects_total", "Clients sent to another node.", load.redirects)
    yield Counter("vgc_forwards_total", "Clients carried to another node.", load.forwards)
    yield Gauge("vgc_forwarded_clients", "Clients being carried now.", load.forwarding)
    yield Counter("vgc_cluster_retries_total", "Clients told to try again.", load.retries)


class ProcessCollector:
    """The usual ``process_`` metrics. prometheus_client's own collector works only on Linux."""

    def __init__(self) -> None:
        self._process = psutil.Process()
        self._started_at = self._process.create_time()

    def collect(self) -> Iterator[Metric]:
        yield Counter("process_cpu_seconds_total", "Processor time.", time.process_time())
        yield Gauge("process_start_time_seconds", "Unix time.", self._started_at)
        with suppress(OSError, psutil.Error):  # On Linux this needs a descriptor.
            memory = self._process.memory_info().rss
            yield Gauge("process_resident_memory_bytes", "Memory in use.", memory)
        if sys.platform != "win32":
            import resource

            limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
            yield Gauge("process_max_fds", "The limit on descriptors.", limit)
            with suppress(OSError, psutil.Error):
                yield Gauge("process_open_fds", "Descriptors in use.", self._open_files(limit))

    def _open_files(self, limit: int) -> int:
        try:
            return int(self._process.num_fds())
        except OSError as error:
            if error.errno != errno.EMFILE:
                raise
            return limit  # Counting them needs one more, so all of them are in use.
