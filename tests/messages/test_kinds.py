"""A message is never taken for a type of another kind, and a mere default refuses nothing."""

import struct
from enum import IntEnum
from typing import Annotated

import pytest

from vgc_multiplayer.messages import DecodeError, Hint, Message, Router, i8, u8, u16, u32
from vgc_multiplayer.messages.convert import ConvertError

# No two of these have one size, so each is the only struct that its messages fit.
KINDS = """
enum class Kind : uint8_t { None, Hello, Move, Chat, Pos, Bang, Warp, Dash, Boxed };
struct Hello { Kind kind; long best; };
struct Move { Kind k; int8_t dx, dy; };
struct Position { Kind kind; int8_t at[3], z; Position() : kind(Kind::Pos) {} };
struct Shot { Kind kind; int8_t at[4], z; Shot() : kind(Kind::Bang) {} };
struct Unnamed { Kind kind; int8_t at[5], z; };
struct Jump { Kind kind; int8_t at[7], z; };  // vgc: kind=Warp|Dash
struct Head { uint8_t seq; Kind kind; };
struct Boxed { Head head; int8_t at[7], z; };

enum { MSG_SCORE = 1, MSG_BYE };
struct Score { uint8_t type; int8_t at[9], z; };

#define OP_PING 7
struct Ping { uint16_t seq, op = OP_PING; int16_t at[3], z; };
struct Pong { uint16_t seq, op; int16_t at[4], z; Pong() : op(8) {} };
struct Fixed { uint32_t seq; const uint32_t cmd = 3; int32_t at[2], z; };
"""

DEFAULTS = """
enum class EnemyType : uint16_t { Slime = 1, Bat };
enum class Weapon : uint16_t { Gun = 1, Bomb };
struct Spawn { int16_t x; EnemyType type = EnemyType::Slime; };
struct Armed { int16_t x; Weapon type = Weapon::Bomb; int16_t y; };
struct Bomb { Weapon held; };
struct Ball { int16_t x, y[3]; Ball() : x(64) {} };
struct Paddle { int16_t x, y[4]; Paddle() : x(2) {} };
struct Player { int32_t id = 1, y[2]; };
struct Enemy { int32_t id = -1, y[3]; };
enum class Op : uint16_t { Wave = 1, Rest };
struct Wave { Op op; int16_t y[7]; EnemyType type = EnemyType::Bat; };
struct Rest { Op op; int16_t y[9]; };  // vgc: op=*
"""


@pytest.fixture(scope="module")
def kinds(catalogue_from):
    return catalogue_from(KINDS)


def message(known, name, at, value):
    data = bytearray(known.encode(f"{name}()", "console"))
    data[at] = value
    return bytes(data)


@pytest.mark.parametrize(
    ("name", "at", "own", "others"),
    [
        ("Hello", 0, [1, 0], [2, 3, 103]),
        ("Move", 0, [2, 0], [1, 3, 103]),
        ("Position", 0, [4], [3, 5]),
        ("Unnamed", 0, [3, 103], [1, 2, 4]),
        ("Jump", 0, [6, 7], [2, 3]),
        ("Boxed", 1, [8], [2, 3]),
        ("Score", 0, [1], [0, 2]),
        ("Ping", 2, [7], [8, 9]),
        ("Pong", 2, [8], [7, 9]),
        ("Fixed", 4, [3], [4]),
    ],
)
def test_a_message_of_another_kind_is_not_the_only_struct_of_its_size(kinds, name, at, own, others):
    for value in own:
        assert kinds.decode(message(kinds, name, at, value), "console").name == name
    # A class of a generated module knows its kind even where it is a router's only type.
    alone = Router(kinds.layouts("console")[name].cls)
    for value in others:
        data = message(kinds, name, at, value)
        with pytest.raises(DecodeError, match=f"bytes fit only {name}, but"):
            kinds.decode(data, "console")
        with pytest.raises(ConvertError):
            kinds.convert(data, "console", "desktop")
        alone(data)
    assert alone.undecoded == (0 if name == "Unnamed" else len(others))


def test_the_refusal_names_the_kind(kinds):
    with pytest.raises(DecodeError, match=r"^3 bytes fit only Move, but k is Kind\.Chat$"):
        kinds.decode(b"\3gg", "console")


def test_a_default_is_not_a_kind(catalogue_from):
    known = catalogue_from(DEFAULTS)
    changes = [("Spawn", 2, 2), ("Armed", 2, 1), ("Bomb", 0, 1), ("Ball", 0, 2), ("Paddle", 0, 64)]
    changes += [("Player", 0, 5), ("Enemy", 0, 1), ("Wave", 16, 1), ("Rest", 0, 9)]
    for name, at, value in changes:
        assert known.decode(message(known, name, at, value), "console").name == name


class Kind(IntEnum):
    MSG_MOVE = 2
    MSG_CHAT = 3


def test_classes_written_by_hand_are_held_to_their_kinds_too():
    class Move(Message):
        kind: Annotated[Kind, u8, Hint(Kind.MSG_MOVE)]
        dx: i8

    class Ping(Message):
        op: Annotated[u16, Hint(7)]
        seq: u16

    class Pong(Message):
        op: Annotated[u16, Hint(8), Hint(9)]
        time: u32

    class Stop(Message):
        why: Annotated[u8, Hint(1, strict=True)]

    seen, router = [], Router(Ping, Pong, Stop)
    router.on(Move)(seen.append)
    for data in (b"\3g", b"\2\1", bytearray(b"\2\2"), struct.pack("<2H", 8, 0), b"\2"):
        router(data)
    assert (seen, router.undecoded) == ([Move(Kind.MSG_MOVE, 1), Move(Kind.MSG_MOVE, 2)], 3)
    assert router.decode(Pong(9, 1).encode()) == Pong(9, 1)
    assert Move.decode(b"\3\1").kind is Kind.MSG_CHAT  # Only choosing a type goes by hints.
