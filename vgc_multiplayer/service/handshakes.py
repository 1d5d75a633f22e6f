"""The server's end of TLS: handshakes that wait their turn, and clients that speak no TLS."""

from collections import deque
from collections.abc import Callable
from math import inf

from ..clock import Clock
from ..pipe.transports.sockets import SocketChannel
from ..pipe.transports.tls.channel import RECORD, TlsChannel
from ..reasons import Code, Reason
from .certificate import Certificate

SHARE = 0.5
"""Of the server's time, the most that handshakes get."""

_BURST = 0.02  # Seconds of unused share that may be saved up.
_HANDSHAKE_RECORD = 0x16
_TOO_LONG = Reason(Code.TLS_FAILED, "the TLS handshake was over 16 KiB long")


class Handshakes:
    """Runs the steps of handshakes, each of which can cost as much as dozens of rooms' ticks.

    They go one at a time, so that ticks and players' input come between them. Addresses take
    turns, so that a flood from one delays only itself. A client that we have answered goes first,
    or in a crowd every handshake would be begun, and time out before its second step.
    """

    def __init__(self, certificate: Certificate, clock: Clock) -> None:
        self.certificate, self._clock = certificate, clock
        self.due = inf
        """When to call ``run_next``."""
        self._next_step_at = -inf
        self._answered: deque[AcceptedChannel] = deque()
        self._by_origin: dict[str, deque[AcceptedChannel]] = {}

    def wrap(
        self,
        inner: SocketChannel,
        origin: str,
        on_turn: Callable[[], None],
        charge: Callable[[int], None],
    ) -> "AcceptedChannel":
        """Put TLS on a new client's socket. The arguments are ``AcceptedChannel``'s."""
        return AcceptedChannel(inner, self, origin, on_turn, charge)

    def add(self, channel: "AcceptedChannel") -> None:
        """Queue a channel that has input for the next step of its handshake."""
        if channel.answered:
            self._answered.append(channel)
        else:
            self._by_origin.setdefault(channel.origin, deque()).append(channel)
        self._update_due()

    def discard(self, channel: "AcceptedChannel") -> None:
        if channel.answered:
            self._answered.remove(channel)
        else:
            (queue := self._by_origin[channel.origin]).remove(channel)
            if not queue:
                del self._by_origin[channel.origin]
        self._update_due()

    def run_next(self, now: float) -> None:
        """Run one step, and put off the next in proportion to how long that took."""
        if not (queue := self._answered):
            origin = next(iter(self._by_origin))
            queue = self._by_origin[origin] = self._by_origin.pop(origin)  # To the back.
        self.discard(channel := queue[0])
        channel.take_turn()
        self._next_step_at = max(self._next_step_at, now - _BURST) + (self._clock() - now) / SHARE
        self._update_due()

    def _update_due(self) -> None:
        self.due = self._next_step_at if self._answered or self._by_origin else inf


class AcceptedChannel(TlsChannel):
    """A client's channel. A client that speaks no TLS can only be told so: its input is dropped.

    Args:
        origin: The address whose turns it shares.
        on_turn: Called after each step of the handshake, and if the client speaks no TLS.
        charge: Called with each count of bytes that were not data, which cost time all the same.
    """

    def __init__(
        self,
        inner: SocketChannel,
        handshakes: Handshakes,
        origin: str,
        on_turn: Callable[[], None],
        charge: Callable[[int], None],
    ) -> None:
        super().__init__(inner, handshakes.certificate.context, server_side=True)
        self.origin = origin
        self.answered = False
        """Our last step sent the client something, so its handshake is under way."""
        self._clear = False
        self._handshakes, self._on_turn, self._charge = handshakes, on_turn, charge
        self._queued = self._closed = False
        self._handshake_size = 0
        self._early = b""  # Data that came with the handshake's last step.

    def read(self, size: int) -> bytes:
        if early := self._early:
            self._early = b""
            return early
        return super().read(size)

    def has_input(self) -> bool:
        return bool(self._early) or super().has_input()

    def watch(self, *, reading: bool, writing: bool) -> int:
        if self._clear:
            return self._inner.watch(reading=reading, writing=writing)
        return super().watch(reading=reading, writing=writing)

    def take_turn(self) -> None:
        """Run one step of the handshake. Only ``Handshakes`` calls it."""
        self._queued = False
        if not self._clear:
            self.answered = self.shake_hands()
            self._early = self._decrypt() if self.secured else b""
        self._on_turn()

    def is_clear(self, *, timed_out: bool = False) -> bool:
        """Whether the client speaks no TLS, so that our goodbye must go unencrypted.

        One that has ``timed_out`` in silence counts too, since an SDK desktop build waits for us
        to speak first.
        """
        if timed_out and not self._handshake_size:
            self._become_clear()
        return self._clear

    def close(self) -> None:
        if self._queued:
            self._queued = False
            self._handshakes.discard(self)
        if not self._closed:
            # Free OpenSSL's memory at once. The garbage collector does not know its size.
            self._closed, self.secured = True, False
            del self._tls, self._on_turn, self._charge
        super().close()

    def _become_clear(self) -> None:
        self._clear = True
        self.write = self._inner.write  # type: ignore[method-assign, assignment]

    def _receive(self, received: bytes) -> bytes:
        if self.secured:
            self._incoming.write(received)
            data = self._decrypt()
            self._charge(len(received) - len(data))
            return data
        if self._clear:
            return b""
        if not self._handshake_size and received[0] != _HANDSHAKE_RECORD:
            self._become_clear()
        self._handshake_size += len(received)
        if self._handshake_size > RECORD:
            self._failure = _TOO_LONG
            return b""
        self._incoming.write(received)
        if not self._queued:
            self._queued = True
            self._handshakes.add(self)
        return b""
