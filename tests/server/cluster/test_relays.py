"""Relays in a cluster."""

import os
import random
import socket
from functools import partial

import pytest

from support import RawPeer, needs_linux
from support.browsers import Browser
from support.relay_fuzz import Fuzzer
from vgc_multiplayer.clock import monotonic
from vgc_multiplayer.pipe.transports.online.protocol import (
    RelayHello,
    Reply,
    Role,
    parse_reply,
    short_mailbox,
)
from vgc_multiplayer.relay.introduction import Introduction, introduce

SHARE, JOIN = Role
OWNERS = "vgc:1:relay:owners"
MAILBOX, LONG_MAILBOX = short_mailbox("314159"), b"long" * 4


@pytest.fixture
def call(stack):
    def call(relay, role, mailbox=MAILBOX, source="127.0.0.1", data=None):
        sock = socket.create_connection(("127.0.0.1", relay.port), source_address=(source, 0))
        peer = RawPeer.on_socket(sock)
        stack.callback(peer.close)
        peer.write(data or RelayHello(role, mailbox, os.urandom(16)).encode())
        return peer

    return call


def reply(cluster, peer):
    cluster.wait(lambda: len(peer.seen) >= 6)
    found, peer.seen[:6] = parse_reply(bytes(peer.seen[:6])), b""
    return found


def paired(cluster, peer):
    found = reply(cluster, peer)
    return (reply(cluster, peer) if found is Reply.WAITING else found) is Reply.PAIRED


def is_empty(relay):
    return relay.load[:2] == (0, 0) and not relay.cluster_load.forwarding


def test_friends_who_dial_different_relays_meet(cluster, redis, link):
    pytest.importorskip("spake2")
    a, b = cluster.relay(), cluster.relay()
    sharer = link(f"share:{a.address}")
    cluster.polled.append(sharer)
    cluster.wait(lambda: sharer.invitation and redis.call("HLEN", OWNERS))
    assert sharer.invitation[:6].encode() not in redis.call("HKEYS", OWNERS)[0]
    friend = link(f"join:{sharer.invitation.replace(a.address, b.address)}")
    cluster.polled.append(friend)
    cluster.wait(lambda: sharer.connected and friend.connected)
    friend.send(message := os.urandom(60_000))
    assert cluster.wait(lambda: sharer.receive(0)) == message
    assert (a.load.pairs, b.load.pairs, b.cluster_load.forwarding) == (1, 0, 1)
    for relay in (a, b):  # First, as nobody would poll them while the links say goodbye.
        relay.close()


def test_clients_in_the_same_instant_are_paired_and_nothing_is_left_behind(cluster, redis, call):
    a, b = cluster.relay(), cluster.relay()
    pairs = [
        (call(a, SHARE, box), call(b, JOIN, box)) for box in (os.urandom(16) for _ in range(9))
    ]
    for first, second in pairs:
        assert paired(cluster, first) and paired(cluster, second)
        first.write(b"bye")
        first.close()
        cluster.wait(second.has_ended)
        assert second.seen == b"bye"
        second.close()
    cluster.wait(lambda: is_empty(a) and is_empty(b) and not redis.call("HLEN", OWNERS))
    assert a.cluster_load.forwarding == b.cluster_load.forwarding == 0


@pytest.mark.parametrize("browsers", [{SHARE}, {JOIN}, {SHARE, JOIN}], ids=len)
def test_a_browser_is_forwarded_since_it_could_follow_no_redirect(nodes, stack, dial, browsers):
    peers = []
    for role, relay in zip(Role, (nodes.relay(), nodes.relay()), strict=True):
        peer = dial(relay.port)
        if role in browsers:
            peer = stack.enter_context(Browser(peer.socket))
        nodes.wait(partial(peer.offer, RelayHello(role, MAILBOX, bytes(16)).encode()))
        assert reply(nodes, peer) is (Reply.PAIRED if peers else Reply.WAITING)
        peers.append(peer)
    first, second = peers
    assert reply(nodes, first) is Reply.PAIRED
    first.write(b"there"), second.write(b"and back")
    nodes.wait(lambda: (second.seen, first.seen) == (b"there", b"and back"))
    second.shut_down()
    nodes.wait(first.has_ended)


def test_a_place_that_is_taken_is_taken_at_every_relay(nodes, call):
    a, b = nodes.relay(), nodes.relay()
    assert reply(nodes, call(a, SHARE)) is Reply.WAITING
    assert reply(nodes, call(b, SHARE)) is Reply.TAKEN
    nodes.kill(a)
    assert reply(nodes, call(b, JOIN)) is Reply.FULL and b.cluster_load.retries == 1


