"""What a game beyond Pong needs, on the virtual clock."""

import dataclasses
import itertools
import math
import struct

import pytest

from support import tally
from support.tally import Add, Added, Receipt
from vgc_multiplayer import Code
from vgc_multiplayer.messages import Message, f32, u8, u32
from vgc_multiplayer.netcode import Phase, Rules, Session, To
from vgc_multiplayer.netcode.guest.connection import CONSOLE_OPTIONS
from vgc_multiplayer.netcode.managed import ManagedSession
from vgc_multiplayer.netcode.protocol import Seated
from vgc_multiplayer.netcode.testing import SimulatedMatch
from vgc_multiplayer.netcode.testing.network import Cable

replace = dataclasses.replace
FIXED = replace(tally.RULES, join=None, players=2)
"""Without ``join``, a match needs both players."""


def started(rules=tally.RULES, control=tally.bot, **options):
    match = SimulatedMatch(rules, control, **{"round_trip": 0.15, "jitter": 0.03, **options})
    match.run(0.6 if rules.join or rules.min_players else 3.6)
    return match


def room_of(match):
    return match.host.role.room


@pytest.fixture
def wire(monkeypatch):
    """Every message on any cable, as the side that sent it, its cable, and its bytes."""
    seen, send = [], Cable.send

    def spy(cable, side, data):
        seen.append((side, cable, data))
        send(cable, side, data)

    monkeypatch.setattr(Cable, "send", spy)
    return seen


def test_a_host_seats_as_many_as_the_rules_allow_in_order():
    match = started(players=5, loss=0.1)
    match.run(2)
    assert [guest.player for guest in match.guests] == [1, 2, 3, None]
    assert match.guests[3].ended.code is Code.FULL and not match.host.ended
    assert all(counter.pushes > 60 for counter in match.guest.state.counters)


def test_commands_and_events_arrive_once_and_in_order_through_loss_and_cuts():
    match, got = started(players=3, loss=0.05), [[], [], []]
    sessions = [match.host, *match.guests]
    for number in range(300):
        for session, events in zip(sessions, got, strict=True):
            session.command(Add(number))
            events += session.take_events()
        if number % 23 == 5:
            match.cut(number % 3, 0.3)
        match.run(0.05)
    match.run(5)
    assert sessions == [match.host, *match.guests]
    for player, (session, events) in enumerate(zip(sessions, got, strict=True)):
        events += session.take_events()
        assert [e.number for e in events if isinstance(e, Receipt)] == list(range(300)), player
        assert [e for e in events if isinstance(e, Added)] == [
            e for e in got[0] if type(e) is Added
        ]
        assert [counter.commands for counter in session.state.counters] == [300, 300, 300, 0]


def test_an_event_comes_out_on_the_frame_that_shows_its_tick():
    match = started()
    for number in range(20):
        match.host.command(Add(number))
        while not match.guest.take_events():
            assert match.guest.view(match.now, tally.Input()).counters[0].commands == number
            match.run(0.004)
            match.guest.view(match.now, tally.Input())
        assert match.guest.view(match.now, tally.Input()).counters[0].commands == number + 1


def test_a_command_cannot_be_replayed_or_flooded(wire):
    match = started()
    match.guest.command(Add(7))
    match.run(0.5)
    ((_, cable, original),) = [entry for entry in wire if entry[2][0] == 17]
    for number in (1, 1, 0, 5, *range(2, 2000)):
        cable.send(1, original[:1] + struct.pack("<H", number) + original[3:])
    match.run(0.5)
    assert 20 < match.host.state.counters[1].commands <= 31
    assert match.host.figures.refused > 1900


def test_commands_wait_for_play_and_are_void_after_it():
    rules = replace(FIXED, winner=lambda state: 1 if state.counters[1].commands == 3 else None)
    match = SimulatedMatch(rules, tally.still)
    for number in range(6):
        match.guest.command(Add(number))
    match.run(2)
    assert (match.guest.phase, match.guest.state.counters[1].commands) == (Phase.COUNTDOWN, 0)
    match.run(2)
    assert match.guest.winner == 1
    match.host.ask_rematch()
    match.guest.ask_rematch()
    match.run(4)
    assert (match.guest.phase, match.guest.state.counters[1].commands) == (Phase.PLAYING, 0)


