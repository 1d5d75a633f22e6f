import logging
from types import SimpleNamespace

import pytest

from support import until
from support.servers import pipes_of
from vgc_multiplayer.client import Client
from vgc_multiplayer.clock import monotonic
from vgc_multiplayer.games import maze, pong, pongbreak
from vgc_multiplayer.server import Limits, Server


@pytest.fixture(autouse=True)
def _patient_clients(monkeypatch):
    """However busy the machine is, no client gives up on an address unless a test says so."""
    monkeypatch.setattr("vgc_multiplayer.client.client._DIAL_PATIENCE", 600)


@pytest.fixture
def serve(stack, port, caplog):
    """Start an embedded server. Its clients run whenever the test waits."""
    caplog.set_level(logging.INFO, "vgc_multiplayer.server")

    def serve(*games, host="127.0.0.1:", tls=None, clock=monotonic, **limits):
        games = games or (pong.RULES, pongbreak.RULES, maze.RULES)
        players = []
        files = {"cert": tls.cert, "key": tls.key} if tls else {}
        server = Server(games, f"listen:{host}{port}", Limits(**limits), clock=clock, **files)
        server.start()

        def close():
            for player in players:  # All at once, so that nobody waits for another to hang up.
                pipes_of(player).stop()
            server.poll(0)
            server.close()
            for player in players:
                player.close()

        stack.callback(close)

        def turn():
            server.poll(0.001 if clock is monotonic else 0)
            for player in players:
                player.update(player.bot)

        def wait(condition):
            return until(lambda: turn() or condition())

        def dial(game=pong, rules=None, address=f"127.0.0.1:{port}", scheme=None, **options):
            scheme = scheme or ("tls" if tls else "connect")
            served = (each for each in games if not rules and each.name == game.RULES.name)
            player = Client(
                rules or next(served, game.RULES), f"{scheme}:{address}", clock=clock, **options
            )
            player.bot = game.bot
            players.append(player)
            return player

        def join(*arguments, **options):
            player = dial(*arguments, **options)
            wait(lambda: player.ended or (player.session and player.session.state))
            return player

        def leave(player):
            players.remove(player)
            player.close()

        def flowing(player):
            goal = player.session.figures.snapshots + (1 if player.session.phase == 0 else 5)
            return wait(lambda: player.session.figures.snapshots >= goal)

        helpers = {"wait": wait, "dial": dial, "join": join, "leave": leave, "flowing": flowing}
        return SimpleNamespace(server=server, players=players, **helpers)

    return serve


@pytest.fixture
def serve_in_steps(serve, clock):
    """Like ``serve``, for a test that counts on every tick: time passes only as the test waits."""
    clock.hold()

    def serve_in_steps(*games, **limits):
        s = serve(*games, clock=clock, **limits)
        poll = s.server.poll
        s.server.poll = lambda timeout: clock.skip(0.01) or poll(0)
        return s

    return serve_in_steps
