"""Collecting what a program prints, as it prints it."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Iterator
from io import FileIO
from math import inf

from vgc_multiplayer.pipe.waiting.descriptors import READ, Watch, wait_once
from vgc_multiplayer.text import printable

from ..base import OUTPUT_TAIL

UNREAD_LIMIT = 1 << 16
"""Bytes of stdout that may wait for ``take``. Past that the program blocks, as on a console."""

_LAST_WORDS_TIME = 0.5
_CATCH_UP_TIME = 0.05
_CAN_WAIT = sys.platform != "win32"  # There, nothing tells whether a pipe has something to read.


class Output:
    """Keeps the end of stdout and stderr and, if ``forwarded``, all stdout until it is taken."""

    def __init__(self, *, forwarded: bool) -> None:
        self._forwarded = forwarded
        self._changed = threading.Condition()
        self._tail = self._unread = b""
        self._ending = False
        self._readers: list[threading.Thread] = []
        self._open: Watch = {}

    @contextlib.contextmanager
    def streams(self) -> Iterator[tuple[int, int]]:
        """Yield descriptors for stdout and stderr, to start the program with inside the block."""
        with contextlib.ExitStack() as cleanup:
            stdout, stderr = _line_buffered_pipe(), os.pipe()
            for (ours, theirs), forwarded in ((stdout, self._forwarded), (stderr, False)):
                cleanup.callback(os.close, theirs)
                with self._changed:
                    self._open[ours] = READ
                reader = threading.Thread(
                    target=self._read, args=(ours, forwarded), name="vgc-output", daemon=True
                )
                reader.start()
                self._readers.append(reader)
            yield stdout[1], stderr[1]

    @property
    def tail(self) -> str:
        """The last 4,000 bytes that it has printed so far, with control characters escaped."""
        if _CAN_WAIT:
            with self._changed:
                self._changed.wait_for(lambda: not wait_once(self._open, 0), _LAST_WORDS_TIME)
        elif self._open:
            time.sleep(_CATCH_UP_TIME)
        return "\n".join(map(printable, self._tail.decode(errors="replace").splitlines()))

    def take(self) -> bytes:
        """Return the stdout that has come since the last call."""
        with self._changed:
            unread, self._unread = self._unread, b""
            self._changed.notify_all()
        return unread

    def finish(self) -> None:
        """Once the program has ended, wait for the last of its output."""
        with self._changed:
            self._ending = True
            self._changed.notify_all()
            readers, self._readers = self._readers, []
        for reader in readers:
            reader.join(_LAST_WORDS_TIME)

    def _read(self, descriptor: int, forwarded: bool) -> None:
        with open(descriptor, "rb", buffering=0) as stream:
            # A pty whose other end has closed raises EIO, where a pipe returns nothing.
            with contextlib.suppress(OSError):
                while self._read_once(stream, forwarded):
                    pass
            with self._changed:
                del self._open[descriptor]
                self._changed.notify_all()

    def _read_once(self, stream: FileIO, forwarded: bool) -> bool:
        # Reading under the lock lets ``tail`` know that whatever is not in the pipe is kept.
        if _CAN_WAIT and not wait_once({stream.fileno(): READ}, inf):
            return True
        with self._changed if _CAN_WAIT else contextlib.nullcontext():
            data = stream.read(UNREAD_LIMIT)
            self._keep(data, forwarded)
        return bool(data)

    def _keep(self, data: bytes, forwarded: bool) -> None:
        with self._changed:
            self._tail = (self._tail + data)[-OUTPUT_TAIL:]
            self._changed.notify_all()
            if forwarded and data:
                self._changed.wait_for(self._has_room)
                self._unread = (self._unread + data)[-4 * UNREAD_LIMIT :]

    def _has_room(self) -> bool:
        return self._ending or len(self._unread) < UNREAD_LIMIT


def _line_buffered_pipe() -> tuple[int, int]:
    """The SDK never flushes ``blit::debug``, and C flushes each line only to a terminal."""
    if sys.platform != "win32":
        import tty

        with contextlib.suppress(OSError):
            ours, theirs = os.openpty()
            tty.setraw(theirs)
            return ours, theirs
    return os.pipe()
