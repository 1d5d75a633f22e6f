"""How hard a server is working."""

from typing import NamedTuple


class Load(NamedTuple):
    """The counts and times are totals since the server started."""

    rooms: int
    players: int
    ticks: int
    late_ticks: int
    """Ticks that had not started by the time their room's next was due."""
    tick_seconds: float
    refused_messages: int
