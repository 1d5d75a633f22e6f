"""Taking on a client whose first byte shows it to be a browser. Importing this needs no extra."""

from importlib.util import find_spec
from math import inf
from typing import TYPE_CHECKING

from ..clock import Clock
from ..extras import missing_extra
from ..pipe.transports.online.protocol import Reply
from ..pipe.transports.records import RecordChannel
from ..pipe.transports.sockets import SocketChannel
from ..service.origins import origin_of
from .client import MAX_GREETING, RelayClient
from .clients import ClientAction, Clients

if TYPE_CHECKING:
    from ..service.handshakes import Handshakes

HTTP, TLS = b"G", b"\x16"
"""The first byte of a GET, and of a TLS handshake. A player's hello begins with neither."""

# Anyone can read this, so it leaves out the path of our own Python.
_NO_EXTRA = missing_extra("online", "taking browsers", "python -m pip")
_NO_EXTRA_RESPONSE = (
    "HTTP/1.1 501 Not Implemented\r\n"
    "Access-Control-Allow-Origin: *\r\n"  # A page can read this only by fetching it.
    "Content-Type: text/plain\r\n"
    "Connection: close\r\n"
    f"\r\nThis is a vgc relay. For its owner: {_NO_EXTRA}\n"
).encode()


class BrowserUpgrader:
    """Turns a new client into a ``BrowserClient``, or tells it why it cannot be one.

    Args:
        handshakes: Given if the relay has a certificate.
        read_hello: Called when a browser may have more of its hello to read.
        clock: The relay's own, which skips stalls.
    """

    def __init__(
        self,
        clients: Clients,
        handshakes: "Handshakes | None",
        read_hello: ClientAction,
        clock: Clock,
    ) -> None:
        self._clients, self._handshakes, self._read_hello = clients, handshakes, read_hello
        self._has_extra = find_spec("websockets") is not None
        self._clock = clock

    @property
    def due(self) -> float:
        """When to call ``advance``, for the next step of a TLS handshake."""
        return self._handshakes.due if self._handshakes else inf

    def advance(self, now: float) -> None:
        if self._handshakes and now >= self._handshakes.due:
            self._handshakes.run_next(now)

    def upgrade(self, client: RelayClient, now: float) -> None:
        """Take a client whose first byte is ``HTTP`` or ``TLS``."""
        is_tls = client.greeting.received.startswith(TLS)
        if is_tls and not self._handshakes:
            self._clients.refuse(client, Reply.BAD_HELLO, now, "wss needs --cert and --key")
        elif not self._has_extra:
            self._refuse_without_extra(client, now)
        else:
            from .browser import BrowserClient

            browser = BrowserClient(client, self._secure if is_tls else None)
            self._clients.replace(client, browser)
            self._clients.run_for(browser, self._read_hello, now)

    def _refuse_without_extra(self, client: RelayClient, now: float) -> None:
        """Answer once the whole request has come, or closing would reset the connection."""
        greeting = client.greeting
        if greeting.read_up_to(MAX_GREETING) or greeting.ended or b"\r\n\r\n" in greeting.received:
            self._clients.refuse(client, Reply.BAD_HELLO, now, _NO_EXTRA, _NO_EXTRA_RESPONSE)

    def _secure(self, tcp: SocketChannel, client: RelayClient) -> RecordChannel:
        assert self._handshakes
        return self._handshakes.wrap(
            tcp,
            origin_of(client.host),
            on_turn=lambda: self._clients.run_for(client, self._read_hello, self._clock()),
            charge=lambda count: None,  # A browser is charged for every byte off its socket.
        )
