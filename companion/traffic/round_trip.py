"""Showing the round trip to a friend, without filling the screen with it."""

import time
from collections.abc import Callable

from vgc_multiplayer.pipe.link.gated import GatedLink

_INTERVAL = 10.0
_CHANGE = 0.25  # Of the last figure shown, and at least:
_LEAST_CHANGE = 0.005


class RoundTripReporter:
    """Says the first figure of each connection, and then those that differ much from the last."""

    def __init__(self, link: GatedLink, say: Callable[[str], None]) -> None:
        self._link, self._say = link, say
        self._shown: float | None = None
        self._quiet_until = 0.0

    def update(self) -> None:
        seconds, shown = self._link.round_trip, self._shown
        if seconds is None:
            self._shown = None
        elif shown is None or (
            abs(seconds - shown) > max(_CHANGE * shown, _LEAST_CHANGE)
            and time.perf_counter() >= self._quiet_until
        ):
            self._shown, self._quiet_until = seconds, time.perf_counter() + _INTERVAL
            self._say(f"round trip to the friend: {seconds * 1000:.1f} ms")
