"""From an untidy header to a message's type, its fields and its other layout."""

import json
import struct

import pytest

from support import DATA, run_python
from vgc_multiplayer.messages import DecodeError
from vgc_multiplayer.messages.catalogue import Catalogue
from vgc_multiplayer.messages.convert import ConvertError, UnknownTypeError
from vgc_multiplayer.messages.headers import read_header
from vgc_multiplayer.messages.headers.writer import write_module

UNTIDY = DATA / "untidy.cpp"


@pytest.fixture(scope="module")
def header():
    return read_header(UNTIDY)


@pytest.fixture(scope="module")
def module(header, tmp_path_factory):
    path = tmp_path_factory.mktemp("untidy") / "untidy.py"
    path.write_text(write_module(header))
    return path


@pytest.fixture(scope="module")
def known(module):
    return Catalogue(module)


@pytest.fixture
def catalogue(tmp_path):
    def catalogue(source, name="game.hpp"):
        (tmp_path / name).write_text(source)
        return Catalogue(tmp_path / name)

    return catalogue


def test_all_of_it_is_read(header):
    assert (header.left_out, header.stray_comments) == ({}, [])


@pytest.mark.parametrize(
    ("hexed", "name", "fields"),
    [
        ("01 02ff", "Move", {"kind": "Move", "dx": 2, "dy": -1}),
        ("02 0304", "FireMsg", {"kind": "Fire", "angle": 3, "power": 4}),
        ("0400 0700", "Ping", {"size": 4, "op": 7}),
        ("0400 0800", "Pong", {"size": 4, "op": 8}),
        ("0400 0900", "Bye", {"size": 4, "op": 9}),
        ("0400 0a00", "Score", {"points": 655364}),
        ("0600 1400 0100", "Join", {"head": {"size": 6, "op": 20}, "seat": 1}),
        ("0600 1500 0100", "Leave", {"size": 6, "op": 21, "seat": 1}),
        ("0600 1600 0100", "Kick", {"head": {"size": 6, "op": 22}, "seat": 1}),
        ("0600 1700 0100", "Ban", {"size": 6, "op": 23, "seat": 1}),
        ("0600 1800 0100", "Mute", {"head": {"size": 6, "op": 24}, "seat": 1}),
        ("0500 1e00 09", "Vote", {"size": 5, "op": 30, "choice": 9}),
        ("01eeeeee 0102eeee eeeeeeee", "Packet", {"kind": "Move", "move": {"dx": 1, "dy": 2}}),
        ("02000000 0000c03f cdcccc3d", "Packet", {"kind": "Fire", "fire": {"x": 1.5, "y": 0.1}}),
        ("00000000 01000000 00000000", "Packet", {"kind": "None", "move_or_fire": "01" + "00" * 7}),
        ("5647 05 00 ff", "Item", {"magic": "VG", "what": 5, "pad": 0, "body": {"delta": -1}}),
        ("5647 06 00 ff", "Item", {"magic": "VG", "what": 6, "pad": 0, "body": {"count": 255}}),
        ("63 0a0b" + "00" * 6, "Blob", {"data": "0a0b" + "00" * 6}),
        ("01" + "00" * 6, "Local", {"flags": [1, 0, 0, 0, 0, 0, 0]}),
    ],
)
def test_a_message_is_known_by_its_tag_its_name_or_its_constructor(known, hexed, name, fields):
    decoded = known.decode(bytes.fromhex(hexed), "console")
    assert (decoded.name, json.loads(json.dumps(decoded.fields))) == (name, fields)
    assert known.decode(known.encode(decoded.text, "console"), "console").fields == fields


@pytest.mark.parametrize(
    ("text", "hexed"),
    [
        ("Move(dx=2)", "010200"),
        ("Join(head=Head(size=6))", "060014000000"),
        ("Packet(fire=Vec2(x=1.5))", "020000000000c03f00000000"),
        ("Item(body=union(count=3))", "5647060003"),
        ("Vote(choice=1)", "00001e0001"),
    ],
)
def test_a_typed_message_gets_its_tags_without_being_told(known, text, hexed):
    assert known.encode(text, "console").hex() == hexed


