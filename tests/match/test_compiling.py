"""What the compilers and CMake make of the library."""

import re
import socket
import subprocess

import pytest

from support import builds
from support.match.rig import HERE, INCLUDES, LIBRARY

pytestmark = pytest.mark.slow

EXAMPLES = sorted((LIBRARY / "examples").glob("*.cpp"))
HEADERS = sorted((LIBRARY / "include" / "vgc").glob("*.hpp"))
FUSSY = [*builds.STRICT, "-Wconversion", "-Wsign-conversion", "-Wold-style-cast"]
FUSSY += ["-Wnon-virtual-dtor", "-Wundef"]


def need(*programs):
    for program in programs:
        if not builds.has(program):
            pytest.skip(f"needs {program}")


@pytest.mark.parametrize("compiler", ["g++", "clang++-14", "em++", builds.ARM])
def test_the_examples_build_without_warnings(compiler):
    need(compiler)
    builds.run(compiler, *FUSSY, *INCLUDES, "-fsyntax-only", *EXAMPLES)


def test_every_header_builds_beside_the_guest_with_an_old_sdk(tmp_path):
    need("g++")
    guest = [builds.generate("pong", tmp_path) / "pong.hpp"]
    source = tmp_path / "all.cpp"
    source.write_text("".join(f'#include "{path}"\n' for path in [*HEADERS, *guest]))
    flags = "-DBLIT_API_VERSION_MINOR=2", "-fsyntax-only"
    builds.run("g++", *builds.STRICT, *INCLUDES, *flags, source)


def test_the_games_on_quit_survives_a_match_beside_the_generated_guest(tmp_path):
    need("g++")
    builds.generate("pong", tmp_path)
    source = (tmp_path / "main.cpp").read_text().replace("void update(", "void update_guest(")
    source += """
        #include <cstdlib>
        #include "vgc/match.hpp"
        vgc::Match match("beside", 1);
        void update(uint32_t time) {
          blit::on_quit = [] { blit::debugf("saved"); };
          match.begin();
          for (int i = 0; i < 3; i++) update_guest(time), match.update({}, [](vgc::Tick &) {});
          blit::on_quit();
          std::exit(match.phase() != vgc::MatchPhase::Off);
        }"""
    (tmp_path / "main.cpp").write_text(source)
    builds.for_computer(tmp_path / "game", *INCLUDES, tmp_path / "main.cpp", builds.SDK / "sdk.cpp")
    with socket.socket() as unheard:  # For it to dial, in place of the SDK's own port.
        unheard.bind(("127.0.0.1", 0))
        port = f"STAND_IN_PORT={unheard.getsockname()[1]}"
        assert builds.run("env", port, tmp_path / "game") == "saved"


def test_lockstep_is_small_and_needs_no_heap_or_double(tmp_path):
    need(builds.ARM)
    builds.for_console(compiled := tmp_path / "game.o", "M33", *INCLUDES, HERE / "smallest.cpp")
    flash, ram = builds.footprint(compiled)
    assert flash < 6000 and ram < 2048
    needed = builds.run("arm-none-eabi-nm", "-uC", compiled)
    assert "blit::send_message" in needed
    assert not re.search(r"alloc|operator (new|delete)|__aeabi_d|2d\b|printf", needed)


@pytest.mark.parametrize(
    ("value", "why"),
    [
        ("&tick.number", "a pointer is another address"),
        ("Padded{}", "padding and layout differ"),
        ("std::array<Padded, 2>{}", "padding and layout differ"),
        ("1.0L", "another precision"),
        ("std::unordered_set<int>{}", "another order"),
    ],
)
def test_a_check_that_cannot_be_portable_is_a_compile_error(value, why):
    need("g++")
    source = '#include <array>\n#include <unordered_set>\n#include "vgc/tick.hpp"\n'
    source += "struct Padded { char a; long b; };\n"
    source += f'void play(vgc::Tick &tick) {{ tick.check("value", {value}); }}'
    command = ["g++", "-std=c++17", *INCLUDES, "-fsyntax-only", "-xc++", "-"]
    errors = subprocess.run(command, input=source, text=True, capture_output=True).stderr
    assert [why in line for line in errors.splitlines() if "error" in line] == [True]


@pytest.mark.parametrize("flag", ["-ffast-math", "-D_M_FP_FAST"], ids=["GCC", "as MSVC's /fp:fast"])
def test_fast_math_is_a_compile_error(flag):
    need("g++")
    command = ["g++", "-std=c++17", flag, *INCLUDES, "-E", LIBRARY / "include/vgc/tick.hpp"]
    done = subprocess.run(command, text=True, capture_output=True)
    assert done.returncode and "fall out of step" in done.stderr


@pytest.mark.parametrize(
    "command",
    [
        ["g++", *builds.SANITIZERS],
        ["g++", "-O2", "-march=native", "-ffp-contract=fast", "-funsigned-char", "-fshort-enums"],
        ["clang++-14", "-O1"],
    ],
    ids=["sanitized", "like the console", "clang"],
)
def test_checks_and_math_give_the_same_bits_everywhere(tmp_path, command):
    need(command[0])
    builds.run(*command, "-std=c++17", *INCLUDES, HERE / "values.cpp", "-o", tmp_path / "values")
    *lines, different, math, errors = (
        line.split()[1:] for line in builds.run(tmp_path / "values").splitlines()
    )
    assert [len(set(same)) for same in lines] == [1] * 7
    assert len(set(different)) == len(different)
    # Games on consoles have these for ever.
    assert (lines[0][0], different[-1], math[0]) == ("169864e1", "730b9569", "3b351aeb")
    assert max(map(float, errors)) < 2


@pytest.mark.parametrize("engine_first", [True, False])
def test_the_cmake_target_turns_off_fused_arithmetic_for_the_engine_too(tmp_path, engine_first):
    need("cmake", "g++", "make")
    steps = ["add_library(BlitEngine engine.cpp)", f'add_subdirectory("{LIBRARY}" vgc)']
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.10)\nproject(game CXX)\n"
        + "\n".join(steps if engine_first else steps[::-1])
        + "\nadd_executable(game game.cpp)\ntarget_link_libraries(game vgc::multiplayer)\n"
    )
    for name in ("engine.cpp", "game.cpp"):
        (tmp_path / name).touch()
    builds.run("cmake", "-S", tmp_path, "-B", tmp_path, "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
    commands = re.findall(r'"command".*', (tmp_path / "compile_commands.json").read_text())
    assert ["-ffp-contract=off" in command for command in commands] == [True, True]
