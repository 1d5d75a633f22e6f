"""vgc play, and its scenes."""

import importlib.util
import json
import re
import sys
from functools import partial

import pytest
from click.testing import CliRunner

from companion.cli import vgc
from companion.play import hud
from support import ROOT, Log, free_port, run_vgc, until
from support.servers import cut
from support.stages import open_stage
from vgc_multiplayer.games import SAMPLES, arena
from vgc_multiplayer.netcode import Phase
from vgc_multiplayer.runtime import Key, Pointer, Scene, Screen, Typed, run
from vgc_multiplayer.runtime.screen import Text

COINS = ROOT / "docs" / "examples" / "coins.py"
BOT = "--bot", "--headless", "--json"


def report(process):
    process.terminate()
    assert process.wait(20) == 0, process.err()
    return json.loads(process.out().splitlines()[-1])


@pytest.mark.slow
@pytest.mark.parametrize("game", ["pong", COINS])
def test_two_copies_find_each_other_and_report(spawn, port, game, monkeypatch):
    monkeypatch.setenv("VGC_ENDPOINT", f"auto:{port}")
    copies = [spawn("play", game, *BOT) for _ in range(2)]
    until(lambda: all("playing" in copy.err() for copy in copies))
    guest, host = sorted(map(report, copies), key=lambda figures: figures["host"])
    assert host["latency_ms_p50"] is None and guest["latency_ms_p50"] > 0
    assert host["players"] == guest["players"] == 2 and guest["snapshots"] > 10


@pytest.mark.slow
def test_pong_over_the_cable_keeps_to_small_messages(spawn, console):
    sim = console("pong", sandbox=True, paced=True)
    game = spawn("play", "pong", "--serial", sim.port, *BOT)
    until(lambda: "playing" in game.err() and len(sim.received) > 200)
    assert report(game)["host"]
    assert (sim.findings, sim.error) == ([], None)
    assert max(map(len, sim.received)) < 512


@pytest.mark.slow
def test_two_connectors_play_through_a_bridge(spawn, port):
    other = free_port()
    spawn("bridge", f"listen:127.0.0.1:{port}", f"listen:127.0.0.1:{other}", "--delay", 20)
    copies = [spawn("play", "pong", "--connect", f"localhost:{p}", *BOT) for p in (port, other)]
    until(lambda: all("playing" in copy.err() for copy in copies))
    reports = list(map(report, copies))
    assert sorted(figures["host"] for figures in reports) == [False, True]
    assert all(figures["round_trip_ms"] >= 40 for figures in reports)


@pytest.mark.parametrize("peer", ["echo", "player"])
def test_a_peer_that_is_no_netcode_game_ends_it_with_a_sentence(console, peer):
    done = run_vgc("play", "pong", "--serial", console(peer).port, *BOT)
    assert done.returncode == 1 and "not a vgc-multiplayer netcode game" in done.stderr


@pytest.mark.parametrize(
    ("role", "reason"),
    [("--connect", "nothing is listening"), ("--listen", "waiting for a player to join")],
)
def test_finding_nobody_is_a_failure_with_the_reason(port, role, reason):
    done = run_vgc("play", "pong", role, f"127.0.0.1:{port}", "--seconds", 0.3, *BOT)
    assert done.returncode == 1 and f"no game was played: {reason}" in done.stderr
    assert json.loads(done.stdout) == {"snapshots": 0, "players": 0, "latency_ms_p50": None}


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("x = 1", "does not define RULES"),
        ("\n1 / 0", "line 2: ZeroDivisionError"),
        ("def (", "line 1"),
    ],
)
def test_a_broken_game_file_is_explained(tmp_path, source, words):
    (tmp_path / "game.py").write_text(source)
    done = run_vgc("play", tmp_path / "game.py", *BOT)
    assert done.returncode == 1 and words in done.stderr and "Traceback" not in done.stderr


def test_the_tutorial_builds_exactly_the_example_in_under_100_lines():
    page = (ROOT / "docs/guide/tutorial.md").read_text().partition("## Testing")[0]
    written = "".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    assert written.split() == COINS.read_text().split('"""')[2].split()
    assert len(COINS.read_text().splitlines()) < 100


@pytest.fixture
def stage(stack):
    return partial(open_stage, stack)


@pytest.mark.parametrize("game", SAMPLES)
def test_the_menu_starts_a_single_player_game_with_an_overlay(stage, game):
    stage = stage(game)
    assert "single player host join invite a friend your name quit" in stage.do()
    stage.do(Key("return"))
    until(lambda: stage.do() and stage.scene.session.state)
    assert "rtt" in stage.do(Key("n")) and "rtt" not in stage.do(Key("n"))
    assert "single player" in stage.do(Key("escape"))
    stage.do(Pointer(64, 110, "move"))
    assert (stage.scene.menu.hover, stage.scene.menu.focus) == (5, 0)
    stage.do(Pointer(64, 110, "press"))
    assert stage.scene is None


