"""Whatever a client or another node sends, only the one client suffers."""

import contextlib
import random
import socket

import pytest

from support import RawPeer, frame, shake
from support.servers import A_PING, messages_in, metric, opening
from tests.server import fuzz
from tests.server.cluster.memory_directory import MemoryDirectory
from vgc_multiplayer.clock import monotonic
from vgc_multiplayer.netcode.protocol import Forward, Kind
from vgc_multiplayer.server.cluster.keys import KEY_VERSION, game_of, room_key
from vgc_multiplayer.server.cluster.router import JoinRouter
from vgc_multiplayer.server.cluster.tunnel import Tunnel
from vgc_multiplayer.service.cluster import tickets
from vgc_multiplayer.service.cluster.node import Node

SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 4))]
SHARED = room_key(game_of(fuzz.RULES), "shared")
HOSTS = (
    "192.0.2.7",
    "::1",
    "::ffff:1.2.3.4",
    "fe80::1%\x1b[2J",
    "1.2.3.4%:",
    "1.2",
    "",
    "\u00e9",
    ":",
)


def assert_unharmed(nodes, players, caplog):
    """Wait until only these players are left, and still hear from their rooms."""
    goals = {player: player.session.figures.snapshots + 3 for player in players}
    nodes.wait(lambda: all(p.session.figures.snapshots > goal for p, goal in goals.items()))
    nodes.wait(lambda: sum(node.load.players for node in nodes.nodes) == len(players))
    assert not any(metric(node, "drops_total", code="rules_failed") for node in nodes.nodes)
    assert not [record for record in caplog.records if record.exc_info]


@pytest.mark.parametrize("seed", SEEDS)
def test_no_message_harms_a_node_that_seats_or_forwards_its_sender(nodes, caplog, seed):
    a, b = (nodes.node(fuzz.RULES, joins=10**6) for _ in range(2))
    bystanders = [nodes.join(node, fuzz, room="shared", bridged=True) for node in (a, b)]
    dice = random.Random(seed)

    def introduce(port):
        host, card = dice.choice(HOSTS), nodes.card_of(a if port == a.port else b)
        ticket = tickets.issue(card, SHARED + host.encode(), dice.choice([1, 3, 255]), monotonic())
        return Forward(ticket, SHARED, host).encode()

    fuzz.Fuzzer(dice, [a.port, b.port, b.port], nodes.turn, introduce).run(20 if seed else 2)
    assert_unharmed(nodes, bystanders, caplog)
    nodes.wait(lambda: a.cluster_load.forwarding + b.cluster_load.forwarding == 1)
    assert b.cluster_load.forwards > 2 and "\x1b" not in caplog.text + "".join(caplog.messages)


@pytest.mark.parametrize("seed", SEEDS)
def test_nothing_that_comes_down_a_tunnel_harms_the_node_between(nodes, stack, caplog, seed):
    node, dice = nodes.node(fuzz.RULES, joins=10**6), random.Random(seed)
    bystander, fuzzer = nodes.join(node, fuzz), fuzz.Fuzzer(dice, [], None)
    listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    listener.setblocking(False)
    address, liar = f"127.0.0.1:{listener.getsockname()[1]}", MemoryDirectory(nodes.table)
    card = Node(b"a liar", address, bytes(32), 0.0, key_version=KEY_VERSION)
    liar.open(card)
    liar.claim(SHARED, lambda owner: None)

    def accept():
        with contextlib.suppress(BlockingIOError):
            return RawPeer.on_socket(listener.accept()[0])

    for kind in [*Kind, 200] * (10 if seed else 1):
        with socket.create_connection(("127.0.0.1", node.port)) as sock:
            (client := RawPeer.on_socket(sock)).write(opening(fuzz.RULES, room="shared"))
            with contextlib.closing(nodes.wait(accept)) as far:
                start = dice.choice([shake(1)] * 6 + [b"", shake(0)])
                ending = dice.choice([b"", shake(0) + shake(1), b"no frame"])
                far.write(start + b"".join(frame(fuzzer.message(kind)) for _ in range(4)) + ending)
                for _ in range(3):
                    nodes.turn()
            nodes.wait(client.has_ended)
            assert messages_in(client, Kind.GOODBYE)
    assert_unharmed(nodes, [bystander], caplog)
    assert node.cluster_load.forwards > 10 and not node.cluster_load.forwarding


@pytest.mark.parametrize("where", ["decision", "tunnel"])
def test_an_exception_on_the_way_to_a_room_drops_that_client_alone(
    cluster, dial, monkeypatch, caplog, where
):
    a, b = cluster.node(fuzz.RULES), cluster.node(fuzz.RULES)
    players = [cluster.join(node, fuzz, room="shared", bridged=True) for node in (a, b)]
    decide, on_message = JoinRouter.decide, Tunnel.on_message

    def faulty_decide(router, request, now):  # Once Redis has answered, so outside any read.
        return 1 / 0 if request.room_owner else decide(router, request, now)

    def faulty_on_message(tunnel, message, now):
        return (
            1 / 0
            if message[0] == Kind.PONG and message[1:] == A_PING[1:]
            else on_message(tunnel, message, now)
        )

    if where == "decision":
        monkeypatch.setattr(JoinRouter, "decide", faulty_decide)
    else:
        monkeypatch.setattr(Tunnel, "on_message", faulty_on_message)
    (culprit := dial(b.port)).write(opening(fuzz.RULES, room="shared") + frame(A_PING))
    cluster.wait(culprit.has_ended)
    assert messages_in(culprit, Kind.GOODBYE) and "ZeroDivisionError" in caplog.text
    caplog.clear()
    assert_unharmed(cluster, players, caplog)
