"""Prediction: how things will stand once the authority has applied the local player's inputs."""

import math
from collections.abc import Iterable, Sequence
from typing import Generic

from ...messages import Message
from ..rules import I, Rules, S
from ..states import (
    M,
    Path,
    add_new_items,
    blend,
    clone,
    differ,
    floats_of,
    overwrite,
    take_others_from,
)

_TOLERANCE = 0.01  # The host computes in doubles, and snapshots may carry f32.
_SMOOTHING = 0.1  # Seconds for a correction to fade to about a third.
_MAX_LEAD = 0.75  # Seconds past the last snapshot at which a predicted world stops.


def _error(old: float, new: float, period: float | None) -> float:
    return math.remainder(old - new, period) if period else old - new


def _offset(value: float, error: float, period: float | None) -> float:
    """Add an error that is fading to a value that is about to be drawn."""
    if not period:
        return value + error
    # A game wraps an angle at 0 or at half a turn. Cross neither, so as to stay in its range.
    low = value - value % (period / 2)
    return min(max(value + error, low), max(value, low + 0.4999 * period))


class Predictor(Generic[S, I]):
    """Predicts the player's avatar or, with ``predict_world``, everything."""

    def __init__(self, rules: Rules[S, I], player: int) -> None:
        self.state: S | None = None
        self.corrections = 0
        self.lead = 0
        """How many ticks the predicted world is past the last snapshot."""
        self._rules, self._player = rules, player
        self._max_lead = math.ceil(_MAX_LEAD * rules.tick_rate)
        self._offsets: dict[Path, list[float]] = {}  # Added to floats when drawn, to hide a jump.
        self._faded_at = 0.0

    @property
    def avatar(self) -> Message | None:
        return None if self.state is None else self._rules.avatar(self.state, self._player)

    def apply(self, intent: I) -> None:
        """Predict one more tick."""
        if self.state is not None:
            self._move(self.state, intent)
            self.lead += self._step(self.state, self.lead)

    def reconcile(
        self, state: S, inputs: Sequence[I], lead: int, now: float, *, smooth: bool
    ) -> None:
        """Replay unconfirmed inputs, and ``lead`` ticks of the world, on the authority's state.

        If the rules raise, nothing has changed. Without ``smooth``, the earlier prediction is
        unrelated, as when a match begins.
        """
        rules, stepped = self._rules, 0
        lead = min(lead, self._max_lead) if rules.predict_world else 0
        for left in range(max(lead, len(inputs)), 0, -1):  # The last input goes with the last step.
            if left <= len(inputs):
                self._move(state, inputs[-left])
            if left <= lead:
                stepped += self._step(state, stepped)
        before, after = self.avatar, rules.avatar(state, self._player)
        old, new = (self.state, state) if rules.predict_world else (before, after)
        self.state, self.lead = state, stepped
        self._fade(now)
        if not smooth or old is None or new is None:
            self._offsets = {}
        elif old != new:
            self.corrections += differ(before, after, _TOLERANCE)
            self._hide_correction(old, new)

    def show_in(self, past: S, intent: I, fraction: float, now: float, players: Iterable[int]) -> S:
        """Combine the interpolated world with what is predicted, part way into the next tick."""
        rules, me, avatar = self._rules, self._player, self.avatar
        if self.state is None or (avatar is None and not rules.predict_world):
            return past
        future = clone(self.state)
        self._move(future, intent)
        self._step(future, self.lead)
        coming = rules.avatar(future, me)
        if rules.predict_world:
            view = self._smoothed(blend(self.state, future, fraction, rules.leap), now)
            view = take_others_from(past, view, rules, me, players)
        else:
            assert avatar is not None
            view, between = past, blend(avatar, coming or avatar, fraction, rules.leap)
            overwrite(rules.avatar(view, me), self._smoothed(between, now))
        if coming is not None and (shown := rules.avatar(view, me)) is not None:
            add_new_items(shown, coming)
        return view

    def _move(self, state: S, intent: I) -> None:
        if self._rules.predict_world or self._rules.avatar(state, self._player) is not None:
            self._rules.move(state, self._player, intent)

    def _step(self, state: S, lead: int) -> bool:
        rules = self._rules
        due = rules.predict_world and lead < self._max_lead and rules.winner(state) is None
        if due:
            rules.step(state)  # Its events are dropped: only the authority's count.
        return due

    def _hide_correction(self, before: Message, after: Message) -> None:
        """Keep the differences between two predictions as offsets, which then fade."""
        earlier, offsets = {path: struct for path, struct, _ in floats_of(before)}, {}
        for path, struct, periods in floats_of(after):
            if type(old := earlier.get(path)) is type(struct):
                errors = [
                    _error(getattr(old, name), getattr(struct, name), period)
                    for name, period in periods.items()
                ]
                if carried := self._offsets.get(path):
                    errors = [sum(pair) for pair in zip(errors, carried, strict=False)]
                if _TOLERANCE < max(map(abs, errors)) <= self._rules.leap:
                    offsets[path] = errors
        self._offsets = offsets

    def _smoothed(self, message: M, now: float) -> M:
        self._fade(now)
        for path, struct, periods in floats_of(message) if self._offsets else ():
            for name, error in zip(periods, self._offsets.get(path, ()), strict=False):
                setattr(struct, name, _offset(getattr(struct, name), error, periods[name]))
        return message

    def _fade(self, now: float) -> None:
        if self._offsets:
            kept = math.exp(min(0.0, self._faded_at - now) / _SMOOTHING)
            self._offsets = {
                path: [error * kept for error in errors]
                for path, errors in self._offsets.items()
                if max(map(abs, errors)) > _TOLERANCE
            }
        self._faded_at = now