def test_hosting_joining_by_a_typed_address_chatting_and_leaving(stage, port):
    guest = stage()
    guest.do(Key("up"), Key("up"), Key("return"), Typed(" zo\x1bë"), Key("return"))
    guest.do(Key("up"))
    guest.do(Key("pad dpup"), Key("pad a"), Typed("a:b"), Key("tab"), Typed("den"), Key("return"))
    guest.do(Pointer(60, 38, "press"))
    assert "HOST[:PORT]" in guest.do()
    guest.do(*[Key("backspace")] * 3, Typed(f"127.0.0.1:{port}"), Key("return"))
    assert "nothing is listening" in guest.wait("not found")

    host = stage(endpoint=f"listen:127.0.0.1:{port}")
    assert f"127.0.0.1:{port}" in host.wait("hosting")
    guest.wait("you", host)
    guest.do(Key("return"), Typed("n é"), Key("return"))
    host.wait("zoë: n é", guest)
    assert guest.options.room == "den"

    cut(guest.scene.client)
    host.wait("paused away: zoë")
    assert "rejoining" in guest.do()
    until(lambda: "paused" not in host.do() + guest.do())

    host.scene.session.role.room.state.scores[1] = 7
    host.scene.session.role.room.phase = Phase.PLAYING
    guest.wait("you win", host)
    guest.do(Key("z"))
    assert "you lose" in host.wait("want a rematch", guest)
    guest.do(Key("escape"))
    host.wait("opponent left")


def test_the_arena_has_a_lobby_and_a_kill_feed(stage):
    stage = stage("arena")
    stage.do(Key("return"))
    assert "press Z" in stage.wait("bot 1 ready bot 2 ready bot 3 ready")
    stage.do(Key("z"))
    until(lambda: "lobby" not in stage.do())
    stage.scene.session.role.room.emit([arena.rules.Kill(1, 0)])
    stage.wait("bot 1 shot player 1")
    hud.draw_feed(screen := Screen(), ["bot 1 shot player 1"])
    assert [type(shape) for shape in screen][1:] == [Text], "only text is over the field"


def test_a_game_that_needs_three_cannot_be_shared(tmp_path):
    three = "import dataclasses\nRULES = dataclasses.replace(RULES, players=3)\n"
    (tmp_path / "three.py").write_text("from vgc_multiplayer.games.pong import *\n" + three)
    result = CliRunner().invoke(vgc, ["play", str(tmp_path / "three.py"), "--headless", "--share"])
    assert result.exit_code == 2 and "pong needs 3 players" in result.output


def test_a_button_plays_a_card_and_the_computer_answers(stage):
    stage = stage(str(COINS.with_name("cards.py")))
    stage.do(Key("return"))
    session = stage.scene.session
    session.role.room.skip(60)
    until(lambda: stage.do() and session.phase is Phase.PLAYING)
    stage.do(Key("left"))
    stage.wait("beats")
    assert sum(seat.tricks for seat in session.state.seats) == 1


@pytest.mark.slow
def test_the_pygame_example_hosts_a_match(spawn, port, monkeypatch):
    if not importlib.util.find_spec("pygame"):
        pytest.skip("pygame-ce is not installed")
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    example = COINS.with_name("coins_pygame.py")
    host = spawn(command=[sys.executable, example, f"listen:127.0.0.1:{port}"])
    guest = spawn("play", COINS, "--connect", f"127.0.0.1:{port}", *BOT)
    until(lambda: "playing" in guest.err() or host.ended())
    assert host.poll() is None, host.err()


def test_the_loop_updates_on_the_sdks_tick_and_changes_scenes(link, port):
    import vgc_multiplayer as mp

    events, peer = [], link(f"listen:127.0.0.1:{port}")
    log = Log(peer)

    class Second(Scene):
        def init(self):
            mp.enable_multiplayer(f"connect:127.0.0.1:{port}")

        def update(self, time_ms):
            peer.poll()
            mp.send_message(b"hi")
            if log.messages:
                self.go(None)

        def close(self):
            mp.disable_multiplayer()

    class First(Scene):
        def update(self, time_ms):
            events.append(time_ms)
            if time_ms == 30:
                self.go(Second())

        def render(self, screen):
            events.append("rendered though headless")

    run(First(), headless=True, seconds=20)
    assert events == [10, 20, 30] and log.messages[0] == b"hi"


@pytest.mark.slow
def test_a_game_runs_in_a_window_and_without_a_display_says_so(monkeypatch, port):
    arguments = "play", "maze", "--listen", f"127.0.0.1:{port}", "--seconds", 0.3
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    assert run_vgc(*arguments).returncode == 0
    monkeypatch.setenv("SDL_VIDEODRIVER", "no such driver")
    assert "--headless" in run_vgc(*arguments).stderr


def test_with_no_game_the_samples_are_offered(monkeypatch):
    def choose_the_third(scene, **_):
        scene.render(screen := Screen())
        assert set(SAMPLES) <= {shape.text for shape in screen if isinstance(shape, Text)}
        for key in ("down", "down", "return"):
            scene.handle(Key(key))
        scene.__transition__.to.render(screen := Screen())
        titles.extend(shape.text for shape in screen if isinstance(shape, Text))

    titles = []
    monkeypatch.setattr("companion.commands.play.run", choose_the_third)
    assert CliRunner().invoke(vgc, ["play"]).exit_code == 0
    assert {"maze", "single player"} <= set(titles)
    result = CliRunner().invoke(vgc, ["play", "--headless"])
    assert result.exit_code == 2 and ", ".join(SAMPLES) in result.stderr
