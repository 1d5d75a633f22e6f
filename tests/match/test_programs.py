"""Whole programs: the console's binary, ``vgc replay``, and the guide's game."""

import re
import subprocess
import sys

import pytest

from firmware_sim import Console
from support import ROOT, Log, builds, free_port, needs_pty, until
from support.match.emulated import build_blit, play_through_cuts
from support.match.rig import HERE, INCLUDES, Command, Fault, capture_of
from vgc_multiplayer import Link
from vgc_multiplayer.match.protocol import Buttons, Hello, parse

pytestmark = pytest.mark.slow

GUIDE = (ROOT / "docs" / "guide" / "two-players.md").read_text("utf-8")


def desktop_build(path, *arguments):
    builds.for_computer(path, *INCLUDES, "-ffp-contract=off", *arguments, builds.SDK / "sdk.cpp")


@pytest.fixture
def blit(compiled):
    pytest.importorskip("unicorn")
    if not builds.has(builds.ARM):
        pytest.skip(f"needs {builds.ARM}")
    return lambda fused: compiled(f"{fused}.blit", lambda path: build_blit(path, fused=fused))


@pytest.fixture
def game(compiled, program):
    """A desktop build that goes wrong in tick 500. ``program`` moves the SDK's port."""
    return compiled("game", lambda path: desktop_build(path, "-DNUDGE_AT=500", HERE / "game.cpp"))


@pytest.fixture
def record(world, tmp_path):
    """Write a capture of one match for each of these lengths, with a cut in each."""

    def record(*seconds, keep=lambda record: True, nudge=None, last=None, **options):
        net = world(0, 20, 5)
        a, b = net.pair(options, options)
        if nudge:
            b.fail(Fault.Nudge, nudge)
        if last:
            a.fail(Fault.EndInPlay, last)
        for length in seconds:
            net.run(length / 2)
            net.cut(a, b)
            net.run(0.05)
            net.link(a, b)
            net.run(length / 2)
            b.do(Command.Begin)
        lines = [each.to_json() for each in capture_of(a, b) if keep(each)]
        (path := tmp_path / "match.jsonl").write_text("\n".join(lines))
        return path

    return record


@pytest.fixture
def replay(spawn_on_port):
    def replay(*words):
        command = spawn_on_port("replay", *words, "--timeout", "30")
        return command.wait(), command.out() + command.err()

    return replay


def test_the_consoles_binary_stays_in_step_with_a_native_build_through_cuts(world, blit):
    native, cuts = play_through_cuts(world(), blit(fused=False), 5000, 5)
    assert (native.status, cuts) == ("", 5) and len(native.ticks) >= 5000


@needs_pty
def test_two_consoles_with_one_seed_and_the_manual_clock_play(blit, stack):
    game = blit(fused=False)
    consoles = [stack.enter_context(Console(game, clock="manual", seed=1)) for _ in range(2)]
    links = [stack.enter_context(Link(console.endpoint)) for console in consoles]
    sent = [], []
    for link, messages in zip(links, sent, strict=True):
        link.message_received = messages.append
    until(lambda: all(link.connected for link in links), *links)
    forwarded = [0, 0]

    def are_playing():
        for console in consoles:
            console.advance(0.1)
        for link in links:
            link.poll(0.01)
        for side in (0, 1):
            for data in sent[side][forwarded[side] :]:
                links[1 - side].send(data)
            forwarded[side] = len(sent[side])
        return all(isinstance(parse(each[-1]), Buttons) for each in sent if each) and all(sent)

    until(are_playing)
    first, second = ([m.nonce for m in map(parse, each) if isinstance(m, Hello)] for each in sent)
    assert first[0] == second[0] and first[-1] != second[-1]


def test_it_does_not_if_fused_arithmetic_is_allowed(world, blit):
    native, _ = play_through_cuts(world(), blit(fused=True), 5000, 5)
    assert re.fullmatch(r"Desync at \d+: [xy]", native.status)


