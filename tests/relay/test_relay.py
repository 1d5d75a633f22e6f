"""The relay, as raw sockets see it."""

import itertools
import logging
import os
import socket
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import RawPeer, needs_linux, until
from support.browsers import Browser
from support.relays import RunningRelay
from vgc_multiplayer.pipe.transports.online.protocol import (
    RelayHello,
    Reply,
    Role,
    parse_hello,
    parse_reply,
    short_mailbox,
)
from vgc_multiplayer.relay import RelayLimits, limits
from vgc_multiplayer.relay.client import READ_SIZE, RelayClient
from vgc_multiplayer.service.origins import origin_of

SHARE, JOIN = Role
_mailboxes = (bytes([n]) * 16 for n in itertools.cycle(range(1, 256)))


@pytest.fixture
def dial_from(stack):
    """Connect from 127.0.1.N. Only Linux has those addresses."""

    def dial_from(relay, number):
        source = f"127.0.1.{number}", 0
        peer = RawPeer.on_socket(socket.create_connection(("127.0.0.1", relay.port), None, source))
        stack.callback(peer.close)
        return peer

    return dial_from


@pytest.fixture(params=["tcp", pytest.param("wss", marks=pytest.mark.slow)])
def start(request, stack, dial, dial_from):
    """Start a relay with these limits, and give it ways to be called, by a player or a page."""
    authority = request.getfixturevalue("authority") if request.param == "wss" else None

    def start(**limits):
        relay = stack.enter_context(RunningRelay(authority and authority.files, **limits))

        def call(role, mailbox, reply, token=None, source=None):
            peer = dial_from(relay, source) if source else dial(relay.port)
            if authority:
                peer = stack.enter_context(Browser(peer.socket, authority))
            peer.write(RelayHello(role, mailbox, token or os.urandom(16)).encode())
            expect(peer, reply)
            return peer

        def pair(source=None):
            first = call(SHARE, mailbox := next(_mailboxes), Reply.WAITING, source=source)
            second = call(JOIN, mailbox, Reply.PAIRED, source=source)
            expect(first, Reply.PAIRED)
            return first, second

        relay.call, relay.pair = call, pair
        return relay

    return start


def expect(peer, reply):
    until(lambda: len(peer.seen) >= 6)
    assert parse_reply(bytes(peer.seen[:6])) is reply
    del peer.seen[:6]
    if reply > Reply.PAIRED:
        until(peer.has_ended)


def carries(first, second):
    for source, target in ((first, second), (second, first)):
        source.write(data := os.urandom(100))
        target.expect(data)
    return True


def fill(peer):
    """Write until nothing more is taken, and return how much was."""
    sent, last = 0, time.monotonic()
    while time.monotonic() < last + 0.2:
        if count := peer.offer(bytes(1 << 16)):
            sent, last = sent + count, time.monotonic()
        time.sleep(0.001)
    return sent


def test_the_hello_is_as_the_manual_has_it(start, dial):
    peer = dial(start().port)
    for byte in b"VGCR\x01\x00481516" + bytes(10) + b"t" * 16:
        peer.write(bytes([byte]))
    peer.expect(b"VGCR\x01\x00")


def test_only_opposite_roles_at_one_mailbox_are_paired(start):
    relay, mailbox = start(), next(_mailboxes)
    joiner = relay.call(JOIN, mailbox, Reply.WAITING)
    relay.call(JOIN, mailbox, Reply.TAKEN)
    relay.call(SHARE, next(_mailboxes), Reply.WAITING)
    sharer = relay.call(SHARE, mailbox, Reply.PAIRED)
    expect(joiner, Reply.PAIRED)
    assert carries(sharer, joiner) and relay.load[:2] == (1, 1)


def test_a_client_takes_over_from_its_own_dead_connection(start):
    relay, mailbox = start(), next(_mailboxes)
    dead = relay.call(SHARE, mailbox, Reply.WAITING, b"t" * 16)
    live = relay.call(SHARE, mailbox, Reply.WAITING, b"t" * 16)
    expect(dead, Reply.EXPIRED)
    relay.call(JOIN, mailbox, Reply.PAIRED)
    expect(live, Reply.PAIRED)


@pytest.mark.parametrize(
    ("data", "reply"),
    [
        (b"X", Reply.BAD_HELLO),
        (b"32BLMLTI\x01", Reply.BAD_HELLO),
        (b"VGCR\x02", Reply.BAD_VERSION),
        (b"VGCR\x01\x02" + bytes(32), Reply.BAD_HELLO),
        (b"VGCR\x01\x00" + bytes(33), Reply.BAD_HELLO),
    ],
)
def test_garbage_is_refused_at_once_and_costs_a_pair_nothing(start, dial, data, reply):
    relay = start()
    pair, peer = relay.pair(), dial(relay.port)
    peer.write(data)
    expect(peer, reply)
    assert carries(*pair)


