"""How long one player's drops may hold up the others."""

from typing import Any

from ..rules import Rules

_GRACES = 3  # The allowance, as a multiple of the rules' ``grace``.
_LEAST = 1.0  # Seconds that each pause costs, since even a short one breaks up play.
_EARNED = 0.1  # Seconds of allowance that come back for each in which the player pauses nothing.


class PauseAllowance:
    """A drop pauses the match only while its player has some left. It is counted in ticks."""

    __slots__ = ("_away", "_rules", "_since", "_spent", "pausing")

    def __init__(self, rules: Rules[Any, Any]) -> None:
        self.pausing = False
        """The player is away, and the match waits for them."""
        self._rules, self._away = rules, False
        self._spent, self._since = 0.0, 0

    def update(self, tick: int, *, away: bool) -> None:
        """Note whether the player is away. ``tick`` must leave out the authority's own stalls."""
        if away == self._away:
            return
        rate, ticks = self._rules.tick_rate, max(0, tick - self._since)
        if self.pausing:
            self._spent += max(ticks, _LEAST * rate)
        else:
            self._spent = max(0.0, self._spent - _EARNED * ticks)
        self._away, self._since = away, tick
        self.pausing = away and self._spent < _GRACES * self._rules.grace * rate
