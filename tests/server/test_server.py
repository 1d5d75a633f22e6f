"""An embedded server, with real clients on real sockets."""

import contextlib
import dataclasses
import json
import selectors
import socket
import struct
import sys
from itertools import pairwise

import pytest
from click.testing import CliRunner

from companion.cli import vgc
from support import ROOT, frame, free_port, needs_linux, run_vgc, shake, until
from support.servers import A_PING, context_of, guest_of, has_begun, messages_in, opening, pipes_of
from vgc_multiplayer import Code
from vgc_multiplayer.games import maze, pong, pongbreak
from vgc_multiplayer.netcode import Phase
from vgc_multiplayer.netcode.protocol import Kind
from vgc_multiplayer.server import Server


def test_strangers_are_paired_and_named_rooms_are_kept_apart(serve, caplog):
    s = serve()
    hidden, first, other_game = (
        s.join(room="sésame", name="ann"),
        s.join(name="bo"),
        s.join(pongbreak),
    )
    second, friend = s.join(name="çy"), s.join(room="sésame", name="di")
    s.wait(lambda: has_begun(first.session) and has_begun(hidden.session))
    assert second.session.names == {0: "bo", 1: "çy"} == first.session.names
    assert friend.session.names == {0: "ann", 1: "di"}
    assert other_game.session.phase is Phase.WAITING
    assert "room is full" in s.join(room="sésame").ended
    assert s.server.load[:2] == (3, 5)
    assert (
        caplog.text.count("joined") == 5
        and "refused" in caplog.text
        and "sésame" not in caplog.text
    )


def test_seats_and_rooms_are_freed_and_the_abandoned_are_matched_again(serve):
    s = serve()
    a, b, c, d = (s.join(name=name) for name in "abcd")
    s.leave(a)
    s.wait(lambda: b.session.phase is Phase.OPPONENT_LEFT and b.session.names == {1: "b"})
    s.leave(c)
    s.wait(lambda: d.session.names == {0: "d", 1: "b"} and has_begun(d.session))
    s.flowing(d)
    assert s.server.load.rooms == 1
    s.leave(b)
    s.leave(d)
    s.wait(lambda: s.server.load[:2] == (0, 0))


def test_a_rematch_is_run_when_both_agree(serve_in_steps, clock):
    s = serve_in_steps(dataclasses.replace(pong.RULES, winner=lambda state: 1))
    players = s.join(), s.join()
    s.wait(lambda: clock.skip(0.05) or all(player.session.winner == 1 for player in players))
    for player in players:
        player.session.ask_rematch()
    s.wait(lambda: all(player.session.phase is Phase.COUNTDOWN for player in players))


def test_maze_players_come_and_go_mid_game_and_chat(serve):
    s = serve()
    first, second = s.join(maze, name="\x1b[31m一"), s.join(maze)
    first.session.say("こんにちは")
    s.wait(lambda: second.session.chat == [("[31m一", "こんにちは")])
    assert len({(r.body.x, r.body.y) for r in second.session.state.runners}) == 2
    s.leave(first)
    s.wait(lambda: [runner.id for runner in second.session.state.runners] == [1])
    assert second.session.phase is Phase.PLAYING


@pytest.mark.parametrize("part", ["start", "step", "join", "leave"])
def test_an_exception_in_the_rules_closes_that_room_alone(serve, part, caplog):
    faulty = dataclasses.replace(maze.RULES, **{part: lambda *arguments: 1 / 0})
    s = serve(pongbreak.RULES, faulty)
    bystander, victim = s.join(pongbreak), s.join(maze, maze.RULES)
    if part == "leave":
        s.leave(s.join(maze))
    s.wait(lambda: victim.ended)
    assert victim.ended.code is Code.RULES_FAILED
    s.flowing(bystander)
    assert s.server.load[:2] == (1, 1) and "ZeroDivisionError" in caplog.text


@pytest.mark.parametrize("blocked", ["up", "down"])
def test_when_udp_stops_play_goes_on_over_the_pipe_and_returns_with_it(serve, blocked):
    s = serve()
    player = s.join(maze)
    session = player.session
    s.wait(lambda: session.figures.udp)

    def five_snapshots_come_by_udp_alone():  # A busy machine may make the lane fail for a moment.
        piped = pipes_of(player).link.stats.messages_received
        s.flowing(player)
        return pipes_of(player).link.stats.messages_received == piped

    until(five_snapshots_come_by_udp_alone)

    with pytest.MonkeyPatch.context() as patch:
        guest = guest_of(player).connection
        where = (guest.lane, "send") if blocked == "up" else (guest, "receive_datagram")
        patch.setattr(*where, lambda *arguments: None)
        s.wait(lambda: not session.figures.udp)
        confirmed = guest_of(player).replica.confirmed
        s.wait(lambda: guest_of(player).replica.confirmed > confirmed + 20)
    s.wait(lambda: session.figures.udp)
    until(five_snapshots_come_by_udp_alone)
    assert player.session is session


