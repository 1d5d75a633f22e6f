"""Clients that cannot redial, carried from one node to another; and TLS between nodes."""

import socket
from types import SimpleNamespace

import pytest

from support import RawPeer, frame, free_port, manager_of, needs_linux, shake
from support.servers import (
    A_PING,
    MenuPlayer,
    context_of,
    fallbacks_of,
    messages_in,
    metric,
    opening,
)
from tests.server.cluster.memory_directory import MemoryDirectory
from vgc_multiplayer import Code, Link
from vgc_multiplayer.clock import monotonic
from vgc_multiplayer.games import maze, pong
from vgc_multiplayer.netcode.protocol import PING, Can, Forward, Kind, Seated
from vgc_multiplayer.netcode.protocol.goodbye import make_goodbye, read_goodbye
from vgc_multiplayer.pipe.link import pool
from vgc_multiplayer.server.cluster import tunnel
from vgc_multiplayer.server.cluster.keys import game_of, room_key
from vgc_multiplayer.server.cluster.player import MAX_HELD
from vgc_multiplayer.server.cluster.router import NO_NODE
from vgc_multiplayer.service.cluster import tickets

SEATED = frame(Seated(2, *[0] * 8, b"", 0, 0).encode())[:11]
DEN = room_key(game_of(pong.RULES), "den")


@pytest.fixture
def raw(nodes, stack):
    """Open a socket to a node, write to it, and wait for a seat or a goodbye."""

    def raw(node, data, source="127.0.0.1"):
        sock = socket.create_connection(("127.0.0.1", node.port), source_address=(source, 0))
        peer = RawPeer.on_socket(sock)
        stack.callback(peer.close)
        peer.write(data)
        nodes.wait(lambda: SEATED in peer.seen or shake(0) in peer.seen)
        return peer

    return raw


def test_clients_that_cannot_redial_are_forwarded_with_no_lane(cluster):
    a, b = cluster.node(), cluster.node()
    host = cluster.join(a, room="den", name="host")
    bare = cluster.join_with_session(b, room="den", name="bare")
    cluster.together(host, bare)
    bare.say("hello")
    cluster.wait(lambda: host.session.chat)
    cluster.join(a, room="lair")
    console = cluster.join(b, room="lair", bridged=True)
    cluster.wait(lambda: console.session.figures.snapshots > 3)
    assert not console.session.figures.udp and b.cluster_load[2:5] == (0, 2, 2)
    assert a.load[:2] == (2, 4) and b.load[:2] == (0, 0)
    cluster.leave(console)  # Its goodbye gets through, so its seat is not kept.
    cluster.wait(lambda: a.load.players == 3 and b.cluster_load.forwarding == 1)
    assert not metric(a, "away_players") and not metric(b, "refusals_total")


def test_a_forwarded_client_hears_the_owners_refusal_and_its_kick(nodes):
    a, b = nodes.node(), nodes.node()
    nodes.join(a, room="den")
    console = nodes.join(b, room="den", bridged=True)
    assert nodes.join(b, room="den", bridged=True).ended.code is Code.FULL
    a.kick("den", 1, "cheating")
    assert nodes.wait(lambda: console.ended) == "kicked: cheating"
    assert console.ended.code is Code.KICKED
    nodes.wait(lambda: not b.cluster_load.forwarding and not metric(b, "connections"))


@pytest.mark.parametrize("fate", ["dies", "hangs"])
def test_a_forwarded_client_is_told_to_try_again_when_its_owner_goes(nodes, raw, monkeypatch, fate):
    a, b = nodes.node(), nodes.node()
    raw(a, opening(room="den"))
    peer = raw(b, opening(room="den"))
    if fate == "dies":
        nodes.kill(a)
    else:
        monkeypatch.setattr(a, "poll", lambda timeout: None)
        monkeypatch.setattr(tunnel, "SILENCE", 0.05)
    nodes.wait(lambda: make_goodbye(NO_NODE) in peer.seen)
    assert not b.cluster_load.forwarding


def test_a_forwarded_console_keeps_its_tunnel_while_its_player_is_in_the_menu(nodes, dial, clock):
    a, b = nodes.node(clock=clock), nodes.node(clock=clock)
    consoles = []

    def wait(condition, step=0.0):
        nodes.wait(lambda: ([each.turn() for each in consoles], clock.skip(step), condition())[-1])

    for node in (a, b):
        consoles.append(MenuPlayer(dial(node.port), maze.RULES, room="den"))
        wait(lambda: a.load.players == len(consoles))
    consoles[1].in_menu, until = True, clock() + 10
    wait(lambda: clock() > until, step=0.05)
    assert metric(a, "away_players") == 1 == b.cluster_load.forwarding
    consoles[1].in_menu = False
    wait(lambda: not metric(a, "away_players"))
    assert a.load.players == 2 and not metric(a, "drops_total")


