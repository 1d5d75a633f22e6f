"""The list of public rooms: on the wire, in vgc rooms, and in the Join menu."""

import dataclasses
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from click.testing import CliRunner

from companion.cli import vgc
from companion.play import rooms as rooms_scene
from companion.traffic.room_query import RoomQuery
from support import tally, until
from support.servers import lobby_of, metric, pipes_of, seated
from support.stages import open_stage
from vgc_multiplayer import Code
from vgc_multiplayer.client import Client
from vgc_multiplayer.games import pong
from vgc_multiplayer.netcode import Phase
from vgc_multiplayer.netcode.protocol import MAGIC, Hello, ListedRoom, ListRooms, Rooms
from vgc_multiplayer.netcode.protocol.hello import SERVER_HELLO
from vgc_multiplayer.netcode.protocol.listing import MAX_LISTED, make_answer, read_answer, shortlist
from vgc_multiplayer.runtime import Key, Pointer, Typed
from vgc_multiplayer.server import Server
from vgc_multiplayer.server.rooms import lobby

RELEASED_HELLO = Hello(MAGIC, 1, True, 0, "", 0, 0, 0, b"").encode()
PAIRS = dataclasses.replace(tally.RULES, players=2)


@pytest.fixture(autouse=True)
def _fresh_lists(monkeypatch):
    monkeypatch.setattr(lobby, "_LISTING_LIFE", 0)


@pytest.fixture
def fake(link, port):
    """A peer that opens with ``hello``, answers with ``answer``, and keeps what it heard."""

    def fake(hello, answer=None):
        peer, heard = link(f"listen:127.0.0.1:{port}"), []
        peer.connection_changed = lambda up, reason: up and hello and peer.send(hello)
        peer.message_received = lambda data: heard.append(data) or (answer and peer.send(answer))
        return peer.poll, heard

    return fake


def ask(turn, port, game="", kind="connect", patience=20):
    with closing(RoomQuery(f"{kind}:127.0.0.1:{port}", game, patience)) as query:
        until(lambda: (turn(), query.poll(), query.outcome is not None)[-1])
        return query.outcome


def run_rooms(turn, *arguments):
    with ThreadPoolExecutor() as pool:
        done = pool.submit(CliRunner().invoke, vgc, ["rooms", *arguments])
        until(lambda: (turn(), done.done())[-1])
        return done.result()


def turn_of(s):
    return lambda: s.wait(lambda: True)


def test_only_public_rooms_are_shown_or_counted_and_asking_takes_no_seat(serve, port):
    s = serve(pong.RULES, tally.RULES)
    s.join(room="password"), s.join(tally, room="password")
    assert ask(turn_of(s), port) == Rooms(0, [])
    s.join(), s.join(), s.join(), s.join(tally)
    answer = ask(turn_of(s), port, "pong")
    assert [(r.players, r.seats, r.open) for r in answer.rooms] == [(1, 2, True), (2, 2, False)]
    assert (answer.total, answer.rooms[0].phase) == (2, Phase.WAITING)
    assert ask(turn_of(s), port).total == 3 and s.server.load.players == 6
    assert not metric(s.server, "refusals_total")
    assert "has no chess" in ask(turn_of(s), port, "chess")


def test_over_tls_and_not_without(stack, port, certificate):
    files = {"cert": certificate.cert, "key": certificate.key}
    server = stack.enter_context(Server([pong.RULES], f"listen:127.0.0.1:{port}", **files))
    assert ask(lambda: server.poll(0.001), port, kind="tls") == Rooms(0, [])
    assert ask(lambda: server.poll(0.001), port).code is Code.TLS_REQUIRED


def test_a_connection_gets_one_answer(serve, port, link):
    s, asker, heard = serve(), link(f"connect:127.0.0.1:{port}"), []
    asker.message_received = heard.append
    s.wait(lambda: (asker.poll(), heard)[-1])
    with asker.batch():
        for _ in range(20):
            asker.send(ListRooms("").encode())
    s.wait(lambda: (asker.poll(), len(heard) >= 3)[-1])
    assert [message[0] for message in heard[:3]] == [1, 24, 2]


def test_a_chosen_room_is_joined_while_it_has_a_seat_and_otherwise_another(serve, port):
    s = serve(PAIRS, pong.RULES)
    players = [s.join(tally, PAIRS, name=name) for name in "abcd"]
    s.leave(players[0]), s.leave(players[2])
    s.join(), s.join(tally, PAIRS, room="den")
    s.wait(lambda: s.server.load.players == 4)
    _, second, other_game = (room.id for room in lobby_of(s.server).listing())

    def companions(chosen, **options):
        player = s.dial(tally, PAIRS, name="us", listed_room=chosen, **options)
        s.wait(lambda: player.session and player.session.state)
        return set(player.session.names.values()) - {"us"}

    assert companions(second, room="own") == set()
    assert companions(second) == {"d"}
    assert companions(second) == {"b"}
    assert companions(other_game) == set()


