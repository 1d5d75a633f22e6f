"""Angles, which are drawn turning the short way round."""

import math
from itertools import pairwise
from typing import Annotated

import pytest

from vgc_multiplayer.messages import Message, Size, Wraps, f32, u8
from vgc_multiplayer.netcode import Rules
from vgc_multiplayer.netcode.testing import SimulatedMatch


class Input(Message):
    unused: u8 = 0


@pytest.mark.parametrize("predicted", [False, True])
@pytest.mark.parametrize(
    ("low", "period", "direction"),
    [(0, math.tau, 1), (0, 360, -1), (-math.pi, math.tau, -1), (-180, 360, 1)],
)
def test_an_angle_turns_evenly_and_stays_in_the_games_range(low, period, direction, predicted):
    class Ship(Message):
        heading: Annotated[f32, Wraps(period)]
        turrets: Annotated[list[Annotated[f32, Wraps(period)]], Size(1)]

    def step(ship):
        ship.heading = low + (ship.heading - low + direction * period / 50) % period
        ship.turrets = [ship.heading]

    nothing = dict.fromkeys(("move", "join"), lambda *_: None)
    rules = Rules(
        name="spin", state=Ship, input=Input, start=lambda seed: Ship(0, [0]), step=step,
        predict_world=predicted, **nothing,
    )  # fmt: skip
    match, views = SimulatedMatch(rules, lambda *_: Input(), jitter=0.01, frame_rate=144), []
    match.run(1.5)
    for _ in range(300):
        match.run(1 / 144)
        views.append(match.guest.view(match.now, Input()))
    for angles in [view.heading for view in views], [view.turrets[0] for view in views]:
        turns = [math.remainder(b - a, period) / period for a, b in pairwise(angles)]
        assert max(map(abs, turns)) < 0.035 and turns.count(0) < 10
        assert low - 1e-4 <= min(angles) and max(angles) <= low + period + 1e-4
