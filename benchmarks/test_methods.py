"""How the benchmarks arrive at their figures."""

import pytest

from vgc_multiplayer.games import arena

from . import gameplay
from .crowd import Search, Trial


@pytest.mark.slow
def test_under_lag_shots_count_and_snapshots_are_small():
    """The benchmark's figures, from shorter runs. They are on the virtual clock, and seeded."""
    counted, shots = gameplay.shots_that_count(arena.RULES, seconds=20)
    assert shots > 15 and counted >= 0.9 * shots
    delta, whole = gameplay.snapshot_size(seconds=1.5)
    assert delta < whole / 2


@pytest.mark.parametrize(
    ("fault", "swarm_gave_out"),
    [({"late": 0.01}, False), ({"age": 0.05}, False), ({"snapshots": 28}, False), (None, True)],
)
def test_the_search_finds_the_largest_crowd_that_is_held_and_who_gave_out(fault, swarm_gave_out):
    good = Trial(*[0] * len(Trial._fields))._replace(snapshots=30)
    bad, search = good._replace(**fault or {"swarm_late": 0.5}), Search(400, 1200)
    for _ in range(5):
        size = search.next_size
        search.note(size, (good if size <= 900 else bad)._replace(size=size))
    assert 860 <= search.held.size <= 900 < search.failed.size
    assert search.swarm_gave_out == swarm_gave_out
