"""Rejoining, kicks, matchmaking and redirects, on a real server."""

import contextlib
import dataclasses
import math
import os
import select
import socket

import pytest

from support import RawPeer, frame, free_port, needs_linux, shake, tally, wired
from support.servers import (
    MenuPlayer,
    cut,
    fallbacks_of,
    guest_of,
    has_begun,
    join_messages,
    messages_in,
    metric,
    pipes_of,
    seated,
)
from vgc_multiplayer import Code, Link
from vgc_multiplayer.clock import monotonic
from vgc_multiplayer.games import maze
from vgc_multiplayer.messages import Message, f32
from vgc_multiplayer.netcode import Phase, Session
from vgc_multiplayer.netcode.protocol import Fallbacks, Kind, Redirect
from vgc_multiplayer.netcode.protocol.goodbye import LEFT, make_goodbye
from vgc_multiplayer.server import Server
from vgc_multiplayer.server.players.player import Player

replace = dataclasses.replace
FIXED = replace(tally.RULES, join=None)


def bare_session(s, stack, port, rules):
    """A ``Session`` with no ``Client``, which only listens once it has been seated."""
    link = stack.enter_context(Link(f"connect:127.0.0.1:{port}"))
    s.wait(lambda: link.poll() or link.connected)

    session = Session(rules, link.send, monotonic())
    link.message_received = lambda data: session.receive(data, monotonic())
    s.wait(lambda: link.poll() or session.state or session.ended)
    return link, session


def test_a_player_who_drops_comes_back_to_the_same_seat_session_and_lane(serve, caplog):
    s = serve(tally.RULES)
    other, player = s.join(tally), s.join(tally)
    session = player.session
    s.wait(lambda: session.figures.udp and session.state.counters[1].pushes > 5)
    cut(player)
    session.command(tally.Add(1))
    s.wait(lambda: player.status.code is Code.REJOINING)
    s.wait(lambda: other.session.state.counters[1].commands and session.figures.udp)
    s.flowing(player)
    assert player.session is session and player.status.code is Code.CONNECTED
    assert session.take_events() == [tally.Added(1, 1), tally.Receipt(1)]
    assert "rejoined" in caplog.text
    s.wait(lambda: not other.session.away)


def test_a_new_connection_replaces_the_old_at_once_by_a_token_that_is_not_the_lanes(serve):
    s = serve(replace(tally.RULES, players=1))
    old = s.join(tally, room="den")
    s.wait(lambda: old.session.figures.udp and old.session.state.counters[0].pushes)
    token, lane = guest_of(old).replica.token, seated(s.server)[0].lane
    assert len(token) == 16 and lane.token not in token
    new = s.dial(tally, room="den")
    guest_of(new).replica.token = token
    s.wait(lambda: old.ended and new.session.state)
    assert old.ended.code is Code.REPLACED and new.session.state.counters[0].pushes


def test_a_goodbye_and_a_bare_sessions_drop_free_the_seat_at_once(serve, stack, port, caplog):
    s = serve(replace(tally.RULES, grace=3600))
    watcher, polite = s.join(tally), s.join(tally)
    link, _ = bare_session(s, stack, port, tally.RULES)
    s.wait(lambda: len(watcher.session.names) == 3)
    link.drop()
    s.leave(polite)
    s.wait(lambda: len(watcher.session.names) == 1)
    assert not metric(s.server, "away_players") and "refused" not in caplog.text


@pytest.mark.parametrize("then", ["resumes", "quits", "stays"])
def test_a_player_in_the_system_menu_is_away(serve_in_steps, clock, dial, port, caplog, then):
    s = serve_in_steps(rules := replace(tally.RULES, grace=4))
    watcher, console = s.join(tally), MenuPlayer(dial(port), rules)
    names = lambda: watcher.session.names  # noqa: E731

    def wait(condition):
        s.wait(lambda: clock.skip(0.04) or console.turn() or condition())

    wait(lambda: len(names()) == 2)
    console.in_menu, until = True, clock() + 7
    wait(lambda: clock() > until)
    assert watcher.session.away == {1} and metric(s.server, "away_players") == 1
    if then == "resumes":
        console.in_menu = False
        wait(lambda: not watcher.session.away)
        assert len(names()) == 2 and not metric(s.server, "drops_total")
    elif then == "quits":
        console.peer.write(frame(make_goodbye(LEFT)))
        wait(lambda: len(names()) == 1)
        assert metric(s.server, "drops_total", code="left") == 1
    else:
        wait(lambda: len(names()) == 1)
        assert "away for too long" in caplog.text
    assert "too slow" not in caplog.text


