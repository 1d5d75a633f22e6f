"""The one path for ports that cannot be selected: every port on Windows, and URLs like loop://."""

import contextlib
import socket
import threading
from collections import deque
from collections.abc import Callable

import serial

from .base import Channel
from .waiting import READ

_READ_AHEAD = 256 * 1024
_WRITE_AHEAD = 16 * 1024
_WRITE_SIZE = 1024  # Small enough to show progress, and even, as C6 needs.
_READ_TIMEOUT = 0.05
_CLOSE_WAIT = 0.005


class ThreadedPort(Channel):
    """A reading and a writing thread do the blocking, and ring a socket that can be selected."""

    def __init__(self, port: serial.Serial) -> None:
        port.timeout = _READ_TIMEOUT
        self._port = port
        self._bell, self._ringer = socket.socketpair()
        self._bell.setblocking(False)
        self._ringer.setblocking(False)
        self.fd = self._bell.fileno()
        self.read = self._read
        self.write = self._write

        self._changed = threading.Condition()  # Guards everything below.
        self._incoming = bytearray()
        self._outgoing: deque[bytes] = deque()
        self._outgoing_size = 0
        self._ended = False

        self._writer = self._start("vgc-port-writer", self._write_port)
        self._reader = self._start("vgc-port-reader", self._read_port_then_close)

    def watch(self, *, reading: bool, writing: bool) -> int:
        return READ  # The bell also rings when there is room to write.

    def buffered(self) -> int:
        return 0 if self._ended else self._outgoing_size

    def close(self) -> None:
        self._end()
        self._bell.close()
        with contextlib.suppress(Exception):
            self._port.cancel_read()
        self._reader.join(_CLOSE_WAIT)  # Usually enough for the port to be free on return.

    def _read(self, size: int) -> bytes:
        with self._changed:
            with contextlib.suppress(BlockingIOError):
                self._bell.recv(4096)
            data = bytes(self._incoming[:size])
            del self._incoming[:size]
            if not data and not self._ended:
                raise BlockingIOError
            if self._incoming or self._ended:
                self._ring()
            self._changed.notify_all()
            return data

    def _write(self, data: bytes | bytearray) -> int:
        with self._changed:
            if self._ended:
                raise BrokenPipeError
            if self._outgoing_size >= _WRITE_AHEAD:
                raise BlockingIOError
            taken = bytes(data[:_WRITE_AHEAD])
            self._outgoing += (
                taken[at : at + _WRITE_SIZE] for at in range(0, len(taken), _WRITE_SIZE)
            )
            self._outgoing_size += len(taken)
            self._changed.notify_all()
            return len(taken)

    def _read_port_then_close(self) -> None:
        with contextlib.suppress(Exception):  # An unplugged port raises errors of many classes.
            while self._wait_for(lambda: len(self._incoming) < _READ_AHEAD):
                if data := self._port.read(self._port.in_waiting or 1):
                    with self._changed:
                        if not self._incoming:
                            self._ring()
                        self._incoming += data
        self._end()
        if self._outgoing_size:  # Free the writer, and spare close() a long wait.
            for abort in ("cancel_write", "reset_output_buffer"):
                with contextlib.suppress(Exception):
                    getattr(self._port, abort)()
        self._writer.join(1.0)
        with contextlib.suppress(Exception):
            self._port.close()
        with self._changed:
            self._ringer.close()

    def _write_port(self) -> None:
        with contextlib.suppress(Exception):
            while self._wait_for(lambda: bool(self._outgoing)):
                piece = self._outgoing.popleft()
                self._port.write(piece)
                with self._changed:
                    self._outgoing_size -= len(piece)
                    self._ring()
        self._end()

    def _wait_for(self, condition: Callable[[], bool]) -> bool:
        """Wait for the condition; False if the port ended instead."""
        with self._changed:
            self._changed.wait_for(lambda: self._ended or condition())
            return not self._ended

    def _end(self) -> None:
        with self._changed:
            self._ended = True
            self._ring()
            self._changed.notify_all()

    def _ring(self) -> None:
        with contextlib.suppress(OSError):
            self._ringer.send(b"!")

    @staticmethod
    def _start(name: str, work: Callable[[], None]) -> threading.Thread:
        thread = threading.Thread(target=work, name=name, daemon=True)
        thread.start()
        return thread
