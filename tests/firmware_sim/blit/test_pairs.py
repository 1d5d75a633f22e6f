"""A .blit in the commands and the fixtures, against another or against a desktop build."""

import signal
import socket
import struct
import time

import pytest

from firmware_sim.testing.desktop_pair import PairRunner
from support import PATIENCE, builds, until
from support.stand_in import HEADER

# Each is the stand-in desktop build's counterpart: it says what it is told at each connection.
GREETER = """
#include "32blit.hpp"
#include "stand_in.hpp"
using namespace blit;
void init() { enable_multiplayer(), debugf("booted\\n"); }
void render(uint32_t) {}
void update(uint32_t) {
  static bool was;
  static Score score;
  if (is_multiplayer_connected() && !was) {
    score.kind = 1, score.points = -9;
    send_message(reinterpret_cast<uint8_t *>(&score), sizeof score);
    debugf("drew %lu\\n", blit::random());
  }
  if (was && !is_multiplayer_connected()) debugf("alone\\n");
  was = is_multiplayer_connected();
  if (buttons.pressed & A) send_message(reinterpret_cast<const uint8_t *>("A"), 1);
  if (buttons.pressed & B) __builtin_trap();
}
"""


@pytest.fixture
def greeter(blit, once):
    def build(path):
        path.with_suffix(".cpp").write_text(GREETER)
        builds.blit(path, f"-I{HEADER.parent}", path.with_suffix(".cpp"))

    return once("greeter.blit", build)


@pytest.mark.slow
def test_two_play_through_lag_and_a_cut_with_the_sdks_port_taken(
    greeter, vgc_desktop_pair, port, monkeypatch
):
    monkeypatch.setattr("firmware_sim.programs.desktop.listener.PORT", port)
    with socket.create_server(("127.0.0.1", port)), socket.socket(type=socket.SOCK_DGRAM) as lock:
        lock.bind(("127.0.0.1", port))
        a, b, traffic = vgc_desktop_pair(greeter, types=HEADER, delay=100, jitter=10, seed=1)
    traffic.wait_until(lambda: a.console.received and b.console.received, PATIENCE)
    assert [sent.fields["points"] for sent in traffic] == [-9, -9] and a.output != b.output
    began = time.perf_counter()
    a.console.hold("a")
    traffic.wait_until(lambda: b.console.received[-1] == b"A", PATIENCE)
    assert time.perf_counter() - began >= 0.09
    traffic.cut(60)
    traffic.wait_until(lambda: "alone" in a.output and "alone" in b.output, PATIENCE)
    assert not (a.console.connected or b.console.connected)
    traffic.cut(0)
    traffic.wait_until(lambda: len(traffic) == 5, PATIENCE)


@pytest.mark.slow
def test_against_a_desktop_build_the_user_chooses_whether_to_convert(
    greeter, program, vgc_desktop_pair
):
    with pytest.raises(ValueError, match="lay out Score differently"):
        vgc_desktop_pair(greeter, program, types=HEADER)
    a, b, traffic = vgc_desktop_pair(
        greeter, program, types=HEADER, convert=True, args=["--say", "x"]
    )
    traffic.wait_until(
        lambda: traffic.from_a and "points -9" in b.output and a.console.received, PATIENCE
    )
    assert traffic.from_a[0].data == struct.pack("<B3xi", 1, -9)
    traffic.cut(0.1)
    traffic.wait_until(lambda: b.output.count("points -9") == 2, PATIENCE)


@pytest.mark.slow
def test_a_message_that_cannot_be_converted_fails_the_test(greeter, program, tmp_path):
    (types := tmp_path / "unsigned.py").write_text(
        "from vgc_multiplayer.messages import Message, i32, u8, u64\n"
        "class Score(Message):\n    kind: u8\n    points: i32\n"
        "class ScoreOnDesktop(Message):\n    kind: u8\n    points: u64\n"
        "CONSOLE, DESKTOP = [Score], [ScoreOnDesktop]\n"
    )
    with (
        pytest.raises(AssertionError, match=r"Score\.points: -9 does not fit"),
        PairRunner(greeter, program, types=types, convert=True) as (_, b, traffic),
    ):
        traffic.wait_until(lambda: "points" in b.output, PATIENCE)


