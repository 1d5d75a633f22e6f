"""The list of rooms, over many nodes."""

import pytest

from support.servers import lobby_of
from vgc_multiplayer.games import maze, pong
from vgc_multiplayer.netcode.protocol import ListedRoom, Rooms
from vgc_multiplayer.netcode.protocol.listing import read_answer
from vgc_multiplayer.server.cluster import shared_rooms
from vgc_multiplayer.service.cluster import member
from vgc_multiplayer.service.cluster.node import MAX_GAMES, MAX_LISTING


def test_every_node_is_listed_and_rooms_that_are_not_shown_are_counted(cluster, monkeypatch):
    monkeypatch.setattr("vgc_multiplayer.server.rooms.lobby._LISTING_LIFE", 0)
    monkeypatch.setattr(shared_rooms, "ROOMS_IN_A_VIEW", 2 * 19)
    monkeypatch.setattr(member, "BEAT_INTERVAL", 0.3)
    nodes = [cluster.node(pong.RULES) for _ in range(20)]
    for node in nodes:
        for name in ("", "", "", "password"):
            lobby_of(node)._new_room(pong.RULES, name, 1e12)  # So that none is ever due.

    def listed():
        answer = read_answer(lobby_of(nodes[0]).list_rooms("", 0))
        return (answer.total, len(answer.rooms)) == (60, 3 + 2 * 19) and answer.rooms

    ids = {room.id for room in cluster.wait(listed)}
    assert all(ids & {room.id for room in lobby_of(node).listing()} for node in nodes)
    assert read_answer(lobby_of(nodes[0]).list_rooms("pong", 0)).total == 60


def test_a_game_that_only_another_node_serves_is_listed_while_it_has_no_rooms(nodes):
    a, _ = nodes.node(pong.RULES), nodes.node(maze.RULES)
    nodes.meet()
    assert read_answer(lobby_of(a).list_rooms("maze", 0)) == Rooms(0, [])


@pytest.mark.parametrize(
    "line", [b"[1]", b'{"a":1.5}', b'{"a":"1"}', b"\xff", b"[" * 9000], ids=len
)
def test_a_malformed_listing_shows_nothing(line):
    rooms = Rooms(1, [ListedRoom(1, "pong", 1, 2, 0, True)]).encode()
    assert shared_rooms.read_listing(line + b"\n" + rooms) == ({}, [])


def test_a_busy_nodes_listing_fits():
    rooms = [ListedRoom(n, "pong", 2, 2, 2, False) for n in range(1, 1025)]
    games = [f"{number:016}" for number in range(2 * MAX_GAMES)]
    assert len(shared_rooms.make_listing(games, rooms, 1)) <= MAX_LISTING