@pytest.mark.parametrize(
    ("fused", "status", "words"), [(False, 0, "agree with the capture"), (True, 1, "first differ")]
)
def test_a_match_of_two_desktops_is_checked_on_the_console(
    record, replay, blit, fused, status, words
):
    result, output = replay(record(6), blit(fused), "--check")
    assert result == status and words in output


@pytest.mark.parametrize("side", ["in", "out"])
def test_each_match_of_a_capture_is_played_and_checked(record, replay, game, side):
    status, output = replay(record(2, 3), game, "--check", "--side", side)
    assert status == 0, output
    agreed = [int(count) for count in re.findall(r"the checks of the first (\d+) agree", output)]
    assert len(agreed) == 2 and 100 < agreed[0] < agreed[1] < 300


def test_a_game_may_begin_its_own_rematch_where_the_recorded_one_ended(
    record, replay, compiled, program
):
    flag = "-DREMATCH_AT=160"
    game = compiled("rematch", lambda path: desktop_build(path, flag, HERE / "game.cpp"))
    status, output = replay(record(2, 2), game, "--check")
    assert status == 0 and output.count("agree with the capture") == 2, output
    status, output = replay(record(4), game, "--check")
    assert status == 1 and "the game ended the match near tick 1" in output


def test_the_first_ticks_that_differ_are_given(record, replay, game):
    capture, words = record(7), "first differ from the capture's in ticks 496 to 511"
    status, output = replay(capture, game, "--check")
    assert status == 1 and words in output
    assert "sinf()" in output and "two-players.md" in output and "with vgc pair" in output
    status, output = replay(capture, game, "--speed", "20")
    assert status == 0 and words in output


@pytest.mark.parametrize(
    ("last", "side", "status", "words"),
    [
        (500, "in", 0, "the checks of the first 500 agree"),
        (501, "in", 1, "to 500, 4."),
        (501, "out", 1, "to 500, 4."),
    ],
)
def test_a_match_is_checked_up_to_its_goodbye(record, replay, game, last, side, status, words):
    result, output = replay(record(6, last=last), game, "--check", "--side", side)
    assert result == status and words in output


def test_a_recorded_desync_is_blamed_on_a_side(record, replay, game):
    status, output = replay(record(3, nudge=40), game, "--check", "--side", "in")
    assert status == 1 and "ticks 32 to 47" in output and "agrees with the 'in' side" in output
    assert "the value checked as 'y' first differed at tick 40" in output


@pytest.mark.parametrize(
    ("options", "seconds", "words"),
    [
        ({"version": 2}, 2, "of 'balls' version 2, and this game is 'balls' version 1"),
        ({"keep": lambda record: record.t > 0.5}, 2, "record from before the players meet"),
        ({}, 0.3, "nothing to compare"),
    ],
)
def test_a_capture_that_cannot_be_checked_says_why(record, replay, game, options, seconds, words):
    status, output = replay(record(seconds, **options), game, "--check")
    assert status == 1 and words in output


def test_a_program_that_crashes_is_reported(record, replay, program, tmp_path):
    (script := tmp_path / "game").write_text("#!/bin/sh\necho no assets\nexit 3\n")
    script.chmod(0o755)
    status, output = replay(record(1), script, "--check")
    assert status == 1 and "exited with status 3" in output and "no assets" in output


@pytest.fixture
def wrong(compiled, program):
    """A desktop build that goes wrong in tick 20."""
    return compiled("wrong", lambda path: desktop_build(path, "-DNUDGE_AT=20", HERE / "game.cpp"))


@pytest.mark.parametrize("flags", [[], ["--show"]])
def test_pair_stops_at_a_desync_and_prints_buttons_only_if_asked(game, wrong, spawn_on_port, flags):
    pair = spawn_on_port("pair", game, wrong, "--headless", "--timeout", "60", *flags)
    assert pair.wait() == 1
    assert "the value checked as 'food' first differed at tick 20" in pair.err()
    assert "rand()" in pair.err() and "MatchHello" in pair.out()
    assert ("MatchButtons" in pair.out()) == bool(flags)


