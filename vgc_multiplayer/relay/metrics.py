"""A relay's own metrics. Importing this needs the server extra."""

from collections.abc import Iterator, Mapping

from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import Metric

from ..pipe.transports.online.protocol import REFUSALS, Reply
from ..service.metrics import labelled
from .clients import RelayLoad


def relay_metrics(
    load: RelayLoad, throttled: int, browsers: int, refusals: Mapping[Reply, int]
) -> Iterator[Metric]:
    by_code = {reply.name.lower(): refusals[reply] for reply in REFUSALS if reply != Reply.EXPIRED}
    yield Gauge("vgc_pairs", "Pairs of friends that are joined.", load.pairs)
    yield Gauge("vgc_waiting_callers", "Connections that wait at a mailbox.", load.waiting)
    yield Gauge("vgc_throttled_callers", "Connections held to --max-bytes.", throttled)
    yield Gauge("vgc_browsers", "Connections that are from browsers.", browsers)
    yield Counter("vgc_pairings_total", "Pairs made.", load.pairings)
    yield labelled(Counter, "vgc_refusals_total", "Connections turned away.", "code", by_code)
