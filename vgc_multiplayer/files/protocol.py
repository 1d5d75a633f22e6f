"""The messages of ``vgc::Files``. docs/protocols/files.md describes them."""

import struct
from enum import IntEnum
from typing import NamedTuple

from ..prefix import PREFIX

PIECE_SIZE = 492
"""The longest tail. With the pipe's 10 bytes, such a message fills eight USB packets exactly."""
WORD = struct.Struct("<I")

_SERVICE = 0x10
_HEADER = struct.Struct(f"<{len(PREFIX)}sBHI")
HEADER_SIZE = _HEADER.size


class Kind(IntEnum):
    PUT = 0
    PIECE = 1
    GET = 2
    READ = 3
    CHECK = 4
    # The game's answers.
    TAKEN = 8
    SIZE = 9
    DATA = 10
    SUM = 11
    REFUSAL = 12


class Problem(IntEnum):
    NOT_UNDERSTOOD = 0
    UNKNOWN_NAME = 1
    TOO_LARGE = 2
    DAMAGED = 3
    INTERRUPTED = 4
    INCOMPLETE = 5
    CHANGED = 6


class FileMessage(NamedTuple):
    kind: Kind
    transfer: int
    """Chosen by the PC, and repeated in each answer."""
    number: int
    tail: bytes = b""

    def encode(self) -> bytes:
        return _HEADER.pack(PREFIX, _SERVICE | self.kind, self.transfer, self.number) + self.tail

    @property
    def crc(self) -> int:
        """The CRC in a ``PUT``, a ``CHECK`` or a ``SUM``."""
        return int.from_bytes(self.tail[: WORD.size], "little")

    @property
    def problem(self) -> Problem:
        """The problem that a ``REFUSAL`` reports."""
        is_known = self.tail and self.tail[0] <= max(Problem)
        return Problem(self.tail[0]) if is_known else Problem.NOT_UNDERSTOOD

    @property
    def names(self) -> list[str]:
        """The names that a ``REFUSAL`` of an unknown name lists."""
        return self.tail[1:].decode(errors="replace").split("\0")[:-1]


def is_of_files(data: bytes) -> bool:
    return data.startswith(PREFIX) and len(data) > len(PREFIX) and data[3] & 0xF0 == _SERVICE


def parse(data: bytes) -> FileMessage | None:
    """Return None unless it has a whole header, and is of a known kind."""
    if not is_of_files(data) or len(data) < HEADER_SIZE:
        return None
    _, kind, transfer, number = _HEADER.unpack_from(data)
    try:
        return FileMessage(Kind(kind & 0x0F), transfer, number, data[HEADER_SIZE:])
    except ValueError:
        return None
