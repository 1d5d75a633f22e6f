"""The companion's side of a match's messages, held against what the C++ really sends."""

import itertools
import json

import pytest
from click.testing import CliRunner

from companion.cli import vgc
from companion.traffic.match.recording import find_matches
from support.match.rig import Command, Fault, capture_of
from vgc_multiplayer.match.protocol import Buttons, key_of, parse
from vgc_multiplayer.messages.catalogue import Catalogue


@pytest.fixture
def show(tmp_path):
    def show(records, *options):
        (path := tmp_path / "match.jsonl").write_text("\n".join(r.to_json() for r in records))
        result = CliRunner().invoke(vgc, ["show", str(path), *options])
        assert result.exit_code == 0, result.output
        return result.stdout

    return show


@pytest.fixture
def short_match(world):
    net = world()
    a, b = net.pair()
    a.buttons, b.buttons = itertools.repeat(0x11), itertools.repeat(0x400)
    a.fail(Fault.Nudge, 5)
    net.run(1)
    a.do(Command.End)
    return capture_of(a, b)


@pytest.mark.parametrize("with_types", [False, True])
def test_every_message_is_shown_in_words(show, short_match, tmp_path, with_types):
    module = "from vgc_multiplayer.messages import *\nclass Eight(Message):\n    value: u64\n"
    (types := tmp_path / "net.py").write_text(module)
    shown = show(short_match, *(["--types", str(types)] if with_types else []))
    assert all(" Match" in line for line in shown.splitlines())
    for words in (
        "MatchHello(game='balls', version=1, protocol=1, flags='wants_answer', nonce=",
        "held='LEFT+A x2')",
        "held='JOYSTICK x2', checksum=",
        "MatchDigests(first_tick=0)",
        "MatchDesync(tick=5, check='y')",
        "MatchGoodbye(key=",
    ):
        assert words in shown


@pytest.mark.slow
def test_no_message_is_converted_as_one_of_the_games_own(short_match, tmp_path):
    pytest.importorskip("clang")
    (header := tmp_path / "net.hpp").write_text("struct Eight { long a, b; };")
    catalogue = Catalogue(header)
    assert len(catalogue.convert(bytes(8), "console", "desktop")) == 16
    assert 8 in {len(record.data) for record in short_match}
    assert all(catalogue.convert(r.data, "console", "desktop") == r.data for r in short_match)


def test_no_ending_of_text_or_zeros_seals_a_message_and_one_other_does():
    whole = Buttons(500, (1, 2)).encode(key := key_of(7, 1 << 31))
    endings = (number.to_bytes(2, "little") for number in range(1 << 16))
    read = [(parse(whole[:-2] + ending, key, due=500), ending) for ending in endings]
    assert all(ending[-1] >= 0x80 for message, ending in read if message)
    assert [ending for message, ending in read if message and message[0] == 500] == [whole[-2:]]


def test_filters_know_the_names(show, short_match):
    lines = show(short_match, "--json", "--filter", "type == MatchDesync and tick < 6").splitlines()
    assert [json.loads(line)["fields"]["check"] for line in lines] == ["y", "y"]


def test_a_capture_gives_each_matchs_buttons_through_cuts_and_restarts(world):
    net = world(0, 40, 20)
    a, b = net.pair()
    played = []
    for _ in range(2):
        for seen_by in ([], [a, b]):
            net.run(2)
            net.cut(a, b, seen_by=seen_by)
            net.run(0.3)
            net.link(a, b)
        net.run(1)
        played.append([(tick.buttons[a.me][0], tick.buttons[b.me][0]) for tick in a.ticks])
        b.do(Command.Begin)
    matches = find_matches(capture_of(a, b))
    for match, ticks in zip(matches, played, strict=True):
        found = list(zip(match.players["in"].held, match.players["out"].held, strict=False))
        assert len(ticks) > 350 and found[: len(ticks)] == ticks


def test_a_capture_that_missed_the_start_has_no_match(world):
    net = world()
    a, b = net.pair()
    net.run(2.5)
    net.cut(a, b)
    net.run(0.1)
    net.link(a, b)
    net.run(3)
    assert find_matches(record for record in capture_of(a, b) if record.t > 1) == []
    assert find_matches(capture_of(a, b)[:1]) is None
