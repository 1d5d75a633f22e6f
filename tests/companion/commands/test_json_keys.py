"""The JSON keys that the manual shows, and their types. Objects may gain keys."""

import json

import pytest

from support import free_port, run_vgc, until

NUMBER = int | float
RECORDS = {
    "connected": {"t": NUMBER, "reason": str},
    "message": {"t": NUMBER, "dir": str, "hex": str},
    "text": {"t": NUMBER, "text": str},
    "disconnected": {"t": NUMBER, "reason": str},
}
PLAY_WITHOUT_A_GAME = {"snapshots": 0, "players": 0, "latency_ms_p50": None}
PLAY = {
    "snapshots": int,
    "players": int,
    "latency_ms_p50": NUMBER | None,
    "host": bool,
    "round_trip_ms": NUMBER | None,
    "jitter_ms": NUMBER,
    "corrections": int,
    "refused": int,
    "bytes_in_per_s": int,
    "bytes_out_per_s": int,
    "udp": bool,
}
TYPES = """
from vgc_multiplayer.messages import Message, u8
class Move(Message):
    x: u8
    y: u8
"""


def check_keys(found, expected):
    for key, kind in expected.items():
        assert key in found and isinstance(found[key], kind), f"{key} in {found}"


def read_records(text):
    """The records of the documented kinds, in order."""
    records = [json.loads(line) for line in text.splitlines()]
    records = [record for record in records if record.get("kind") in RECORDS]
    for record in records:
        check_keys(record, RECORDS[record["kind"]])
    return records


def holds(records, **wanted):
    return any(wanted.items() <= record.items() for record in records)


@pytest.mark.slow
def test_monitor_its_capture_and_show(spawn, console, tmp_path):
    sim, capture, types = console(), tmp_path / "capture.jsonl", tmp_path / "moves.py"
    types.write_text(TYPES)
    flags = "--json", "--types", types
    monitor = spawn("monitor", sim.endpoint, "--record", capture, *flags)
    until(lambda: '"connected"' in monitor.out())
    sim.debug("level 2")
    sim.send(b"\x0a\xff")
    until(lambda: '"message"' in monitor.out())
    sim.unplug()
    until(lambda: all('"disconnected"' in text for text in (monitor.out(), capture.read_text())))

    assert json.loads(capture.read_text().splitlines()[0])["vgc_capture"] == 1
    printed = [monitor.out(), run_vgc("show", capture, *flags).stdout]
    for records in map(read_records, [capture.read_text(), *printed]):
        assert [record["kind"] for record in records][-3:] == ["text", "message", "disconnected"]
        assert holds(records, kind="connected", console=True)
        assert holds(records, kind="text", text="level 2")
        assert holds(records, kind="message", dir="in", hex="0aff")
    for text in printed:
        assert holds(read_records(text), decoded="Move(x=10, y=255)")


def test_bridge_and_its_capture(spawn, link, tmp_path):
    capture, ports = tmp_path / "capture.jsonl", [free_port(), free_port()]
    a, b = (link(f"listen:127.0.0.1:{port}") for port in ports)
    a.message_received = b.message_received = lambda data: None
    ends = [f"connect:127.0.0.1:{port}" for port in ports]
    bridge = spawn("bridge", *ends, "--show", "--json", "--record", capture)
    until(lambda: a.connected and b.connected, a, b)
    a.send(b"\xaa")
    b.send(b"\xbb")
    until(lambda: a.stats.messages_received and b.stats.messages_received, a, b)
    a.disable()
    until(lambda: all('"disconnected"' in t for t in (bridge.out(), capture.read_text())), b)

    for records in map(read_records, [bridge.out(), capture.read_text()]):
        assert holds(records, kind="connected", side="A")
        assert holds(records, kind="connected", side="B")
        assert holds(records, kind="message", dir="in", hex="aa")
        assert holds(records, kind="message", dir="out", hex="bb")
        assert holds(records, kind="disconnected", side="A")


@pytest.mark.slow
def test_types(tmp_path):
    pytest.importorskip("clang")
    (tmp_path / "score.hpp").write_text("struct Score { unsigned char player; long points; };")
    layouts = json.loads(run_vgc("types", tmp_path / "score.hpp", "--json").stdout)
    for machine, word in {"console": 4, "desktop": 8}.items():
        assert layouts[machine]["Score"]["size"] == 2 * word
        assert layouts[machine]["Score"]["offsets"] == {"player": 0, "points": word}


@pytest.mark.slow
def test_play(spawn, port):
    flags = "--bot", "--headless", "--json"
    roles = {"--listen": True, "--connect": False}
    players = {role: spawn("play", "pong", role, f"127.0.0.1:{port}", *flags) for role in roles}
    until(lambda: all("playing" in player.err() for player in players.values()))
    for role, player in players.items():
        player.terminate()
        until(player.ended)
        report = json.loads(player.out().splitlines()[-1])
        check_keys(report, PLAY)
        assert report["host"] is roles[role] and report["players"] == 2
        assert (report["latency_ms_p50"] is None) is report["host"]


def test_play_when_nobody_comes(port):
    flags = "--headless", "--json", "--seconds", 0.1
    done = run_vgc("play", "pong", "--listen", f"127.0.0.1:{port}", *flags)
    assert PLAY_WITHOUT_A_GAME.items() <= json.loads(done.stdout.splitlines()[-1]).items()
    assert done.returncode == 1