@given(st.sampled_from([b"", b"VGCR", b"VGCR\x01", b"VGCR\x01\x01"]), st.binary(max_size=40))
def test_the_parsers_take_any_bytes(start, rest):
    data = start + rest
    hello, reply = parse_hello(data), parse_reply(data)
    if isinstance(hello, RelayHello):
        assert data.startswith(hello.encode())
    else:
        assert hello in (Reply.BAD_HELLO, Reply.BAD_VERSION) or len(data) < 38
    assert reply in (None, Reply.BAD_VERSION) or reply.encode() == data


@pytest.mark.parametrize("step", ["hello", "copy"])
def test_an_error_in_serving_one_client_closes_only_that_one(
    start, dial, monkeypatch, caplog, step
):
    relay, write = start(), RelayClient.write
    bystanders, victim = relay.pair(), dial(relay.port) if step == "hello" else relay.pair()[0]

    def faulty_parse(data):
        return 1 / 0 if data == b"poison" else parse_hello(data)

    def faulty_write(client, data):
        return 1 / 0 if data == b"poison" else write(client, data)

    monkeypatch.setattr("vgc_multiplayer.relay.relay.parse_hello", faulty_parse)
    monkeypatch.setattr(RelayClient, "write", faulty_write)
    victim.write(b"poison")
    until(victim.has_ended)
    assert "ZeroDivisionError" in caplog.text and relay.load.pairs == 1
    assert carries(*bystanders) and carries(*relay.pair())


def test_the_relays_own_stall_runs_out_nobodys_time(start, dial):
    relay = start()
    slow, pair = dial(relay.port), relay.pair()
    relay.call(SHARE, mailbox := next(_mailboxes), Reply.WAITING)
    relay.stall(3600)
    relay.pass_time(1)
    slow.write(RelayHello(JOIN, mailbox, os.urandom(16)).encode())
    expect(slow, Reply.PAIRED)
    assert carries(*pair)


def test_silence_and_waiting_have_their_limits(start, dial):
    relay = start(wait=100)
    silent, quiet, talking = dial(relay.port), relay.pair(), relay.pair()
    waiting = relay.call(SHARE, next(_mailboxes), Reply.WAITING)
    relay.pass_time(6)
    expect(silent, Reply.BAD_HELLO)
    relay.pass_time(54)
    assert relay.load[:2] == (2, 1) and carries(*talking)
    relay.pass_time(41)
    expect(waiting, Reply.EXPIRED)
    until(lambda: all(peer.has_ended() for peer in quiet))
    assert relay.load[:2] == (1, 0) and carries(*talking)


@needs_linux
@pytest.mark.parametrize("kind", ["silent", "waiting", "paired", "paired and then silent"])
def test_idle_sockets_from_a_few_addresses_keep_nobody_out(start, dial_from, kind):
    relay = start(connections=18, per_address=8)
    playing = relay.pair(source=9)
    for source in (1, 2) * 4:
        if kind == "silent":
            dial_from(relay, source), dial_from(relay, source)
        elif kind == "waiting":
            for role in Role:
                relay.call(role, next(_mailboxes), Reply.WAITING, source=source)
        else:
            pair = relay.pair(source)
            assert kind == "paired" or carries(*pair)
    if kind == "paired and then silent":
        relay.pass_time(31)
    assert carries(*playing)
    relay.pass_time(1)
    assert carries(*relay.pair(source=3)) and carries(*relay.pair(source=4)) and carries(*playing)


@needs_linux
def test_a_full_relay_never_closes_a_pair_that_is_playing_or_a_lone_waiter(start, dial_from):
    relay = start(connections=5)
    pairs = [relay.pair(source=1) for _ in range(2)]
    relay.call(SHARE, next(_mailboxes), Reply.WAITING, source=2)
    assert all(carries(*pair) for pair in pairs)
    relay.pass_time(15)  # A hiccup.
    expect(dial_from(relay, 3), Reply.FULL)
    assert all(carries(*pair) for pair in pairs) and relay.load[:2] == (2, 1)


def test_dialling_again_after_a_hiccup_is_no_new_attempt(start):
    relay, mailbox, token = start(attempts=1, mailboxes=1), short_mailbox("111111"), b"t" * 16
    for _ in range(5):
        sharer = relay.call(SHARE, mailbox, Reply.WAITING, token)
    relay.call(SHARE, mailbox, Reply.TOO_MANY_ATTEMPTS)
    relay.call(JOIN, mailbox, Reply.PAIRED)
    expect(sharer, Reply.PAIRED)