@pytest.mark.slow
def test_a_simulated_console_behind_a_bridge_is_away_in_its_menu_and_gone_when_it_quits(
    serve, console, spawn, port, caplog
):
    s, sim = serve(), console("pong")
    other = s.join()
    spawn("bridge", sim.endpoint, f"connect:127.0.0.1:{port}")
    s.wait(lambda: len(other.session.names) == 2)
    s.flowing(other)
    sim.menu(True)
    s.wait(lambda: other.session.away)
    sim.menu(False)
    s.wait(lambda: not other.session.away)
    sim.quit()
    s.wait(lambda: s.server.load.players == 1)
    assert not metric(s.server, "away_players") and "rejoined" not in caplog.text


def test_a_stranger_waits_for_a_kept_seat_until_its_time_is_up(serve, clock):
    s = serve(replace(tally.RULES, players=2, grace=0.6), clock=clock)
    s.join(tally, room="den")
    gone = s.join(tally, room="den")
    clock.hold()  # Or on a busy machine the seat is free before the stranger has asked.
    cut(gone)
    s.players.remove(gone)
    stranger = s.dial(tally, room="den")
    s.wait(lambda: stranger.status.code is Code.TRY_AGAIN)
    assert "full" in stranger.status
    s.wait(lambda: clock.skip(0.02) or (stranger.session and stranger.session.player == 1))
    gone.close()


def test_a_kick_names_a_room_or_its_number_and_is_final(serve, caplog):
    s = serve(tally.RULES, maze.RULES)
    public, private = s.join(tally), s.join(tally, room="den")
    assert not (s.server.kick("nowhere", 0) or s.server.kick(9, 0) or s.server.kick("den", 3))
    assert "joined tally room 2, in seat 0" in caplog.text
    with pytest.raises(TypeError, match="seat's number"):
        s.server.kick("den", "bob")
    assert s.server.kick("den", 0, "cheating") and s.server.kick(1, 0)
    s.wait(lambda: public.ended and private.ended)
    assert (private.status.code, private.status) == (Code.KICKED, "kicked: cheating")
    s.wait(lambda: pipes_of(private).stopped)
    assert s.server.load[:2] == (0, 0)
    s.join(tally, room="den", name="another")
    s.join(maze, room="den")
    with pytest.raises(ValueError, match="tally room 3, maze room 4"):
        s.server.kick("den", 0)


@pytest.mark.parametrize("room", ["", "Den"])
def test_a_kick_outlasts_a_restart_of_the_client_and_spares_its_neighbours(serve, room):
    s = serve(tally.RULES)
    other, pest = s.join(tally, room=room, name="ada"), s.join(tally, room=room, name="pest")
    assert s.server.kick(room or 1, pest.session.player, "go away")
    again = s.join(tally, room=room.lower(), name="pest")
    assert (again.ended.code, again.ended) == (Code.KICKED, "kicked: go away")
    s.join(tally, room=room, name="bo")
    s.wait(lambda: sorted(other.session.names.values()) == ["ada", "bo"])


@pytest.mark.parametrize(
    "names",
    [("Den", "dEN"), ("caf\u00e9", "cafe\u0301"), ("it's on", "it\u2019s on"), ("a b", " A  B ")],
    ids=range(4),
)
def test_friends_meet_however_they_spell_their_room(serve, names):
    s = serve()
    _, second = (s.join(room=name) for name in names)
    assert second.session.player == 1 and s.server.load.rooms == 1


def test_a_protocol_1_client_is_told_to_upgrade(serve, dial, port, caplog):
    s, old = serve(), dial(port)
    old.write(shake(1) + frame(join_messages()[0][:-2]))
    (goodbye,) = s.wait(lambda: messages_in(old, Kind.GOODBYE))
    assert b"upgrade vgc-multiplayer" in goodbye and "it must upgrade" in caplog.text


def test_half_empty_rooms_are_merged(serve):
    s = serve(FIXED)
    players = [s.join(tally) for _ in range(8)]
    for player in players[:2] + players[4:6]:
        s.leave(player)
    rest = players[2:4] + players[6:]
    s.wait(lambda: all(has_begun(p.session) and len(p.session.names) == 4 for p in rest))
    assert s.server.load[:2] == (1, 4)


def test_a_match_that_began_short_handed_takes_no_more(serve):
    s = serve(rules := replace(FIXED, min_players=1))
    firsts = s.join(tally, rules), s.join(tally, rules, room="den")
    for player in firsts:
        player.session.ready()
    s.wait(lambda: all(has_begun(player.session) for player in firsts))
    assert s.join(tally).session.phase is Phase.WAITING
    assert "match has begun" in s.join(tally, room="den").ended


class Noise(Message):
    x: f32
    data: bytes


def noisy(size, x=0.0):
    def step(state):
        state.x, state.data = x, os.urandom(size)

    nothing = dict.fromkeys(("move", "join", "leave", "avatar"), lambda *_: None)
    changes = {"state": Noise, "start": lambda seed: Noise(0, b""), "step": step, "visible": None}
    return replace(tally.RULES, **nothing, **changes)


