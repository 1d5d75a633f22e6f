"""One node's connections to others, each of which carries one client's messages."""

import hashlib
import hmac
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from ...clock import Clock
from ...netcode.protocol import MAGIC, TIMEOUT, Kind, goodbye
from ...pipe.link.pool import Pool, PooledPeer
from ...pipe.transports.base import Channel
from ...pipe.transports.sockets import SocketChannel
from ...reasons import Code, Reason
from ...service.cluster.dial import Dial
from ...service.cluster.node import Node
from ..log import log

if TYPE_CHECKING:
    from ssl import SSLContext

SILENCE = TIMEOUT - 0.5
"""Seconds for which the other node may say nothing. The client, who waits longer, hears why."""

_NO_ANSWER = Reason(Code.NO_ANSWER, "no answer")
_WRONG_CERTIFICATE = Reason(Code.TLS_FAILED, "its certificate is not the one in the directory")
_HELLO_START = bytes([Kind.HELLO]) + MAGIC


class TunnelPlan(NamedTuple):
    """Where a tunnel goes, and whom it tells."""

    node: Node
    introduction: bytes
    """The first message. It is sent even if the client has left by then, or the other node would
    count the connection against our own address."""
    on_open: Callable[["Tunnel", float], None]
    """Must ``pair_with`` the tunnel, or drop it."""
    on_end: Callable[[Reason | None, float], None]
    """Given the other node's goodbye, or None if that node was lost or never reached."""


def pin_of(certificate: bytes) -> bytes:
    """Return the hash by which a node's card names its certificate."""
    return hashlib.sha256(certificate).digest()


class Tunnel(PooledPeer):
    """Passes what the other node sends to its partner, the client.

    Args:
        secure: Use TLS, and believe only the certificate that the node has published.
    """

    def __init__(
        self, pool: Pool, channel: SocketChannel, plan: TunnelPlan, now: float, *, secure: bool
    ) -> None:
        super().__init__(pool, _with_tls(channel) if secure else channel, now)
        self._plan, self._secure = plan, secure
        self._heard_at, self._introduced = now, False
        self._goodbye: Reason | None = None

    def check(self, now: float) -> None:
        """Give up on a node that is silent."""
        if self.paused:  # We are not reading it.
            self._heard_at = now
        elif now - self._heard_at >= SILENCE:
            self.drop(_NO_ANSWER, now, linger=False)

    def on_connect(self, now: float) -> None:
        # Until here only the pipe's handshake has been sent, which gives nothing away.
        shown = getattr(self.stream.channel, "peer_certificate", None) or b""
        if self._secure and not hmac.compare_digest(pin_of(shown), self._plan.node.pin):
            self.drop(_WRONG_CERTIFICATE, now, linger=False)
            return
        self.settle()
        self._heard_at, self._introduced = now, True
        self.send(self._plan.introduction)
        self._plan.on_open(self, now)

    def on_message(self, message: bytes, now: float) -> None:
        self._heard_at = now
        if goodbye.is_goodbye(message):
            self._goodbye = goodbye.read_goodbye(message)
            self.drop(self._goodbye, now)
        elif self.partner and not message.startswith(_HELLO_START):  # The client has had ours.
            self.partner.send(message)

    def on_disconnect(self, reason: Reason, now: float) -> None:
        self.drop(reason, now, linger=False)

    def on_close(self, reason: Reason, now: float) -> None:
        if not self._introduced:
            log.info("cannot forward to %s: %s", self._plan.node.address, reason)
        self._plan.on_end(self._goodbye, now)


class Tunnels:
    """Opens tunnels, and must be given a ``sweep`` often."""

    def __init__(self, pool: Pool, clock: Clock, *, secure: bool) -> None:
        self.pool, self._clock, self._secure = pool, clock, secure
        self._dials: set[Dial] = set()

    @property
    def busy(self) -> bool:
        """Whether a forwarded client's last messages may still be on their way."""
        return bool(self._dials or self.pool.peers or self.pool.closing)

    def open(self, plan: TunnelPlan, now: float) -> None:
        def on_dialled(channel: SocketChannel | None) -> None:
            self._dials.remove(dial)
            if channel:
                Tunnel(self.pool, channel, plan, self._clock(), secure=self._secure)
            else:
                log.info("cannot forward to %s: %s", plan.node.address, _NO_ANSWER)
                plan.on_end(None, self._clock())

        dial = Dial(plan.node, self.pool.loop, on_dialled, now)
        self._dials.add(dial)
        dial.advance(now)

    def sweep(self, now: float) -> None:
        for dial in list(self._dials):
            dial.advance(now)
        for tunnel in [peer for peer in self.pool.peers if isinstance(peer, Tunnel)]:
            tunnel.check(now)
        self.pool.sweep(now)

    def close(self, now: float) -> None:
        for dial in self._dials:
            dial.cancel()
        self.pool.close(goodbye.LEFT, now)


def _with_tls(channel: SocketChannel) -> Channel:
    from ...pipe.transports.tls.channel import TlsChannel

    return TlsChannel(channel, _unchecked_context())


@cache
def _unchecked_context() -> "SSLContext":
    """The tunnel checks the certificate itself, so a node's address need not be named in it."""
    import ssl

    from ...pipe.transports.tls.trust import new_context

    context = new_context()
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
