"""The example, as a program, plays the real host and server from behind the simulated console."""

import pytest

from support import builds, free_port, until
from vgc_multiplayer.client import Client
from vgc_multiplayer.games import pong
from vgc_multiplayer.netcode import Phase
from vgc_multiplayer.server import Server

pytestmark = pytest.mark.slow

UP, DOWN = 4, 8


@pytest.fixture
def handheld(sanitized, console, port, tmp_path, monkeypatch):
    """A paced console with the sandbox, running Pong. It must end with no finding."""
    program = sanitized("pong", builds.PONG, builds.SDK / "sdk.cpp")
    monkeypatch.setenv("STAND_IN_PORT", str(port))
    monkeypatch.setattr("firmware_sim.programs.desktop.listener.PORT", port)
    monkeypatch.setattr("vgc_multiplayer.netcode.authority.room.COUNTDOWN", 0.1)
    buttons, frames = tmp_path / "buttons", tmp_path / "frames"
    frames.touch()
    args = ["--buttons", str(buttons), "--frames", str(frames)]
    sim = console(program, args=args, screen="none", paced=True, sandbox=True)
    sim.set_buttons = lambda bits: buttons.write_text(str(bits))
    sim.picture = lambda: ["", *frames.read_text().split("\n")][-2]
    yield sim
    assert (sim.findings, sim.error) == ([], None)
    assert max(map(len, sim.received)) <= 512


def play_across_cuts(handheld, rival, poll=lambda: None):
    def play(condition):
        def turn():
            poll()
            rival.update(pong.bot)
            return rival.session and rival.session.state and condition(rival.session)

        until(turn)

    def steer(button, y):
        handheld.set_buttons(button)
        play(lambda session: session.state.paddles[1].y == y and not session.away)
        play(lambda session: f"[122,{y - 10} 2x20]" in handheld.picture())

    play(lambda session: session.phase is Phase.PLAYING)
    steer(UP, 26)
    for button, y in [(DOWN, 118), (UP, 26)]:
        handheld.unplug()
        play(lambda session: session.away == {1} and "Rejoining" in handheld.picture())
        handheld.replug()
        steer(button, y)
    assert rival.session.names[1] == "console" and rival.session.figures.refused == 0


def test_it_plays_a_host(handheld):
    with Client(pong.RULES, handheld.endpoint) as host:
        play_across_cuts(handheld, host)
        assert host.session.is_host and host.session.figures.round_trip is not None


def test_it_plays_on_a_server_through_a_bridge(handheld, spawn):
    port = free_port()
    with (
        Server([pong.RULES], f"listen:127.0.0.1:{port}") as server,
        Client(pong.RULES, f"connect:127.0.0.1:{port}") as rival,
    ):
        until(lambda: server.poll(0) or rival.update(pong.bot) or server.load.players)
        spawn("bridge", handheld.endpoint, f"connect:127.0.0.1:{port}")
        play_across_cuts(handheld, rival, lambda: server.poll(0))
        assert server.load.refused_messages == 0