def test_a_wrong_command_or_event_is_explained():
    session = started().guest
    with pytest.raises(TypeError, match=r"Receipt is not one of the rules' commands \(Add\)"):
        session.command(Receipt(1))
    with pytest.raises(ValueError, match=r"Add\.number"):
        session.command(Add(-1))
    with pytest.raises(OverflowError, match="4,096"):
        list(map(session.command, [Add(1)] * 5000))
    for result, words in (([Add(1)], "rules' events"), (To(0, Receipt(1)), "a list of events")):
        with pytest.raises(TypeError, match=words):
            started(replace(tally.RULES, step=lambda state, result=result: result))


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"command": None}, TypeError),
        ({"events": Added}, TypeError),
        ({"events": [int]}, TypeError),
        ({"min_players": 5}, ValueError),
        ({"grace": -1}, ValueError),
        ({"rewind": math.nan}, ValueError),
    ],
)
def test_bad_rules_are_refused_by_name(changes, error):
    with pytest.raises(error, match=next(iter(changes))):
        replace(tally.RULES, **changes)


def test_no_byte_and_no_screen_holds_anothers_secret(wire):
    match = started(players=3)
    match.cut(1, 0.2)
    match.run(1)
    for player, session in enumerate([match.host, *match.guests]):
        secrets = [c.secret.strip(b"\0") for c in session.view(match.now, tally.Input()).counters]
        assert secrets == [tally.secret_of(n) * (n == player) for n in range(4)]
    for cable in {cable for _, cable, _ in wire}:
        sent = b"".join(data for side, on, data in wire if on is cable and not side)
        assert sent.count(b"secret-number") == sent.count(b"secret-number-1") or (
            sent.count(b"secret-number") == sent.count(b"secret-number-2")
        )
        assert b"secret-number" in sent


def test_a_game_with_secrets_gets_a_wide_seed_that_tests_can_fix():
    def seeds(rules, **options):
        found = []
        rules = replace(rules, start=lambda seed: found.append(seed) or tally.start(seed))
        for _ in range(4):
            Session.alone(rules, 0.0, **options)
        return set(found)

    assert len(wide := seeds(tally.RULES)) == 4 and 2**100 < max(wide) < 2**128
    assert len(seeds(tally.RULES, seed=1)) == 1
    assert max(seeds(replace(tally.RULES, visible=None))) < 2**32


@pytest.mark.parametrize("join", [tally.join, None])
def test_a_match_starts_when_enough_have_come_and_all_are_ready(join):
    rules = replace(tally.RULES, min_players=3, join=join)
    few, match = started(rules, ready=False), started(rules, players=3, ready=False)
    for session in (few.host, few.guest, match.host, match.guest):
        session.ready()
    match.cut(1, 0.2)  # The ready was on its way.
    few.run(1)
    match.run(1)
    assert few.host.phase is match.host.phase is Phase.WAITING
    assert match.guests[1].ready_players == {0, 1}
    match.guests[1].ready()
    match.run(0.5)
    assert (match.guest.phase, match.guest.ready_players) == (Phase.COUNTDOWN, set())


def test_a_simulated_match_says_ready_for_its_players():
    match = SimulatedMatch(replace(tally.RULES, min_players=3), tally.still, players=3)
    match.run(4)
    assert match.host.phase is match.guest.phase is Phase.PLAYING


def test_too_many_events_at_once_are_an_error_for_a_local_player_and_later_ones_arrive():
    bursts = iter([[Receipt(0)] * 8193])
    rules = replace(tally.RULES, step=lambda state: next(bursts, None))
    session = Session.alone(rules, 0.0)
    with pytest.raises(OverflowError, match="over 8,192 events"):
        session.update(0.02, tally.still)
    for frame in range(2, 30):
        session.update(frame / 60, tally.still)
        if frame == 15:
            assert len(session.take_events()) == 8192
            session.command(Add(5))
    assert session.take_events() == [Added(0, 5), Receipt(5)]


def test_bots_are_always_ready():
    session = Session.alone(replace(tally.RULES, min_players=2), 0.0, [tally.bot])
    session.update(0.2, tally.bot)
    assert session.phase is Phase.WAITING
    session.ready()
    session.update(0.4, tally.bot)
    assert session.phase is Phase.COUNTDOWN