@pytest.mark.parametrize(("size", "by_udp"), [(5000, True), (60_000, False)])
def test_the_lane_carries_a_large_state_in_pieces_or_says_that_it_does_not(
    serve, size, by_udp, caplog
):
    s = serve(rules := noisy(size))
    player = s.join(tally, rules)
    guest, link = guest_of(player).connection, pipes_of(player).link

    def carried():
        piped = link.stats.bytes_received
        s.flowing(player)
        return guest.on_lane and (link.stats.bytes_received == piped) == by_udp

    s.wait(lambda: carried() and player.session.figures.udp == by_udp)
    assert len(player.session.state.data) == size
    assert ("too large for UDP" in caplog.text) != by_udp


def test_on_a_path_that_drops_large_datagrams_snapshots_take_the_pipe(serve, stack, port):
    s = serve(rules := noisy(1000))
    link, session = bare_session(s, stack, port, rules)
    udp = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    udp.connect(("127.0.0.1", port))
    udp.setblocking(False)
    session.open_lane(udp.send)

    def turn():
        link.poll()
        with contextlib.suppress(BlockingIOError):
            if len(datagram := udp.recv(2000)) < 900:
                session.receive_datagram(datagram, monotonic())
        session.update(monotonic(), tally.bot)
        return session.figures.snapshots > 25

    s.wait(turn)
    assert session.ended is None


def test_a_nan_closes_its_room_with_the_cause_in_the_log(serve, caplog):
    s = serve(rules := noisy(1, math.nan))
    player = s.dial(tally, rules)
    s.wait(lambda: player.ended)
    assert player.ended.code is Code.RULES_FAILED and "Noise.x is nan" in caplog.text


@needs_linux
@pytest.mark.parametrize("host", ["", "0.0.0.0:"])
def test_datagrams_come_from_the_address_that_was_dialled(serve, port, host):
    s = serve(tally.RULES, host=host)
    player = s.join(tally, address=f"127.0.0.5:{port}")
    s.wait(lambda: player.session.figures.udp)
    s.flowing(player)


def test_a_server_published_under_another_port_number_gives_its_players_udp(serve, stack, port):
    s, published = serve(tally.RULES), free_port()
    outer = stack.enter_context(socket.create_server(("127.0.0.1", published)))
    outer_udp, inner_udp = (
        stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in "ab"
    )
    outer_udp.bind(("127.0.0.1", published))
    inner_udp.connect(("127.0.0.1", port))
    player, sources = s.dial(tally, address=f"127.0.0.1:{published}"), []
    s.wait(lambda: select.select([outer], [], [], 0)[0])
    sockets = outer.accept()[0], socket.create_connection(("127.0.0.1", port))
    stack.enter_context(wired(*(RawPeer.on_socket(stack.enter_context(each)) for each in sockets)))

    def map_datagrams():
        while ready := select.select([outer_udp, inner_udp], [], [], 0)[0]:
            datagram, source = ready[0].recvfrom(2000)
            if ready[0] is outer_udp:
                sources.append(source)
                inner_udp.send(datagram)
            else:
                outer_udp.sendto(datagram, sources[-1])
        return metric(s.server, "lane_players") and player.session.figures.udp

    s.wait(map_datagrams)
    pipes_of(player).stop()


@pytest.fixture
def second(stack):
    address = f"127.0.0.1:{free_port()}"
    return stack.enter_context(Server([tally.RULES], f"listen:{address}")), address


def test_a_client_follows_a_redirect_with_its_ticket(serve, second):
    (other, address), s = second, serve(tally.RULES)
    player = s.join(tally)
    seated(s.server)[0].guest.send_now(Redirect(b"ticket", address).encode())
    s.wait(lambda: other.poll(0) or (other.load.players and player.session.figures.udp))
    assert seated(other)[0].guest.request.join.ticket.rstrip(b"\0") == b"ticket"
    pipes_of(player).stop()


@pytest.mark.parametrize("address", ["127.0.0.1:{}", "a b"])
def test_a_redirect_that_loops_or_leads_nowhere_ends_in_words(serve, port, address, monkeypatch):
    redirect = Redirect(b"", address.format(port)).encode()
    monkeypatch.setattr(Player, "on_join_request", lambda player, *_: player.send(redirect))
    assert "the server redirected us" in serve(tally.RULES).join(tally).ended


def test_a_client_whose_server_stops_goes_to_a_fallback(serve, second):
    (other, address), s = second, serve(tally.RULES)
    player = s.join(tally)
    seated(s.server)[0].guest.send_now(Fallbacks(f"not/valid {address}").encode())
    s.wait(lambda: fallbacks_of(player))
    s.server.close()
    s.server.poll = lambda timeout: other.poll(timeout)
    s.wait(lambda: other.load.players and player.session.state)
    assert player.ended is None
    pipes_of(player).stop()


def test_a_bare_session_cannot_be_redirected(serve, stack, port):
    s = serve(tally.RULES)
    bare_session(s, stack, port, tally.RULES)
    assert not seated(s.server)[0].guest.request.redials(tls=False)
