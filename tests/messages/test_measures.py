"""Fields that hold a size, an offset or a count, and payloads sent only as far as they are used."""

import random
import struct
from typing import Annotated

import pytest

from vgc_multiplayer.messages import (
    DecodeError,
    Max,
    Measure,
    Message,
    Range,
    Router,
    Size,
    f32,
    u8,
    u16,
)
from vgc_multiplayer.messages.convert import ConvertError

SIZES = """
struct Score { uint16_t op = 1, size = sizeof(Score); long points; };
struct Header { uint16_t op, size; Header(int o, int s = 0) : op(o), size(s) {} };
struct Best : Header { long best; Best() : Header(2, sizeof(Best) - sizeof(Header)) {} };
struct Nest { Header h{3, sizeof(Nest)}; long a; };
struct Placed { uint16_t op = 4, at = offsetof(Placed, b); long b; };
struct Cell { long n; };
constexpr uint16_t CELL = sizeof(Cell);
struct Told { uint16_t op = 5, each = CELL; };
struct Late { uint16_t op = 6, total; long n; };
inline void send(Late &late) { late.total = sizeof late; }
struct Bare : Header { long n; Bare() : Header(7) {} };
struct Said { uint16_t op = 8, extent; long n; };  // vgc: extent=sizeof(message)
struct Brush { uint16_t op = 9, size; long colour; };
struct Cells : Header { long cells[]; Cells() : Header(10) {} };
struct Vote { long choice; };  // vgc: Header.op=11
template <class T> struct Sized { uint16_t op = 12, all = sizeof(T); };
struct Curious : Sized<Curious> { long n; };
struct Whole { uint16_t op = 13, data_bytes; long data[2]; };
struct Kept : Header { long n; Kept() : Header(14) {} };  // vgc: size=*
struct Built { uint16_t op = 15, on = sizeof(long) == 8 ? 16 : 8; long n; };
struct Key { uint16_t op = 17; char letter, unused; long n; };
struct Narrow { uint16_t op = 16; uint8_t size; long n[40]; };  // vgc: size=sizeof(Narrow)
"""


@pytest.fixture(scope="module")
def sizes(catalogue_from):
    return catalogue_from(SIZES)


def both(op, console, desktop, *longs, gap=4):
    count = len(longs)
    return (
        struct.pack(f"<2H{count}i", op, console, *longs),
        struct.pack(f"<2H{gap if longs else 0}x{count}q", op, desktop, *longs),
    )


@pytest.mark.parametrize(
    ("console", "desktop"),
    [
        both(1, 8, 16, -5),
        both(1, 3, 3, -5),  # It is no size this time.
        both(2, 4, 12, -5),
        both(3, 8, 16, -5),
        both(4, 4, 8, -5),
        both(5, 4, 8),
        both(6, 8, 16, -5),
        both(7, 8, 16, -5),
        both(7, 4, 12, -5),
        both(8, 8, 16, -5),
        both(9, 8, 8, -5),
        both(9, 16, 16, -5),
        both(10, 16, 32, 1, 2, 3),
        both(10, 12, 28, 1, 2, 3),
        both(10, 3, 3, 1, 2, 3),
        both(11, 4, 8, -5, gap=0),
        both(11, 8, 12, -5, gap=0),
        both(12, 8, 16, -5),
        both(13, 4, 8, 1, 0),
        both(14, 8, 8, -5),
        both(15, 8, 8, -5),
        both(17, 0xE9, 0xE9, -5),  # A char that is signed on one machine only.
    ],
)
def test_conversion_keeps_a_size_true_and_changes_no_other_field(sizes, console, desktop):
    assert sizes.convert(console, "console", "desktop") == desktop
    assert sizes.convert(desktop, "desktop", "console") == console


def test_a_size_too_large_for_its_field_is_reported(sizes):
    with pytest.raises(ConvertError, match=r"Narrow\.size: 328 does not fit u8"):
        sizes.convert(sizes.encode("Narrow()", "console"), "console", "desktop")


def test_what_an_unused_item_holds_does_not_stop_a_conversion(sizes):
    stale = struct.pack("<2H4x2q", 13, 8, 1, 1 << 40)
    assert sizes.convert(stale, "desktop", "console") == both(13, 4, 8, 1, 0)[0]
    with pytest.raises(ConvertError, match=r"Whole\.data\[1\]"):
        sizes.convert(stale[:2] + b"\x10" + stale[3:], "desktop", "console")