def test_a_client_that_sends_too_much_while_its_room_is_found_may_try_again(
    nodes, raw, monkeypatch
):
    monkeypatch.setattr(MemoryDirectory, "claim", lambda *_, **__: None)
    peer = raw(nodes.node(), opening(room="den") + frame(A_PING) * (MAX_HELD + 1))
    reason = read_goodbye(*messages_in(peer, Kind.GOODBYE))
    assert reason.code is Code.TRY_AGAIN and "too much" in reason


def test_a_stranger_is_seated_where_it_dialled_if_the_other_node_is_gone(nodes, raw):
    a, b = nodes.node(), nodes.node()
    raw(a, opening())
    nodes.wait(lambda: nodes.keys_of(a))
    nodes.kill(a)
    assert SEATED in raw(b, opening()).seen and b.load.players == 1


def test_forwarding_cannot_be_forged_replayed_or_used_for_another_room(nodes, raw, caplog):
    a = nodes.node()
    node = nodes.card_of(a)

    def ticket(node=node, now=None):
        return tickets.issue(node, DEN + b"192.0.2.7", 1, now or monotonic())

    def gets_in(ticket, host="192.0.2.7", room="den"):
        data = opening(before=[Forward(ticket, DEN, host).encode()], room=room)
        return SEATED in raw(a, data).seen

    assert gets_in(good := ticket()) and "from 192.0.2.7 through 127.0.0.1" in caplog.text
    assert not gets_in(good)
    assert not gets_in(bytes(32)) and not gets_in(ticket(node._replace(secret=bytes(32))))
    assert not gets_in(ticket(), host="192.0.2.8") and not gets_in(ticket(), room="lair")
    assert not gets_in(ticket(now=monotonic() - 11))
    assert a.load.players == 1


@needs_linux
def test_a_forwarded_client_counts_against_its_own_address_and_not_the_nodes(nodes, raw):
    a, b = nodes.node(per_address=1), nodes.node()
    for number, room in enumerate("xyz"):
        raw(a, opening(room=room), f"127.0.1.{number + 1}")
    for number, room in enumerate("xy"):
        assert SEATED in raw(b, opening(room=room), f"127.0.2.{number + 1}").seen
    assert b"from one address" in raw(b, opening(room="z"), "127.0.2.1").seen
    joins, now = context_of(a).admission.joins, context_of(a).clock()
    assert sum(joins.allows("127.0.0.1", now) for _ in range(30)) == 20  # Its whole burst.


@needs_linux
def test_a_forwarded_client_may_rejoin_past_the_limit_but_take_no_new_seat(nodes, raw, stack):
    a, b = nodes.node(per_address=1), nodes.node()
    nodes.meet()
    raw(a, opening(room="den"), "127.0.1.1")
    raw(a, opening(room="lair"), "127.0.1.2")

    def join(room, token=b""):
        sock = socket.create_connection(("127.0.0.1", b.port), source_address=("127.0.2.1", 0))
        peer = RawPeer.on_socket(sock)
        stack.callback(peer.close)
        peer.write(opening(room=room, capabilities=Can.REJOIN, token=token))
        return peer

    first = join("den")
    nodes.wait(lambda: a.load.players == 3)
    token = Seated.decode(nodes.wait(lambda: messages_in(first, Kind.SEATED))[0]).token
    newcomer = join("lair")
    nodes.wait(lambda: b"from one address" in newcomer.seen)
    nodes.wait(lambda: metric(a, "connections") == 3)
    again = join("den", token)  # While the first connection still counts, as if it had gone dead.
    nodes.wait(lambda: token in again.seen and b"has rejoined" in first.seen)
    assert metric(a, "rejoins_total") == 1


@needs_linux
def test_a_burst_of_forwarded_clients_is_not_taken_for_one_address(nodes, raw, stack):
    a, b = nodes.node(per_address=1, joins=1), nodes.node()
    nodes.meet()
    for number, room in enumerate("wxyz"):
        raw(a, opening(room=room), f"127.0.1.{number + 1}")
    nodes.nodes.remove(a)  # So that they all reach it at once.
    peers = []
    for number, room in enumerate("wxyz"):
        source = f"127.0.2.{number + 1}", 0
        sock = stack.enter_context(socket.create_connection(("127.0.0.1", b.port), None, source))
        peers.append(RawPeer.on_socket(sock))
        peers[-1].write(opening(room=room))
    nodes.wait(lambda: len(b._coordinator.tunnels.pool.peers) == 4)
    nodes.nodes.append(a)
    nodes.wait(lambda: all(SEATED in peer.seen for peer in peers))
    # Whoever merely shares the node's address is held to its limits as before.
    assert [SEATED in raw(a, opening()).seen for _ in range(2)] == [True, False]


