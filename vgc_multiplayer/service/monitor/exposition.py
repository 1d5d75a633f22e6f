"""Figures in Prometheus's text format. Importing this needs the server extra."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate

import psutil
from prometheus_client import CollectorRegistry, generate_latest, metrics_core
from prometheus_client.registry import Collector

from .metric import Figure, Histogram, Metric

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def render(figures: Iterable[Figure]) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Collected(figures))
    return generate_latest(registry)


def process_figures() -> Iterator[Metric]:
    """Under their usual names. prometheus-client's own collector reads them only on Linux."""
    process = psutil.Process()
    try:
        with process.oneshot():
            cpu, memory = process.cpu_times(), process.memory_info()
            yield Metric("process_cpu_seconds_total", "Processor time.", cpu.user + cpu.system)
            yield Metric("process_resident_memory_bytes", "Memory in use.", memory.rss)
            yield Metric("process_start_time_seconds", "Unix time.", process.create_time())
        if sys.platform != "win32":
            import resource

            most = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
            yield Metric("process_max_fds", "The limit on descriptors.", most)
            yield Metric("process_open_fds", "Descriptors in use.", process.num_fds())
    except (OSError, psutil.Error):  # As with no descriptor left, when the rest matter most.
        return


class _Collected(Collector):
    def __init__(self, figures: Iterable[Figure]) -> None:
        self._figures = figures

    def collect(self) -> Iterator[metrics_core.Metric]:
        return map(_family, self._figures)


def _family(figure: Figure) -> metrics_core.Metric:
    if isinstance(figure, Histogram):
        bounds = [*map(str, figure.bounds), "+Inf"]
        buckets = list(zip(bounds, accumulate(figure.counts), strict=True))
        return metrics_core.HistogramMetricFamily(figure.name, figure.help, buckets, figure.sum)
    counter = figure.name.endswith("_total")
    kind = metrics_core.CounterMetricFamily if counter else metrics_core.GaugeMetricFamily
    if not isinstance(figure.value, Mapping):
        return kind(figure.name, figure.help, figure.value)
    family = kind(figure.name, figure.help, labels=[figure.label])
    for label, value in figure.value.items():
        family.add_metric([str(label)], value)
    return family
