"""What a stranger or a bad relay can do to a key exchange: make three guesses, and no more."""

import asyncio
import socket
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import Log, RawPeer, settle, until
from support.drivers import LoopDriven
from vgc_multiplayer import Code, Link
from vgc_multiplayer.aio import AsyncLink
from vgc_multiplayer.pipe.transports.online import exchange, finders
from vgc_multiplayer.pipe.transports.online.keys import Credential, KeyAgreement
from vgc_multiplayer.pipe.transports.online.protocol import (
    HELLO_SIZE,
    REPLY_SIZE,
    RelayHello,
    Reply,
    Role,
    parse_hello,
    short_mailbox,
)

pytestmark = pytest.mark.usefixtures("quick_retries")

OFFER, CONFIRMATION = 33, 32


def miscopied(invitation):
    return f"{invitation[:12]}{(int(invitation[12]) + 1) % 10}{invitation[13:]}"


def guess_wrong(sharer, *others):
    with Link(f"join:{miscopied(sharer.invitation)}") as stranger:
        until(lambda: stranger.status.code is Code.WRONG_CODE, stranger, sharer, *others)


@pytest.fixture
def bad_relay(stack, port):
    """A port whose callers the test answers by hand."""
    listener = stack.enter_context(socket.create_server(("127.0.0.1", port)))
    listener.setblocking(False)

    class BadRelay:
        address = f"127.0.0.1:{port}"

        def caller(self):
            try:
                peer = RawPeer.on_socket(listener.accept()[0])
            except BlockingIOError:
                return None
            stack.callback(peer.close)
            return peer

        def answer(self, link, reply=b"VGCR\x01\x01"):
            peer = until(self.caller, link)
            until(lambda: len(peer.seen) == HELLO_SIZE, link)
            peer.hello = parse_hello(bytes(peer.seen))
            peer.forget()
            peer.write(reply)
            return peer

    return BadRelay()


def offer_for(peer, secret=b"guess"):
    return KeyAgreement(peer.hello.role.other, Credential(peer.hello.mailbox, secret))


def test_a_wrong_code_is_said_on_both_sides_and_is_final_for_the_joiner(relay, link):
    sharer = link(f"share:{relay.address}")
    joiner = link(f"join:{miscopied(sharer.invitation)}")
    until(lambda: sharer.status.code is joiner.status.code is Code.WRONG_CODE, sharer, joiner)
    assert "2 of 3" in sharer.status
    joiner.disable()
    joiner.enable()
    until(lambda: relay.load.waiting == 1, sharer, joiner)
    assert (joiner.status.code, relay.load.pairings) == (Code.WRONG_CODE, 1)
    friend = link(f"join:{sharer.invitation}")
    until(lambda: sharer.connected and friend.connected, sharer, friend, joiner)
    assert sharer.is_host and not friend.is_host


@pytest.mark.parametrize("driver", ["Link", "AsyncLink"])
def test_waiting_for_ever_ends_with_a_wrong_code(stack, relay, driver):
    async def wait(endpoint):
        async with AsyncLink(endpoint) as joiner:
            return await joiner.wait_connected(), joiner.status.code

    sharer = stack.enter_context(LoopDriven(f"share:{relay.address}"))
    endpoint = f"join:{miscopied(sharer.invitation)}"
    if driver == "Link":
        with Link(endpoint) as joiner:
            result = joiner.wait_connected(None), joiner.status.code
    else:
        result = asyncio.run(wait(endpoint))
    assert result == (False, Code.WRONG_CODE)


def test_three_wrong_codes_void_the_invitation_for_good(relay, link):
    sharer = link(f"share:{relay.address}")
    for _ in range(3):
        guess_wrong(sharer)
    until(lambda: sharer.status.code is Code.LOCKED, sharer)
    sharer.disable()
    sharer.enable()
    friend = link(f"join:{sharer.invitation}")
    until(lambda: friend.status.code is Code.NOT_SHARED, sharer, friend)
    assert (sharer.status.code, relay.load.pairings) == (Code.LOCKED, 3)


@pytest.mark.parametrize("endpoint", ["share:{}", "join:111111-222222@{}"])
def test_a_relay_that_hangs_up_once_it_can_test_its_guess_gets_three(bad_relay, link, endpoint):
    ours = link(endpoint.format(bad_relay.address))
    for _ in range(3):
        peer = bad_relay.answer(ours)
        peer.write(offer_for(peer).offer)
        until(lambda peer=peer: len(peer.seen) == OFFER + CONFIRMATION, ours)
        peer.close()
    until(lambda: ours.status.code is Code.LOCKED, ours)
    assert not ours._manager.watch and ours._manager.deadline == float("inf")


def test_exchanges_at_once_get_no_more_guesses(bad_relay, link, new_threads):
    ours = link(f"share:{bad_relay.address}")
    peers = [bad_relay.answer(ours) for _ in range(finders.MAX_EXCHANGES)]
    for peer in peers:
        peer.write(offer_for(peer).offer)
    until(lambda: sum(len(peer.seen) > OFFER for peer in peers) >= 3, ours)
    until(lambda: "vgc-job" not in new_threads(), ours)
    settle(ours)
    assert sorted(len(peer.seen) for peer in peers) == [OFFER] + 3 * [OFFER + CONFIRMATION]