def test_a_size_that_is_left_out_is_filled_in(sizes):
    assert sizes.encode("Said(n=1)", "desktop") == both(8, 8, 16, 1)[1]
    assert sizes.encode("Cells(cells=[1, 2])", "console") == both(10, 12, 24, 1, 2)[0]
    assert "Told" in sizes.differing("console", "desktop")


PAYLOADS = """
enum class Kind : uint8_t { Chat = 1, Path, File, Note, Packet, Snake, Odd, Tail, Crew, Full };
struct Chat { Kind kind; uint8_t length; char text[32]; };
struct Path { Kind kind; uint8_t count; long steps[8]; };
struct File { Kind kind; uint16_t data_len; uint8_t data[64]; };
struct Text { uint8_t len; char chars[20]; };
struct Note { Kind kind; Text text; };
struct Marks { uint8_t size; long at[3]; };
struct Packet { Kind kind; union {
  Marks marks;  // vgc: kind=Packet
  uint8_t raw[24];  // vgc: kind=99
}; };
struct Snake { Kind kind; uint8_t length; char name[8]; };
struct Odd { Kind kind; uint8_t used_up; uint8_t cells[11]; };  // vgc: used_up=count(cells)
struct Tail { Kind kind; long stamp; uint8_t len; uint8_t data[]; };
struct Mate { const uint8_t type = 77; uint8_t age; };
struct Crew { Kind kind; uint8_t num_mates; Mate mates[7]; };
struct Full { Kind kind; uint8_t length; char text[3]; };  // vgc: length=*
struct Wrong { uint8_t n; char a[2], b[2]; };  // vgc: n=count(a)
"""


@pytest.fixture(scope="module")
def payloads(catalogue_from):
    return catalogue_from(PAYLOADS)


@pytest.mark.parametrize(
    ("typed", "hexed", "shown"),
    [
        ("Chat(text='hé')", "010368c3a9", "length=3, text='hé'"),
        ("Chat(length=3, text='hi')", "0103686900", "length=3, text='hi'"),
        ("Chat()", "0100", "length=0, text=''"),
        ("Path(steps=[1, -1])", "02020000 01000000 ffffffff", "count=2, steps=[1, -1]"),
        ("File(data=hex('0a00'))", "03000200 0a00", "data_len=2, data=[10, 0]"),
        ("Note(text=Text(chars='a'))", "040161", "text=Text(len=1, chars='a')"),
        ("Odd(cells=[5])", "070105", "used_up=1, cells=[5]"),
        ("Tail(data=[9])", "08000000 00000000 0109", "stamp=0, len=1, data=hex('09')"),
        ("Crew(mates=[Mate(3)])", "09014d03", "num_mates=1, mates=[Mate(age=3)]"),
        # These are sent whole.
        ("Chat(length=9, text='hi')", "01096869" + "00" * 30, "length=9, text='hi'"),
        ("Path(count=1)", "0201" + "00" * 34, "count=1, steps=[0, 0, 0, 0, 0, 0, 0, 0]"),
        ("Snake(length=3, name='ada')", "0603616461" + "00" * 5, "length=3, name='ada'"),
        ("Snake(name='ada')", "0600616461" + "00" * 5, "length=0, name='ada'"),
        ("Full(length=1, text='a')", "0a01610000", "length=1, text='a'"),
    ],
)
def test_a_payload_is_composed_and_decoded_as_far_as_it_is_used(payloads, typed, hexed, shown):
    data, name = bytes.fromhex(hexed), typed.partition("(")[0]
    assert payloads.encode(typed, "console") == data
    decoded = payloads.decode(data, "console")
    assert decoded.text == f"{name}(kind=Kind.{name}, {shown})"
    assert payloads.encode(decoded.text, "console") == decoded.message.encode() == data
    assert all(node.end <= len(data) for node in decoded.nodes())


