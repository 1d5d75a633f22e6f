"""One number out of each message of a type, and thinning such numbers down to a plot's width."""

import math
import re
import struct
from collections.abc import Callable, Sequence
from enum import Enum
from itertools import compress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..store import IN, OUT, Column, Store

if TYPE_CHECKING:
    from vgc_multiplayer.messages.decoded import Decoded

RAW_FORMS = dict(u8="B", i8="b", u16="H", i16="h", u32="I", i32="i", f32="f", f64="d")  # noqa: C408
"""How bytes that have no type can be read, with each way's ``struct`` code."""

_STEP = re.compile(r"\[([0-9]+)\]|([^.\[]+)")
_PLAIN = (int, float)
_NOT_FINITE = ("nan", "inf", "-inf")

Reader = Callable[[bytes, "Decoded | None"], Any]
Floats = NDArray[np.float64]


def field_reader(path: str) -> Reader:
    """Read the field at this path, or None from a message that lacks it."""
    steps: list[Any] = [key or int(index) for index, key in _STEP.findall(path)]

    def read(data: bytes, decoded: "Decoded | None") -> Any:
        if not decoded:
            return None
        value: Any = decoded.message
        try:  # Several times faster than ``fields``.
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


class Line(NamedTuple):
    """What to draw of a series in one direction. A value that is not finite is NaN here."""

    times: Floats
    low: Floats
    high: Floats
    """The same array as ``low``, unless each point stands for several messages."""


class Series:
    """A field of one group of messages, kept apart by direction."""

    def __init__(self, group: int, name: str, read: Reader, cursor: int, colour: int) -> None:
        self.group, self.name, self.colour = group, name, colour
        self.cursor = cursor
        """The first row that has not been looked at."""
        self.rows = Column(np.int64), Column(np.int64)
        self.values = Column(np.float64), Column(np.float64)
        self.not_finite = 0
        self._read = read

    def add(
        self,
        kind: int,
        rows: Sequence[int],
        messages: Sequence[bytes],
        decodeds: Sequence["Decoded | None"],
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
        self, kind: int, first: int, end: int, only: Column | None
    ) -> tuple[NDArray[np.int64], Floats]:
        """The rows and values in this range and just beyond it, of those that are in ``only``."""
        span = slice(max(0, self.rows[kind].find(first) - 1), self.rows[kind].find(end) + 1)
        rows, values = self.rows[kind].values[span], self.values[kind].values[span]
        if only is None or not len(rows):
            return rows, values
        wanted = np.zeros(rows[-1] - rows[0] + 1, bool)
        wanted[only.values[only.find(rows[0]) : only.find(rows[-1] + 1)] - rows[0]] = True
        kept = wanted[rows - rows[0]]
        return rows[kept], values[kept]

    def line(
        self, store: Store, kind: int, start: float, end: float, width: int, only: Column | None
    ) -> Line:
        """At most about ``width`` points, which keep every peak."""
        rows, values = self.between(kind, store.row_at(start), store.row_at(end), only)
        clock = store.clock.values
        if len(rows) <= width:
            return Line(clock[rows - store.first], values, values)
        # Buckets lie at multiples of their length, so that a plot that scrolls does not shimmer.
        step = (end - start) / width
        edges = (math.floor(start / step) + np.arange(width + 2)) * step
        firsts = rows.searchsorted(store.first + clock.searchsorted(edges))
        starts = np.concatenate([[0], np.minimum(firsts, len(rows) - 1), [len(rows) - 1]])
        starts = starts[np.diff(starts, prepend=-1) > 0]
        low, high = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
        return Line(clock[rows[starts] - store.first], low, high)

    def value_at(self, kind: int, row: int) -> float | None:
        """The latest value at or before this row."""
        at = self.rows[kind].find(row + 1) - 1
        return float(self.values[kind].values[at]) if at >= 0 else None


def rate_lines(store: Store, start: float, end: float, *, of_bytes: bool) -> list[Line]:
    """Messages or bytes a second, in and out, each point averaging the time before it."""
    step = 2.0 ** math.ceil(math.log2((end - start) / 160))
    averaged = 4 if step > 0.1 else 16
    edges = np.arange(math.floor(start / step) - averaged, math.floor(end / step) + 1.0) * step
    at = store.clock.values.searchsorted(edges)
    span, lines = slice(at[0], at[-1]), []
    for kind in (IN, OUT):
        amounts = store.kind.values[span] == kind
        amounts = amounts * store.size.values[span] if of_bytes else amounts
        totals = np.concatenate([[0], amounts.cumsum(dtype=np.int64)])[at - at[0]]
        rates = (totals[averaged:] - totals[:-averaged]) / (averaged * step)
        lines.append(Line(edges[averaged:].astype(np.float64), rates, rates))
    return lines
