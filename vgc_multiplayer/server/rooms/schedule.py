"""When each room runs.

Players see only snapshots, so a room's turn is all of the ticks from one snapshot to the next.
Rooms whose turns would fall within a moment of each other take them as one group, since finding
the next room that is due costs nearly as much as running a small one.
"""

from bisect import bisect_left
from math import ceil, floor, inf
from operator import attrgetter
from typing import Any

from ...clock import Clock, StallFreeClock
from ...netcode.authority.room import Room
from ...netcode.timestep import Timestep
from ..stats import TICK_BUCKETS, Totals

GROUPING = 0.004
"""Seconds by which a room's first turn may be brought forward, to join a group."""

_Key = tuple[float, int, int]  # The tick rate, the ticks in a turn, and the turn's offset.


class _Group:
    __slots__ = ("key", "rooms", "tick_length", "ticks_per_turn", "turns")

    def __init__(self, key: _Key, origin: float) -> None:
        tick_rate, self.ticks_per_turn, _ = self.key = key
        self.tick_length = 1 / tick_rate
        self.turns = Timestep(tick_rate / self.ticks_per_turn, origin)
        self.rooms: dict[Room[Any, Any], None] = {}


class Schedule:
    """Gives rooms their turns, and counts those in ``totals``.

    Its times count stalls, since guests take a tick's number for the time. The rooms themselves
    are told the time of the ``stall_free`` clock, as the rest of the netcode is.
    """

    def __init__(self, totals: Totals, now: float, stall_free: StallFreeClock) -> None:
        self.due = inf
        """When ``run_next`` should next be called. It may be early."""
        self._totals, self._began, self._without_stalls = totals, now, stall_free.convert
        self._groups: dict[_Key, _Group] = {}
        self._group_of: dict[Room[Any, Any], _Group] = {}

    def add(self, room: Room[Any, Any], now: float) -> None:
        period = room.ticks_per_snapshot / room.rules.tick_rate
        offsets = ceil(period / GROUPING)
        offset = floor((now - self._began) / period * offsets)
        key = room.rules.tick_rate, room.ticks_per_snapshot, offset % offsets
        if key not in self._groups:
            self._groups[key] = _Group(key, self._began + offset * period / offsets)
        group = self._group_of[room] = self._groups[key]
        group.rooms[room] = None
        # A group that is behind will run its missed turns for this room too, so set the room back.
        room.tick -= group.ticks_per_turn * group.turns.owed(now)
        self.due = min(self.due, group.turns.due)

    def remove(self, room: Room[Any, Any]) -> None:
        group = self._group_of.pop(room)
        del group.rooms[room]
        if not group.rooms:
            del self._groups[group.key]

    def run_next(self, clock: Clock) -> None:
        """Run the group that has waited longest, if it is due."""
        if self._groups:
            self._run(min(self._groups.values(), key=attrgetter("turns.due")), clock)
        self.due = min([group.turns.due for group in self._groups.values()], default=inf)

    def _run(self, group: _Group, clock: Clock) -> None:
        totals, rooms, per_turn = self._totals, group.rooms, group.ticks_per_turn
        late_at, began = group.turns.due + group.tick_length, clock()
        now, ticks, buckets = began, per_turn * group.turns.take(began), totals.tick_buckets
        for room in list(rooms) if ticks else ():
            if room not in rooms:  # Closed by an earlier room's failure.
                continue
            totals.ticks += ticks
            if now >= late_at:
                late_turns = 1 + int((now - late_at) / group.turns.period)
                totals.late_ticks += min(ticks, per_turn * late_turns)
                room.skip(per_turn * group.turns.skipped)
            room.advance(self._without_stalls(now), ticks)
            before, now = now, clock()
            buckets[bisect_left(TICK_BUCKETS, now - before)] += 1
        totals.tick_seconds += now - began
