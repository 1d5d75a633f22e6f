"""One node's connection to another, which carries one client's messages."""

import hashlib
import hmac
from functools import cache
from typing import TYPE_CHECKING, Protocol

from ...clock import monotonic
from ...link.loop import Loop
from ...link.stream import Stream
from ...netcode.protocol import TIMEOUT
from ...reasons import Code, Reason
from ...service.cluster.dial import DIAL_TIME, Dial
from ...service.cluster.node import Node
from ...transports.base import Channel
from ...transports.sockets import SocketChannel
from ...transports.waiting import READ
from ...wire.events import Closing, Connected, Disconnected
from ...wire.frames import MESSAGE_TAG, pack_header

if TYPE_CHECKING:
    from ssl import SSLContext

SILENCE = TIMEOUT - 0.5
"""Just under a client's own timeout, so that the client hears why."""

_READ_SIZE = 16 * 1024
_CLOSED = Reason(Code.LEFT, "the client left")


class Passenger(Protocol):
    """The client's end of a tunnel. After ``on_lost``, or ``close``, it is not called again."""

    @property
    def is_behind(self) -> bool:
        """It has not taken all that it was sent, so the tunnel is not read."""

    def on_open(self, now: float) -> None: ...

    def on_message(self, message: bytes) -> None: ...

    def on_room(self) -> None:
        """The other node has taken all that was queued."""

    def on_lost(self, now: float) -> None: ...


def pin_of(certificate: bytes) -> bytes:
    return hashlib.sha256(certificate).digest()


class Tunnel:
    """It must be given an ``advance`` at once, and often until it is ``finished``.

    Args:
        introduction: The first message. It is sent even if the client has left by then, or the
            other node would count the connection against our own address.
        secure: Use TLS, and believe only the certificate that the node has published.
    """

    def __init__(
        self,
        node: Node,
        introduction: bytes,
        passenger: Passenger,
        loop: Loop,
        now: float,
        *,
        secure: bool,
    ) -> None:
        self.node = node
        self.opened = self.finished = False
        self.trouble = "no answer"
        self._introduction, self._loop, self._secure = introduction, loop, secure
        self._passenger: Passenger | None = passenger
        self._dial = Dial(node, loop, self._on_dialled, now)
        self._stream: Stream | None = None
        self._watched = 0
        self._give_up_at = now + DIAL_TIME

    @property
    def backlog(self) -> int:
        """Bytes that the other node has yet to take."""
        return self._stream.connection.outbox.size if self._stream else 0

    def send(self, message: bytes) -> None:
        """Only once it is open."""
        stream = self._stream
        if stream and not stream.send(pack_header(MESSAGE_TAG, len(message)) + message, 1):
            self._watch(stream)

    def advance(self, now: float) -> None:
        if not (stream := self._stream):
            self._dial.advance(now)
        elif not self._watched & READ or stream.connection.closing or now >= self._give_up_at:
            self._serve(now)
            if now >= self._give_up_at:
                self.abort(now)

    def close(self, now: float) -> None:
        """Send what is queued, and hang up."""
        self._passenger = None
        if self._stream and self.opened and not self.finished:
            self._stream.connection.close(_CLOSED, now)
            self._settle(self._stream, now)

    def abort(self, now: float) -> None:
        self._dial.cancel()
        if self._stream and not self.finished:
            self._stream.connection.abort(_CLOSED)
            self._settle(self._stream, now)
        self._finish(now)

    def _on_dialled(self, channel: SocketChannel | None) -> None:
        now = monotonic()
        if channel is None:
            self._finish(now)
            return
        self._stream = Stream(_with_tls(channel) if self._secure else channel, now)
        self._give_up_at = now + SILENCE
        self._watch(self._stream)

    def _serve(self, now: float) -> None:
        if not (stream := self._stream) or self.finished:
            return
        connection = stream.connection
        if self._passenger and self.opened and self._passenger.is_behind:
            self._give_up_at = now + SILENCE  # The silence is of our own making.
        else:
            while True:
                if stream.read(now, _READ_SIZE):
                    self._give_up_at = now + SILENCE
                events, connection.events = connection.events, []
                for event in events:
                    self._on_event(stream, event, now)
                if connection.closing or not stream.has_input:
                    break
        self._settle(stream, now)

    def _on_event(self, stream: Stream, event: object, now: float) -> None:
        if isinstance(event, list) and self.opened:
            for message in event:
                if self._passenger:
                    self._passenger.on_message(message)
        elif isinstance(event, Connected) and not self.opened:
            self._open(stream, now)
        elif isinstance(event, Disconnected | Closing):
            self.trouble = event.reason
            stream.connection.abort(event.reason)

    def _open(self, stream: Stream, now: float) -> None:
        # Until here only the pipe's handshake has been sent, which gives nothing away.
        shown = getattr(stream.channel, "peer_certificate", None) or b""
        if self._secure and not hmac.compare_digest(pin_of(shown), self.node.pin):
            text = "its certificate is not the one in the directory"
            stream.connection.abort(Reason(Code.TLS_FAILED, text))
            self.trouble = text
            return
        self.opened = True
        self.send(self._introduction)
        if self._passenger:
            self._passenger.on_open(now)
        else:
            self.close(now)

    def _settle(self, stream: Stream, now: float) -> None:
        if self.finished:
            return
        stream.advance(now)
        self._watch(stream)
        if stream.closed:
            self._finish(now)
        elif self._passenger and not stream.connection.outbox.pending:
            self._passenger.on_room()

    def _watch(self, stream: Stream) -> None:
        reading = not (self._passenger and self.opened and self._passenger.is_behind)
        writing = stream.connection.outbox.pending
        mask = 0 if stream.closed else stream.channel.watch(reading=reading, writing=writing)
        if mask != self._watched:
            self._watched = mask
            self._loop.watch(stream.channel.fd, mask, self._serve)

    def _finish(self, now: float) -> None:
        passenger, self._passenger, self.finished = self._passenger, None, True
        if passenger:
            passenger.on_lost(now)


def _with_tls(channel: SocketChannel) -> Channel:
    from ...transports.tls.channel import TlsChannel

    return TlsChannel(channel, _unchecked_context())


@cache
def _unchecked_context() -> "SSLContext":
    """The tunnel checks the certificate itself, so a node's address need not be named in it."""
    import ssl

    from ...transports.tls.trust import new_context

    context = new_context()
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