def test_neither_end_of_a_tunnel_can_fill_the_node_between(nodes, raw, monkeypatch):
    a, b = nodes.node(rate=10**9), nodes.node(rate=10**9)
    monkeypatch.setattr(tunnel, "SILENCE", 60)
    monkeypatch.setattr("vgc_multiplayer.server.players.players.Players.sweep", lambda *_: None)
    raw(a, opening(room="den"))
    peer = raw(b, opening(room="den"))
    [between] = context_of(b).pool.peers
    carried = between.partner
    [far] = [client for client in context_of(a).pool.peers if "through" in client.name]
    for sock in (carried.stream.channel.socket, peer.socket):
        for option in (socket.SO_SNDBUF, socket.SO_RCVBUF):
            sock.setsockopt(socket.SOL_SOCKET, option, 32768)

    def push_down():
        while not far.connection.outbox.pending:
            far.send(b"\xf0" * 4000)
        return between.connection.outbox.pending and carried.paused

    nodes.wait(push_down)
    assert between.connection.outbox.size < 3 * pool.READ_SIZE
    far.send(b"\xf0the end")
    nodes.wait(lambda: b"the end" in peer.seen)

    unsent = bytearray()

    def push_up():
        unsent.extend(b"" if unsent else frame(b"\xf0" * 4000) * 8)
        del unsent[: peer.offer(unsent)]
        b.poll(0.001)
        return between.paused

    nodes.nodes.remove(a)
    nodes.wait(push_up)
    nodes.nodes.append(a)
    assert carried.connection.outbox.size < 3 * pool.READ_SIZE
    unsent += frame(PING.pack(Kind.PING, 0x12345678))

    def finish():
        del unsent[: peer.offer(unsent)]
        b.poll(0.001)
        a.poll(0.001)
        return PING.pack(Kind.PONG, 0x12345678) in peer.seen

    nodes.wait(finish)


def test_neither_a_redirect_nor_forwarding_drops_tls(nodes, certificate, authority):
    own = authority.issue("own")
    a, b = nodes.node(tls=own), nodes.node(tls=certificate)
    nodes.scheme = "tls"
    for room, bridged in [("den", False), ("lair", True)]:
        nodes.together(nodes.join(a, room=room), nodes.join(b, room=room, bridged=bridged))
    assert b.cluster_load[2:4] == (1, 1)
    assert [client.tls.secured for client in context_of(a).pool.peers] == [True] * 4

    renewed = authority.issue("renewed")
    own.cert.write_bytes(renewed.cert.read_bytes())
    own.key.write_bytes(renewed.key.read_bytes())
    assert a.reload_certificate()
    nodes.together(nodes.join(a, room="new"), nodes.join(b, room="new", bridged=True))


def test_a_client_behind_a_bridge_to_tls_is_never_sent_around_it(nodes, certificate, stack):
    a, b = nodes.node(tls=certificate), nodes.node(tls=certificate)
    nodes.meet()
    nodes.scheme = "tls"
    host = nodes.join(a, room="den")
    bridge = SimpleNamespace(address=f"127.0.0.1:{free_port()}")
    near, far = Link(f"listen:{bridge.address}"), Link(f"tls:{b.address}")
    near.message_received, far.message_received = (early := []).append, near.send
    for link in (near, far):
        stack.callback(manager_of(link).abort)
    nodes.polled += [near, far]
    near.enable()
    nodes.scheme = "connect"
    guest = nodes.dial(bridge, room="den")
    nodes.wait(lambda: near.connected)
    far.enable()
    nodes.wait(lambda: far.connected)
    near.message_received = far.send
    for message in early:
        far.send(message)
    nodes.wait(lambda: guest.ended or len(host.session.names) == 2)
    assert not guest.ended and b.cluster_load[2:4] == (0, 1)
    nodes.wait(lambda: fallbacks_of(host) and guest.session.figures.snapshots > 3)
    assert not fallbacks_of(guest) and not guest.session.figures.udp


def test_a_node_with_another_certificate_than_it_published_is_told_nothing(
    nodes, certificate, monkeypatch, caplog
):
    monkeypatch.setattr("vgc_multiplayer.server.cluster.coordinator.pin_of", lambda der: bytes(32))
    a, b = nodes.node(tls=certificate), nodes.node(tls=certificate)
    nodes.scheme = "tls"
    nodes.join(a, room="den")
    console = nodes.dial(b, room="den", bridged=True)
    nodes.wait(lambda: console.status.code is Code.TRY_AGAIN)
    assert "not the one in the directory" in caplog.text and "through" not in caplog.text
    assert a.load.players == 1 and not b.cluster_load.forwards


def test_a_tls_node_and_a_clear_one_share_nothing(cluster, certificate):
    secure, clear = cluster.node(tls=certificate), cluster.node()
    cluster.join(clear, room="den")
    cluster.scheme = "tls"
    cluster.join(secure, room="den")
    assert [(node.load.rooms, node.cluster_load.nodes) for node in (secure, clear)] == [(1, 1)] * 2
