"""What happens at awkward moments: as a match ends, as a seat is given, while one is kept."""

from dataclasses import replace
from typing import Annotated

import pytest

from support import tally
from support.served import GuestEnd
from support.tally import Add
from vgc_multiplayer import Code, Reason
from vgc_multiplayer.messages import Max, Message, u8
from vgc_multiplayer.netcode import Phase, Rules
from vgc_multiplayer.netcode.guest.connection import JoinOptions
from vgc_multiplayer.netcode.managed import ManagedSession
from vgc_multiplayer.netcode.protocol import Can
from vgc_multiplayer.netcode.protocol.goodbye import make_goodbye
from vgc_multiplayer.netcode.protocol.hello import SERVER_HELLO, make_hello
from vgc_multiplayer.netcode.testing import SimulatedMatch
from vgc_multiplayer.server import Limits
from vgc_multiplayer.server.rooms.lobby import Lobby

FIXED = replace(tally.RULES, join=None, players=2)


def run_until(match, condition, seconds=10):
    end = match.now + seconds
    while not condition():
        assert match.now < end
        match.run(0.005)


class Served:
    """Sessions on a server's lobby, with no sockets and no lag."""

    def __init__(self, rules):
        self.rules, self.now = rules, 0.0
        self.lobby = Lobby([rules], Limits(), self.now)
        self.ends, self._lines = {}, {}
        self.held = set()
        """The sessions whose messages are held up, both ways."""
        self.stopped = set()
        """Those that take messages and are not updated."""

    def join(self, *, rejoins=False, address="home", **names):
        options = JoinOptions().adding(Can.REJOIN if rejoins else 0)
        session = ManagedSession(self.rules, self.now, options=options, **names)
        self.dial(session, address)
        return session

    def dial(self, session, address="home"):
        def hang_up(reason):
            down.append(make_goodbye(reason))

        up, down = [], [SERVER_HELLO]
        self._lines[session] = session.connect(up.append, lambda reason: None, self.now), up, down
        self.ends[session] = GuestEnd(self.lobby, down.append, hang_up, address=address)
        self.run(0.1)

    def cut(self, session):
        session.disconnect(self._lines.pop(session)[0], Reason(Code.BROKEN, "cut"), self.now)
        self.ends[session].close(self.now, keep_seat=True)

    def run(self, seconds):
        for _ in range(round(seconds * 60)):
            self.now += 1 / 60
            for session, (pipe, up, down) in self._lines.items():
                while down and session not in self.held:
                    session.receive_from(pipe, down.pop(0), self.now)
                if session not in self.stopped:
                    session.update(self.now, tally.still)
                while up and session not in self.held:
                    self.ends[session].receive(up.pop(0), self.now)
                self.ends[session].check(self.now)
            self.lobby.expire(self.now)
            while self.lobby.schedule.due <= self.now:
                self.lobby.schedule.run_next(lambda: self.now)


@pytest.mark.parametrize("count", [1, 100])
def test_commands_do_not_follow_a_player_into_another_room(count):
    served = Served(FIXED)
    ada, bob, waiting = served.join(), served.join(), served.join()
    for number in range(count):
        ada.command(Add(number))
    served.run(0.1)
    served.ends[bob].close(served.now, keep_seat=False)
    served.run(4)
    assert waiting.phase is Phase.PLAYING
    assert [counter.commands for counter in waiting.state.counters] == [0] * 4
    ada.command(Add(0))
    served.run(0.2)
    assert waiting.state.counters[ada.player].commands == 1


@pytest.mark.parametrize("next_rival", ["in another room", "a newcomer"])
def test_a_command_on_its_way_does_not_run_in_the_next_match(next_rival):
    served = Served(FIXED)
    ada, bob = served.join(), served.join()
    stranger = served.join() if next_rival == "in another room" else None
    served.run(3.1)
    served.held.add(ada)
    ada.command(Add(1))
    served.ends[bob].close(served.now, keep_seat=False)
    stranger = stranger or served.join()
    served.run(0.2)
    served.held.clear()
    served.run(1 / 60)
    while ada.phase is not Phase.COUNTDOWN:
        served.run(1 / 60)
    ada.command(Add(2))  # On the first frame of the new match.
    served.run(3.2)
    assert stranger.take_events() == [tally.Added(ada.player, 2)]


def test_a_command_queued_across_a_rejoin_does_not_run_in_another_room():
    served = Served(FIXED)
    ada, bob = served.join(rejoins=True), served.join()
    stranger = served.join()
    served.run(3.1)
    served.cut(ada)
    ada.command(Add(1))
    served.ends[bob].close(served.now, keep_seat=False)
    served.run(0.5)
    served.dial(ada)
    served.run(3.2)
    ada.command(Add(2))
    served.run(0.2)
    assert stranger.take_events() == [tally.Added(ada.player, 2)]


@pytest.mark.parametrize("grace", [0, 10])
def test_a_guest_that_answers_and_does_not_play_is_away_until_the_grace_is_over(grace):
    served = Served(replace(FIXED, grace=grace))
    ada, bob = served.join(), served.join()
    served.run(3.1)
    for _ in range(2):
        served.stopped.add(bob)
        served.run(grace + 4.4)
        assert ada.away == {1} and ada.paused == bool(grace)
        served.stopped.clear()
        served.run(0.1)
        assert not (ada.away or ada.paused or bob.ended)
    served.stopped.add(bob)
    served.run(grace + 5.1)
    assert ada.phase is Phase.OPPONENT_LEFT and bob.ended.code is Code.TIMED_OUT


