"""The link against raw sockets that behave like SDK desktop builds, or like strangers."""

import contextlib
import itertools
import logging
import socket
import sys
import threading

import pytest

from support import (
    Log,
    RawPeer,
    channel_of,
    frame,
    manager_of,
    needs_linux,
    run_python,
    settle,
    shake,
    until,
)
from vgc_multiplayer import Link
from vgc_multiplayer.pipe.link.manager import MAX_STREAMS
from vgc_multiplayer.pipe.wire.decoder import WORK_LIMIT


@pytest.fixture
def server(stack, port):
    """Start a raw listener, and return a function that accepts while polling a link."""

    def start():
        listener = stack.enter_context(socket.create_server(("127.0.0.1", port)))
        listener.setblocking(False)

        def attempt():
            with contextlib.suppress(BlockingIOError):
                return RawPeer.on_socket(stack.enter_context(listener.accept()[0]))

        def accept(link):
            return until(attempt, link)

        accept.close = listener.close
        return accept

    return start


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_d1_as_connector_we_announce_and_answer_the_listeners_1(server, link, port):
    accept, ours = server(), link(f"connect:127.0.0.1:{port}")
    peer = accept(ours)
    peer.write(shake(1))
    until(lambda: ours.connected and len(peer.seen) >= 18, ours)
    assert peer.seen == shake(1) + shake(2)
    assert not ours.is_host


def test_d2_only_exact_frames_are_written(tcp):
    tcp.link.send(b"odd")
    tcp.link.send(b"even")
    tcp.link.disable()
    until(tcp.peer.has_ended)
    assert tcp.peer.seen == frame(b"odd") + frame(b"even") + shake(0)


def test_d3_closing_the_socket_is_leaving_and_whole_messages_still_arrive(tcp):
    tcp.peer.write(frame(b"whole") + frame(b"cut short")[:-1])
    tcp.peer.close()
    until(lambda: not tcp.link.connected, tcp.link)
    assert tcp.log.everything[1:] == [b"whole", (False, "the other side left")]


def test_messages_that_came_before_a_reset_are_delivered_though_a_send_fails_first(tcp):
    tcp.link.send(b"unread, so that closing resets")
    tcp.peer.write(frame(b"last words"))
    tcp.peer.close()
    until(lambda: not tcp.link.send(b"x"))
    until(lambda: not tcp.link.connected, tcp.link)
    assert tcp.log.messages == [b"last words"]


def test_d3_each_poll_shows_one_change_and_replies_stay_in_their_own_connection(tcp):
    sent = []
    tcp.link.message_received = lambda data: sent.append(tcp.link.send(data))
    tcp.peer.write(frame(b"old") + shake(0) + shake(2) + shake(0) + shake(2) + frame(b"new"))
    states = []
    for _ in range(4):
        tcp.link.poll(5)
        states.append(tcp.link.connected)
    assert states == [False, True, False, True]
    tcp.peer.expect(frame(b"new"), tcp.link)
    assert (sent, tcp.peer.seen) == ([False, True], frame(b"new"))


def test_d3_after_a_0_a_begun_frame_is_finished_and_the_rest_discarded(tcp):
    while tcp.link.stats.queued_bytes < 200_000:
        tcp.link.send(bytes(50_001))
    tcp.peer.write(shake(0) + shake(2))
    until(lambda: tcp.link.stats.connections == 2, tcp.link)
    tcp.link.send(b"new")
    tcp.peer.expect(frame(b"new"), tcp.link)
    stats = tcp.link.stats
    assert stats.messages_dropped >= 3
    old = stats.messages_sent - stats.messages_dropped - 1
    assert tcp.peer.seen == frame(bytes(50_001)) * old + frame(b"new")


def test_d3_after_a_0_someone_else_may_connect(tcp, dial):
    tcp.peer.write(shake(0))
    until(lambda: not tcp.link.connected and is_listening(tcp.port), tcp.link)
    dial(tcp.port).write(shake(1))
    until(lambda: tcp.link.connected and tcp.peer.has_ended(), tcp.link)