def test_a_long_list_is_cut_to_the_best_rooms():
    rooms = [ListedRoom(n, "pong", 2 - n % 2, 2, 0, n > 900) for n in range(1, 1001)]
    answer = read_answer(data := make_answer(rooms, ""))
    assert (answer.total, len(answer.rooms)) == (1000, MAX_LISTED) and len(data) < 5000
    assert [room.open for room in answer.rooms] == [True] * 100 + [False] * 100
    rooms.append(ListedRoom(5000, "maze", 0, 9, 2, True))
    assert [room.game for room in shortlist(rooms, 3)] == ["pong", "pong", "maze"]
    assert len(read_answer(Rooms(0, rooms).encode()).rooms) == MAX_LISTED


@pytest.mark.parametrize(
    ("hello", "answer", "words"),
    [
        (RELEASED_HELLO, None, "must upgrade"),
        (b"some other game", None, "no game server"),
        (SERVER_HELLO, b"\x18\x01", "malformed"),
        (SERVER_HELLO, b"\x02no \x1b[2Jlist\0\x01", "no [2Jlist"),
    ],
    ids=["released", "stranger", "malformed", "refusal"],
)
def test_a_peer_with_no_list_is_explained_and_is_sent_no_hello(fake, port, hello, answer, words):
    turn, heard = fake(hello, answer)
    result = run_rooms(turn, f"connect:127.0.0.1:{port}")
    assert result.exit_code == 1 and words in result.output
    assert heard == ([ListRooms("").encode()] if answer else [])


def test_a_hosting_player_nobody_and_silence_are_explained(stack, port):
    assert ask(lambda: None, port).code is Code.NOT_LISTENING
    with Client(pong.RULES, f"listen:127.0.0.1:{port}") as host:
        host.update(pong.bot)
        assert "hosts pong" in ask(lambda: host.update(pong.bot), port)
        assert host.session is None
    silent = stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
    assert ask(lambda: None, silent, patience=0.05).code is Code.TIMED_OUT
    for endpoint in ("usb", "atuo", "connect:localhost:port"):
        assert CliRunner().invoke(vgc, ["rooms", endpoint]).exit_code == 2
    assert "usb" not in CliRunner().invoke(vgc, ["rooms", f"localhost:{port}"]).output


def test_the_command_prints_a_servers_bytes_as_text(fake, port):
    rooms = [ListedRoom(0xAB, "[red]\x1b[2J", 1, 2, 0, True), ListedRoom(1, "x", 2, 2, 99, False)]
    turn, _ = fake(SERVER_HELLO, Rooms(5, rooms).encode())
    table = run_rooms(turn, f"connect:127.0.0.1:{port}").output
    assert "000000ab [red] [2J 1/2 waiting yes" in " ".join(table.split())
    assert "2 of 5" in table and "unknown" in table
    peer = turn.__self__  # Unlike a server, it listens again only once its last caller has gone.
    until(lambda: peer.status.code is Code.LISTENING, peer)
    listed = json.loads(run_rooms(turn, f"connect:127.0.0.1:{port}", "--json").stdout)
    first = {"game": "[red] [2J", "players": 1, "seats": 2, "phase": "waiting", "open": True}
    assert listed["total"] == 5 and listed["rooms"][0] == {"id": "000000ab", **first}


def open_list(stack, port):
    stage = open_stage(stack, room="typed earlier")
    stage.do(Key("down"), Key("down"), Key("return"), Typed(f"127.0.0.1:{port}"))
    stage.do(Key("up"), Typed("x"), Key("return"))
    return stage


def test_the_menu_lists_refreshes_and_joins(serve, stack, port, monkeypatch):
    monkeypatch.setattr(rooms_scene, "REFRESH", 0.2)
    s, stage = serve(), open_list(stack, port)
    s.wait(lambda: "no public room yet" in stage.do())
    waiting = s.join(name="ada")
    s.wait(lambda: "1/2  waiting" in stage.do())
    stage.do(Key("down"), Key("return"))
    client, (room,) = stage.scene.client, lobby_of(s.server).listing()
    s.wait(lambda: stage.do() and len(waiting.session.names) == 2)
    assert seated(s.server)[1].guest.request.chosen == room.id
    pipes_of(client).stop()


def test_the_menu_scrolls_and_asks_once_in_a_while(fake, stack, port, monkeypatch):
    monkeypatch.setattr(rooms_scene, "REFRESH", 600)
    rooms = [ListedRoom(n, "pong", 2, 2, 2, False) for n in range(1, 21)]
    turn, heard = fake(SERVER_HELLO, Rooms(1500, rooms).encode())
    stage = open_list(stack, port)
    until(lambda: (turn(), "1 to 6 of 1,500" in stage.do())[-1])
    shown = stage.do(Key("up"), Key("up"))
    assert "15 to 20 of" in shown and "00000014     2/2  full" in shown
    assert "1 to 6 of" in stage.do(*[Key("pad dpup")] * 19)
    assert stage.scene._query is None and heard == [ListRooms("pong").encode()]
    assert "an address" in stage.do(Pointer(64, 118, "press"))
    stage.do(Key("down"), *[Key("backspace")] * 20, Typed("123456-123456"))
    assert "has no rooms" in stage.do(Pointer(100, 62, "press"))
