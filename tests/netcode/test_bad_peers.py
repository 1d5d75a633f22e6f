"""Whatever a peer sends, only that peer suffers."""

import random
import struct
from dataclasses import replace
from typing import Annotated

import pytest

from support import tally
from vgc_multiplayer import Code
from vgc_multiplayer.games import arena, maze, pong
from vgc_multiplayer.messages import Max, Message, f32, sizeof, u8
from vgc_multiplayer.netcode import Rules, Session, protocol
from vgc_multiplayer.netcode.guest.connection import JoinOptions
from vgc_multiplayer.netcode.managed import ManagedSession
from vgc_multiplayer.netcode.protocol import Can, Kind
from vgc_multiplayer.netcode.protocol.delta import replace_operation
from vgc_multiplayer.netcode.protocol.hello import SERVER_HELLO, make_hello
from vgc_multiplayer.netcode.protocol.join import optional_parts
from vgc_multiplayer.netcode.testing import SimulatedMatch

KINDS = range(max(Kind) + 2)
ODD_BYTES = [
    b"\0",
    b"\1",
    b"\xff",
    b"\xe9",
    b"\xed\xa0\x80",
    b"\x1b[2J",
    b"\0\0\xc0\x7f",
    b"\xff" * 4,
]


class Push(Message):
    push: u8 = 0

    def __post_init__(self):
        if self.push > 3:
            raise RuntimeError("not a direction")


class Slot(Message):
    number: u8

    def __post_init__(self):
        assert self.number < 4


CHECKED = replace(
    tally.RULES, input=Push, commands=[Slot], events=[tally.Added, tally.Receipt, Slot]
)


def well_formed(rules):
    """One good message of each kind, whichever side should send it."""
    state, intent = rules.start(1).encode(), bytes(sizeof(rules.input))
    update = protocol.UPDATE.pack(Kind.UPDATE, 1, 9, 0, 0, 0, 0, 1, 2, 0, 0)
    controls = protocol.CONTROLS.pack(Kind.CONTROLS, 1, 1, 1, 0, 0, 0, 0)
    messages = [
        make_hello(rules, 1, host=False, name="eve", room="den"),
        protocol.Join(2, Can.ALL, 0, 512, 512, 0, 0, b"", b"", optional_parts(rules)),
        protocol.Seated(2, Can.ALL, 1, 2, 1, False, 0, 512, 100, b"token", 1, 0),
        *(protocol.Joined(1, "eve"), protocol.Left(0), protocol.Presence(1, True, True)),
        *(protocol.Chat(1, "hi"), protocol.Redirect(b"", "a:1"), protocol.Fallbacks("a:1 b:2")),
        *(protocol.Forward(b"", b"", "a"), protocol.ListRooms("pong"), protocol.Rooms(0, [])),
    ]
    found = [
        *(message.encode() for message in messages),
        *(b"\x02bye\0\x12", b"\x08ping", b"\x09pong", protocol.REMATCH, protocol.READY),
        controls + protocol.RUN.pack(1, 0) + intent,
        update + replace_operation(len(state)) + state,
        protocol.PIECE.pack(Kind.PIECE, 0, 0, 1) + update,
        protocol.COMMAND.pack(Kind.COMMAND, 1, 0) + b"\1",
        protocol.EVENT.pack(Kind.EVENT, 1, 0, 2) + b"\1",
        protocol.LANE_KEYS.pack(Kind.LANE_KEYS, 1, 0) + bytes(64),
    ]
    by_kind = {message[0]: message for message in found}
    assert set(by_kind) == set(Kind), "add the new kind of message here"
    return by_kind


def damaged(dice, good, kind):
    data = bytearray(good.get(kind) or bytes([kind]) + dice.randbytes(dice.randrange(20)))
    for _ in range(dice.randrange(3)):
        at, new = dice.randint(1, len(data)), dice.choice([*ODD_BYTES, dice.randbytes(2)])
        data[at : at + dice.choice([len(new), len(new), 0, 99])] = new
    return bytes(data)


