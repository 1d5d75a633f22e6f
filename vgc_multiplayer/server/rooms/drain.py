"""Emptying a server without cutting a match short."""

from ...netcode.protocol import Phase
from .lobby import DRAINING, HostedRoom, Lobby

RESULT_TIME = 1.0
"""Seconds for which a finished match's room stays, so that its players get the result."""

_IN_A_MATCH = (Phase.COUNTDOWN, Phase.PLAYING)


class Drain:
    """Making one stops the lobby from opening rooms or starting matches."""

    def __init__(self, lobby: Lobby) -> None:
        self._lobby = lobby
        self._over_since: dict[HostedRoom, float] = {}
        lobby.draining = True
        for room in lobby.rooms.values():
            room.last_match = True

    def sweep(self, now: float) -> None:
        """Close each room that has no match to finish."""
        for room in [room for room in self._lobby.rooms.values() if room.phase not in _IN_A_MATCH]:
            showing_result = room.phase is Phase.OVER or room in self._over_since
            if not showing_result or now - self._over_since.setdefault(room, now) >= RESULT_TIME:
                self._lobby.evict(room, DRAINING)
