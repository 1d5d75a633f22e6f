"""One contract, which every transport must meet under every driver."""

import array
import threading

import pytest

from support import WINDOWS, Log, free_port, open_descriptors, wired
from support.browsers import dial_as_a_page
from support.drivers import LoopDriven, ThreadWatched, settle, until
from support.layered import LayeredChannel, listen_with_tls
from support.relays import RunningRelay
from vgc_multiplayer import Code, Link, poll_all
from vgc_multiplayer.messages import Message, u8, u16
from vgc_multiplayer.pipe.link.manager import Manager
from vgc_multiplayer.pipe.transports import serial_port, tcp
from vgc_multiplayer.pipe.transports.threaded_port import ThreadedPort

DRIVERS = {"Link": Link, "AsyncLink": LoopDriven}
# Batches and the message callback are Link's alone.
only_link = pytest.mark.parametrize("driver", ["Link"], indirect=True)


def null_modem(stack, pty, com):
    """Two ptys with a thread that carries the bytes between them."""
    ends = pty(com=com), pty(com=com)
    stack.enter_context(wired(*ends))
    return [end.path for end in ends]


@pytest.fixture(params=["Link", "AsyncLink"])
def driver(request):
    return DRIVERS[request.param]


@pytest.fixture(
    params=[
        "memory",
        "tcp",
        "tcp under another handshake",
        "tls",
        "relay",
        "web",
        "pty",
        "console pty",
        *([] if WINDOWS else ["tcp as on Windows", "pty as on Windows"]),
    ]
)
def pair(request, driver, stack, pty, monkeypatch):
    kind = request.param
    if kind.endswith("as on Windows"):
        monkeypatch.setattr("vgc_multiplayer.pipe.waiting.descriptors._HAS_POLL", False)
        monkeypatch.setattr(serial_port, "PosixPort", lambda port, exclusive: ThreadedPort(port))
        driver = ThreadWatched if driver is LoopDriven else driver
    if kind == "tcp under another handshake":
        plain = tcp.tcp_channel
        monkeypatch.setattr(tcp, "tcp_channel", lambda *args: LayeredChannel(plain(*args)))
    if kind == "tls":
        listen_with_tls(monkeypatch, request.getfixturevalue("certificate"))
    if kind == "memory":
        links = driver.pair()
    elif kind == "relay":
        sharer = driver(f"share:{stack.enter_context(RunningRelay()).address}")
        links = sharer, driver(f"join:{(sharer if driver is Link else sharer.link).invitation}")
    elif kind == "web":
        (page := request.getfixturevalue("tmp_path") / "game.html").touch()
        server = stack.enter_context(driver(f"web:{page}"))
        links = server, driver(dial_as_a_page(monkeypatch, server.status.subject))
    elif kind.startswith(("tcp", "tls")):
        port, scheme = free_port(), "tls" if kind == "tls" else "connect"
        links = driver(f"listen:127.0.0.1:{port}"), driver(f"{scheme}:127.0.0.1:{port}")
    else:
        scheme = "usb" if kind == "console pty" else "serial"
        com = kind == "console pty"
        links = [
            driver(f"{scheme}:{path}", max_message=65535) for path in null_modem(stack, pty, com)
        ]
    a, b = (
        link if kind == "web" and link is server else stack.enter_context(link) for link in links
    )
    until(lambda: a.connected and b.connected, a, b)
    settle(a, b)
    return a, b


def test_messages_of_every_size_arrive_whole_in_order_and_once_both_ways(pair):
    a, b = pair
    logs = Log(a), Log(b)
    messages = [bytes([size % 251]) * size for size in (0, 1, 2, 45, 4, 4095, 65535, 65534, 3)]
    messages.append(b"32BLMLTI\x0032BLUSER\xff\xff")
    for message in messages:
        assert a.send(message)
        assert b.send(message)
    until(lambda: all(len(log.messages) >= len(messages) for log in logs), a, b)
    settle(a, b)
    assert logs[0].messages == logs[1].messages == messages


