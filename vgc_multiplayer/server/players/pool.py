"""The server's connections: accepting, reading and dropping them. It knows nothing of games."""

import selectors
from functools import partial
from typing import TYPE_CHECKING, Protocol

from ...clock import monotonic
from ...link.loop import Loop
from ...reasons import Code, Reason
from ...service.admission import origin_of
from ...service.listener import Listener
from ...service.stalls import Stalls
from ...transports.sockets import SocketChannel
from ...transports.waiting import READ
from ...wire.events import Closing, Connected, Disconnected
from ...wire.frames import PREFIX
from ..limits import Limits
from ..log import log
from ..stats import Totals
from .admission import Entrance
from .player import Client

if TYPE_CHECKING:
    from ...service.handshakes import AcceptedChannel

BACKLOG_LIMIT = 192 * 1024
"""Unsent bytes past which a client counts as not reading."""

NOT_READING = Reason(Code.STALLED, "too slow: the client stopped reading what the server sent")
USE_TLS = Reason(Code.TLS_REQUIRED, "this server takes only TLS: dial it as tls:HOST")

_READ_SIZE = 2048
_BYTES_PER_MESSAGE = 256  # A long message counts against the rate as several.
_MAX_CLOSING = 128
_WORTH_LOGGING = {Code.BAD_FRAME, Code.TLS_FAILED, Code.TAMPERED}
_IDLE = -1  # In place of a mask: nothing to wait for, for now.


class Service(Protocol):
    """What a pool's clients have come for."""

    def greet(self, client: Client) -> None: ...

    def receive(self, client: Client, message: bytes, now: float) -> None: ...

    def release(self, client: Client, reason: Reason) -> bool:
        """The client has gone. True if it had been let in."""

    def say_goodbye(self, client: Client, reason: Reason) -> None: ...

    def excuse(self, seconds: float, now: float) -> None:
        """We have stalled for this long. Put off every deadline."""

    def may_rejoin(self, host: str) -> int:
        """How many from this address could come back on a new connection."""


