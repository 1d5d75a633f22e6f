"""The connection's rules, on virtual time."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from firmware_sim.firmware import Firmware
from support import frame, shake
from vgc_multiplayer import Code
from vgc_multiplayer.pipe.wire.connection import DROPPED, Connection, Medium, State
from vgc_multiplayer.pipe.wire.events import Closing, Connected, Disconnected, Text


class Bench:
    """Drives a connection, and takes ``room`` more of the bytes that it has to write."""

    def __init__(self, medium):
        self.connection, self.now = Connection(medium, 0.0, "the peer"), 0.0
        self.room, self.written = 1 << 30, []
        self.take()

    def take(self):
        while self.room and (write := self.connection.outbox.next_write()):
            data, counts = write
            self.written.append(bytes(data[: self.room]))
            counts.append(len(self.written[-1]))
            self.room -= counts[-1]
        return self

    def hear(self, data):
        self.connection.receive(data, self.now)
        while self.connection.decoder.more and not self.connection.closing:
            self.connection.receive(b"", self.now)
        return self.take().wait(0)

    def send(self, *messages):
        for message in messages:
            self.connection.outbox.add(frame(message), 1)
        return self.take()

    def wait(self, seconds):
        end = self.now + seconds
        while self.connection.deadline <= end:
            self.now = max(self.now, self.connection.deadline)
            self.connection.tick(self.now)
            self.take()
        self.now = end
        return self

    def leave(self):
        self.connection.leave(DROPPED, self.now)
        return self.take()

    def clear(self):
        self.connection.events, self.written = [], []
        return self

    def of(self, kind):
        return [event for event in self.connection.events if isinstance(event, kind)]

    @property
    def connected(self):
        return self.connection.state is State.CONNECTED

    @property
    def sent(self):
        return [value[0] for value in b"".join(self.written).split(b"32BLMLTI")[1:]]

    @property
    def messages(self):
        return [message for run in self.of(list) for message in run]

    @property
    def lines(self):
        return [text.line for text in self.of(Text)]

    @property
    def code(self):
        return self.of(Disconnected)[-1].reason.code


def tcp():
    return Bench(Medium.TCP)


def looking(console=True):
    return Bench(Medium.CONSOLE if console else Medium.SERIAL).wait(0.05).clear()


def linked(console=True):
    return looking(console).hear(shake(2)).clear()


def test_d1_announces_once_as_soon_as_tcp_is_up():
    assert tcp().wait(4).sent == [1]


@pytest.mark.parametrize("make", [tcp, looking])
@pytest.mark.parametrize(("value", "answer"), [(1, [2]), (2, []), (7, [])])
def test_d1_c2_any_nonzero_value_links_and_only_a_1_is_answered(make, value, answer):
    bench = make().clear().hear(shake(value))
    assert bench.connected
    assert bench.sent == answer


def test_d3_a_0_unlinks_and_the_same_socket_can_link_again_at_any_time():
    bench = tcp().hear(shake(2) + shake(0)).wait(3600).hear(shake(1))
    assert [type(e) for e in bench.of(tuple)] == [Connected, Disconnected, Connected]


def test_a_socket_gets_five_seconds_to_shake_hands():
    bench = tcp().wait(4.9)
    assert not bench.of(Closing)
    assert "no handshake" in bench.wait(0.2).of(Closing)[0].reason


def test_nothing_after_garbage_is_delivered():
    bench = tcp().hear(shake(2) + frame(b"a") + b"?" + frame(b"b"))
    assert bench.messages == [b"a"]
    assert bench.code is Code.BAD_FRAME


def test_c1_opening_sends_0_waits_50_ms_then_announces_four_times_a_second():
    bench = Bench(Medium.CONSOLE).wait(0.049)
    assert bench.sent == [0]
    assert bench.wait(0.999).sent == [0, 1, 1, 1, 1]


def test_c1_an_answer_meant_for_the_last_program_does_not_link():
    bench = Bench(Medium.CONSOLE).hear(shake(2) + frame(b"old") + b"32BLUSER\xff\xff")
    assert not bench.wait(0.06).connected
    assert bench.hear(shake(2)).connected
    assert bench.messages == []


def test_c2_a_0_means_multiplayer_is_off_and_announcing_goes_on():
    bench = looking().hear(shake(0)).wait(1)
    assert bench.connection.peer_disabled
    assert bench.sent == [1, 1, 1, 1]


@pytest.mark.parametrize("make", [tcp, lambda: looking().hear(shake(0))])
def test_c3_a_message_before_the_handshake_is_delivered_after_it(make):
    bench = make().hear(frame(b"first"))
    assert bench.messages == []
    assert bench.hear(shake(2) + frame(b"second")).messages == [b"first", b"second"]


@pytest.mark.parametrize("make", [tcp, lambda: looking().hear(shake(0))])
def test_c3_held_messages_are_dropped_by_a_0(make):
    assert make().hear(frame(b"while off") + shake(0) + shake(2)).messages == []


def test_c3_an_early_message_on_serial_prompts_one_announcement_at_once():
    assert looking().hear(shake(0)).hear(frame(b"a")).hear(frame(b"b")).sent == [1]


@pytest.mark.parametrize("make", [tcp, lambda: looking().hear(shake(0))])
@pytest.mark.parametrize("flood", [frame(bytes(60_000)) * 18, frame(b"") * 110_000], ids=len)
def test_c3_a_hold_that_overflows_is_discarded_with_a_0(make, flood):
    bench = make().hear(flood)
    assert bench.sent.count(0) == 1
    assert bench.messages == []


def test_after_leaving_nothing_is_said_or_heard_for_250_ms():
    bench = linked().leave().hear(shake(1) + frame(b"late") + shake(2)).wait(0.24)
    assert (bench.sent, bench.messages, bench.connected) == ([0], [], False)
    assert bench.wait(0.02).sent == [0, 1]


def test_c3_stragglers_from_a_slow_console_are_discarded_even_after_the_pause():
    bench = linked().leave().wait(0.3).hear(frame(b"old") + shake(2) + frame(b"new"))
    assert bench.messages == [b"new"]


def test_the_pause_starts_only_once_our_0_has_gone():
    bench = linked()
    bench.room = 0
    bench.leave().wait(3).room = 100
    assert bench.take().sent == [0]


def test_c9_a_quiet_console_is_asked_each_second_and_its_answer_resets_nothing():
    bench = linked()
    for _ in range(10):
        bench.wait(1.01).hear(shake(2))
    assert (bench.sent, bench.connection.events) == ([1] * 10, [])


def test_c9_a_talking_console_is_not_asked():
    bench = linked()
    for _ in range(10):
        bench.wait(0.9).hear(frame(b"x"))
    assert bench.sent == []


def test_c9_five_seconds_without_an_answer_disconnect():
    bench = linked().wait(4.9)
    assert bench.connected
    assert bench.wait(0.2).code is Code.NO_ANSWER
    assert bench.sent[-1] == 0


def test_c9_debug_text_is_no_answer():
    bench = linked()
    for _ in range(12):
        bench.wait(0.5).hear(b"still printing\n")
    assert not bench.connected


def test_c9_a_shrinking_backlog_counts_as_life():
    bench = linked()
    bench.room = 0
    bench.send(bytes(5000))
    for _ in range(10):
        bench.wait(3).room = 64
        bench.take()
    assert bench.connected
    assert not bench.wait(14.3).connected


def test_c9_so_does_the_last_of_one_that_had_been_waiting():
    bench = linked()
    bench.room = 0
    bench.send(bytes(500)).wait(4).room = 1000
    assert bench.take().wait(4).connected


def test_c9_a_program_that_was_away_asks_before_it_gives_up():
    bench = linked()
    bench.connection.tick(60.0)
    assert bench.take().sent == [1] and bench.connected


def test_c9_other_serial_peers_are_never_probed():
    bench = linked(console=False).wait(3600)
    assert (bench.sent, bench.connected) == ([], True)


def test_c9_nothing_is_announced_into_an_unfinished_frame_which_is_given_2_s():
    bench = linked().hear(frame(bytes(30))[:15]).wait(1.9).hear(b"x").wait(1.9)
    assert bench.sent == []
    assert bench.wait(0.2).code is Code.CUT_FRAME
    assert bench.wait(0.3).hear(shake(2) + frame(b"ok")).messages == [b"ok"]


def test_c9_text_cannot_keep_a_stale_lookalike_frame_open():
    bench = linked().leave().hear(shake(2) + b"32BLUSER\xff\xff")
    for _ in range(30):
        bench.wait(0.1).hear(b"chatter\r\n")
    assert bench.sent[-1] == 1


def test_text_that_ends_like_the_start_of_a_frame_is_no_unfinished_frame():
    assert linked().hear(b"score: 32").wait(1.1).sent == [1]


def test_a_game_that_was_hung_cannot_leak_old_messages_into_the_next_connection():
    bench = linked().wait(7).clear()
    bench.hear(shake(2) + frame(b"old") + shake(2) * 20)
    assert (bench.sent, bench.of(Connected)) == ([0], [])
    assert bench.wait(0.3).hear(shake(2) + frame(b"new")).wait(0.2).messages == [b"new"]


def test_a_console_that_lost_our_announcements_links_on_its_one_answer():
    bench = linked().wait(7).clear().hear(shake(2) + frame(b"first")).wait(0.21)
    assert bench.messages == [b"first"]
    assert 0 not in bench.sent


class SlowConsole:
    """The simulator's firmware, taking a packet a pass from an OS buffer of ``hidden`` bytes."""

    def __init__(self, loop, hidden, reply=False):
        self.bench, self.loop, self.hidden = linked(), loop, hidden
        self.buffer, self.output, self.received = bytearray(), bytearray(), []

        def deliver(message):
            self.received.append(message)
            if reply:
                self.firmware.send(message[:3])

        self.firmware = Firmware(self.output.extend, deliver, pytest.fail, lenient=True)
        self.firmware.enabled = self.firmware.peer_connected = True
        self.bench.room = hidden

    def run(self, seconds, *, dead=False):
        bench = self.bench
        for _ in range(round(seconds / self.loop)):
            self.buffer += b"".join(bench.written)
            bench.written.clear()
            if not dead:
                self.firmware.receive(bytes(self.buffer[:64]))
                del self.buffer[:64]
            bench.room = max(0, self.hidden - len(self.buffer))
            if self.output:
                bench.hear(bytes(self.output))
                self.output.clear()
            bench.take().wait(self.loop)
        return bench


