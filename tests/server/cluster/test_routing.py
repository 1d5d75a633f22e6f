"""Game servers in a cluster: where each client ends up."""

import dataclasses
from functools import partial

import pytest

from companion.traffic.room_query import RoomQuery
from support import needs_linux, run_python
from support.servers import fallbacks_of, guest_of, has_begun, lobby_of, metric, redial
from vgc_multiplayer import Code
from vgc_multiplayer.clock import monotonic
from vgc_multiplayer.games import maze, pong
from vgc_multiplayer.server import Server
from vgc_multiplayer.server.cluster.keys import game_of, room_key
from vgc_multiplayer.service.cluster import member, tickets


def rooms(*nodes):
    return [node.load.rooms for node in nodes]


LONE_SERVER = """
import sys
from vgc_multiplayer.client import Client
from vgc_multiplayer.clock import monotonic
from vgc_multiplayer.games import pong
from vgc_multiplayer.server import Server

with Server([pong.RULES], f"listen:{sys.argv[1]}") as server:
    player = Client(pong.RULES, f"connect:{sys.argv[1]}", room="den")
    while not server.load.players:
        player.update(pong.bot)
        server.poll(0.002)
    assert server.cluster_load == (True, 1, 0, 0, 0, 0)
    print(*sys.modules)
"""


def test_a_server_that_stands_alone_loads_no_cluster_code(port):
    loaded = run_python(LONE_SERVER, f"127.0.0.1:{port}").split()
    assert "vgc_multiplayer.server.server" in loaded
    assert not [name for name in loaded if "cluster" in name.split(".") or name == "redis"]


def test_a_friend_is_redirected_and_redis_never_sees_the_rooms_name(cluster, redis):
    a, b = cluster.node(), cluster.node()
    ann, bo = (cluster.join(node, room="open-sesame", name=node.address) for node in (a, b))
    cluster.together(ann, bo)
    cluster.wait(lambda: bo.session.figures.udp)
    assert rooms(a, b) == [1, 0] and b.cluster_load[:3] == (True, 2, 1)
    assert not metric(b, "refusals_total")
    assert cluster.join(b, room="open-sesame").ended.code is Code.FULL
    redis.call("CONFIG", "SET", "rdbcompression", "no")
    stored = [key + (redis.call("DUMP", key) or b"") for key in redis.call("KEYS", "*")]
    assert any(a.address.encode() in each for each in stored)
    assert not any(b"sesame" in each for each in stored)
    cluster.leave(ann)
    cluster.leave(bo)
    cluster.wait(lambda: not redis.call("HLEN", "vgc:1:clear:owners"))


def test_those_who_come_to_different_nodes_in_the_same_instant_meet(cluster):
    a, b = cluster.node(), cluster.node()
    names = ["", *"abcde"]
    pairs = [[cluster.dial(n, room=room, name=room + n.address) for n in (a, b)] for room in names]
    for pair in pairs:
        cluster.together(*pair)
    cluster.wait(lambda: sum(rooms(a, b)) == len(names))


def test_a_crowd_of_strangers_is_paired_off_with_nobody_refused(cluster):
    nodes = [cluster.node() for _ in range(3)]
    crowd = [cluster.dial(nodes[n % 3], udp=False) for n in range(14)]
    cluster.wait(lambda: all(p.session and len(p.session.names) == 2 for p in crowd))
    assert not any(player.ended for player in crowd)


@pytest.mark.parametrize("kind", ["redials", "bridged"])
def test_two_who_were_left_waiting_on_different_nodes_are_merged(nodes, kind):
    a, b = nodes.node(), nodes.node()

    def join(node):
        return nodes.join(node, name=node.address, bridged=kind == "bridged")

    staying, leaving = [], []
    for node in (a, b):
        staying.append(join(node))
        leaving.append(nodes.join(node))
        nodes.wait(lambda node=node: not nodes.keys_of(node))
    assert rooms(a, b) == [1, 1]
    for player in leaving:
        nodes.leave(player)
    nodes.together(*staying)
    sessions = [player.session for player in staying]
    nodes.wait(lambda: all(has_begun(session) for session in sessions))
    nodes.wait(lambda: sorted(rooms(a, b)) == [0, 1] and a.load.players + b.load.players == 2)
    goal = sessions[1].figures.snapshots + 25  # More than may go unconfirmed.
    nodes.wait(lambda: sessions[1].figures.snapshots > goal)
    assert sessions[1].figures.latency < 5 and not sessions[1].ended


