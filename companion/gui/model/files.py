"""Reading a capture into a history, and saving part of one, without holding up the window."""

import json
import os
import stat
import threading
import time
from collections.abc import Iterator
from typing import TextIO

import numpy as np

from vgc_multiplayer.pipe.waiting.job import Job

from ...traffic.capture import VERSION, CaptureError, Record, read_capture
from ...traffic.decode import Types
from ...traffic.export import write_csv
from ...whole_files import replacing
from .history import BATCH, BATCH_BYTES, History
from .store import EVENT

MAX_RECORDS = 20_000_000
MAX_IN_MEMORY = 16 << 20


class OpenCapture:
    """A capture that is being read, or has been.

    Raises:
        CaptureError: It cannot be opened, or is not a capture.
    """

    def __init__(self, path: str, types: Types | None) -> None:
        self.path = path
        self.history = History(types, live=False)
        self.damaged = 0
        self.problem = ""
        """The first damaged line, or what stopped the reading."""
        try:
            status = os.stat(path)
            if not stat.S_ISREG(status.st_mode):  # Reading a pipe or a port could block for ever.
                raise CaptureError(f"cannot open {path}: it is not an ordinary file")
            self._file = open(path, "rb")  # noqa: SIM115
        except (OSError, ValueError) as error:
            raise CaptureError(f"cannot open {path}: {_cause(error)}") from None
        self._size = status.st_size
        self._records = read_capture(self._file, os.path.basename(path), self._note_damage)
        self.load(0)
        if self.problem and not (self.loading or self.history.store.end):
            raise CaptureError(self.problem)

    @property
    def loading(self) -> bool:
        return not self._file.closed

    @property
    def progress(self) -> float:
        return min(1, self._file.tell() / max(1, self._size)) if self.loading else 1

    def load(self, deadline: float) -> None:
        """Read until this time on ``perf_counter``, and one batch at least."""
        while self.loading:
            batch: list[Record] = []
            try:
                try:
                    self._read_batch(batch)
                finally:
                    if batch:
                        self.history.add(batch)
                self._check_room()
            except CaptureError as error:
                self._stop(error.message)
            except OSError as error:
                self._stop(f"cannot read all of {self.path}: {_cause(error)}")
            if time.perf_counter() >= deadline:
                break

    def close(self) -> None:
        self._file.close()

    def _read_batch(self, batch: list[Record]) -> None:
        size = 0
        for record in self._records:
            batch.append(record)
            size += len(record.data)
            if len(batch) >= BATCH or size >= BATCH_BYTES:
                return
        self.close()

    def _check_room(self) -> None:
        store = self.history.store
        if store.bytes_in_memory > MAX_IN_MEMORY:
            store.spill()
        if store.end >= MAX_RECORDS and self.loading:
            raise CaptureError(f"the window opens {MAX_RECORDS:,} records at most; try `vgc show`")

    def _note_damage(self, error: CaptureError) -> None:
        self.damaged += 1
        self.problem = self.problem or error.message

    def _stop(self, problem: str) -> None:
        self.problem = problem
        self.close()


class SaveJob:
    """Writes the messages that pass the filter. The file appears whole, or not at all.

    ``write_csv`` cannot be paused, so it runs on a thread. That thread is held up outside ``work``,
    or it would compete with drawing for the interpreter.
    """

    def __init__(self, history: History, path: str, *, as_csv: bool) -> None:
        self.path, self.progress = path, 0.0
        self._store, self._types = history.store.snapshot(), history.types
        self._connects = list(history.earlier_connects.values())
        shown, kinds = history.shown.values, self._store.kind.values
        messages = shown[kinds[shown - self._store.first] < EVENT]
        self.count = len(messages)
        numbers = np.unique(history.group.values[messages - self._store.first])
        decoded = history.decode(self._store.record(int(messages[0]))) if self.count else None
        self._type_name = decoded.name if decoded and len(numbers) == 1 and numbers[0] else None
        # A capture keeps its connects, which say whose layout it is in, and its debug lines.
        others = self._store.first + np.flatnonzero(kinds >= EVENT)
        self._rows = messages if as_csv else np.union1d(messages, others)
        self._may_run = threading.Event()
        self._job = Job(lambda: self._write(as_csv))

    def work(self, deadline: float) -> bool:
        """Let the thread run until this time. True when done. Raises ``CaptureError``."""
        self._may_run.set()
        self._job.join(max(0, deadline - time.perf_counter()))
        self._may_run.clear()
        if not self._job.done:
            return False
        try:
            self._job.result()
        except (OSError, ValueError) as error:
            raise CaptureError(f"cannot save {self.path}: {_cause(error)}") from None
        return True

    def _write(self, as_csv: bool) -> None:
        if os.path.exists(self.path) and not os.path.isfile(self.path):
            raise ValueError("it is not an ordinary file")
        with (
            replacing(self.path, private=True) as partial,
            open(partial, "w", encoding="utf-8", newline="") as out,
        ):
            if as_csv:
                write_csv(self._records(), out, self._types, self._type_name)
            else:
                self._write_capture(out)

    def _write_capture(self, out: TextIO) -> None:
        print(json.dumps({"vgc_capture": VERSION}), file=out)
        out.writelines(f"{record.to_json()}\n" for record in self._connects)
        for record in self._records():
            if record.kind == "message" and record.extra:
                extra = {k: v for k, v in record.extra.items() if k not in ("console", "layout")}
                record = record._replace(extra=extra)
            out.write(f"{record.to_json()}\n")

    def _records(self) -> Iterator[Record]:
        for start in range(0, len(self._rows), BATCH // 4):
            self._may_run.wait()
            self.progress = start / len(self._rows)
            yield from self._store.records(self._rows[start : start + BATCH // 4])


def _cause(error: Exception) -> object:
    return getattr(error, "strerror", None) or error