@pytest.mark.parametrize("opening", [[], [Kind.HELLO], [Kind.HELLO, Kind.JOIN]], ids=len)
def test_a_host_and_its_other_guests_play_on_through_every_kind_of_bad_message(opening, caplog):
    match = SimulatedMatch(CHECKED, lambda state, player: Push(1), round_trip=0.02)
    match.run(0.2)
    host, dice, good = match.host, random.Random(len(opening)), well_formed(CHECKED)
    good[Kind.JOIN] = protocol.Join(
        2, 0, 0, 512, 512, 0, 0, b"", b"", optional_parts(CHECKED)
    ).encode()
    sent = []
    for kind in KINDS:
        for _ in range(25):
            pipe = host.connect(sent.append, lambda reason: None, match.now, prefer_host=True)
            for data in *map(good.get, opening), damaged(dice, good, kind), b"":
                host.receive_from(pipe, data, match.now)
            match.run(0.002)
            host.disconnect(pipe, Code.BROKEN, match.now)
    pushes = match.guest.state.counters[1].pushes
    match.run(0.5)
    assert match.guest.state.counters[1].pushes > pushes + 20 and not match.guest.figures.refused
    assert not (host.ended or match.guest.ended or caplog.text)
    assert 0 < min(map(len, sent)) <= max(map(len, sent)) <= 512


def test_a_message_that_its_class_refuses_is_skipped_and_the_next_one_counts():
    match = SimulatedMatch(CHECKED, lambda state, player: Push())
    match.run(0.5)
    bad = Slot(0)
    bad.number = 9
    match.guest.command(bad)
    match.guest.command(Slot(2))
    match.run(0.5)
    assert match.guest.take_events() == [tally.Added(1, 2), tally.Receipt(2)]
    assert match.host.figures.refused == 1


def test_an_unforeseen_error_on_a_guests_message_drops_that_guest_alone(monkeypatch, caplog):
    match = SimulatedMatch(tally.RULES, tally.bot, players=3)
    match.run(0.5)
    monkeypatch.setattr("vgc_multiplayer.netcode.authority.Room.say", lambda *_: 1 / 0)
    match.guest.say("hi")
    match.run(0.5)
    assert match.guest.ended.code is Code.REFUSED and "ZeroDivisionError" in caplog.text
    assert list(match.guests[1].names) == [0, 2] and not (match.host.ended or match.host.away)


def raising_for(culprit, hook):
    """Rules whose hook raises for one player. A guest does not predict, so only a host runs it."""
    sound = getattr(tally.RULES, hook) or (lambda *_: None)

    def faulty(state, player, *rest):
        return 1 / 0 if player == culprit else sound(state, player, *rest)

    return replace(tally.RULES, avatar=lambda *_: None, **{hook: faulty})


def play_with_commands(match):
    match.run(0.5)
    for session in match.host, *match.guests:
        session.command(tally.Add(1))
    match.run(0.5)


@pytest.mark.parametrize("hook", ["move", "act", "command"])
def test_rules_that_raise_on_a_guests_input_drop_that_guest_and_log_why(hook, caplog):
    rules, queues = raising_for(1, hook), [([], []), ([], [])]
    host = ManagedSession(rules, 0.0, seed=0)
    guests = [Session(rules, up.append, 0.0, seed=1 + n) for n, (up, _) in enumerate(queues)]
    pipes = [host.connect(down.append, str, 0.0, prefer_host=True) for _, down in queues]
    for frame in range(60):
        now = frame / 60
        for guest, pipe, (up, down) in zip(guests, pipes, queues, strict=True):
            while up:
                host.receive_from(pipe, up.pop(0), now)
            while down:
                guest.receive(down.pop(0), now)
            if frame == 20:
                guest.command(tally.Add(1))
            guest.update(now, tally.bot)
        host.update(now, tally.bot)
    assert guests[0].ended.code is Code.RULES_FAILED and caplog.text.count("Traceback") == 1
    assert list(guests[1].names) == [0, 2] and guests[1].state.counters[2].commands == 1
    assert not (host.ended or host.away)


