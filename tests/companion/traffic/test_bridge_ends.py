"""What a bridge does about the kinds of its two ends: converting, and not linking to itself."""

import struct

import pytest
from click.testing import CliRunner

from companion.cli import vgc
from companion.traffic.self_link import kept_apart
from support import Log, run_vgc, until
from support.stand_in import HEADER
from vgc_multiplayer import Link

CONSOLE = struct.Struct("<B3xi")
NATIVE = struct.Struct("@Bl")


@pytest.mark.parametrize(
    "ends",
    [
        ("listen:127.0.0.1", "connect:localhost"),
        ("connect:127.0.0.1", "listen:127.0.0.1"),
        ("auto", "connect:127.0.0.1"),
        ("listen:127.0.0.1", "auto"),
    ],
    ids=" ".join,
)
def test_two_ends_on_one_port_find_the_games_and_not_each_other(ends, port, stack, link):
    a, b = map(Link, kept_apart(*(f"{end}:{port}" for end in ends)))
    stack.enter_context(a)
    stack.enter_context(b)
    until(lambda: any("both ends use one port" in end.status for end in (a, b)), a, b)
    assert a.stats.connections == b.stats.connections == 0
    first = link(f"auto:{port}")
    until(lambda: {a.status.code, b.status.code} == {"connected", "listening"}, a, b, first)
    second = link(f"auto:{port}")
    until(lambda: a.connected and b.connected and second.connected, a, b, first, second)
    logs = Log(a), Log(b)
    first.send(b"1")
    second.send(b"2")
    until(lambda: sorted(log.messages for log in logs) == [[b"1"], [b"2"]], a, b)


def test_convert_rewrites_both_ways_and_reports_what_it_cannot(console, link, spawn, port):
    sim = console("echo")
    bridge = spawn("bridge", sim.endpoint, f"auto:{port}", "--types", HEADER, "--convert")
    desktop = link(f"connect:127.0.0.1:{port}")
    log = Log(desktop)
    assert desktop.wait_connected(20)
    if NATIVE.size == CONSOLE.size:
        pytest.skip("a long is as wide here as on the console")
    sent = [NATIVE.pack(1, -5), NATIVE.pack(1, 1 << 40), b"what"]
    for message in sent:
        desktop.send(message)
    until(lambda: len(log.messages) == 3 and bridge.err().count("not converted") == 4, desktop)
    assert sim.received == [CONSOLE.pack(1, -5), *sent[1:]] and log.messages == sent
    assert "points" in bridge.err()


@pytest.mark.skipif(NATIVE.size == CONSOLE.size, reason="a long is as wide here as on the console")
@pytest.mark.parametrize(
    ("words", "asks"),
    [
        ("usb:{none} auto:{port}", True),
        ("auto:{port} serial:{none}", True),
        ("usb:{none} auto:{port} --no-convert", False),
        ("usb:{none} usb:{none}2", False),
        ("auto:{port} connect:127.0.0.1:{port}", False),
    ],
)
def test_two_layouts_need_a_choice_where_a_console_could_meet_a_desktop(
    words, asks, port, tmp_path
):
    words = [word.format(none=tmp_path / "none", port=port) for word in words.split()]
    result = CliRunner().invoke(vgc, ["bridge", *words, "--types", str(HEADER), "--timeout", "0"])
    said = "--convert if one plays the other, or --no-convert" if asks else "no link after 0 s"
    assert (result.exit_code, said in result.stderr) == (2 if asks else 1, True)


@pytest.mark.parametrize(
    ("words", "said"),
    [("usb:COM9 COM9", "one port"), ("usb:COM9 auto --convert --layout console", "drop --layout")],
)
def test_what_cannot_work_is_refused(words, said):
    done = run_vgc("bridge", *words.split())
    assert done.returncode == 2 and said in done.stderr
