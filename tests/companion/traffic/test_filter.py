import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from companion.traffic.capture import Record
from companion.traffic.decode import Types
from companion.traffic.filter import FilterError, parse_filter
from companion.traffic.filter.syntax import MAX_DEPTH, MAX_LENGTH
from companion.traffic.selection import Selection
from support import DATA, run_vgc

ROBOT = Types(DATA / "robot.py", [], None)


def message(t, direction, text):
    return Record(t, "message", direction, ROBOT.encode(text))


RECORDS = {
    "up": Record(0, "connected", text="connected to it"),
    "hot": message(1, "in", "Telemetry(heat=90.1, pos=Point(x=3, y=3), mode=Busy, items=[7])"),
    "left": message(2, "in", "Telemetry(heat=0.1, pos=Point(x=-1), armed=True, size=200)"),
    "inf": message(3, "in", "Telemetry(heat=1e999, pos=Point(y=1), mode=Broken, items=[1, 2])"),
    "say": message(4, "out", "Say(who='ada', text='héllo and bye')"),
    "path": message(5, "out", "Path(points=[Point(x=1), Point(x=2)])"),
    "raw": Record(6, "message", "in", b"<ready> score=10 -> \xca\xfe"),
    "log": Record(7, "text", text="level 2 loaded"),
}


def passing(expression, types=ROBOT):
    test = parse_filter(expression, types)
    return " ".join(name for name, record in RECORDS.items() if test(record))


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("type == Telemetry and (heat > 90 or pos.x < 0)", "hot left inf"),
        ("type == 'Say' or type == net::Path", "say path"),
        ("type != Telemetry", "up say path raw log"),
        ("type contains ele", "hot left inf"),
        ("t == 1 or t == 2 and t == 3", "hot"),
        ("not t > 1 and t > 0", "hot"),
        ("!(t > 1) && t > 0 || t==7", "hot log"),
        ("t < 1 OR NOT t < 7", "up log"),
        ("2 <= t < 4", "left inf"),
        ("90 < heat", "hot inf"),
        ("heat == 0.1", "left"),
        ("heat == inf", "inf"),
        ("heat != 0.1", "hot inf"),
        ("pos.x == -1", "left"),
        ("pos.x == pos.y", "hot"),
        ("mode == Busy", "hot"),
        ("mode == Mode::Busy or mode == Mode.Idle", "hot left"),
        ("mode == 2", "inf"),
        ("mode >= Busy", "hot inf"),
        ("armed == true", "left"),
        ("items[1] == 2", "inf"),
        ("items contains 7", "hot"),
        ("points[1].x == 0x02", "path"),
        ("size > 100", ""),
        ("fields.size > 100", "left"),
        ("size <= 10", "path"),
        ("dir == out", "say path"),
        ("dir != out", "hot left inf raw"),
        ("out and t > 4", "path"),
        ("who == ada", "say"),
        ('fields.text == "héllo and bye"', "say"),
        (r'text contains "h\xe9llo"', "say"),
        ("text contains 2", "log"),
        ('text == "level 2 loaded"', "log"),
        ("  ", " ".join(RECORDS)),
        ("out", "say path"),
        ("armed", "left"),
        ("Telemetry and not armed", "hot inf"),
        ("!armed", "up hot inf say path raw log"),
        ("armed and t > 1", "left"),
        ("(armed) or net::Say", "left say"),
        ("not Telemetry and in", "raw"),
        ("mode", "hot inf"),
        ("pos.x", "hot left"),
        ("pos", "hot left inf"),
        ("items", "hot inf"),
        ("who", "say"),
        ("fields.size & 8", "left"),
        ("items[0]&0x4", "hot"),
        ("pos.x & 4", "left"),
        ("pos.x & 6 == 2", "hot"),
        ("(pos.x & 4) != 0", "left"),
        ("Telemetry and !(pos.x & 4)", "hot inf"),
        ("mode & Broken", "inf"),
        ("mode & 3 == Busy", "hot"),
        ("mode in {Idle, 2}", "left inf"),
        ("type in {Say, Path} and t in {5}", "path"),
        ('"armed"', ""),
        ("'bye' or \"ca fe\"", "say raw"),
        ('out and not "bye"', "path"),
        # What is no expression is a search.
        ("out of memory", ""),
        ("héllo and bye", "say"),
        ("CA FE", "raw"),
        ("0xca, 0xfe", "raw"),
        ("level 2", "log"),
        ("score=10", "raw"),
        ("<ready>", "raw"),
        ("10 ->", "raw"),
        ("__import__('os')", ""),
    ],
)
def test_what_passes(expression, expected):
    assert passing(expression) == expected


