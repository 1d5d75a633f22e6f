"""Tags, bounded lists, unions and subclasses, as declared in Python."""

import copy
import math
import struct
from enum import IntEnum
from typing import Annotated

import pytest

from vgc_multiplayer.messages import (
    Bits,
    DecodeError,
    Hint,
    Max,
    Message,
    Range,
    Router,
    Size,
    Tag,
    Union,
    When,
    f32,
    i8,
    sizeof,
    u8,
    u16,
    u32,
)


class Kind(IntEnum):
    Move = 1
    Fire = 2


class Head(Message):
    size: u16
    op: u16


def declare(name="Made", **fields):
    return type(name, (Message,), {"__annotations__": fields})


@pytest.mark.parametrize(
    ("item", "most", "form"),
    [(u8, 3, "<B2Bx"), (u32, 3, "<B3x2I4x"), (u8, 257, "<H2B256x"), (u16, 256, "<H2H508x")],
)
def test_a_bounded_list_is_a_count_and_room_for_every_item(item, most, form):
    bag = declare(items=Annotated[list[item], Max(most)])
    data = struct.pack(form, 2, 7, 9)
    assert (bag([7, 9]).encode(), sizeof(bag), bag.decode(data)) == (data, len(data), bag([7, 9]))
    with pytest.raises(ValueError, match=f"items: it holds at most {most} items, not {most + 1}"):
        bag([0] * (most + 1)).encode()
    with pytest.raises(DecodeError, match="at most"):
        bag.decode(b"\xff\xff" + data[2:])


def test_a_message_holds_several_bounded_lists_and_ignores_their_unused_items():
    both = declare(a=Annotated[list[Head], Max(1)], b=Annotated[list[i8], Max(2)], end=u8)
    assert both([], [-1], 5).encode().hex() == "00000000000001ff0005"
    assert both.decode(bytes.fromhex("00eeeeeeeeee01ffee05")) == both([], [-1], 5)


@pytest.mark.parametrize(
    ("annotation", "value", "hexed"),
    [
        (Annotated[u16, Tag(7)], 7, "09000700"),
        (Annotated[i8, Tag(-2)], -2, "09fe"),
        (Annotated[Kind, u8, Tag(Kind.Fire)], Kind.Fire, "0902"),
        (Annotated[u8, Bits(3), Tag(5)], 5, "0905"),
        (Annotated[str, Size(2), Tag("VG")], "VG", "095647"),
    ],
)
def test_a_tag_is_filled_in_and_any_other_value_refused(annotation, value, hexed):
    tagged, data = declare(first=u8, tag=annotation), bytes.fromhex(hexed)
    assert tagged(9).encode() == tagged(9, value).encode() == data
    assert tagged.decode(data).tag == value
    with pytest.raises(DecodeError, match="tag: its tag is"):
        tagged.decode(data[:-1] + b"\1")
    with pytest.raises(ValueError, match="tag: its tag is"):
        tagged(9, "x" if value == "VG" else 1).encode()


def test_the_router_prefers_tags_then_hints_then_a_whole_to_its_part():
    ping = declare("Ping", head=Annotated[Head, Tag(7, "op")])
    pong = declare("Pong", size=u16, op=Annotated[u16, Hint(8)])
    other = declare("Other", n=u32)
    router = Router(Head, ping, pong, other)
    found = [type(router.decode(Head(4, op).encode())) for op in (7, 8, 9)]
    assert found == [ping, pong, other]
    assert Router(pong).decode(Head(4, 9).encode()) == pong(4, 9)
    assert Router(Head, ping).decode(Head(4, 9).encode()) == Head(4, 9)


class Body(Union, anonymous=True):
    move: Head
    fire: f32


class Packet(Message):
    kind: Annotated[Kind, u8]
    body: Annotated[Body, When("move", {"kind": Kind.Move}), When("fire", {"kind": Kind.Fire})]


def test_a_union_is_its_bytes_and_its_members():
    packet = Packet.decode(Packet(Kind.Fire, Body(fire=1.5)).encode())
    assert (packet.body, packet.body.fire, packet.fire) == (struct.pack("<f", 1.5), 1.5, 1.5)
    assert repr(copy.deepcopy(packet)) == "Packet(kind=Kind.Fire, fire=1.5)"
    packet.kind, packet.move = Kind.Move, Head(1, 2)
    assert packet == Packet(Kind.Move, b"\1\0\2\0")
    assert repr(Packet(9, b"\1\0\2\0")) == "Packet(kind=9, body=hex('01000200'))"


@pytest.mark.parametrize(
    ("annotation", "words"),
    [
        (Annotated[str, Max(3)], "Max goes with a list"),
        (Annotated[list[u8], Max(0)], "from 1 to 65,535"),
        (Annotated[u8, Tag(300)], "300 does not fit u8"),
        (Annotated[f32, Tag(1)], "a tag is an integer"),
        (Annotated[Head, Tag(1, "kind")], "no field n.kind"),
        (Annotated[Body, When("jump", {})], "no member jump"),
    ],
)
def test_a_mark_that_cannot_hold_is_refused_where_it_is_declared(annotation, words):
    with pytest.raises(TypeError, match=words):
        declare(n=annotation)


@pytest.mark.parametrize("bound", [math.pi, 0.1, 0.7, 1e-50])
def test_a_float_at_its_bound_survives_any_number_of_trips(bound):
    aim = declare(angle=Annotated[f32, Range(-bound, bound)])
    for data in (aim(bound).encode(), aim(-bound).encode()):
        assert aim.decode(data).encode() == data
    with pytest.raises(ValueError, match="outside"):
        aim(bound * 1.001).encode()


def test_a_subclass_keeps_its_parents_layout_and_super_sees_its_fields():
    class Base(Message, type_byte=3, packed=True):
        who: u8

    class Score(Base, type_byte=4):
        points: u32

        def encode(self):
            return super().encode()

        @classmethod
        def decode(cls, data):
            return super().decode(data)

    assert Score(1, 2).encode() == bytes([4, 1, 2, 0, 0, 0])
    assert Score.decode(Score(1, 2).encode()) == Score(1, 2)
    assert Base.decode(Base(1).encode()) == Base(1)


def test_a_subclass_does_not_take_its_parents_type_byte_or_its_messages():
    class Ping(Message, type_byte=1):
        n: u32

    class Pong(Ping):
        pass

    assert Pong(7).encode() == bytes([7, 0, 0, 0])
    router = Router(Ping, Pong)
    assert [router.decode(sent.encode()) for sent in (Ping(7), Pong(7))] == [Ping(7), Pong(7)]


@pytest.mark.parametrize("length", [Size(2), Max(2)])
def test_a_range_on_a_list_bounds_its_items(length):
    sticks = declare(axes=Annotated[list[i8], length, Range(-1, 1)])
    data = sticks([-1, 1]).encode()
    with pytest.raises(DecodeError, match=r"axes\[1\]: 9 is outside -1 to 1"):
        sticks.decode(data[:-1] + b"\x09")
    with pytest.raises(ValueError, match=r"axes\[0\]: 2 is outside"):
        sticks([2, 0]).encode()
