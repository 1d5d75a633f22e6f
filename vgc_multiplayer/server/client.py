"""One connection to the server."""

import contextlib
import socket
from collections.abc import Callable
from typing import Any

from ..link.line import Line
from ..netcode.lobby import Member
from ..transports.sockets import tcp_channel
from ..wire.frames import MESSAGE_TAG, pack_header

BACKLOG_LIMIT = 64 * 1024
"""Unsent bytes past which a client counts as not reading."""

_KERNEL_BUFFER = 16 * 1024


class Client:
    def __init__(
        self,
        sock: socket.socket,
        address: tuple[Any, ...],
        now: float,
        allowance: float,
        on_backlog: Callable[["Client"], None],
    ) -> None:
        with contextlib.suppress(OSError):
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _KERNEL_BUFFER)
        self.line = Line(tcp_channel(sock, address), now)
        self.fd, self.host = sock.fileno(), address[0]
        self.member: Member | None = None
        self.last_heard = now
        """When a message was last accepted. Garbage keeps nobody's seat warm."""
        self.token = b""
        self.lane_address: tuple[Any, ...] | None = None
        self.udp: socket.socket | None = None
        self._allowance, self._topped_up = allowance, now
        self._on_backlog = on_backlog

    def spend(self, messages: float, rate: float, now: float) -> bool:
        """Charge messages to the client's allowance. False if it is overdrawn."""
        allowance = self._allowance + (now - self._topped_up) * rate
        self._allowance = (allowance if allowance < 2 * rate else 2 * rate) - messages
        self._topped_up = now
        return self._allowance >= 0

    def send(self, message: bytes) -> None:
        line, frame, sent = self.line, pack_header(MESSAGE_TAG, len(message)) + message, 0
        if line.closing:
            return
        if not line.outbox.size:
            try:
                sent = line.channel.write(frame)
            except OSError:
                sent = 0
        if sent < len(frame):
            line.send(frame, 1, sent)
            self._on_backlog(self)

    def send_datagram(self, message: bytes) -> None:
        try:
            if self.udp and self.lane_address:
                self.udp.sendto(self.token + message, self.lane_address)
        except OSError:
            return  # Lost, as any datagram may be.
