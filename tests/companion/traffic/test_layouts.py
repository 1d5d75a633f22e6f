"""Each end's struct layout: how a command learns it, and what ``--convert`` makes of it."""

import json
import re
import struct

import pytest
from click.testing import CliRunner

from companion.cli import vgc
from support import WINDOWS, Log, until
from support.browsers import dial_as_a_page

MODULE = """
from vgc_multiplayer.messages import Message, i32, i64, u8, u32

class Seat(Message):
    team: u8
    ready: u8
    score: i32

class SeatOnDesktop(Message):
    team: u32
    ready: u8
    score: i64

class SeatOnWeb(Message):
    team: u32
    ready: u8
    score: i32

CONSOLE, DESKTOP, WEB = [Seat], [SeatOnDesktop], [SeatOnWeb]
"""
CONSOLE, DESKTOP, WEB = map(struct.Struct, ("<BB2xi", "<IB3xq", "<IB3xi"))
SHOWN = "Seat(team=1, ready=1, score=-5)"


@pytest.fixture
def types(tmp_path):
    (path := tmp_path / "seats.py").write_text(MODULE)
    return path


@pytest.fixture
def page(tmp_path, monkeypatch):
    monkeypatch.setattr("companion.traffic.pages._run_browser", lambda address: None)
    (path := tmp_path / "game.html").write_text("<!doctype html><html><head></head></html>")
    return path


@pytest.fixture
def open_page(link, monkeypatch):
    """Link to a command as the web build that it serves would."""
    if WINDOWS:
        pytest.skip("its browser is a shell command")
    monkeypatch.setenv("BROWSER", "true")

    def open_page(command):
        [address, *_] = until(lambda: re.findall(r"http://[^\s;]*", command.err()))
        return link(dial_as_a_page(monkeypatch, address))

    return open_page


def invoke(*words):
    return CliRunner().invoke(vgc, list(map(str, words)))


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("bridge usb:{none} {auto}", "a console and a desktop build lay out Seat"),
        ("bridge {auto} serial:{none}", "a console and a desktop build lay out Seat"),
        ("bridge usb:{none} web:{page}", "a console and a web build lay out Seat"),
        ("bridge {auto} web:{page}", "a web build and a desktop build lay out Seat"),
        ("bridge {auto} {share}", "your friend's is unknown"),
        ("share usb:{none} --relay {relay}", "your friend's is unknown"),
        ("share usb:{none} --relay {relay} --convert", "your friend's is unknown"),
        ("join 111111-222222@{relay} {auto}", "your friend's is unknown"),
        ("bridge usb:{none} web:{page} --convert --layout web", "drop --layout"),
        ("bridge usb:{none} {auto} --no-convert", None),
        ("bridge usb:{none} usb:{none}2", None),
        ("bridge {auto} connect:{relay}", None),
        ("join 111111-222222@{relay} usb:{none} --no-convert", None),
        ("join 111111-222222@{relay} usb:{none} --convert --layout web", None),
    ],
)
def test_two_layouts_need_a_choice_where_they_could_meet(words, said, types, page, port, tmp_path):
    relay = f"127.0.0.1:{port}"
    names = {"none": tmp_path / "none", "page": page, "auto": f"auto:{port}"}
    words = [word.format(**names, relay=relay, share=f"share:{relay}") for word in words.split()]
    result = invoke(*words, "--types", types, "--timeout", 0)
    assert result.exit_code == (2 if said else 1)
    assert (said or "no link after 0 s") in result.stderr


def test_one_layout_needs_no_choice(types, port, tmp_path):
    types.write_text(MODULE.partition("class SeatOnDesktop")[0])
    ends = f"111111-222222@127.0.0.1:{port}", f"usb:{tmp_path / 'none'}"
    assert "no link after 0 s" in invoke("join", *ends, "--types", types, "--timeout", 0).stderr


