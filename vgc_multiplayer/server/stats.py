"""How hard a server is working."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from ..reasons import Code


class Load(NamedTuple):
    """A server's rooms and players now, and its other totals since it started."""

    rooms: int
    """Open now."""
    players: int
    """Seated now."""
    ticks: int
    """Ticks run, over all rooms."""
    late_ticks: int
    """Ticks that started a whole tick's length after they were due."""
    tick_seconds: float
    """Time spent running ticks."""
    refused_messages: int
    """Messages from seated players that were malformed or out of turn."""


TICK_BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5)
"""Upper bounds, in seconds."""


@dataclass(slots=True)
class Totals:
    """What a ``Server`` has counted. It outlasts ``close``, so no total ever falls."""

    ticks: int = 0
    late_ticks: int = 0
    tick_seconds: float = 0.0
    tick_buckets: list[int] = field(default_factory=lambda: [0] * (len(TICK_BUCKETS) + 1))
    """How many of the rooms' turns took up to each of ``TICK_BUCKETS``, and then longer."""
    refused_messages: int = 0
    joins: Counter[str] = field(default_factory=Counter)
    """New seats, by game."""
    rejoins: Counter[str] = field(default_factory=Counter)
    """Seats taken back, by game."""
    refusals: Counter[Code] = field(default_factory=Counter)
    """Connections that were turned away with no seat."""
    drops: Counter[Code] = field(default_factory=Counter)
    """Seated players' connections that ended."""
    listings: int = 0