@pytest.mark.parametrize(
    ("hexed", "field", "value"),
    [
        ("0102686900", "text", "hi"),  # With a terminator that it does not count.
        ("0603616461", "name", "ada"),
        ("05000000 04000000 07000000", "marks", {"size": 4, "at": [7, 0, 0]}),
    ],
)
def test_other_ways_of_stopping_short_decode_too(payloads, hexed, field, value):
    assert payloads.decode(bytes.fromhex(hexed), "console").fields[field] == value


@pytest.mark.parametrize(
    "hexed", ["01056869", "0101686969", "01", "02090000" + "00" * 36, "0a0161"]
)
def test_a_message_that_contradicts_its_length_does_not_decode(payloads, hexed):
    with pytest.raises(DecodeError):
        payloads.decode(bytes.fromhex(hexed), "console")


def test_a_comment_that_names_no_last_array_is_reported(payloads):
    assert list(payloads.left_out) == ["Wrong"]
    assert "count(a) must name the struct's last array" in payloads.left_out["Wrong"]


@pytest.mark.parametrize(
    ("console", "desktop"),
    [
        (b"\1\2hi", b"\1\2hi"),
        (struct.pack("<BB2x2i", 2, 2, 1, -1), struct.pack("<BB6x2q", 2, 2, 1, -1)),
        (struct.pack("<B3xB3xi", 5, 4, -7), struct.pack("<B7xB7xq", 5, 8, -7)),
        (struct.pack("<B3xiB2s", 8, 1, 2, b"ab"), struct.pack("<B7xqB2s", 8, 1, 2, b"ab")),
        # Sent as sizeof(Tail) + len.
        (struct.pack("<B3xiB2s3x", 8, 1, 2, b"ab"), struct.pack("<B7xqB2s7x", 8, 1, 2, b"ab")),
    ],
)
def test_a_short_message_is_converted_to_a_short_one(payloads, console, desktop):
    assert payloads.convert(console, "console", "desktop") == desktop
    assert payloads.convert(desktop, "desktop", "console") == console


def test_any_bytes_decode_and_convert_or_are_refused_in_words(sizes, payloads):
    dice, decoded = random.Random(1), 0
    for _ in range(1500):
        known, source = dice.choice([sizes, payloads]), dice.choice(["console", "desktop"])
        rest = dice.choices([0, 0, 0, 0, 1, 2, 4, 8, 255], k=dice.randrange(24))
        data, target = (
            bytes([dice.randrange(17), *rest]),
            "desktop" if source == "console" else "console",
        )
        try:
            name = known.decode(data, source).name
            converted = known.convert(data, source, target)
        except (DecodeError, ConvertError):
            continue
        decoded += 1
        assert converted, name
    assert decoded > 100


class Levels(Message, type_byte=1):
    count: Annotated[u8, Measure(per_item=1)]
    levels: Annotated[list[Annotated[u16, Range(1, 9)]], Size(3)]


def test_a_class_fills_in_its_count_and_stops_where_that_says():
    assert Levels(levels=[4]) == Levels(1, [4]) == Levels.decode(b"\1\1\4\0")
    assert Levels(levels=[4]).encode() == b"\1\1\4\0"
    assert Levels(levels=[4, 5, 6]).count == 3
    whole = struct.pack("<2B3H", 1, 0, 4, 5, 6)
    assert Levels.decode(whole).encode() == whole
    with pytest.raises(ValueError, match="levels: it has 1 items, which is neither all 3 nor"):
        Levels(2, [4]).encode()
    with pytest.raises(DecodeError, match="8 bytes, or as many as count says"):
        Levels.decode(b"\1\2\4\0")


def test_a_router_takes_a_last_bounded_list_without_its_unused_items():
    class Bag(Message, type_byte=2):
        items: Annotated[list[u8], Max(9)]

    router = Router(Bag, Levels)
    assert [router.decode(data) for data in (b"\2\2ab", b"\1\0")] == [Bag([97, 98]), Levels(0, [])]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"n": Annotated[f32, Measure(4)]}, "goes on an integer"),
        ({"n": Annotated[u8, Measure(-1)]}, "whole numbers from 0"),
        (
            {"n": Annotated[u8, Measure(per_item=1)], "last": u8},
            "needs a last field that is a list",
        ),
    ],
)
def test_a_measure_that_cannot_hold_is_refused_where_it_is_declared(fields, words):
    with pytest.raises(TypeError, match=words):
        type("Made", (Message,), {"__annotations__": fields})
