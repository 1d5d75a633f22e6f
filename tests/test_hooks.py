"""Public names that no signature shows: callbacks, loggers, variables, fixtures, game files."""

import argparse
import logging
import os
import subprocess
import sys

import pytest

import vgc_multiplayer as mp
from firmware_sim import Finding
from support import RawPeer, needs_pty, run_python, until, vgc_command
from vgc_multiplayer.messages import DecodeError, Message, Router, u8
from vgc_multiplayer.runtime import Scene, run
from vgc_multiplayer.server import Server

FINDINGS = [
    "split-length",
    "cut-frame",
    "loader-command",
    "answered-reply",
    "bootloader-baud",
    "message-too-large",
    "not-reading",
]
BUTTONS = ["left", "right", "up", "down", "a", "b", "x", "y", "menu"]

SIMULATED_GAME = """
def init():
    enable_multiplayer()
def update(time_ms):
    pass
def message_received(data):
    debug("got", data.decode())
    if is_multiplayer_connected() and pressed(data.decode()):
        send_message(data)
def render(screen):
    screen.text(4, 4, "bye")
    disable_multiplayer()
"""
DESKTOP_GAME = """
import vgc_multiplayer as mp
print("started", flush=True)
mp.message_received = mp.send_message
mp.enable_multiplayer()
while True:
    mp.poll(1)
"""
WINDOW_WIDTH = """
import ctypes
from vgc_multiplayer.runtime import Scene, run
class Measure(Scene):
    def render(self, screen):
        import sdl2
        width = ctypes.c_int()
        window = next(filter(None, map(sdl2.SDL_GetWindowFromID, range(1, 10))))
        sdl2.SDL_GetWindowSize(window, width, None)
        print(width.value)
        self.go(None)
run(Measure())
"""
NETCODE_GAME = """
from vgc_multiplayer.messages import Message, u8
from vgc_multiplayer.netcode import Rules
class Value(Message):
    value: u8 = 0
RULES = Rules(
    name="value", state=Value, input=Value, start=lambda seed: Value(), step=lambda state: None,
    move=lambda state, player, intent: None, join=lambda state, player: None,
    avatar=lambda state, player: state,
)
def control(buttons):
    print("control", sorted(buttons), flush=True)
    return Value()
def draw(screen, state, me):
    print("draw", screen.width, state, me, flush=True)
def bot(state, player):
    print("bot", state, player, flush=True)
    return Value()
def locate(state, me, avatar):
    return 0, 0, 8, 8
"""


@pytest.fixture
def game_functions(monkeypatch):
    """Lets a test use the module's shared link, and frees it afterwards."""
    monkeypatch.setattr(sys, "argv", ["game.py"])
    yield
    mp.disable_multiplayer()


@pytest.mark.usefixtures("game_functions")
@pytest.mark.parametrize("source", ["VGC_ENDPOINT", "--listen", "--connect"])
def test_a_game_finds_its_endpoint(source, link, port, monkeypatch):
    address, listens = f"127.0.0.1:{port}", source != "--connect"
    if source == "VGC_ENDPOINT":
        monkeypatch.setenv(source, f"listen:{address}")
    else:
        sys.argv += [source, address]
    mp.enable_multiplayer()
    other = link(f"{'connect' if listens else 'listen'}:{address}")
    until(lambda: mp.poll() or mp.is_multiplayer_connected(), other)
    assert mp.is_multiplayer_host() is listens


@pytest.mark.usefixtures("game_functions")
def test_a_games_serial_flag_and_logger(console, caplog):
    caplog.set_level(logging.INFO, "vgc_multiplayer")
    sim = console()
    sys.argv += ["--serial", sim.port]
    mp.enable_multiplayer()
    until(lambda: mp.poll(0.002) or mp.is_multiplayer_connected())
    sim.debug("level 2")
    until(lambda: mp.poll(0.002) or "level 2" in caplog.text)
    logged = [(name, level) for name, level, text in caplog.record_tuples if "level 2" in text]
    assert logged == [("vgc_multiplayer", logging.INFO)]


def test_add_arguments_adds_three_flags_and_no_more():
    parser = argparse.ArgumentParser()
    mp.add_arguments(parser)  # Another flag could clash with one of the game's own.
    assert vars(parser.parse_args([])) == {"listen": None, "connect": None, "serial": None}
    assert parser.parse_args(["--listen"]).listen == "12977"
    assert parser.parse_args(["--listen", "13000"]).listen == "13000"
    assert parser.parse_args(["--connect", "localhost"]).connect == "localhost"
    assert parser.parse_args(["--serial"]).serial == ""
    assert parser.parse_args(["--serial", "COM3"]).serial == "COM3"


def test_the_servers_logger(port, caplog):
    caplog.set_level(logging.INFO, "vgc_multiplayer.server")
    with Server([], f"listen:127.0.0.1:{port}"):
        assert {record.name for record in caplog.records} == {"vgc_multiplayer.server"}


