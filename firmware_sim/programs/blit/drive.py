"""The console's drive, kept in one folder of this computer. A game reaches nothing outside it."""

import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

CAPACITY = 4 << 20
"""Bytes that the folder may hold. Each file or folder takes a whole number of clusters."""
LONGEST_PATH = 255
MAX_OPEN = 16

READ, WRITE = 1, 2

_CLUSTER = 4096
# What FAT forbids in a name, and the names that Windows keeps for devices.
_BAD_NAME = re.compile(
    r'.*["*:<>?|\x00-\x1f\x7f].*|(CON|CONIN\$|CONOUT\$|PRN|AUX|NUL|(COM|LPT)[0-9¹²³]) *(\..*)?',
    re.I | re.S,
)


class DriveError(OSError):
    """The console would refuse this."""


def measure(folder: Path) -> int:
    """Return the space that a folder's contents take, counting no further than the capacity."""
    used = 0
    for path in _walk(folder):
        used += _space_of(path)
        if used > CAPACITY:
            break
    return used


class Drive:
    """Acts like the console's FAT file system, where case does not matter.

    Every method raises ``OSError`` for what cannot be done.
    """

    def __init__(self, folder: Path) -> None:
        self._root = folder.resolve()
        self._used = measure(self._root)
        self._open: dict[int, tuple[Path, int]] = {}  # The file and mode of each handle.

    @property
    def free(self) -> int:
        return max(0, CAPACITY - self._used)

    def open(self, name: bytes, mode: int) -> int:
        """Return a handle. Opening only to write creates the file, or empties it."""
        path = self._find(name)
        handle = next((n for n in range(1, MAX_OPEN + 1) if n not in self._open), None)
        if handle is None:
            raise DriveError("too many files are open")
        if mode == WRITE:
            growth = _CLUSTER - _space_of(path)
            self._require_room(growth)
            path.write_bytes(b"")
            self._used += growth
        if not path.is_file():
            raise DriveError("there is no such file")
        self._open[handle] = path, mode
        return handle

    def is_open(self, handle: int) -> bool:
        return handle in self._open

    def close(self, handle: int) -> None:
        del self._open[handle]

    def length(self, handle: int) -> int:
        return self._path_of(handle, READ | WRITE).stat().st_size

    def read(self, handle: int, offset: int, size: int) -> bytes:
        with self._path_of(handle, READ).open("rb") as file:
            file.seek(offset)
            return file.read(size)

    def write(self, handle: int, offset: int, data: bytes) -> None:
        path = self._path_of(handle, WRITE)
        growth = max(0, _space_for(offset + len(data)) - _space_of(path)) if data else 0
        self._require_room(growth)
        with path.open("r+b") as file:
            self._used += growth
            file.seek(offset)
            file.write(data)

    def entries(self, name: bytes) -> list[tuple[bytes, bool, int]]:
        """Return the name of everything in a folder, whether it is a folder, and its size."""
        return [
            (os.fsencode(path.name), path.is_dir(), 0 if path.is_dir() else path.stat().st_size)
            for path in sorted(self._find(name).iterdir())
            if _is_plain(path)
        ]

    def is_file(self, name: bytes) -> bool:
        return self._find(name).is_file()

    def is_folder(self, name: bytes) -> bool:
        return self._find(name).is_dir()

    def make_folder(self, name: bytes) -> None:
        if not (path := self._find(name)).exists():
            self._require_room(_CLUSTER)
            path.mkdir()
            self._used += _CLUSTER

    def rename(self, old: bytes, new: bytes) -> None:
        source, target = self._find(old), self._find(new)
        if source == self._root or target.exists():
            raise DriveError("the new name is taken")
        for path in _walk(source):  # Or renaming could nest folders without end.
            self._find(os.fsencode(target.relative_to(self._root) / path.relative_to(source)))
        source.rename(target)

    def remove(self, name: bytes) -> None:
        if (path := self._find(name)) == self._root:
            raise DriveError("the drive itself cannot be removed")
        space = _space_of(path)
        path.rmdir() if path.is_dir() else path.unlink()
        self._used -= space

    def _path_of(self, handle: int, needed_mode: int) -> Path:
        path, mode = self._open[handle]
        if not mode & needed_mode:
            raise DriveError("the file is not open for that")
        if not _is_plain(path):  # Renaming a folder can put a link where the file was.
            raise DriveError("links and devices are not followed")
        return path

    def _require_room(self, growth: int) -> None:
        if growth > self.free:
            raise DriveError("the drive is full")

    def _find(self, name: bytes) -> Path:
        """Return the file that a game's path stands for, which need not exist."""
        if len(name) > LONGEST_PATH:
            raise DriveError("the path is too long")
        path = self._root
        for part in re.split(r"[/\\]", name.decode(errors="replace")):
            if part in ("", "."):
                continue
            part = part.rstrip(". ")  # As FAT does. Nothing is left of "..", which is refused.
            if not part or _BAD_NAME.fullmatch(part):
                raise DriveError("the name is not allowed")
            if path.is_dir() and not (path / part).exists():
                part = next((n for n in os.listdir(path) if n.lower() == part.lower()), part)
            path /= part
            if os.path.lexists(path) and not _is_plain(path):
                raise DriveError("links and devices are not followed")
        return path


def _is_plain(path: Path) -> bool:
    """True for a file or folder that is really here. Resolving finds Windows' junctions too."""
    mode = path.lstat().st_mode
    return (stat.S_ISREG(mode) or stat.S_ISDIR(mode)) and path.resolve().parent == path.parent


def _walk(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        yield from (Path(parent, name) for name in folders + files)


def _space_of(path: Path) -> int:
    if not os.path.lexists(path):
        return 0
    return _CLUSTER if path.is_dir() else _space_for(path.lstat().st_size)


def _space_for(size: int) -> int:
    return max(_CLUSTER, size + -size % _CLUSTER)
