"""The socket under a client's UDP lane."""

import contextlib
import socket
from collections.abc import Iterator

from ..netcode.protocol import MAX_DATAGRAM
from ..pipe.waiting.forking import closed_in_child

_DATAGRAMS_PER_POLL = 512


class UdpSocket:
    """Datagrams to and from a pipe's peer. Making one may raise ``OSError``."""

    def __init__(self, pipe: socket.socket) -> None:
        self._socket = closed_in_child(socket.socket(pipe.family, socket.SOCK_DGRAM))
        try:
            self._socket.setblocking(False)
            self._socket.connect(pipe.getpeername())
        except OSError:
            self._socket.close()
            raise
        self.fd = self._socket.fileno()

    def send(self, datagram: bytes) -> None:
        with contextlib.suppress(OSError):  # Lost, as any datagram may be.
            self._socket.send(datagram)

    def receive(self) -> Iterator[bytes]:
        with contextlib.suppress(OSError):  # No more datagrams, or the port is closed.
            for _ in range(_DATAGRAMS_PER_POLL):
                yield self._socket.recv(MAX_DATAGRAM)

    def close(self) -> None:
        self._socket.close()
