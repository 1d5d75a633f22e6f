"""The HTTP server behind a ``web`` endpoint. Importing this needs the online extra."""

import contextlib
import mimetypes
import re
import socket
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import webencodings
from websockets.datastructures import Headers
from websockets.http11 import Request
from websockets.server import ServerProtocol
from websockets.typing import Origin, Subprotocol

from ...waiting.descriptors import READ, waiter
from ...waiting.forking import closed_in_child
from ...waiting.waker import Waker
from ..base import RETRY_INTERVAL
from ..sockets import accept, bound_socket
from ..tcp import LOOPBACK
from ..websocket import QUIET
from .pages import PAGE_SUFFIXES

MAX_REQUESTS = 32
"""Connections that are being served at once. One more closes the oldest."""
MAX_SOCKETS = 8
"""Games that have dialled, and that the link has not taken yet."""
TIMEOUT = 10.0
RELOAD_TIME = 1.0
"""How long a game that dials waits for the last one to go, as it is about to after a reload."""

_SCRIPT = Path(__file__).with_name("link.js")
_SCRIPT_PATH = "/.vgc/link.js"
_DOCTYPE = re.compile(r"(?:\s|<!--.*?-->)*+<!doctype[^>]*>|", re.IGNORECASE | re.DOTALL)
# Browsers insist on these, and Windows' registry may name others.
_TYPES = {".js": "text/javascript", ".mjs": "text/javascript", ".wasm": "application/wasm"}
_HEADERS = {
    "Connection": "close",
    "Cache-Control": "no-store",  # A reload must get the latest build.
    "Cross-Origin-Resource-Policy": "same-origin",  # No other site may load a file,
    "X-Frame-Options": "SAMEORIGIN",  # or run the game in a frame.
    "X-Content-Type-Options": "nosniff",
}


class PageServer:
    """Serves a page's folder on loopback, from threads, so that no frame waits for a file.

    Args:
        port: 0 for any.
        run: Marks the pages that it serves. A tab that an earlier run served may hold an old build.

    Raises:
        OSError: The port cannot be had.
    """

    def __init__(self, page: Path, port: int, run: str) -> None:
        self.page, self.run = page, run
        self._arrivals, self._stop = Waker(), Waker()
        self._listener = bound_socket((socket.AF_INET, (LOOPBACK, port)), socket.SOCK_STREAM)
        self.port: int = self._listener.getsockname()[1]
        self.address = f"http://{LOOPBACK}:{self.port}/{quote(page.name)}"
        self.hosts = [f"{host}:{self.port}" for host in (LOOPBACK, "localhost")]
        self.watch = self._arrivals.watch
        """Ready when ``take_sockets`` has something."""
        self._changed = threading.Condition()  # Guards the next four.
        self._requests: list[socket.socket] = []
        self._sockets: list[socket.socket] = []
        self._wanted = self._closed = False
        self._thread = threading.Thread(target=self._accept_all, name="vgc-web", daemon=True)
        self._thread.start()

    def take_sockets(self) -> list[socket.socket]:
        """Return the games' open WebSockets, and accept more until ``refuse_sockets``."""
        self._arrivals.clear()
        with self._changed:
            sockets, self._sockets, self._wanted = self._sockets, [], True
            self._changed.notify_all()
        return sockets

    def refuse_sockets(self) -> None:
        with self._changed:
            sockets, self._sockets, self._wanted = self._sockets, [], False
        for sock in sockets:
            sock.close()

    def close(self) -> None:
        self._stop.wake()
        self._thread.join()
        with self._changed:
            self._closed = True
            self._changed.notify_all()
            for sock in self._requests:
                _hang_up(sock)
        self.refuse_sockets()
        for resource in (self._listener, self._arrivals, self._stop):
            resource.close()

    def hand_over(self, sock: socket.socket, response: bytes) -> bool:
        """Open a game's WebSocket with ``response``, unless the link has a game already."""
        with self._changed:
            self._changed.wait_for(lambda: self._wanted or self._closed, RELOAD_TIME)
            if self._closed or not self._wanted or len(self._sockets) >= MAX_SOCKETS:
                return False
            sock.sendall(response)
            self._sockets.append(closed_in_child(socket.socket(fileno=sock.detach())))
            self._arrivals.wake()
            return True

    def _accept_all(self) -> None:
        wait = waiter({self._listener.fileno(): READ} | self._stop.watch)
        while not self._stop.ever_woken:
            try:
                sock, _ = accept(self._listener)
            except (BlockingIOError, ConnectionError):
                wait(60_000)
                continue
            except OSError:  # Out of descriptors, say. The listener stays ready.
                waiter(self._stop.watch)(1000 * RETRY_INTERVAL)
                continue
            with self._changed:
                if len(self._requests) >= MAX_REQUESTS:
                    _hang_up(self._requests.pop(0))
                self._requests.append(closed_in_child(sock))
            threading.Thread(target=self._serve, args=[sock], name="vgc-web", daemon=True).start()

    def _serve(self, sock: socket.socket) -> None:
        try:
            with contextlib.suppress(OSError):
                _Handler(sock, self)
        finally:
            with self._changed, contextlib.suppress(ValueError):
                sock.close()
                self._requests.remove(sock)