@pytest.mark.parametrize(
    ("expression", "place", "words", "suggestion"),
    [
        ("t > 1 and haet > 90", "haet", "no field", "heat"),
        ("90 < haet", "haet", "no field", "heat"),
        ("Heat < 0", "Heat", "no field", "heat"),
        ("pos.z < 0", "pos.z", "no field", "pos.y"),
        ("pos > 1", "pos", "several values", "pos.x"),
        ("points > 1", "points", "several values", "points[0].x"),
        ("type == telemetry", "telemetry", "no type", "Telemetry"),
        ("type > Say", ">", "compared with", None),
        ("mode == Bussy", "Bussy", "never", "Busy"),
        ("dir == ot", "ot", "in or out", "out"),
        ("size > big", "big", "is a number", None),
        ("size > type", "type", "is a number", None),
        ("size == text", "text", "is a number", None),
        ("size contains 1", "contains", "compared with", None),
        ("heat = 90", "=", "no meaning", "=="),
        ("heat => 90", "=>", "no meaning", ">="),
        ("t > 1 and heat=<90", "=<", "no meaning", "<="),
        ("Telemetry.heat > 90", "Telemetry.heat", "no field", "heat"),
        ("type=Say", "=", "no meaning", "=="),
        ("t > 1 & t < 2", "&", "no meaning", "and"),
        ("heat >", "", "expected a value", None),
        ("heat > 1 and", "", "expected a comparison", None),
        ("armed and amred", "amred", "no field or type", "armed"),
        ("t > 1 and Busy", "Busy", "no field or type", "mode == Busy"),
        ("armed and size", "size", "must be compared", None),
        ("heat eq 5", "eq", "expected ==", None),
        ("not heat is 5", "is", "goes in quotes", None),
        ("heat=5", "=", "no meaning", "=="),
        ("size=5", "=", "no meaning", "=="),
        ("armed | heat", "|", "no meaning", "or"),
        ("armed & heat", "&", "no whole number", "and"),
        ("mode & 1.5", "&", "no whole number", None),
        ("who & 1", "who", "no bits", None),
        ("mode in (1, 2)", "(", "a set is written", None),
        ("mode in {1, Bussy}", "Bussy", "never", "Busy"),
        ("t > 1 t < 2", "t", '"and" or "or"', None),
        ("(t > 1", "(", "never closed", None),
        ("t > 1)", ")", "never opened", None),
        ("text == 'a", "'", "never closed", None),
        ("items[-1] == 0", "[", "whole number", None),
        ("1 == 1", "1", "starts with a field", None),
        ("heat.__class__ == 1", "heat.__class__", "no field", None),
        ("__import__('os').getpid() > 0", "(", "expected ==", None),
    ],
)
def test_a_mistake_has_a_place_and_a_suggestion(expression, place, words, suggestion):
    with pytest.raises(FilterError, match=words) as caught:
        parse_filter(expression, ROBOT)
    error = caught.value
    assert (expression[error.start : error.end], error.suggestion) == (place, suggestion)
    assert error.pointer(expression) == [expression, " " * error.start + "^" * (len(place) or 1)]


@pytest.mark.parametrize(
    ("expression", "types", "words"),
    [
        ("amred", ROBOT, "did you mean armed?"),
        ("not telemetry", ROBOT, "did you mean Telemetry?"),
        ("Busy", ROBOT, "did you mean mode == Busy?"),
        ("armed", None, "need --types"),
        ("bits & 4", None, '"bits & 4"'),
        ("level \x1b", ROBOT, r'"level \x1b"'),
        ("Hello", None, "wherever it is no type or field"),
    ],
)
def test_a_search_says_that_it_is_one(expression, types, words):
    parse_filter(expression, types, (notes := []).append)
    assert len(notes) == 1 and notes[0].startswith("searching for") and words in notes[0]


@pytest.mark.parametrize("expression", ["flags & 4", "flags == 5"])
def test_a_field_that_only_the_netcode_has_says_so(expression):
    parse_filter(expression, None, (notes := []).append)
    assert notes == ["flags is a field of vgc's netcode; a game's own need --types"]


