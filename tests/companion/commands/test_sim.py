import os

import pytest
import serial
from click.testing import CliRunner

from companion.cli import vgc
from support import Log, frame, needs_pty, run_vgc, shake, until


def test_findings_go_to_stderr_and_stdout_holds_only_the_port(spawn):
    sim = spawn("sim", "--headless")
    with serial.serial_for_url(sim.first_line(), timeout=10) as port:
        port.write(shake(2))
        assert port.read(9) == shake(2)
    until(lambda: "finding [answered-reply]" in sim.err() and "fix: " in sim.err())
    assert len(sim.out().splitlines()) == 1


def test_heap_sets_the_largest_message(spawn):
    sim = spawn("sim", "--headless", "--heap", 8000)
    with serial.serial_for_url(sim.first_line(), timeout=10) as port:
        port.write(shake(1) + b"\0" + frame(bytes(8000)))
        assert port.read(8019) == shake(2) + frame(bytes(8000))
        port.write(frame(bytes(8002))[:64])
        assert port.read_until(b"memory").endswith(b"Out of memory")


def test_an_exception_in_the_game_ends_it_with_the_traceback(tmp_path):
    (tmp_path / "game.py").write_text("def init(): pass\ndef update(): raise KeyError('boom')")
    done = run_vgc("sim", tmp_path / "game.py", "--headless")
    assert done.returncode == 1
    assert 'game.py", line 2, in update' in done.stderr and "KeyError: 'boom'" in done.stderr


@pytest.mark.parametrize(
    ("command", "cure"),
    [
        ("sim", "give echo, player, pong, a Python file, a .blit or a desktop build"),
        ("play", "give a file inside it"),
    ],
)
def test_a_folder_in_place_of_a_game_is_named_with_what_to_give(tmp_path, command, cure):
    result = CliRunner().invoke(vgc, [command, str(tmp_path), "--headless"])
    assert result.exit_code == 1 and f"is a folder; {cure}" in result.output


@needs_pty
def test_keys_cause_faults_and_the_link_follows(spawn, pty, link, tmp_path):
    terminal, path = pty(), tmp_path / "console"
    sim = spawn("sim", "--headless", "--link", path, stdin=terminal.slave)
    until(lambda: "quit" in sim.err())
    ours = link(str(path))
    log = Log(ours)
    assert ours.wait_connected(10)
    for key, connected in [(b"u", False), (b"u", True), (b"m", False), (b"m", True)]:
        terminal.write(key)
        until(lambda connected=connected: ours.connected == connected, ours)
    terminal.write(b"d")
    until(lambda: log.text, ours)
    terminal.write(b"hhssfr")
    until(lambda: ours.stats.connections == 4, ours)
    terminal.write(b"n")
    until(lambda: "stalled" in sim.err(), ours)
    terminal.write(b"uu")
    until(lambda: ours.stats.connections == 5, ours)
    terminal.write(b"q")
    assert sim.wait(10) == 0
    assert all(word in sim.err() for word in ("hangs", "suspended", "half a frame", "rebooted"))
    assert not os.path.lexists(path)