def test_a_waiting_player_who_cannot_be_moved_is_joined_by_one_who_can(nodes):
    a, b = nodes.node(), nodes.node()
    bare, opponent = nodes.join_with_session(a, name="bare"), nodes.join(a)
    nodes.wait(lambda: not nodes.keys_of(a))
    movable = nodes.join(b, name="movable")
    nodes.wait(lambda: nodes.keys_of(b))
    nodes.leave(opponent)
    nodes.together(bare, movable)
    nodes.wait(lambda: rooms(a, b) == [1, 0])


def test_a_node_that_is_nearly_full_stops_gathering_strangers(nodes, monkeypatch):
    monkeypatch.setattr("vgc_multiplayer.server.cluster.router.RESERVE", 0.95)
    monkeypatch.setattr("vgc_multiplayer.server.cluster.matchmaker.RESERVE", 0.95)
    nearly_full = nodes.node(connections=10)
    first = nodes.join(nearly_full, name="first")
    nodes.wait(lambda: nodes.keys_of(nearly_full))
    empty = nodes.node()
    nodes.wait(lambda: not nodes.keys_of(nearly_full))
    nodes.together(first, nodes.dial(empty, name="second"))
    nodes.wait(lambda: rooms(nearly_full, empty) == [0, 1])


def test_a_stranger_whose_seat_was_taken_on_the_way_gets_a_new_room_there(nodes):
    a, b = nodes.node(), nodes.node()
    nodes.join(a)
    nodes.wait(lambda: nodes.keys_of(a))
    late = nodes.dial(b)
    nodes.wait(lambda: b.cluster_load.redirects)
    nodes.players.remove(late)
    nodes.join(a)
    nodes.players.append(late)
    nodes.wait(lambda: late.session and late.session.state)
    assert rooms(a, b) == [2, 0] and not a.cluster_load.redirects


def test_new_rooms_go_where_there_is_space(nodes):
    a, b = nodes.node(rooms=1), nodes.node(rooms=2)
    for name in "xyz":
        nodes.meet()
        assert not nodes.join(a, room=name).ended
    nodes.meet()
    assert rooms(a, b) == [1, 2] and nodes.join(a, room="more").ended.code is Code.FULL
    assert not nodes.join(a, room="z").ended


def test_a_node_that_is_nearly_out_of_connections_passes_new_rooms_to_any_that_is_not(nodes):
    b = nodes.node(rooms=20)
    for number in range(19):
        lobby_of(b).room_for(pong.RULES, str(number), monotonic())
    a = nodes.node(connections=2)
    nodes.join(a, room="x")
    nodes.meet()
    assert not nodes.join(a, room="y").ended and rooms(a, b) == [1, 20]


def test_a_node_that_is_much_fuller_than_another_passes_new_rooms_on(nodes):
    a, b = nodes.node(rooms=8), nodes.node(rooms=8)
    for name in "wxyz":
        nodes.meet()
        nodes.join(a, room=name)
    assert rooms(a, b) == [2, 2]


def test_a_draining_node_sends_newcomers_elsewhere(nodes):
    a, b = nodes.node(), nodes.node()
    nodes.meet()
    playing = [nodes.join(a, room="ours") for _ in range(2)]
    a.drain()
    nodes.wait(lambda: nodes.card_of(a).fill == 1)
    for options in ({}, {"room": "den"}, {"room": "lair", "bridged": True}):
        assert not nodes.join(a, **options).ended
    assert rooms(a, b) == [1, 3]
    for player in playing:
        nodes.leave(player)
    nodes.wait(lambda: not a.load.rooms)
    assert not a.drained  # It still carries a player.


@pytest.mark.parametrize("bridged", [False, True])
def test_a_draining_node_lets_a_friend_into_a_private_room_while_it_has_a_seat(nodes, bridged):
    rules = dataclasses.replace(maze.RULES, players=3)
    a, b = nodes.node(rules), nodes.node(rules)
    join = partial(nodes.join, game=maze, rules=rules, room="den", bridged=bridged)
    host = join(a)
    a.drain()
    nodes.meet()
    nodes.together(host, join(a), join(b))
    late = nodes.dial(b, maze, rules=rules, room="den")
    nodes.wait(lambda: late.status.code is Code.TRY_AGAIN)
    assert rooms(a, b) == [1, 0]


