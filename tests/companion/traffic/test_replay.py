import json
import sys
import time

import pytest
from click.testing import CliRunner

from companion.cli import vgc
from support import DATA, PATIENCE, Log, needs_pty, run_vgc, until


@pytest.fixture
def capture(tmp_path):
    def capture(*rows):
        """Each row is (t, "in" or "out", message), or (t, kind)."""
        lines = [
            {"t": t, "kind": "message", "dir": what, "hex": data[0].hex()}
            if data
            else {"t": t, "kind": what}
            for t, what, *data in rows
        ]
        (tmp_path / "c.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
        return tmp_path / "c.jsonl"

    return capture


def test_check_passes_when_the_replies_match_across_connections(console, capture):
    sim = console()
    first = [(1, "connected"), (2, "out", b"a"), (2, "out", b"b"), (3, "in", b"a"), (3, "in", b"b")]
    second = [(4, "disconnected"), (500, "connected"), (501, "out", b"c"), (502, "in", b"c")]
    done = run_vgc("replay", capture(*first, *second), sim.endpoint, "--check", "--speed", 0)
    assert done.stdout == "sent 3 messages; all 3 replies match the capture\n"
    assert sim.received == [b"a", b"b", b"c"]


@pytest.mark.parametrize(
    ("replies", "words"),
    [
        ([b"hellO"], "reply 1 (recorded at 0.000 s) differs at byte 4"),
        ([b"hell"], "differs at byte 4"),
        ([], "reply 1 is not in the capture: 68 65"),
    ],
)
def test_check_shows_the_first_difference(console, capture, monkeypatch, replies, words):
    monkeypatch.setattr("companion.traffic.replay._EXTRA_REPLY_WAIT", PATIENCE)  # A reply ends it.
    path = capture((0, "out", b"hello"), *((0, "in", reply) for reply in replies))
    done = CliRunner().invoke(vgc, ["replay", str(path), console().endpoint, "--check"])
    assert done.exit_code == 1
    assert words in done.stderr


def test_check_names_a_reply_that_does_not_come(spawn_held, link, port, capture):
    game = link(f"listen:127.0.0.1:{port}")
    path = capture((0, "in", b"hello"), (0, "out", b"taken"), (0, "in", b"more"))
    flags = "--side", "out", "--check", "--timeout", 0.2
    replay = spawn_held("replay", path, f"connect:127.0.0.1:{port}", *flags)
    assert game.wait_connected(PATIENCE) and game.send(b"hello")
    assert game.receive(PATIENCE) == b"taken"
    replay.start_clock()
    until(replay.ended, game)
    assert replay.returncode == 1
    assert "reply 2 (recorded at 0.000 s) did not come within 0.2 s" in replay.err()


def test_the_original_timing_is_kept_or_sped_up(spawn, link, port, capture):
    game = link(f"listen:127.0.0.1:{port}")
    log = Log(game)
    path = capture((100, "connected"), (100, "in", b"1"), (103, "in", b"2"))
    began = time.monotonic()
    replay = spawn("replay", path, f"connect:127.0.0.1:{port}", "--speed", 2)
    until(lambda: len(log.messages) == 2, game)
    assert time.monotonic() - began >= 1.5
    until(replay.ended, game)
    assert (replay.returncode, log.messages) == (0, [b"1", b"2"])


def test_a_damaged_capture_is_refused_before_anything_is_sent(console, capture):
    sim, path = console(), capture((0, "out", b"a"))
    path.write_text(path.read_text() + "oops\n" + path.read_text())
    done = run_vgc("replay", path, sim.endpoint)
    assert (done.returncode, sim.received) == (1, [])
    assert "line 2" in done.stderr


def test_a_peer_that_leaves_fails_the_replay(spawn, console, capture):
    sim = console()
    replay = spawn("replay", capture((0, "out", b"a"), (50, "out", b"b")), sim.endpoint)
    until(lambda: sim.received)
    sim.replug()
    assert replay.wait(10) == 1
    assert "the connection ended after 1 messages" in replay.err()


@needs_pty
def test_a_terminal_gets_a_progress_bar(spawn, console, capture, pty, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    terminal = pty()
    path = capture((0, "out", b"a"), (0, "out", b"b"))
    spawn("replay", path, console().endpoint, stderr=terminal.slave)
    terminal.expect(b"2/2")


def test_the_timeout_bounds_the_wait_for_a_peer_to_return(spawn_held, link, port, capture):
    game = link(f"listen:127.0.0.1:{port}")
    path = capture((0, "out", b"a"), (0, "disconnected"), (0, "out", b"b"))
    replay = spawn_held("replay", path, f"connect:127.0.0.1:{port}", "--timeout", 0.2)
    assert game.wait_connected(20) and game.receive(20) == b"a"
    game.disable()
    replay.start_clock()
    assert replay.wait(20) == 1
    assert "no link after 0.2 s" in replay.err()


def test_c10_it_fails_if_the_console_halts_on_the_last_message(spawn_held, console, capture):
    path = capture((0, "out", bytes(2048)), (0, "out", bytes(2100)))
    replay = spawn_held("replay", path, console().endpoint, "--max-message", 2100)
    assert (replay.wait(PATIENCE), replay.out()) == (1, "")
    assert "halted with a panic" in replay.err()


def test_c10_it_stops_at_a_message_that_could_halt_the_console(console, capture):
    sim, path = console(), capture((0, "out", b"a"), (0, "out", bytes(513)), (0, "out", b"b"))
    done = run_vgc("replay", path, sim.endpoint)
    assert done.returncode == 1 and "message 2" in done.stderr and "--max-message" in done.stderr
    assert until(lambda: sim.received) == [b"a"]


TYPES = """
from typing import Annotated
from vgc_multiplayer.messages import Message, Union, When, u8, u16, u32
class Body(Union, anonymous=True):
    small: u8
    large: u32
class Stamp(Message):
    ms: u16
class Packet(Message):
    kind: u8
    stamp: Stamp
    body: Annotated[Body, When("small", {"kind": 1}), When("large", {"kind": 2})]
"""


@pytest.mark.parametrize(
    ("recorded", "flags", "status", "words"),
    [
        ("01ee0500 07eeeeee", [], 0, ""),
        ("01000600 07000000", ["--ignore", "ms"], 0, ""),
        ("01000600 08000000", ["--ignore", "Packet.stamp"], 1, "\n  small: expected 8, got 7\n"),
        ("01000600 07000000", [], 1, "stamp.ms: expected 6, got 5"),
        ("0500", [], 1, "is of another type\n  expected Stamp(ms=5)"),
        ("0500", ["--ignore", "stmp"], 2, "did you mean stamp?"),
    ],
)
def test_types_compare_fields_and_nothing_else(console, capture, recorded, flags, status, words):
    sent = bytes.fromhex("01000500 07000000")
    path = capture((0, "out", sent), (0, "in", bytes.fromhex(recorded)))
    (types := path.with_name("packets.py")).write_text(TYPES)
    done = run_vgc("replay", path, console().endpoint, "--check", "--types", types, *flags)
    assert done.returncode == status and words in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("recorded", "live", "words"),
    [
        (b"\3ada won", b"\3bob won", "differs at byte 1"),  # Hello has padding there.
        (b"\2\3a\0b", b"\2\3a\0c", "data: expected 610062, got 610063"),
    ],
)
def test_types_hide_no_byte_that_has_a_meaning(console, capture, recorded, live, words):
    path = capture((0, "out", live), (0, "in", recorded))
    (header := path.with_name("net.hpp")).write_text("""
        enum class Kind : uint8_t { Hello = 1, Chunk, Chat };
        struct Hello { Kind kind; int32_t best; };
        struct Chunk { Kind kind; uint8_t length; char data[32]; };
    """)
    done = run_vgc("replay", path, console().endpoint, "--check", "--types", header)
    assert done.returncode == 1 and words in done.stderr


@pytest.mark.slow
def test_a_desktops_capture_checks_a_console(console, capture):
    risky, sim = bytes.fromhex("00000000eeeeeeee 0500000000000000"), console()
    path = capture((0, "connected"), (0, "out", risky), (0, "in", risky))
    done = run_vgc("replay", path, sim.endpoint, "--check", "--types", DATA / "messages.hpp")
    if sys.platform != "win32":  # Where a desktop's long is as wide as the console's.
        assert sim.received == [bytes.fromhex("00000000 05000000")]
    assert done.returncode == 0


@pytest.mark.slow
def test_the_timeout_bounds_the_wait_for_a_peer_that_stops_reading(spawn_held, link, port, capture):
    game = link(f"listen:127.0.0.1:{port}")
    path = capture(*[(0, "out", bytes(65535))] * 200)
    replay = spawn_held("replay", path, f"connect:127.0.0.1:{port}", "--timeout", 1)
    assert game.receive(20)  # So it has linked too.
    replay.start_clock()
    assert replay.wait(20) == 1
    assert "the peer read nothing for 1 s" in replay.err()


@pytest.mark.parametrize(("seed", "status"), [(5, 0), (6, 1)])
def test_a_field_that_is_the_consoles_type_byte_is_no_difference(console, capture, seed, status):
    def join(seed):
        return bytes([1, 0, 0, 0, seed, 0, 0, 0])

    path = capture((0, "connected"), (0, "out", join(5)), (0, "in", join(seed)))
    header = path.with_name("net.hpp")
    header.write_text("enum Type { JOIN = 1 }; struct Join { Type type = JOIN; int seed; };")
    done = run_vgc("replay", path, console().endpoint, "--check", "--types", header)
    assert done.returncode == status and "got nothing" not in done.stderr
    assert ("seed: expected 6, got 5" in done.stderr) == bool(status)
