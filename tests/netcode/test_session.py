"""Sessions on a virtual clock, with Pong for a game."""

import dataclasses
import math
import random
import struct
from collections import deque
from functools import partial
from itertools import pairwise
from typing import Annotated

import pytest

from companion.play.gamefile import load_rules
from support import tally
from vgc_multiplayer import Code
from vgc_multiplayer.games import maze, pong
from vgc_multiplayer.games.pong.rules import MIDDLE, PADDLE_SPEED, Input
from vgc_multiplayer.messages import Message, Range, Size, i8
from vgc_multiplayer.netcode import Phase, Rules, Session
from vgc_multiplayer.netcode.states import neutral_input
from vgc_multiplayer.netcode.testing import SimulatedMatch, check_determinism
from vgc_multiplayer.netcode.timestep import Timestep


def still(state, player):
    return Input(0)


def controls(number, *moves):
    """One run for each move, ending with input ``number``."""
    runs = b"".join(struct.pack("<BHb", 1, 0, move) for move in moves)
    return struct.pack("<BBBHHHIH", 14, 1, 0, number % 2**16, 0, 0, 0, 0) + runs


class Pair:
    """Two sessions joined by queues, stepped by hand. ``state`` is the host's true state."""

    def __init__(
        self, rules=(pong.RULES, pong.RULES), prefer=(True, False), control=still, **names
    ):
        def start(seed):
            self.state = first.start(seed)
            return self.state

        self.now, self.control, first = 0.0, control, rules[0]
        rules = dataclasses.replace(first, start=start), rules[1]
        self.queues, self.sent = (deque(), deque()), ([], [])
        self.sessions = [
            Session(
                rules[n], partial(self._send, n), 0.0, prefer_host=prefer[n], seed=n,
                **{key: values[n] for key, values in names.items()},
            )
            for n in (0, 1)
        ]  # fmt: skip
        self.host, self.guest = self.sessions

    def _send(self, side, data):
        self.sent[side].append(data)
        self.queues[1 - side].append(data)

    @property
    def number(self):
        """That of the last input that the guest has sent."""
        return next(struct.unpack_from("<H", m, 3)[0] for m in self.sent[1][::-1] if m[0] == 14)

    def run(self, ticks, only=(0, 1)):
        for _ in range(ticks):
            self.now += 1 / 60
            for n in only:
                while self.queues[n]:
                    self.sessions[n].receive(self.queues[n].popleft(), self.now)
                self.sessions[n].update(self.now, self.control)
        return self

    def start(self):
        self.run(200)
        assert self.host.phase is self.guest.phase is Phase.PLAYING
        self.run(3, only=[0])
        return self


def test_a_stall_is_made_up_only_so_far_and_time_never_drifts():
    steps = Timestep(60, 0.0)
    assert sum(steps.take(frame / 144) for frame in range(1, 144 * 100 + 1)) == 6000
    assert [steps.take(200.0), steps.take(200.0), steps.take(150.0)] == [15, 0, 0]


@pytest.mark.parametrize("prefer", [(True, False), (False, True), (True, True), (False, False)])
def test_exactly_one_hosts_even_if_both_listened_or_both_connected(prefer):
    pair = Pair(prefer=prefer).run(5)
    hosting = tuple(session.is_host for session in pair.sessions)
    assert sum(hosting) == 1 and (hosting == prefer or prefer[0] == prefer[1])
    assert sorted(session.player for session in pair.sessions) == [0, 1]


