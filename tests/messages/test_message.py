import struct
from dataclasses import field
from enum import IntEnum
from typing import Annotated

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vgc_multiplayer.messages import (
    At,
    Bits,
    DecodeError,
    Message,
    Range,
    Router,
    Size,
    f32,
    i8,
    i16,
    sizeof,
    u8,
    u16,
    u32,
)
from vgc_multiplayer.messages.layout import layout_of
from vgc_multiplayer.messages.parser import parse


class Facing(IntEnum):
    UP = 0
    LEFT = 3


class Player(Message):
    x: i16
    y: i16
    facing: u8


class Move(Message, type_byte=2, packed=True):
    seq: u32
    dx: i8


class World(Message, type_byte=3):
    name: Annotated[str, Size(4)]
    facing: Annotated[Facing, u8]
    speed: Annotated[f32, Range(0, 10)]
    low: Annotated[i8, Bits(3)]
    on: Annotated[bool, Bits(1)]
    grid: Annotated[list[Annotated[list[u8], Size(2)]], Size(2)]
    players: list[Player] = field(default_factory=list)


WORLD = World("né", Facing.LEFT, 0.5, -2, True, [[1, 2], [3, 4]], [Player(1, -1, 2)])
WORLD_TEXT = (
    "World(name='né', facing=Facing.LEFT, speed=0.5, low=-2, on=True, grid=[[1, 2], [3, 4]], "
    "players=[Player(x=1, y=-1, facing=2)])"
)
LAYOUTS = [layout_of(cls) for cls in (Player, Move, World)]


@pytest.mark.parametrize(
    ("message", "hexed"),
    [
        (Player(10, 20, 1), "0a00 1400 01 00"),
        (Move(1, -1), "02 01000000 ff"),
        (WORLD, "03 6ec3a900 03 0000 0000003f 0e 01020304 00 0100ffff0200"),
    ],
)
def test_messages_are_the_bytes_of_the_c_struct(message, hexed):
    assert message.encode() == bytes.fromhex(hexed)
    assert type(message).decode(memoryview(bytes.fromhex(hexed))) == message


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"name": "héllo"}, "World.name: 6 bytes do not fit in 4"),
        ({"name": b"x"}, "World.name: b'x' is not a string"),
        ({"facing": 300}, "World.facing: 300 does not fit u8"),
        ({"speed": float("nan")}, "World.speed: nan is outside 0 to 10"),
        ({"speed": 1e99}, "World.speed: 1e+99 is too large for f32"),
        ({"low": 4}, "World.low: 4 does not fit 3 bits (-4 to 3)"),
        ({"grid": [[1, 2]]}, "World.grid: it holds 2 items, not 1"),
        ({"grid": [[1, 2], [3, 0.5]]}, "World.grid[1][1]: 0.5 is not a whole number"),
        ({"players": [Player(0, 70_000, 0)]}, "World.players[0].y: 70000 does not fit i16"),
        ({"players": [None]}, "World.players[0]: None is not a Player"),
    ],
)
def test_a_value_that_does_not_fit_names_its_field(change, words):
    with pytest.raises(ValueError) as caught:  # noqa: PT011
        World(**vars(WORLD) | change).encode()
    assert words in str(caught.value)


def test_the_short_cut_for_flat_messages_names_fields_too():
    with pytest.raises(ValueError, match=r"Player\.facing: -1 does not fit u8 \(0 to 255\)"):
        Player(0, 0, -1).encode()
    with pytest.raises(DecodeError, match="takes 6 bytes, and the message has 5"):
        Player.decode(bytes(5))
    with pytest.raises(DecodeError, match="type byte is 2, not 0"):
        Move.decode(bytes(6))


@given(st.sampled_from([b"", b"\2", b"\3"]), st.binary(max_size=31))
def test_any_bytes_decode_to_what_encodes_alike_or_raise_the_one_error(first, rest):
    try:
        message = Router(Player, Move, World).decode(first + rest)
    except DecodeError:
        return
    assert type(message).decode(message.encode()) == message
    assert parse(repr(message), LAYOUTS).encode() == message.encode()


class Item(Message, type_byte=7):
    facing: Annotated[Facing, u8]
    level: Annotated[f32, Range(-1e30, 1e30)]
    on: bool


class Nested(Message, type_byte=1):
    name: Annotated[str, Size(3)]
    pair: Annotated[list[Player], Size(2)]
    many: Annotated[list[u8], Size(300)]
    first: Item
    rest: list[Item]


