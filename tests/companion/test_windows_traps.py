"""What goes wrong on Windows alone, forced on any system."""

import itertools
import os
import re
import subprocess
import sys
import time
from types import SimpleNamespace

import click.core
import pytest
from click.testing import CliRunner

from companion.cli import main, vgc
from companion.traffic.tap import Tap
from support import DATA, WINDOWS, needs_pty, run_vgc, until

CAPTURE = (DATA / "capture-v1.jsonl").read_bytes()

EINVAL_FOR_A_CLOSED_PIPE = """if True:
    import errno, os, select
    from companion.cli import main
    from companion.terminal import printer, streams

    def write(fd, data, write=os.write):
        try:
            return write(fd, data)
        except BrokenPipeError:
            print("forced", file=open(os.environ["FORCED"], "w"))
            raise OSError(errno.EINVAL, "Invalid argument") from None

    os.write, streams._WINDOWS, printer._raise_if_pipe_closed = write, True, lambda: None
    main()
"""

NO_ESCAPE_CODES = """if True:
    from companion.cli import main
    from companion.terminal import output
    output._enable_escape_codes = lambda stream: False
    main()
"""


@pytest.fixture
def windows_shell(monkeypatch, tmp_path):
    """Arguments arrive unexpanded, in a folder that is also the user's home."""
    monkeypatch.setattr(click.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr("companion.commands.options._WINDOWS", True)
    for name in ("HOME", "USERPROFILE", "GAMES"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "README.md").touch()
    for name in ("one.jsonl", "two[1].jsonl", "two1.jsonl"):
        (tmp_path / name).write_bytes(CAPTURE if name != "two1.jsonl" else b"not this one")


@pytest.mark.parametrize("text", ["READ*", "~", "$GAMES"])
def test_a_message_is_not_expanded(windows_shell, console, monkeypatch, text):
    sim = console()
    monkeypatch.setattr("companion.cli.set_up_streams", lambda: None)
    monkeypatch.setattr(sys, "argv", ["vgc", "send", sim.endpoint, "--text", text])
    with pytest.raises(SystemExit, match="0"):
        main()
    assert until(lambda: sim.received) == [text.encode()]


@pytest.mark.parametrize("path", ["~/one.jsonl", "$GAMES/one.jsonl", "on*", "two[1].jsonl"])
def test_a_path_is_expanded_unless_it_exists_as_given(windows_shell, path):
    result = CliRunner().invoke(vgc, ["show", path])
    assert result.exit_code == 0 and "connected" in result.stdout


def test_a_wildcard_that_matches_several_files_is_refused(windows_shell):
    result = CliRunner().invoke(vgc, ["show", "*.jsonl"])
    assert result.exit_code == 2 and "matches 3 files" in result.stderr


def test_a_wildcard_never_picks_a_file_to_overwrite(windows_shell, console, tmp_path):
    endpoint = console("player").endpoint
    arguments = ["monitor", endpoint, "--count", "1", "--force", "--record", "~/[o]ne.jsonl"]
    assert CliRunner().invoke(vgc, arguments).exit_code == 0
    assert (tmp_path / "one.jsonl").read_bytes() == CAPTURE
    assert "hex" in (tmp_path / "[o]ne.jsonl").read_text()


@pytest.mark.parametrize("stderr", [{}, {"stderr": subprocess.STDOUT}], ids=["|", "2>&1 |"])
@pytest.mark.parametrize("command", ["monitor", "show"])
def test_a_closed_pipe_is_no_error(spawn, console, tmp_path, monkeypatch, command, stderr):
    monkeypatch.setenv("FORCED", str(tmp_path / "forced"))
    (tmp_path / "c").write_bytes(CAPTURE * 5000)
    argument = console("player").endpoint if command == "monitor" else tmp_path / "c"
    start = ["-m", "companion"] if WINDOWS else ["-c", EINVAL_FOR_A_CLOSED_PIPE]
    words = [sys.executable, *start, command, argument]
    process = spawn(command=words, stdout=subprocess.PIPE, **stderr)
    assert process.stdout.readline()
    process.stdout.close()
    assert (process.wait(20), "Error" in process.err()) == (0, False)
    assert WINDOWS or (tmp_path / "forced").exists()


def test_redirected_output_is_utf_8(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    (tmp_path / "c").write_text('{"t": 0, "kind": "text", "text": "é 日本"}', "utf-8")
    assert "é 日本" in run_vgc("show", tmp_path / "c").stdout
    assert "日本" in run_vgc("show", tmp_path / "日本").stderr


@needs_pty
@pytest.mark.parametrize("cause", ["classic console", "NO_COLOR"])
def test_no_colour_reaches_a_terminal_that_wants_none(spawn, console, pty, monkeypatch, cause):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", "1" if cause == "NO_COLOR" else "")
    start = ["-m", "companion"] if cause == "NO_COLOR" else ["-c", NO_ESCAPE_CODES]
    sim, terminal = console(), pty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal.slave)
    words = "doctor", sim.endpoint, "--timeout", "20"
    doctor = spawn(command=[sys.executable, *start, *words], **streams)
    assert doctor.wait(20) == 0
    monitor = spawn(command=[sys.executable, *start, "monitor", sim.endpoint], **streams)
    terminal.expect(b"--   connected")
    terminal.write("日本\n".encode())
    terminal.expect("|日本|".encode())
    terminal.write(b"/quit\n")
    until(lambda: terminal.seen and monitor.ended())
    if cause == "NO_COLOR":  # The line editor still moves the cursor.
        assert set(re.findall(rb"\x1b\[([\d;]*)m", terminal.seen)) <= {b"0"}
    else:
        assert b"\x1b" not in terminal.seen


def test_stamps_are_finer_than_a_coarse_monotonic_clock(monkeypatch):
    monkeypatch.setattr(time, "monotonic", lambda: time.perf_counter() // 0.0156 * 0.0156)
    tap = Tap()
    stamps = [time.sleep(0.001) or tap.now for _ in range(10)]
    assert all(later > earlier for earlier, later in itertools.pairwise(stamps))
