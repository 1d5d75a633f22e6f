"""A game server's own metrics. Importing this needs the server extra.

They are read from the monitor's thread, at no cost to the loop between scrapes. So each table is
first copied in one step, which the loop cannot interrupt.
"""

from collections.abc import Iterator
from itertools import accumulate
from typing import TYPE_CHECKING

from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import HistogramMetricFamily as Histogram
from prometheus_client.core import Metric

from ..reasons import Code
from ..service.metrics import certificate_metric, labelled
from .limits import Limits
from .rooms.lobby import Lobby
from .stats import TICK_BUCKETS

if TYPE_CHECKING:
    from ..service.certificate import Certificate

# These start at 0, since Prometheus sees no increase in a series' first sample.
_COMMON = Code.REFUSED, Code.TIMED_OUT, Code.TRY_AGAIN, Code.RULES_FAILED, Code.SHUTTING_DOWN
_REFUSALS = dict.fromkeys((*_COMMON, Code.FULL, Code.MISMATCH, Code.NOT_NETCODE, Code.BAD_FRAME), 0)
_DROPS = dict.fromkeys((*_COMMON, Code.LEFT, Code.BROKEN, Code.STALLED, Code.KICKED), 0)


def server_metrics(
    lobby: Lobby, limits: Limits, certificate: "Certificate | None"
) -> Iterator[Metric]:
    totals, none = lobby.totals, dict.fromkeys(lobby.games, 0)
    rooms, players, away, on_lane = dict(none), dict(none), dict(none), dict(none)
    for room in list(lobby.rooms.values()):
        game = room.rules.name
        rooms[game] += 1
        for seat in list(room.seats.values()):
            if (sender := seat.sender) and not seat.away:
                players[game] += 1
                on_lane[game] += sender.lane is not None
            else:
                away[game] += 1
    yield labelled(Gauge, "vgc_rooms", "Rooms that are open.", "game", rooms)
    yield Gauge("vgc_max_rooms", "The limit on rooms.", limits.rooms)
    yield labelled(Gauge, "vgc_players", "Players who are seated and connected.", "game", players)
    yield labelled(Gauge, "vgc_away_players", "Dropped players whose seats are kept.", "game", away)
    yield labelled(Gauge, "vgc_lane_players", "Players whose snapshots go by UDP.", "game", on_lane)

    yield Counter("vgc_ticks_total", "Ticks, over all rooms.", totals.ticks)
    yield Counter(
        "vgc_late_ticks_total", "Ticks begun a whole tick after their time.", totals.late_ticks
    )
    bounds = [*map(str, TICK_BUCKETS), "+Inf"]
    yield Histogram(
        "vgc_tick_duration_seconds",
        "Time for a room's ticks from one snapshot to the next, with any that it had to make up.",
        list(zip(bounds, accumulate(list(totals.tick_buckets)), strict=True)),
        totals.tick_seconds,
    )

    joins, rejoins = none | totals.joins, none | totals.rejoins
    refusals, drops = _REFUSALS | totals.refusals, _DROPS | totals.drops
    yield labelled(Counter, "vgc_joins_total", "New seats.", "game", joins)
    yield labelled(Counter, "vgc_rejoins_total", "Seats taken back.", "game", rejoins)
    yield labelled(Counter, "vgc_refusals_total", "Connections turned away.", "code", refusals)
    yield labelled(Counter, "vgc_drops_total", "Players' connections that ended.", "code", drops)
    yield Counter("vgc_refused_messages_total", "Players' bad messages.", totals.refused_messages)
    yield Counter("vgc_listings_total", "Requests for the list of rooms.", totals.listings)
    if certificate:
        yield certificate_metric(certificate)