def test_a_command_given_while_away_does_not_reach_the_next_match():
    match = started(FIXED)
    match.cut(1, 1)
    match.guest.command(Add(1))
    room = room_of(match)
    room.remove(rival := room.seats[0])  # As when one rival leaves and another comes.
    room.add(rival, resumed=True)
    match.run(5)
    match.guest.command(Add(2))
    match.run(0.5)
    assert match.guest.take_events() == [Added(1, 2), Receipt(2)]


@pytest.mark.parametrize("after", [-0.01, 0.5, 1.1])
def test_a_vote_for_a_rematch_outlasts_a_cut(after):
    match = started(replace(FIXED, winner=lambda state: 0), jitter=0.0)
    assert match.guest.phase is Phase.OVER
    if after < 0:
        match.guest.ask_rematch()
    match.cut(1, 1)
    if after > 0:
        match.run(after)
        match.guest.ask_rematch()
    match.run(2)
    assert match.host.rematch == (False, True)


def test_a_game_with_join_goes_on_while_a_player_is_away_and_any_other_pauses():
    for rules in (tally.RULES, FIXED):
        match = started(rules)
        match.cut(1, 2)
        match.run(0.2)
        before, guest = match.host.state.counters[0].pushes, match.guest
        match.run(1.7)
        assert match.host.away == guest.away == {1} and len(match.host.names) == 2
        assert (match.host.state.counters[0].pushes > before) == bool(rules.join)
        pushes = match.host.state.counters[1].pushes
        match.run(1.1)
        assert match.guest is guest and guest.player == 1 and not (match.host.away or guest.away)
        assert 30 < guest.state.counters[1].pushes - pushes < 60


def test_a_rejoin_takes_two_round_trips_at_most():
    match = started(jitter=0.0)
    match.cut(1, 1)
    match.run(1)
    snapshots = match.guest.figures.snapshots
    match.run(0.3)
    assert match.guest.figures.snapshots > snapshots and not match.guest.away


def test_when_the_grace_runs_out_the_player_leaves_and_may_come_as_a_new_one():
    match = started(replace(tally.RULES, grace=1), players=3)
    match.cut(1, 2)
    match.guest.command(Add(1))
    match.run(0.9)
    assert match.guests[1].away == {1} and match.host.state.counters[1].present
    match.run(0.5)
    assert list(match.guests[1].names) == [0, 2] and not match.host.state.counters[1].present
    match.run(1.2)
    match.guest.command(Add(2))
    match.run(0.5)
    assert match.guest.take_events() == [Added(1, 2), Receipt(2)]


@pytest.mark.parametrize("who", [0, 1])
def test_a_pause_long_enough_to_time_out_ends_in_a_rejoin(who):
    match = started()
    guest, pushes = match.guest, match.host.state.counters[1].pushes
    match.pause(who, 7)
    match.run(8)
    assert match.guest is guest and not (guest.ended or guest.away or match.host.away)
    assert guest.state.counters[1].pushes > pushes + 20


@pytest.mark.parametrize("away", [False, True])
def test_a_kicked_player_is_told_and_stays_out(away):
    match = started()
    if away:
        match.cut(1, 0.5)
    assert match.host.role.kick(1, "rude\x1b")
    match.run(2)
    assert (match.guest.ended.code, match.guest.ended) == (Code.KICKED, "kicked: rude")
    assert list(match.host.names) == [0]


def test_a_wrong_token_takes_nobodys_seat():
    match = started(FIXED, players=3)
    match.cut(1, 5)
    thief, reasons, down, up = ManagedSession(FIXED, match.now), [], [], []
    thief.role.replica.token = b"0123456789abcdef"
    theirs = thief.connect(up.append, reasons.append, match.now)
    ours = match.host.connect(down.append, lambda reason: None, match.now, prefer_host=True)
    for _ in range(3):
        while down:
            thief.receive_from(theirs, down.pop(0), match.now)
        while up:
            match.host.receive_from(ours, up.pop(0), match.now)
    assert thief.player is None and match.host.away == {1} and reasons[0].code is Code.TRY_AGAIN


@pytest.mark.parametrize("tick_rate", [2, 60, 120])
def test_a_game_that_waits_sends_only_heartbeats_and_wakes_at_once(tick_rate):
    match = started(replace(tally.RULES, tick_rate=tick_rate), tally.still, players=4)
    match.run(6)
    for _ in range(4):
        match.run(1)
        for figures in (match.host.figures, match.guest.figures):
            assert max(figures.bytes_in, figures.bytes_out) < 300
    assert match.guest.figures.round_trip == pytest.approx(0.15, abs=0.08)
    match.guest.command(Add(1))
    match.run(0.4 + 2 / tick_rate)
    assert match.guests[1].take_events() == [Added(1, 1)]


