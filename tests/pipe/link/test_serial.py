"""The link on a pty whose far end the test plays by hand."""

import os

import pytest

from support import WINDOWS, Log, channel_of, frame, needs_pty, padded, settle, shake, until


def test_c1_a_new_port_gets_a_0_and_then_announcements(pty, link):
    peer = pty()
    ours = link(peer.path)
    until(lambda: len(peer.seen) >= 30, ours)
    assert peer.seen[:30] == padded(shake(0)) + padded(shake(1)) * 2
    assert ours.is_host


def test_c2_multiplayer_off_is_reported_logged_once_and_heals(serial, caplog):
    port = serial(answer=0)
    for _ in range(2):
        port.peer.expect(shake(1), port.link)
        port.peer.forget()
        port.peer.write(shake(0))
    assert "console found, multiplayer off" in port.link.status
    port.peer.write(shake(2))
    until(lambda: port.link.connected, port.link)
    assert len(caplog.records) == 1
    assert shake(2) not in port.peer.seen


def test_c4_debug_prints_between_frames_arrive_as_lines(serial):
    port = serial()
    port.peer.write(b"level 2\r\n" + frame(b"odd") + b"\0bye")
    until(lambda: port.log.messages, port.link)
    settle(port.link)
    port.peer.close()
    until(lambda: not port.link.connected, port.link)
    reason = port.log.reason if WINDOWS else "unplugged"  # There it quotes the driver's error.
    assert port.log.everything[1:] == ["level 2", b"odd", "bye", (False, reason)]


def test_c5_a_begun_frame_is_finished_across_a_drop_and_the_rest_discarded(serial):
    port = serial()
    port.link.send(b"b" * 65535)
    port.link.send(b"not begun")
    port.link.drop()
    ending = padded(shake(1)) + padded(shake(0)) + shake(1)
    port.peer.expect(ending, port.link)
    assert port.peer.seen.startswith(padded(frame(b"b" * 65535)) + ending)
    assert port.link.stats.messages_dropped == 1


def test_c6_a_console_gets_a_write_for_each_frame_padded_to_an_even_size(serial):
    port = serial()
    channel, writes = channel_of(port.link), []
    write = channel.write
    channel.write = lambda data: writes.append(bytes(data)) or write(data)
    with port.link.batch():
        port.link.send(b"a" * 45)
        port.link.send(b"bbbb")
    assert writes == [frame(b"a" * 45) + b"\0", frame(b"bbbb")]


def test_c6_other_serial_peers_get_exact_frames(serial):
    port = serial("serial")
    port.link.send(b"odd")
    port.link.disable()
    port.peer.expect(shake(0))
    assert port.peer.seen == frame(b"odd") + shake(0)


@needs_pty
def test_c7_the_tail_of_a_frame_never_reaches_a_reopened_port(pty, link, tmp_path):
    first, second, path = pty(), pty(), tmp_path / "console"
    path.symlink_to(first.path)
    ours = link(str(path), max_message=65535)
    first.expect(shake(1), ours)
    first.write(shake(2))
    until(lambda: ours.connected, ours)
    ours.send(b"32BLERSE" * 8000)
    path.unlink()
    first.close()
    until(lambda: "waiting for" in ours.status, ours)
    path.symlink_to(second.path)
    second.expect(shake(1), ours)
    assert second.seen.startswith(padded(shake(0)) + shake(1))
    assert ours.stats.messages_dropped == 1


@needs_pty
def test_c8_the_port_is_opened_at_115200_baud(serial):
    import termios

    assert termios.tcgetattr(serial().peer.slave)[5] == termios.B115200


def test_c9_a_silent_console_is_probed_then_given_up(serial, clock):
    port = serial()
    clock.skip(1)
    port.peer.expect(shake(1), port.link)
    clock.skip(4.1)
    until(lambda: not port.link.connected, port.link)
    assert "did not answer" in port.log.reason
    port.peer.expect(shake(0), port.link)


def test_c9_a_console_that_keeps_taking_a_backlog_is_not_given_up(serial, clock):
    port = serial()
    for _ in range(60):
        port.link.send(bytes(30_000))
    for _ in range(10):
        queued = port.link.stats.queued_bytes
        port.peer.forget()
        until(lambda queued=queued: port.link.stats.queued_bytes < queued, port.link)
        clock.skip(2)
        port.link.poll()
    assert port.log.states == [True]


def test_c9_a_frame_cut_short_right_behind_a_whole_one_is_noticed(serial, clock):
    port = serial("serial")
    port.peer.write(frame(b"whole") + frame(b"cut short")[:-1])
    until(lambda: port.log.messages, port.link)
    clock.skip(2.1)
    until(lambda: not port.link.connected, port.link)
    assert "frame stopped" in port.log.reason


@pytest.mark.slow
@pytest.mark.megabytes
def test_c12_with_16_mib_unreceived_the_link_disconnects_and_keeps_draining(serial, clock):
    port = serial()
    clock.hold()
    port.link.message_received = None
    port.peer.write(frame(bytes(60_000)) * 320, port.link)
    assert "16 MiB" in port.log.changes[1][1]
    received = list(iter(lambda: port.link.receive(0), None))
    assert 270 < len(received) < 290


def test_a_full_link_still_sees_the_peer_leave_right_behind_a_message(serial, monkeypatch):
    monkeypatch.setattr("vgc_multiplayer.pipe.link.base.RECEIVE_LIMIT", 10)
    port = serial()
    port.link.message_received = None
    port.peer.write(frame(b"this one fills it"))
    until(lambda: port.link.stats.messages_received, port.link)
    port.peer.write(frame(b"one too many") + shake(0))
    until(lambda: not port.link.connected, port.link)
    assert [port.link.receive(0), port.link.receive(0)] == [b"this one fills it", None]


@needs_pty
def test_a_posix_port_needs_no_thread(serial, new_threads):
    ours = serial().link
    until(lambda: not new_threads(), ours)  # The one that opened the port may still be ending.
    assert ours.connected


def test_a_port_where_nothing_answers_says_so(serial, clock):
    port = serial(answer=None)
    until(lambda: clock.skip(0.3) or "nothing answers" in port.link.status, port.link)


def test_a_file_that_is_no_port_is_named_and_left_alone(link, tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("precious")
    ours = link(str(path))
    until(lambda: "cannot open" in ours.status, ours)
    assert path.read_text() == "precious"


@pytest.mark.parametrize("endpoint", ["serial:loop://", "loop://"])
def test_loop_has_no_descriptor_and_blocks_when_full_yet_works(link, endpoint):
    ours = link(endpoint, max_message=65535)
    log = Log(ours)
    assert ours.wait_connected(10)
    messages = [os.urandom(size) for size in (1, 20_001, 0, 6)]
    assert all([ours.send(message) for message in messages])
    until(lambda: len(log.messages) == 4, ours)
    assert log.messages == messages


def test_an_unknown_url_scheme_shows_in_the_status(link):
    ours = link("serial:nonsense://")
    assert "nonsense" in until(lambda: "cannot open" in ours.status and ours.status, ours)
