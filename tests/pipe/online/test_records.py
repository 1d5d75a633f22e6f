"""Nothing but the friend's own records, each once and in order, is ever opened."""

import contextlib
import socket

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import channel_of, until
from support.sealing import FAR_KEY, NEAR_KEY, seal
from vgc_multiplayer import Code
from vgc_multiplayer.pipe.transports.online.channel import MAX_PAYLOAD, PING
from vgc_multiplayer.pipe.transports.sockets import SocketChannel


class Wire:
    """Stands in for a socket: it keeps what is written, and reads what it was given."""

    fd, name, linger, read_wait = -1, "", False, float("inf")

    def __init__(self, reads=()):
        self.reads, self.written, self.socket = iter([*reads, b""]), [], self

    def write(self, data):
        self.written.append(data)
        return len(data)

    def shutdown(self, how):
        pass


def records_of(payloads):
    channel = seal(wire := Wire(), FAR_KEY, NEAR_KEY)
    for payload in payloads:
        channel.write(payload)
    return wire.written


def read_all(stream, step):
    channel = seal(Wire(stream[at : at + step] for at in range(0, len(stream), step)))
    opened = b""
    while True:
        try:
            if not (data := channel.read(1 << 16)):
                return opened, channel.describe_loss(None).code
            opened += data
        except BlockingIOError:
            pass
        except OSError as error:
            return opened, channel.describe_loss(error).code


payloads = st.lists(st.binary(min_size=1, max_size=40), min_size=2, max_size=5)
steps = st.integers(1, 300)


@given(payloads, steps)
def test_records_open_however_the_reads_fall(sent, step):
    assert read_all(b"".join(records_of(sent)), step) == (b"".join(sent), Code.BROKEN)


@given(payloads, steps, st.data())
def test_any_changed_bit_ends_it_at_that_record(sent, step, data):
    records = [bytearray(record) for record in records_of(sent)]
    which = data.draw(st.integers(0, len(records) - 1))
    bit = data.draw(st.integers(0, 8 * len(records[which]) - 1))
    records[which][bit // 8] ^= 1 << bit % 8
    assert read_all(b"".join(records), step) == (b"".join(sent[:which]), Code.TAMPERED)


@given(payloads, steps, st.lists(st.integers(0, 1), max_size=4))
def test_any_other_order_ends_it_at_the_first_record_out_of_place(sent, step, order):
    records = records_of(sent)
    good = next((n for n, which in enumerate(order) if n != which), len(order))
    opened, code = read_all(b"".join(records[which] for which in order), step)
    assert opened == b"".join(sent[:good])
    assert code is (Code.BROKEN if good == len(order) else Code.TAMPERED)


@given(st.binary(max_size=200), st.integers(0, 0xFFFF), steps)
def test_garbage_opens_nothing(junk, size, step):
    header = b"\0" + size.to_bytes(2, "little") + (size ^ 0xFFFF).to_bytes(2, "little")
    assert read_all(junk, step)[0] == read_all(header + junk, step)[0] == b""
    if size > MAX_PAYLOAD + 16:  # Refused at once, so that no more than a record is ever held.
        assert read_all(header, step)[1] is Code.TAMPERED


@pytest.mark.parametrize("attack", ["change", "drop", "repeat", "reflect"])
def test_through_a_real_relay_the_link_ends_with_the_reason_and_heals(friends, attack):
    between, (sharer, joiner), log = friends.between, friends.links, friends.logs[1]
    honest, caught = between.down, []

    def once(data):
        between.up = between.down = honest
        caught.append(data)
        spoiled = {"change": data[:-1] + bytes([data[-1] ^ 1]), "drop": b"", "repeat": data * 2}
        return spoiled.get(attack, data)

    setattr(between, "up" if attack == "reflect" else "down", once)
    (joiner if attack == "reflect" else sharer).send(b"first")
    until(lambda: caught)
    if attack == "reflect":
        between.inject(caught[0])
    elif attack == "drop":
        sharer.send(b"second")
    until(lambda: log.states == [True, False, True], sharer, joiner)
    assert log.changes[1][1].code is Code.TAMPERED
    assert log.messages == ([b"first"] if attack == "repeat" else [])


def test_a_last_record_that_is_dropped_shows_at_the_next_keep_alive(friends, clock):
    honest, caught = friends.between.down, []
    friends.between.down = lambda data: honest(data) if caught else caught.append(data) or b""
    friends.sharer.send(b"lost")
    until(lambda: caught)
    clock.skip(2)
    until(lambda: len(friends.logs[1].changes) > 1, *friends.links)
    assert friends.logs[1].changes[1][1].code is Code.TAMPERED


def test_a_friend_who_pings_and_never_reads_makes_us_hold_one_answer():
    near, far = socket.socketpair()
    with near, far:
        ours = seal(SocketChannel(near, ""))
        theirs = seal(SocketChannel(far, ""), FAR_KEY, NEAR_KEY)
        with contextlib.suppress(BlockingIOError):
            while True:
                ours.write(bytes(1000))
        held = ours.buffered()
        for _ in range(100):
            theirs._write(bytes(1000), PING)
            with pytest.raises(BlockingIOError):
                ours.read(1 << 16)
        assert 0 < ours.buffered() == held


def test_the_end_of_a_record_that_the_os_refused_goes_with_no_further_send(friends):
    sharer, log = friends.sharer, friends.logs[1]
    inner = channel_of(sharer)._inner
    write = inner.write
    inner.write = lambda data: write(data[:7])
    assert sharer.send(b"in many small writes")
    assert sharer.stats.queued_bytes and sharer.flush(5)
    assert until(lambda: log.messages, friends.joiner) == [b"in many small writes"]