@pytest.mark.parametrize(
    ("we", "opening", "takes_empty"),
    [
        ("listen", [2], False),  # A desktop build that dials,
        ("connect", [1], False),  # and one that listens.
        ("listen", [1], True),
        ("connect", [1, 1], True),
        ("connect", [1, 2], True),  # A link of release 0.1.0.
    ],
)
def test_d4_an_empty_message_goes_only_to_a_peer_that_can_take_it(
    link, dial, server, port, we, opening, takes_empty
):
    accept = server() if we == "connect" else None
    ours = link(f"{we}:127.0.0.1:{port}")
    peer = accept(ours) if accept else dial(port)
    peer.write(b"".join(map(shake, opening)) + frame(b""))
    assert ours.wait_connected(20) and ours.receive(20) == b""
    if takes_empty:
        assert ours.send(b"")
    else:
        with pytest.raises(ValueError, match="desktop build cannot take an empty message"):
            ours.send(b"")
    assert ours.send(b"next")
    peer.expect(frame(b"next"), ours)
    assert (frame(b"") in peer.seen, ours.connected) == (takes_empty, True)


def test_d4_two_links_exchange_empty_messages_from_the_moment_that_they_connect(link, port):
    links, heard = [link(f"{role}:127.0.0.1:{port}") for role in ("listen", "connect")], []
    for each in links:
        each.connection_changed = lambda connected, _, each=each: connected and each.send(b"")
        each.message_received = heard.append
    until(lambda: heard == [b"", b""], *links)


def test_d5_the_first_to_shake_hands_is_the_peer_and_the_listener_closes(link, dial, port):
    ours = link(f"listen:127.0.0.1:{port}")
    silent, player = dial(port), dial(port)
    player.write(shake(2))
    until(lambda: ours.connected and silent.has_ended(), ours)
    assert ours.is_host
    assert not is_listening(port)
    assert not player.has_ended()


def test_d5_a_connector_keeps_trying_and_tries_again_within_a_second(server, link, port, clock):
    ours = link(f"connect:127.0.0.1:{port}")
    until(lambda: "nothing is listening" in ours.status, ours)
    clock.hold()
    accept = server()
    clock.skip(0.9)
    accept(ours).write(shake(1))
    assert until(lambda: ours.connected, ours)


def test_d5_in_auto_a_connector_leaves_the_port_alone_for_7_s_after_a_drop(
    server, link, port, clock
):
    accept, ours = server(), link(f"auto:{port}")
    peer = accept(ours)
    peer.write(shake(1))
    accept.close()
    until(lambda: ours.connected, ours)
    clock.hold()
    peer.close()
    until(lambda: not ours.connected, ours)
    for _ in range(13):
        settle(ours)
        assert not is_listening(port)
        clock.skip(0.5)
    clock.skip(1)
    assert until(lambda: is_listening(port), ours) and ours.is_host


def test_d5_auto_makes_way_now_and_then_for_a_desktop_build_that_tries_to_listen(
    server, link, port, clock
):
    ours = link(f"auto:{port}")
    until(lambda: is_listening(port), ours)
    clock.hold()
    status, seconds = ours.status, []
    for _ in range(60):
        clock.skip(1)
        settle(ours)
        seconds.append(is_listening(port))
        assert ours.status == status
    turns = [(listening, len(list(run))) for listening, run in itertools.groupby(seconds)]
    assert [listening for listening, _ in turns] == [True, False, True, False, True]
    assert min(length for _, length in turns) > 5 and turns[0][1] <= 7

    until(lambda: clock.skip(1) or not is_listening(port), ours)
    accept = server()
    clock.skip(1)
    accept(ours).write(shake(1))
    assert until(lambda: ours.connected, ours) and not ours.is_host


def test_d6_nagle_is_off_keepalive_is_on_and_a_trickle_is_parsed(tcp):
    sock = channel_of(tcp.link).socket
    assert sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
    assert sock.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
    for byte in frame(b"slowly"):
        tcp.peer.write(bytes([byte]))
        tcp.link.poll()
    assert until(lambda: tcp.log.messages, tcp.link) == [b"slowly"]


def test_two_copies_started_in_the_same_instant_link(port):
    for _ in range(10):
        links, gate = [Link(f"auto:{port}") for _ in range(2)], threading.Barrier(2)

        def start(link, gate=gate):
            gate.wait()
            link.enable()
            link.wait_connected(10)

        threads = [threading.Thread(target=start, args=(link,)) for link in links]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert all(link.connected for link in links)
        assert sorted(link.is_host for link in links) == [False, True]
        links[0].drop()
        until(lambda links=links: not links[1].connected, links[1])
        for link in links:
            link.disable()


