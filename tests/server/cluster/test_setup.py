"""Tickets, and a cluster's arguments."""

import pytest

from support import free_port, run_vgc
from vgc_multiplayer.games import pong
from vgc_multiplayer.relay import Relay
from vgc_multiplayer.server import Server
from vgc_multiplayer.service.cluster import tickets
from vgc_multiplayer.service.cluster.node import Node

NODE = Node(bytes(6), "x:1", b"k" * 32, clock=50.0, heard_at=7000.0)


def test_a_ticket_works_once_for_its_room_at_its_node():
    checker, ticket = tickets.TicketChecker(NODE.secret), tickets.issue(NODE, b"den", 2, 7000.0)
    assert len(ticket) == 32 and ticket != tickets.issue(NODE, b"den", 2, 7000.0)
    assert not checker.take(ticket, b"lair", 50.0)
    assert not tickets.TicketChecker(b"j" * 32).take(ticket, b"den", 50.0)
    for index in range(32):
        changed = bytearray(ticket)
        changed[index] ^= 1
        assert not checker.take(bytes(changed), b"den", 50.0)
    assert [checker.take(ticket, b"den", clock) for clock in (50.0, 50.0, 59.0, 99.0)] == [
        2,
        0,
        0,
        0,
    ]


@pytest.mark.parametrize("clock", [0.0, 50.0, 2**32 / 10 - 3605])
def test_a_ticket_expires_by_its_nodes_clock_however_old_the_view(clock):
    checker, node = tickets.TicketChecker(NODE.secret), NODE._replace(clock=clock)
    early, late = (tickets.issue(node, b"", 1, node.heard_at + 3600) for _ in range(2))
    assert checker.take(early, b"", clock + 3609) and not checker.take(late, b"", clock + 3611)


def test_spent_tickets_are_bounded_and_forgotten(monkeypatch):
    monkeypatch.setattr(tickets, "MAX_SPENT", 3)
    checker = tickets.TicketChecker(NODE.secret)

    def take(later):
        return checker.take(tickets.issue(NODE, b"", 1, 7000.0 + later), b"", 50.0 + later)

    assert [take(0) for _ in range(4)] == [1, 1, 1, 0] and take(21)


@pytest.mark.parametrize("make", [Relay, lambda **options: Server([pong.RULES], **options)])
@pytest.mark.parametrize(
    ("cluster", "advertise", "words"),
    [
        ("redis://x", None, "--cluster needs --advertise"),
        (None, "x:1", "only for a node"),
        ("redis://x", "0.0.0.0:1", "nobody can dial"),
        ("redis://x", "x:port", "a port is a number"),
        ("redis://x", "tls:x:1", "nothing before it"),
        ("redis://x", "tcp://x", "nothing before it"),
        ("redis://x", "", "no host name"),
    ],
)
def test_cluster_and_advertise_go_together(make, cluster, advertise, words):
    with pytest.raises(ValueError, match=words):
        make(cluster=cluster, advertise=advertise)


def test_without_the_extra_a_cluster_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr("vgc_multiplayer.extras.find_spec", lambda name: None)
    with pytest.raises(ImportError, match=r"server extra: .* pip install .*redis"):
        Relay(cluster="redis://x", advertise="x")


def test_a_node_that_cannot_reach_redis_frees_its_port(port):
    pytest.importorskip("redis")
    options = {"cluster": f"redis://127.0.0.1:{free_port()}", "advertise": "127.0.0.1"}
    endpoint = f"listen:127.0.0.1:{port}"
    for node in (Server([pong.RULES], endpoint, **options), Relay(endpoint, **options)) * 2:
        with pytest.raises(OSError, match=r"cannot use Redis at 127\.0\.0\.1"):
            node.start()
        node.close()


def test_the_command_says_in_one_line_that_redis_is_not_there(port):
    pytest.importorskip("redis")
    url = f"redis://:hunter2@127.0.0.1:{free_port()}"
    done = run_vgc(
        "relay", f"listen:127.0.0.1:{port}", "--cluster", url, "--advertise", "127.0.0.1"
    )
    assert done.returncode == 1 and "cannot use Redis" in done.stderr
    assert "hunter2" not in done.stderr and len(done.stderr.splitlines()) == 1