@pytest.mark.parametrize("rest", [0.2, 3.0, 3.3])
def test_inputs_that_were_held_back_delay_nothing_and_are_all_applied(rest):
    push = [0]
    match = started(control=lambda state, player: tally.Input(push[0]), jitter=0.0)
    match.run(rest)
    push[0] = 1
    match.run(0.075 + 0.07)
    assert match.host.state.counters[1].pushes
    match.run(1)
    push[0] = 0
    match.run(0.5)
    assert match.host.state.counters[1].pushes in (68, 69) and not match.guest.figures.corrections


def test_inputs_saved_up_during_a_rest_buy_no_dash(wire):
    match = started(control=lambda state, player: tally.Input(player))
    match.guest.role.connection.tick = lambda control, now: None
    match.run(3)
    before, number = match.host.state.counters[1].pushes, match.guest.role.replica.input_number
    assert room_of(match).seats[1].sender.resting
    wire[0][1].send(1, struct.pack("<BBBHHHIHBHb", 14, 1, 0, number + 128, 0, 0, 0, 0, 128, 0, 1))
    for tick in range(1, 30):
        match.run(1 / 60)
        assert match.host.state.counters[1].pushes - before <= tick + 16


def test_a_held_input_that_does_nothing_delays_no_change_after_a_rest():
    def move(state, player, intent):
        state.counters[player].pushes += intent.push == 1

    for rest in (3.0, 3.2, 3.4):
        push = [2]
        match = started(replace(tally.RULES, move=move), lambda *_, p=push: tally.Input(p[0]))
        match.run(rest)
        push[0] = 1
        match.run(0.105 + 0.06)
        assert match.host.state.counters[1].pushes


class Blob(Message):
    clock: u32
    data: bytes


def test_a_console_gets_small_messages_at_its_own_pace_whatever_the_state():
    def step(state):
        state.clock += 1
        state.data = bytes((state.clock + n) % 251 for n in range(3000))

    rules = Rules(
        name="blob", state=Blob, input=tally.Input, start=lambda seed: Blob(0, b""), step=step,
        move=lambda *_: None, join=lambda *_: None,
    )  # fmt: skip
    down, up, ages, credit = [], [], [], 0
    host = Session(rules, down.append, 0.0, prefer_host=True)
    guest = ManagedSession(rules, 0.0, options=CONSOLE_OPTIONS)
    pipe = guest.connect(up.append, pytest.fail, 0.0)
    for now in (step / 100 for step in range(1000)):
        credit = credit + 64 if down else 0  # One packet for each pass of its loop.
        while down and credit >= len(down[0]) + 10:
            credit -= len(down[0]) + 10
            guest.receive_from(pipe, down.pop(0), now)
        guest.update(now, tally.still)
        while up:
            host.receive(up.pop(0), now)
        host.update(now, tally.still)
        assert max(map(len, down), default=0) <= 512 and sum(map(len, down)) < 1200
        ages += [host.state.clock - guest.state.clock] if guest.state else []
    assert max(ages) < 80 and guest.figures.snapshots > 12 and not guest.figures.refused


class Clock(Message):
    seconds: f32


def tick_clock(state):
    state.seconds += 1 / 60


CLOCK = replace(
    tally.RULES, commands=(), command=None, events=(),
    state=Clock, start=lambda seed: Clock(0), step=tick_clock,
    move=lambda *_: None, join=lambda *_: None, avatar=lambda *_: None, visible=None,
)  # fmt: skip


@pytest.mark.parametrize("who", [0, 1])
@pytest.mark.parametrize("seconds", [0.12, 0.4, 1, 3])
def test_the_view_is_current_soon_after_a_hitch_and_the_figures_say_how_current(who, seconds):
    def age():
        return match.host.state.seconds - match.guest.view(match.now, tally.Input()).seconds

    match = started(CLOCK, tally.still)
    match.run(3)
    usual = age()
    match.pause(who, seconds)
    match.run(seconds + 0.3)
    for _ in range(10):
        assert age() < usual + 0.06
        assert age() == pytest.approx(0.075 + match.guest.figures.interpolation_delay, abs=0.05)
        match.run(0.1)


