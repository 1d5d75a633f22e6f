"""What a server allows."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Limits:
    """What a server allows. Past a limit, a client is told why and disconnected.

    Raises:
        ValueError: a limit is under 1.
    """

    connections: int = 2048
    """Connections in all."""
    per_address: int = 256
    """Connections from one address, which a whole classroom may share."""
    rooms: int = 1024
    """Rooms in all."""
    rate: int = 300
    """Messages a second from one client, on pipe and lane. Six seconds' worth may come at once."""
    name: int = 24
    """Characters in a player's or a room's name."""
    chat: int = 80
    """Characters in a line of chat."""
    joins: int = 20
    """Joins a second from one address. Twice ``per_address`` may come at once."""
    rules_ms: int = 2000
    """Milliseconds for which a room's rules may run at a stretch, before the room is closed."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value < 1:
                raise ValueError(f"the limit on {name} must be at least 1")
