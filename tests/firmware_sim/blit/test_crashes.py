"""What is said of a .blit that goes wrong, or of a file that is not one."""

import random
import shutil
import struct
import zlib

import psutil
import pytest

from firmware_sim import Console, GameError
from support import builds, until

DEBUG, ERASE_GAME, SEND_MESSAGE, GET_METADATA, SET_FRAMEBUFFER = 5, 25, 30, 33, 43


@pytest.mark.slow
def test_a_bad_address_is_named_with_its_function_and_line(probe, line_of):
    error = probe().crash("P", 0)
    assert "probe.blit wrote to the bad address 0x00000000 (a null pointer?)" in error
    assert f"in poke ({line_of('poke')})" in error
    assert f"called from obey ({line_of('the call of poke')})" in error


@pytest.mark.slow
@pytest.mark.parametrize(
    ("order", "said", "where"),
    [
        (("P", 0x10400000), "constants are in flash", "in poke"),
        (("P", 0x20080000), "wrote to the bad address 0x20080000", "in poke"),
        (("P", 0x400B0000), "wrote to the bad address 0x400b0000", "in poke"),
        (("J", 0x30000001), "jumped to the bad address 0x30000000", "in obey"),
        (("J", 0xFFFFFFF9), "jumped to the bad address", ""),
        (("S", 40), "overflowed its stack of 32 KB", "in descend (probe.cpp"),
        (("H", 450_000), "its heap is exhausted", "called from hoard (probe.cpp"),
        (("F",), "a loop that never returns", "in spin (probe.cpp"),
        (("C", DEBUG, 0), "passed the console a bad address", "obey"),
        (("C", SEND_MESSAGE, 0x2007FFFF, 2), "passed the console a bad address", "obey"),
        (("C", GET_METADATA, 0x10400000), "passed the console a bad address", "obey"),
        (("C", SET_FRAMEBUFFER, 0x20010000, -1), "passed the console a bad address", "obey"),
        (("C", ERASE_GAME, 0), "erase_game()", "obey"),
    ],
)
def test_each_way_of_going_wrong_is_reported_as_that(probe, tmp_path, order, said, where):
    game = probe()
    error = game.crash(*order)
    assert said in error and where in error, error
    game.console.screenshot(tmp_path / "last.png")
    assert game.console.usage.stack
    game.console.reboot()
    assert game.console.error is None


@pytest.mark.slow
def test_the_sandbox_has_less_stack_and_no_timer(probe):
    assert probe().number("S", 28) == 28
    assert "overflowed its stack of 24 KB" in probe(sandbox=True).crash("S", 28)
    assert "which the sandbox forbids" in probe(sandbox=True).crash("T")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "said"),
    [
        (None, "put the build's game.elf beside it"),
        (lambda elf: elf[:3000], "game.elf cannot be read"),
        (lambda elf: elf.replace(b"hello\n", b"howdy\n"), "game.elf is of another build"),
    ],
)
def test_without_its_own_elf_the_cause_is_still_given(blit, probe, tmp_path, change, said):
    shutil.copy(blit, tmp_path / "game.blit")
    if change:
        (tmp_path / "game.elf").write_bytes(change(blit.with_suffix(".elf").read_bytes()))
    error = probe(tmp_path / "game.blit").crash("H", 450_000)
    assert "heap is exhausted" in error and "at 0x104" in error and said in error


@pytest.mark.slow
def test_if_the_emulator_dies_only_the_game_does(probe):
    others = set(psutil.Process().children())
    game = probe()
    [worker] = set(psutil.Process().children()) - others
    worker.kill()
    game.console.advance(0.01)
    assert "crashed the emulator" in str(game.console.error)
    game.console.launch()
    assert game.number("U") == 0


@pytest.mark.slow
def test_a_flood_of_messages_stops_the_game(probe):
    assert "wrote over 4 MiB in one call" in probe().crash("G")


@pytest.mark.slow
def test_a_game_that_falls_further_behind_with_each_update_is_stopped(probe):
    game = probe()
    game.ask("Y", 1000)  # Each update then waits for as long as a hundred more should take.
    game.console.advance(0.1)
    assert "a loop that never returns" in str(game.console.error)


@pytest.mark.slow
def test_the_coprocessors_instructions_cannot_fill_this_computers_memory(blit, probe, tmp_path):
    image = blit.read_bytes()
    step, return_ = struct.pack("<2H", 0xEE00, 0x0401), struct.pack("<H", 0x4770)
    longer = image + step * 50_000 + return_
    (tmp_path / "a.blit").write_bytes(patched(16, "<I", len(longer))(longer))
    others = set(psutil.Process().children())
    game = probe(tmp_path / "a.blit")
    [worker] = set(psutil.Process().children()) - others
    before = worker.memory_info().rss
    for skipped in range(10):
        assert game.number("J", 0x10400001 + len(image) + len(step) * skipped) == 21
    assert worker.memory_info().rss - before < 80 << 20