@needs_linux
def test_hellos_that_were_given_up_during_a_stall_are_no_attempts(start, dial):
    relay = start(attempts=1)
    with relay.lock:
        for _ in range(5):
            (peer := dial(relay.port)).write(
                RelayHello(SHARE, short_mailbox("1"), bytes(16)).encode()
            )
            peer.close()
    relay.call(SHARE, short_mailbox("1"), Reply.WAITING)


@pytest.mark.parametrize(
    ("limit", "reply"), [("connections", Reply.FULL), ("per_address", Reply.ADDRESS_FULL)]
)
def test_connections_are_limited_and_a_place_is_free_when_one_leaves(start, dial, limit, reply):
    relay = start(**{limit: 2})
    pair = relay.pair()
    expect(dial(relay.port), reply)
    assert carries(*pair)
    for peer in pair:
        peer.close()
    until(lambda: not relay.load.pairs)
    relay.pair()


def test_an_address_at_its_limit_of_mailboxes_can_still_be_paired(start):
    relay, mailbox = start(mailboxes=1), next(_mailboxes)
    relay.call(SHARE, mailbox, Reply.WAITING)
    relay.call(SHARE, next(_mailboxes), Reply.TOO_MANY_MAILBOXES)
    relay.call(JOIN, mailbox, Reply.PAIRED)
    relay.call(SHARE, next(_mailboxes), Reply.WAITING)


def test_attempts_outlast_their_connections_and_spare_a_pair_that_heals(start, caplog):
    relay = start(attempts=2)
    with caplog.at_level(logging.INFO):
        for digits in ("111111", "222222"):
            relay.call(JOIN, short_mailbox(digits), Reply.WAITING).close()
        until(lambda: not relay.load.waiting)
        relay.call(JOIN, short_mailbox("987654"), Reply.TOO_MANY_ATTEMPTS)
    assert carries(*relay.pair())
    assert "too many invitations" in caplog.text and "987654" not in caplog.text


def test_an_address_over_its_bytes_is_slowed_and_loses_nothing(start):
    rate = 200_000
    first, second = start(bytes=rate).pair()
    data, began = os.urandom(int(2.5 * rate)), time.monotonic()
    first.write(data)
    until(lambda: len(second.seen) == len(data))
    assert second.seen == data
    assert len(data) <= (2 + time.monotonic() - began) * rate + READ_SIZE


def test_a_peer_that_never_reads_holds_back_only_its_own_partner(start):
    relay = start()
    (writer, sleeper), others = relay.pair(), relay.pair()
    sent = fill(writer)
    assert sent < 20_000_000  # Only the system's buffers have taken it.
    assert carries(*others)
    sleeper.write(b"the other way is open")
    writer.expect(b"the other way is open")
    writer.shut_down()
    until(lambda: writer.seen is not None and sleeper.has_ended())
    assert len(sleeper.seen) == sent


def test_a_partner_that_never_hangs_up_is_closed(start):
    relay = start()
    leaver, stayer = relay.pair()
    leaver.close()
    if not isinstance(stayer, Browser):  # A browser would answer by hanging up.
        until(stayer.has_ended)
    relay.pass_time(1)
    assert relay.load.pairs == 1
    relay.pass_time(16)
    assert not relay.load.pairs


def test_those_who_wait_are_told_of_a_shutdown(start):
    relay = start()
    waiting = relay.call(SHARE, next(_mailboxes), Reply.WAITING)
    relay.stop()
    expect(waiting, Reply.CLOSING)


def test_idle_accounts_are_bounded(monkeypatch):
    monkeypatch.setattr(limits, "MAX_IDLE_ACCOUNTS", 10)
    accounts = limits.Accounts(RelayLimits())
    busy = accounts.open("busy")
    for number in range(50):
        accounts.close(accounts.open(str(number)), 0)
    accounts.expire(1)
    assert len(accounts) == 11
    accounts.expire(61)
    assert len(accounts) == 1 and accounts.open("busy") is busy


def test_one_ipv6_network_is_one_address():
    assert origin_of("2001:db8::1") == origin_of("2001:db8::f:2") != origin_of("2001:db8:0:1::1")
    assert origin_of("::ffff:192.0.2.1") == origin_of("192.0.2.1") != origin_of("::ffff:192.0.2.2")
    assert origin_of("fe80::1%eth0") == origin_of("fe80::2")


def test_calling_as_a_sharer_is_no_way_round_the_attempts(start):
    """The reply tells a sharer, too, whether anyone is at a mailbox."""
    relay = start(attempts=2)
    relay.call(SHARE, short_mailbox("111111"), Reply.WAITING)
    relay.call(SHARE, short_mailbox("111111"), Reply.TAKEN)
    for digits in ("111111", "222222"):
        relay.call(SHARE, short_mailbox(digits), Reply.TOO_MANY_ATTEMPTS)
    relay.call(JOIN, short_mailbox("111111"), Reply.PAIRED)
    assert carries(*relay.pair())
