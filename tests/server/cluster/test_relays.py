"""Relays in a cluster."""

import os
import socket

import pytest
from support import RawPeer, needs_linux

from vgc_multiplayer.clock import monotonic
from vgc_multiplayer.relay.cluster import Introduction, introduce
from vgc_multiplayer.transports.online.protocol import (
    Hello,
    Reply,
    Role,
    parse_reply,
    short_mailbox,
)

SHARE, JOIN = Role
MAILBOX, LONG_MAILBOX = short_mailbox("314159"), b"long" * 4


@pytest.fixture
def call(stack):
    def call(relay, role, mailbox=MAILBOX, source="127.0.0.1", data=None):
        sock = socket.create_connection(("127.0.0.1", relay.port), source_address=(source, 0))
        peer = RawPeer.on_socket(sock)
        stack.callback(peer.close)
        peer.write(data or Hello(role, mailbox, os.urandom(16)).encode())
        return peer

    return call


def reply(cluster, peer):
    cluster.wait(lambda: len(peer.seen) >= 6)
    found, peer.seen[:6] = parse_reply(bytes(peer.seen[:6])), b""
    return found


def paired(cluster, peer):
    found = reply(cluster, peer)
    return (reply(cluster, peer) if found is Reply.WAITING else found) is Reply.PAIRED


def test_friends_who_dial_different_relays_meet(cluster, redis, link):
    pytest.importorskip("spake2")
    a, b = cluster.relay(), cluster.relay()
    sharer = link(f"share:{a.address}")
    cluster.polled.append(sharer)
    cluster.wait(lambda: sharer.invitation and redis.call("HLEN", "vgc:1:relay:owners"))
    assert sharer.invitation[:6].encode() not in redis.call("HKEYS", "vgc:1:relay:owners")[0]
    friend = link(f"join:{sharer.invitation.replace(a.address, b.address)}")
    cluster.polled.append(friend)
    cluster.wait(lambda: sharer.connected and friend.connected)
    friend.send(message := os.urandom(60_000))
    assert cluster.wait(lambda: sharer.receive(0)) == message
    assert (a.load.pairs, b.load.pairs, b.cluster_load.forwarding) == (1, 0, 1)
    cluster._close()


def test_callers_in_the_same_instant_are_paired_and_nothing_is_left_behind(cluster, redis, call):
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
    cluster.wait(lambda: not (a._callers or b._callers or redis.call("HLEN", "vgc:1:relay:owners")))
    assert a.cluster_load.forwarding == b.cluster_load.forwarding == 0


def test_a_place_that_is_taken_is_taken_at_every_relay(nodes, call):
    a, b = nodes.relay(), nodes.relay()
    assert reply(nodes, call(a, SHARE)) is Reply.WAITING
    assert reply(nodes, call(b, SHARE)) is Reply.TAKEN
    nodes.kill(a)
    assert reply(nodes, call(b, JOIN)) is Reply.FULL and b.cluster_load.retries == 1


def test_without_redis_an_invitation_waits_and_a_pair_that_was_cut_off_heals(cluster, redis, call):
    a, b = cluster.relay(), cluster.relay()
    assert reply(cluster, sharer := call(a, SHARE)) is Reply.WAITING
    redis.kill()
    assert reply(cluster, call(b, JOIN)) is Reply.FULL
    assert all(paired(cluster, peer) for peer in [call(b, role, LONG_MAILBOX) for role in Role])
    apart = [call(a, SHARE, LONG_MAILBOX), call(b, JOIN, LONG_MAILBOX)]
    assert [reply(cluster, peer) for peer in apart] == [Reply.WAITING] * 2
    redis.start()
    [told] = cluster.wait(lambda: [peer for peer in apart if peer.seen])
    assert reply(cluster, told) is Reply.EXPIRED  # So it calls again, and is forwarded.
    cluster.meet()
    assert paired(cluster, call(b, JOIN)) and paired(cluster, sharer)


def test_an_introduction_cannot_be_forged_or_replayed(nodes, call):
    a, b = nodes.relay(), nodes.relay()
    node, who = b._member.others[a._member.id], Introduction("192.0.2.7", 0)

    def new(node=node):
        return introduce(node, Hello(SHARE, MAILBOX, bytes(16)), who, monotonic())

    good = new()
    assert reply(nodes, call(a, SHARE, data=good)) is Reply.WAITING
    forged = new(node._replace(secret=bytes(32)))
    changed = new().replace(b"192.0.2.7", b"192.0.2.8"), new().replace(b"314159", b"314158")
    for data in (good, forged, *changed):
        assert reply(nodes, call(a, SHARE, data=data)) is Reply.BAD_HELLO


@needs_linux
def test_a_forwarded_caller_counts_against_its_own_address(nodes, call):
    a, b = nodes.relay(per_address=1), nodes.relay()
    for number, box in enumerate(boxes := [os.urandom(16) for _ in range(3)]):
        assert reply(nodes, call(a, SHARE, box, f"127.0.1.{number + 1}")) is Reply.WAITING
    assert paired(nodes, call(b, JOIN, boxes[0], "127.0.2.1"))
    assert paired(nodes, call(b, JOIN, boxes[1], "127.0.2.2"))
    assert reply(nodes, call(b, JOIN, boxes[2], "127.0.2.2")) is Reply.ADDRESS_FULL