def test_callers_who_make_no_guess_cost_none(bad_relay, link, monkeypatch):
    monkeypatch.setattr(exchange, "EXCHANGE_TIMEOUT", 0.2)
    ours = link(f"share:{bad_relay.address}")
    for _ in range(2):
        bad_relay.answer(ours).close()
        until(bad_relay.answer(ours).has_ended, ours)
    assert ours._manager.finder._guesses.left == 3


def test_a_reflected_exchange_fails(bad_relay, link):
    ours = link(f"share:{bad_relay.address}")
    for disguise in (b"A", b"B"):
        peer = bad_relay.answer(ours)
        until(lambda peer=peer: len(peer.seen) == OFFER, ours)
        peer.write(disguise + peer.seen[1:])
        until(peer.has_ended, ours)
        assert len(peer.seen) == OFFER
    peer = bad_relay.answer(ours)
    peer.write(offer_for(peer, ours.invitation[7:13].encode()).offer)  # Even with the right code.
    until(lambda: len(peer.seen) == OFFER + CONFIRMATION, ours)
    peer.write(peer.seen[OFFER:])
    until(peer.has_ended, ours)
    assert not ours.stats.connections


def test_wrong_guesses_neither_end_nor_block_a_pair(friends):
    sharer, joiner = friends.links
    joiner.disable()
    for _ in range(3):
        guess_wrong(sharer)
    until(lambda: "void" in sharer.status, sharer)
    assert sharer.status.code is Code.LISTENING
    joiner.enable()
    until(lambda: sharer.connected and joiner.connected, sharer, joiner)


def test_a_bad_relay_cannot_make_a_pair_give_up(friends):
    spoiled, stream = [], bytearray()

    def spoil_a_confirmation(data):
        start = len(stream)
        stream.extend(data)
        at = stream.rfind(Reply.PAIRED.encode()) + REPLY_SIZE + OFFER
        if start <= at < len(stream) and len(spoiled) < 4:
            spoiled.append(at)
            stream[at] ^= 1
        return stream[start:]

    friends.between.down = spoil_a_confirmation
    friends.between.cut()
    until(lambda: friends.logs[1].states == [True, False, True], *friends.links)
    assert len(spoiled) == 4


def test_a_third_person_cannot_take_a_seat_that_is_taken(friends, link):
    third = link(f"join:{friends.sharer.invitation}")
    until(lambda: third.status.code is Code.NOT_SHARED, third, *friends.links)
    assert [log.states for log in friends.logs] == [[True], [True]]


def test_neither_the_secret_nor_a_message_is_ever_on_the_wire(friends):
    for ours in friends.links:
        ours.send(b"attack at dawn")
    until(lambda: all(log.messages for log in friends.logs), *friends.links)
    secret = friends.sharer.invitation[7:13]
    for hidden in (b"attack", b"32BL", secret.encode()):
        assert hidden not in friends.between.seen


def test_a_mailbox_that_someone_else_drew_is_drawn_again(relay, link, dial):
    sharer = Link(f"share:{relay.address}")
    first, squatter = sharer.invitation, dial(relay.port)
    squatter.write(RelayHello(Role.SHARE, short_mailbox(first[:6]), bytes(16)).encode())
    squatter.expect(Reply.WAITING.encode())
    with sharer:
        until(lambda: sharer.status.code is Code.LISTENING, sharer)
        assert sharer.invitation[:6] != first[:6]
        friend = link(f"join:{sharer.invitation}")
        until(lambda: sharer.connected, sharer, friend)


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        (b"HTTP/1.1 400 \x1b[2J", Code.NOT_A_RELAY),
        (b"VGCR\x02\x01", Code.RELAY_REFUSED),
        (b"VGCR\x01\xff", Code.RELAY_REFUSED),
        (Reply.FULL.encode(), Code.RELAY_REFUSED),
    ],
)
def test_a_refusal_has_a_code_and_none_of_the_relays_words(bad_relay, link, reply, code):
    ours = link(f"join:111111-222222@{bad_relay.address}")
    bad_relay.answer(ours, reply)
    until(lambda: ours.status.code is code, ours)
    assert ours.status.isprintable()
    bad_relay.answer(ours)  # It tries again.


def test_whatever_a_relay_sends_nothing_raises_or_links(bad_relay):
    starts = st.sampled_from([b"", b"VGCR\x01", b"VGCR\x01\x00", b"VGCR\x01\x01B"])

    @settings(max_examples=25)
    @given(starts, st.binary(max_size=5) | st.binary(min_size=64, max_size=90))
    def check(start, rest):
        with Link(f"share:{bad_relay.address}") as ours:
            log, peer = Log(ours), bad_relay.answer(ours, start + rest)
            peer.socket.shutdown(socket.SHUT_WR)
            until(peer.has_ended, ours)
            assert log.everything == []
        while bad_relay.caller():
            pass

    check()


def test_the_arithmetic_never_runs_in_a_poll(relay, link, monkeypatch):
    threads = set()
    for name in ("__init__", "finish"):

        def spy(*arguments, method=getattr(KeyAgreement, name)):  # noqa: B008
            threads.add(threading.current_thread().name)
            return method(*arguments)

        monkeypatch.setattr(KeyAgreement, name, spy)
    sharer = link(f"share:{relay.address}")
    joiner = link(f"join:{sharer.invitation}")
    until(lambda: sharer.connected, sharer, joiner)
    assert threads == {"vgc-job"}
