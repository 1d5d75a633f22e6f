"""What the layered channels share: a socket that is written to a record at a time."""

import socket

from .base import Channel, is_from_os
from .sockets import SocketChannel


class RecordChannel(Channel):
    """Keeps the end of a record that the socket did not take, since it cannot be made again."""

    layered = True

    def __init__(self, inner: "SocketChannel | RecordChannel", name: str) -> None:
        self.fd, self.name, self.linger = inner.fd, name, inner.linger
        self.socket: socket.socket = inner.socket
        self._inner = inner
        self._unwritten = b""

    def watch(self, *, reading: bool, writing: bool) -> int:
        return super().watch(reading=reading, writing=writing or bool(self._unwritten))

    def buffered(self) -> int:
        return len(self._unwritten)

    def unsent(self) -> int | None:
        unsent = self._inner.unsent()
        return (self.buffered() or None) if unsent is None else unsent + self.buffered()

    def close(self) -> None:
        self._inner.close()

    def _flush_quietly(self) -> None:
        """Write what is left. If the socket fails, the next read says so."""
        try:
            if self._unwritten:
                self._flush()
        except OSError as error:
            if not is_from_os(error):
                raise

    def _flush(self) -> bool:
        """True if nothing is left."""
        unwritten, self._unwritten = self._unwritten, b""  # A socket that fails takes no more.
        try:
            self._unwritten = unwritten[self._inner.write(unwritten) :]
        except BlockingIOError:
            self._unwritten = unwritten
        return not self._unwritten