@pytest.mark.parametrize("culprit", [0, 1])
@pytest.mark.parametrize("hook", ["move", "command"])
def test_a_simulated_match_raises_whoever_sent_the_input(hook, culprit):
    with pytest.raises(ZeroDivisionError):
        play_with_commands(SimulatedMatch(raising_for(culprit, hook), tally.bot))


@pytest.mark.parametrize("culprit", [0, 1])
def test_a_hosts_own_input_or_its_bots_raises(culprit):
    host = Session.alone(raising_for(culprit, "move"), 0.0, [tally.bot])
    with pytest.raises(ZeroDivisionError):
        host.update(0.2, tally.bot)


@pytest.mark.parametrize(
    "rules", [CHECKED, pong.RULES, maze.RULES, arena.RULES], ids=lambda rules: rules.name
)
def test_a_guest_survives_every_kind_of_bad_message_on_the_pipe_and_the_lane(rules, caplog):
    dice, good, intent = (
        random.Random(1),
        well_formed(rules),
        rules.input.decode(bytes(sizeof(rules.input))),
    )
    options, sent = JoinOptions().adding(Can.REJOIN | Can.REDIAL), []
    for kind in [*KINDS, *[Kind.UPDATE] * 8]:
        for _ in range(6):
            guest = ManagedSession(rules, 0.0, options=options)
            pipe = guest.connect(sent.append, lambda reason: None, 0.0)
            opening = [SERVER_HELLO, good[Kind.SEATED], good[Kind.UPDATE]]
            for data in opening[: 3 if kind == Kind.UPDATE else dice.randint(0, 3)]:
                guest.receive_from(pipe, data, 0.0)
            guest.open_lane(sent.append)
            for now in 0.02, 0.04, 0.06:
                if kind == Kind.UPDATE:
                    later = bytearray(good[kind])
                    struct.pack_into("<I", later, 2, 9 + round(100 * now))
                data = damaged(dice, {kind: later} if kind == Kind.UPDATE else good, kind)
                guest.receive_from(pipe, data, now)
                guest.receive_datagram(bytes(8) + damaged(dice, good, kind), now)
                guest.update(now, lambda state, player: intent)
                guest.view(now, intent)
                guest.take_events()
                assert guest.figures and guest.phase is not None
    assert "dropping a peer" not in caplog.text and min(map(len, sent)) > 0


def test_a_guest_draws_on_when_its_prediction_raises_on_what_the_host_sent(caplog):
    class Board(Message):
        steps: Annotated[list[f32], Max(2)]

    def move(state, player, intent):
        state.steps[0] += 1

    rules = Rules(
        name="board", state=Board, input=Push, start=lambda seed: Board([]), move=move,
        step=lambda state: None, avatar=lambda state, player: state,
    )  # fmt: skip
    guest, good = Session(rules, list, 0.0), well_formed(rules)
    for data in SERVER_HELLO, good[Kind.SEATED], good[Kind.UPDATE]:
        guest.receive(data, 0.0)
    guest.update(0.1, lambda state, player: Push())
    assert guest.view(0.1, Push()) == Board([]) and caplog.text.count("IndexError") == 1


def test_a_bare_session_sends_nothing_that_a_console_could_not_take():
    class Wide(Message):
        data: bytes

    noise = random.Random(1).randbytes(9000)
    rules = Rules(
        name="wide", state=Wide, input=Push, start=lambda seed: Wide(noise),
        move=lambda *_: None, step=lambda state: None,
    )  # fmt: skip
    down, up = [], []
    host, guest = Session(rules, down.append, 0.0, prefer_host=True), Session(rules, up.append, 0.0)
    for now in (frame / 60 for frame in range(10)):
        guest.say("\u4e00" * 2000)
        assert all(0 < len(data) <= 512 for data in up + down)
        for queue, session in (up, host), (down, guest):
            while queue:
                session.receive(queue.pop(0), now)
            session.update(now, lambda state, player: Push())
            assert all(0 < len(data) <= 512 for data in up + down)
    assert guest.state == host.state and "at most 80" in guest.chat[0][1]
