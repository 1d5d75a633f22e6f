"""How long one player's drops can hold up a match."""

from dataclasses import replace

import pytest

from support import tally
from vgc_multiplayer.netcode.authority import JoinRequest, Peer
from vgc_multiplayer.netcode.protocol import Can, Join
from vgc_multiplayer.netcode.protocol.hello import make_hello
from vgc_multiplayer.netcode.testing import SimulatedMatch
from vgc_multiplayer.server import Limits
from vgc_multiplayer.server.rooms.lobby import Lobby

RATE = 10
RULES = replace(tally.RULES, join=None, players=2, tick_rate=RATE, grace=10)


class Match:
    """A server's room in play, which counts the seconds in which its rules ran."""

    def __init__(self):
        self.steps, self.now = [], 0.0
        self.rules = replace(RULES, step=self.steps.append)
        self.lobby = Lobby([self.rules], Limits(), 0.0)
        self.connections = [self.dial(b""), self.dial(b"")]
        self.tokens = [each.seat.token for each in self.connections]
        self.run(3)

    def dial(self, token):
        hello = make_hello(self.rules, 0, host=False, name="", room="")
        request = JoinRequest(hello, Join(2, Can.REJOIN, 0, 512, 512, 0, 0, token, b""))
        connection = self.lobby.admit(request, Peer(lambda data: None, print), self.now)
        connection.seat.has_token = True
        return connection

    def run(self, seconds):
        """Returns the seconds for which it was paused."""
        self.steps.clear()
        for _ in range(ticks := round(seconds * RATE)):
            self.now = self.lobby.schedule.due
            self.lobby.schedule.run_next(lambda: self.now)
            self.lobby.expire(self.now)
        return (ticks - len(self.steps)) / RATE

    def drop(self, *players):
        for player in players:
            self.connections[player].close(self.now, keep_seat=True)

    def rejoin(self, *players):
        for player in players:
            self.connections[player] = self.dial(self.tokens[player])
            assert self.connections[player].resumed

    def cut(self, seconds, *players):
        self.drop(*players)
        paused = self.run(seconds)
        self.rejoin(*players)
        return paused


def test_a_player_who_keeps_dropping_keeps_their_seat_and_pauses_a_tenth_of_the_match():
    match = Match()
    pauses = [match.cut(9, 1) for _ in range(48)]
    assert pauses[:5] == [9, 9, 9, 9, 0]
    assert sum(pauses[4:]) == 4 * 9
    assert match.cut(9, 0) == 9, "the other player's allowance is their own"


def test_a_flurry_of_short_drops_is_bounded_too():
    match = Match()
    assert 30 <= sum(match.cut(0.1, 1) > 0 for _ in range(200)) <= 33


@pytest.mark.parametrize(("cuts", "away", "between"), [(6, 9, 90), (20, 2, 20), (35, 0.3, 10)])
def test_a_bad_line_always_gets_its_pause(cuts, away, between):
    match = Match()
    for _ in range(cuts):
        assert (match.cut(away, 1), match.run(between)) == (away, 0)


def test_good_behaviour_saves_up_nothing_more():
    match = Match()
    match.run(600)
    assert [match.cut(9, 1) for _ in range(5)] == [9, 9, 9, 9, 0]


def test_a_match_never_goes_on_with_nobody_in_it():
    match = Match()
    assert [match.cut(9, 0, 1) for _ in range(6)] == [9] * 6


def test_the_servers_own_stall_uses_up_nobodys_allowance():
    match = Match()
    match.drop(1)
    match.now += 100  # Of which the rooms skip all but a moment.
    match.lobby.schedule.run_next(lambda: match.now)
    match.rejoin(1)
    assert match.cut(9, 1) == 9


def test_a_host_plays_on_too_and_the_guest_comes_back_to_the_same_match():
    match = SimulatedMatch(replace(RULES, grace=2), tally.bot, frame_rate=RATE)
    match.run(4)
    guest, moved = match.guest, []
    for _ in range(6):
        match.cut(1, 1.4)
        match.run(0.3)
        before = match.host.state.counters[0].pushes
        match.run(1)
        assert match.host.away == {1}
        moved.append(match.host.state.counters[0].pushes > before)
        match.run(0.7)
    assert moved[:3] == [False] * 3 and True in moved
    match.run(1)
    assert match.guest is guest and guest.ended is None and not match.host.away