@pytest.mark.parametrize("hidden", [1024, 20_000, 1 << 20])
@pytest.mark.parametrize("loop", [0.033, 0.4])
@pytest.mark.parametrize("burst", [[500] * 25, [6] * 800, [1000] * 5], ids=len)
def test_c9_a_slow_console_that_never_replies_is_not_dropped(hidden, loop, burst):
    console, messages = SlowConsole(loop, hidden), [bytes(size) for size in burst]
    console.bench.send(*messages)
    assert not console.run(260 * loop).of(Disconnected)
    assert console.received == messages


@pytest.mark.parametrize(("busy", "whole"), [(4.5, True), (5.5, False)])
def test_c5_closing_waits_for_a_busy_console_as_long_as_a_connection_would(busy, whole):
    console, messages = SlowConsole(0.01, 1024), [bytes(500)] * 20
    console.bench.send(*messages).connection.close(DROPPED, console.bench.now)
    console.run(busy, dead=True)
    assert (console.run(3).connection.state, console.received == messages) == (State.CLOSED, whole)


def test_c9_nor_is_one_that_is_reading_a_single_huge_message():
    console = SlowConsole(0.033, 20_000)
    console.bench.send(bytes(65535))
    assert not console.run(40).of(Disconnected) and len(console.received) == 1