def test_the_copy_that_loses_the_race_to_listen_goes_back_to_connecting(link, port, monkeypatch):
    step = "listen" if sys.platform == "linux" else "bind"  # Only Linux lets both bind.
    winner, original = [], getattr(socket.socket, step)

    def lose_once(sock, *arguments):
        if arguments != (("127.0.0.1", 0),):  # That is Windows' socketpair.
            monkeypatch.setattr(socket.socket, step, original)
            winner.append(link(f"listen:127.0.0.1:{port}"))
        original(sock, *arguments)

    monkeypatch.setattr(socket.socket, step, lose_once)
    loser = link(f"auto:{port}")
    until(lambda: winner, loser)
    until(lambda: loser.connected, loser, *winner)
    assert not loser.is_host


@needs_linux
def test_auto_listens_on_loopback_only(link, port):
    ours = link(f"auto:{port}")
    until(lambda: ours.is_host, ours)
    assert manager_of(ours).finder._listener._socket.getsockname() == ("127.0.0.1", port)


@needs_linux
def test_a_socket_that_connects_to_itself_is_no_peer(link, port, monkeypatch):
    connect = socket.socket.connect
    monkeypatch.setattr(socket.socket, "connect", lambda s, to: (s.bind(to), connect(s, to)))
    ours = link(f"connect:127.0.0.1:{port}")
    until(lambda: "nothing is listening" in ours.status, ours)
    assert ours.stats.connections == 0


def test_a_browser_is_turned_away_without_a_word_to_the_game(link, dial, port, caplog):
    ours = link(f"listen:127.0.0.1:{port}")
    log, browser = Log(ours), dial(port)
    browser.write(b"GET / HTTP/1.1\r\n\r\n")
    until(browser.has_ended, ours)
    assert (log.changes, caplog.records) == ([], [])
    assert ours.status.startswith("listening on")


def test_silent_sockets_are_limited_in_number_and_time_and_delay_nobody(link, dial, port, clock):
    clock.hold()
    ours = link(f"listen:127.0.0.1:{port}")
    crowd = [dial(port) for _ in range(MAX_STREAMS + 20)]
    until(lambda: clock.skip(0.001) or crowd[19].has_ended(), ours)
    assert sum(peer.has_ended() for peer in crowd) == 20
    clock.skip(5.1)
    until(lambda: all(peer.has_ended() for peer in crowd), ours)

    crowd = [dial(port) for _ in range(MAX_STREAMS + 20)]
    dial(port).write(shake(1))
    assert until(lambda: clock.skip(0.001) or ours.connected, ours)


def test_a_crowd_behind_the_real_peer_cannot_push_it_out_before_it_answers(link, dial, port, clock):
    clock.hold()
    ours, player = link(f"listen:127.0.0.1:{port}"), dial(port)
    for _ in range(MAX_STREAMS + 40):
        dial(port)
    for _ in range(10):
        settle(ours)
    clock.skip(0.01)
    player.write(shake(2))
    assert until(lambda: ours.connected, ours) and not player.has_ended()


def test_bytes_that_are_not_frames_end_the_connection_with_that_reason(tcp):
    tcp.peer.write(frame(b"good") + b"\x1b[2Jbad")
    until(lambda: not tcp.link.connected and tcp.peer.has_ended(), tcp.link)
    assert tcp.log.messages == [b"good"]
    assert "not frames" in tcp.log.reason
    assert tcp.link.status.isprintable()


def test_one_poll_under_a_flood_does_bounded_work(tcp):
    tcp.peer.offer(frame(b"") * 100_000)
    tcp.link.poll(5)
    assert 0 < len(tcp.log.messages) <= WORK_LIMIT


def test_a_peer_that_stops_reading_ends_the_connection_at_16_mib(tcp):
    most = 0
    while tcp.link.send(bytes(65535)):
        most = max(most, tcp.link.stats.queued_bytes)
    assert 16 * 2**20 - 70_000 < most <= 16 * 2**20
    assert not tcp.link.connected
    tcp.link.poll()
    assert "stopped reading" in tcp.log.reason
    assert tcp.link.stats.messages_dropped > 250


def test_a_long_wait_ends_on_time_and_still_hears_a_late_message(tcp):
    tcp.link.message_received = None
    assert tcp.link.receive(0.1) is None
    threading.Timer(0.1, tcp.peer.offer, [frame(b"late")]).start()
    assert tcp.link.receive(None) == b"late"


def test_flush_and_disable_give_up_on_a_stalled_peer(tcp):
    while not tcp.link.stats.queued_bytes or tcp.link.flush(0.05):
        tcp.link.send(bytes(65535))
    for _ in range(100):
        tcp.link.send(bytes(65535))
    assert not tcp.link.flush(0.01)
    tcp.link.disable()
    assert tcp.link.stats.messages_dropped > 0


