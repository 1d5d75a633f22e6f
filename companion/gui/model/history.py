"""What the window knows of some traffic: its records, those that pass the filter, and its plots.

Filtering and plotting old records is done a batch at a time, between frames. New records are
decoded once, and go through everything that has caught up.
"""

import time
from collections.abc import Iterable, Sequence

import numpy as np

from vgc_multiplayer.messages.decoded import Decoded
from vgc_multiplayer.targets import Target

from ...traffic.capture import Record
from ...traffic.decode import Types, decode
from ...traffic.filter import Filter, parse_filter
from ...traffic.netcode.follower import Follower
from .arrangement import Source
from .groups import Groups
from .series import Series
from .store import DIRECTIONS, EVENT, TEXT, Column, Store, with_layout

MAX_RECORDS = 1_000_000
MAX_BYTES = 64 << 20
BATCH = 256
BATCH_BYTES = 32 << 10


class History:
    """If ``live``, it drops its oldest records past the limits. Otherwise it keeps them all."""

    def __init__(self, types: Types | None, *, live: bool) -> None:
        self.types, self.live = types, live
        self.has_fields = types is not None
        """True with ``--types``, or once our own netcode is seen, which decodes without them."""
        self.store = Store()
        self.groups = Groups()
        self.group = Column(np.uint16)
        """Each row's group number."""
        self.shown = Column(np.int64)
        """The rows that pass the filter, except debug lines, whose rows are in ``log``."""
        self.log = Column(np.int64)
        self.series: dict[Source, Series] = {}
        self.total = 0
        """Messages since the last ``clear``, including any that were dropped."""
        self.matches = 0
        """How many of the rows in ``shown`` are messages."""
        self.expression = ""
        self.filter_note = ""
        """What to tell the user, if the filter may not mean what they think."""
        self.earlier_connects: dict[object, Record] = {}
        """By side, the last connect that was dropped. A saved capture needs it for the layout."""
        self.version = 0
        """Goes up with every change, so that the window knows when to draw."""
        self._test: Filter | None = None
        self._filtered_to = 0
        self._follow = Follower(types).follow
        self._layouts: dict[object, Target | None] = {}

    @property
    def progress(self) -> float:
        """How far filtering and plotting have caught up, from 0 to 1."""
        cursors = (each.cursor for each in self.series.values())
        behind = self.store.end - min([self._filtered_to, *cursors])
        return 1 - behind / len(self.group) if behind else 1

    def add(self, records: Sequence[Record]) -> None:
        """Add a batch, which must not be empty."""
        store, first = self.store, self.store.end
        records = list(map(self._prepare, records))
        store.add(records)
        times = store.clock.values[-len(records) :].tolist()
        decodeds = [decode(record, self.types) for record in records]
        self.has_fields = self.has_fields or any(decodeds)
        numbers = []
        for record, decoded, when in zip(records, decodeds, times, strict=True):
            if record.kind != "message":
                numbers.append(0)
                continue
            size = len(record.data)
            numbers.append(number := self.groups.number_of(size, decoded))
            self.groups[number].flows[record.direction == "out"].add(when, size)
            self.total += 1
        self.group.extend(numbers)
        self.log.extend(first + np.flatnonzero(store.kind.values[-len(records) :] == TEXT))
        if self._filtered_to == first:
            self._filter_to(store.end)
        if current := [each for each in self.series.values() if each.cursor == first]:
            rows = range(first, store.end)
            self._plot(current, rows, records, decodeds, store.end)
        if self.live and (len(self.group) > MAX_RECORDS or store.bytes_in_memory > MAX_BYTES):
            self._drop_before(store.first_within(MAX_RECORDS * 63 // 64, MAX_BYTES * 63 // 64))
        self.version += 1

    def decode(self, record: Record) -> Decoded | None:
        """Decode a record that came from ``store``. None if it does not."""
        return decode(record, self.types)

    def group_of(self, row: int) -> int:
        return int(self.group.values[row - self.store.first])

    def set_filter(self, expression: str) -> None:
        """Raises ``FilterError``, and then the filter stays as it was."""
        if expression.strip() == self.expression:
            return
        notes: list[str] = []
        test = parse_filter(expression, self.types, notes.append)
        self.expression, self.filter_note = expression.strip(), "".join(notes)
        self._test = test if self.expression else None
        self.shown, self.matches, self._filtered_to = Column(np.int64), 0, self.store.first
        if not self._test:
            self._filter_to(self.store.end)
        self.version += 1

    def plot(self, sources: Iterable[Source]) -> None:
        """Keep a series for each of these sources, and drop the other series."""
        self.series = {
            source: self.series.get(source) or Series(source, self.store.first)
            for source in sources
        }

    def catch_up(self, deadline: float) -> bool:
        """Filter and plot old records until this time. True if some are left."""
        store = self.store
        while self.progress < 1:
            if self._filtered_to < store.end:
                self._filter_to(self._batch_end(self._filtered_to))
            if behind := [each for each in self.series.values() if each.cursor < store.end]:
                # Advance the series that lag most. Once level, all share one decoding of a row.
                first = min(each.cursor for each in behind)
                ahead = (each.cursor for each in behind if each.cursor > first)
                end = min([self._batch_end(first), *ahead])
                self._plot_stored([each for each in behind if each.cursor == first], first, end)
            self.version += 1
            if time.perf_counter() >= deadline:
                break
        return self.progress < 1

    def clear(self) -> None:
        self._drop_before(self.store.end)
        self.total = 0
        for group in self.groups:
            group.forget()
        for series in self.series.values():
            series.not_finite = 0
        self.version += 1

    def _prepare(self, record: Record) -> Record:
        """Give a message what it needs from earlier records, so that it decodes by itself."""
        layouts = self._layouts
        if record.kind == "message":
            usual = layouts.get("A" if record.direction == "in" else "B", layouts.get(None))
            record = with_layout(record, record.layout(usual))
        elif record.kind == "connected":
            layouts[_side(record)] = record.layout()
        return self._follow(record)

    def _batch_end(self, first: int) -> int:
        sizes = self.store.size.values[first - self.store.first :][:BATCH]
        return first + min(len(sizes), 1 + int(sizes.cumsum().searchsorted(BATCH_BYTES)))

    def _filter_to(self, end: int) -> None:
        store, first = self.store, self._filtered_to
        rows = first + np.flatnonzero(
            store.kind.values[first - store.first : end - store.first] != TEXT
        )
        if self._test:
            passed = np.array(list(map(self._test, store.records(rows))), bool)
            if self.live:  # Show connects and disconnects, which explain why a list goes quiet.
                passed |= store.kind.values[rows - store.first] == EVENT
            rows = rows[passed]
        self.shown.extend(rows)
        self.matches += self._messages_among(rows)
        self._filtered_to = end

    def _messages_among(self, rows: "np.typing.NDArray[np.int64]") -> int:
        return int(np.count_nonzero(self.store.kind.values[rows - self.store.first] < EVENT))

    def _plot_stored(self, series: list[Series], first: int, end: int) -> None:
        numbers = self.group.values[first - self.store.first : end - self.store.first]
        wanted = self.groups.numbers_of(each.source.group for each in series)
        rows = first + np.flatnonzero(np.isin(numbers, wanted))
        records = self.store.records(rows)
        self._plot(series, rows.tolist(), records, list(map(self.decode, records)), end)

    def _plot(
        self,
        series: list[Series],
        rows: Sequence[int],
        records: Sequence[Record],
        decodeds: Sequence[Decoded | None],
        end: int,
    ) -> None:
        numbers = self.group.values[np.array(rows, np.int64) - self.store.first].tolist()
        flows: dict[tuple[int, str], list[tuple[int, bytes, Decoded | None]]] = {}
        for row, number, record, decoded in zip(rows, numbers, records, decodeds, strict=True):
            flows.setdefault((number, record.direction), []).append((row, record.data, decoded))
        for (number, direction), messages in flows.items():
            columns = list(zip(*messages, strict=True))
            for each in series:
                if direction and each.source.group == self.groups[number].key:
                    each.add(DIRECTIONS.index(direction), *columns)
        for each in series:
            each.cursor = end

    def _drop_before(self, row: int) -> None:
        store = self.store
        events = np.flatnonzero(store.kind.values[: row - store.first] == EVENT)
        for record in store.records(store.first + events):
            if record.kind == "connected":
                self.earlier_connects[_side(record)] = record
        self.matches -= self._messages_among(self.shown.values[: self.shown.find(row)])
        self.group.drop(row - store.first)
        store.drop_before(row)
        self.shown.drop(self.shown.find(row))
        self.log.drop(self.log.find(row))
        self._filtered_to = max(self._filtered_to, row)
        for series in self.series.values():
            series.drop_before(row)


def _side(record: Record) -> object:
    """A bridge's "A" or "B", or None for a single link."""
    side = (record.extra or {}).get("side")
    return side if side in ("A", "B") else None
