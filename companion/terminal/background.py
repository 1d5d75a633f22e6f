"""A server's stdout and stderr, written from threads, so that a blocked one never stops play."""

import io
import logging
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from logging.handlers import QueueHandler
from queue import SimpleQueue
from typing import TYPE_CHECKING, TextIO

from vgc_multiplayer.text import printable

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

QUEUE_LIMIT = 1 << 20
"""Bytes that may wait for one stream. What is printed may take half, so the log has the rest."""

_LONGEST_RECORD = 16_384  # Characters.
_GATHER = 0.01  # Seconds between writes, so that the thread wakes for many lines at once.
_RETRY = 0.2
_EXIT_TIMEOUT = 0.25


class BackgroundStream(io.RawIOBase):
    """A stream whose writes never wait or fail. A thread passes them on to the real one.

    Lines that do not fit the queue, or that the real stream refuses, are counted in ``lost``, and
    the stream is told how many once it works again. ``logging``'s own ``QueueListener`` will not
    do: it cannot be stopped while its stream is blocked, and rules ``print`` as well as log.
    """

    def __init__(self, stream: TextIO | None) -> None:
        super().__init__()
        self.lost = 0
        self.waiting = 0
        """Bytes that are queued or being written."""
        self.encoding: str = getattr(stream, "encoding", "utf-8")
        # Bypass its buffer: blocked in that, the thread would hold a lock that exiting needs.
        buffer = getattr(stream, "buffer", None)
        self._raw: io.RawIOBase | None = getattr(buffer, "raw", buffer)
        # Both are written in C, so rules that are interrupted in a print cannot leave a lock held.
        self._lock = threading.RLock()
        self._queue: SimpleQueue[bytes] = SimpleQueue()
        self._mid_line = self._finishing = False
        self._thread = threading.Thread(target=self._run, name="vgc-output", daemon=True)
        self._thread.start()

    def writable(self) -> bool:
        return True

    def close(self) -> None:
        """Do nothing, since every game shares the stream."""

    def isatty(self) -> bool:
        return self._raw is not None and self._raw.isatty()

    def fileno(self) -> int:
        return self._raw.fileno() if self._raw else super().fileno()

    def write(self, data: "ReadableBuffer", /) -> int:
        self.put_nowait(data := bytes(data), QUEUE_LIMIT // 2)
        return len(data)

    def put_nowait(self, data: bytes, limit: int = QUEUE_LIMIT) -> None:
        """Queue some lines, or count them as lost if over ``limit`` bytes would then wait."""
        with self._lock:
            if self.waiting + len(data) <= limit:
                self.waiting += len(data)
                self._queue.put(data)
                return
            self.lost += data.count(b"\n")
            if not self.waiting:  # Wake the thread, to report the loss.
                self._queue.put(b"")

    def finish(self, timeout: float = 0.0) -> None:
        """End the thread once it has tried to write what is queued, and wait ``timeout`` for it."""
        self._finishing = True
        self._queue.put(b"")
        self._thread.join(timeout)

    def _run(self) -> None:
        reported = 0
        while not (self._finishing and self._queue.empty()):
            first = self._queue.get() if self.lost == reported else b""
            data = first + b"".join(self._queue.get() for _ in range(self._queue.qsize()))
            unwritten = self._write(data)
            with self._lock:
                self.waiting -= len(data)
                self.lost += unwritten.count(b"\n")
            pause = _GATHER
            if count := self.lost - reported:
                text = f"{time.strftime('%H:%M:%S')} lost {count} lines that could not be written\n"
                if self._write((b"\n" if self._mid_line else b"") + text.encode(self.encoding)):
                    pause = _RETRY
                else:
                    reported += count
            time.sleep(0 if self._finishing else pause)

    def _write(self, data: bytes) -> bytes:
        """Write to the real stream, and return what it refused."""
        with suppress(OSError, ValueError):
            while data and self._raw is not None:
                if taken := self._raw.write(data):
                    self._mid_line, data = not data.endswith(b"\n", 0, taken), data[taken:]
                else:  # It is full, and does not block.
                    time.sleep(_RETRY)
        return data


class BackgroundOutput(QueueHandler):
    """Both streams, and the logging handler that queues on the second."""

    def __init__(self) -> None:
        self.out, self.err = BackgroundStream(sys.stdout), BackgroundStream(sys.stderr)
        super().__init__(self.err)  # type: ignore[arg-type]
        self.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))

    def prepare(self, record: logging.LogRecord) -> bytes:
        text = self.format(record)
        if len(text) > _LONGEST_RECORD:
            text = f"{text[: _LONGEST_RECORD // 2]} ... {text[-_LONGEST_RECORD // 2 :]}"
        lines = "".join(printable(line) + "\n" for line in text.split("\n"))
        return lines.encode(self.err.encoding, "backslashreplace")


_entered: list[BackgroundOutput] = []


@contextmanager
def background_output() -> Iterator[BackgroundOutput]:
    """Replace ``sys.stdout`` and ``sys.stderr`` by background streams.

    Enter it before loading a game, which may keep those streams, as ``logging.basicConfig`` does.
    A nested use gets the same ``BackgroundOutput``.
    """
    if _entered:
        yield _entered[0]
        return
    output, real = BackgroundOutput(), (sys.stdout, sys.stderr)
    streams = output.out, output.err
    wrappers = [
        io.TextIOWrapper(stream, stream.encoding, "backslashreplace", line_buffering=True)  # type: ignore[type-var]
        for stream in streams
    ]
    sys.stdout, sys.stderr = wrappers
    _entered.append(output)
    try:
        yield output
    finally:
        _entered.clear()
        sys.stdout, sys.stderr = real
        for wrapper in wrappers:
            with suppress(ValueError):  # A game has detached it.
                wrapper.flush()
        give_up = time.perf_counter() + _EXIT_TIMEOUT
        for stream in streams:
            stream.finish(max(0.0, give_up - time.perf_counter()))
