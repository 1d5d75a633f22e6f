"""The benchmark's swarm, whose figures mean something only while a server takes it for players."""

import contextlib

import pytest
from server.helpers import seated

from benchmarks.crowd import Search, Trial
from benchmarks.swarm import Swarm


@pytest.mark.parametrize("sealed", [False, True])
def test_the_swarm_plays_on_the_lane_and_nothing_of_it_is_refused(
    serve, port, tmp_path, monkeypatch, sealed
):
    files = None
    if sealed:
        pytest.importorskip("cryptography")
        from benchmarks.certificates import throwaway

        files = throwaway(tmp_path)
    monkeypatch.setattr("benchmarks.recording.SECONDS", 5)
    s = serve(tls=files)
    with contextlib.closing(Swarm(port, 2, files and files.authority)) as swarm:
        s.wait(lambda: swarm.run(0.004) or any(len(b.ages or ()) > 3 for b in swarm.bots.values()))
        seats = [player.guest.seat for player in seated(s.server)]
        s.wait(lambda: swarm.run(0.004) or all(seat.sender.lane for seat in seats))
        assert seats and s.server.load.refused_messages == 0
        assert 0 < swarm.report()["age"] < float("inf")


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
