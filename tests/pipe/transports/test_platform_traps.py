"""What Windows and macOS do differently, forced on whichever system this is."""

import _thread
import os
import select
import selectors
import signal
import socket
import sys
import threading
from contextlib import closing

import pytest
import serial

from support import PATIENCE, free_port, shake, until
from support.servers import messages_in, opening
from vgc_multiplayer import Link, poll_all
from vgc_multiplayer.clock import monotonic
from vgc_multiplayer.games import pong
from vgc_multiplayer.netcode.protocol import Kind
from vgc_multiplayer.pipe.transports import ports, sockets
from vgc_multiplayer.pipe.transports.threaded_port import ThreadedPort
from vgc_multiplayer.pipe.waiting import descriptors as waiting
from vgc_multiplayer.server import Server


@pytest.fixture
def small_select(monkeypatch):
    """Only select, which takes 64 descriptors and raises past that."""
    real = select.select

    def limited(*lists):
        if max(map(len, lists[:3])) > 64:
            raise ValueError("too many file descriptors in select()")
        return real(*lists)

    monkeypatch.setattr(select, "select", limited)
    monkeypatch.setattr(selectors.SelectSelector, "_select", staticmethod(limited), raising=False)
    monkeypatch.setattr(selectors, "DefaultSelector", selectors.SelectSelector)
    monkeypatch.setattr(waiting, "_HAS_POLL", False)


def test_at_the_limit_of_select_silent_sockets_give_way_and_then_a_server_is_full(
    small_select, stack, dial, port
):
    server = stack.enter_context(Server([pong.RULES], f"listen:127.0.0.1:{port}", clock=lambda: 1))
    silent = [server.poll(0) or dial(port) for _ in range(80)]
    until(lambda: server.poll(0) or sum(peer.has_ended() for peer in silent) >= 18)

    def join():
        (peer := dial(port)).write(opening())
        until(lambda: server.poll(0) or messages_in(peer, Kind.SEATED) or peer.has_ended())
        return peer

    crowd = [join() for _ in range(64)]
    assert [b"is full" in peer.seen for peer in crowd] == [False] * 62 + [True] * 2
    for peer in crowd:
        peer.close()
    until(lambda: server.poll(0) or not server.load.players)
    assert messages_in(join(), Kind.SEATED)


def test_poll_all_takes_more_links_than_select_does(small_select, stack):
    links = [stack.enter_context(link) for _ in range(20) for link in Link.pair()]
    until(lambda: all(link.connected for link in links), *links)
    threading.Timer(0.02, links[-2].send, [b"last"]).start()
    while not links[-1].stats.messages_received:
        poll_all(links[:-2] + links[-1:], 20)
    assert links[-1].receive(0) == b"last"


def test_ctrl_c_ends_a_wait_although_it_cannot_interrupt_select(tcp, monkeypatch, stack):
    monkeypatch.setattr(waiting, "_HAS_POLL", False)
    monkeypatch.setattr(waiting, "_SELECT_IGNORES_SIGNALS", True)
    tcp.link._watched = None
    stack.callback(
        signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler)
    )
    with pytest.raises(KeyboardInterrupt):  # noqa: PT012
        threading.Timer(0.05, _thread.interrupt_main).start()  # Sets the flag, and wakes nothing.
        tcp.link.receive(None)


def test_a_caller_with_no_address_is_passed_over(link, stack, dial, port, monkeypatch):
    accept, other_port = socket.socket.accept, free_port()
    ours = link(f"listen:127.0.0.1:{port}")
    server = stack.enter_context(Server([pong.RULES], f"listen:127.0.0.1:{other_port}"))
    with monkeypatch.context() as patch:
        patch.setattr(socket.socket, "accept", lambda sock: (accept(sock)[0], None))
        callers = dial(port), dial(other_port)
        until(lambda: server.poll(0) or all(caller.has_ended() for caller in callers), ours)
    dial(port).write(shake(1))
    until(lambda: ours.connected, ours)


@pytest.mark.parametrize(("platform", "option"), [("darwin", 0x80), ("win32", 5)])
def test_a_vanished_peer_has_each_systems_own_timeout(monkeypatch, platform, option):
    options = {}

    class Recording(socket.socket):
        def setsockopt(self, level, name, value):
            options[level, name] = value

    with Recording() as sock, monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        sockets.tcp_channel(sock, ("127.0.0.1", 1))
    assert options[socket.IPPROTO_TCP, option] == 15


def test_a_windows_port_is_compared_by_name_and_never_opened_for_it(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        patch.setattr(os.path, "realpath", None)
        found = ports.same_device("com10", r"\\.\COM10"), ports.same_device("COM1", "COM10")
        assert (*found, ports.is_pty("COM1")) == (True, False, False)


def test_a_paired_link_closes_without_waiting_for_the_other_to_be_polled(monkeypatch):
    # Windows makes a socket pair out of TCP, and never says how much of that has arrived.
    monkeypatch.setattr(sockets.SocketChannel, "unsent", lambda self: None)
    monkeypatch.setattr("vgc_multiplayer.pipe.wire.connection.CLOSE_TIMEOUT", 3600)
    first, second = Link.pair()
    with second:
        with first:
            until(lambda: first.connected and second.connected, first, second)
            first.send(b"bye")
            closing = threading.Thread(target=first.disable)
            closing.start()
            closing.join(PATIENCE)
            waited = closing.is_alive()
            assert (second.receive(5), second.receive(5)) == (b"bye", None)
            closing.join()
        assert not waited


def test_a_threaded_port_is_never_said_to_be_drained_while_closing_would_purge_it(stack):
    looks = set()

    def look(frame, event, argument):
        if frame.f_code.co_name != "_write_port":
            return None
        port = frame.f_locals["self"]
        if port._outgoing:
            looks.add(port.buffered())
        return look

    stack.callback(threading.settrace, threading.gettrace())
    threading.settrace(look)
    port = stack.enter_context(closing(ThreadedPort(serial.serial_for_url("loop://"))))
    port.write(bytes(300))
    until(lambda: not port._outgoing)
    assert looks == {300, 44}


def test_a_socket_error_is_in_words():
    code = 10065 if sys.platform == "win32" else 22
    assert "unknown" not in sockets.socket_error(code).strerror.lower()


def test_the_clock_is_fine_enough_for_a_round_trip():
    readings = {monotonic() for _ in range(2000)}
    assert len(readings) > 200