def test_each_field_has_its_path_and_its_bytes(known):
    data = known.encode("Packet(move=Walk(1, 2))", "console")
    assert [node[:5] for node in known.decode(data, "console").nodes()] == [
        ("kind", 0, "Move", 0, 1),
        ("move", 0, None, 4, 6),
        ("move.dx", 1, 1, 4, 5),
        ("move.dy", 1, 2, 5, 6),
    ]


def test_a_regenerated_module_keeps_a_unions_bytes_and_a_tails_list(module):
    source = """if True:
        from untidy import *
        packet = Packet.decode(Packet(Kind.Move, move_or_fire=bytes([1, 2])).encode())
        assert packet.move_or_fire == bytes([1, 2, 0, 0, 0, 0, 0, 0]) and packet.move == Walk(1, 2)
        assert Item.decode(Item(body=b"x").encode()).body == b"x"
        assert Blob.decode(Blob([1, 2]).encode()).data == [1, 2]
        print("kept")
    """
    assert "kept" in run_python(source, cwd=module.parent)


def test_names_match_whatever_their_case_and_shared_prefix_even_in_plain_integers(catalogue):
    known = catalogue("""
        enum { MSG_GAME_OVER = 3, MSG_GO };
        struct GameOver { uint8_t type, winner; };
        struct go_t { uint16_t pad[2]; };
        struct Go { uint8_t type, level; };
        enum class Op : uint8_t { kJump = 1, kDuck };
        struct MsgHeader { Op op; uint16_t length; };
        struct Jump { int32_t height; };
        struct Duck { float depth; };
        struct Run { Op op; uint8_t speed[11]; };
        struct Action { Op op; union { uint8_t duck[15]; uint8_t jump[9]; }; };
    """)
    assert [known.decode(bytes([n, 1]), "console").name for n in (3, 4)] == ["GameOver", "Go"]
    with pytest.raises(DecodeError, match="2 bytes fit only GameOver and Go, but type is 5"):
        known.decode(b"\5\1", "console")
    framed = known.decode(struct.pack("<BxHf", 2, 4, 0.5), "console")
    assert framed.text == "Duck(op=Op.kDuck, length=4, depth=0.5)"
    # A game may send no more of a union than its member in use.
    short = bytes([1, *range(9)])
    assert known.decode(short, "console").fields == {"op": "kJump", "jump": list(range(9))}
    assert known.convert(short, "console", "desktop") == short


def test_a_union_of_whole_messages_shows_the_one_whose_tag_it_holds(catalogue):
    known = catalogue("""
        enum Kind : uint8_t { KindA = 1, KindB };
        struct A { Kind kind; uint8_t n; };
        struct B { Kind kind = KindB; uint16_t n; };
        union Wire { Kind kind; A a; B b; uint8_t raw[8]; };
    """)
    decoded = [known.decode(bytes([n, 5, 6, 0, 0, 0, 0, 0]), "console").text for n in (1, 2)]
    assert decoded == ["Wire(a=A(kind=Kind.KindA, n=5))", "Wire(b=B(n=6))"]


def test_a_named_unions_comments_speak_of_the_struct_that_holds_it(catalogue):
    known = catalogue("""
        struct Walk { int8_t dx; };  // vgc: kind=1
        union Body {
          Walk walk;
          uint16_t shot;  // vgc: kind=2
        };
        struct Packet { struct { uint8_t kind; } head; Body body; };
    """)
    bodies = [known.decode(bytes([n, 0, 5, 1]), "console").fields["body"] for n in (1, 2)]
    assert (bodies, known.left_out) == ([{"walk": {"dx": 5}}, {"shot": 261}], {})


def test_a_payload_shares_its_headers_tags_and_beats_its_raw_bytes(catalogue):
    known = catalogue("""
        enum Op : uint8_t { OP_JUMP = 1, OP_SAY };
        struct Frame { const uint8_t sync = 9; uint8_t v; Op op; uint8_t data[]; };  // vgc: v=2
        struct Jump { uint8_t v; };
        struct Chat { char text[]; };  // vgc: op=OP_SAY
    """)
    texts = [known.decode(bytes([9, 2, op, 65]), "console").text for op in (1, 2, 3)]
    assert texts == [
        "Jump(sync=9, header_v=2, op=Op.OP_JUMP, v=65)",
        "Chat(sync=9, v=2, op=Op.OP_SAY, text='A')",
        "Frame(v=2, op=3, data=hex('41'))",
    ]


