"""Millions of records in little memory: a few columns of numbers, and the bytes end to end."""

import copy
import json
import tempfile
import threading
import weakref
from collections.abc import Sequence
from typing import IO, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vgc_multiplayer.targets import LAYOUTS, Target

from ...traffic.capture import Record

IN, OUT, EVENT, TEXT = range(4)
"""The values of ``Store.kind``. An event is a connect or a disconnect."""
DIRECTIONS = ("in", "out")

_AS_JSON = 0x80  # The other bits of a row's flags are the index of its layout.
_INDEXES = {layout: index for index, layout in enumerate([None, *LAYOUTS])}
_MARKS = [{"layout": layout} for layout in _INDEXES]
_DERIVED = ("console", "layout", "decoded", "type", "fields")  # Worked out again when needed.


def with_layout(record: Record, layout: Target | None) -> Record:
    """Mark a message with its sender's layout, so that it decodes without the connect before it."""
    mark = _MARKS[_INDEXES[layout]]
    extra = record.extra | mark if record.extra else mark
    return Record(record.t, "message", record.direction, record.data, "", extra)


def _without_derived(extra: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in extra.items() if key not in _DERIVED}


class Column:
    """An array that grows at its end and shrinks at its start. Old ``values`` stay valid."""

    def __init__(self, kind: type[np.generic]) -> None:
        self._buffer: NDArray[Any] = np.empty(0, kind)
        self._start = 0
        self.values = self._buffer

    def __len__(self) -> int:
        return len(self.values)

    def extend(self, values: ArrayLike) -> None:
        added = np.asarray(values, self._buffer.dtype)
        kept, total = len(self), len(self) + len(added)
        if self._start + total > len(self._buffer):
            self._buffer, self._start = np.empty(total * 3 // 2 + 64, added.dtype), 0
            self._buffer[:kept] = self.values
        self.values = self._buffer[self._start : self._start + total]
        self.values[kept:] = added

    def drop(self, count: int) -> None:
        self._start, self.values = self._start + count, self.values[count:]

    def find(self, value: float) -> int:
        """In a sorted column, the index of the first value that is not less than this one."""
        return int(self.values.searchsorted(value))


class Store:
    """Records by row. Rows count up from 0, and keep their numbers when older ones are dropped."""

    def __init__(self) -> None:
        self.first = 0
        self.kind = Column(np.uint8)
        self.size = Column(np.uint16)
        self.clock = Column(np.float64)
        """Each row's time, made never to go back. A record's ``t`` does, in two captures joined."""
        self._t = Column(np.float64)
        self._flags = Column(np.uint8)
        self._starts = Column(np.int64)  # Where each row's bytes start, and where the last end.
        self._starts.extend([0])
        self._shift = self._last_t = 0.0
        self._recent, self._recent_start = bytearray(), 0
        self._older: IO[bytes] | None = None
        self._older_lock = threading.Lock()

    @property
    def end(self) -> int:
        return self.first + len(self.kind)

    @property
    def bytes_in_memory(self) -> int:
        return len(self._recent)

    def add(self, records: Sequence[Record]) -> None:
        """Add records, whose messages have been through ``with_layout``."""
        kinds, flags, payloads = [], [], []
        for record in records:
            message, extra = record.kind == "message", record.extra
            layout = _INDEXES[extra["layout"]] if message and extra else 0
            if message:
                kinds.append(IN if record.direction == "in" else OUT)
                plain = not extra or extra is _MARKS[layout]
                extra = None if plain else _without_derived(extra or {})
            else:
                kinds.append(TEXT if record.kind == "text" else EVENT)
            if message and not extra:
                flags.append(layout)
                payloads.append(record.data)
            else:
                flags.append(layout | _AS_JSON)
                parts = record.kind, record.direction, record.data.hex(), record.text, extra
                payloads.append(json.dumps(parts).encode())
        times = np.array([self._last_t, *(record.t for record in records)], np.float64)
        shifts = self._shift - np.minimum(np.diff(times), 0).cumsum()
        self._last_t, self._shift = times[-1], shifts[-1]
        self._t.extend(times[1:])
        self.clock.extend(times[1:] + shifts)
        self.kind.extend(kinds)
        self._flags.extend(flags)
        self.size.extend([len(record.data) for record in records])
        self._starts.extend(self._starts.values[-1] + np.cumsum(list(map(len, payloads))))
        self._recent += b"".join(payloads)

    def record(self, row: int) -> Record:
        return self.records(np.array([row]))[0]

    def records(self, rows: NDArray[np.int64]) -> list[Record]:
        at, found = rows - self.first, []
        columns = self._t, self.kind, self._flags, self._starts
        parts = *(column.values[at] for column in columns), self._starts.values[at + 1]
        for t, kind, flags, start, end in zip(*(part.tolist() for part in parts), strict=True):
            payload, layout = self._read(start, end), _MARKS[flags & ~_AS_JSON]
            if flags & _AS_JSON:
                name, direction, hexed, text, extra = json.loads(payload)
                extra = extra | layout if name == "message" else extra
                found.append(Record(t, name, direction, bytes.fromhex(hexed), text, extra))
            else:
                found.append(Record(t, "message", DIRECTIONS[kind], payload, "", layout))
        return found

    def time_of(self, row: int) -> float:
        return float(self.clock.values[row - self.first])

    def row_at(self, time: float) -> int:
        """The first row at or after this time on ``clock``, or ``end``."""
        return self.first + self.clock.find(time)

    def first_within(self, records: int, size: int) -> int:
        """The oldest row to keep, if at most this many records and bytes may remain."""
        by_size = self.first + self._starts.find(int(self._starts.values[-1]) - size)
        return max(by_size, self.end - records)

    def drop_before(self, row: int) -> None:
        """Forget the older rows. This must not be called after ``spill``."""
        for column in (self.kind, self.size, self.clock, self._t, self._flags, self._starts):
            column.drop(row - self.first)
        start = int(self._starts.values[0])
        del self._recent[: start - self._recent_start]
        self.first, self._recent_start = row, start

    def spill(self) -> None:
        """Move the bytes to a temporary file. Raises ``OSError``."""
        if not self._older:
            self._older = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self._older_lock, self._older.close)  # Snapshots share the lock.
        with self._older_lock:
            self._older.seek(self._recent_start)
            self._older.write(self._recent)
            self._older.flush()
        self._recent, self._recent_start = bytearray(), self._recent_start + len(self._recent)

    def snapshot(self) -> "Store":
        """A copy for another thread to read."""
        other = copy.copy(self)
        parts = vars(self).items()
        vars(other).update((k, copy.copy(v)) for k, v in parts if isinstance(v, Column | bytearray))
        return other

    def _read(self, start: int, end: int) -> bytes:
        if start >= self._recent_start:
            return bytes(self._recent[start - self._recent_start : end - self._recent_start])
        assert self._older
        with self._older_lock:
            self._older.seek(start)
            return self._older.read(end - start)
