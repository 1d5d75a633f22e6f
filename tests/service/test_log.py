"""A log that is flooded, blocked, full or closed."""

import contextlib
import errno
import gc
import io
import logging
import os
import sys
import threading
from types import SimpleNamespace

import pytest

from companion.terminal.background import BackgroundStream, background_output
from support import needs_linux, until
from vgc_multiplayer.server.rooms.overruns import Overrun
from vgc_multiplayer.service import log_limit as limits
from vgc_multiplayer.service.log_limit import LogLimit


class Device(io.RawIOBase):
    """Takes what it is given, unless it has a ``fault``."""

    def __init__(self, fault):
        self.fault, self.data, self.mended = fault, b"", threading.Event()

    def write(self, data):
        if not self.mended.is_set():
            if self.fault == "would block":
                return None
            if self.fault == "full":
                raise OSError(errno.ENOSPC, "No space left on device")
            self.mended.wait()
        taken = data[: max(100, len(data) // 2)]
        self.data += taken
        return len(taken)


@pytest.mark.parametrize("fault", ["blocked", "would block", "full"])
def test_every_line_is_written_or_counted_and_the_count_is_told(stack, fault):
    device = Device(fault)
    stream = BackgroundStream(SimpleNamespace(buffer=device, encoding="utf-8"))
    stack.callback(stream.finish)
    for _ in range(500):
        stream.put_nowait(b"a line\n", 700)
        assert stream.waiting <= 700
    device.mended.set()
    until(lambda: device.data.endswith(b"written\n") and not stream.waiting)
    assert device.data.count(b"a line\n") + stream.lost == 500
    assert f"lost {stream.lost} lines".encode() in device.data


@pytest.mark.parametrize("calls", range(1, 8))
def test_rules_that_are_interrupted_in_a_print_leave_the_log_working(stack, calls):
    (device := Device("none")).mended.set()
    stream = BackgroundStream(SimpleNamespace(buffer=device, encoding="utf-8"))
    stack.callback(stream.finish)
    countdown = iter(range(calls, 0, -1))

    def interrupt(*_):  # At the start of a function, which is where a signal's handler runs.
        if next(countdown) == 1:
            raise Overrun

    before = sys.gettrace()
    stack.callback(gc.enable)
    gc.disable()  # Or the interrupt could strike some other object's finalizer.
    with contextlib.suppress(Overrun):
        sys.settrace(interrupt)
        stream.write(b"printed\n")
        sys.settrace(None)
    sys.settrace(before)
    stream.put_nowait(b"logged\n")
    until(lambda: device.data.endswith(b"logged\n"))


@pytest.mark.parametrize("how", ["close", "wrap", "detach"])
def test_one_game_cannot_close_the_output_of_the_others(monkeypatch, how):
    (device := Device("none")).mended.set()
    monkeypatch.setattr(sys, "stdout", SimpleNamespace(buffer=device, encoding="utf-8"))
    with background_output():
        if how == "close":
            sys.stdout.close()
        for _ in range(2):  # As two games might, each to choose the encoding.
            if how != "close":
                buffer = sys.stdout.buffer if how == "wrap" else sys.stdout.detach()
                sys.stdout = io.TextIOWrapper(buffer, "utf-8")
        print("still here", flush=True)
    until(lambda: b"still here" in device.data)


def test_printing_waits_for_nobody_and_leaves_the_log_its_share(monkeypatch):
    device = Device("blocked")
    monkeypatch.setattr(sys, "stderr", SimpleNamespace(buffer=device, encoding="ascii"))
    monkeypatch.setattr(sys, "stdout", None)
    with background_output() as output:
        for _ in range(300):
            print("é" * 1000)
            print("é" * 1000, file=sys.stderr)
        lost = output.err.lost
        output.handle(logging.makeLogRecord({"msg": "\x1b[2J" + "x" * 100_000 + "end"}))
        assert 0 < lost == output.err.lost
    assert sys.stdout is None
    device.mended.set()
    until(lambda: b"xend\n" in device.data)
    assert b"\x1b" not in device.data


def test_a_flood_of_one_kind_is_summed_up_and_hides_no_other(caplog, clock):
    clock.held_at = 1024.0
    logger = logging.getLogger("flooded")
    limit = LogLimit(logger, clock)
    limit.start()
    for number in range(1000):
        logger.warning("%d joined", number)
        logger.error("closing a room", exc_info=ValueError("oops"))
    logger.warning("something else")
    limit.sweep()
    limit.close()
    *lines, other, tracebacks, joins = (
        text for name, _, text in caplog.record_tuples if name == logger.name
    )
    assert len(lines) == pytest.approx(limits.BURST + 10, abs=2) == 2000 - limit.left_out
    assert other == "something else" and tracebacks.startswith("left out 990 lines")
    assert joins.endswith("like this one: 999 joined") and not logger.filters


@needs_linux
@pytest.mark.parametrize(("command", "fault"), [("serve", "blocked"), ("relay", "full")])
def test_the_commands_serve_and_stop_whatever_their_output(
    spawn, stack, dial, port, tmp_path, command, fault
):
    if fault == "full":
        output = os.open("/dev/full", os.O_WRONLY)
    else:
        unread, output = os.pipe()
        stack.callback(os.close, unread)
    stack.callback(os.close, output)
    game = tmp_path / "noisy.py"
    game.write_text(
        "import logging\nfrom vgc_multiplayer.games.maze import RULES\n"
        "logging.basicConfig()\nlogging.error('x' * 100_000)\nprint('x' * 100_000)\n"
    )
    flags = ["--game", game] * (command == "serve")
    process = spawn(command, f"listen:127.0.0.1:{port}", *flags, stdout=output, stderr=output)

    def is_refused():
        with contextlib.suppress(ConnectionRefusedError):
            peer = dial(port)
            peer.write(b"GET / HTTP/1.1\r\n" * 4)
            return until(peer.has_ended)

    for _ in range(3):
        until(is_refused)
    process.terminate()
    assert process.wait(20) == 0