def test_with_16_mib_unreceived_tcp_stops_reading_and_loses_nothing(tcp):
    tcp.link.message_received = None
    stream = memoryview(b"".join(frame(bytes([n % 256]) * 60_000) for n in range(600)))

    def push():
        nonlocal stream
        stream = stream[tcp.peer.offer(stream) :] if stream else stream

    until(lambda: push() or tcp.link.stats.bytes_received > 16_700_000, tcp.link)
    for _ in range(20):
        push()
        settle(tcp.link)
    assert tcp.link.stats.bytes_received < 17_000_000
    for number in range(600):
        message = until(lambda: push() or tcp.link.receive(0))
        assert message == bytes([number % 256]) * 60_000


def test_closing_with_unread_input_does_not_discard_what_we_sent(tcp):
    tcp.peer.write(frame(b"never read") * 100)
    for _ in range(50):
        tcp.link.send(bytes(60_000))
    reader = threading.Thread(target=until, args=(tcp.peer.has_ended,))
    reader.start()
    tcp.link.disable()
    reader.join()
    assert tcp.peer.seen == frame(bytes(60_000)) * 50 + shake(0)


def test_a_port_in_use_is_named_logged_once_and_heals(server, link, port, clock, caplog):
    accept, ours = server(), link(f"listen:127.0.0.1:{port}")
    for _ in range(5):
        clock.skip(1)
        settle(ours)
    assert f"port {port} is in use" in ours.status
    assert [record.levelno for record in caplog.records] == [logging.WARNING]
    accept.close()
    until(lambda: ours.status.startswith("listening"), ours)


def test_a_service_that_is_no_game_is_named(server, link, port):
    accept, ours = server(), link(f"connect:127.0.0.1:{port}")
    accept(ours).write(b"SSH-2.0-OpenSSH\r\n")
    assert "SSH-2.0" in until(lambda: "no game answers" in ours.status and ours.status, ours)


def test_an_unknown_host_never_stalls_a_frame_is_logged_once_and_heals(
    link, port, clock, caplog, monkeypatch
):
    gate, asked, known, look_up = threading.Event(), [], [], socket.getaddrinfo

    def slow_dns(host, *args, **options):
        asked.append(host)
        gate.wait()
        if not known:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return look_up("127.0.0.1", *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", slow_dns)
    host, ours = link(f"listen:127.0.0.1:{port}"), link(f"connect:arcade.invalid:{port}")
    settle(ours)
    assert ours.status.startswith("connecting to arcade.invalid")
    gate.set()
    until(lambda: clock.skip(0.1) or len(asked) > 3, ours)
    assert "unknown host arcade.invalid" in ours.status
    assert len(caplog.records) == 1
    known.append(True)
    until(lambda: ours.connected, ours, host)


def test_a_name_that_cannot_be_encoded_is_an_unknown_host(link):
    ours = link("connect:a..b")
    assert "not a valid name" in until(lambda: "unknown" in ours.status and ours.status, ours)


@pytest.mark.parametrize("host", ["localhost", "[::1]"])
def test_a_listener_is_reached_by_name_and_by_ipv6(link, port, host):
    if host == "[::1]":
        try:
            socket.create_server(("::1", 0), family=socket.AF_INET6).close()
        except OSError:
            pytest.skip("needs IPv6 on loopback")
    a, b = link(f"listen:{port}"), link(f"connect:{host}:{port}")
    until(lambda: a.connected and b.connected, a, b)
    assert ("::1" if host == "[::1]" else "to 127.0.0.1") in a.status


def test_a_peer_that_leaves_politely_is_no_fault(link, port, caplog):
    a, b = link(f"listen:127.0.0.1:{port}"), link(f"connect:127.0.0.1:{port}")
    until(lambda: a.connected and b.connected, a, b)
    a.drop()
    until(lambda: b.stats.connections == 2, a, b)
    assert caplog.records == []


@needs_linux
def test_running_out_of_descriptors_is_survived(port):
    source = """if True:
        import os, resource, socket, sys
        from vgc_multiplayer import Link
        with Link(f"listen:127.0.0.1:{sys.argv[1]}") as link:
            peer = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
            peer.send(b"32BLMLTI\\1")
            limits = resource.getrlimit(resource.RLIMIT_NOFILE)
            resource.setrlimit(resource.RLIMIT_NOFILE, (peer.fileno() + 1, limits[1]))
            print(link.wait_connected(0.1))
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)
            print(link.wait_connected(10))
    """
    assert run_python(source, port).split() == ["False", "True"]
