"""The functions that game code calls."""

import argparse
import subprocess
import sys

import pytest

import vgc_multiplayer as mp
from support import ROOT, Log, run_python, settle, until
from vgc_multiplayer.game import default_endpoint


@pytest.fixture(autouse=True)
def _fresh_game(monkeypatch):
    monkeypatch.setattr(mp, "message_received", None)
    monkeypatch.setattr("vgc_multiplayer.game._warned", False)
    yield
    mp.disable_multiplayer()


@pytest.fixture
def peer(link, port, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["game.py", "--level", "2", "--listen", str(port)])
    mp.enable_multiplayer()
    mp.enable_multiplayer()
    assert mp.multiplayer_status().endswith(f":{port}")
    peer = link(f"connect:127.0.0.1:{port}")
    until(lambda: mp.poll() or (mp.is_multiplayer_connected() and peer.connected), peer)
    return peer


def test_while_disabled_everything_answers_quietly():
    mp.poll()
    mp.disable_multiplayer()
    assert not mp.send_message(b"x")
    assert not mp.is_multiplayer_connected() and not mp.is_multiplayer_host()
    assert mp.multiplayer_status() == "multiplayer is off"
    with pytest.raises(TypeError):
        mp.send_message("text")


def test_a_game_exchanges_messages_and_may_swap_its_callback(peer):
    second = []

    def first(data):
        mp.send_message(data * 2)
        mp.message_received = second.append

    mp.message_received = first
    with peer.batch():
        peer.send(b"a")
        peer.send(b"b")
    assert until(lambda: mp.poll() or second) == [b"b"]
    assert peer.receive(5) == b"aa"
    assert mp.is_multiplayer_host()


def test_with_no_callback_messages_are_discarded_with_one_warning(peer, caplog):
    with peer.batch():
        peer.send(b"a")
        peer.send(b"b")
    mp.poll(5)
    seen = []
    mp.message_received = seen.append
    mp.poll()
    assert seen == []
    assert caplog.text.count("message_received") == 1


@pytest.mark.parametrize(
    ("arguments", "endpoint"),
    [
        ("", "auto"),
        ("--listen", "listen"),
        ("--listen 5000 --fast", "listen:5000"),
        ("--listen=5000", "listen:5000"),
        ("--listen level1.map", "listen"),
        ("--listen easy", "listen"),
        ("--listen 127.0.0.1", "listen:127.0.0.1:12977"),
        ("--listen=127.0.0.1", "listen:127.0.0.1:12977"),
        ("--listen 127.0.0.1:5000", "listen:127.0.0.1:5000"),
        ("--listen 127.0.0.256", "listen:127.0.0.256:12977"),
        ("--listen LocalHost", "listen:LocalHost:12977"),
        ("--listen den.local", "listen:den.local:12977"),
        ("--listen den.lan", "listen:den.lan:12977"),
        ("--listen=den", "listen:den:12977"),
        ("--listen ::1", "listen:[::1]:12977"),
        ("--listen [::1]", "listen:[::1]:12977"),
        ("--listen [::1]:5000", "listen:[::1]:5000"),
        ("-v --connect host:7", "connect:host:7"),
        ("--serial", "usb"),
        ("--serial --fast", "usb"),
        ("--serial COM3", "usb:COM3"),
        ("--listener -- --listen", "auto"),
    ],
)
def test_flags_choose_the_endpoint(arguments, endpoint):
    assert default_endpoint(arguments.split()) == endpoint


def test_the_environment_comes_after_the_flags(monkeypatch):
    monkeypatch.setenv("VGC_ENDPOINT", "usb:A1")
    assert [default_endpoint([]), default_endpoint(["--listen"])] == ["usb:A1", "listen"]


@pytest.mark.parametrize("arguments", ["--connect", "--listen --serial"])
def test_flags_that_make_no_sense_are_named(arguments):
    with pytest.raises(ValueError, match=arguments.split()[0]):
        default_endpoint(arguments.split())


def test_add_arguments_lets_a_games_parser_accept_the_flags():
    parser = argparse.ArgumentParser()
    mp.add_arguments(parser)
    assert parser.parse_args(["--listen"]).listen == "12977"
    assert parser.parse_args(["--serial", "COM3"]).serial == "COM3"
    assert "--connect HOST[:PORT]" in parser.format_help()


def test_interpreter_exit_sends_what_is_queued(link, port, stack):
    ours = link(f"listen:127.0.0.1:{port}")
    log = Log(ours)
    source = """if True:
        import vgc_multiplayer as mp
        mp.enable_multiplayer()
        while not mp.is_multiplayer_connected():
            mp.poll(1)
        for _ in range(200):
            mp.send_message(bytes(60_000))
    """
    command = [sys.executable, "-c", source, "--connect", f"localhost:{port}"]
    stack.enter_context(subprocess.Popen(command))
    until(lambda: log.states == [True, False], ours)
    assert len(log.messages) == 200


def test_importing_the_library_loads_nothing_heavy_and_starts_nothing():
    source = "import sys, threading, vgc_multiplayer; print(threading.active_count(), *sys.modules)"
    threads, *modules = run_python(source).split()
    assert threads == "1"
    assert not {"sdl2", "click", "rich", "serial", "clang"} & set(modules)


def test_the_classic_example_links_two_copies_of_itself(spawn, port, monkeypatch):
    monkeypatch.setenv("VGC_ENDPOINT", f"auto:{port}")
    command = [sys.executable, "-u", ROOT / "docs/examples/two_players.py"]
    copies = [spawn(command=command) for _ in range(2)]
    until(lambda: all(copy.out().count("the other player is at") >= 3 for copy in copies))


def test_the_classic_example_plays_a_console(spawn, console):
    sim = console("player")
    example = ROOT / "docs/examples/two_players.py"
    game = spawn(command=[sys.executable, "-u", example, "--serial", sim.port])
    until(lambda: "the other player is at" in game.out() and len(sim.received) >= 3)
    settle()
    assert {len(message) for message in sim.received} == {6}
    assert sim.findings == []
