"""Deltas, pieces and the hash of the layouts."""

import copy
import dataclasses
import random
from functools import partial
from typing import Annotated

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import tally
from vgc_multiplayer.games import pong
from vgc_multiplayer.messages import DecodeError, Max, Message, Size, f32, u8, u16, u32
from vgc_multiplayer.messages.layout import layout_of
from vgc_multiplayer.netcode.protocol.delta import apply_delta, deflate, inflate, make_delta
from vgc_multiplayer.netcode.protocol.fingerprint import fingerprint
from vgc_multiplayer.netcode.protocol.pieces import Assembler, split


class Thing(Message):
    id: u16
    kind: u16
    x: f32
    y: f32
    dx: f32
    owner: u32


class Spark(Message):
    id: u8


class Owner(Message):
    id: u8
    things: Annotated[list[Thing], Max(3)]


class Shelf(Message):
    sparks: Annotated[list[Spark], Max(9)]


class World(Message):
    clock: u32
    owners: Annotated[list[Owner], Max(3)]
    shelves: Annotated[list[Shelf], Size(2)]
    things: list[Thing]


def thing(dice, ids=9):
    numbers = [dice.uniform(0, 500) for _ in range(3)]
    return Thing(dice.randrange(ids), dice.randrange(4), *numbers, dice.getrandbits(32))


def mutated(dice, world):
    world = copy.deepcopy(world)
    lists = [(world.things, 30, thing), (world.owners, 3, lambda d: Owner(d.randrange(4), []))]
    lists += [(owner.things, 3, thing) for owner in world.owners]
    lists += [(shelf.sparks, 9, lambda d: Spark(d.randrange(9))) for shelf in world.shelves]
    for items, most, make in lists:
        for _ in range(dice.randrange(4)):
            if items and dice.random() < 0.45:
                del items[dice.randrange(len(items))]
            elif len(items) < most:
                items.insert(dice.randrange(len(items) + 1), make(dice))
        if dice.random() < 0.2:
            dice.shuffle(items)
    for each in world.things:
        each.x += dice.random() < 0.3
    return world


def test_any_state_is_rebuilt_from_any_other_within_the_stated_size():
    dice, worlds = random.Random(1), [World(0, [], [Shelf([]), Shelf([])], [])]
    for _ in range(300):
        worlds.append(mutated(dice, worlds[-1]))
        new = worlds[-1].encode()
        for base in (b"", worlds[-2].encode(), dice.choice(worlds).encode()):
            delta = make_delta(layout_of(World), base, new)
            assert apply_delta(base, delta) == new and len(delta) <= len(new) + 3


def test_items_are_matched_by_id_wherever_they_move():
    dice = random.Random(2)
    things = [dataclasses.replace(thing(dice), id=number) for number in range(70)]
    shelves = [Shelf([]), Shelf([])]
    base = World(0, [], shelves, things).encode()
    new = World(0, [], shelves, things[40:] + things[1:40]).encode()
    assert len(make_delta(layout_of(World), base, new)) < 20


def test_each_operation_is_as_the_page_says():
    delta = bytes.fromhex("02  43 05 5859  81 5a  c1 01  ff 0900 3f 0200")
    assert apply_delta(b"abcdefgh", delta) == b"abXdYZb\0\0"


@given(st.binary(max_size=30), st.binary(max_size=30))
def test_a_bad_delta_or_piece_is_only_refused(base, data):
    for decode in (lambda: apply_delta(base, data), lambda: Assembler().add(data) or b""):
        try:
            assert len(decode()) < 65_536
        except DecodeError:
            continue


def test_a_delta_cannot_make_a_state_of_any_size():
    with pytest.raises(DecodeError, match="too large"):
        apply_delta(b"", b"\x3f\xff\x7f" * 3)
    assert inflate(deflate(bytes(65_527))) == bytes(65_527)
    for data in (deflate(bytes(10**6)), deflate(bytes(500))[:-1], b"\xff"):
        with pytest.raises(DecodeError, match="does not inflate"):
            inflate(data)


def test_pieces_are_joined_in_any_order_and_never_with_an_earlier_messages():
    dice, assembler = random.Random(3), Assembler()
    for serial in range(700):
        message = dice.randbytes(1500)
        pieces = split(message, 512, serial)
        assert max(map(len, pieces)) == 512
        dice.shuffle(pieces)
        lost = serial % 7 == 0
        wholes = [assembler.add(piece) for piece in pieces[lost:]]
        assert [whole for whole in wholes if whole] == [message] * (not lost)


def test_the_hash_never_changes_and_tells_layouts_apart():
    assert (fingerprint(pong.RULES), fingerprint(tally.RULES)) == (0xEB4174F7, 0x319AEBAC)

    class Spot(Message):
        x: f32
        y: f32

    class Renamed(Spot):
        pass

    class Swapped(Message):
        y: f32
        x: f32

    class Retyped(Message):
        x: f32
        y: u32

    def of(**changes):
        return fingerprint(dataclasses.replace(tally.RULES, **changes))

    assert of(state=Spot) == of(state=Renamed)
    assert of(tick_rate=30) != of()
    assert len({of(state=cls) for cls in (Spot, Swapped, Retyped)}) == 3
    assert of(events=[tally.Receipt, tally.Added]) != of() != of(commands=[tally.Receipt])


@pytest.mark.parametrize("size", [1, 8, 31, 62, 63])
def test_a_small_state_is_rebuilt_whichever_of_its_bytes_change(size):
    class Small(Message):
        data: Annotated[bytes, Size(size)]

    make, dice = partial(make_delta, layout_of(Small)), random.Random(size)
    for share in [0, 1, *(dice.random() for _ in range(100))]:
        base = dice.randbytes(size)
        new = bytes(byte ^ dice.randint(1, 255) * (dice.random() < share) for byte in base)
        for old in (base, b""):
            assert apply_delta(old, delta := make(old, new)) == new and len(delta) <= size + 3
    assert len(make(base, base)) <= 3