def test_repeated_inputs_cover_lost_datagrams_and_duplicates_are_dropped(serve_in_steps):
    applied = []

    def move(state, player, intent):
        applied.append(intent.heading)

    s = serve_in_steps(dataclasses.replace(maze.RULES, move=move))
    player = s.join(maze, maze.RULES)  # Not the server's, whose moves alone are noted.
    session, count = player.session, iter(range(10**6))
    s.wait(lambda: session.figures.udp)
    send, sizes = guest_of(player).connection.lane._send, []

    def lossy(datagram):
        sizes.append(len(datagram))
        for _ in range(2 * (len(sizes) % 2) if datagram[8] == 14 else 1):
            send(datagram)

    guest_of(player).connection.lane._send = lossy
    player.bot = lambda state, me: maze.rules.Input(next(count) % 5 - 1)
    s.flowing(player)
    s.flowing(player)
    applied.clear()
    s.wait(lambda: len(applied) > 20)
    assert all((after - before) % 5 == 1 for before, after in pairwise(applied))
    assert len(sizes) > 20 and max(sizes) <= 1200


def test_a_datagram_without_a_valid_token_gets_no_reply_and_changes_nothing(serve, port, stack):
    s = serve()
    player = s.join(udp=False)
    stranger = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    stranger.setblocking(False)
    for datagram in (
        b"",
        b"x",
        bytes(8) + b"\x08abcd",
        b"\xff" * 8 + b"\x06\1\0\0\0\1",
        bytes(5000),
    ):
        stranger.sendto(datagram, ("127.0.0.1", port))
    s.flowing(player)
    with pytest.raises(BlockingIOError):
        stranger.recv(100)
    assert s.server.load.refused_messages == 0 and not player.session.figures.udp


@needs_linux
def test_a_token_from_another_address_is_ignored(serve, port, stack):
    s = serve()
    player = s.join(udp=False)
    thief = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    thief.bind(("127.0.0.2", 0))
    thief.setblocking(False)
    thief.sendto(
        struct.pack("<Q", guest_of(player).connection.offer.token) + b"\x08abcd",
        ("127.0.0.1", port),
    )
    s.flowing(player)
    with pytest.raises(BlockingIOError):
        thief.recv(100)


def test_with_the_udp_port_taken_it_serves_on_the_pipe(serve, port, stack, caplog):
    stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)).bind(("127.0.0.1", port))
    assert serve().join().session.udp_port is None and "no UDP lane" in caplog.text


def test_closing_never_selects_on_nothing_which_windows_refuses(port, stack, monkeypatch):
    class Fussy(selectors.SelectSelector):
        def select(self, timeout):
            assert self.get_map()
            return super().select(timeout)

    monkeypatch.setattr(selectors, "DefaultSelector", Fussy)
    stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)).bind(("127.0.0.1", port))
    with Server([pong.RULES], f"listen:127.0.0.1:{port}") as server:
        loop = context_of(server).pool.loop
        loop.watch(context_of(server).listener.tcp.fileno(), 0)
        server.poll(0.01)
        assert not loop.selector.get_map()


@pytest.mark.parametrize(
    ("limits", "options", "words"),
    [
        ({"connections": 1}, {}, "full, with 1 connections"),
        ({"per_address": 1}, {}, "1 connections from one address"),
        ({"rooms": 1}, {"room": "new"}, "full, with 1 rooms"),
        ({"name": 3}, {"name": "four"}, "3 characters"),
        ({}, {"rules": dataclasses.replace(pong.RULES, name="chess")}, "no chess; it has pong"),
        ({}, {"rules": dataclasses.replace(pong.RULES, version=9)}, "version 9"),
    ],
)
def test_each_limit_is_refused_in_words(serve, limits, options, words):
    s = serve(**limits)
    first = s.join()
    assert words in s.join(**options).ended
    s.flowing(first)


def test_a_classroom_fits_behind_one_address(serve, dial, port):
    s = serve()
    for _ in range(64):
        dial(port).write(opening(maze.RULES))
    s.wait(lambda: s.server.load[:2] == (2, 64))