@needs_pty
@pytest.mark.parametrize("no_color", ["", "1"])
def test_no_color(no_color, tmp_path, stack):
    (tmp_path / "capture.jsonl").write_text('{"t": 0, "kind": "text", "text": "the end"}\n')
    terminal = RawPeer.on_pty()
    stack.callback(terminal.close)
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": no_color}
    stdout = os.open(terminal.path, os.O_WRONLY | os.O_NOCTTY)
    stack.callback(os.close, stdout)
    command = vgc_command("show", tmp_path / "capture.jsonl")
    subprocess.run(command, stdout=stdout, env=environment, check=True)
    terminal.expect(b"the end")
    assert (b"\x1b[" in terminal.seen) == (not no_color)


@pytest.mark.slow
def test_gdk_scale(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    widths = []
    for scale in "12":
        monkeypatch.setenv("GDK_SCALE", scale)
        widths.append(int(run_python(WINDOW_WIDTH)))
    assert widths[0] < widths[1]


def test_a_links_callbacks_and_a_simulated_games_functions(console, link, tmp_path):
    (tmp_path / "game.py").write_text(SIMULATED_GAME)
    sim, messages, lines, changes = console(tmp_path / "game.py"), [], [], []
    ours = link(sim.endpoint)
    ours.message_received = lambda data: messages.append(data)
    ours.text_received = lambda line: lines.append(line)
    ours.connection_changed = lambda connected, reason: changes.append((connected, reason))
    until(lambda: ours.connected, ours)
    sim.hold(*BUTTONS)
    with ours.batch():
        for button in BUTTONS:
            ours.send(button.encode())
    until(lambda: len(messages) == len(BUTTONS), ours)
    sim.render()
    until(lambda: not ours.connected, ours)

    assert messages == sim.received == [button.encode() for button in BUTTONS]
    assert {type(message) for message in messages} == {bytes}
    assert lines == [f"got {button}" for button in BUTTONS]
    assert [connected for connected, _ in changes] == [True, False]
    assert all(isinstance(text, str) for text in [ours.status, *(why for _, why in changes)])


def test_a_routers_callbacks():
    class Move(Message):
        x: u8

    router, moves, failures = Router(), [], []
    router.on(Move)(lambda move: moves.append(move))
    router.decode_failed = lambda data, error: failures.append(
        (data, isinstance(error, DecodeError))
    )
    router(b"\x07")
    router(b"long")
    assert (moves, failures, router.undecoded) == ([Move(7)], [(b"long", True)], 1)


def test_a_scenes_overrides(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    called = set()

    class Game(Scene):
        def init(self):
            called.add("init")

        def poll(self, timeout):
            called.add("poll")

        def update(self, time_ms):
            called.add("update")

        def render(self, screen):
            for align in ("left", "centre", "right"):
                screen.text(64, 2, "hi", (255, 255, 255), align=align)
            called.add("render")
            if {"poll", "update"} <= called:
                self.go(None)

        def close(self):
            called.add("close")

    run(Game(), seconds=20)
    assert called == {"init", "poll", "update", "render", "close"}


@pytest.mark.slow
def test_a_netcode_games_file_and_vgc_endpoint(spawn, port, tmp_path, monkeypatch):
    (tmp_path / "game.py").write_text(NETCODE_GAME)
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("VGC_ENDPOINT", f"connect:127.0.0.1:{port}")
    host = spawn("play", tmp_path / "game.py", "--listen", f"127.0.0.1:{port}")
    guest = spawn("play", tmp_path / "game.py", "--bot", "--headless")
    until(lambda: "bot Value(value=0) 1" in guest.out())
    until(lambda: "control []" in host.out() and "draw 128 Value(value=0) 0" in host.out())


@pytest.mark.parametrize("kind", FINDINGS)
def test_a_findings_kind(kind):
    assert Finding(kind, "").fix


@pytest.mark.vgc_console("player", socket=True, sandbox=True)
def test_the_console_fixture_and_its_marker(vgc_console):
    findings = []
    vgc_console.finding_recorded = lambda finding: findings.append(finding.kind)
    vgc_console.expect_finding("message-too-large")
    link = vgc_console.link()
    assert isinstance(link, mp.Link) and vgc_console.port.startswith("socket://")
    assert len(link.receive(5)) == 6
    link.send(bytes(600))
    vgc_console.wait_until(lambda: findings == ["message-too-large"])


def test_the_pair_fixture(vgc_pair):
    assert [(link.connected, link.is_host) for link in vgc_pair] == [(True, True), (True, False)]


def test_the_desktop_game_fixture(vgc_desktop_game):
    game = vgc_desktop_game(sys.executable, "-c", DESKTOP_GAME, timeout=15)
    game.link.send(b"ping")
    game.link.expect(b"ping")
    assert game.process.poll() is None and "started" in game.output