def test_the_view_follows_a_lasting_change_in_the_lag():
    match = started(CLOCK, tally.still)
    for round_trip in (0.7, 0.05):
        match.network.round_trip = round_trip
        match.run(3)
        starved = match.guest.figures.starved_frames
        match.run(1)
        assert match.guest.figures.starved_frames - starved < 25 * (round_trip > 0.6) + 3
        assert match.guest.figures.interpolation_delay < 0.2


def test_a_predicted_world_is_in_the_present_and_moves_smoothly():
    match = started(replace(CLOCK, predict_world=True), tally.still)
    match.run(2)
    shown = []
    for _ in range(240):
        match.run(1 / 60)
        shown.append(match.guest.view(match.now, tally.Input()).seconds)
        assert shown[-1] - match.host.state.seconds == pytest.approx(0.1, abs=0.06)
    assert all(0.5 < 60 * (b - a) < 1.5 for a, b in itertools.pairwise(shown))


@pytest.mark.parametrize(("round_trip", "rewind"), [(0.15, 0.4), (0.15, 0.1), (0.55, 0.4)])
def test_act_sees_what_the_player_saw_but_no_further_back_than_rewind(round_trip, rewind):
    class Aim(Message):
        at: f32 = 0.0

    def aim(state, player):
        session = match.guest if player else match.host
        return Aim(session.view(match.now, Aim()).seconds)

    def act(state, player, intent, seen):
        acts.append((player, state.seconds - seen.seconds, seen.seconds - intent.at))

    acts = []
    rules = replace(CLOCK, input=Aim, act=act, rewind=rewind)
    match = SimulatedMatch(rules, aim, round_trip=round_trip, jitter=0.03)
    match.run(3)
    acts.clear()
    match.run(2)
    assert max(age for _, age, _ in acts) <= rewind + 0.001 and len(acts) > 200
    honest = [abs(error) for player, _, error in acts if not player or rewind > 2 * round_trip]
    assert max(honest) < 0.002


def test_a_nan_on_a_host_raises_with_the_fields_name():
    with pytest.raises(ValueError, match=r"Clock\.seconds is nan"):
        started(replace(CLOCK, step=lambda state: setattr(state, "seconds", math.nan)))


@pytest.mark.parametrize("part", ["start", "join", "avatar"])
def test_rules_that_raise_on_a_host_do_so_from_update_and_never_from_receive(part):
    sent = []
    Session(tally.RULES, sent.append, 0.0, seed=1)
    host = Session(replace(tally.RULES, **{part: lambda *_: 1 / 0}), list, 0.0, prefer_host=True)
    host.receive(sent[0], 0.0)
    with pytest.raises(ZeroDivisionError):
        host.update(0.1, tally.bot)


def test_a_state_that_the_rules_choke_on_is_refused(caplog):
    class Crowd(Message):
        places: list[u8]

    rules = replace(CLOCK, state=Crowd, avatar=lambda state, player: state.places[player] and None)
    guest, sent = Session(rules, list, 0.0), []
    Session(rules, sent.append, 0.0, prefer_host=True)
    for data in (sent[0], Seated(2, 0, 1, 2, 1, False, 0, 512, 0, b"", 0, 0).encode()):
        guest.receive(data, 0.0)
    for tick in (1, 2):
        guest.receive(struct.pack("<BBIHHHHBBBB", 15, 1, tick, 0, 0, 0, 0, 1, 2, 0, 0), 0.1)
        guest.update(0.1 * tick, tally.bot)
    assert (guest.state, guest.figures.refused) == (None, 2)
    assert caplog.text.count("IndexError") == 1


def test_kinds_from_a_later_protocol_are_skipped():
    match = started()
    room_of(match).seats[1].send(b"\x63later")
    match.guest.role.connection.send(b"\x63later")
    match.run(1)
    assert match.host.figures.refused == match.guest.figures.refused == 0


@pytest.mark.parametrize(("changes", "seated"), [({"join": None}, 4), ({"min_players": 3}, 3)])
def test_a_simulated_match_seats_enough_players_to_start(changes, seated):
    match = SimulatedMatch(replace(tally.RULES, **changes), tally.bot)
    match.run(0.6)
    assert len(match.host.names) == seated and match.host.phase is Phase.COUNTDOWN
