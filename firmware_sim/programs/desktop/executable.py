"""Telling a desktop build from other files, and saying why a file cannot be run."""

import os
import re
import shutil
import sys
from pathlib import Path

from ...errors import ProgramError

_SOURCES = {".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".hxx"}
_CONSOLE_BUILDS = {".blit", ".uf2"}
_LAUNCHERS = {".app", ".bat", ".cmd", ".exe"}
_BINARY_MAGIC = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")  # Linux, and macOS twice.
_SIGNS_OF_A_PYTHON_GAME = (rb"\A#!.*python", rb"\binit\b", rb"\bupdate\b")
_HEAD_SIZE = 1 << 16


def is_program(path: str | os.PathLike[str]) -> bool:
    """True for what was meant as a desktop build, runnable or not. False for a Python game."""
    file = _with_exe(Path(path))
    suffix = file.suffix.lower()
    if suffix in _SOURCES | _CONSOLE_BUILDS | _LAUNCHERS:
        return True
    if suffix == ".py" or not os.path.isfile(file):
        return False
    try:
        with file.open("rb") as stream:
            head = stream.read(_HEAD_SIZE)
    except OSError:
        return os.access(file, os.X_OK)
    if head.startswith(b"#!"):  # A script that launches the game, unless it is a Python game.
        return not all(re.search(sign, head) for sign in _SIGNS_OF_A_PYTHON_GAME)
    return head.startswith(_BINARY_MAGIC)


def find_executable(path: str | os.PathLike[str]) -> str:
    """Return the absolute path to start. Raises ``ProgramError`` if there is nothing to start."""
    name = os.fspath(path)
    file = _with_exe(Path(name))
    if file.suffix == ".app" and os.path.isdir(file):  # What the SDK builds on macOS.
        file = file / "Contents" / "MacOS" / file.stem
    if not os.path.isfile(file) and (on_path := shutil.which(name)):
        file = Path(on_path)
    suffix = file.suffix.lower()
    if not os.path.exists(file):
        raise ProgramError(f"there is no program {name!r}; build the game, and give its path")
    if os.path.isdir(file):
        raise ProgramError(f"{name} is a folder; give the program inside it")
    if suffix in _SOURCES:
        raise ProgramError(f"{name} is C++ source; build it for the desktop, and give the program")
    if suffix in _CONSOLE_BUILDS:
        raise ProgramError(f"{name} is a build for the console; give the desktop build")
    if not os.access(file, os.X_OK):
        raise ProgramError(f"{name} is not executable; if it is a desktop build, `chmod +x` it")
    return os.path.abspath(file)


def _with_exe(path: Path) -> Path:
    exe = Path(f"{path}.exe")
    return exe if sys.platform == "win32" and not path.is_file() and exe.is_file() else path
