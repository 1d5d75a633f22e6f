"""The one path for ports that cannot be selected: every port on Windows, and URLs like loop://."""

import contextlib
import errno
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from queue import SimpleQueue

import serial

from ...reasons import Code, Reason
from ...text import printable
from ..waiting.descriptors import READ
from ..waiting.waker import Waker
from ..wire.frames import MESSAGE_TAG
from .base import UNPLUGGED, Channel, describe

_READ_AHEAD = 256  # Reads, each of at most _READ_SIZE bytes.
_READ_SIZE = 4096
_WRITE_AHEAD = 4096
_WRITE_SIZE = 256  # Small enough to show progress, and even, as C6 needs.
_READ_TIMEOUT = 0.05
_MOMENT = 0.005

# pyserial keeps only the text of an error. These are its words for a POSIX port that has gone, and
# Windows' numbers for one: not found, access denied, bad command, general failure, no such device,
# operation aborted and not connected.
_UNPLUGGED = re.compile(
    r"device disconnected|\[Errno (5|6|19)\]|, None, (2|5|22|31|433|995|1167)\)"
)


class ThreadedPort(Channel):
    """A reading and a writing thread do the blocking, and wake a socket that can be selected.

    They share only queues with the link. A lock could be left held by an interrupt.
    """

    def __init__(self, port: serial.Serial) -> None:
        port.timeout = _READ_TIMEOUT
        self._port = port
        self._waker = Waker()
        [self.fd] = self._waker.watch
        self.read, self.write = self._read, self._write
        self._incoming: deque[bytes] = deque()
        self._outgoing: deque[bytes] = deque()  # The first stays until all of it has gone.
        self._sent = 0  # Bytes of that one.
        self._work: SimpleQueue[None] = SimpleQueue()
        self._ended = False
        self._error: Exception | None = None
        self._writer = self._start("vgc-port-writer", self._write_port)
        self._reader = self._start("vgc-port-reader", self._read_port_then_close)

    def watch(self, *, reading: bool, writing: bool) -> int:
        return READ  # The socket is also woken when there is room to write.

    def buffered(self) -> int:
        return 0 if self._ended else max(0, sum(map(len, self._outgoing.copy())) - self._sent)

    def buffered_messages(self) -> int:
        return sum(frames.count(MESSAGE_TAG) for frames in self._outgoing.copy())

    def describe_loss(self, error: OSError | None) -> Reason:
        if self._error is None:
            return UNPLUGGED
        cause = printable(describe(self._error))
        if _UNPLUGGED.search(str(self._error)):
            return Reason(Code.UNPLUGGED, f"unplugged ({cause})")
        return Reason(Code.PORT_FAILED, f"the port failed: {cause}")

    def close(self) -> None:
        self._end()
        self._waker.close()
        with contextlib.suppress(Exception):
            self._port.cancel_read()
        self._reader.join(_MOMENT)  # Usually enough for the port to be free on return.

    def _read(self, size: int) -> bytes:
        self._waker.clear()
        ended = self._ended  # Read before the queue, or its last bytes could be missed.
        count = min(len(self._incoming), max(1, size // _READ_SIZE))
        data = b"".join([self._incoming.popleft() for _ in range(count)])
        if self._incoming or ended:
            self._waker.wake()
        if not (data or ended):
            raise BlockingIOError(errno.EAGAIN, "nothing to read")
        return data

    def _write(self, data: bytes | memoryview) -> int:
        if self._ended:
            raise BrokenPipeError(errno.EPIPE, "the port has gone")
        self._work.put(None)  # In case an interrupt kept the last write from waking the thread.
        if self.buffered() >= _WRITE_AHEAD:
            raise BlockingIOError(errno.EAGAIN, "no room to write")
        self._outgoing.append(bytes(data))
        self._work.put(None)
        return len(data)

    def _read_port_then_close(self) -> None:
        with self._ending_on_error():
            while not self._ended:
                if len(self._incoming) >= _READ_AHEAD:
                    time.sleep(_MOMENT)
                elif data := self._port.read(min(self._port.in_waiting, _READ_SIZE) or 1):
                    self._incoming.append(data)
                    self._waker.wake()
        if self._outgoing:  # Free the writer, and spare close() a long wait.
            for abort in ("cancel_write", "reset_output_buffer"):
                with contextlib.suppress(Exception):
                    getattr(self._port, abort)()
        self._writer.join(1.0)
        with contextlib.suppress(Exception):
            self._port.close()

    def _write_port(self) -> None:
        with self._ending_on_error():
            while not self._ended:
                if not self._outgoing:
                    self._work.get()
                    continue
                piece = self._outgoing[0][self._sent : self._sent + _WRITE_SIZE]
                self._port.write(piece)
                if self._sent + len(piece) < len(self._outgoing[0]):
                    self._sent += len(piece)
                else:  # It counts as buffered until it is removed, or closing would discard it.
                    self._sent = 0
                    self._outgoing.popleft()
                    self._waker.wake()

    @contextlib.contextmanager
    def _ending_on_error(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # pyserial raises many classes, not all of them OSError.
            self._error = self._error or error
        self._end()

    def _end(self) -> None:
        self._ended = True
        self._work.put(None)
        self._waker.wake()

    @staticmethod
    def _start(name: str, work: Callable[[], None]) -> threading.Thread:
        thread = threading.Thread(target=work, name=name, daemon=True)
        thread.start()
        return thread
