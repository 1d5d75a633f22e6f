"""A client that is a browser. Importing this needs the online extra."""

import contextlib
from collections.abc import Callable
from functools import partial
from http import HTTPStatus

from websockets.http11 import Request
from websockets.server import ServerProtocol

from ..pipe.transports.online.greeting import Greeting
from ..pipe.transports.records import RecordChannel
from ..pipe.transports.sockets import SocketChannel
from ..pipe.transports.websocket import MAX_MESSAGE, QUIET, WebSocketChannel
from ..pipe.waiting.descriptors import READ, WRITE
from .client import MAX_GREETING, RelayClient, Stage

KEEP_ALIVE_INTERVAL = 5.0
"""Seconds between empty messages. A page sees no pings, so only these show it a living relay."""
FRAME_COST = 64
"""Bytes that each frame counts for beside its own, since even an empty one takes time to read."""

_NO_PAGE = "This is a vgc relay, and it works. It has no page: open the link that you were sent.\n"

Secure = Callable[[SocketChannel, RelayClient], RecordChannel]
"""Puts TLS on a client's socket."""


class _RelayWebSocket(WebSocketChannel):
    """Takes a page of any origin, since the relay holds nothing that a page could be denied."""

    def __init__(self, inner: SocketChannel | RecordChannel) -> None:
        self._server = ServerProtocol(max_size=MAX_MESSAGE, logger=QUIET)
        super().__init__(inner, self._server)

    def _answer(self, request: Request) -> None:
        server = self._server
        if "Upgrade" not in request.headers:
            response = server.reject(HTTPStatus.UPGRADE_REQUIRED, _NO_PAGE)
        elif request.path.partition("?")[0] != "/":
            response = server.reject(HTTPStatus.NOT_FOUND, "The relay's WebSocket is at /.\n")
        else:
            response = server.accept(request)
        server.send_response(response)


class BrowserClient(RelayClient):
    """Speaks the same bytes as any client, inside a WebSocket, which may be inside TLS.

    Args:
        plain: The client whose first bytes showed it to be a browser. This takes its place.
        secure: Given if those bytes began a TLS handshake.
    """

    is_browser = True

    def __init__(self, plain: RelayClient, secure: Secure | None) -> None:
        tcp, began = plain.tcp, plain.stage_began
        super().__init__(tcp, plain.host, plain.account, plain.loop, plain.on_ready, began)
        self._first_bytes, self._bytes_read, self._charged = plain.greeting.received, 0, 0
        tcp.read = partial(self._read_socket, tcp.read)
        self.channel = self._websocket = _RelayWebSocket(secure(tcp, self) if secure else tcp)
        self.greeting = Greeting(self._websocket, plain.greeting.deadline)
        self._receive, self._send = self._websocket.read, self._websocket.write
        self._next_keep_alive = began + KEEP_ALIVE_INTERVAL

    def read_greeting(self, size: int, now: float) -> str | None:
        self._websocket.advance(now)
        self.greeting.read_up_to(size)
        self.update_watch()
        if self._cost() > MAX_GREETING:
            return "it sent too much before it was paired"
        return self._websocket.problem

    def pair_with(self, partner: RelayClient, now: float) -> None:
        super().pair_with(partner, now)
        self._charged = self._cost()
        self.update_watch()

    def copy(self, now: float) -> int | None:
        """As for any client, but the count is of all that it cost to read."""
        self._websocket.advance(now)
        count = super().copy(now)
        self.update_watch()
        charged, self._charged = self._charged, self._cost()
        return None if count is None else self._charged - charged

    def write(self, data: bytes) -> None:
        super().write(data)
        self.update_watch()

    def shut_down(self) -> None:
        super().shut_down()
        self.update_watch()

    def keep_alive(self, now: float) -> None:
        if now >= self._next_keep_alive:
            self._next_keep_alive = now + KEEP_ALIVE_INTERVAL
            with contextlib.suppress(OSError):
                self._websocket.write(b"")
            self.update_watch()

    def update_watch(self) -> None:
        if self.stage is Stage.CLOSED:
            return
        reading = self.stage is not Stage.PAIRED or self.is_reading
        # Input that the channel already holds makes no socket readable. Waiting for the socket to
        # be writable brings us straight back for it.
        writing = self._backlog or self.channel.buffered() or (reading and self.channel.has_input())
        self._watch((READ if reading else 0) | (WRITE if writing else 0))

    def close(self) -> None:
        self._websocket.shut_down()
        super().close()
        del self.tcp.read  # It refers back to us, and the collector cannot see OpenSSL's memory.

    def _cost(self) -> int:
        return self._bytes_read + FRAME_COST * self._websocket.frames_received

    def _read_socket(self, read: Callable[[int], bytes], size: int) -> bytes:
        """Stand in for the socket's ``read``, to count its bytes and replay those already read."""
        data, self._first_bytes = self._first_bytes or read(size), b""
        self._bytes_read += len(data)
        return data