@pytest.mark.parametrize("mailbox", [MAILBOX, LONG_MAILBOX], ids=["invitation", "healing"])
@pytest.mark.parametrize("sharer_comes", ["before", "during"])
def test_two_whom_an_outage_splits_meet_after_it(cluster, redis, call, mailbox, sharer_comes):
    a, b = cluster.relay(), cluster.relay()
    if sharer_comes == "during":
        redis.kill()
    sharer = call(a, SHARE, mailbox)
    assert reply(cluster, sharer) is Reply.WAITING
    redis.kill()
    joiner = call(b, JOIN, mailbox)
    assert reply(cluster, joiner) is Reply.WAITING
    redis.start()
    [told] = cluster.wait(lambda: [peer for peer in (sharer, joiner) if peer.seen])
    assert reply(cluster, told) is Reply.EXPIRED  # So it dials again, and is forwarded.
    cluster.meet()
    again, other = (
        (call(a, SHARE, mailbox), joiner) if told is sharer else (call(b, JOIN, mailbox), sharer)
    )
    assert paired(cluster, again) and paired(cluster, other)


@pytest.mark.parametrize("mailbox", [MAILBOX, LONG_MAILBOX], ids=["invitation", "healing"])
def test_without_redis_two_who_dial_the_same_relay_meet(cluster, redis, call, mailbox):
    relay = cluster.relay()
    redis.kill()
    assert all(paired(cluster, peer) for peer in [call(relay, role, mailbox) for role in Role])


@pytest.mark.slow
def test_friends_whom_an_outage_splits_are_linked_with_no_help(cluster, redis, link):
    pytest.importorskip("spake2")
    a, b = cluster.relay(), cluster.relay()
    redis.kill()
    sharer = link(f"share:{a.address}")
    friend = link(f"join:{sharer.invitation.replace(a.address, b.address)}")
    cluster.polled += [sharer, friend]
    cluster.wait(lambda: a.load.waiting and b.load.waiting)
    redis.start()
    cluster.wait(lambda: sharer.connected and friend.connected)
    for relay in (a, b):  # First, as nobody would poll them while the links say goodbye.
        relay.close()


def test_an_error_in_forwarding_one_client_closes_only_that_one(nodes, call, monkeypatch, caplog):
    a, b = nodes.relay(), nodes.relay()
    assert reply(nodes, sharer := call(a, SHARE)) is Reply.WAITING
    with monkeypatch.context() as patch:
        patch.setattr("vgc_multiplayer.relay.cluster.introduce", lambda *_: 1 / 0)
        nodes.wait(call(b, JOIN).has_ended)
    assert "ZeroDivisionError" in caplog.text and is_empty(b)
    assert paired(nodes, call(b, JOIN)) and paired(nodes, sharer)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_nothing_that_clients_or_other_relays_send_harms_a_cluster(
    cluster, redis, call, caplog, seed
):
    relays, chance = [cluster.relay(attempts=10**6) for _ in range(2)], random.Random(seed)
    first, second = (
        call(relay, role, b"bystanders' own!") for relay, role in zip(relays, Role, strict=True)
    )
    assert paired(cluster, first) and paired(cluster, second)
    cards = [cluster.card_of(relay) for relay in relays]
    hosts = "192.0.2.7", "::1", "::ffff:1.2.3.4", "1.2", "", "é", "\x1b[2J", ":", "1" * 48, "a\0b"

    def introduction(hello):
        who = Introduction(chance.choice(hosts), chance.choice([0, 0, 1, 2, 254]))
        return introduce(chance.choice(cards), hello, who, monotonic())

    ports = [relay.port for relay in relays]
    Fuzzer(chance, ports, cluster.turn, introduction).run(4000)
    first.write(b"still here")
    cluster.wait(lambda: second.seen == b"still here")
    first.close(), second.close()
    cluster.wait(lambda: all(map(is_empty, relays)) and not redis.call("HLEN", OWNERS))
    assert not [record for record in caplog.records if record.exc_info]
    assert " through " in caplog.text and sum(each.cluster_load.forwards for each in relays) > 2


def test_an_introduction_cannot_be_forged_or_replayed(cluster, call):
    a = cluster.relay()
    node, who = cluster.card_of(a), Introduction("192.0.2.7", 0)

    def new(node=node):
        return introduce(node, RelayHello(SHARE, MAILBOX, bytes(16)), who, monotonic())

    good = new()
    assert reply(cluster, call(a, SHARE, data=good)) is Reply.WAITING
    forged = new(node._replace(secret=bytes(32)))
    changed = new().replace(b"192.0.2.7", b"192.0.2.8"), new().replace(b"314159", b"314158")
    for data in (good, forged, *changed):
        assert reply(cluster, call(a, SHARE, data=data)) is Reply.BAD_HELLO


@needs_linux
def test_a_forwarded_client_counts_against_its_own_address(nodes, call):
    a, b = nodes.relay(per_address=1), nodes.relay()
    for number, box in enumerate(boxes := [os.urandom(16) for _ in range(3)]):
        assert reply(nodes, call(a, SHARE, box, f"127.0.1.{number + 1}")) is Reply.WAITING
    assert paired(nodes, call(b, JOIN, boxes[0], "127.0.2.1"))
    assert paired(nodes, call(b, JOIN, boxes[1], "127.0.2.2"))
    assert reply(nodes, call(b, JOIN, boxes[2], "127.0.2.2")) is Reply.ADDRESS_FULL
