"""Just enough HTTP for a scraper, on a thread whose share of the processor is bounded.

The standard library's servers give each caller a thread and as long as it likes. Every thread
competes with the ticks for the interpreter's lock, so this one rests far longer than it works.
"""

import logging
import socket
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from http import HTTPStatus
from typing import NamedTuple

from ...clock import monotonic
from ...transports.endpoint import Listen
from ...transports.forking import closed_in_child
from ...transports.waiting import READ, WRITE
from ..listener import Listener
from ..loop import Loop

log = logging.getLogger("vgc_multiplayer.server")

MAX_CONNECTIONS = 32
"""One more takes the oldest one's place, so idle connections cannot keep a health check out."""
MAX_REQUEST = 8192
PATIENCE = 5.0
"""Seconds for a caller to ask, and to take the whole answer."""

_REST_FOR_WORK = 50
_SHORTEST_REST, _LONGEST_REST = 0.005, 0.25
_STOP_CHECK = 0.1


class Page(NamedTuple):
    status: HTTPStatus
    body: bytes
    content_type: str = "text/plain; charset=utf-8"


def text_page(status: HTTPStatus, text: str = "") -> Page:
    return Page(status, f"{text or status.phrase}\n".encode())


@dataclass
class _Exchange:
    sock: socket.socket
    deadline: float
    request: bytes = b""
    unsent: bytes = b""


class HttpPort:
    """Answers one ``GET`` or ``HEAD`` on each connection, from ``start`` until ``close``.

    Args:
        pages: By path. They are called on this port's thread.

    Raises:
        OSError: The port cannot be had.
    """

    def __init__(self, endpoint: Listen, pages: Mapping[str, Callable[[], Page]]) -> None:
        self._listener = Listener(endpoint, udp=False)
        self.address = self._listener.address
        self._loop = Loop(self._listener.tcp, self._accept)
        self._pages = pages
        self._page_at = cache(self._make_page)  # For one turn: all who ask in it share one page.
        self._exchanges: dict[int, _Exchange] = {}  # By descriptor, oldest first.
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="vgc-metrics", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join()
        for exchange in list(self._exchanges.values()):
            self._end(exchange)
        self._loop.selector.close()
        self._listener.close()

    def _run(self) -> None:
        rest = 0.0
        while not self._closing.wait(rest):
            began = time.thread_time()
            for key, _ in self._loop.wait(_STOP_CHECK):
                key.data(monotonic())
            self._page_at.cache_clear()
            now = monotonic()
            for exchange in [each for each in self._exchanges.values() if now > each.deadline]:
                self._end(exchange)
            rest = (time.thread_time() - began) * _REST_FOR_WORK
            rest = min(max(rest, _SHORTEST_REST), _LONGEST_REST)

    def _accept(self, now: float) -> None:
        for sock, _, spare_descriptor in self._listener.accept():
            if len(self._exchanges) >= MAX_CONNECTIONS:
                self._end(next(iter(self._exchanges.values())))
            sock.setblocking(False)
            exchange = _Exchange(closed_in_child(sock), now + PATIENCE)
            self._exchanges[sock.fileno()] = exchange
            self._loop.watch(sock.fileno(), READ, partial(self._serve, exchange))
            if not spare_descriptor:  # It cannot be kept, but may have asked already.
                self._serve(exchange, now)
                self._end(exchange)

    def _serve(self, exchange: _Exchange, now: float) -> None:
        try:
            if not exchange.unsent:
                self._read(exchange)
            if exchange.unsent:
                exchange.unsent = exchange.unsent[exchange.sock.send(exchange.unsent) :]
                if not exchange.unsent:
                    self._end(exchange)
        except BlockingIOError:
            return
        except OSError:
            self._end(exchange)

    def _read(self, exchange: _Exchange) -> None:
        if not (data := exchange.sock.recv(MAX_REQUEST)):
            raise ConnectionResetError
        exchange.request = request = exchange.request + data
        if len(request) > MAX_REQUEST:
            page = text_page(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE)
        elif b"\r\n\r\n" in request or b"\n\n" in request:
            page = self._answer(request.partition(b"\n")[0].decode("latin-1").split())
        else:
            return
        head = (
            f"HTTP/1.1 {page.status.value} {page.status.phrase}\r\n"
            f"Content-Type: {page.content_type}\r\nContent-Length: {len(page.body)}\r\n"
            "Allow: GET, HEAD\r\nConnection: close\r\n\r\n"
        )
        exchange.unsent = head.encode() + (b"" if request.startswith(b"HEAD ") else page.body)
        self._loop.watch(exchange.sock.fileno(), WRITE)

    def _answer(self, words: list[str]) -> Page:
        if len(words) != 3 or not words[2].startswith("HTTP/1."):
            return text_page(HTTPStatus.BAD_REQUEST)
        if words[0] not in ("GET", "HEAD"):
            return text_page(HTTPStatus.METHOD_NOT_ALLOWED)
        if (path := words[1].partition("?")[0]) not in self._pages:
            return text_page(HTTPStatus.NOT_FOUND, f"try {' or '.join(self._pages)}")
        return self._page_at(path)

    def _make_page(self, path: str) -> Page:
        try:
            return self._pages[path]()
        except Exception:  # One page's fault must not take the others with it.
            log.exception("cannot make %s", path)
            return text_page(HTTPStatus.INTERNAL_SERVER_ERROR)

    def _end(self, exchange: _Exchange) -> None:
        if self._exchanges.pop(fd := exchange.sock.fileno(), None):
            self._loop.watch(fd, 0)
            exchange.sock.close()