def test_a_module_with_no_web_layout_is_not_taken_to_have_a_desktops(types, page, port):
    types.write_text(MODULE.replace("WEB", "_"))
    result = invoke("bridge", page, f"auto:{port}", "--types", types, "--convert", "--timeout", 0)
    assert result.exit_code == 2 and "no web layout of Seat in seats.py" in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("lag", [0, 20])
def test_a_value_that_does_not_fit_is_a_disconnect_and_never_arrives(
    console, link, spawn, port, types, lag
):
    sim = console("echo")
    flags = "--types", types, "--convert", "--delay", lag
    bridge = spawn("bridge", sim.endpoint, f"listen:127.0.0.1:{port}", *flags)
    desktop = link(f"connect:127.0.0.1:{port}")
    log = Log(desktop)
    until(lambda: desktop.connected, desktop)
    desktop.send(b"text")
    until(lambda: log.messages == [b"text"], desktop)
    with desktop.batch():
        for score in (-5, 1 << 40, 6):
            desktop.send(DESKTOP.pack(1, 1, score))
    until(lambda: log.states == [True, False, True], desktop)
    desktop.send(last := DESKTOP.pack(1, 1, 7))
    until(lambda: last in log.messages, desktop)
    assert sim.received == [b"text", CONSOLE.pack(1, 1, -5), CONSOLE.pack(1, 1, 7)]
    until(lambda: re.search(r"disconnecting B: .*Seat.score: 1099511627776", bridge.err()))
    assert "a message from B was passed on unchanged: no type has 4 bytes" in bridge.err()
    if not WINDOWS:
        bridge.terminate()
        until(bridge.ended, desktop)
        assert bridge.returncode == 1 and "B was disconnected: Seat.score" in bridge.err()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "theirs"), [("--convert --layout web", WEB), ("--no-convert", CONSOLE)]
)
def test_the_flags_say_what_a_friend_has(console, link, spawn, relay, types, flags, theirs):
    sim = console("echo")
    share = spawn("share", sim.endpoint, "--relay", relay.address, "--types", types, *flags.split())
    friend = link(f"join:{share.first_line()}")
    log = Log(friend)
    until(lambda: friend.connected, friend)
    friend.send(theirs.pack(1, 1, -5))
    until(lambda: log.messages and share.out().count(SHOWN) == 2, friend)
    assert (sim.received, log.messages) == ([CONSOLE.pack(1, 1, -5)], [theirs.pack(1, 1, -5)])


@pytest.mark.slow
def test_a_page_is_converted_shown_recorded_and_replayed_as_a_web_build(
    console, spawn, types, page, open_page, tmp_path
):
    sim, capture = console("echo"), tmp_path / "match.jsonl"
    bridge = spawn("bridge", page, sim.endpoint, "--types", types, "--convert", "--record", capture)
    game = open_page(bridge)
    log = Log(game)
    until(lambda: game.connected, game)
    game.send(WEB.pack(1, 1, -5))
    until(lambda: log.messages and bridge.out().count(SHOWN) == 2, game)
    assert (sim.received, log.messages) == ([CONSOLE.pack(1, 1, -5)], [WEB.pack(1, 1, -5)])
    bridge.terminate()
    until(bridge.ended, game)

    filtered = invoke("show", capture, "--types", types, "--json", "--filter", "score < 0").stdout
    assert [json.loads(line).get("layout") for line in filtered.splitlines()][-2:] == ["web", None]
    (tmp_path / "filtered.jsonl").write_text(filtered)
    assert invoke("show", tmp_path / "filtered.jsonl", "--types", types).stdout.count(SHOWN) == 2
    other = console("echo")
    result = invoke("replay", capture, other.endpoint, "--side", "in", "--check", "--types", types)
    assert (result.exit_code, other.received) == (0, [CONSOLE.pack(1, 1, -5)])


@pytest.mark.slow
def test_a_typed_message_reaches_a_page_in_its_layout(spawn, types, page, open_page):
    game = open_page(spawn("send", page, "--types", types, "--text", SHOWN, "--timeout", 60))
    log = Log(game)
    assert until(lambda: log.messages, game) == [WEB.pack(1, 1, -5)]
