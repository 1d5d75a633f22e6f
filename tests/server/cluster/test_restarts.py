"""Nodes that come back, and views that are out of date."""

from functools import partial

import pytest

from vgc_multiplayer import Code
from vgc_multiplayer.games import maze, pong
from vgc_multiplayer.relay import Relay
from vgc_multiplayer.server import Server
from vgc_multiplayer.service.cluster.directory import MemoryDirectory


def start_as(nodes, address, make, endpoint=None):
    node = make(endpoint or f"listen:{address}", cluster=nodes.url, advertise=address)
    node.address = address
    node.start()
    nodes.nodes.append(node)
    return node


def server(endpoint, **options):
    return Server([pong.RULES, maze.RULES], endpoint, **options)


def test_a_restarted_node_sends_nobody_to_its_former_self(nodes, caplog):
    old = nodes.node()
    returning = nodes.join(old, maze, room="den")
    nodes.kill(old)
    new = start_as(nodes, old.address, server)
    friend = nodes.dial(new, maze, room="den")
    nodes.wait(lambda: friend.ended or friend.status.code is Code.TRY_AGAIN)
    assert not (new.cluster_load.redirects or friend.ended or returning.ended)

    MemoryDirectory.close(old._member._directory)  # As when it has been silent for long enough.
    nodes.together(returning, friend)
    assert "advertises" not in caplog.text


@pytest.mark.parametrize("make", [server, Relay])
def test_two_nodes_that_advertise_one_address_say_so_once_each(nodes, caplog, port, make):
    first = nodes.relay() if make is Relay else nodes.node()
    start_as(nodes, first.address, make, f"listen:127.0.0.1:{port}")
    for _ in range(3):
        nodes.meet()
    assert caplog.text.count(f"another node also advertises {first.address}") == 2


def test_a_node_that_is_started_again_still_gathers_strangers(nodes):
    node = nodes.node()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(node._member._directory, "claim", lambda *_, **__: None)
        node._lobby._new_room(pong.RULES, "", 1e12)
        nodes.wait(lambda: node._member._questions)
        node.close()
    node.start()
    nodes.wait(lambda: node._member._held)


def test_without_redis_a_node_with_space_keeps_strangers_from_a_node_that_may_be_dead(
    cluster, redis
):
    full, empty = cluster.node(rooms=4), cluster.node()
    cluster.join(full, maze, room="filler")
    cluster.meet()
    redis.kill()
    cluster.wait(lambda: not full.cluster_load.directory_up)
    cluster.kill(empty)
    cluster.dial(full)
    cluster.wait(lambda: full.cluster_load.redirects or full.load.rooms == 2)
    assert not full.cluster_load.redirects


@pytest.mark.parametrize("bridged", [False, True])
def test_a_client_is_seated_where_it_dialled_if_its_rooms_node_stops(nodes, monkeypatch, bridged):
    monkeypatch.setattr("vgc_multiplayer.server.server.CLOSE_TIMEOUT", 0)
    dialled, stopping = nodes.node(), nodes.node()
    nodes.join(stopping, maze, room="den")
    held = []
    stopping._router.route = lambda visit, now: held.append(visit)  # So it has no fallbacks yet.
    friend = nodes.dial(dialled, maze, room="den", bridged=bridged)
    nodes.wait(lambda: held)
    nodes.leave(nodes.players[0])
    nodes.nodes.remove(stopping)
    stopping.close()
    nodes.wait(lambda: friend.ended or dialled.load.players)
    assert not friend.ended


def test_a_room_whose_name_was_taken_gets_newcomers_only_once_it_has_the_name_back(nodes, caplog):
    a, b = nodes.node(), nodes.node()
    nodes.join(a, maze, room="den")
    del a._member._directory._table.nodes[a._member.id]  # As after a long stall.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(a._member, "advance", lambda now: None)
        usurper = nodes.join(b, maze, room="den")
    nodes.wait(lambda: "took a private room's name" in caplog.text)
    friend = nodes.join(a, maze, room="den")
    assert (a.load.players, b.load.players) == (1, 2)

    for player in (usurper, friend):
        nodes.leave(player)
    nodes.wait(lambda: not b._member._held)
    nodes.meet()
    for node in (a, b):
        nodes.join(node, maze, room="den")
    assert (a.load.players, b.load.players) == (3, 0)


def test_a_client_that_is_sent_on_never_says_that_multiplayer_is_off(nodes):
    a, b = nodes.node(), nodes.node()
    nodes.join(a, room="den")
    friend, seen = nodes.dial(b, room="den"), set()
    nodes.players.remove(friend)

    def seated():
        friend.poll()
        seen.add(str(friend.status))
        return a.load.players == 2

    nodes.wait(seated)
    nodes.players.append(friend)
    assert not [status for status in seen if "is off" in status]


def share_a_name(nodes, join):
    """Two nodes, each with a player in a room of one name. The second has it in the directory."""
    a, b = nodes.node(), nodes.node()
    first = join(a)
    del a._member._directory._table.nodes[a._member.id]  # As after a long stall.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(a._member, "advance", lambda now: None)
        return a, b, first, join(b)


@pytest.mark.parametrize("kind", ["redials", "bridged", "protocol 1"])
def test_friends_left_waiting_in_two_rooms_of_one_name_are_brought_together(nodes, kind):
    join = partial(nodes.join, bridged=kind == "bridged")
    join = nodes.join_in_protocol_1 if kind == "protocol 1" else join
    a, b, first, second = share_a_name(nodes, partial(join, room="den"))
    nodes.wait(lambda: b.load.players == 2)
    nodes.together(first, second)
    assert a.load.rooms == 0


def test_a_match_whose_name_was_taken_goes_on_and_takes_it_back_unasked(nodes, caplog):
    a, b, first, second = share_a_name(nodes, partial(nodes.join, game=maze, room="den"))
    nodes.wait(lambda: "took a private room's name" in caplog.text)
    nodes.leave(second)
    nodes.wait(lambda: all(map(a._member.holds, a._router._private)))
    nodes.meet()
    nodes.together(first, nodes.join(b, maze, room="den"))
    assert (a.load.players, b.load.players) == (2, 0)
