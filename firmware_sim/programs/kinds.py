"""Telling which kind of program a path was meant as, whether or not it can be run."""

import os
import re
import struct
import sys
from enum import Enum
from pathlib import Path

from vgc_multiplayer.pipe.transports.web.pages import PAGE_SUFFIXES

BUILT_IN = ("echo", "player", "pong")
CPP_SOURCES = {".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".hxx"}

_LAUNCHERS = {".app", ".bat", ".cmd", ".exe"}
_BINARY_MAGIC = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")  # Linux, and macOS twice.
_SIGNS_OF_A_PYTHON_GAME = (rb"\A#!.*python", rb"\binit\b", rb"\bupdate\b")
_GAME_FUNCTIONS = (rb"(?m)^def init\(", rb"(?m)^def update\(")
_HEAD_SIZE = 1 << 16
_ELF_MACHINE_AND_ENTRY = struct.Struct("<18xH4xI")
_ARM, _CONSOLE_FLASH = 40, range(0x1000_0000, 0x1100_0000)


class Kind(Enum):
    PYTHON = "a Python game"
    DESKTOP = "a desktop build"
    BLIT = "a .blit"
    PAGE = "a web build"


def kind_of(path: str | os.PathLike[str], default: Kind = Kind.PYTHON) -> Kind:
    """Go by the suffix, and then by the first bytes. ``default`` is for a path that is no file."""
    file = with_exe(Path(path))
    suffix = file.suffix.lower()
    if path in BUILT_IN or suffix == ".py":
        return Kind.PYTHON
    if suffix in (".blit", ".uf2"):
        return Kind.BLIT
    if suffix in PAGE_SUFFIXES:
        return Kind.PAGE
    if suffix in CPP_SOURCES | _LAUNCHERS:
        return Kind.DESKTOP
    if not os.path.isfile(file):
        return default
    try:
        with file.open("rb") as stream:
            return _kind_of_contents(stream.read(_HEAD_SIZE))
    except OSError:
        return Kind.DESKTOP if os.access(file, os.X_OK) else default


def kind_of_player(path: str | os.PathLike[str]) -> Kind:
    """Where a program is expected, Python that is no game is a script that launches one."""
    kind = kind_of(path, Kind.DESKTOP)
    if kind is not Kind.PYTHON or path in BUILT_IN:
        return kind
    try:
        source = Path(path).read_bytes()
    except OSError:
        return Kind.DESKTOP
    return Kind.PYTHON if all(re.search(sign, source) for sign in _GAME_FUNCTIONS) else Kind.DESKTOP


def with_exe(path: Path) -> Path:
    """On Windows, add the ``.exe`` that a user may leave off."""
    exe = Path(f"{path}.exe")
    return exe if sys.platform == "win32" and not path.is_file() and exe.is_file() else path


def _kind_of_contents(head: bytes) -> Kind:
    if (head.startswith((b"BLIT", b"UF2\n")) and b"\0" in head) or _is_consoles_elf(head):
        return Kind.BLIT
    if head.startswith(b"#!"):  # A script that launches the game, unless it is a Python game.
        is_game = all(re.search(sign, head) for sign in _SIGNS_OF_A_PYTHON_GAME)
        return Kind.PYTHON if is_game else Kind.DESKTOP
    return Kind.DESKTOP if head.startswith(_BINARY_MAGIC) else Kind.PYTHON


def _is_consoles_elf(head: bytes) -> bool:
    """The game template names its desktop build ``.elf`` too, so only the contents tell."""
    if not head.startswith(b"\x7fELF") or len(head) < _ELF_MACHINE_AND_ENTRY.size:
        return False
    machine, entry = _ELF_MACHINE_AND_ENTRY.unpack_from(head)
    return machine == _ARM and entry in _CONSOLE_FLASH