def test_a_bridge_says_a_desync_and_carries_on(world, spawn, link):
    net = world()
    players = net.pair()
    players[0].fail(Fault.Nudge, 20)
    net.run(1.5)
    ports = free_port(), free_port()
    bridge = spawn("bridge", *(f"listen:127.0.0.1:{port}" for port in ports))
    ends = {
        side: link(f"connect:127.0.0.1:{port}")
        for side, port in zip(("in", "out"), ports, strict=True)
    }
    until(lambda: all(end.connected for end in ends.values()), *ends.values())
    for each in capture_of(*players):
        ends[each.direction].send(each.data)
    until(lambda: "two-players.md" in bridge.err(), *ends.values())
    assert bridge.err().count("the value checked as 'y' first differed at tick 20") == 1
    log = Log(ends["out"])
    ends["in"].send(b"after")
    until(lambda: b"after" in log.messages, *ends.values())


def test_a_desync_fails_a_users_test_unless_it_is_expected(game, wrong, port, pytester):
    pytester.makepyfile(f"""
        from firmware_sim.programs.desktop import listener
        listener.PORT = {port}
        GAMES = {str(game)!r}, {str(wrong)!r}

        def wait_for_it(traffic):
            traffic.wait_until(lambda: sum(m.type == "MatchDesync" for m in traffic) > 1, 60)

        def test_waiting(vgc_desktop_pair):
            vgc_desktop_pair(*GAMES, timeout=60).traffic.wait_until(lambda: False, 60)

        def test_expected(vgc_desktop_pair):
            wait_for_it(vgc_desktop_pair(*GAMES, timeout=60, expect_desync=True).traffic)

        def test_expected_in_vain(vgc_desktop_pair):
            vgc_desktop_pair(GAMES[0], timeout=None, expect_desync=True)
    """)
    result = pytester.runpytest_subprocess("-p", "no:hypothesispytest")
    result.assert_outcomes(passed=1, failed=2)
    result.stdout.fnmatch_lines(["E*'food' first differed at tick 20*", "E*and there was none"])


@needs_pty
def test_the_references_two_consoles_run_on_the_manual_clock(blit, tmp_path, monkeypatch):
    page = (ROOT / "docs" / "reference" / "emulator.md").read_text("utf-8")
    code = re.search(r"### Two consoles.*?```python\n(.*?)```", page, re.S)[1]
    monkeypatch.chdir(tmp_path)
    exec(code.replace('"game.blit"', repr(str(blit(fused=False)))), names := {})
    for console in (names["a"], names["b"]):
        assert any(isinstance(parse(data), Buttons) for data in console.received)


def test_the_guides_game_builds_before_and_after_and_passes_its_test(blit, program, port, tmp_path):
    diff, test = (re.search(rf"```{kind}\n(.*?)```", GUIDE, re.S)[1] for kind in ("diff", "python"))
    (tmp_path / "build").mkdir()
    for dropped in "+-":
        lines = [line[1:] for line in diff.splitlines(True) if not line.startswith(dropped)]
        (tmp_path / "game.cpp").write_text("".join(lines))
        desktop_build(tmp_path / "build" / "game", tmp_path / "game.cpp")
    (tmp_path / "build-blit").mkdir()
    flag = "-std=c++20"  # In which std::string needs nothing from a library.
    builds.blit(tmp_path / "build-blit" / "game.blit", flag, *INCLUDES, tmp_path / "game.cpp")
    (tmp_path / "test_game.py").write_text(test.replace("play(30)", "play(1)"))
    (tmp_path / "conftest.py").write_text(
        f"from firmware_sim.programs.desktop import listener\nlistener.PORT = {port}\n"
    )
    done = subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path, capture_output=True)
    assert b"1 passed" in done.stdout, done.stdout.decode()
