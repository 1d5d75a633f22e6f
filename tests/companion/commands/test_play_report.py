"""What ``vgc play`` tells its user about a game that has been played."""

import logging

from companion.traffic.warnings import warnings_to
from support import until
from support.stages import open_stage
from vgc_multiplayer.games import maze
from vgc_multiplayer.server import Server


def test_udp_is_reported_though_the_lane_was_down_at_the_end(stack, port):
    with Server([maze.RULES], f"listen:127.0.0.1:{port}") as server:
        stage = open_stage(stack, "maze", f"connect:127.0.0.1:{port}")
        options = stage.options
        until(lambda: (server.poll(0), stage.do(), options.udp_lead > 50)[-1])
        until(lambda: stage.scene.client.update(maze.bot) or not options.last_session.figures.udp)
        stage.do()
        assert options.mostly_udp
        stage.scene.close()


def test_an_error_that_the_netcode_contains_is_shown_with_its_traceback():
    said = []
    with warnings_to(said.append):
        try:
            raise KeyError("sword")
        except KeyError:
            logging.getLogger("vgc_multiplayer.netcode").exception("dropping ann")
    assert said[0] == "warning: dropping ann" and said[-1] == "KeyError: 'sword'"
    assert any("test_play_report.py" in line for line in said)
