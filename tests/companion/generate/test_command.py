"""``vgc cpp``: what it writes, what it keeps and what it refuses."""

import os
import re
import subprocess
import sys
import zipfile

import pytest
from click.testing import CliRunner

from companion.cli import vgc
from companion.generate.names import Scope
from support import ROOT, builds, run_vgc

COINS = ROOT / "docs" / "examples" / "coins.py"
GAME = """
from enum import Enum
from typing import Annotated
from vgc_multiplayer.messages import *
from vgc_multiplayer.netcode import Rules

class Input(Message):
    fire: bool

class Mood(Enum):
    GOOD = "good"

class State(Message):
    {fields}

nothing = lambda *arguments: None
RULES = Rules(name={name!r}, state=State, input=Input, start=nothing, move=nothing, step=nothing)
"""


def run(*words):
    return CliRunner().invoke(vgc, ["cpp", *map(str, words)])


@pytest.fixture
def game(tmp_path):
    def game(fields="x: u8", name="mine"):
        path = tmp_path / "rules.py"
        path.write_text(GAME.format(fields=fields, name=name), "utf-8")
        return path

    return game


def test_it_writes_three_files_and_never_replaces_main(tmp_path):
    out = tmp_path / "new" / "src"
    assert run(COINS, out).output.split()[::2] == ["wrote"] * 3
    assert sorted(path.name for path in out.iterdir()) == ["coins.hpp", "main.cpp", "vgc_guest.hpp"]
    program = (out / "main.cpp").read_text()
    assert "input.dx = int8_t(pressed(Button::DPAD_RIGHT) - pressed(Button::DPAD_LEFT));" in program
    assert "dot(float(state.coin.x), float(state.coin.y));" in program

    header = (out / "coins.hpp").read_text()
    (out / "coins.hpp").write_text(header + "// An edit.")
    (out / "main.cpp").write_text("")
    guest = out / "vgc_guest.hpp"
    guest.write_text(guest.read_text(), "utf-8-sig", newline="\r\n")
    assert run(COINS, out).output.split()[::2] == ["unchanged", "wrote", "kept"]
    assert ((out / "coins.hpp").read_text(), (out / "main.cpp").read_text()) == (header, "")


@pytest.mark.slow
def test_a_wheel_writes_the_same_files(tmp_path):
    pip = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", tmp_path]
    subprocess.run([*pip, ROOT], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(installed := tmp_path / "installed")
    with (installed / "companion/generate/netcode/guest.hpp").open("a") as file:
        file.write(mark := "// From the wheel.\n")
    environment = {**os.environ, "PYTHONPATH": str(installed)}
    assert run_vgc("cpp", "pong", "theirs", cwd=tmp_path, env=environment).returncode == 0
    run("pong", tmp_path / "ours")
    for name, more in (
        ("main.cpp", ""),
        ("pong.hpp", ""),
        ("vgc_guest.hpp", mark),
    ):
        ours, theirs = ((tmp_path / side / name).read_text() for side in ("ours", "theirs"))
        assert theirs == ours + more


def test_a_header_of_the_makers_own_is_not_replaced(game, tmp_path):
    (tmp_path / "game.hpp").write_text("// Mine.")
    result = run(game(name="game"), tmp_path)
    assert result.exit_code == 1 and "game.hpp was not written by vgc cpp" in result.output
    assert [path.read_text() for path in tmp_path.glob("*.?pp")] == ["// Mine."]


@pytest.mark.parametrize(
    ("fields", "cure"),
    [
        ("shots: list[Input]", "State.shots .* Annotated.list.Input., Max.n."),
        ("title: str", "State.title .* Annotated.str, Size.n."),
        ("blob: bytes", "State.blob .* Annotated.bytes, Size.n."),
        ("a: f64; b: Annotated[list[f64], Max(2)]", "State.a .* f32\nState.b .* f32"),
        ("mood: Annotated[Mood, u8]", "State.mood .* number them"),
        ("tiles: Annotated[list[u32], Max(5000)]", "20,004 bytes.* lower a Max"),
        ("n: Annotated[u8, Measure(0, 1)]; a: Annotated[bytes, Size(4)]", "State.a .* Max.n."),
    ],
)
def test_what_a_console_cannot_hold_is_refused_with_the_cure(game, tmp_path, fields, cure):
    result = run(game(fields), tmp_path / "out")
    assert result.exit_code == 1 and re.search(cure, result.output)
    assert not (tmp_path / "out").exists()


def test_a_missing_game_and_a_folder_that_is_a_file_are_named(tmp_path):
    assert "there is no game 'nothing.py'" in run("nothing.py", tmp_path).output
    assert "is a file" in run("pong", COINS).output


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("../up", "up.hpp"),
        ("32blit", "n32blit.hpp"),
        ("vgc_guest", "vgc_guest_.hpp"),
        ("CON", "con_.hpp"),
        ("union", "union_.hpp"),
        ("蛇", "u86c7.hpp"),
        ('"$?', "n.hpp"),
    ],
)
def test_any_games_name_gives_a_plain_file_inside_the_folder(game, tmp_path, name, header):
    assert run(game(name=name), tmp_path / "out").exit_code == 0
    assert {p.name for p in (tmp_path / "out").iterdir()} == {header, "main.cpp", "vgc_guest.hpp"}