def test_any_bytes_like_object_is_sent_as_it_was_at_the_call(pair):
    a, b = pair
    log, buffer = Log(b), bytearray(b"abcd")
    with a.batch():
        for data in (buffer, memoryview(buffer)[::2], array.array("H", [0x6161, 0x6262])):
            a.send(data)
        buffer[0] = 0
    until(lambda: len(log.messages) == 3, a, b)
    assert log.messages == [b"abcd", b"ac", b"aabb"]


def test_a_typed_message_is_sent_as_its_bytes(pair):
    class Move(Message, type_byte=7):
        dx: u8
        heat: u16

    a, b = pair
    with pytest.raises(ValueError, match=r"Move\.dx"):
        a.send(Move(256, 0))
    assert a.send(Move(1, 2))
    assert b.receive(5) == Move(1, 2).encode()


def test_a_bad_message_is_refused_and_the_link_is_unharmed(pair):
    a, b = pair
    with pytest.raises(ValueError, match="65,535"):
        a.send(bytes(65536))
    with pytest.raises(TypeError, match="encode"):
        a.send("text")
    with pytest.raises(TypeError):
        a.send(5)
    a.send(b"fine")
    assert b.receive(5) == b"fine"


@only_link
def test_a_batch_leaves_at_its_end_even_through_an_exception(pair):
    a, b = pair
    with pytest.raises(KeyError), a.batch():  # noqa: PT012
        with a.batch():
            a.send(b"one")
        a.send(b"two")
        assert b.receive(0.02) is None
        raise KeyError
    assert [b.receive(5), b.receive(5)] == [b"one", b"two"]


def test_a_callback_may_send(pair):
    a, b = pair
    log = Log(a)
    b.message_received = lambda data: b.send(data.upper())
    a.send(b"ping")
    assert until(lambda: log.messages, a, b) == [b"PING"]


@only_link
def test_a_callback_that_raises_costs_no_later_message(pair):
    a, b = pair
    seen = []

    def fussy(data):
        seen.append(data)
        if data == b"1":
            b.send(b"before raising")
            raise KeyError

    b.message_received = fussy
    with a.batch():
        for data in (b"0", b"1", b"2", b"3"):
            a.send(data)
    with pytest.raises(KeyError):
        until(lambda: False, b)
    assert seen == [b"0", b"1"]
    until(lambda: len(seen) == 4, b)
    assert seen == [b"0", b"1", b"2", b"3"]
    assert a.receive(5) == b"before raising"


@only_link
def test_a_callback_may_disable_and_what_it_sent_still_goes(pair):
    a, b = pair
    seen = []
    b.message_received = lambda data: (seen.append(data), b.send(b"bye"), b.disable())
    with a.batch():
        a.send(b"1")
        a.send(b"2")
    until(lambda: seen, b)
    settle(b)
    assert seen == [b"1"]
    assert [a.receive(5), a.receive(5), a.connected] == [b"bye", None, False]


@only_link
def test_a_callback_may_not_poll(pair):
    a, b = pair
    b.message_received = lambda data: b.poll()
    a.send(b"x")
    with pytest.raises(RuntimeError, match="callback"):
        until(lambda: False, b)


@pytest.mark.megabytes
def test_disable_sends_a_backlog_before_it_leaves(pair):
    a, b = pair
    log = Log(b)
    reader = threading.Thread(target=until, args=(lambda: not b.connected, b))
    for number in range(100):
        a.send(bytes([number]) * 10_000)
    reader.start()
    a.disable()
    reader.join()
    settle(b)
    assert log.messages == [bytes([number]) * 10_000 for number in range(100)]


