"""Writing to the terminal from a thread, so that a slow one never stops the link (C12)."""

import contextlib
import select
import sys
import threading
from collections.abc import Callable
from functools import partial
from typing import Self, TextIO

from vgc_multiplayer.text import printable

from ..traffic.capture import Record
from ..traffic.runner import STOP_CHECK, Stop

BACKLOG_LIMIT = 8 << 20
"""Bytes of records that may wait for the terminal, each counting 200 more than its length."""

_RECORD_OVERHEAD = 200
_PRINT_INTERVAL = 0.01
_PROMPT_INTERVAL = 0.04  # Longer, since the prompt is drawn again after each print.
_EXIT_TIMEOUT = 2.0


class Printer:
    """Prints records and notes from a thread of its own.

    Args:
        describe: Gives a record's line, or None to leave it out. It runs on the printer's thread.
        lossless: When the backlog is full, ``add`` blocks, instead of skipping and counting.
        limit: The size of the backlog, as for ``BACKLOG_LIMIT``.
    """

    def __init__(
        self,
        describe: Callable[[Record], str | None],
        stop: Stop,
        *,
        lossless: bool,
        limit: int = BACKLOG_LIMIT,
    ) -> None:
        self.failure: OSError | None = None
        self.paused = False
        """Lines are held back, up to the limit. Notes are still printed."""
        self.above_prompt: Callable[[Callable[[], None]], None] | None = None
        """Runs a write to the terminal with the prompt out of its way."""
        self._describe = describe
        self._stop = stop
        self._lossless, self._limit = lossless, limit
        self._changed = threading.Condition()
        self._queue: list[Record | str] = []  # A string is a note for stderr.
        self._size = self._skipped = 0
        self._lines: list[str] = []  # Described, and not printed yet.
        self._lines_size = self._lines_skipped = 0
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="vgc-printer", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        while self._thread.is_alive() and not self._stop:
            self._thread.join(STOP_CHECK)
        self._thread.join(_EXIT_TIMEOUT)
        if self.failure and not isinstance(self.failure, BrokenPipeError):
            raise self.failure

    def add(self, record: Record) -> None:
        """Queue a record for stdout."""
        with self._changed:
            while self._lossless and self._size > self._limit and not self._stop:
                self._changed.wait(STOP_CHECK)
            # A connect gets a higher limit, since it selects the layout of later messages.
            limit = self._limit * (2 if record.kind == "connected" else 1)
            if self._size > limit and not self._lossless:
                self._skipped += 1
            else:
                self._queue.append(record)
                self._size += len(record.data) + len(record.text) + _RECORD_OVERHEAD

    def note(self, text: str) -> None:
        """Queue a line for stderr."""
        with self._changed:
            if self._size <= 2 * self._limit:  # A flood of records must not hide an error.
                self._queue.append(text)
                self._size += len(text) + _RECORD_OVERHEAD

    def _run(self) -> None:
        try:
            while not self._closing.wait(
                _PROMPT_INTERVAL if self.above_prompt else _PRINT_INTERVAL
            ):
                self._print_queue()
                _raise_if_pipe_closed()
            self.paused = False
            self._print_queue()
        except OSError as error:
            self.failure = error
            self._stop.request()

    def _print_queue(self) -> None:
        with self._changed:
            items, skipped = self._queue, self._skipped
            self._queue, self._size, self._skipped = [], 0, 0
            self._changed.notify()
        for item in items:
            if isinstance(item, str):
                self._print_lines()
                self._print(sys.stderr, printable(item) + "\n")
            elif (line := self._describe(item)) is None:
                continue
            elif self.paused and self._lines_size > self._limit and not self._lossless:
                self._lines_skipped += 1
            else:
                self._lines.append(line + "\n")
                self._lines_size += len(line) + _RECORD_OVERHEAD
        self._lines_skipped += skipped
        self._print_lines()

    def _print_lines(self) -> None:
        if self.paused and not (self._lossless and self._lines_size > self._limit):
            return
        if self._lines_skipped:
            self._lines.append(f"... {self._lines_skipped:,} records not shown, to keep up\n")
        lines, self._lines, self._lines_size, self._lines_skipped = self._lines, [], 0, 0
        if lines:
            self._print(sys.stdout, "".join(lines))

    def _print(self, stream: TextIO, text: str) -> None:
        if self.above_prompt and stream.isatty():
            self.above_prompt(partial(_write, stream, text))
        else:
            _write(stream, text)


def _write(stream: TextIO, text: str) -> None:
    # Bypass the buffer: blocked on a full pipe, this thread would hold its lock at exit.
    raw = getattr(stream.buffer, "raw", stream.buffer)
    data = memoryview(text.encode(stream.encoding, "backslashreplace"))
    while data:
        data = data[raw.write(data) or 0 :]


def _raise_if_pipe_closed() -> None:
    """Notice a closed pipe even while there is nothing to write to it."""
    if sys.platform == "linux":
        poller = select.poll()
        with contextlib.suppress(ValueError):
            poller.register(sys.stdout, 0)
        if poller.poll(0):
            raise BrokenPipeError