def test_a_hiccup_of_four_seconds_costs_nothing():
    served = Served(FIXED)
    ada, bob = served.join(), served.join()
    served.held.add(bob)
    served.run(4)
    served.held.clear()
    for _ in range(30):
        served.run(1 / 60)
        assert not (ada.away or bob.ended)


def test_a_kick_bars_one_name_at_one_address_from_one_room_for_ten_minutes():
    served = Served(tally.RULES)
    served.join(room="den")
    pest = served.join(name="Pest", room="den")
    served.lobby.kick(served.ends[pest].seat, "go away", served.now)
    assert served.join(name="pest", room="DEN").ended == "kicked: go away"
    others = {"name": "sister"}, {"address": "elsewhere"}, {"room": "another"}
    for changes in others:
        assert served.join(**{"name": "pest", "room": "den"} | changes).player is not None
    served.now += 600
    assert served.join(name="pest", room="den").player is not None


@pytest.mark.parametrize("player", [0, 1])
def test_a_backlog_of_commands_does_not_reach_the_rematch(player):
    rules = replace(FIXED, winner=lambda s: 0 if s.counters[player].commands == 3 else None)
    match = SimulatedMatch(rules, tally.still)
    sessions = match.host, match.guest
    for number in range(500):
        sessions[player].command(Add(number))
    run_until(match, lambda: match.guest.phase is Phase.OVER)
    for session in sessions:
        session.ask_rematch()
    match.run(4)
    assert (match.guest.phase, match.guest.state.counters[player].commands) == (Phase.PLAYING, 0)


@pytest.mark.parametrize("tick_rate", [7, 50, 59, 60, 120])
def test_commands_run_at_the_same_rate_whatever_the_tick_rate(tick_rate):
    match = SimulatedMatch(replace(tally.RULES, tick_rate=tick_rate), tally.still, round_trip=0.01)
    for number in range(400):
        match.guest.command(Add(number))
    match.run(1)
    before = match.host.state.counters[1].commands
    match.run(2)
    assert match.host.state.counters[1].commands - before == pytest.approx(120, abs=10)


def test_a_seat_whose_token_never_arrived_is_not_kept_for_long():
    match = SimulatedMatch(replace(FIXED, grace=60), tally.still)
    run_until(match, lambda: len(match.host.names) == 2)
    assert match.guest.player is None
    match.cut(1, 0.1)
    run_until(match, lambda: match.guest.phase is Phase.PLAYING)
    assert match.guest.player == 1 and not match.host.away


def test_ready_works_after_a_countdown_that_was_never_seen():
    served = Served(replace(FIXED, min_players=2))
    ada, bob = served.join(), served.join()
    ada.ready()
    served.run(0.1)
    end = served.ends[bob]
    end.seat.room.set_ready(end.seat)
    end.close(served.now, keep_seat=False)
    served.run(0.2)
    ada.ready()
    served.run(0.2)
    assert (ada.phase, ada.ready_players) == (Phase.OPPONENT_LEFT, {0})


@pytest.mark.parametrize(
    "hello",
    [SERVER_HELLO, make_hello(FIXED, 2**32 - 1, host=True, name="", room="").encode()],
    ids=["server", "host"],
)
def test_a_host_that_is_keeping_a_seat_does_not_become_a_ends_guest(hello):
    match = SimulatedMatch(FIXED, tally.bot)
    match.run(4)
    guest, pushes = match.guest, match.host.state.counters[1].pushes
    match.cut(1, 1)
    host, reasons = match.host, []
    stray = host.connect(lambda data: None, reasons.append, match.now, prefer_host=True)
    host.receive_from(stray, hello, match.now)
    assert match.host.is_host and [reason.code for reason in reasons] == [Code.TRY_AGAIN]
    match.run(2)
    assert match.guest is guest and guest.state.counters[1].pushes > pushes


class Ship(Message):
    id: u8


class Fleet(Message):
    ships: Annotated[list[Ship], Max(3)]


@pytest.mark.parametrize(
    "avatar",
    [
        lambda state, player: next(ship for ship in state.ships if ship.id == player),
        lambda state, player: state.ships[[ship.id for ship in state.ships].index(player)],
        lambda state, player: {ship.id: ship for ship in state.ships}[player],
    ],
    ids=["next", "index", "key"],
)
def test_a_predicted_world_copes_however_avatar_fails_to_find_a_newcomer(avatar):
    rules = Rules(
        name="fleet",
        state=Fleet,
        input=tally.Input,
        start=lambda seed: Fleet([]),
        move=lambda state, player, intent: None,
        step=lambda state: None,
        avatar=avatar,
        players=3,
        join=lambda state, player: state.ships.append(Ship(player)),
        predict_world=True,
    )
    match = SimulatedMatch(rules, tally.still, players=3)
    match.cut(2, 1)
    match.run(2)
    assert len(match.guest.view(match.now, tally.Input()).ships) == 3