def _hang_up(sock: socket.socket) -> None:
    """Make a request's thread finish. That thread closes the socket."""
    with contextlib.suppress(OSError):
        sock.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    """Serves one request, as it is made."""

    protocol_version, timeout = "HTTP/1.1", TIMEOUT

    def __init__(self, sock: socket.socket, pages: PageServer) -> None:
        self._pages = pages
        super().__init__(sock, (LOOPBACK, 0), None)  # type: ignore[arg-type]

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        self.close_connection = True
        path, _, query = self.path.partition("?")
        if self.headers["Host"] not in self._pages.hosts:  # A site may point its own name at us.
            self.send_error(HTTPStatus.FORBIDDEN, explain=f"Open {self._pages.address}")
        elif "Upgrade" in self.headers:
            self._upgrade(query)
        elif file := _SCRIPT if path == _SCRIPT_PATH else self._file_at(unquote(path)):
            self._send_file(file)
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def _upgrade(self, query: str) -> None:
        binary = Subprotocol("binary")  # Emscripten asks for it.
        protocol = ServerProtocol(
            origins=[Origin(f"http://{host}") for host in self._pages.hosts],
            select_subprotocol=lambda _, offered: binary if binary in offered else None,
            logger=QUIET,
        )
        try:
            response = protocol.accept(Request(self.path, Headers(self.headers.items())))
        except ValueError:  # A header holds a character that none may.
            self.send_error(HTTPStatus.BAD_REQUEST)
            return
        if response.status_code != HTTPStatus.SWITCHING_PROTOCOLS:
            self.wfile.write(response.serialize())
        elif query and query != self._pages.run:
            self.send_error(HTTPStatus.GONE, explain="This page is from an earlier run: reload it")
        elif not self._pages.hand_over(self.connection, response.serialize()):
            self.send_error(HTTPStatus.CONFLICT, explain="Another tab has the link")

    def _file_at(self, path: str) -> Path | None:
        """Only a file inside the page's folder, reached by no link out and no hidden name."""
        page = self._pages.page
        if path in ("/", f"/{page.name}"):
            return page
        names = path.split("/")
        # On Windows, merely resolving \\HOST\x would call that host.
        if any(name.startswith(".") or "\\" in name or ":" in name for name in names):
            return None
        with contextlib.suppress(OSError, ValueError, RuntimeError):  # The last is a loop of links.
            file = page.parent.joinpath(*names).resolve()
            if file.is_relative_to(page.parent) and file.is_file():
                return file
        return None

    def _send_file(self, file: Path) -> None:
        try:
            body = file.read_bytes()
        except OSError:
            self.send_error(HTTPStatus.NOT_FOUND)
            return
        suffix = file.suffix.lower()
        kind = _TYPES.get(suffix) or mimetypes.guess_type(file.name)[0]
        if suffix in PAGE_SUFFIXES:
            body, kind = _with_script(body, f"{_SCRIPT_PATH}?{self._pages.run}"), "text/html"
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", kind or "application/octet-stream")
        self.send_header("Content-Length", str(len(body)))
        for name, value in _HEADERS.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


def _with_script(page: bytes, url: str) -> bytes:
    """Put our script before all of the page's own, but after the doctype, which must be first."""
    # With no BOM, this encoding gives every byte back as it was, whatever the page's real one.
    text, encoding = webencodings.decode(page, "x-user-defined")
    text = _DOCTYPE.sub(lambda start: f'{start[0]}<script src="{url}"></script>', text, count=1)
    is_unchanged = encoding.name == "x-user-defined"
    return webencodings.encode(text, encoding) if is_unchanged else text.encode("utf-8-sig")