def test_c9_nor_one_that_falls_silent_with_a_backlog_that_built_up_while_it_talked():
    console = SlowConsole(0.033, 1 << 20)
    for _ in range(300):
        console.bench.send(bytes(200)).hear(frame(b"heartbeat"))
        console.run(0.033)
    assert not console.run(30).of(Disconnected) and len(console.received) == 300


@pytest.mark.parametrize("hidden", [1024, 20_000, 1 << 20])
@pytest.mark.parametrize(("size", "count", "limit"), [(6, 1, 5.3), (500, 99, 5.3), (65535, 9, 15)])
def test_c9_a_dead_console_is_noticed_in_time_whatever_is_queued(hidden, size, count, limit):
    console = SlowConsole(0.1, hidden)
    console.bench.send(*[bytes(size)] * count)
    assert console.run(limit, dead=True).code is Code.NO_ANSWER


def test_c9_no_probe_goes_between_messages_while_a_frame_is_arriving():
    bench = linked().hear(frame(bytes(30))[:15])
    assert bench.send(*[bytes(500)] * 4).sent == []


def test_answers_to_probes_among_old_messages_do_not_begin_a_new_connection():
    console = SlowConsole(0.033, 20_000, reply=True)
    console.bench.send(*[b"old" * 166] * 20).leave()
    bench = console.run(10)
    assert (bench.connected, len(bench.of(Connected)), bench.messages) == (True, 1, [])


def test_a_console_that_was_still_reading_when_the_pause_ended_gets_another():
    bench = linked().send(bytes(300), bytes(300)).leave().wait(0.3).clear()
    assert bench.hear(shake(2) * 3).sent == [0] and not bench.connected
    assert bench.wait(0.3).hear(shake(2)).connected


def test_a_probe_that_was_discarded_unsent_is_not_waited_for():
    bench = linked()
    bench.room = len(frame(bytes(300)))
    bench.send(bytes(300), bytes(300)).connection.outbox.next_write()
    bench.leave().room = 100
    assert bench.take().sent == [1, 0]
    assert bench.hear(shake(2)).wait(0.3).hear(shake(2)).connected