@pytest.mark.megabytes
def test_drop_is_seen_by_both_and_nothing_crosses_into_the_next_connection(pair, monkeypatch):
    # A serial link that has announced again by the time it is answered leaves again, to be safe.
    monkeypatch.setattr("vgc_multiplayer.pipe.wire.connection.ANNOUNCE_INTERVAL", 3600)
    a, b = pair
    logs = Log(a), Log(b)
    for _ in range(15):
        a.send(b"old" * 20_000)
        b.send(b"old" * 20_000)
    a.drop()
    if isinstance(a, Link):  # An AsyncLink's loop may have connected again by now.
        assert not a.connected
        assert not a.send(b"between")
    until(lambda: all(log.states[-2:] == [False, True] for log in logs), a, b)
    a.send(b"new")
    b.send(b"new")
    until(lambda: all(b"new" in log.messages for log in logs), a, b)
    for log in logs:
        assert log.everything[-2:] == [log.changes[-1], b"new"]
        assert set(log.messages) <= {b"old" * 20_000, b"new"}
    # A link that stands in for a console discards the answers it owes, which costs another 0.
    assert a.stats.connections == 2 and b.stats.connections in ((2, 3) if a.is_console else (2,))
    assert logs[0].changes[0][1].code is Code.DROPPED
    assert logs[1].changes[0][1].code is (Code.MULTIPLAYER_OFF if b.is_console else Code.LEFT)
    assert a.status.code is logs[0].reason.code is Code.CONNECTED


def test_either_side_can_leave_and_come_back(pair):
    for leaver, stayer in (pair, pair[::-1]):
        leaver.disable()
        until(lambda stayer=stayer: not stayer.connected, stayer)
        assert not stayer.send(b"nobody there")
        leaver.enable()
        until(lambda: all(link.connected for link in pair), *pair)


def test_receive_gives_none_once_after_the_last_message_of_a_connection(pair):
    a, b = pair
    a.send(b"last")
    a.drop()
    until(lambda: b.stats.connections > 1 and a.connected, a, b)  # Late answers cost another 0.
    a.send(b"next")
    assert [b.receive(5) for _ in range(3)] == [b"last", None, b"next"]


@only_link
def test_a_callback_set_late_gets_what_was_waiting(pair):
    a, b = pair
    a.send(b"early")
    until(lambda: b.stats.messages_received, b)
    log = Log(b)
    a.send(b"late")
    until(lambda: len(log.messages) == 2, b)
    assert log.messages == [b"early", b"late"]


@pytest.mark.megabytes
def test_c12_two_sides_that_both_flush_do_not_deadlock_and_no_callback_runs(pair):
    logs, results = [Log(link) for link in pair], []
    # Far more than the system holds. Under Wine a narrow serial port is slow.
    count = 10 if WINDOWS and "socket://" in pair[0].status else 100

    def send_and_flush(link, log):
        for _ in range(count):
            link.send(bytes(60_000))
        results.append((link.flush(30), link.stats.queued_bytes, len(log.messages)))
        until(lambda: len(log.messages) == count, link)

    threads = [
        threading.Thread(target=send_and_flush, args=side) for side in zip(pair, logs, strict=True)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == [(True, 0, 0)] * 2


def test_stats_count_messages_and_their_own_bytes(pair):
    a, b = pair
    before = a.stats
    a.send(b"abc")
    with a.batch():
        a.send(b"de")
    until(lambda: b.stats.messages_received == 2 and not a.stats.queued_bytes, a, b)
    a.disable()
    a.send(b"lost")
    assert (a.stats.messages_sent, a.stats.bytes_sent, a.stats.messages_dropped) == (2, 5, 1)
    assert (b.stats.bytes_received, before.messages_sent) == (5, 0)
    with pytest.raises(AttributeError):
        a.stats.messages_sent = 0


def test_waiting_on_idle_links_does_not_spin(pair, monkeypatch):
    for sender, receiver in (pair, pair[::-1]):
        sender.send(b"behind the last handshake")
        assert receiver.receive(5)
    settle(*pair)
    turns = []
    for owner, name in ((Link, "_serve"), (Manager, "serve")):
        turn = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args, turn=turn: turns.append(1) or turn(*args))
    poll_all(pair, 0.2) if isinstance(pair[0], Link) else pair[0].receive(0.2)
    assert len(turns) <= 16


def test_disable_frees_every_descriptor_and_thread(pair, new_threads):
    def cycle():
        for link in pair:
            link.disable()
        until(lambda: not any(name.startswith("vgc-") for name in new_threads()))
        return open_descriptors()

    baseline = cycle()
    for link in pair:
        link.enable()
    until(lambda: all(link.connected for link in pair), *pair)
    until(lambda: cycle() <= baseline)  # A relay in this process takes a moment to close its ends.