class Pool:
    """Each key of ``selector`` holds a function to call, with the time, when it is ready."""

    def __init__(
        self, listener: Listener, limits: Limits, service: Service, totals: Totals
    ) -> None:
        self.clients: set[Client] = set()
        self.closing: set[Client] = set()
        """Dropped, and kept until the reason has reached them."""
        self.loop = Loop()
        self.loop.watch(listener.tcp.fileno(), READ, self._accept)
        self.selector = self.loop.selector
        self._listener, self._limits, self._service = listener, limits, service
        self.entrance = Entrance(limits, service.may_rejoin)
        self.stalls = Stalls(monotonic(), 0.0, service.excuse)
        self._totals = totals
        self._drop_soon: dict[Client, Reason] = {}

    def drop(self, client: Client, reason: Reason, *, linger: bool = True) -> None:
        """Tell the client why, and close. With ``linger``, wait until that has arrived."""
        if client.stream.closed:
            return
        if client in self.clients:
            if client.tls and client.tls.is_clear(timed_out=reason.code is Code.TIMED_OUT):
                self._service.greet(client)
                reason = USE_TLS
            self._remove(client, reason, quietly=reason.code is Code.LEFT)
            self._service.say_goodbye(client, reason)
        now = monotonic()
        client.connection.close(reason, now)
        client.stream.advance(now)
        if not linger or len(self.closing) > _MAX_CLOSING:
            client.connection.abort(reason)
        self._advance(client, now)

    def drop_later(self, client: Client, reason: Reason) -> None:
        """Drop it at the next ``drop_pending``. A room cannot lose a player in mid-tick."""
        self._drop_soon.setdefault(client, reason)

    def drop_pending(self) -> None:
        while self._drop_soon:
            self.drop(*self._drop_soon.popitem())

    def drop_flooder(self, client: Client) -> None:
        text = f"too fast: the client sent over {self._limits.rate} messages a second"
        self.drop(client, Reason(Code.REFUSED, text))
        self._watch(client, 0)  # Do not read the rest.

    def pause(self, client: Client, *, paused: bool) -> None:
        """Stop reading a client, or start again."""
        client.paused = paused
        self._on_backlog(client)

    def wait(self, seconds: float) -> list[tuple[selectors.SelectorKey, int]]:
        """Return the keys that are ready."""
        return self.loop.wait(seconds)

    def drop_all(self, reason: Reason) -> None:
        self.selector.unregister(self._listener.tcp)
        for client in self.clients:  # First, so that nobody is moved to a room that is emptying.
            self._service.say_goodbye(client, reason)
            client.connection.close(reason, monotonic())
        for client in list(self.clients):
            self.drop(client, reason)

    def continue_closing(self, now: float) -> None:
        for client in list(self.closing):
            self._advance(client, now)

    def close(self) -> None:
        for client in list(self.closing):
            self.drop(client, Reason(Code.SHUTTING_DOWN, ""), linger=False)
        self.selector.close()

    def _accept(self, now: float) -> None:
        limits = self._limits
        for sock, address, spare_descriptor in self._listener.accept():
            secure = self._secure if self._listener.handshakes else None
            client = Client(sock, address, now, limits.rate, self._on_backlog, self.stalls, secure)
            keep = spare_descriptor and self.loop.has_room
            if keep:
                serve, client.watched = partial(self._serve, client), READ
                self.loop.watch(client.stream.channel.fd, READ, serve)
            refusal = self.entrance.enter(client, now, len(self.clients), has_room=keep)
            self.clients.add(client)
            if refusal:
                self._service.greet(client)
                self.drop(client, refusal, linger=keep)

    def _secure(self, client: Client, inner: SocketChannel) -> "AcceptedChannel":
        def on_turn() -> None:
            if channel.is_clear() and client in self.clients:
                self.drop(client, USE_TLS)
            else:
                self._serve(client, monotonic())

        def charge(size: int) -> None:
            client.spend(size / _BYTES_PER_MESSAGE, monotonic())

        assert self._listener.handshakes
        channel = self._listener.handshakes.wrap(inner, origin_of(client.host), on_turn, charge)
        return channel

    def _serve(self, client: Client, now: float) -> None:
        stream, connection = client.stream, client.connection
        try:
            if client.paused:
                self._advance(client, now)
            while not (stream.closed or client.paused):
                data = stream.read(now, _READ_SIZE)
                cost = data.count(PREFIX) + len(data) / _BYTES_PER_MESSAGE
                if not client.spend(cost, now) or connection.decoder.more:
                    self.drop_flooder(client)
                    return
                self._advance(client, now)
                if not stream.has_input:
                    return
        except BaseException:
            connection.recover(now)
            raise

    def _advance(self, client: Client, now: float) -> None:
        stream, connection = client.stream, client.connection
        events, connection.events = connection.events, []
        for event in events:
            if client not in self.clients:
                break
            if isinstance(event, list):
                for message in event:
                    if client in self.clients:
                        self._service.receive(client, message, now)
            elif isinstance(event, Connected):
                self._service.greet(client)
                if client.greeted and (refusal := self.entrance.join_again(client, now)):
                    self.drop(client, refusal)
                client.greeted = True
            elif isinstance(event, Disconnected):
                self._service.release(client, event.reason)
            elif isinstance(event, Closing):
                self._remove(client, event.reason, quietly=event.reason.code not in _WORTH_LOGGING)
                connection.abort(event.reason)
        stream.advance(now)
        if connection.events:
            self._advance(client, now)
        elif stream.closed:
            self.closing.discard(client)
            self._watch(client, 0)
        else:
            self._on_backlog(client)

    def _on_backlog(self, client: Client) -> None:
        outbox = client.connection.outbox
        if outbox.pending and outbox.size > BACKLOG_LIMIT and client in self.clients:
            self.drop_later(client, NOT_READING)
        mask = client.stream.channel.watch(reading=not client.paused, writing=outbox.pending)
        self._watch(client, mask or _IDLE)

    def _watch(self, client: Client, mask: int) -> None:
        """Change what to wait for. After 0, the client is never watched again."""
        if client.watched not in (0, mask):
            client.watched = mask
            self.loop.watch(client.stream.channel.fd, max(mask, 0), partial(self._serve, client))

    def _remove(self, client: Client, reason: Reason, *, quietly: bool = False) -> None:
        self.clients.remove(client)
        self.closing.add(client)
        self.entrance.leave(client)
        if not self._service.release(client, reason) and not quietly:
            self._totals.refusals[reason.code] += 1
            log.info("refused %s: %s", client.name, reason)
