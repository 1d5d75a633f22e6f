"""Many connections of the pipe on one loop: for a hosting client, the server and its tunnels.

A ``Pool`` holds the connections, and a subclass of ``PooledPeer`` says what each one is for.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from math import inf
from typing import TypeVarTuple

from ...rate_limit import TokenBucket
from ...reasons import Code, Reason
from ..transports.base import Channel
from ..wire.connection import HANDSHAKE_TIMEOUT, INTERRUPTED, NOT_READING
from ..wire.events import Closing, Connected, Disconnected
from ..wire.frames import PREFIX, message_frame
from .loop import Loop
from .stream import Stream

Arguments = TypeVarTuple("Arguments")

MAX_BACKLOG = 192 * 1024
"""Unsent bytes past which a peer counts as not reading."""
NEWCOMER_TIMEOUT = HANDSHAKE_TIMEOUT
"""Seconds that a peer has to say what it came for."""
BYTES_PER_MESSAGE = 256
"""So many bytes count against a peer's rate as one more message."""
READ_SIZE = 4096
"""Bytes read from one peer in a turn of the loop, so that none can hold up the others."""

TIMED_OUT = Reason(
    Code.TIMED_OUT, f"timed out: no valid message arrived for {NEWCOMER_TIMEOUT:g} s"
)
CROWDED_OUT = Reason(Code.TRY_AGAIN, "too many connections are waiting to join")
FAILED = Reason(Code.REFUSED, "one of the client's messages could not be handled")

_MAX_CLOSING = 128
_CLOSING_INTERVAL = 0.005


class Pool:
    """Keeps peers until they are dropped, and then until their last messages have gone.

    Its owner runs the loop, and calls ``drop_pending`` after each turn and ``sweep`` often.

    Args:
        on_error: Given a peer and the exception that its input caused. That peer alone is then
            dropped. Without this the exception propagates too.
    """

    def __init__(
        self, loop: Loop, on_error: Callable[["PooledPeer", Exception], None] | None = None
    ) -> None:
        self.loop, self.on_error = loop, on_error
        self.peers: set[PooledPeer] = set()
        self.newcomers: dict[PooledPeer, float] = {}
        """The peers that have yet to say what they came for, oldest first, and since when."""
        self.pending: dict[PooledPeer, Reason] = {}
        """The peers that ``drop_pending`` will drop."""
        self.closing: set[PooledPeer] = set()
        """Dropped, and kept until the reason has reached them."""

    def due(self, now: float) -> float:
        """When ``sweep`` next has something to do."""
        if self.pending:
            return now
        if self.closing:
            return now + _CLOSING_INTERVAL
        return next(iter(self.newcomers.values()), inf) + NEWCOMER_TIMEOUT

    def make_room(self, now: float) -> bool:
        """Close the oldest newcomer's socket, so that silent ones cannot keep a player out.

        Returns False if there is no newcomer.
        """
        if oldest := next(iter(self.newcomers), None):
            oldest.drop(CROWDED_OUT, now, linger=False)
        return oldest is not None

    def drop_pending(self, now: float) -> None:
        while self.pending:
            peer, reason = self.pending.popitem()
            peer.drop(reason, now)

    def sweep(self, now: float) -> None:
        """Drop the newcomers whose time is up, and go on closing those that were dropped."""
        while self.newcomers:
            oldest, since = next(iter(self.newcomers.items()))
            if now < since + NEWCOMER_TIMEOUT:
                break
            oldest.drop(TIMED_OUT, now)
        self.drop_pending(now)
        for peer in list(self.closing):
            peer.flush(now)

    def close(self, reason: Reason, now: float) -> None:
        """Close every socket at once, whatever is queued."""
        for peer in [*self.peers, *self.closing]:
            peer.drop(reason, now, linger=False)


