"""What the computer's other users can see of a command, and the status of a failed recording."""

import os
import stat
import sys
from contextlib import closing

import psutil
import pytest
from click.testing import CliRunner

from companion.cli import vgc
from companion.gui.model.files import OpenCapture, SaveJob
from companion.privacy import hide_secret_arguments, make_output_private
from companion.traffic.capture import CaptureError, Recorder
from support import DATA, needs_linux, until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no modes or titles")


@pytest.fixture(autouse=True)
def _open_umask():
    before = os.umask(0)
    yield
    os.umask(before)


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("exists", [False, True])
def test_only_its_owner_can_read_a_recording(tmp_path, exists):
    path = tmp_path / "c"
    if exists:
        path.write_text("an older and longer capture")
    Recorder(str(path), pytest.fail, overwrite=exists).close()
    assert (mode_of(path), path.read_text()) == (0o600, '{"vgc_capture": 1}\n')


def test_a_file_that_cannot_be_made_private_is_refused_and_kept(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError(1, "Operation not permitted")

    (path := tmp_path / "c").write_text("another user's")
    monkeypatch.setattr("os.fchmod", refuse)
    with pytest.raises(CaptureError, match="not permitted"):
        Recorder(str(path), pytest.fail, overwrite=True)
    assert path.read_text() == "another user's"


@pytest.mark.parametrize("as_csv", [False, True])
def test_only_its_owner_can_read_what_the_window_saves(tmp_path, as_csv):
    (path := tmp_path / "saved").write_text("older")
    with closing(OpenCapture(str(DATA / "capture-v1.jsonl"), None)) as capture:
        save = SaveJob(capture.history, str(path), as_csv=as_csv)
        until(lambda: save.work(0))
    assert mode_of(path) == 0o600 and "hex" in path.read_text()


def test_a_new_file_behind_stdout_becomes_private_and_a_log_is_left_alone(tmp_path, monkeypatch):
    with (tmp_path / "new").open("w") as out, monkeypatch.context() as patch:
        patch.setattr("sys.stdout", out)
        vgc(["show", str(DATA / "capture-v1.jsonl"), "--json"], standalone_mode=False)
    (tmp_path / "log").write_text("shared\n")
    with (tmp_path / "log").open("a") as out, monkeypatch.context() as patch:
        patch.setattr("sys.stdout", out)
        make_output_private()
    assert (mode_of(tmp_path / "new"), mode_of(tmp_path / "log")) == (0o600, 0o666)


@pytest.mark.parametrize(
    ("typed", "titles"),
    [
        ("join 111111 222222 auto", ["vgc join"]),
        ("doctor 111111-222222", ["vgc doctor"]),
        ("bridge usb join:111111-222222", ["vgc bridge"]),
        ("play pong --join=111111-222222", ["vgc play"]),
        ("play pong --connect localhost --room attic", ["vgc play"]),
        ("relay --cluster redis://:hunter2@localhost", ["vgc relay"]),
        ("serve --cluster unix:///run/redis?password=hunter2", ["vgc serve"]),
        ("serve listen:5000 --cluster redis://localhost", []),
        ("monitor serial:COM3@9600", []),
    ],
)
def test_arguments_are_hidden_if_they_may_hold_a_secret(monkeypatch, typed, titles):
    given = []
    monkeypatch.setattr("setproctitle.setproctitle", given.append)
    hide_secret_arguments(typed.split())
    assert given == titles


@pytest.mark.slow
def test_an_invitation_leaves_the_process_list(spawn, port):
    monitor = spawn("monitor", f"join:111111-222222@127.0.0.1:{port}")
    until(monitor.err)
    assert " ".join(psutil.Process(monitor.pid).cmdline()).strip() == "vgc monitor"


@needs_linux
def test_a_recording_that_the_window_began_and_lost_fails_the_command(monkeypatch):
    def record_twice(controller, *_, **__):
        controller.record_to("/dev/full")
        controller.record_to(os.devnull)
        with controller:
            until(lambda: controller.recording)

    monkeypatch.setattr("companion.commands.gui.require_windows", lambda: None)
    monkeypatch.setattr("companion.commands.gui.run_companion", record_twice)
    result = CliRunner().invoke(vgc, ["gui", "serial:loop://"])
    assert result.exit_code == 1 and "/dev/full was cut short" in result.stderr