def test_a_name_never_overrides_a_value_that_the_struct_chose(catalogue):
    known = catalogue("""
        enum Weapon : uint8_t { Gun, Bomb_, Move_ };
        struct Move { uint8_t type = 7; int8_t dx; };
        struct Bomb { Weapon held = Gun; };
    """)
    assert [known.encode(text, "console") for text in ("Move(dx=1)", "Bomb()")] == [b"\7\1", b"\0"]


def test_a_comment_that_makes_no_sense_is_reported(tmp_path):
    (tmp_path / "bad.hpp").write_text("""
        struct A { uint8_t op; };  // vgc: op=300
        struct B { uint8_t op; };  // vgc: opp=1
        struct C { uint8_t op; };  // vgc: op=NOTHING
        struct D { uint8_t op; };  // vgc: op
        struct E { A a; };
        int x;  // vgc: op=1
        struct F { uint8_t op; const char name[12] = "// vgc: op"; };
        #if 0
        // vgc: op=2
        #endif
    """)
    header = read_header(tmp_path / "bad.hpp")
    words = {"A": "does not fit", "B": "opp", "C": "NOTHING", "D": "field=value", "E": "300"}
    assert {name: words[name] in why for name, why in header.left_out.items()} == dict.fromkeys(
        words, True
    )
    assert header.unreadable == set(words) and [at[-2:] for at in header.stray_comments] == [":7"]


def test_a_hook_decodes_hand_packed_bytes(catalogue):
    source = """if True:
        from vgc_multiplayer.messages import Message, u8
        class Plain(Message):
            n: u8
        def decode(data):
            if data[:1] == b"d":
                return {"type": "Dict", "rest": data[1:], "heat": [float("nan")]}
            return Plain(data[2]) if data[:1] == b"m" else None
    """
    known = catalogue(source, "hook.py")
    found = [known.decode(data, "console") for data in (b"d\1", b"m\0\7", b"\3")]
    assert [each.name for each in found] == ["Dict", "Plain", "Plain"]
    assert found[0].fields == {"type": "Dict", "rest": "01", "heat": ["nan"]}
    assert [each.fields["n"] for each in found[1:]] == [7, 3]
    assert known.convert(b"m\0\7", "console", "desktop") == b"m\0\7"
    with pytest.raises(DecodeError, match=r"decode\(\) failed: IndexError"):
        known.decode(b"m\0", "console")


RISKY = """
enum Colour { Red, Green };
struct Cell { long n; };
struct Mixed { const uint8_t id = 1; Colour colour; uint8_t a : 2; uint32_t b : 3;
  char name[4]; Cell cells[]; };
struct Tagged { const uint8_t id = 2; uint8_t kind; union {
  long millis;  // vgc: kind=1
  float speed;  // vgc: kind=2
}; };
struct Untagged { const uint8_t id = 3; union { long millis; uint64_t raw; }; };
struct Tilt { const uint8_t id = 4;
#ifdef PICO_BUILD
  int16_t lean = 0;
#endif
};
"""


@pytest.fixture(scope="module")
def risky(tmp_path_factory):
    path = tmp_path_factory.mktemp("risky") / "risky.hpp"
    path.write_text(RISKY)
    return Catalogue(path)


@pytest.mark.parametrize(
    ("console", "target", "other"),
    [
        (
            "010115 610062 00 00 feffffff",
            "desktop",
            "01000000 01000000 15 61006200 000000 feffffffffffffff",
        ),
        (
            "010115 610062 00 00 feffffff",
            "windows",
            "01000000 01000000 01000000 05000000 61006200 feffffff",
        ),
        ("02010000 ffffffff", "desktop", "0201000000000000 ffffffffffffffff"),
        ("02020000 0100807f", "desktop", "0202000000000000 0100807f00000000"),
        ("0300000000000000 0500000000000000", "desktop", "0300000000000000 0500000000000000"),
        ("04000000", "desktop", "04"),
    ],
)
def test_a_message_is_rewritten_for_the_other_machine_and_back(risky, console, target, other):
    console, other = bytes.fromhex(console), bytes.fromhex(other)
    assert risky.convert(console, "console", target) == other
    assert risky.convert(other, target, "console") == console


