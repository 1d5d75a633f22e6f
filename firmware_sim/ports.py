"""The console's end of the cable: a pty, or where there is none a loopback socket."""

import contextlib
import os
import select
import socket
import sys
from typing import Protocol

from vgc_multiplayer.pipe.waiting.descriptors import READ, WRITE, Watch, wait_once

HAS_PTY = sys.platform != "win32"


class Port(Protocol):
    name: str
    """What a program on the PC opens."""
    is_open: bool
    """A program on the PC has it open, as of the last read or write."""

    def read(self, size: int) -> bytes:
        """Return the bytes that are waiting. Never blocks."""

    def write(self, data: bytes) -> int:
        """Return how much was written. While the port is not open, data is discarded (C8)."""

    @property
    def readable(self) -> Watch:
        """What to wait on until ``read`` has something to do."""

    @property
    def writable(self) -> Watch: ...

    def at_1200_baud(self) -> bool: ...

    def refuse_others(self) -> None:
        """Turn away a program that tries to open the port while another has it."""

    def close(self) -> None: ...


class SocketPort:
    """Serves one program at a time as ``socket://127.0.0.1:PORT``."""

    def __init__(self, name: str | None = None) -> None:
        port = int(name.rpartition(":")[2]) if name else 0
        self._listener = socket.create_server(("127.0.0.1", port))
        # A serial port buffers kilobytes, not megabytes; accepted sockets inherit this.
        self._listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 8192)
        self._listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 8192)
        self._listener.setblocking(False)
        self._client: socket.socket | None = None
        self.name = f"socket://127.0.0.1:{self._listener.getsockname()[1]}"
        self.is_open = False

    def read(self, size: int) -> bytes:
        try:
            data = self._accept().recv(size)
        except BlockingIOError:
            return b""
        except OSError:
            data = b""
        if not data:
            self._hang_up()
        return data

    def write(self, data: bytes) -> int:
        try:
            return self._accept().send(data)
        except BlockingIOError:
            return 0 if self._client else len(data)
        except OSError:  # Closed by the PC. What it wrote before that can still be read.
            return len(data)

    @property
    def readable(self) -> Watch:
        return {(self._client or self._listener).fileno(): READ}

    @property
    def writable(self) -> Watch:
        return {self._client.fileno(): WRITE} if self._client else {}

    def at_1200_baud(self) -> bool:
        return False

    def refuse_others(self) -> None:
        if not (self._client and wait_once({self._listener.fileno(): READ}, 0)):
            return
        # Unread bytes may be those of a program that has closed the port, and is opening it again.
        if not wait_once({self._client.fileno(): READ}, 0):
            with contextlib.suppress(OSError):
                self._listener.accept()[0].close()

    def close(self) -> None:
        self._listener.close()
        self._hang_up()

    def _accept(self) -> socket.socket:
        if self._client is None:
            self._client, _ = self._listener.accept()
            self._client.setblocking(False)
            self._client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.is_open = True
        return self._client

    def _hang_up(self) -> None:
        if self._client:
            self._client.close()
        self._client, self.is_open = None, False


if sys.platform != "win32":
    import termios
    import tty

    class PtyPort:
        def __init__(self) -> None:
            self._master, slave = os.openpty()
            tty.setraw(slave)  # Or it would echo.
            self.name = os.ttyname(slave)
            os.close(slave)  # From here on the master hangs up whenever no program has the port.
            os.set_blocking(self._master, False)
            self._hang_ups = select.poll()
            self._hang_ups.register(self._master, 0)
            self.is_open = False

        def read(self, size: int) -> bytes:
            try:
                data = os.read(self._master, size)
            except BlockingIOError:
                self.is_open = True
                return b""
            except OSError:
                data = b""
            self.is_open = bool(data)
            return data

        def write(self, data: bytes) -> int:
            if any(event & select.POLLHUP for _, event in self._hang_ups.poll(0)):
                return len(data)
            try:
                return os.write(self._master, data)
            except BlockingIOError:
                return 0
            except OSError:
                return len(data)

        @property
        def readable(self) -> Watch:
            return {self._master: READ} if self.is_open else {}  # A hung-up master is always ready.

        @property
        def writable(self) -> Watch:
            return {self._master: WRITE}

        def at_1200_baud(self) -> bool:
            with contextlib.suppress(termios.error):
                return bool(termios.tcgetattr(self._master)[5] == termios.B1200)
            return False

        def refuse_others(self) -> None:
            """A pty cannot. Our own programs keep each other out with ``flock``."""

        def close(self) -> None:
            os.close(self._master)
