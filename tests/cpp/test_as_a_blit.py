"""The example, as a .blit, goes through the console's menu, its home screen and a new launch."""

import pytest

from support import builds, free_port, until
from vgc_multiplayer.client import Client
from vgc_multiplayer.games import pong
from vgc_multiplayer.netcode import Phase
from vgc_multiplayer.server import Server

pytestmark = pytest.mark.slow


@pytest.fixture
def handheld(once, headers, console, monkeypatch, request):
    """Pong, built for the API that the test names, or else 0.5. It must end with no finding."""
    if not builds.has(builds.ARM):
        pytest.skip(f"needs {builds.ARM}")
    minor = getattr(request, "param", 5)
    flags = f"-I{headers}", f"-DBLIT_API_VERSION_MINOR={minor}"
    monkeypatch.setattr("vgc_multiplayer.netcode.authority.room.COUNTDOWN", 0.1)
    sim = console(once(f"pong{minor}.blit", lambda path: builds.blit(path, *flags, builds.PONG)))
    yield sim
    assert (sim.findings, sim.error) == ([], None)


class Match:
    """The other player's view of a match against the console."""

    def __init__(self, handheld, rival, poll=lambda: None):
        self.handheld, self.rival, self.poll = handheld, rival, poll

    def wait(self, condition):
        def turn():
            self.poll()
            self.rival.update(pong.bot)
            session = self.rival.session
            return session and session.state and condition(session)

        until(turn, timeout=60)

    def steer(self, button, y):
        self.handheld.hold(button)
        self.wait(lambda session: session.state.paddles[1].y == y and not session.away)


@pytest.fixture
def on_a_server(handheld, spawn, stack):
    port = free_port()
    server = stack.enter_context(Server([pong.RULES], f"listen:127.0.0.1:{port}"))
    rival = stack.enter_context(Client(pong.RULES, f"connect:127.0.0.1:{port}"))
    until(lambda: server.poll(0) or rival.update(pong.bot) or server.load.players)
    spawn("bridge", handheld.endpoint, f"connect:127.0.0.1:{port}")
    match = Match(handheld, rival, lambda: server.poll(0))
    match.wait(lambda session: session.phase is Phase.PLAYING)
    match.steer("up", 26)
    return match, server


@pytest.fixture
def with_a_host(handheld, stack):
    match = Match(handheld, stack.enter_context(Client(pong.RULES, handheld.endpoint)))
    match.wait(lambda session: session.phase is Phase.PLAYING)
    match.steer("up", 26)
    return match


def test_a_player_in_the_menu_keeps_their_seat_on_a_server(handheld, on_a_server):
    match, server = on_a_server
    handheld.menu(True)
    match.wait(lambda session: session.away == {1})
    handheld.menu(False)
    match.steer("down", 118)
    assert match.rival.session.names[1] == "console" and server.load.refused_messages == 0


def test_quitting_frees_the_seat_and_the_link_and_the_next_launch_joins(handheld, on_a_server):
    match, server = on_a_server
    handheld.quit()
    assert not handheld.connected
    match.wait(lambda session: server.load.players == 1 and not session.away)
    handheld.launch()
    match.wait(lambda session: server.load.players == 2)


def test_a_host_plays_on_after_the_menu(handheld, with_a_host):
    handheld.menu(True)
    with_a_host.wait(lambda session: session.away == {1})
    handheld.menu(False)
    with_a_host.steer("down", 118)


@pytest.mark.parametrize("handheld", [2, 5], indirect=True)
def test_a_host_plays_the_next_launch_even_if_that_inherits_the_connection(handheld, with_a_host):
    handheld.launch()
    with_a_host.steer("down", 118)