@pytest.mark.parametrize("expression", ["armed", "Say", "in", '"ready"', "size & 1"])
def test_an_expression_needs_no_note(expression):
    parse_filter(expression, ROBOT, pytest.fail)


def test_a_word_that_the_netcode_uses_is_still_found_in_other_traffic():
    test = parse_filter("Hello", None)
    hello = Record(0, "message", "in", bytes.fromhex("01 5647434e 01 01") + bytes(26))
    records = [Record(0, "message", "in", b"Hello, you"), RECORDS["raw"], hello]
    assert [bool(Selection(None, test).take(record)) for record in records] == [True, False, True]


def test_a_command_tells_of_a_search_on_stderr(tmp_path):
    (tmp_path / "c").write_text(RECORDS["hot"].to_json())
    done = run_vgc("show", tmp_path / "c", "--filter", "armed")
    assert (done.returncode, done.stdout) == (0, "") and "--filter: searching for" in done.stderr


def test_without_types_fields_are_refused_and_the_rest_works():
    assert passing("size == 10 and dir == out", None) == "path"
    with pytest.raises(FilterError, match="--types"):
        parse_filter("heat > 1", None)


def test_a_hook_may_return_any_name(tmp_path):
    (tmp_path / "hook.py").write_text(
        "def decode(data):\n"
        "    return {'type': 'Odd', 'n': len(data), 'state': 'on', 'in': [{'a': data[0]}]}"
    )
    hook = Types(tmp_path / "hook.py", [], None)
    assert passing("type == Odd and n == 10 and state == on", hook) == "path"
    assert passing("in[0].a == 2 or missing > 1 or n.deeper == 1", hook) == "say"
    assert passing("Odd and n & 8 and state and out", hook) == passing("out and n & 8", hook) != ""
    assert passing("not n", hook) == "up log"
    assert passing("loaded", hook) == "log"


def test_a_message_is_decoded_once_and_only_if_need_be(monkeypatch):
    decoded, decode = [], ROBOT.decode
    monkeypatch.setattr(ROBOT, "decode", lambda record: decoded.append(record) or decode(record))
    assert passing("heat > 1 and type == Telemetry and pos.x > 0 and t == 1") == "hot"
    assert decoded == [RECORDS["hot"]]


@pytest.mark.parametrize(("opener", "closer"), [("(", ")"), ("not ", ""), ("!", "")])
def test_depth_has_a_limit(opener, closer):
    assert passing(opener * MAX_DEPTH + "t == 1" + closer * MAX_DEPTH) == "hot"
    with pytest.raises(FilterError, match=f"more than {MAX_DEPTH} deep"):
        passing(opener * (MAX_DEPTH + 1) + "t == 1" + closer * (MAX_DEPTH + 1))


def test_length_has_a_limit():
    assert passing(("t==1||" * (MAX_LENGTH // 6 - 1) + "t==1").ljust(MAX_LENGTH)) == "hot"
    with pytest.raises(FilterError, match="2,000 characters") as caught:
        passing(long := "x" * 1_000_000)
    assert len(caught.value.pointer(long)[0]) < 120


NAMES = "type dir size t text heat pos pos.x mode items items[0] who points fields.size Say Busy in"
VALUES = [*NAMES.split(), "1", "-2.5e400", "0x1f", "'a'", "true", "nan", "9" * 400, "'\x1b'"]
SIGNS = ["==", "!=", "<", ">=", "contains", "&", "and"]
comparisons = st.tuples(*map(st.sampled_from, [VALUES, SIGNS, VALUES])).map(" ".join)
soup = st.lists(
    st.sampled_from([*VALUES, *SIGNS, "and", "not", "(", ")", "{", "}"]) | st.text(max_size=2)
)


@given(comparisons | soup.map(" ".join))
def test_any_text_is_a_filter_or_a_printable_mistake(expression):
    shown = ""
    try:
        passing(expression)
    except FilterError as error:
        shown = "".join([str(error), *error.pointer(expression)])
    assert shown.isprintable()


def test_no_comparison_that_parses_can_fail_on_a_record():
    results = set()
    for left in VALUES:
        for right in VALUES:
            for sign in SIGNS:
                with contextlib.suppress(FilterError):
                    results.add(passing(f"{left} {sign} {right}"))
    assert len(results) > 10
