"""A .blit's time, buttons, screen, arithmetic and memory, and the OS around it."""

import math
import random
import struct
import sys
import zlib
from pathlib import Path

import pytest

from firmware_sim import Console, GameError
from firmware_sim.errors import ProgramQuitError
from support import PATIENCE, Log, SkippingClock, builds, until

BLUE, RED, YELLOW, BLACK = b"\0\0\xff", b"\xff\0\0", b"\xff\xff\0", b"\0\0\0"
NOW, RANDOM, EXIT, SET_MODE_FORMAT = 2, 3, 4, 34


def picture(console, path):
    """Return a function from x and y to the screenshot's colour there."""
    console.screenshot(path)
    png = path.read_bytes()
    assert struct.unpack_from(">2I", png, 16) == (128, 128)
    rows = zlib.decompress(png[png.index(b"IDAT") + 4 :])
    return lambda x, y: rows[385 * y + 1 + 3 * x :][:3]


def test_it_echoes_and_its_time_passes_only_in_advance(probe):
    game = probe()
    assert game.console.output == "hello" and game.ask("e", data=bytes(511)) == b"e" + bytes(511)
    began = game.number("C", NOW)
    for seconds in (0.29, 0.005, 0.005, 0.7):
        game.console.advance(seconds)
    assert game.number("U") == 100 and game.number("C", NOW) == began + 1000
    assert game.number("T") // 1000 == began + 1000  # The hardware timer.
    assert 3000 <= game.number("Z", 3000) - began - 1000 < 3010  # Waiting in a loop ends.
    assert game.number("J", 0) == 42  # Code in RAM runs.
    with pytest.raises(ValueError, match="not negative"):
        game.console.advance(-1)


def test_the_screen_has_the_consoles_modes(probe, tmp_path, caplog):
    game, path = probe(), tmp_path / "shot.png"
    at = picture(game.console, path)
    assert [at(15, 7), at(16, 7), at(15, 8), at(127, 127)] == [RED, BLUE, BLUE, BLUE]
    game.ask("M", 1)
    game.console.hold("a")
    game.console.advance(0.02)
    at = picture(game.console, path)
    assert [at(7, 3), at(8, 3), at(7, 4), at(127, 127)] == [YELLOW, BLUE, BLUE, BLUE]
    game.link.receive(PATIENCE)  # The button's report.
    scratch = game.number("A")
    for width, height, pixel_format, taken in [(0, 0, 2, 0), (128, 129, 4, 0), (64, 32, -1, 1)]:
        game.ask("W", scratch, 0, width, height, pixel_format)
        assert game.number("C", SET_MODE_FORMAT, 1, scratch) == taken
    assert caplog.text.count("no such screen mode") == 1
    game.console.advance(0.02)
    at = picture(game.console, path)
    assert [at(31, 48), at(32, 47), at(32, 48), at(96, 79)] == [BLACK, BLACK, YELLOW, BLACK]


def play(game):
    log = Log(game.link)
    for button in ("left", "right", "up", "down", "a", "b", "x", "y", "menu"):
        game.console.press(button)
    until(lambda: len(log.messages) == 9, game.link)
    return [struct.unpack("<3I", message) for message in log.messages]


def test_the_same_seed_and_presses_give_the_same_messages(probe):
    first, second = play(probe(seed=7)), play(probe(seed=7))
    assert first == second and len({number for _, _, number in first}) == 9
    assert [pressed for pressed, _, _ in first] == [1 << bit for bit in range(9)]


@pytest.mark.slow
def test_looking_at_a_game_does_not_change_its_time(probe, tmp_path):
    watched, alone = probe(seed=7), probe(seed=7)
    for game in (watched, alone):
        game.ask("Z", 35)  # This puts its clock ahead of the console's.
    watched.console.screenshot(tmp_path / "shot.png")
    assert watched.console.usage
    assert play(watched) == play(alone)


@pytest.mark.slow
def test_without_a_seed_or_with_another_they_differ(probe):
    assert len({probe(seed=seed).number("C", RANDOM) for seed in (None, None, 0, 1)}) == 4


@pytest.mark.slow
def test_advance_does_not_wait_for_a_pc_that_cannot_read_meanwhile(probe):
    game = probe()
    game.ask("N")
    game.console.advance(5)  # 200 KB, where a port holds about 20.
    log = Log(game.link)
    until(lambda: len(log.messages) == 500, game.link)
    assert not game.console.findings


def test_a_game_that_falls_behind_skips_frames_and_no_update(probe):
    clock = SkippingClock()
    clock.hold()
    game = probe(clock=clock)
    updates, frames = game.number("U"), game.number("V")
    clock.skip(0.405)  # As if one frame had taken this long.
    until(lambda: game.number("U") == updates + 40)
    assert 1 <= game.number("V") - frames <= 2


def flushed(value, smallest=sys.float_info.min):
    return math.copysign(0, value) if abs(value) < smallest else value