def test_names_become_distinct_identifiers_and_good_ones_stay():
    names = ["new", "new_", "é", "e", "_Hidden", "a__b", "errno", "INT_MAX", "uint8_t", "_ok"]
    chosen = "new_2 new_ e_ e Hidden a_b errno_ INT_MAX_ uint8_t_ _ok"
    assert " ".join(Scope().claim_all(names).values()) == chosen


def test_the_c_librarys_families_of_macros_are_renamed_and_words_like_them_are_not():
    macros = "EBUSY ENOENT EL2HLT SIGINT SIG_IGN M_SQRT1_2 FP_ZERO LC_ALL INT_FAST8_MAX quad"
    words = "ENEMY EMPTY EAST ENOUGH EKEY_DOOR SIGHT SIGN FP_SHIFT SEEK_RANGE CLOCK_SPEED HP_MAX"
    assert list(Scope().claim_all(macros.split()).values()) == [f"{m}_" for m in macros.split()]
    assert list(Scope().claim_all(words.split()).values()) == words.split()


@pytest.mark.parametrize("compiler", ["g++", builds.ARM])
def test_a_game_may_use_the_name_of_every_macro_that_the_compiler_has(game, tmp_path, compiler):
    if not builds.has(compiler):
        pytest.skip(f"needs {compiler}")
    libraries = ["errno", "float", "limits", "locale", "math", "signal", "stdio", "stdlib", "time"]
    includes = "".join(f"#include <{name}.h>\n" for name in libraries) + "#define OF_A_BOARD 7\n"
    source = tmp_path / "uses.cpp"
    source.write_text(includes)
    macros = re.findall(r"#define ([A-Z][A-Z0-9_]*)\b", builds.run(compiler, "-dM", "-E", source))
    assert len(macros) > 200
    path = game("OF_A_BOARD: u8; quad: u8")
    with path.open("a") as file:
        file.write(f"Every = Enum('Every', {macros})\n" + " = ".join(macros) + " = 1\n")
    assert run(path, tmp_path).exit_code == 0
    checks = "static_assert(games::mine::EBUSY_ == 1 && OF_A_BOARD == 7);"
    source.write_text(f'{includes}#include "mine.hpp"\n{checks}\n')
    builds.run(compiler, *builds.STRICT, "-fsyntax-only", source)


@pytest.mark.skipif(not builds.has("g++"), reason="needs g++")
def test_a_header_that_has_drifted_does_not_compile(tmp_path):
    run(COINS, tmp_path)
    header = tmp_path / "coins.hpp"
    edited = header.read_text().replace("uint32_t seed", "uint16_t seed")
    header.write_text(edited.replace("revision == ", "revision == 1 + "))
    with pytest.raises(AssertionError) as failure:
        builds.run("g++", *builds.STRICT, f"-I{builds.SDK}", "-fsyntax-only", tmp_path / "main.cpp")
    errors = re.findall(r"error: (static assertion failed|.*)", str(failure.value))
    assert errors[:2] == ["static assertion failed"] * 2 and len(set(errors)) == 1