@pytest.mark.parametrize(
    ("changes", "hosts", "guests"),
    [
        ({"name": "maze"}, "playing pong", "playing maze"),
        ({"version": 2}, "has version 1", "has version 2"),
        ({"input": maze.RULES.input}, "has a 1-byte input", "has a 2-byte input"),
        ({"players": 3}, "has players=2", "has players=3"),
        ({"min_players": 2}, "has min_players=None", "has min_players=2"),
        ({"visible": lambda state, me: state}, "has no hook visible", "has the hook visible"),
        ({"join": lambda state, me: None}, "has no hook join", "has the hook join"),
        ({"leave": lambda state, me: None}, "has no hook leave", "has the hook leave"),
        ({"act": lambda *_: None}, "has no hook act", "has the hook act"),
        ({"avatar": Rules.avatar}, "has the hook avatar", "has no hook avatar"),
        ({"winner": Rules.winner}, "has the hook winner", "has no hook winner"),
    ],
)
def test_rules_that_differ_are_refused_and_each_side_is_told_its_own_first(changes, hosts, guests):
    pair = Pair((pong.RULES, dataclasses.replace(pong.RULES, **changes))).run(4)
    for session, own, other in (pair.host, hosts, guests), (pair.guest, guests, hosts):
        ours, theirs = session.ended.split(", and the other side")
        assert session.ended.code is Code.MISMATCH
        assert ours.startswith("you") and ours.endswith(own) and theirs.endswith(other)


@pytest.mark.parametrize("where", ["input", "state", "commands", "events"])
def test_a_range_that_differs_is_refused_wherever_it_is(where):
    def rules_with(bounds):
        class Part(Message):
            values: Annotated[list[Annotated[i8, bounds]], Size(1)]

        class Ranged(Message):
            part: Part

        changes = {where: [Ranged] if where.endswith("s") else Ranged}
        if where == "state":
            changes |= {"start": lambda seed: Ranged(Part([0])), "visible": None}
            changes |= dict.fromkeys(("join", "move", "avatar"), lambda *_: None)
        return dataclasses.replace(tally.RULES, **changes)

    def play(*ranges):
        rules = [rules_with(bounds) for bounds in ranges]
        return (
            Pair(rules, control=lambda *_: neutral_input(rules[0].input)).run(2).run(1, [1]).guest
        )

    assert play(Range(0, 1), Range(0, 2)).ended.endswith("in a field's Range")
    assert play(Range(0, 1), Range(0.0, 1.0)).player == 1


@pytest.mark.parametrize("prefer_host", [False, True])
def test_a_peer_of_protocol_1_is_told_to_upgrade_in_words_that_it_can_read(prefer_host):
    sent = []
    session = Session(pong.RULES, sent.append, 0.0, prefer_host=prefer_host, seed=1)
    session.receive(Pair(prefer=(True, not prefer_host)).sent[1][0][:-2], 0.0)
    assert sent[1] == (
        b"\x02your game speaks netcode protocol 1, which is too old: upgrade vgc-multiplayer\0\x02"
    )
    assert session.ended.code is Code.MISMATCH and "it must upgrade" in session.ended


@pytest.mark.parametrize(
    ("hosts", "guests", "seated"),
    [
        ("", "den", True),
        ("Den", " den ", True),
        ("caf\u00e9", "CAFE\u0301", True),
        ("it's on", "It\u2019s  On", True),
        ("it\u00b4s on", "itson", True),
        ("Stra\u00dfe", "STRASSE", True),
        ("den", "\uff44\uff45\uff4e", True),
        ("den", "", False),
        ("'", "", False),
        ("den", "den2", False),
        ("caf\u00e9", "cafe", False),
    ],
)
def test_a_host_with_a_room_seats_only_those_who_name_it_however_they_spell_it(
    hosts, guests, seated
):
    guest = Pair(room=(hosts, guests)).run(4).guest
    assert (guest.player == 1) if seated else ("room is private" in guest.ended)


def test_another_protocol_version_is_a_mismatch_and_is_told_so():
    sent = []
    session = Session(pong.RULES, sent.append, 0.0)
    session.receive(b"\x01VGCN\x02", 0.0)
    assert session.ended.code is Code.MISMATCH
    assert sent[1].startswith(b"\x02your game's hello") and sent[1].endswith(b"\0\x02")


def test_a_game_alone_seats_us_first_and_no_more_bots_than_fit():
    session = Session.alone(pong.RULES, 0.0, [still] * 3, name="ada")
    assert (session.is_host, session.player, session.names) == (True, 0, {0: "ada", 1: "computer"})
    crowd = Session.alone(tally.RULES, 0.0, [tally.still] * 3)
    assert list(crowd.names.values()) == ["player 1", "bot 1", "bot 2", "bot 3"]


