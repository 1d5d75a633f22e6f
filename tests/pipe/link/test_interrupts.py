"""An exception at any point leaves the messages intact, or ends the connection."""

import contextlib
import gc
import logging
import os
import signal
import socket
import sys
import threading
from collections import Counter
from types import SimpleNamespace

import pytest

from firmware_sim.firmware import Firmware
from support import WINDOWS, RawPeer, channel_of, frame, free_port, until
from support.relays import RunningRelay
from support.sealing import seal, sealed_peer
from vgc_multiplayer import Code, Link
from vgc_multiplayer.pipe.transports import serial_port
from vgc_multiplayer.pipe.transports import tcp as tcp_module
from vgc_multiplayer.pipe.transports.threaded_port import ThreadedPort

# An interrupt just after a socket is made leaves it to the garbage collector.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")

LIBRARY = os.path.dirname(sys.modules["vgc_multiplayer"].__file__)

needs_descriptor = pytest.mark.skipif(WINDOWS, reason="every port is threaded on Windows")


@contextlib.contextmanager
def interrupt_anew(tried, error, spacing=1):
    """Raise at the first point that is not in ``tried``, and add it. Yields whether there was one.

    The points are where CPython runs signal handlers: a function's start, a return from C, and a
    jump backwards. They are known by their place and not by a count, since a wait goes round more
    often in one run than in the next. Only the first three visits to a place count.
    """
    visits, fired = Counter(), []

    def point(frame, event):
        place = event, frame.f_code, frame.f_lasti, frame.f_back.f_code, frame.f_back.f_lasti
        visits[place] += 1
        if visits[place] <= 3 and not fired and (place, visits[place]) not in tried:
            tried[place, visits[place]] = f"{frame.f_code.co_qualname}:{frame.f_lineno}"
            if len(tried) % spacing == 0:
                fired.append(True)
                raise error

    def in_library(frame):
        return frame and frame.f_code.co_filename.startswith(LIBRARY)

    def profile(frame, event, arg):
        # Thread.start is not safe from interrupts. One inside it can leave a thread listed or a
        # lock held for the life of the process, which would fail later tests.
        if event == "c_return" and frame.f_code is threading.Thread.start.__code__:
            return
        if event in ("call", "c_return") and (in_library(frame) or in_library(frame.f_back)):
            point(frame, event)

    def trace(frame, event, arg):
        last = -1

        def step(frame, event, arg):
            nonlocal last
            backwards, last = frame.f_lasti < last, frame.f_lasti
            if backwards and event == "line":
                point(frame, event)
            return step

        return step if in_library(frame) else None

    hook, sys.unraisablehook = sys.unraisablehook, lambda _: None  # Raised in a dying generator.
    try:
        sys.settrace(trace)
        sys.setprofile(profile)
        try:
            yield fired
        finally:
            sys.setprofile(None)
            sys.settrace(None)
    except error as caught:
        fired.append(caught)  # Kept with its frames, as an interactive interpreter does.
    finally:
        sys.unraisablehook = hook


class FarEnd:
    """The console's own parser, over a socket or a pty. It answers announcements."""

    def __init__(self, peer):
        self.peer, self.messages, self.findings = peer, [], []
        self.firmware = Firmware(
            peer.offer, self.messages.append, self.findings.append, lenient=True
        )
        self.firmware.enabled, self.started = True, False

    def run(self):
        data = self.peer.take()
        self.started |= bool(data)
        with contextlib.suppress(OSError):
            self.firmware.receive(data)
            # Hang up as a real peer does, or a closing link may wait 2 s for that.
            if self.peer.ended and hasattr(self.peer, "socket"):
                self.peer.socket.shutdown(socket.SHUT_WR)


def exchange(rig, condition):
    """Run both ends until the condition holds, sleeping only if a few turns are not enough."""

    def turns():
        for _ in range(8):
            rig.far.run()
            if condition():
                return True
            rig.link.poll()
        return False

    until(turns, rig.link)


