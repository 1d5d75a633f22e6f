"""What one address may take of a server, and what our own stalls may not cost a client."""

import dataclasses
import socket
import sys
from typing import Annotated

import pytest

from support import RawPeer, frame, needs_linux, shake, until
from support.servers import (
    A_PING,
    A_PONG,
    context_of,
    lobby_of,
    messages_in,
    metric,
    opening,
    pipes_of,
    redial,
)
from vgc_multiplayer import Code
from vgc_multiplayer.games import maze, pong
from vgc_multiplayer.messages import Message, Size, u32
from vgc_multiplayer.netcode import Rules
from vgc_multiplayer.netcode.protocol import Can, Kind
from vgc_multiplayer.server.players import admission
from vgc_multiplayer.server.players.admission import JoinLimit

JOIN = opening(maze.RULES)


def test_a_burst_is_allowed_then_a_rate_and_a_refusal_costs_nothing():
    limit = JoinLimit(rate=20, burst=512)
    assert sum(limit.allows("192.0.2.1", 5.0) for _ in range(2000)) == 512
    assert sum(limit.allows("::ffff:192.0.2.1", 6.0) for _ in range(2000)) == 20
    assert limit.allows("192.0.2.2", 6.0)


def test_an_ipv6_network_is_one_address():
    limit = JoinLimit(rate=1, burst=3)
    assert sum(limit.allows(f"2001:db8::{n}", 0.0) for n in range(10)) == 3
    assert limit.allows("2001:db8:0:1::1", 0.0)


def test_the_table_is_bounded_and_keeps_whoever_goes_on_trying(monkeypatch):
    monkeypatch.setattr(admission, "MAX_ADDRESSES", 10)
    limit = JoinLimit(rate=1, burst=1)
    assert limit.allows("198.51.100.1", 0.0)
    for n in range(200):
        assert limit.allows(f"192.0.2.{n}", 0.0) and not limit.allows("198.51.100.1", 0.0)
    assert len(limit) == 10
    assert limit.allows("198.51.100.1", 2.0) and len(limit) == 1


def test_every_hello_on_one_connection_is_a_join(serve, clock, dial, port):
    clock.hold()
    s, raw = serve(per_address=2, joins=1, clock=clock), dial(port)
    raw.write((JOIN + shake(0)) * 10)
    while b"too many joins" not in raw.seen:
        s.server.poll(0)
    assert metric(s.server, "joins_total", game="maze") == 4


@pytest.mark.parametrize("rejoining", [False, True])
def test_a_refused_client_tries_again(serve, dial, port, caplog, monkeypatch, rejoining):
    monkeypatch.setattr("vgc_multiplayer.client.client._RETRY_PAUSE", 0.05)
    s = serve(per_address=2, joins=1)
    limit, allows = context_of(s.server).admission.joins, JoinLimit.allows
    monkeypatch.setattr(limit, "allows", lambda host, now: allows(limit, host, 0.0))
    player = s.join(maze) if rejoining else None
    while "too many joins" not in caplog.text:  # Connections that never join count too.
        idle = dial(port)
        s.wait(lambda idle=idle: idle.seen)
        idle.close()
        s.wait(lambda: metric(s.server, "connections") == rejoining)
    caplog.clear()
    if rejoining:
        pipes_of(player).link.drop()
    player = player or s.dial(maze)
    s.wait(lambda: caplog.text.count("too many joins") >= 2)
    assert not player.ended and player.status.code in (Code.TRY_AGAIN, Code.REJOINING)
    monkeypatch.delattr(limit, "allows")
    s.wait(lambda: (" rejoined " if rejoining else " joined ") in caplog.text)


def test_a_full_classroom_comes_back_while_its_old_connections_linger(serve, stack, caplog):
    s = serve(per_address=4, joins=1)
    pupils = [s.dial(maze, udp=False) for _ in range(4)]
    s.wait(lambda: all(pupil.session and pupil.session.state for pupil in pupils))
    for pupil in pupils:
        stack.callback(redial(pupil).close)
    s.wait(lambda: caplog.text.count("rejoined maze") == 4)
    assert "refused" not in caplog.text and not any(pupil.ended for pupil in pupils)


def test_kept_seats_cannot_hold_more_rooms_than_connections_could(serve):
    s = serve(dataclasses.replace(pong.RULES, grace=3600), per_address=3, joins=100)
    for number in range(6):
        player = s.join(room=f"room {number}")
        s.flowing(player)
        s.players.remove(player)
        pipes_of(player).stop()
        s.wait(lambda player=player: pipes_of(player).poll(0, {}) or pipes_of(player).stopped)
        s.wait(lambda: not s.server.load.players)
        player.close()
    assert [bool(lobby_of(s.server).find(f"room {n}")) for n in range(6)] == [False] * 3 + [
        True
    ] * 3