@given(
    st.lists(st.tuples(st.integers(0, 400), st.integers(0, 255)), max_size=4), st.integers(0, 13)
)
def test_the_generated_methods_agree_with_the_layouts_own(changes, cut):
    item = Item(Facing.LEFT, 0.25, True)
    whole = Nested("ab", [Player(1, 2, 3)] * 2, [9] * 300, item, [item, item])
    data = bytearray(whole.encode())
    assert data == layout_of(Nested).to_wire(whole)
    for at, value in changes:
        data[-at % len(data) if at > 40 else -at] = value
    data = bytes(data[: len(data) - cut * (cut % 6 == 0 or cut == 13)])
    try:
        expected = layout_of(Nested).from_wire(data)
    except ValueError:
        with pytest.raises(DecodeError):
            Nested.decode(data)
    else:
        assert Nested.decode(data) == expected
        assert expected.encode() == layout_of(Nested).to_wire(expected)


def test_a_trailing_list_may_follow_the_structs_own_padding():
    class Scores(Message):
        game: u32
        count: u8
        scores: list[Player]

    exact = Scores(1, 1, [Player(1, 2, 3)]).encode()
    assert (len(exact), sizeof(Scores)) == (12, 8)
    assert Scores.decode(exact + bytes(2)) == Scores.decode(exact)
    with pytest.raises(DecodeError, match="plus 6 for each item"):
        Scores.decode(exact + bytes(1))


def test_a_field_may_have_any_name_but_a_methods():
    class Odd(Message):
        layout: u8
        _layout: u8

    assert Odd.decode(Odd(1, 2).encode()) == Odd(layout=1, _layout=2)
    assert [name for name in dir(Message) if not name.startswith("__")] == ["decode", "encode"]


def test_subclasses_and_local_classes_get_their_own_layout():
    class Local(Message):
        value: "u16"

    class More(Player, size=16):
        extra: "Annotated[Local, At(8)]"

    assert More(1, 2, 3, Local(4)).encode() == struct.pack("<hhB3xH6x", 1, 2, 3, 4)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"n": int}, "Bad.n: int has no fixed size"),
        ({"n": Facing}, r"Annotated\[Facing, u8\]"),
        ({"n": dict}, "dict cannot be part"),
        ({"tail": bytes, "n": u8}, "must come last"),
        ({"n": World}, "only a message's own last field"),
        ({"n": Annotated[u8, Bits(9)]}, "Bits needs"),
        ({"a": u32, "n": Annotated[u8, At(2)]}, "overlap"),
        ({}, "needs some bytes"),
    ],
)
def test_a_declaration_that_has_no_layout_says_what_to_write(fields, words):
    with pytest.raises(TypeError, match=words):
        type("Bad", (Message,), {"__annotations__": fields})


def test_the_router_prefers_the_type_byte_then_size_and_counts_the_rest():
    router, seen, failures = Router(), [], []
    router.decode_failed = lambda data, error: failures.append(str(error))
    for cls in (Player, Move):
        router.on(cls)(seen.append)
    for data in (Move(1, 2).encode(), b"", b"\x09\x09", b"\x02\x00", Player(1, 2, 3).encode()):
        router(data)
    assert (seen, router.undecoded) == ([Move(1, 2), Player(1, 2, 3)], 3)
    assert "type byte 9" in failures[1] and "Move: it takes 6 bytes" in failures[2]


def test_where_two_types_fit_it_says_so():
    class Other(Message):
        data: Annotated[bytes, Size(6)]

    with pytest.raises(DecodeError, match="6 bytes fit Player and Other"):
        Router(Player, Other).decode(bytes(6))


def test_messages_print_as_they_are_typed():
    assert repr(WORLD) == WORLD_TEXT
    assert parse(WORLD_TEXT, LAYOUTS) == WORLD
    assert parse(" net::Player(1, y=-0x10) ", LAYOUTS) == Player(1, -16, 0)
    assert "speed=0.1," in repr(World.decode(parse("World(speed=.1, facing=UP)", LAYOUTS).encode()))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Playr(x=1)", "the types are Player, Move, World"),
        ("Player(z=1)", "z is not a field"),
        ("Player(1, x=1)", "given twice"),
        ("Player(1, 2, 3, 4)", "too many"),
        ("Player(x=__import__('os').getpid())", "not a plain value"),
        ("World(name=bob)", "quotes"),
        ("World(facing=DOWN)", "not one of UP, LEFT"),
        ("Player(x=", "Name"),
        ("Player(" * 5000, "Name"),
    ],
    ids=range(9),
)
def test_text_is_parsed_and_never_evaluated(text, words):
    with pytest.raises(ValueError, match=words):
        parse(text, LAYOUTS)


def test_a_later_field_or_method_does_not_hide_a_name_from_an_annotation():
    class Chunk(Message):
        MOST = 2
        data: Annotated[bytes, Size(4)] = b""
        rest: Annotated[list[u8], Size(MOST)] = (1, 2)
        bytes: u16 = 3

        def list(self):
            return self.rest

    assert (Chunk().encode(), Chunk().list()) == (b"\0\0\0\0\1\2\3\0", (1, 2))