@pytest.fixture(
    params=[
        "tcp",
        pytest.param("sealed", marks=pytest.mark.skipif(WINDOWS, reason="takes minutes on Wine")),
        pytest.param("console", marks=needs_descriptor),
        "threaded console",
    ]
)
def connect(request, monkeypatch, clock):
    """Make a connected link, with the far end and what each side has heard."""
    if request.param == "threaded console" and not WINDOWS:
        monkeypatch.setattr(serial_port, "PosixPort", lambda port, exclusive: ThreadedPort(port))
    if request.param == "sealed":  # With fixed keys, since hundreds of exchanges would be slow.
        plain = tcp_module.tcp_channel
        monkeypatch.setattr(tcp_module, "tcp_channel", lambda *args: seal(plain(*args)))
    logging.disable()  # Whose own handlers can swallow an exception.

    port = free_port()  # One serves hundreds of links, which would otherwise use up the free ones.

    @contextlib.contextmanager
    def connect():
        nonlocal port
        with contextlib.ExitStack() as stack:
            if request.param in ("tcp", "sealed"):
                link = stack.enter_context(Link(f"listen:127.0.0.1:{port}", clock=clock))
                if link.status.code is not Code.LISTENING:  # An interrupt left a socket on it.
                    link.disable()
                    link = stack.enter_context(
                        Link(f"listen:127.0.0.1:{(port := free_port())}", clock=clock)
                    )
                peer = RawPeer.on_socket(socket.create_connection(("127.0.0.1", port)))
                peer = sealed_peer(peer.socket) if request.param == "sealed" else peer
            else:
                peer = RawPeer.on_serial_port(com=False)
                link = stack.enter_context(Link(f"usb:{peer.path}", max_message=65535, clock=clock))
            stack.callback(peer.close)
            far, heard, ends = FarEnd(peer), [], []
            link.message_received = heard.append
            rig = SimpleNamespace(link=link, far=far, heard=heard, ends=ends)
            if request.param.endswith("console"):
                exchange(rig, lambda: far.started)
                clock.skip(0.06)  # The pause after a port is opened.
            exchange(rig, lambda: link.connected)
            link.connection_changed = lambda connected, reason: ends.append(reason.code)
            if not link.is_console:  # So that a large message goes in parts.
                channel_of(link).socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
            yield rig

    yield connect
    logging.disable(logging.NOTSET)
    gc.collect()  # Now, or the warning about such a socket would fail some other test.


def at_every_point(connect, scenario, error=KeyboardInterrupt):
    tried, reached = {}, True
    try:
        while reached:
            with connect() as rig:
                reached = scenario(rig, interrupt_anew(tried, error))
                if rig.link.is_console:
                    exchange(rig, lambda rig=rig: not rig.far.firmware.unfinished)
                assert rig.far.findings == []
    except AssertionError as failure:
        failure.add_note(f"The last interrupts were at {list(tried.values())[-3:]}")
        raise
    assert len(tried) > 5


def has_ended(rig):
    return bool(rig.ends) or rig.link.stats.connections > 1 or not rig.link.connected


MESSAGES = [b"odd", b"32BLERSE" * 8000, b"even", b"last"]


@pytest.mark.slow
@pytest.mark.parametrize("error", [KeyboardInterrupt, TimeoutError])
@pytest.mark.parametrize("batched", [False, True])
def test_sending(connect, batched, error):
    def scenario(rig, interruption):
        link, far, accepted = rig.link, rig.far, []
        with interruption as reached, link.batch() if batched else contextlib.nullcontext():
            for message in MESSAGES[:3]:
                link.send(message)
                accepted.append(message)
        link.send(b"last")
        exchange(rig, lambda: b"last" in far.messages or has_ended(rig))
        if has_ended(rig):
            assert far.messages == MESSAGES[: len(far.messages)]
        else:  # The message whose send raised may have gone, or not.
            assert far.messages[:-1] in (accepted, MESSAGES[: len(accepted) + 1])
        return reached

    at_every_point(connect, scenario, error)


@pytest.mark.slow
def test_polling_while_a_backlog_goes(connect):
    def scenario(rig, interruption):
        link, far = rig.link, rig.far
        for message in MESSAGES:
            link.send(message)
        far.run()
        with interruption as reached:
            link.poll(0.001)
        exchange(rig, lambda: far.messages == MESSAGES or has_ended(rig))
        assert far.messages == MESSAGES[: len(far.messages)]
        return reached

    at_every_point(connect, scenario)


@pytest.mark.slow
@pytest.mark.parametrize("way", ["callback", "receive"])
@pytest.mark.parametrize("count", [1, 3])
def test_receiving(connect, way, count):
    sent = [bytes([number]) for number in range(count + 1)]

    def scenario(rig, interruption):
        link, heard = rig.link, rig.heard
        if way == "receive":
            link.message_received = None
        rig.far.peer.write(b"".join(map(frame, sent[:-1])))
        with interruption as reached:
            link.poll(5) if way == "callback" else heard.append(link.receive(5))
        link.message_received = heard.append
        rig.far.peer.offer(frame(sent[-1]))
        until(lambda: sent[-1] in heard or has_ended(rig), link)
        assert heard == (sent[: len(heard)] if has_ended(rig) else sent)
        assert set(rig.ends) <= {Code.INTERRUPTED}
        return reached

    at_every_point(connect, scenario)


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["drop", "disable"])
def test_leaving_in_mid_frame(connect, ending, monkeypatch, request):
    if WINDOWS and request.node.callspec.params["connect"] == "threaded console":
        pytest.skip("closes hundreds of socket:// ports in mid-frame, which takes minutes")
    monkeypatch.setattr("vgc_multiplayer.pipe.wire.connection._CLOSE_QUIET", 0)
    monkeypatch.setattr(
        "vgc_multiplayer.pipe.wire.connection.CLOSE_TIMEOUT", 15
    )  # For a busy machine.
    monkeypatch.setattr("vgc_multiplayer.pipe.wire.probes.SILENCE_LIMIT", 15)

    def scenario(rig, interruption):
        link, far, done = rig.link, rig.far, threading.Event()
        link.send(MESSAGES[1][:24_001])

        def read():
            while not done.wait(0.0005):
                far.run()

        reader = threading.Thread(target=read)
        reader.start()
        with interruption as reached:
            getattr(link, ending)()
        link.disable()
        done.set()
        reader.join()
        until(lambda: far.run() or far.peer.ended or not far.firmware.peer_connected)
        assert far.messages in ([], [MESSAGES[1][:24_001]])
        return reached

    at_every_point(connect, scenario)