@pytest.mark.parametrize(("pings", "dropped"), [(1500, False), (2500, True)])
def test_a_timeouts_worth_of_messages_may_come_at_once_and_a_flooder_keeps_its_seat(
    serve, clock, dial, port, pings, dropped
):
    clock.hold()
    s, raw = serve(clock=clock), dial(port)
    raw.write(opening(maze.RULES, capabilities=Can.REJOIN))
    s.wait(lambda: s.server.load.players)
    clock.skip(5)
    raw.write(frame(A_PING) * pings)
    s.wait(lambda: raw.seen.count(A_PONG) == pings or not s.server.load.players)
    assert s.server.load.players == (not dropped)
    assert metric(s.server, "drops_total") == metric(s.server, "drops_total", code="try_again")
    assert metric(s.server, "drops_total") == metric(s.server, "away_players") == dropped


class Stick(Message):
    axes: Annotated[list[u32], Size(16)]


def test_the_busiest_honest_client_plays_on_after_a_hiccup(serve_in_steps, clock):
    hooks = dict.fromkeys(("move", "step", "join"), lambda *_: None)
    start = lambda seed: Stick([0] * 16)  # noqa: E731
    rules = Rules(name="stick", state=Stick, input=Stick, start=start, tick_rate=120, **hooks)
    s, ticks = serve_in_steps(rules), iter(range(10**6))
    player = s.dial(rules=rules, udp=False)
    player.bot = lambda state, me: Stick([next(ticks)] * 16)
    s.wait(lambda: player.session and player.session.state)
    (peer,) = context_of(s.server).pool.peers
    loop, fd, held_until = peer.pool.loop, peer.stream.channel.fd, clock() + 4.4
    handler = loop.selector.get_key(fd).data
    loop.selector.modify(fd, 1, lambda now: clock() > held_until and handler(now))
    s.wait(lambda: clock.skip(0.01) or clock() > held_until + 1)
    assert player.status.code is Code.CONNECTED and not metric(s.server, "drops_total")


def pass_time(s, clock, seconds):
    for _ in range(round(seconds * 10)):
        clock.skip(0.1)
        s.server.poll(0)


def test_our_stall_makes_nobody_silent_or_slow_and_uses_no_grace(serve, clock, dial, port):
    clock.hold()
    s = serve(dataclasses.replace(pong.RULES, grace=4), maze.RULES, clock=clock)
    absent, present, mute = dial(port), dial(port), dial(port)
    absent.write(opening(room="kept", capabilities=Can.REJOIN) + frame(A_PING))
    present.write(JOIN)
    s.wait(lambda: A_PONG in absent.seen and s.server.load.players == 2 and mute.seen)
    absent.close()
    s.wait(lambda: metric(s.server, "away_players"))
    pass_time(s, clock, 0.5)

    clock.skip(60)
    pass_time(s, clock, 2)
    assert s.server.load.players == 1 and metric(s.server, "away_players")
    assert b"timed out" not in mute.seen
    pass_time(s, clock, 5)
    assert not (metric(s.server, "connections") or metric(s.server, "away_players"))


def test_ticks_go_on_counting_through_our_stall(serve, clock, dial, port):
    clock.hold()
    s = serve(clock=clock)
    for room in ("before", "after"):
        dial(port).write(opening(maze.RULES, room=room))
        s.wait(lambda room=room: lobby_of(s.server).find(room))
        clock.skip(30)
        pass_time(s, clock, 0.5)
    for room in lobby_of(s.server).rooms.values():
        assert room.tick == pytest.approx(61 * maze.RULES.tick_rate, abs=3)


@needs_linux
def test_silent_sockets_from_many_addresses_give_way_to_players(serve, clock, stack, port):
    clock.hold()
    s, silent = serve(connections=16, per_address=2, clock=clock), []
    early = s.dial()
    s.wait(lambda: s.server.load.players)
    for number in range(16):
        source = f"127.0.1.{1 + number % 8}", 0
        sock = stack.enter_context(socket.create_connection(("127.0.0.1", port), None, source))
        silent.append(RawPeer.on_socket(sock))
        s.wait(lambda: silent[-1].seen)
    late = s.dial()
    s.wait(lambda: s.server.load.players == 2 and silent[1].has_ended())
    assert [peer.has_ended() for peer in silent] == [True] * 2 + [False] * 14
    assert metric(s.server, "connections") == 16 and not (early.ended or late.ended)
    for peer in silent:
        peer.close()


@needs_linux
@pytest.mark.slow
def test_silent_sockets_give_way_when_descriptors_have_run_out(spawn, dial, port):
    source = (
        "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40));"
        "from companion.cli import main; main()"
    )
    server = spawn(command=[sys.executable, "-c", source, "serve", f"listen:127.0.0.1:{port}"])
    until(lambda: "serving" in server.err())
    for _ in range(80):
        until(lambda peer=dial(port): peer.seen)  # noqa: B008
    (player := dial(port)).write(JOIN)
    until(lambda: messages_in(player, Kind.SEATED))


def test_the_refusal_reaches_a_client_over_tls(serve, certificate, monkeypatch):
    s = serve(tls=certificate)
    monkeypatch.setattr(JoinLimit, "allows", lambda *_: False)
    player = s.dial()
    s.wait(lambda: player.status.code is Code.TRY_AGAIN)
