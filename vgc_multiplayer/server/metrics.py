"""A game server's figures.

They are read from the monitor's thread, at no cost to the loop between scrapes. So each table is
first copied in one step, which the loop cannot interrupt.
"""

from collections.abc import Iterator

from ..reasons import Code
from ..service.monitor.metric import Figure, Histogram, Metric
from .limits import Limits
from .lobby import Lobby
from .stats import TICK_BUCKETS

# These start at 0, since Prometheus sees no increase in a series' first sample.
_COMMON = Code.REFUSED, Code.TIMED_OUT, Code.TRY_AGAIN, Code.RULES_FAILED, Code.SHUTTING_DOWN
_REFUSALS = dict.fromkeys((*_COMMON, Code.FULL, Code.MISMATCH, Code.NOT_NETCODE, Code.BAD_FRAME), 0)
_DROPS = dict.fromkeys((*_COMMON, Code.LEFT, Code.BROKEN, Code.STALLED, Code.KICKED), 0)


def game_figures(lobby: Lobby, limits: Limits) -> Iterator[Figure]:
    totals, none = lobby.totals, dict.fromkeys(lobby.games, 0)
    rooms, players, away, on_lane = dict(none), dict(none), dict(none), dict(none)
    for room in list(lobby.rooms.values()):
        game = room.rules.name
        rooms[game] += 1
        for seat in list(room.seats.values()):
            if feed := seat.feed:
                players[game] += 1
                on_lane[game] += feed.lane is not None
            else:
                away[game] += 1
    yield Metric("vgc_rooms", "Rooms that are open.", rooms, "game")
    yield Metric("vgc_max_rooms", "The limit on rooms.", limits.rooms)
    yield Metric("vgc_players", "Players who are seated and connected.", players, "game")
    yield Metric("vgc_away_players", "Dropped players whose seats are kept.", away, "game")
    yield Metric("vgc_lane_players", "Players whose snapshots go by UDP.", on_lane, "game")

    yield Metric("vgc_ticks_total", "Ticks, over all rooms.", totals.ticks)
    yield Metric(
        "vgc_late_ticks_total", "Ticks begun a whole tick after their time.", totals.late_ticks
    )
    yield Histogram(
        "vgc_tick_duration_seconds",
        "Time for a room's ticks from one snapshot to the next, with any that it had to make up.",
        TICK_BUCKETS,
        list(totals.tick_buckets),
        totals.tick_seconds,
    )

    joins, rejoins = none | totals.joins, none | totals.rejoins
    refusals, drops = _REFUSALS | totals.refusals, _DROPS | totals.drops
    yield Metric("vgc_joins_total", "New seats.", joins, "game")
    yield Metric("vgc_rejoins_total", "Seats taken back.", rejoins, "game")
    yield Metric("vgc_refusals_total", "Callers turned away.", refusals, "code")
    yield Metric("vgc_drops_total", "Players' connections that ended.", drops, "code")
    yield Metric("vgc_refused_messages_total", "Players' bad messages.", totals.refused_messages)
    yield Metric("vgc_listings_total", "Requests for the list of rooms.", totals.listings)