@pytest.mark.slow
def test_a_press_waits_for_a_crash_that_is_slow_to_explain(greeter, console, monkeypatch):
    monkeypatch.setattr("firmware_sim.console._GAME_TIMEOUT", 0.001)  # As on a busy computer.
    sim = console(greeter)
    sim.press("b", 0)
    assert "in update (greeter.cpp:18)" in str(sim.error)


@pytest.mark.slow
def test_a_crash_fails_a_users_test_with_its_line(greeter, pytester):
    pytester.makepyfile(f"""
        import pytest
        GAME = {str(greeter)!r}

        @pytest.mark.vgc_console(GAME, clock="manual", seed=1)
        def test_console(vgc_console):
            link = vgc_console.link()
            vgc_console.press("a")
            assert len(link.receive(20)) == 8
            link.expect(b"A")

        def test_game(vgc_desktop_game, tmp_path):
            game = vgc_desktop_game(GAME)
            assert len(game.link.receive(20)) == 8
            game.screenshot(tmp_path / "a.png")

        @pytest.mark.vgc_console(GAME, clock="manual")
        def test_console_crashes(vgc_console):
            vgc_console.press("b")

        def test_game_crashes(vgc_desktop_game):
            vgc_desktop_game(GAME).press("b")

        def test_pair_crashes(vgc_desktop_pair):
            vgc_desktop_pair(GAME).b.press("b")
    """)
    result = pytester.runpytest_subprocess("-p", "no:hypothesispytest")
    result.assert_outcomes(passed=2, failed=3)
    result.stdout.fnmatch_lines(["*in update (greeter.cpp:18)*"] * 3)


@pytest.mark.slow
@pytest.mark.parametrize("window", [False, True])
def test_sim_runs_one_and_prints_its_peaks(blit, spawn, link, monkeypatch, tmp_path, window):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    path = tmp_path / "console"  # Once the simulator ends, its pty's number may be another test's.
    sim = spawn("sim", blit, "--seed", "1", "--link", path, *([] if window else ["--headless"]))
    sim.first_line()
    pc = link(f"usb:{path}")
    until(lambda: pc.connected, pc)
    pc.send(b"echo")
    assert pc.receive(PATIENCE) == b"echo"
    pc.send(b"P" + bytes(4))
    until(sim.ended, pc)
    assert sim.returncode == 1 and "in poke (probe.cpp:" in sim.err()
    assert "peak memory: 0 bytes of heap" in sim.err()


@pytest.mark.slow
@pytest.mark.parametrize("flags", [["--headless"], [], ["--gui", "--show"]])
def test_pair_plays_two(greeter, spawn, monkeypatch, flags):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    pair = spawn("pair", greeter, "--types", HEADER, *flags)
    until(
        lambda: (pair.out().count("points=-9") >= 2 and "B: drew" in pair.out()) or pair.ended(),
        timeout=3 * PATIENCE,  # Three Pythons start, one after another.
    )
    pair.send_signal(signal.SIGTERM)
    assert pair.wait(PATIENCE) == 0 and "B: peak memory" in pair.err(), pair.err()
    assert [pair.out().count(line) for line in ("A: booted", "B: booted", "B: drew")] == [1, 1, 1]
    assert pair.out().count("points=-9") == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        (["--types", HEADER], 2, "Add --convert"),
        (["--types", HEADER, "--convert"], 0, "B: points -9"),
        (["--types", HEADER, "--no-convert"], 0, "points=-9"),
        (["--max-message", "2", "--", "--say", "long"], 0, "raise --max-message"),
    ],
)
def test_pair_with_a_desktop_build_has_a_bridges_rules(
    greeter, program, spawn_on_port, words, status, said
):
    pair = spawn_on_port("pair", greeter, program, "--headless", *words)
    until(lambda: said in pair.out() + pair.err() or pair.ended())
    if not status:
        pair.send_signal(signal.SIGTERM)
    assert pair.wait(PATIENCE) == status and said in pair.out() + pair.err()
