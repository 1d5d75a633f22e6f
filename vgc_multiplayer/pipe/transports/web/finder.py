"""Waiting for the game in a page to dial. Importing this needs the online extra."""

import secrets
import zlib
from math import inf
from pathlib import Path

from websockets.protocol import Protocol, Side

from ....reasons import Code, Reason, Status
from ....text import printable
from ...waiting.descriptors import Watch
from ...wire.opening import PeerRole
from ..base import RETRY_INTERVAL, Channel, Finder
from ..sockets import tcp_channel
from ..tcp import listen_failure
from ..websocket import MAX_MESSAGE, QUIET, WebSocketChannel
from .server import PageServer

_PORTS = range(30_000, 32_000)  # Below the ports that any system gives to outgoing connections.
_PORTS_TRIED = 8
_QUEUE_FULL = 4000  # The code with which link.js closes its socket, beside the cause in words.


class _PageChannel(WebSocketChannel):
    def describe_loss(self, error: OSError | None) -> Reason:
        close = self._protocol.close_rcvd
        if close and close.code == _QUEUE_FULL:
            return Reason(Code.STALLED, printable(close.reason))
        return super().describe_loss(error)


class WebFinder(Finder):
    """Serves the page from the first ``search`` to ``close``, so that it can always be reloaded.

    A web build acts as a desktop build that dials. It must get whole frames in each WebSocket
    message, and does: a link writes only whole frames, and the channel takes a write whole.
    """

    is_host = True
    layout = "web"

    def __init__(self, page: Path) -> None:
        self.deadline = 0.0
        self._page, self._run = page, secrets.token_hex(8)
        self._server: PageServer | None = None
        # A browser keeps a game's saves by its address, so a page gets the same port every time.
        first = zlib.crc32(bytes(page)) % (len(_PORTS) - _PORTS_TRIED)
        self._ports = [*_PORTS[first : first + _PORTS_TRIED], 0]

    def watch(self) -> Watch:
        return dict(self._server.watch) if self._server else {}

    def search(self, now: float, opened: list[Channel]) -> list[Channel]:
        if not self._server and now >= self.deadline:
            self._serve(now)
        if not self._server:
            return []
        address = self._server.address
        advice = "open it, and keep it in view: a browser pauses a hidden game"
        self.status = Status(Code.LISTENING, f"serving {address}", advice, subject=address)
        channels: list[Channel] = []
        for sock in self._server.take_sockets():
            protocol = Protocol(Side.SERVER, max_size=MAX_MESSAGE, logger=QUIET)
            channels.append(channel := _PageChannel(tcp_channel(sock, ("", 0)), protocol))
            channel.name, channel.peer_role = f"{self._page.name} in a browser", PeerRole.DIALLER
        return channels

    def found(self, channel: Channel) -> None:
        if self._server:
            self._server.refuse_sockets()

    def close(self) -> None:
        if self._server:
            self._server.close()
        self._server, self.deadline = None, 0.0

    def _serve(self, now: float) -> None:
        for port in self._ports:
            try:
                self._server = PageServer(self._page, port, self._run)
            except OSError as error:
                self.status, self.deadline = listen_failure(error, port), now + RETRY_INTERVAL
            else:
                # After a disable and an enable, a page that is still open dials the same port.
                self._ports = list(dict.fromkeys([self._server.port, *self._ports]))
                self.deadline = inf
                return