def test_a_game_for_one_refuses_a_guest():
    solo = dataclasses.replace(pong.RULES, players=1)
    assert [s.ended.code for s in Pair((solo, solo)).run(3).sessions] == [Code.REFUSED] * 2


def test_a_goodbye_without_a_code_is_a_refusal_whatever_its_words():
    timed_out = Pair().start().run(310, only=[1]).guest.ended
    for words in (timed_out, "the room is full", " "):
        guest = Pair().run(3).guest
        guest.receive(b"\x02" + words.encode(), 0.0)
        assert (guest.ended, guest.ended.code) == (words.strip() or "refused", Code.REFUSED)


@pytest.mark.parametrize(
    "first", [b"", b"\x0a\x00\x14\x00\x01\x00", b"\x01VGCN\x01", b"\x02hi", None]
)
def test_a_peer_that_is_no_netcode_game_gets_a_sentence_and_no_more_bytes(first):
    sent = []
    session = Session(pong.RULES, sent.append, 0.0)
    session.receive(sent[0] if first is None else first, 0.0)
    assert "not a vgc-multiplayer netcode game" in session.ended
    assert session.ended.code is Code.NOT_NETCODE and len(sent) == 1


@pytest.mark.parametrize("survivor", [0, 1])
def test_a_peer_that_stays_linked_but_silent_times_out(survivor):
    pair = Pair().start().run(280, only=[survivor])
    assert pair.sessions[survivor].ended is None
    assert pair.run(30, only=[survivor]).sessions[survivor].ended.code is Code.TIMED_OUT


def test_a_hosts_guest_whose_game_stops_is_away_and_resumes_on_the_same_connection():
    pair = Pair().start()
    for _ in range(8 * 60):  # As in a console's system menu: messages arrive, and nothing ticks.
        while pair.queues[1]:
            pair.guest.receive(pair.queues[1].popleft(), pair.now)
        pair.run(1, only=[0])
    ball = pair.host.state.ball
    assert pair.host.away == {1} and pair.run(3, only=[0]).host.state.ball == ball
    pair.run(5)
    assert not (pair.host.away or pair.host.ended or pair.guest.ended)
    assert pair.guest.state.ball != ball


def test_a_match_counts_down_is_played_and_is_replayed_only_when_both_agree():
    pair, phases = Pair(), []
    while pair.guest.phase is not Phase.OVER:
        phases.append((pair.run(1).guest.phase, math.ceil(pair.guest.countdown)))
    assert list(dict.fromkeys(phases))[-5:] == [(1, 3), (1, 2), (1, 1), (2, 0), (3, 0)]
    assert pair.host.winner == pair.guest.winner == pair.guest.state.scores.index(7)
    pair.guest.ask_rematch()
    pair.run(300)
    assert (pair.host.phase, pair.host.rematch) == (Phase.OVER, (False, True))
    pair.host.ask_rematch()
    pair.run(3)
    assert (pair.guest.phase, pair.guest.state.scores) == (Phase.COUNTDOWN, [0, 0])


def test_sending_more_inputs_moves_nobody_faster_and_only_their_own_paddle():
    pair = Pair().start()
    for tick in range(1, 11):
        pair.queues[0].append(controls(pair.number + 16 * tick, *[1] * 16))
        pair.run(1, only=[0])
    host_paddle, cheat = pair.host.state.paddles
    assert host_paddle.y == MIDDLE
    assert 10 <= (cheat.y - MIDDLE) / PADDLE_SPEED <= 10 + 10  # Ten ticks, and what was banked.


def test_bad_messages_are_refused_and_counted_and_change_nothing():
    pair = Pair().start()
    number = pair.number
    bad = [
        *(b"", b"\x0e", b"\x06" * 9, controls(number + 1, 1)[:-1], controls(number + 1, 2)),
        *(controls(number - 5, 1), controls(number + 40_000, 1), controls(number + 17, *[1] * 17)),
        *(pair.sent[1][0], next(m for m in pair.sent[0] if m[0] == 15), b"\x09\xff", b"\x11\1\0\0"),
    ]
    pair.queues[0].extend(bad)
    pair.run(5, only=[0])
    assert pair.host.figures.refused == len(bad)
    assert pair.host.state.paddles[1].y == MIDDLE