@pytest.mark.parametrize("bridged", [False, True])
def test_friends_who_spell_their_room_differently_meet_across_nodes(nodes, bridged):
    a, b = nodes.node(), nodes.node()
    first = nodes.join(a, room="Zo\u00eb's Den")
    nodes.together(first, nodes.join(b, room="zoe\u0308\u2019s  den", bridged=bridged))


@pytest.mark.parametrize("bridged", [False, True])
def test_a_kick_outlasts_a_restart_of_the_client_at_any_node(nodes, bridged):
    a, b = nodes.node(), nodes.node()
    for name in ("ada", "pest"):
        nodes.join(a, maze, room="den", name=name)
    assert a.kick("den", 1)
    for node in (a, b):
        again = nodes.join(node, maze, room="den", name="pest", bridged=bridged)
        assert again.ended.code is Code.KICKED


@needs_linux
def test_silent_sockets_do_not_make_a_node_look_full(nodes, dial):
    a, _ = nodes.node(connections=20), nodes.node()
    silent = [dial(a.port) for _ in range(20)]
    nodes.wait(lambda: all(peer.seen for peer in silent))
    nodes.meet()
    assert nodes.card_of(a).fill == 0


def test_nodes_may_serve_different_games_and_versions(nodes):
    newer = dataclasses.replace(pong.RULES, version=2)
    a, b = nodes.node(pong.RULES), nodes.node(newer, maze.RULES)
    nodes.meet()
    nodes.join(b, room="den")
    nodes.join(a, rules=newer, room="den", bridged=True)
    nodes.join(a, maze)
    assert rooms(a, b) == [1, 2]
    unknown = nodes.join(a, rules=dataclasses.replace(pong.RULES, version=3))
    assert unknown.ended.code is Code.MISMATCH


@pytest.mark.parametrize("bridged", [False, True])
def test_a_token_finds_its_seat_from_any_node_even_with_redis_down(cluster, redis, stack, bridged):
    a, b, c = cluster.node(), cluster.node(), cluster.node()
    cluster.join(a, maze, room="den")
    player = cluster.join(b, maze, room="den", bridged=bridged)
    session = player.session
    cluster.meet()
    redis.kill()
    cluster.wait(lambda: not any(node.cluster_load.directory_up for node in (a, b, c)))
    stack.callback(redial(player, f"connect:{c.address}").abort)
    cluster.wait(lambda: metric(a, "rejoins_total") and player.status.code is Code.CONNECTED)
    assert player.session is session and rooms(a, b, c) == [1, 0, 0]


def test_without_redis_matches_go_on_and_only_a_new_private_room_waits(cluster, redis, caplog):
    a, b = cluster.node(), cluster.node()
    host = cluster.join(a, maze, room="den")
    redis.kill()
    friend = cluster.dial(b, maze, room="den")
    cluster.wait(lambda: friend.status.code is Code.TRY_AGAIN)
    assert b.cluster_load.retries
    neighbour = cluster.join(a, maze, room="den")
    strangers = [cluster.join(node, name=node.address) for node in (a, b)]
    cluster.wait(lambda: caplog.text.count("the directory is down") == 2)

    # The room's node is the last to come back, and the room must not be made again meanwhile.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("vgc_multiplayer.service.cluster.redis_directory.SETTLE_TIME", 60)
        patch.setattr(a._member, "advance", lambda now: None)
        cluster.wait(lambda: not a._member._beating)
        redis.start()
        cluster.wait(lambda: any(q.ask_again_at < q.give_up_at for q in b._member._questions))
        assert not lobby_of(b).find("den")
    cluster.together(host, neighbour, friend)
    redis.call("DEL", "vgc:1:clear:settling")
    cluster.together(*strangers)
    assert caplog.text.count("the directory is back") == 2


