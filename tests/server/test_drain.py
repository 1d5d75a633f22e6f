"""Draining a server: matches finish, and nothing new starts."""

import dataclasses
import signal

import pytest

from support import WINDOWS, free_port, tally, until
from support.scraping import get
from support.servers import cut, guest_of, lobby_of, metric, pipes_of, seated
from vgc_multiplayer import Code
from vgc_multiplayer.client import Client
from vgc_multiplayer.games import maze, pong
from vgc_multiplayer.netcode import Phase
from vgc_multiplayer.netcode.protocol import Fallbacks
from vgc_multiplayer.server import Server
from vgc_multiplayer.server.rooms import drain

needs_sigterm = pytest.mark.skipif(WINDOWS, reason="Windows cannot send SIGTERM")


def only_room(server):
    (room,) = lobby_of(server).rooms.values()
    return room


def test_a_match_goes_on_while_waiting_players_and_newcomers_are_sent_away(serve):
    s = serve(pong.RULES, tally.RULES)
    playing, waiting = s.join(tally, room="den"), [s.join(), s.join(room="alone")]
    s.server.drain()
    newcomers = [s.dial(), s.dial(tally), s.dial(tally, room="lair")]
    s.wait(lambda: all(player.ended for player in waiting + newcomers))
    assert {player.ended.code for player in waiting + newcomers} == {Code.SHUTTING_DOWN}
    s.flowing(playing)
    assert s.server.draining and not s.server.drained
    s.leave(playing)
    s.wait(lambda: s.server.drained)


def test_a_friend_is_let_into_a_private_match_that_has_a_seat(serve):
    s = serve(dataclasses.replace(tally.RULES, players=2))
    host = s.join(tally, room="den")
    s.server.drain()
    assert not s.join(tally, room="Den").ended
    s.wait(lambda: len(host.session.names) == 2)
    assert s.join(tally, room="den").ended.code is Code.SHUTTING_DOWN


def test_a_dropped_player_may_rejoin_and_keeps_the_server_up_meanwhile(serve):
    s = serve(tally.RULES)
    player = s.join(tally)
    session = player.session
    s.flowing(player)
    s.server.drain()
    cut(player)
    until(lambda: s.server.poll(0.03) or metric(s.server, "away_players"))
    assert not s.server.drained
    s.wait(lambda: s.server.load.players and player.status.code is Code.CONNECTED)
    s.flowing(player)
    assert player.session is session


def test_a_finished_match_shows_its_result_and_gets_no_rematch(serve, monkeypatch):
    monkeypatch.setattr(drain, "RESULT_TIME", 600)
    s = serve()
    players = s.join(), s.join()
    s.server.drain()
    room = only_room(s.server)
    s.flowing(players[0])  # A countdown is part of its match.
    room.phase, room.state.scores[1] = Phase.PLAYING, 7
    s.wait(lambda: all(player.session.winner == 1 for player in players))
    for player in players:
        player.session.ask_rematch()
    s.wait(lambda: all(seat.voted for seat in room.seats.values()))
    assert room.phase is Phase.OVER
    monkeypatch.setattr(drain, "RESULT_TIME", 0)
    s.wait(lambda: all(player.ended for player in players))
    assert s.server.drained and players[0].ended.code is Code.SHUTTING_DOWN


def test_whoever_is_left_alone_goes_to_a_fallback(serve, stack):
    address = f"127.0.0.1:{free_port()}"
    other, s = stack.enter_context(Server([pong.RULES], f"listen:{address}")), serve()
    stays, goes = s.join(), s.join()
    for player in seated(s.server):
        player.guest.send_now(Fallbacks(address).encode())
    s.server.drain()
    s.leave(goes)
    s.wait(lambda: other.poll(0.001) or other.load.players)
    assert s.server.drained and stays.ended is None
    pipes_of(stays).stop()


def test_a_server_that_is_started_again_seats_players_and_keeps_its_totals(serve):
    s = serve(tally.RULES)
    player = s.join(tally)
    guest_of(player).connection.send(b"\x08")  # A ping with no stamp.
    s.wait(lambda: s.server.load.refused_messages and s.server.load.ticks)
    s.server.drain()
    s.leave(player)
    s.server.close()
    before = s.server.load
    s.server.start()
    _, _, _, _, _, refused = s.server.load
    assert s.server.load == before and refused == 1 and not s.server.draining
    assert s.join(tally).ended is None


@needs_sigterm
@pytest.mark.slow
@pytest.mark.parametrize("ending", ["the match", "the time", "a second signal"])
def test_sigterm_drains_until(ending, spawn, stack, port):
    metrics, seconds = free_port(), 0.3 if ending == "the time" else 600
    server = spawn("serve", f"listen:127.0.0.1:{port}", "--drain", seconds, "--metrics", metrics)
    until(lambda: "metrics on" in server.err())
    player = stack.enter_context(Client(maze.RULES, f"connect:127.0.0.1:{port}"))

    def wait(condition):
        until(lambda: player.update(maze.bot) or condition())

    wait(lambda: player.session and player.session.state)
    server.terminate()
    wait(lambda: "draining" in server.err())
    if ending != "the time":
        wait(lambda: get(metrics, "/healthz") == (503, "draining\n"))
        goal = player.session.figures.snapshots + 3
        wait(lambda: player.session.figures.snapshots >= goal)
        player.close() if ending == "the match" else server.send_signal(signal.SIGTERM)
    wait(server.ended)
    assert server.returncode == 0, server.err()
    wait(lambda: player.ended)
    assert ending == "the match" or player.ended.code is Code.SHUTTING_DOWN


@needs_sigterm
@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT"])
def test_an_idle_relay_leaves_at_once_and_only_sigterm_drains(name, spawn, port):
    relay = spawn("relay", f"listen:127.0.0.1:{port}", "--drain", 600)
    until(lambda: "relaying" in relay.err())
    relay.send_signal(signal.Signals[name])
    until(relay.ended)
    assert relay.returncode == 0 and ("draining" in relay.err()) == (name == "SIGTERM")