@pytest.mark.parametrize(
    ("junk", "words"),
    [
        (b"GET / HTTP/1.1\r\n", "not frames"),
        (shake(2) + frame(b"hello?"), "not a vgc-multiplayer netcode game"),
        (opening() + frame(A_PING) * 5000, "messages a second"),
        (shake(1) * 5000, "messages a second"),
        (frame(bytes(60_000)) * 60, "messages a second"),
    ],
    ids=range(5),
)
def test_garbled_and_flooding_clients_are_dropped_and_others_play_on(
    serve_in_steps, dial, port, caplog, junk, words
):
    s = serve_in_steps()  # By the real clock, a slow server reads too slowly to see a flood.
    bystander, raw, view = s.join(room="mine"), dial(port), memoryview(junk)

    def push():
        nonlocal view
        with contextlib.suppress(OSError):
            view = view[raw.offer(view) :]
        return raw.has_ended()

    s.wait(push)
    assert words in caplog.text
    s.flowing(bystander)
    assert s.server.load[:2] == (1, 1)


def test_silent_and_non_reading_clients_are_dropped(serve_in_steps, clock, dial, port, caplog):
    s = serve_in_steps(rate=10_000)
    mute, seated, deaf = dial(port), dial(port), dial(port)
    seated.write(opening())
    deaf.write(opening(room="deaf"))

    def keep_talking():
        clock.skip(0.04)
        with contextlib.suppress(OSError):
            deaf.offer(frame(A_PING))
        return "stopped reading" in caplog.text and mute.has_ended() and seated.has_ended()

    s.wait(keep_talking)
    assert b"no valid message" in seated.seen
    assert len(messages_in(deaf, Kind.UPDATE)) <= 18  # 0.6 s of them, and no backlog.
    assert s.server.load[:2] == (0, 0)


def test_d3_a_client_may_leave_and_join_again_on_one_socket(serve, dial, port, caplog):
    s = serve()
    dial(port).write(opening() + shake(0) + opening(maze.RULES))
    s.wait(lambda: "joined maze" in caplog.text)
    assert s.server.load[:2] == (1, 1)


@needs_linux
def test_running_out_of_descriptors_is_survived_and_refused_in_words(spawn, dial, port):
    source = (
        "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (30, 30));"
        "from companion.cli import main; main()"
    )
    server = spawn(command=[sys.executable, "-c", source, "serve", f"listen:127.0.0.1:{port}"])
    until(lambda: "serving" in server.err())
    crowd = []
    for _ in range(40):  # One at a time, since those who have yet to ask for a seat give way.
        crowd.append(peer := dial(port))
        peer.write(opening(maze.RULES))
        until(lambda peer=peer: messages_in(peer, Kind.SEATED) or peer.has_ended())
    until(lambda: sum(b"server is full" in peer.seen for peer in crowd) >= 15)
    for peer in crowd:
        peer.close()
    until(
        lambda: (
            run_vgc("ping", f"connect:127.0.0.1:{port}", "-c", 1) and "netcode game" in server.err()
        )
    )
    assert server.poll() is None


@pytest.mark.slow
def test_vgc_serve_runs_a_users_game_and_a_console_and_says_goodbye(spawn, console, port):
    coins = ROOT / "docs" / "examples" / "coins.py"
    server = spawn("serve", f"listen:127.0.0.1:{port}", "--game", coins, "--report", 0.5)
    address = f"localhost:{port}"
    sim = console("pong")
    spawn("bridge", sim.endpoint, f"connect:{address}")
    bots = [
        spawn("play", game, "--connect", address, "--bot", "--headless", "--json")
        for game in (coins, coins, "pong")
    ]
    until(lambda: all("playing" in bot.err() for bot in bots), timeout=40)
    until(lambda: "2 rooms, 4 players" in server.err())
    server.terminate()
    assert server.wait(20) == 0
    for bot in bots:
        assert bot.wait(20) == 1 and "the server is shutting down" in bot.err()
        assert json.loads(bot.out())["players"] == 2
    assert "'console' from" in server.err() and sim.findings == []


@pytest.mark.slow
def test_no_samples_serves_only_the_games_that_are_named(spawn, port):
    coins = ROOT / "docs" / "examples" / "coins.py"
    server = spawn("serve", f"listen:127.0.0.1:{port}", "--no-samples", "--game", coins)
    until(lambda: "serving" in server.err())
    assert "serving coins on" in server.err()


def test_no_samples_needs_a_game():
    done = CliRunner().invoke(vgc, ["serve", "--no-samples"])
    assert done.exit_code == 2 and "name a game with --game" in done.output


def test_a_port_in_use_or_a_wrong_endpoint_is_explained(stack):
    port = free_port()
    stack.enter_context(socket.create_server(("127.0.0.1", port)))
    done = run_vgc("serve", f"listen:127.0.0.1:{port}")
    assert done.returncode == 1 and f"port {port} is in use" in done.stderr
    assert run_vgc("serve", "usb").returncode == 2