@pytest.mark.parametrize("first_comes", ["before", "during"])
def test_strangers_whom_an_outage_splits_are_brought_together(
    cluster, redis, monkeypatch, first_comes
):
    a, b = cluster.node(), cluster.node()
    if first_comes == "during":
        redis.kill()
    first = [cluster.join(a, maze, name=name) for name in "pq"]
    sessions = [player.session for player in first]
    redis.kill()
    cluster.wait(lambda: not (a.cluster_load.directory_up or b.cluster_load.directory_up))
    others = cluster.join(b, maze, name="r"), cluster.join(b, maze, name="s", bridged=True)
    assert rooms(a, b) == [1, 1]
    with monkeypatch.context() as patch:  # Both nodes register again before either takes a key.
        patch.setattr("vgc_multiplayer.service.cluster.redis_directory.SETTLE_TIME", 60)
        redis.start()
        cluster.wait(lambda: a.cluster_load.directory_up and b.cluster_load.directory_up)
    redis.call("DEL", "vgc:1:clear:settling")
    cluster.together(*first, *others)
    if first_comes == "before":  # Those who were playing already are left in peace.
        assert rooms(a, b) == [1, 0] and [player.session for player in first] == sessions


def test_a_dead_nodes_players_meet_again_at_a_fallback(cluster, redis, monkeypatch):
    a = cluster.node()
    pair = [cluster.join(a, room="den", name=name) for name in "xy"]
    others = cluster.node(), cluster.node()  # They came later, so the fallbacks must be sent again.
    cluster.wait(lambda: all(len(fallbacks_of(player)) == 2 for player in pair))
    dead = cluster.card_of(a)
    cluster.kill(a)
    monkeypatch.setattr("vgc_multiplayer.client.client._DIAL_PATIENCE", 0.05)
    cluster.wait(lambda: sum(node.cluster_load.redirects for node in others) > 10)  # In vain.
    redis.call("ZADD", "vgc:1:clear:alive", 0, dead.id)  # Its last heartbeat is long past.
    cluster.wait(lambda: sorted(node.load.players for node in others) == [0, 2])
    cluster.together(*pair)
    assert not any(player.ended for player in pair)


def test_nobody_is_sent_to_a_node_that_has_gone_quiet(nodes, monkeypatch):
    a, b = nodes.node(), nodes.node()
    for options in ({"room": "den"}, {}):
        nodes.join(a, **options)
    nodes.wait(lambda: len(nodes.keys_of(a)) == 2)
    monkeypatch.setattr(member, "QUIET_AFTER", 0.05)
    nodes.nodes.remove(a)
    nodes.wait(lambda: not b._member.nodes_with_space(game_of(pong.RULES)))
    friend = nodes.dial(b, room="den")
    nodes.wait(lambda: friend.status.code is Code.TRY_AGAIN)
    nodes.join(b)
    nodes.nodes.append(a)
    assert rooms(b) == [1] and not b.cluster_load.redirects


def test_a_ticket_seats_its_bearer_once_and_a_copy_counts_for_nothing(nodes):
    a, b = nodes.node(rooms=4), nodes.node()
    nodes.join(a, room="filler")
    nodes.meet()
    key, node = room_key(game_of(pong.RULES), "den"), nodes.card_of(a)
    ticket = tickets.issue(node, key, 1, node.heard_at)

    def rooms_after(room):
        player = nodes.dial(a, room=room)
        guest_of(player).ticket = ticket
        nodes.wait(lambda: player.session and player.session.state)
        found = rooms(a, b)
        nodes.leave(player)
        # Until a node has released the name, the next player is rightly sent to that node.
        nodes.wait(lambda: rooms(a, b) == [1, 0] and key not in nodes.table.owners)
        return found

    assert [rooms_after(room) for room in ("lair", "den", "den")] == [[1, 1], [2, 0], [1, 1]]


def test_any_node_lists_every_public_room_and_leads_to_the_one_chosen(nodes):
    a, b = nodes.node(maze.RULES), nodes.node(pong.RULES)
    first, _ = nodes.join(a, maze), nodes.join(a, maze, room="den")
    nodes.meet()
    query = RoomQuery(f"connect:{b.address}", "maze")
    nodes.wait(lambda: query.poll() or query.outcome)
    query.close()
    [room] = query.outcome.rooms
    second = nodes.dial(b, maze, listed_room=room.id)
    nodes.together(first, second)


def test_a_cluster_shows_in_the_figures(nodes):
    a, _ = nodes.node(), nodes.node()
    nodes.meet()
    pytest.importorskip("prometheus_client")
    values = {metric.name: metric.samples[0].value for metric in a.collect()}
    assert (values["vgc_directory_up"], values["vgc_cluster_nodes"]) == (1, 2)
    assert "vgc_directory_up" not in {metric.name for metric in Server([pong.RULES]).collect()}