@pytest.mark.slow
@pytest.mark.parametrize("connect", ["tcp", "sealed"], indirect=True)
def test_it_listens_again_wherever_the_peers_going_is_interrupted(connect):
    def scenario(rig, interruption):
        rig.far.peer.close()
        with interruption as reached:
            rig.link.poll(5)
        # The exception's frames may hold the socket that was about to listen.
        until(lambda: rig.link.status.code in (Code.LISTENING, Code.PORT_IN_USE), rig.link)
        return reached

    at_every_point(connect, scenario)


@needs_descriptor
@pytest.mark.parametrize("nth", range(5))
def test_no_descriptor_of_a_port_is_closed_twice(pty, nth, monkeypatch):
    """The second close would hit whichever file had been given that number since."""
    path, close, closed = pty().path, os.close, []

    def close_then_interrupt(fd):
        closed.append(fd)
        close(fd)
        if len(closed) == nth + 1:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("serial.serialposix.os", SimpleNamespace(**vars(os)))
        patch.setattr("serial.serialposix.os.close", close_then_interrupt)
        link = Link(f"usb:{path}")
        with pytest.raises(KeyboardInterrupt), link:
            pass
        link.disable()
        del link
        gc.collect()
    assert len(set(closed)) == len(closed)


def test_two_friends_meet_again_wherever_their_meeting_is_interrupted(stack, link, monkeypatch):
    monkeypatch.setattr("vgc_multiplayer.pipe.transports.online.routes.PAIRED_PAUSE", 0.05)
    monkeypatch.setattr(
        "vgc_multiplayer.pipe.waiting.descriptors._HAS_POLL", False
    )  # It is stricter.
    sharer = link(f"share:{stack.enter_context(RunningRelay()).address}")
    links = sharer, link(f"join:{sharer.invitation}")
    until(lambda: all(each.connected for each in links), *links)
    sharer.drop()
    tried = {}
    for _ in range(80):  # Every point would take minutes.
        for each in links:
            with interrupt_anew(tried, KeyboardInterrupt, spacing=11):
                each.poll(0.002)
    gc.collect()  # An exception's frames can hold a socket, on which the friend would wait.
    until(lambda: sharer.send(b"again") and links[1].receive(0.05) == b"again", *links)
    gc.collect()  # While the warnings about sockets are still ignored.


def test_the_link_connects_again_afterwards(connect, clock):
    with connect() as rig:
        link = rig.link
        channel, write = channel_of(link), channel_of(link).write
        channel.write = lambda data: setattr(channel, "write", write) or 1 / 0
        with pytest.raises(ZeroDivisionError):
            link.send(b"never")
        assert not link.send(b"nor this")
        link.poll()
        assert (rig.ends, link.connected) == ([Code.INTERRUPTED], False)
        if link.is_console:
            until(lambda: rig.far.run() or clock.skip(0.01) or link.connected, link)
        else:
            until(lambda: link.status.code is Code.LISTENING, link)
        assert rig.far.messages == []


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an interval timer")
@pytest.mark.parametrize("after", [0.0005, 0.05])
def test_ctrl_c_during_a_wait_keeps_the_connection(tcp, after, monkeypatch):
    def interrupt(number, frame):
        if frame.f_code.co_name in ("read_steady", "_serve"):
            raise KeyboardInterrupt

    previous = signal.signal(signal.SIGUSR1, interrupt)
    main, done = threading.get_ident(), threading.Event()

    def press():
        while not done.wait(after):
            signal.pthread_kill(main, signal.SIGUSR1)

    thread = threading.Thread(target=press)
    try:
        with pytest.raises(KeyboardInterrupt):  # noqa: PT012
            thread.start()
            tcp.link.receive(None)
    finally:
        done.set()
        thread.join()
        signal.signal(signal.SIGUSR1, previous)
    assert tcp.link.send(b"bye")
    tcp.peer.expect(frame(b"bye"), tcp.link)
    assert tcp.log.states == [True]
