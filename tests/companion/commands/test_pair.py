"""The commands that start desktop builds."""

import json
import signal
import socket

import psutil
import pytest

from support import PATIENCE, until
from support.stand_in import HEADER, has_ended


@pytest.mark.slow
def test_it_shows_and_records_a_conversation_and_stops(program, spawn_on_port, tmp_path):
    flags = ["--headless", "--types", HEADER, "--record", tmp_path / "c.jsonl", "--delay", "20"]
    pair = spawn_on_port("pair", program, *flags, "--", "--say", "score")
    until(lambda: all(f"{side}: points -7" in pair.out() for side in "AB") or pair.ended())
    children = psutil.Process(pair.pid).children(recursive=True)
    pair.send_signal(signal.SIGTERM)
    assert pair.wait(PATIENCE) == 0 and all(has_ended(child.pid) for child in children)
    assert pair.out().count("points=-7)") == 2
    records = map(json.loads, (tmp_path / "c.jsonl").read_text().splitlines())
    assert sorted(r["dir"] for r in records if "dir" in r) == ["in", "in", "out", "out"]


def test_the_games_end_even_if_it_is_killed(program, spawn_on_port):
    pair = spawn_on_port("pair", program, program, "--headless")
    until(lambda: "B: connected" in pair.out())
    games = [child for child in psutil.Process(pair.pid).children() if child.name() == program.name]
    pair.kill()
    assert len(games) == 2 and until(lambda: all(has_ended(each.pid) for each in games))


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        ("--seconds 0.1", 0, ""),
        ("-- --say quit", 0, "has quit"),
        ("-- --say crash", 1, "assertion failed"),
        ("--timeout 0.1 -- --after -1", 1, "never calls enable_multiplayer()"),
        ("missing", 1, "there is no program 'missing'"),
        ("--saves /dev/null/saves", 1, "cannot keep saves in"),
        ("--convert", 2, "--convert needs --types"),
    ],
)
def test_how_it_ends(program, spawn_on_port, words, status, said):
    pair = spawn_on_port("pair", program, "--headless", *words.split())
    assert pair.wait(PATIENCE) == status and said in pair.err() and "Traceback" not in pair.err()


def test_a_taken_port_is_refused_before_anything_is_recorded(
    program, spawn_on_port, port, tmp_path
):
    with socket.create_server(("127.0.0.1", port)):
        pair = spawn_on_port("pair", program, "--headless", "--record", tmp_path / "c.jsonl")
        assert pair.wait(PATIENCE) == 1
    assert f"port {port} is in use" in pair.err() and not (tmp_path / "c.jsonl").exists()


def test_the_window_opens_on_a_pair(program, spawn_on_port, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    flags = ["--headless", "--gui", "--seconds", "0.3", "--types", HEADER]
    pair = spawn_on_port("pair", program, *flags, "--", "--say", "x")
    assert pair.wait(PATIENCE) == 0 and "B: connected" in pair.out(), pair.err()
    assert "  in  " not in pair.out()


@pytest.mark.parametrize(("last", "status", "said"), [(b"quit", 0, "quit"), (b"crash", 1, "words")])
def test_sim_runs_a_program_until_it_ends(
    program, spawn_on_port, link, tmp_path, last, status, said
):
    path = tmp_path / "console"  # Once the simulator ends, its pty's number may be another test's.
    sim = spawn_on_port("sim", program, "--headless", "--link", path, "--", "--say", "hello")
    sim.first_line()
    pc = link(f"usb:{path}")
    assert pc.receive(PATIENCE) == b"hello"
    pc.send(last)
    until(sim.ended, pc)
    assert sim.returncode == status and said in sim.err()