@pytest.mark.parametrize(
    ("source", "hexed", "words"),
    [
        ("desktop", "0201000000000000 0000000001000000", "Tagged.millis: 4294967296 does not fit"),
        ("desktop", "01000000 2c010000" + "00" * 8, "Mixed.colour: 300 does not fit"),
        ("desktop", "01" + "00" * 15 + "00" * 7 + "01", r"Mixed.cells\[0\].n"),
        ("console", "0300000000000000 ffffffff00000000", "no tag says which member"),
        ("console", "04000100", "Tilt.lean: the other machine has no such field"),
        ("console", "0909090909", "no type has 5 bytes"),
    ],
)
def test_what_cannot_be_rewritten_is_refused_in_words(risky, source, hexed, words):
    with pytest.raises(ConvertError, match=words) as caught:
        risky.convert(bytes.fromhex(hexed), source, "desktop" if source == "console" else "console")
    assert isinstance(caught.value, UnknownTypeError) == ("no type" in words)


def test_the_types_with_two_layouts_are_named(risky, catalogue):
    assert risky.differing("console", "desktop") == ["Cell", "Mixed", "Tagged", "Untagged", "Tilt"]
    known = catalogue("struct Key { char letter; int32_t n; }; struct Best { long score; };")
    assert known.differing("console", "desktop") == ["Best"]  # A char's sign moves no byte.
    assert known.differing("console", "windows") == []


def test_a_plain_enum_that_is_a_type_byte_only_on_the_console_converts_both_ways(catalogue):
    known = catalogue(
        "enum Type { Bye = -2, MSG_JOIN = 1, MSG_CHAT };\n"
        "struct Join { Type type = MSG_JOIN; long seed; };\n"
        "struct Leave { const Type type = Bye; long score; };\n"
    )
    for kind in (1, -2):
        desktop, console = struct.pack("<i4xq", kind, 42), struct.pack("<b3xi", kind, 42)
        assert known.convert(desktop, "desktop", "console") == console
        assert known.convert(console, "console", "desktop") == desktop
    with pytest.raises(ConvertError, match="but type is 257"):
        known.convert(struct.pack("<i4xq", 257, 42), "desktop", "console")


def test_a_struct_of_varying_size_does_not_rewrite_what_its_hint_disowns(catalogue):
    known = catalogue("struct Say { long type = 1; char text[]; };")
    assert known.convert(struct.pack("<q2s", 1, b"hi"), "desktop", "console") == b"\1\0\0\0hi"
    with pytest.raises(UnknownTypeError, match="only Say fits 10 bytes, and type is not 1"):
        known.convert(struct.pack("<q2s", 2, b"hi"), "desktop", "console")


def test_a_tag_never_selects_a_unions_member_by_name(catalogue):
    known = catalogue(
        "enum Tool { Pen, Brush };\n"
        "struct Paint { char tag; union { short brush; char fill; }; };  // vgc: tag=9\n"
    )
    assert known.encode("Paint(brush=5)", "console") == bytes([9, 0, 5, 0])


def test_a_web_build_has_the_consoles_long_and_a_desktops_enum(catalogue):
    known = catalogue(
        "#ifdef __EMSCRIPTEN__\n#include <emscripten.h>\n"
        "EM_JS(void, shout, (int n), { if (n === 1) alert(`${n}`); });\n#endif\n"
        "#ifndef SEATS\n#define SEATS 1\n#endif\n"
        "enum Team { Red, Blue };\n"
        "struct Seat { Team team; uint8_t ready; long score; size_t shots[SEATS]; };\n"
        "struct Best { long score; };\n"
    )
    web = struct.pack("<IB3xiI", 1, 1, -5, 7)
    assert known.decode(web, "web").text == "Seat(team=Team.Blue, ready=1, score=-5, shots=[7])"
    assert known.convert(web, "web", "console") == struct.pack("<BB2xiI", 1, 1, -5, 7)
    assert known.convert(web, "web", "desktop") == struct.pack("<IB3xqQ", 1, 1, -5, 7)
    assert known.differing("console", "web") == ["Seat"]
    assert known.differing("desktop", "web") == ["Seat", "Best"]


def test_no_other_layout_stands_in_for_a_web_builds(catalogue):
    known = catalogue(
        "#ifdef __EMSCRIPTEN__\n#error no\n#endif\n"
        "struct Best { long score; }; struct Key { int16_t code; };"
    )
    assert list(known.layouts("web")) == ["Key"]
    assert known.lacking("web") == known.differing("console", "web") == ["Best"]
