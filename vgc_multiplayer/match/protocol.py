"""The messages of ``vgc::Match`` and ``vgc::Rollback``. docs/protocols/match.md describes them."""

import enum
import struct
import zlib
from typing import NamedTuple

from ..prefix import PREFIX

PROTOCOL = 1
TICKS_PER_SECOND = 100
WINDOW = 32
"""A player records at most this many ticks that it has not run."""
CHECKSUM_PERIOD = 16
"""Ticks between checksums, and the most in one message."""

_HELLO, _GOODBYE, _DIGESTS, _VERDICT, _BUTTONS = 0, 1, 2, 3, 8
_WIDE, _WITH_CHECKSUM, _BOTH_PLAYERS = 1, 2, 4
_HELLO_START = struct.Struct("<4B5IB")
_GOODBYE_FIELDS = struct.Struct("<3I")
_CHECKSUM = struct.Struct("<IbB")
_WORD = struct.Struct("<I")
_HEADING_SIZE = len(PREFIX) + 1
_SEAL_SIZE, _SHORT_SEAL_SIZE, _SHORT_MESSAGE = 4, 2, _HEADING_SIZE + 2


class Flag(enum.IntFlag):
    WANTS_ANSWER = 1
    HAS_STARTED = 2
    IS_REPLAY = 4


class Hello(NamedTuple):
    newest: int
    oldest: int
    flags: int
    pace: int
    nonce: int
    echo: int
    received: int
    game: int
    version: int
    name: bytes
    recorded_nonce: int = 0

    def encode(self) -> bytes:
        body = _HELLO_START.pack(*self[:9], len(self.name)) + self.name
        if self.flags & Flag.IS_REPLAY:
            body += _WORD.pack(self.recorded_nonce)
        return seal(PREFIX + bytes([_HELLO]) + body)


class Goodbye(NamedTuple):
    key: int
    ticks: int = 0
    checksum: int = 0
    """Of so many ticks. It is 0 if they made no check."""

    def encode(self) -> bytes:
        return seal(PREFIX + bytes([_GOODBYE]) + _GOODBYE_FIELDS.pack(*self))


class Buttons(NamedTuple):
    first_tick: int
    """It is part of the seal, so it is 0 in a message that was parsed without the key."""
    held: tuple[int, ...]
    replayed: tuple[int, ...] = ()
    """In a replay, the buttons of the player whom the receiver stands for."""
    checksum: int | None = None
    lead: int = 0
    """In quarters of a tick."""
    pace: int = 0

    def encode(self, key: int) -> bytes:
        both = zip(self.held, self.replayed, strict=True)
        values = [value for pair in both for value in pair] if self.replayed else self.held
        kind = _BUTTONS | (_BOTH_PLAYERS if self.replayed else 0)
        body = b""
        if self.checksum is not None:
            kind |= _WITH_CHECKSUM
            body += _CHECKSUM.pack(self.checksum, self.lead, self.pace)
        if max(values, default=0) > 0xFF:
            kind |= _WIDE
        body += struct.pack(f"<{len(values)}{'H' if kind & _WIDE else 'B'}", *values)
        return seal(PREFIX + bytes([kind]) + body, key, self.first_tick)


class Digests(NamedTuple):
    first_tick: int


class Verdict(NamedTuple):
    tick: int
    name: bytes


MatchMessage = Hello | Goodbye | Buttons | Digests | Verdict


def is_of_match(data: bytes) -> bool:
    return data.startswith(PREFIX) and len(data) > len(PREFIX) and data[len(PREFIX)] < 0x10


def is_buttons(data: bytes) -> bool:
    """Whether its heading says so. It is much quicker than ``parse``."""
    return is_of_match(data) and data[len(PREFIX)] >= _BUTTONS


def is_routine(data: bytes) -> bool:
    """Whether it is a match's buttons or digests, which tell an onlooker nothing."""
    return isinstance(parse(data), Buttons | Digests)


def key_of(nonce: int, other: int) -> int:
    """Stands for a match, and is what the CRC of its messages starts from."""
    return nonce ^ other


def parse(data: bytes, key: int | None = None, due: int = 0) -> MatchMessage | None:
    """None unless it is whole and of a known kind. Without the key, a CRC may go unchecked.

    With the key, buttons must also start at the tick that is ``due``, or repeat some before it.
    """
    size = _SHORT_SEAL_SIZE if len(data) <= _SHORT_MESSAGE + _SHORT_SEAL_SIZE else _SEAL_SIZE
    if not is_of_match(data) or len(data) < _HEADING_SIZE + size or data[-1] < 0x80:
        return None
    kind, sealed, first_tick = data[len(PREFIX)], data[:-size], 0
    key = 0 if kind in (_HELLO, _GOODBYE) else key
    if key is not None:
        due = due if kind >= _BUTTONS else 0
        found = int.from_bytes(data[-size:], "little")
        repeated = (zlib.crc32(sealed, key) + due - found) % _top_bit(size)
        if repeated > min(due, 2 * WINDOW):
            return None
        first_tick = due - repeated
    try:
        return _parse_body(kind, sealed[_HEADING_SIZE:], first_tick)
    except struct.error:
        return None


def seal(data: bytes, key: int = 0, first_tick: int = 0) -> bytes:
    """A heading and its fields, with the seal that ends every message."""
    size = _SHORT_SEAL_SIZE if len(data) <= _SHORT_MESSAGE else _SEAL_SIZE
    top = _top_bit(size)
    return data + ((zlib.crc32(data, key) + first_tick) % top + top).to_bytes(size, "little")


def _top_bit(size: int) -> int:
    return 1 << 8 * size - 1


def _parse_body(kind: int, body: bytes, first_tick: int) -> MatchMessage | None:
    if kind == _HELLO:
        *numbers, length = _HELLO_START.unpack_from(body)
        rest = f"<{length}s" + ("I" if numbers[2] & Flag.IS_REPLAY else "")
        return Hello(*numbers, *struct.unpack_from(rest, body, _HELLO_START.size))
    if kind == _GOODBYE:
        return Goodbye(*_GOODBYE_FIELDS.unpack_from(body))
    if kind == _DIGESTS:
        return Digests(*_WORD.unpack_from(body))
    if kind == _VERDICT:
        tick, length = struct.unpack_from("<IB", body)
        return Verdict(tick, *struct.unpack_from(f"{length}s", body, 5))
    return _parse_buttons(kind, body, first_tick) if kind >= _BUTTONS else None


def _parse_buttons(kind: int, body: bytes, first_tick: int) -> Buttons:
    start = _CHECKSUM if kind & _WITH_CHECKSUM else struct.Struct("")
    checksum = start.unpack_from(body)
    tick = "<" + ("H" if kind & _WIDE else "B") * (2 if kind & _BOTH_PLAYERS else 1)
    ticks = list(struct.iter_unpack(tick, body[start.size :]))
    replayed = tuple(both[1] for both in ticks) if kind & _BOTH_PLAYERS else ()
    return Buttons(first_tick, tuple(both[0] for both in ticks), replayed, *checksum)