class PooledPeer(ABC):
    """One connection in a pool, which it enters when it is made.

    Args:
        budget: The messages that it may send. It is dropped if it sends more.
    """

    __slots__ = (
        "_flooding", "_watched", "budget", "connection", "open", "partner", "pool", "stream",
    )  # fmt: skip

    def __init__(
        self, pool: Pool, channel: Channel, now: float, budget: TokenBucket | None = None
    ) -> None:
        self.pool, self.budget = pool, budget
        self.stream = Stream(channel, now)
        self.connection = self.stream.connection
        self.open = True
        """False from ``on_close`` on."""
        self.partner: PooledPeer | None = None
        """See ``pair_with``."""
        self._flooding = False
        self._watched = 0
        pool.peers.add(self)
        pool.newcomers[self] = now
        self.update_watch()

    @abstractmethod
    def on_connect(self, now: float) -> None:
        """Called when the peer has shaken hands."""

    @abstractmethod
    def on_message(self, message: bytes, now: float) -> None: ...

    @abstractmethod
    def on_disconnect(self, reason: Reason, now: float) -> None:
        """Called when the peer has left. It is a newcomer again, since it may shake hands again."""

    @abstractmethod
    def on_close(self, reason: Reason, now: float) -> None:
        """The last call. Unless the peer has gone, what is sent from here still reaches it."""

    @property
    def paused(self) -> bool:
        """True while the peer is not read: it sent too much, or its partner has not taken that."""
        partner = self.partner
        return self._flooding or (partner is not None and partner.connection.outbox.pending)

    def settle(self) -> None:
        """Take the peer off the pool's newcomers, once it has made its request."""
        self.pool.newcomers.pop(self, None)

    def pair_with(self, partner: "PooledPeer") -> None:
        """Until either is dropped, read each only as fast as the other takes what it is sent."""
        self.partner, partner.partner = partner, self

    def send(self, message: bytes) -> None:
        if self.connection.closing:
            return
        try:
            if not self.stream.send(message_frame(message), 1):
                self._on_output_change()
        except BaseException:
            self._abandon()
            raise

    def drop(self, reason: Reason, now: float, *, linger: bool = True) -> None:
        """Close it. With ``linger``, keep the socket until what is queued has arrived."""
        if self.stream.closed and not self.open:
            return
        self.contain(self._remove, reason, now)
        self.connection.close(reason, now)
        self.stream.advance(now)
        if not linger or len(self.pool.closing) > _MAX_CLOSING:
            self.connection.abort(reason)
        self.flush(now)

    def drop_later(self, reason: Reason) -> None:
        """Drop it at the pool's next ``drop_pending``, as a room cannot lose a player mid-tick."""
        self.pool.pending.setdefault(self, reason)

    def drop_flooder(self, now: float) -> None:
        """Drop it for passing its budget, and leave the rest of its input unread.

        It may come back, since a long enough hold-up on the way makes any peer look like this.
        """
        assert self.budget
        self._flooding = True
        text = f"too fast: the client sent over {self.budget.rate:g} messages a second"
        self.drop(Reason(Code.TRY_AGAIN, text), now)

    def contain(self, action: Callable[[*Arguments], object], *arguments: *Arguments) -> None:
        """Call something that acts on this peer's input, and ``fail`` if it raises."""
        try:
            action(*arguments)
        except BaseException as error:
            self.fail(error)

    def fail(self, error: BaseException) -> None:
        """The boundary: handling this peer's input raised, so drop this peer and no other."""
        if not (self.pool.on_error and isinstance(error, Exception)):
            self._abandon()
            raise error
        self.pool.on_error(self, error)
        self.drop_later(FAILED)

    def serve(self, now: float) -> None:
        """Read what has come, act on it, and write what is queued."""
        stream, budget = self.stream, self.budget
        try:
            if self.paused:
                self.flush(now)
            while not (stream.closed or self.paused):
                data = stream.read(now, READ_SIZE)
                if budget and not self._can_afford(budget, data, now):
                    self.drop_flooder(now)
                    return
                self._deliver_events(now)
                self.flush(now)
                if not stream.has_input:
                    return
        except BaseException as error:
            self.fail(error)

    def flush(self, now: float) -> None:
        """Write what is queued, and release the socket once the connection is over."""
        self.stream.advance(now)
        while self.connection.events:
            self.update_watch()  # First, as a handler may reuse the number of a closed socket.
            self._deliver_events(now)
            self.stream.advance(now)
        if self.stream.closed:
            self.pool.closing.discard(self)
        self._on_output_change()

    def update_watch(self) -> None:
        """Tell the loop what to wait for."""
        channel, mask = self.stream.channel, 0
        if not self.stream.closed:
            mask = channel.watch(reading=not self.paused, writing=self.connection.outbox.pending)
        if mask != self._watched:
            self._watched = mask
            self.pool.loop.watch(channel.fd, mask, self.serve)

    def _can_afford(self, budget: TokenBucket, data: bytes, now: float) -> bool:
        if self.connection.decoder.more:  # Only a flood of handshakes is too much for one read.
            return False
        return not budget.charge(now, data.count(PREFIX) + len(data) / BYTES_PER_MESSAGE)

    def _deliver_events(self, now: float) -> None:
        events, self.connection.events = self.connection.events, []
        for event in events:
            if not self.open:
                return
            if isinstance(event, list):
                for message in event:
                    if self.open:
                        self.on_message(message, now)
            elif isinstance(event, Connected):
                self.on_connect(now)
            elif isinstance(event, Disconnected):
                self.pool.newcomers.setdefault(self, now)
                self.on_disconnect(event.reason, now)
            elif isinstance(event, Closing):
                self.connection.abort(event.reason)
                self._remove(event.reason, now)

    def _remove(self, reason: Reason, now: float) -> None:
        if not self.open:
            return
        self.open = False
        self.settle()
        self.pool.peers.remove(self)
        self.pool.closing.add(self)
        if partner := self.partner:
            self.partner = partner.partner = None
            partner.update_watch()
        self.on_close(reason, now)

    def _abandon(self) -> None:
        """End a connection whose state an exception may have left half changed."""
        self.connection.recover(0.0)
        self.drop_later(INTERRUPTED)

    def _on_output_change(self) -> None:
        outbox = self.connection.outbox
        if outbox.pending and outbox.size > MAX_BACKLOG and self.open:
            self.drop_later(NOT_READING)
        self.update_watch()
        if self.partner:
            self.partner.update_watch()