def test_a_guest_refuses_snapshots_that_are_stale_or_hold_nan():
    pair = Pair().start()
    header = [data for data in pair.queues[1] if data[0] == 15][-1][:18]
    state = pair.state.encode()
    good = header[:6] + bytes(2) + header[8:] + bytes([0x80 + len(state)]) + state  # With no base.
    nan = good[:27] + struct.pack("<f", math.nan) + good[31:]
    future_ack = good[:8] + struct.pack("<H", pair.number + 99) + good[10:]
    for data in (nan, future_ack, good[:-1], good, good):
        pair.guest.receive(data, pair.now)
    assert pair.guest.figures.refused == 4


@pytest.mark.parametrize("game", [pong, maze, tally], ids=lambda game: game.RULES.name)
def test_no_damage_to_any_message_in_any_phase_crashes_either_side(game, caplog):
    """Each real message is followed by a damaged copy of itself, or of an earlier one."""
    dice, phases = random.Random(2), set()
    rules = game.RULES
    for _ in range(2):
        pair, seen = Pair((rules, rules), control=game.bot).run(3), ([], [])
        for tick in range(290):
            if tick == 240 and game is pong:
                pair.state.scores[0] = 7
            if rules.commands:
                pair.guest.command(tally.Add(tick))
            for side in (0, 1):
                queue = pair.queues[side]
                seen[side].extend(queue)
                data = bytearray(dice.choice(list(queue) or seen[side] or [b"\0"]))
                if dice.random() < 0.2:
                    data[0] = dice.choice([1, *range(3, 25)])  # A goodbye would end it.
                at = dice.randrange(1, len(data) + 1)
                data[at : at + dice.randrange(4)] = dice.randbytes(dice.randrange(4))
                queue.insert(dice.randrange(len(queue) + 1), bytes(data))
                pair.run(1, only=[side])
            pair.now -= 1 / 60
            pair.guest.view(pair.now, rules.input())
            pair.guest.take_events()
            phases.add(pair.host.phase)
        assert pair.host.figures.refused > 20 < pair.guest.figures.refused
    assert Phase.PLAYING in phases and (game is not pong or Phase.OVER in phases)
    assert "dropping a peer" not in caplog.text


