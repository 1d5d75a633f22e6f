"""The recent past, from which ``act`` is shown the world as a player was drawing it."""

from bisect import bisect_right
from collections import deque
from typing import Generic

from ..protocol import MOMENTS_A_TICK, ahead
from ..rules import I, Rules, S
from ..states import blend, clone, overwrite, take_others_from


class _Past(Generic[S]):
    """One snapshot's state, which is decoded only if it is needed."""

    def __init__(self, tick: int, data: bytes) -> None:
        self.tick, self.data = tick, data
        self.state: S | None = None


class Rewinder(Generic[S, I]):
    """Keeps what each player was sent in the last ``rewind`` seconds."""

    def __init__(self, rules: Rules[S, I]) -> None:
        self._rules = rules
        self._max_age = rules.rewind * rules.tick_rate
        self._pasts: dict[int, deque[_Past[S]]] = {}

    def record(self, tick: int, states: dict[int, bytes]) -> None:
        """Keep what each player was shown at this tick."""
        pasts = {data: _Past[S](tick, data) for data in states.values()}
        self._pasts = {player: self._pasts.get(player) or deque() for player in states}
        for player, kept in self._pasts.items():
            kept.append(pasts[states[player]])
            while len(kept) > 1 and kept[1].tick <= tick - self._max_age:
                kept.popleft()

    def forget(self, player: int) -> None:
        self._pasts.pop(player, None)

    def seen(self, state: S, tick: int, player: int, moment: int) -> S:
        """A new state, as it was at the ``moment`` that a player claims, or as near as allowed."""
        rules, kept = self._rules, self._pasts.get(player)
        oldest = tick - self._max_age
        if not kept or kept[-1].tick < oldest:
            return self._present(state, player)
        when = max(oldest, tick + ahead(moment, tick * MOMENTS_A_TICK) / MOMENTS_A_TICK)
        index = max(0, bisect_right(kept, when, key=lambda past: past.tick) - 1)
        # A blend takes all but its floats from the older state, so it must be within ``rewind``.
        index += kept[index].tick < oldest
        old, new = kept[index], kept[min(index + 1, len(kept) - 1)]
        share = max(0.0, when - old.tick) / (new.tick - old.tick) if new is not old else 0.0
        seen = blend(self._decoded(old), self._decoded(new), share, rules.leap)
        if rules.predict_world:
            return take_others_from(seen, self._present(state, player), rules, player, self._pasts)
        # The player saw their own avatar predicted, so it is not rewound.
        if (avatar := rules.avatar(state, player)) is not None:
            overwrite(rules.avatar(seen, player), clone(avatar))
        return seen

    def _present(self, state: S, player: int) -> S:
        return clone(self._rules.visible(state, player) if self._rules.visible else state)

    def _decoded(self, past: _Past[S]) -> S:
        if past.state is None:
            past.state = self._rules.state.decode(past.data)
        return past.state
