"""A value that its declared type does not allow never reaches the rules."""

import math
from dataclasses import replace
from enum import IntEnum, IntFlag
from typing import Annotated

import pytest

from support import tally
from vgc_multiplayer.messages import Measure, Message, Range, Size, Tag, Union, When, f32, u8
from vgc_multiplayer.netcode import Session
from vgc_multiplayer.netcode.protocol import Kind
from vgc_multiplayer.netcode.testing import SimulatedMatch


class Suit(IntEnum):
    RED = 0


class Held(IntFlag):
    A = 1
    B = 2


class Even(Message):
    number: u8

    def __post_init__(self):
        assert self.number % 2 == 0


class Body(Union):
    slot: Annotated[u8, Range(0, 3)]
    speed: f32
    suit: Annotated[Suit, u8]
    word: Annotated[str, Size(4)]
    even: Even


class Chosen(Message):
    kind: u8
    body: Annotated[
        Body,
        When("slot", {"kind": 0}),
        When("speed", {"kind": 1}),
        When("suit", {"kind": 2}),
        When("word", {"kind": 3}),
        When("even", {"kind": 4}),
    ]


class Pick(Message):
    kind: Annotated[u8, Tag(7)]
    slot: Annotated[u8, Range(0, 3)]


class Tagged(Union):
    pick: Pick
    speed: f32


class Picks(Message):
    picks: Annotated[list[Tagged], Size(2)]


class Words(Message):
    words: Annotated[list[Annotated[str, Size(4)]], Size(2)]


class Cards(Message):
    count: Annotated[u8, Measure(0, 1)]
    cards: Annotated[list[u8], Size(4)]


class Tail(Message):
    count: Annotated[u8, Measure(0, 1)]
    cards: list[u8]


class Line(Message):
    length: Annotated[u8, Measure(0, 1)]
    text: str


class Buttons(Message):
    held: Annotated[Held, u8]


CASES = {
    "Chosen.body.slot": (Chosen(0, Body(slot=3)), Chosen(0, Body(b"\4"))),
    "Chosen.body.speed": (Chosen(1, Body(speed=9.5)), Chosen(1, Body(speed=math.nan))),
    "Chosen.body.suit": (Chosen(2, Body(suit=Suit.RED)), Chosen(2, Body(b"\1"))),
    "Chosen.body.word": (Chosen(3, Body(word="\u00e9")), Chosen(3, Body(b"\xe9"))),
    "Chosen.body.even": (Chosen(4, Body(b"\xfe")), Chosen(4, Body(b"\xff"))),
    "Picks.picks": tuple(Picks([Tagged(b"\1\xff"), Tagged(d)]) for d in (b"\7\3", b"\7\4")),
    "Words.words": (Words(["a?", "\u4e00"]), Words(["a", "caf\udce9"])),
    "Cards.count": (Cards(4, [1, 2, 3, 4]), Cards(5, [1, 2, 3, 4])),
    "Tail.count": (Tail(2, [1, 2]), Tail(3, [1, 2])),
    "Line.length": (Line(3, "hi"), Line(4, "hi")),
    "Buttons.held": (Buttons(Held.B), Buttons(Held.A | Held.B)),
}
FIXED_SIZE = [field for field in CASES if field not in ("Tail.count", "Line.length")]


def play(rules, control, tamper, command=None):
    """Play a host and a guest for a second. The guest's messages go through ``tamper``."""
    up, down = [], []
    host, guest = Session(rules, down.append, 0.0, prefer_host=True), Session(rules, up.append, 0.0)
    for frame in range(60):
        now = frame / 60
        while up:
            host.receive(tamper(up.pop(0)), now)
        while down:
            guest.receive(down.pop(0), now)
        if command and frame in (20, 30):
            guest.command(command)
        guest.update(now, control)
        host.update(now, control)
    return host


def swapping(kind, good, bad, times):
    """End so many messages of one kind with the bad value, as a guest with no checks could."""
    left = iter(range(times))

    def tamper(data):
        if data[0] == kind and data.endswith(good.encode()) and next(left, None) is not None:
            return data.removesuffix(good.encode()) + bad.encode()
        return data

    return tamper


@pytest.mark.parametrize("field", CASES)
def test_a_bad_command_is_refused_and_the_next_is_run(field):
    (good, bad), run = CASES[field], []
    rules = replace(tally.RULES, commands=[type(good)], command=lambda *given: run.append(given[2]))
    host = play(rules, tally.still, swapping(Kind.COMMAND, good, bad, 1), good)
    assert run == [good] and host.figures.refused == 1 and not host.ended


@pytest.mark.parametrize("field", FIXED_SIZE)
def test_a_bad_input_is_refused(field):
    (good, bad), moved = CASES[field], set()

    def move(state, player, intent):
        moved.add((player, intent.encode()))

    rules = replace(tally.RULES, input=type(good), move=move, avatar=lambda *_: None)
    host = play(rules, lambda state, player: good, swapping(Kind.CONTROLS, good, bad, 1))
    assert moved == {(0, good.encode()), (1, good.encode())} and host.figures.refused == 1


@pytest.mark.parametrize("cards", [[], [7], [7, 8, 9, 10]])
def test_an_input_arrives_however_little_of_its_list_is_in_use(cards):
    moved = set()

    def move(state, player, intent):
        moved.add((player, *intent.cards[: intent.count]))

    rules = replace(tally.RULES, input=Cards, move=move, avatar=lambda *_: None)
    match = SimulatedMatch(rules, lambda state, player: Cards(cards=cards))
    match.run(0.5)
    assert moved == {(0, *cards), (1, *cards)} and match.host.figures.refused == 0


@pytest.mark.parametrize("field", CASES)
def test_the_sender_is_told_which_field_would_be_refused(field):
    bad = CASES[field][1]
    session = Session.alone(replace(tally.RULES, commands=[type(bad)]), 0.0)
    with pytest.raises(ValueError, match=field):
        session.command(bad)
    if field in FIXED_SIZE:
        session = Session.alone(replace(tally.RULES, input=type(bad), move=print), 0.0)
        with pytest.raises(ValueError, match=field):
            session.update(0.2, lambda state, player: bad)


@pytest.mark.parametrize(("error", "words"), [(IndexError, "index"), (ValueError, "pushes")])
def test_an_allowed_value_that_breaks_the_rules_later_is_reported_as_their_bug(error, words):
    def command(state, player, add):
        state.counters[0].commands = add.number

    def step(state):
        counter = state.counters[0]
        if error is IndexError:
            counter.present = state.counters[counter.commands].present
        counter.pushes += counter.commands

    match = SimulatedMatch(replace(tally.RULES, command=command, step=step), tally.still)
    match.guest.command(tally.Add(2**32 - 1))
    with pytest.raises(error, match=words) as caught:
        match.run(1)
    [note] = caught.value.__notes__
    assert "The rules of tally" in note and "Range" in note