def doubles():
    chance = random.Random(24)
    special = [0.0, -0.0, 1.5, -2.5, math.inf, -math.inf, math.nan, 1e308, 3e-308, 5e-324, 2.0**31]
    yield from ((x, y) for x in special for y in special)
    for _ in range(100):
        yield struct.unpack("<2d", chance.randbytes(16))
        yield chance.uniform(-5e9, 5e9), chance.uniform(-10, 10)


def test_doubles_agree_with_pythons(probe):
    numpy = pytest.importorskip("numpy")  # Whose division by zero and roots follow IEEE 754.
    game = probe()
    for given in doubles():
        data = struct.pack("<2d", *given)
        *reals, half, order, greater, single, signed, unsigned, rounded = struct.unpack(
            "<7d2IfiIi", game.ask("D", data=data)
        )
        x, y = (numpy.float64(flushed(value)) for value in given)
        with numpy.errstate(all="ignore"):
            expected = [x + y, x - y, x * y, x / y, numpy.sqrt(x), *struct.unpack_from("<i", data)]
            expected = [*map(flushed, expected), flushed(numpy.float32(x), 2.0**-126)]
        assert [float(each).hex() for each in expected] == [each.hex() for each in (*reals, single)]
        assert order >> 28 == (0 if x < y else 6 if x == y else 2 if x > y else 1)
        assert greater == (x > y)
        if 1e-300 < abs(expected[2]) < math.inf:
            assert half == expected[2] / 2
        if not math.isnan(x):
            clamped = min(max(float(x), -(2**31)), 2**31 - 1)
            assert (signed, rounded) == (int(clamped), round(clamped))
            assert unsigned == int(min(max(x, 0), 2**32 - 1))


def test_usage_is_the_peak_and_outlasts_the_console(probe):
    game = probe()
    assert game.console.usage.heap == 0 and 0 < game.console.usage.stack < 1000
    game.ask("H", 100_000)
    game.ask("S", 9)
    game.console.stop()
    assert 100_000 <= game.console.usage.heap < 100_100
    assert 10_000 <= game.console.usage.stack < 11_000


def test_the_menu_stops_updates_but_not_messages_and_they_are_made_up_for(probe):
    game = probe()
    game.console.menu(True)
    game.console.advance(2)
    assert game.number("U") == 0
    game.console.menu(False)
    game.console.advance(0.01)
    assert game.number("U") == 201


@pytest.mark.slow
def test_making_up_for_a_long_stay_in_the_menu_is_not_taken_for_a_flood(probe):
    game = probe()
    game.ask("N")
    game.console.menu(True)
    game.console.advance(100)
    game.console.menu(False)
    game.console.advance(0.01)  # 10,001 updates, each with a message of 400 bytes.
    assert game.console.error is None


def test_the_next_game_inherits_the_connection_unless_on_quit_ends_it(probe):
    game = probe()
    sim, link = game.console, game.link
    sim.advance(1)
    sim.quit()
    link.send(b"to nobody")
    link.flush(PATIENCE)
    sim.advance(0.1)
    assert sim.connected and sim.received == []
    sim.launch()
    assert game.number("U") == 0 and link.stats.connections == 1
    game.ask("Q")
    sim.quit()
    assert link.receive(PATIENCE) == b"bye\0"
    until(lambda: not link.connected, link)
    assert not sim.connected and sim.error is None


@pytest.mark.slow
def test_a_game_that_exits_has_quit_and_can_be_launched_again(probe):
    game = probe()
    game.crash("C", EXIT, 0)
    assert isinstance(game.console.error, ProgramQuitError)
    game.console.launch()
    assert game.console.error is None and game.number("U") == 0


@pytest.mark.slow
def test_on_the_real_clock_a_press_is_always_seen(probe):
    game = probe(clock="real")
    for _ in range(5):
        game.console.press("b", 0)
        assert struct.unpack("<3I", game.link.receive(PATIENCE))[0] == 32
    with pytest.raises(ValueError, match="manual"):
        game.console.advance(1)


@pytest.mark.slow
def test_the_oldest_api_runs(blit, probe, tmp_path):
    source = Path(__file__).with_name("probe.cpp")
    old = tmp_path / "old.cpp"
    old.write_text(f'namespace blit {{ extern void (*on_quit)(); }}\n#include "{source}"\n')
    game = probe(builds.blit(tmp_path / "old.blit", "-DBLIT_API_VERSION_MINOR=2", old))
    game.ask("Q")
    game.console.quit()  # Its SDK has no on_quit to pass on.
    assert game.console.connected


def test_an_option_that_the_kind_of_game_has_no_use_for_is_refused(blit):
    with pytest.raises(ValueError, match="arguments are for a desktop build"):
        Console(blit, args=["--fast"])
    with pytest.raises(ValueError, match=r"a seed is for a \.blit"):
        Console("echo", seed=1)
    with pytest.raises(ValueError, match="manual clock is for"):
        Console(sys.executable, clock="manual")
    with pytest.raises(ValueError, match="clock is"):
        Console(blit, clock="fast")
    with pytest.raises(GameError, match="not running"):
        Console(blit, clock="manual").advance(1)
