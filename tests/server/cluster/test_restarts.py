"""Nodes that come back, and views that are out of date."""

import gc
import weakref
from functools import partial

import pytest

from support.servers import lobby_of
from tests.server.cluster.memory_directory import MemoryDirectory
from vgc_multiplayer import Code
from vgc_multiplayer.clock import monotonic
from vgc_multiplayer.games import maze, pong
from vgc_multiplayer.relay import Relay
from vgc_multiplayer.server import Server
from vgc_multiplayer.server.cluster.keys import game_of, room_key
from vgc_multiplayer.server.cluster.player import ClusterPlayer
from vgc_multiplayer.service.cluster.node import Node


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
    card = nodes.card_of(old)
    nodes.kill(old)
    new = start_as(nodes, old.address, server)
    friend = nodes.dial(new, maze, room="den")
    nodes.wait(lambda: friend.ended or friend.status.code is Code.TRY_AGAIN)
    assert not (new.cluster_load.redirects or friend.ended or returning.ended)

    del nodes.table.nodes[card.id]  # As when it has been silent for long enough.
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
        unanswered = []
        patch.setattr(MemoryDirectory, "claim", lambda *_, **__: unanswered.append(True))
        lobby_of(node).room_for(pong.RULES, "", 1e12)
        nodes.wait(lambda: unanswered)
        node.close()
    node.start()
    nodes.wait(lambda: nodes.keys_of(node))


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
    held, on_request = [], ClusterPlayer.on_join_request

    def hold_at_stopping(player, request, now):  # So that it has no fallbacks yet.
        at_stopping = player.context.lobby is lobby_of(stopping)
        held.append(request) if at_stopping else on_request(player, request, now)

    monkeypatch.setattr(ClusterPlayer, "on_join_request", hold_at_stopping)
    friend = nodes.dial(dialled, maze, room="den", bridged=bridged)
    nodes.wait(lambda: held)
    nodes.leave(nodes.players[0])
    nodes.nodes.remove(stopping)
    stopping.close()
    nodes.wait(lambda: friend.ended or dialled.load.players)
    assert not friend.ended


def test_a_room_whose_name_was_taken_gets_newcomers_only_once_it_has_the_name_back(nodes, caplog):
    a, b = nodes.node(), nodes.node()
    nodes.join_with_session(a, maze, room="den")  # Who cannot be moved.
    with nodes.out_of_touch(a):
        usurper = nodes.join(b, maze, room="den")
    nodes.wait(lambda: "took a private room's name" in caplog.text)
    friend = nodes.join(a, maze, room="den")
    assert (a.load.players, b.load.players) == (1, 2)

    for player in (usurper, friend):
        nodes.leave(player)
    nodes.wait(lambda: not nodes.keys_of(b))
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
    with nodes.out_of_touch(a):
        return a, b, first, join(b)


@pytest.mark.parametrize("kind", ["redials", "bridged"])
def test_friends_left_waiting_in_two_rooms_of_one_name_are_brought_together(nodes, kind):
    join = partial(nodes.join, bridged=kind == "bridged")
    a, b, first, second = share_a_name(nodes, partial(join, room="den"))
    nodes.wait(lambda: b.load.players == 2)
    nodes.together(first, second)
    assert a.load.rooms == 0


@pytest.mark.parametrize("room", ["", "den"])
def test_players_of_an_endless_game_whose_node_was_out_of_touch_join_the_others(nodes, room):
    def join(node):
        player = nodes.join(node, maze, room=room, name=node.address)
        nodes.wait(lambda: nodes.keys_of(node))
        return player

    a, b, first, second = share_a_name(nodes, join)
    nodes.together(first, second)
    assert (a.load.rooms, b.load.rooms) == (0, 1)


def test_a_node_does_not_start_beside_one_that_makes_other_keys(nodes, caplog):
    running = nodes.node()
    released = Node(b"older!", "127.0.0.1:1", bytes(32), 0.0)
    MemoryDirectory(nodes.table).open(released)
    with pytest.raises(OSError, match=r"127\.0\.0\.1:1 runs a version .* database of its own"):
        nodes.node()
    nodes.wait(lambda: "cannot share rooms" in caplog.text)
    assert len(nodes.table.nodes) == 2 and not nodes.join(running).ended


def test_a_match_whose_name_was_taken_goes_on_and_takes_it_back_unasked(nodes, caplog):
    def join_as_pair(node):
        return [nodes.join(node, room="den") for _ in range(2)]

    a, b, older, newer = share_a_name(nodes, join_as_pair)
    nodes.wait(lambda: "took a private room's name" in caplog.text)
    for player in newer:
        nodes.leave(player)
    nodes.wait(lambda: nodes.keys_of(a))
    assert (a.load.players, b.load.players) == (2, 0)
    nodes.leave(older[1])
    nodes.together(older[0], nodes.join(b, room="den"))
    assert (a.load.players, b.load.players) == (2, 0)


def test_a_claim_may_be_the_first_to_show_that_another_node_has_taken_a_key(cluster, redis):
    a, b = cluster.node(), cluster.node()
    first, key = cluster.join(a, maze, name="first"), room_key(game_of(maze.RULES), "")
    redis.call(
        "HSET", "vgc:1:clear:owners", key, cluster.card_of(b).id
    )  # No heartbeat reports this.
    cluster.nodes.remove(a)
    second = cluster.join(b, maze, name="second")
    cluster.nodes.append(a)
    cluster.together(first, second)


def test_rooms_that_close_during_an_outage_are_not_kept_until_its_end(cluster, redis):
    node = cluster.node()
    redis.kill()
    cluster.wait(lambda: not node.cluster_load.directory_up)
    player = cluster.join(node)
    state = weakref.ref(lobby_of(node).rooms[1].state)
    cluster.leave(player)
    cluster.wait(lambda: not node.load.rooms)
    cluster.join(node)  # The watchdog refers to whichever room ran last.
    cluster.wait(lambda: (gc.collect(), state() is None)[-1])


def test_nodes_meet_whatever_time_their_clocks_began_at(cluster):
    a, b = (cluster.node(clock=lambda: monotonic() + 10**6) for _ in range(2))
    cluster.together(*(cluster.join(node, room="den", name=node.address) for node in (a, b)))
