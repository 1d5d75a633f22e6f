"""What one address may take of a server, and what our own stalls may not cost a client."""

import dataclasses
import struct
import time

import pytest
from support import frame, shake

from vgc_multiplayer import Code
from vgc_multiplayer.games import maze, pong
from vgc_multiplayer.netcode.protocol.hello import make_hello
from vgc_multiplayer.service import admission
from vgc_multiplayer.service.admission import JoinLimit

HELLO = shake(2) + frame(make_hello(maze.RULES, 1, host=False, name="", room="").encode()[:-2])
PING = frame(struct.pack("<BI", 8, 0))


@pytest.fixture
def clock(clock, monkeypatch):
    """The server's clock, which its clients do not share."""
    for name in ("server", "players.pool", "players.players", "players.player"):
        monkeypatch.setattr(f"vgc_multiplayer.server.{name}.monotonic", clock)
    return clock


def cut(s, player):
    """Lose a player's connection in silence, as a router does. Returns the dead one's pipes."""
    dead, participant = player._pipes, player._participant
    participant.disconnect(participant.contacts[0], player.status, time.monotonic())
    player._pipes = type(dead)(player._endpoint, player._on_open)
    player._pipes.start()
    return dead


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
    s, raw = serve(per_address=2, joins=1), dial(port)
    raw.write((HELLO + shake(0)) * 10)
    while b"too many joins" not in raw.seen:
        s.server.poll(0)
    assert s.server._lobby.totals.joins["maze"] == 4


@pytest.mark.parametrize("rejoining", [False, True])
def test_a_refused_client_tries_again(serve, dial, port, caplog, monkeypatch, rejoining):
    monkeypatch.setattr("vgc_multiplayer.client.client._RETRY_PAUSE", 0.05)
    s = serve(per_address=2, joins=1)
    limit, allows = s.server._players.pool.entrance.joins, JoinLimit.allows
    monkeypatch.setattr(limit, "allows", lambda host, now: allows(limit, host, 0.0))
    player = s.join(maze) if rejoining else None
    while "too many joins" not in caplog.text:  # Connections that never join count too.
        idle = dial(port)
        s.wait(lambda idle=idle: idle.seen)
        idle.close()
        s.wait(lambda: len(s.server._players.pool.clients) == rejoining)
    caplog.clear()
    if rejoining:
        player._pipes.link.drop()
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
        stack.callback(cut(s, pupil).close)
    s.wait(lambda: caplog.text.count("rejoined maze") == 4)
    assert "refused" not in caplog.text and not any(pupil.ended for pupil in pupils)


def test_kept_seats_cannot_hold_more_rooms_than_connections_could(serve):
    s = serve(dataclasses.replace(pong.RULES, grace=3600), per_address=3, joins=100)
    for number in range(6):
        player = s.join(room=f"room {number}")
        s.flowing(player)
        s.players.remove(player)
        player._pipes.stop()
        s.wait(lambda pipes=player._pipes: pipes.poll(0, {}) or pipes.stopped)
        s.wait(lambda: not s.server.load.players)
        player.close()
    assert [room.name for room in s.server._lobby.rooms.values()] == ["room 3", "room 4", "room 5"]


@pytest.mark.parametrize(("pings", "dropped"), [(2500, False), (4000, True)])
def test_what_piles_up_in_our_stall_is_no_flood_unless_it_is(
    serve, clock, dial, port, pings, dropped
):
    s, raw = serve(), dial(port)
    raw.write(HELLO)
    s.wait(lambda: s.server.load.players)
    clock.hold()
    clock.skip(8)
    raw.write(PING * pings)
    pong_of = frame(struct.pack("<BI", 9, 0))
    while raw.seen.count(pong_of) < pings and s.server.load.players:
        s.server.poll(0)
    assert s.server.load.players == (not dropped)
    assert s.server._lobby.totals.drops == ({Code.REFUSED: 1} if dropped else {})


def pass_time(s, clock, seconds):
    for _ in range(round(seconds * 10)):
        clock.skip(0.1)
        s.server.poll(0)


def test_our_stall_makes_nobody_silent_or_slow_and_uses_no_grace(serve, clock, dial, port):
    s = serve()
    absent, seated, mute = s.join(room="kept"), dial(port), dial(port)
    seated.write(HELLO)
    s.players.remove(absent)
    absent._pipes.link.drop()
    lobby, pool = s.server._lobby, s.server._players.pool
    s.wait(lambda: lobby.away and seated.seen.count(b"32BLUSER") > 5 and mute.seen)
    clock.hold()
    for seat in lobby.away:
        lobby.away[seat] = clock() + 4
    for client in pool.clients:
        client.waiting_since = clock()
    seated.write(PING)
    while b"32BLUSER\5\0\x09" not in seated.seen:
        s.server.poll(0)

    clock.skip(60)
    pass_time(s, clock, 2)
    assert s.server.load.players == 1 and lobby.away
    assert b"timed out" not in mute.seen
    pass_time(s, clock, 5)
    assert not (pool.clients or lobby.away)
    absent.close()


def test_the_refusal_reaches_a_client_over_tls(serve, certificate, monkeypatch):
    s = serve(tls=certificate)
    monkeypatch.setattr(JoinLimit, "allows", lambda *_: False)
    player = s.dial()
    s.wait(lambda: player.status.code is Code.TRY_AGAIN)
