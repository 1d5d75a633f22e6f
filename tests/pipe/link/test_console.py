"""The link against the simulated console's limits."""

import errno
import sys
import threading

import pytest

from support import Log, channel_of, needs_pty, until
from vgc_multiplayer import Code, Link, enable_multiplayer
from vgc_multiplayer.aio import AsyncLink
from vgc_multiplayer.pipe.transports import serial_port
from vgc_multiplayer.pipe.transports.threaded_port import ThreadedPort


@pytest.fixture(params=["socket", *(() if sys.platform == "win32" else ("pty", "threaded"))])
def connect(request, console, link, monkeypatch):
    if request.param == "threaded":
        monkeypatch.setattr(serial_port, "PosixPort", lambda port, exclusive: ThreadedPort(port))

    def connect(*game, max_message=512, **options):
        sim = console(*game, socket=request.param == "socket", **options)
        ours = link(sim.endpoint, max_message=max_message)
        log = Log(ours)
        until(lambda: ours.connected, ours)
        return sim, ours, log

    return connect


def test_c9_a_slow_silent_console_gets_the_whole_burst(connect, tmp_path, monkeypatch):
    # It takes 6.4 KB a second, so the timeouts are shortened to match.
    monkeypatch.setattr("vgc_multiplayer.pipe.wire.probes.SILENCE_LIMIT", 2.0)
    monkeypatch.setattr("vgc_multiplayer.pipe.wire.probes.LONGEST_SILENCE", 2.0)
    (tmp_path / "mute.py").write_text("def init(): enable_multiplayer()\ndef update(): pass")
    sim, ours, log = connect(tmp_path / "mute.py", paced=True)
    for _ in range(32):
        ours.send(bytes(499))
    until(lambda: len(sim.received) == 32, ours)
    assert (log.states, sim.findings) == ([True], [])


@pytest.mark.parametrize("limit", [100, 512, 2000])
def test_c10_a_message_over_the_limit_is_refused_and_the_link_stays_up(connect, limit):
    sim, ours, log = connect(max_message=limit)
    assert ours.max_message == limit
    with pytest.raises(ValueError, match=rf"{limit + 1:,} bytes.*max_message"):
        ours.send(bytes(limit + 1))
    assert ours.send(bytes(limit))
    until(lambda: log.messages, ours)
    assert (sim.received, sim.findings, log.states) == ([bytes(limit)], [], [True])


def test_c10_the_limit_is_512_by_default_and_only_for_consoles(tcp):
    assert (Link("usb").max_message, AsyncLink("usb").max_message) == (512, 512)
    assert tcp.link.max_message == 65535 and tcp.link.send(bytes(65535))


@pytest.mark.parametrize(
    ("limit", "error"), [(0, ValueError), (65536, ValueError), ("512", TypeError)]
)
def test_a_limit_that_is_no_message_size_is_refused(limit, error):
    for make in (Link, AsyncLink, enable_multiplayer):
        with pytest.raises(error, match="max_message"):
            make("usb", max_message=limit)


def test_c10_a_panic_is_named_with_the_way_to_restart(connect):
    _, ours, log = connect(max_message=4096)
    ours.send(bytes(4096))
    until(lambda: not ours.connected, ours)
    assert log.reason.code is ours.status.code is Code.PANIC and "Out of memory" in log.reason
    assert "RESET" in ours.status


@pytest.mark.slow
def test_c5_leaving_waits_for_a_console_that_is_busy(connect):
    sim, ours, _ = connect()
    sent = [bytes([number]) * 500 for number in range(100)]
    sim.hang()
    for message in sent:
        ours.send(message)
    waking = threading.Timer(2.5, sim.resume)
    waking.start()
    ours.disable()
    waking.join()
    until(lambda: len(sim.received) == len(sent))
    assert (sim.received, sim.findings) == (sent, [])


def test_c13_a_console_that_had_answered_and_stops_is_told_to_be_replugged(connect, clock):
    sim, ours, log = connect()
    sim.stall_usb()
    until(lambda: clock.skip(0.1) or ours.status.code is Code.NO_ANSWER, ours)
    assert log.reason.code is Code.NO_ANSWER and "plug it in again" in ours.status
    sim.replug()
    until(lambda: ours.connected, ours)


def test_c14_text_with_no_line_feed_arrives_live_and_on_closing(connect, clock):
    sim, ours, log = connect()
    sim.debug("level loaded", end="")
    until(lambda: log.text, ours)
    clock.hold()
    sim.debug("bye", end="")
    sim.send(b"and then this")
    until(lambda: log.messages, ours)
    clock.held_at = None
    ours.disable()
    ours.poll()
    assert log.text == ["level loaded", "bye"]


@pytest.mark.parametrize("call", ["read", "write"])
def test_a_port_that_fails_is_not_called_unplugged_and_its_cause_is_kept(connect, call):
    def fail(*_):
        raise OSError(errno.EPROTO, "Protocol error")

    _, ours, log = connect()
    channel = channel_of(ours)
    if isinstance(channel, ThreadedPort):
        setattr(channel._port, call, fail)
    else:
        setattr(channel, call, fail)
        channel.reads = map(channel.read, iter(lambda: 4096, None))
    ours.send(b"echo this")
    until(lambda: len(log.changes) > 1, ours)
    reason = log.changes[1][1]
    assert reason.code is Code.PORT_FAILED and "protocol error" in reason


def test_a_message_that_a_hung_console_never_took_counts_as_dropped(connect, monkeypatch):
    sim, ours, _ = connect(heap=65535, max_message=65535)
    sim.hang()
    ours.send(bytes(65535))
    if ours.flush(0.2):
        pytest.skip("this system's buffers took all of it")
    monkeypatch.setattr("vgc_multiplayer.pipe.wire.probes.LONGEST_SILENCE", 0.1)
    ours.disable()
    assert ours.stats.messages_dropped == 1


def test_one_that_is_unplugged_is(connect):
    sim, ours, log = connect()
    sim.unplug()
    until(lambda: not ours.connected, ours)
    assert log.reason.code is Code.UNPLUGGED


@needs_pty
def test_closing_a_hung_port_does_not_wait_for_a_kernel_that_cannot_discard(serial, monkeypatch):
    monkeypatch.setattr("vgc_multiplayer.pipe.wire.probes.LONGEST_SILENCE", 0.05)
    ours, drained = serial().link, threading.Event()
    channel = channel_of(ours)
    port, close = channel._port, channel._port.close
    channel.unsent = lambda: 100
    port.close = lambda: drained.wait() and close()
    ours.disable()
    assert not port.closed
    drained.set()
    until(lambda: port.closed)
