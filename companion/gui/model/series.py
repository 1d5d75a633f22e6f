"""One number out of each message of a type."""

import math
import re
import struct
from collections.abc import Callable, Sequence
from enum import Enum
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vgc_multiplayer.messages.decoded import Decoded

from ...traffic.filter import path_steps
from .arrangement import Source
from .store import IN, OUT, Column

RAW_FORMS = dict(u8="B", i8="b", u16="H", i16="h", u32="I", i32="i", f32="f", f64="d")  # noqa: C408
"""How bytes that have no type can be read, with each way's ``struct`` code."""

_RAW_NAME = re.compile(r"(\w+) at ([0-9]+)")
_LOOK_BACK = 4096  # How many samples ``value_at`` searches for one that passes the filter.
_PLAIN = (int, float)
_NOT_FINITE = ("nan", "inf", "-inf")

Reader = Callable[[bytes, Decoded | None], Any]
Floats = NDArray[np.float64]
Rows = NDArray[np.int64]


def field_reader(path: str) -> Reader:
    """Read the field at this path, or None from a message that lacks it."""
    steps = path_steps(path)

    def read(data: bytes, decoded: Decoded | None) -> Any:
        if not decoded:
            return None
        value: Any = decoded.message
        try:  # Walking the message is several times faster than building ``decoded.fields``.
            for step in steps:
                # A union's members are properties, and so are not found in ``__dict__``.
                value = value[step] if type(step) is int else value.__dict__[step]
        except (LookupError, AttributeError, TypeError):
            return _look_up(decoded.fields, steps)
        return value if type(value) in _PLAIN or not isinstance(value, Enum) else value.value

    return read


def _look_up(value: Any, steps: list[Any]) -> Any:
    try:
        for step in steps:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return float(value) if value in _NOT_FINITE else value


def raw_reader(form: str, offset: int) -> Reader:
    """Read one of ``RAW_FORMS`` at this offset."""
    shape = struct.Struct("<" + RAW_FORMS[form])
    end = offset + shape.size
    return lambda data, _: shape.unpack_from(data, offset)[0] if len(data) >= end else None


def reader_of(name: str) -> Reader:
    """The reader for a ``Source.name``."""
    if (raw := _RAW_NAME.fullmatch(name)) and raw[1] in RAW_FORMS:
        return raw_reader(raw[1], int(raw[2]))
    return field_reader(name)


class Series:
    """A source's values, kept apart by direction. One that is not finite is NaN here."""

    def __init__(self, source: Source, cursor: int) -> None:
        self.source = source
        self.cursor = cursor
        """The first row that has not been looked at."""
        self.rows = Column(np.int64), Column(np.int64)
        self.values = Column(np.float64), Column(np.float64)
        self.not_finite = 0
        self._read = reader_of(source.name)

    @property
    def directions(self) -> list[int]:
        """``IN``, ``OUT`` or both: the directions in which it has values."""
        return [kind for kind in (IN, OUT) if len(self.rows[kind])]

    def add(
        self,
        kind: int,
        rows: Sequence[int],
        messages: Sequence[bytes],
        decodeds: Sequence[Decoded | None],
    ) -> None:
        values = list(map(self._read, messages, decodeds))
        if not set(map(type, values)) <= set(_PLAIN):
            is_number = [isinstance(value, _PLAIN) for value in values]
            rows, values = list(compress(rows, is_number)), list(compress(values, is_number))
        try:
            numbers = np.array(values, np.float64)
        except OverflowError:  # A hook's int can be of any size.
            numbers = np.array([v if abs(v) < 1e308 else math.inf for v in values], np.float64)
        broken = ~np.isfinite(numbers)
        numbers[broken] = np.nan
        self.not_finite += int(broken.sum())
        self.rows[kind].extend(rows)
        self.values[kind].extend(numbers)

    def drop_before(self, row: int) -> None:
        self.cursor = max(self.cursor, row)
        for rows, values in zip(self.rows, self.values, strict=True):
            values.drop(count := rows.find(row))
            rows.drop(count)

    def between(
        self, kind: int, first: int, end: int, only: Column | None, beyond: int = 0
    ) -> tuple[Rows, Floats]:
        """Rows and values from ``first`` to ``end``, plus ``beyond`` samples on each side.

        ``only`` limits them to the rows in that column.
        """
        span = slice(
            max(0, self.rows[kind].find(first) - beyond), self.rows[kind].find(end) + beyond
        )
        rows, values = self.rows[kind].values[span], self.values[kind].values[span]
        if only is None or not len(rows):
            return rows, values
        wanted = np.zeros(rows[-1] - rows[0] + 1, bool)
        wanted[only.values[only.find(rows[0]) : only.find(rows[-1] + 1)] - rows[0]] = True
        kept = wanted[rows - rows[0]]
        return rows[kept], values[kept]

    def value_at(self, kind: int, row: int, only: Column | None) -> float | None:
        """The latest value at or before this row. ``only`` is as for ``between``."""
        rows, values = self.between(kind, row, row, only, 1 if only is None else _LOOK_BACK)
        at = int(rows.searchsorted(row, "right")) - 1
        return float(values[at]) if at >= 0 else None