def test_closing_waits_for_a_slow_console_that_shows_progress_only_by_its_answers():
    console = SlowConsole(0.033, 20_000)
    bench = console.bench.send(*[bytes(500)] * 60)
    bench.connection.close(DROPPED, bench.now)
    for _ in range(6):  # The OS takes more only once it has nearly run dry.
        console.hidden = 0
        console.run(2.5)
        console.hidden = 5000
        console.run(0.033)
    console.run(10)
    assert len(console.received) == 60


PANIC = b"\r\n*** PANIC ***\r\n\r\nOut of memory\x1b\r\n\r\n"


def test_c10_a_panic_is_the_reason_for_the_disconnect():
    bench = linked().hear(PANIC).wait(1.1)
    assert bench.code is Code.PANIC and "*** PANIC ***" in bench.lines
    assert bench.of(Disconnected)[0].reason.endswith("Out of memory\\x1b")


def test_c10_a_game_that_only_prints_those_words_stays_connected():
    bench = linked().hear(PANIC)
    assert bench.sent == [1]
    assert bench.hear(shake(2)).wait(4).connected and bench.wait(2).code is Code.NO_ANSWER


@pytest.mark.parametrize(
    ("printed", "lines"),
    [
        ([b"x"], ["x"]),
        ([b"score: 32", b"BLue"], ["score: 32", "BLue"]),
        ([b"3", b"3", b"32", b"2"], ["3", "3", "32", "2"]),
        ([b"10%\r20%\r", b"\n"], ["10%", "20%"]),
        ([b"late ending", b"\r\n", b"\r\n"], ["late ending", ""]),
        ([b"caf\xc3", b"\xa9"], ["caf", "é"]),
        ([b"a" + "é".encode() * 600], ["a" + "é" * 511, "é" * 89]),
    ],
)
def test_c14_text_is_handed_over_after_a_moment_of_quiet(printed, lines):
    bench = linked()
    for text in printed:
        bench.hear(text).wait(0.21).hear(b"")
    assert bench.lines == lines


def test_c14_pieces_that_come_quickly_make_one_line_and_frames_do_not_delay_it():
    bench = linked().hear(b"level ").wait(0.1).hear(b"2")
    for _ in range(3):
        bench.wait(0.1).hear(frame(b"tick"))
    assert bench.lines == ["level 2"]


@given(st.integers(1, 4), st.sampled_from([frame(b"kept"), shake(2) + frame(b"kept")]))
def test_c14_a_frame_whose_first_bytes_were_shown_as_text_still_arrives(cut, data):
    bench = linked().hear(data[:cut]).wait(0.21).hear(data[cut:] + b"next\r\n")
    assert (bench.messages, bench.lines[1:]) == ([b"kept"], ["next"])


@pytest.mark.parametrize("loop", [0.01, 0.033, 0.1])
@pytest.mark.parametrize("count", [1, 3])
def test_a_slow_game_sees_the_disconnect_however_much_it_had_left_to_read(loop, count):
    for size in range(20, 3600, 97):
        console = SlowConsole(loop, 20_000)
        bench = console.bench.send(*[bytes(size)] * count).leave()
        seen = [console.firmware.peer_connected]
        while not console.run(loop).connected:
            assert bench.now < 30
            seen.append(console.firmware.peer_connected)
        assert False in seen, size


def test_a_peer_that_announces_is_no_game_so_its_0_is_not_returned():
    bench = linked().send(bytes(900)).hear(shake(1)).clear().hear(shake(0))
    assert (bench.sent, bench.connected) == ([], False)


def test_a_slow_game_sees_the_disconnect_that_a_cut_frame_causes():
    console = SlowConsole(0.033, 20_000)
    console.bench.hear(frame(bytes(30))[:15]).wait(1.99).send(bytes(700))
    seen = [console.run(0.033) and console.firmware.peer_connected for _ in range(90)]
    assert (console.bench.code, False in seen, seen[-1]) == (Code.CUT_FRAME, True, True)


@pytest.mark.parametrize("hidden", [1024, 20_000])
@pytest.mark.parametrize("count", [1, 60])
def test_a_game_that_switches_off_and_on_never_gets_two_connections_as_one(hidden, count):
    console = SlowConsole(0.033, hidden)
    bench = console.bench.send(*[b"old" * 300] * count)
    console.run(0.1)
    console.firmware.set_enabled(False)
    console.firmware.set_enabled(True)
    unlinked_after = []
    while not console.run(0.033).of(Connected):
        assert bench.now < 30
        if not console.firmware.peer_connected:
            unlinked_after.append(len(console.received))
    bench.send(b"new")
    assert console.run(1).code is Code.MULTIPLAYER_OFF
    assert console.received[unlinked_after[-1] :] == [b"new"]
