"""Compiling the guest, for the tests and for the benchmark."""

import shutil
import subprocess
from pathlib import Path

from companion.generate.project import write_project
from companion.play.gamefile import load_globals
from support import ROOT
from vgc_multiplayer.games import SAMPLES

PONG = ROOT / "docs" / "examples" / "pong.cpp"
SDK = Path(__file__).with_name("sdk")

ARM = "arm-none-eabi-g++"
CHIPS = {  # As the SDK builds for the RP2350 and the RP2040.
    "M33": ["-mcpu=cortex-m33", "-march=armv8-m.main+fp+dsp", "-mfloat-abi=softfp"],
    "M0+": ["-mcpu=cortex-m0plus"],
}
STRICT = [
    *("-std=c++17", "-pedantic", "-fno-exceptions", "-fno-rtti", "-Werror", "-Wall", "-Wextra"),
    *("-Wdouble-promotion", "-Wshadow", "-Wcast-align"),
]
SANITIZERS = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]


def generate(game, folder):
    variables = load_globals(str(game), SAMPLES)
    write_project(variables["RULES"], variables, folder)
    return folder


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[:6000]
    return done.stdout


def for_computer(output, *arguments):
    run("g++", *STRICT, f"-I{SDK}", *arguments, "-o", output)


def for_console(output, chip, *arguments):
    run(ARM, *STRICT, "-Os", "-mthumb", *CHIPS[chip], f"-I{SDK}", "-c", *arguments, "-o", output)


def blit(output, *arguments):
    """Link sources that include 32blit.hpp into the .blit ``output``, with its .elf beside it."""
    elf, libc = Path(output).with_suffix(".elf"), Path(output).with_suffix(".libc.o")
    flags = "-mthumb", *CHIPS["M33"], "-g", "-O2", "-fno-threadsafe-statics", "-ffunction-sections"
    run(ARM, *STRICT, *flags, "-ffreestanding", "-c", SDK / "little_libc.cpp", "-o", libc)
    link = "-nostdlib", f"-T{SDK / 'console.ld'}", "-Wl,--gc-sections", libc, "-lgcc"
    run(ARM, *STRICT, *flags, f"-I{SDK}", *arguments, SDK / "console.cpp", *link, "-o", elf)
    run("arm-none-eabi-objcopy", "-O", "binary", elf, output)
    return output


def footprint(compiled):
    """The flash and the RAM that an object file for the console takes, in bytes."""
    text, data, bss = map(int, run("arm-none-eabi-size", compiled).splitlines()[1].split()[:3])
    return text + data, data + bss


def has(program):
    return shutil.which(program) is not None