@pytest.mark.parametrize("bits", [16, 32])
def test_play_and_events_go_on_when_the_tick_and_the_input_numbers_wrap(bits):
    match = SimulatedMatch(tally.RULES, tally.bot)
    match.guest.role.replica.input_number = 65_400
    for _ in range(4):  # Guests tell a later tick from an earlier one only within half the range.
        match.run(0.25)
        match.host.role.room.skip((2**bits - 200) // 4)
    match.run(1)
    for number in range(20):
        pushes = match.guest.state.counters[1].pushes
        match.guest.command(tally.Add(number))
        match.run(0.3)
        assert match.guest.take_events() == [tally.Added(1, number), tally.Receipt(number)]
        assert match.guest.view(match.now, tally.Input()).counters[1].pushes > pushes
    assert match.host.role.room.tick > 2**bits and match.guest.role.replica.input_number < 600
    assert match.host.figures.refused == match.guest.figures.refused == 0
    assert match.guest.figures.corrections == 20  # One for each command, which is not predicted.


def test_a_guest_that_stops_reading_gets_the_newest_snapshot_and_no_backlog():
    pair = Pair().start().run(200, only=[0])
    assert 20 < len([data for data in pair.queues[1] if data[0] == 15]) <= 36
    pair.run(8)
    assert pair.guest.state == pair.host.state


@pytest.mark.parametrize("round_trip", [0.0, 0.15, 0.4])
@pytest.mark.parametrize("frame_rate", [30, 144])
def test_the_local_paddle_moves_on_the_same_frame_as_the_key(round_trip, frame_rate):
    match = SimulatedMatch(pong.RULES, still, round_trip=round_trip, frame_rate=frame_rate)
    match.run(4.503)
    assert match.guest.view(match.now, Input(0)).paddles[1].y == MIDDLE
    assert match.guest.view(match.now, Input(1)).paddles[1].y > MIDDLE


@pytest.mark.parametrize("seed", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_at_150_ms_with_30_of_jitter_play_is_smooth_and_both_sides_agree(seed):
    def careless(state, player):  # Two good bots would rally for minutes.
        return pong.bot(state, player) if match.now % 3 < 1 else Input(1)

    match = SimulatedMatch(pong.RULES, careless, round_trip=0.15, jitter=0.03, seed=seed)
    scores = [{}, {}]
    while match.guest.phase is not Phase.OVER:
        match.run(0.25)
        for seen, session in zip(scores, (match.host, match.guest), strict=True):
            seen[tuple(session.state.scores) if session.state else (0, 0)] = True
    figures = match.guest.figures
    assert list(scores[0]) == list(scores[1]) and len(scores[0]) > 7
    assert figures.corrections == 0
    assert figures.starved_frames < 0.01 * figures.frames
    assert 0.09 < figures.round_trip < 0.24 and figures.jitter > 0.005
    assert max(figures.bytes_in, figures.bytes_out) < 4000


def test_the_interpolation_delay_adapts_to_jitter():
    delays = []
    for jitter in (0, 0.05):
        match = SimulatedMatch(pong.RULES, still, round_trip=0.15, jitter=jitter)
        match.run(5)
        delays.append(match.guest.figures.interpolation_delay)
    assert delays[0] < 0.025 and delays[1] > 0.04


def test_a_correction_is_counted_and_smoothed_away():
    pair = Pair().start().run(20)
    pair.state.paddles[1].y += 10
    shown = [pair.run(1).guest.view(pair.now, Input(0)).paddles[1].y - MIDDLE for _ in range(60)]
    assert pair.guest.figures.corrections == 1
    assert shown == sorted(shown) and shown[0] < 1 and shown[-1] == 10
    assert max(b - a for a, b in pairwise(shown)) < 2


@pytest.mark.slow
def test_the_same_inputs_give_the_same_match_at_any_frame_rate():
    def play(frame_rate):
        dice, states = random.Random(3), []

        def scripted(state, player):
            states.append(session.state.encode())
            return Input(dice.choice([-1, 0, 1]))

        session = Session.alone(pong.RULES, 0.0, [pong.bot], seed=9)
        for frame in range(1, 15 * frame_rate + 1):
            session.update(frame / frame_rate, scripted)
            session.view(frame / frame_rate, Input(0))
        return states

    assert play(30) == play(60) == play(144) and len(set(play(30))) > 500


def test_chat_is_cleaned_and_limited_with_a_word_of_refusal():
    pair = Pair().run(5)
    pair.queues[0].append(b"\x0b\x00h\xc3\xa9\x1b[2J\xff\nx")
    pair.guest.say("x" * 81)
    for number in range(5):
        pair.guest.say(str(number))
    pair.run(3)
    assert pair.host.chat == [("player 2", text) for text in ("hé [2J x", "0", "1", "2", "3")]
    assert [text.split()[2] for who, text in pair.guest.chat if not who] == ["a", "wait"]


@pytest.mark.parametrize("fault", ["random", "hidden"])
def test_rules_that_are_not_deterministic_are_caught_and_the_field_named(fault):
    calls = []

    def step(state):
        calls.append(1)
        state.ball.dy += random.random() if fault == "random" else len(calls) > 41

    with pytest.raises(AssertionError, match=r"tick \d+, state\.ball\.dy"):
        check_determinism(dataclasses.replace(pong.RULES, step=step), pong.bot)


def test_a_game_that_is_loaded_from_its_file_plays_one_that_is_imported():
    loaded = load_rules(tally.__file__, {})
    assert Pair((loaded, tally.RULES), control=tally.still).run(4).guest.player == 1
