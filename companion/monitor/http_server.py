"""``http.server``, with limits on how many clients it serves, for how long and how often."""

import errno
import io
import logging
import os
import socket
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

from vgc_multiplayer.clock import Clock, monotonic
from vgc_multiplayer.pipe.transports.endpoint import Listen
from vgc_multiplayer.pipe.transports.sockets import accept
from vgc_multiplayer.pipe.waiting.forking import closed_in_child
from vgc_multiplayer.service.listener import Listener

MAX_CONNECTIONS = 32
"""One more takes the oldest one's place, so idle connections cannot keep a health check out."""
MAX_REQUEST = 8192
TIMEOUT = 5.0
"""Seconds for a client to send its request and take the whole answer."""

# These threads compete with the daemon's loop for the interpreter's lock. So each connection that
# is accepted is followed by a rest, many times as long as the work done since the last.
_REST_FOR_WORK, _SHORTEST_REST, _LONGEST_REST = 20, 0.002, 0.25
_READ_PAUSE = 0.02  # After each piece of a request that is not its last.
_STOP_CHECK = 0.1
_TIME_WHEN_SCARCE = 0.5  # How long a client may keep a descriptor that another is waiting for.


class Page(NamedTuple):
    status: HTTPStatus
    body: bytes
    content_type: str = "text/plain; charset=utf-8"


def text_page(status: HTTPStatus, text: str = "") -> Page:
    return Page(status, f"{text or status.phrase}\n".encode())


class MetricsServer(ThreadingHTTPServer):
    """Answers one ``GET`` or ``HEAD`` on each connection, from ``start`` until ``close``.

    Args:
        pages: By path, the function that makes each page. Several threads may call it at once.

    Raises:
        OSError: The port cannot be had.
    """

    def __init__(
        self,
        endpoint: Listen,
        pages: Mapping[str, Callable[[], Page]],
        log: logging.Logger,
        clock: Clock = monotonic,
    ) -> None:
        self._listener = Listener(endpoint, udp=False)
        super().__init__(("", 0), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket, self.address = self._listener.tcp, self._listener.address
        self._pages, self._log, self._clock = pages, log, clock
        self._accepted_at: dict[socket.socket, float] = {}  # Oldest first.
        self._work = 0.0  # Seconds of processor time that requests have taken since the last rest.
        self._spare: io.FileIO | None = None
        self._clients_are_queued = False
        self._keep_spare()
        self._thread = threading.Thread(
            target=self.serve_forever, args=[_STOP_CHECK], name="vgc-metrics", daemon=True
        )

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        if self._thread.is_alive():
            self.shutdown()
        for connection in list(self._accepted_at):
            self._hang_up(connection)
        self._listener.close()
        if self._spare:
            self._spare.close()

    def read_request(self, connection: socket.socket) -> bytes:
        """Read up to the blank line, or past ``MAX_REQUEST``. Raises ``OSError`` if neither comes.

        ``http.server`` itself would wait for ever, and take megabytes of headers.
        """
        request = b""
        connection.settimeout(_STOP_CHECK)  # On Windows, hanging up does not end a wait.
        while connection in self._accepted_at:
            with suppress(TimeoutError):
                if not (data := connection.recv(MAX_REQUEST)):
                    break
                request += data
                if len(request) > MAX_REQUEST or b"\n\r\n" in request or b"\n\n" in request:
                    connection.settimeout(TIMEOUT)
                    return request
                time.sleep(_READ_PAUSE)
        raise ConnectionAbortedError

    def page_at(self, path: str) -> Page:
        if path not in self._pages:
            return text_page(HTTPStatus.NOT_FOUND, f"try {' or '.join(self._pages)}")
        try:
            return self._pages[path]()
        except Exception:
            self._log.exception("cannot make %s", path)
            return text_page(HTTPStatus.INTERNAL_SERVER_ERROR)

    # What follows overrides socketserver's hooks.

    def get_request(self) -> tuple[socket.socket, Any]:
        try:
            connection, address = accept(self.socket)
        except OSError as error:
            if error.errno in (errno.EMFILE, errno.ENFILE):
                self._clients_are_queued = True  # So the next try gets the freed descriptor.
                self._free_a_descriptor()
            raise
        for oldest in list(self._accepted_at)[: 1 - MAX_CONNECTIONS]:
            self._hang_up(oldest)
        self._accepted_at[closed_in_child(connection)] = self._clock()
        return connection, address

    def service_actions(self) -> None:
        self._hang_up_older_than(TIMEOUT)
        if not self._clients_are_queued:
            self._keep_spare()
        self._clients_are_queued = False
        work, self._work = self._work, 0.0
        time.sleep(min(max(work * _REST_FOR_WORK, _SHORTEST_REST), _LONGEST_REST))

    def process_request_thread(self, request: Any, client_address: Any) -> None:
        super().process_request_thread(request, client_address)
        self._work += time.thread_time()

    def close_request(self, request: Any) -> None:
        self._accepted_at.pop(request, None)
        request.close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        self._log.debug("a request for metrics failed", exc_info=True)

    def _hang_up(self, connection: socket.socket) -> None:
        """Make the connection's thread finish. That thread closes it."""
        self._accepted_at.pop(connection, None)
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)

    def _hang_up_older_than(self, seconds: float) -> None:
        for connection, accepted_at in self._accepted_at.copy().items():
            if self._clock() - accepted_at > seconds:
                self._hang_up(connection)

    def _keep_spare(self) -> None:
        """Hold one descriptor in reserve, so that a process that has run out can say so."""
        with suppress(OSError):
            self._spare = self._spare or io.FileIO(os.devnull)

    def _free_a_descriptor(self) -> None:
        if self._spare:
            self._spare.close()
            self._spare = None
        else:
            self._hang_up_older_than(_TIME_WHEN_SCARCE)


class _Handler(BaseHTTPRequestHandler):
    server: MetricsServer
    default_request_version = "HTTP/1.0"  # So that even nonsense is answered with a status line.
    error_content_type, error_message_format = "text/plain", "%(explain)s\n"

    def handle(self) -> None:
        request = self.server.read_request(self.connection)
        self.rfile.close()
        self.rfile, self._too_long = io.BytesIO(request), len(request) > MAX_REQUEST
        super().handle()

    def do_GET(self) -> None:
        if self._too_long:
            self.send_error(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE)
            return
        page = self.server.page_at(self.path.partition("?")[0])
        self.send_response_only(page.status)
        self.send_header("Content-Type", page.content_type)
        self.send_header("Content-Length", str(len(page.body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(page.body)

    do_HEAD = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing, since a scraper calls every few seconds."""