@pytest.mark.slow
def test_a_console_whose_game_never_returns_can_be_stopped(probe):
    others = set(psutil.Process().children())
    game = probe(clock="real")
    [worker] = set(psutil.Process().children()) - others
    game.order("F")
    until(lambda: sum(worker.cpu_times()[:2]) > 1, game.link)
    game.console.stop()
    assert not worker.is_running() and game.console.port is None


@pytest.mark.slow
def test_random_code_ends_in_an_error_or_runs(blit, tmp_path):
    chance, image = random.Random(24), blit.read_bytes()
    start = struct.unpack_from("<I", image, 12)[0] - 0x10400001
    for _ in range(10):
        (tmp_path / "noise.blit").write_bytes(image[:start] + chance.randbytes(len(image) - start))
        with pytest.raises(GameError, match=r"noise\.blit \w+"):
            Console(tmp_path / "noise.blit").start()


def patched(offset, form, *values):
    new = struct.pack(form, *values)
    return lambda image: image[:offset] + new + image[offset + len(new) :]


def with_metadata(image, checksum=0, length=208):
    return image + struct.pack("<8sHI16x25s129s17s17s", b"BLITMETA", length, checksum, *[b"x"] * 4)


@pytest.mark.parametrize(
    ("name", "change", "said"),
    [
        ("a.blit", lambda image: b"", "is damaged: it does not begin"),
        ("a.blit", lambda image: b"<html>Not found</html>" * 9, "download it again"),
        ("a.blit", lambda image: image[:1000], "is damaged: it has 1,000 of its"),
        ("a.blit", lambda image: image + bytes(4 << 20), "4 MB of flash"),
        ("a.blit", lambda image: image + b"BLITMETA", "metadata is cut short"),
        ("a.blit", lambda image: image + b"BLITM", "metadata is cut short"),
        ("a.blit", lambda image: with_metadata(image, length=209), "metadata is cut short"),
        ("a.blit", lambda image: image.replace(b"hello\n", b"hello\r\n"), "does not end where"),
        ("a.blit", lambda image: with_metadata(image + b"?"), "does not end where its header"),
        ("a.blit", lambda image: with_metadata(image, zlib.crc32(image) ^ 1), "checksum is wrong"),
        ("a.blit", patched(12, "<I", 0x20000001), "points at no code"),
        ("a.blit", patched(28, "<I", 0x10000000), "loaded at 0x10000000"),
        ("a.blit", patched(20, "B", 2), "for the RP2040, .* preset vgc-blit"),
        ("a.blit", patched(20, "B", 1), "STM32"),
        ("a.blit", lambda image: b"RELO" + image, "STM32"),
        ("a.blit", patched(24, "<2H", 0, 7), r"newer API 0\.7, .* update vgc-multiplayer"),
        ("a.blit", patched(24, "<2H", 1, 0), r"newer API 1\.0"),
        ("a.blit", patched(24, "<2H", 0, 1), "with a newer SDK"),
        ("A.BLIT", lambda image: b"UF2\n" + bytes(508), r"is a \.uf2, .* preset vgc-blit"),
        ("download", patched(20, "B", 2), "RP2040"),
    ],
)
def test_a_file_that_the_console_would_not_run_is_refused(blit, tmp_path, name, change, said):
    (tmp_path / name).write_bytes(change(blit.read_bytes()))
    with pytest.raises(GameError, match=said):
        Console(tmp_path / name)


def test_the_consoles_elf_and_a_missing_file_are_refused(blit, tmp_path):
    with pytest.raises(GameError, match=r"give the \.blit that was built beside it"):
        Console(blit.with_suffix(".elf"))
    with pytest.raises(GameError, match="there is no program"):
        Console(tmp_path / "missing.blit")


@pytest.mark.slow
def test_an_exception_from_the_library_is_named(blit, tmp_path):
    (source := tmp_path / "thrower.cpp").write_text("""
        #include <vector>
        #include "32blit.hpp"
        std::vector<int> rocks;
        volatile size_t count = SIZE_MAX;
        void init() { rocks.reserve(count); }
        void update(uint32_t) {}
        void render(uint32_t) {}
    """)
    with pytest.raises(GameError, match=r"a C\+\+ exception, std::length_error"):
        Console(builds.blit(tmp_path / "thrower.blit", source)).start()
