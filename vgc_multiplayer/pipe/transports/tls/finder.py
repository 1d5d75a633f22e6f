"""Dialling a ``tls`` endpoint."""

import socket
import ssl
from math import inf
from typing import Any

from ....reasons import Code, Reason, Status
from ...waiting.job import CHECK_INTERVAL, Job
from ..base import Channel, describe
from ..sockets import tcp_channel
from ..tcp import ConnectFinder
from . import CertificateError
from .channel import TlsChannel
from .trust import VARIABLE, client_context

FIRST_PAUSE, LONGEST_PAUSE = 2.0, 30.0
"""Seconds before trying again after a failure that someone has to mend. It doubles each time."""


class TlsFinder(ConnectFinder):
    """Connects as ``ConnectFinder`` does, and checks the server's certificate.

    Args:
        context: What to trust, if not ``$SSL_CERT_FILE`` or the system's authorities.
    """

    def __init__(self, host: str, port: int, *, context: ssl.SSLContext | None = None) -> None:
        super().__init__(host, port)
        self._name = host
        self._given = self._context = context
        self._loading: Job[ssl.SSLContext] | None = None
        self._obstacle: Status | None = None
        self._pause = 0.0
        self._paused_until: float | None = 0.0  # None until the next search, which knows the time.

    def search(self, now: float, opened: list[Channel]) -> list[Channel]:
        if self._paused_until is not None and now >= self._paused_until and not self._context:
            self._load_authorities(now)
        if self._paused_until is None:
            self._paused_until = now + self._pause
        if now < self._paused_until:
            self.deadline = self._paused_until
            return []
        if not self._context:
            return []
        channels = super().search(now, opened)
        if self._obstacle and self.status.code is Code.HANDSHAKING:
            self.status = self._obstacle  # It stands until this attempt shows otherwise.
        return channels

    def expect_name(self, name: str) -> None:
        self._name = name

    def found(self, channel: Channel) -> None:
        super().found(channel)
        self._obstacle, self._pause = None, 0.0

    def rejected(self, channel: Channel, reason: Reason) -> None:
        if isinstance(reason, Status):  # From TLS itself, which would only say the same again.
            self._back_off(reason)
        else:
            self._obstacle = None
            super().rejected(channel, reason)

    def _back_off(self, obstacle: Status) -> None:
        self.status = self._obstacle = obstacle
        self._pause = min(2 * self._pause or FIRST_PAUSE, LONGEST_PAUSE)
        self._paused_until, self._context = None, self._given  # The file may be mended meanwhile.

    def _load_authorities(self, now: float) -> None:
        loading = self._loading = self._loading or Job(client_context)
        self.deadline = now + CHECK_INTERVAL
        if not loading.done:
            return
        self._loading, self.deadline = None, inf
        try:
            self._context = loading.result()
        except CertificateError as error:
            advice = f"set ${VARIABLE} to an authority's certificate, or unset it"
            self._back_off(Status(Code.BAD_AUTHORITY_FILE, str(error), advice))
        except OSError as error:
            problem = f"cannot load the authorities' certificates: {describe(error)}"
            self._back_off(Status(Code.TLS_FAILED, problem))

    def _channel(self, sock: socket.socket, peer: tuple[Any, ...]) -> Channel:
        assert self._context
        inner = tcp_channel(sock, peer)
        inner.name = self._target
        # A certificate holds neither an IPv6 address's zone nor the dot that may end a name.
        return TlsChannel(inner, self._context, self._name.partition("%")[0].rstrip("."))
