"""The benchmark's swarm, whose figures mean something only while a server takes it for players."""

import contextlib
import functools

import pytest

from support.recording import record
from support.servers import seated
from support.swarm import Swarm

# Cached apart from the full recording, which a benchmark in the same process may need.
short_recording = functools.cache(record.__wrapped__)


@pytest.mark.parametrize("sealed", [False, True])
def test_the_swarm_plays_on_the_lane_and_nothing_of_it_is_refused(
    serve, port, tmp_path, monkeypatch, sealed
):
    files = None
    if sealed:
        pytest.importorskip("cryptography")
        from support.certificates import throwaway

        files = throwaway(tmp_path)
    monkeypatch.setattr("support.recording.SECONDS", 5)
    monkeypatch.setattr("support.swarm.record", short_recording)
    s = serve(tls=files)
    with contextlib.closing(Swarm(port, 2, files and files.authority)) as swarm:
        s.wait(lambda: swarm.run(0.004) or any(len(b.ages or ()) > 3 for b in swarm.bots.values()))
        seats = [player.guest.seat for player in seated(s.server)]
        s.wait(lambda: swarm.run(0.004) or all(seat.sender.lane for seat in seats))
        assert seats and s.server.load.refused_messages == 0
        assert 0 < swarm.report()["age"] < float("inf")
