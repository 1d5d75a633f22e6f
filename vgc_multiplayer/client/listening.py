"""A host's connections: any number at once, on a port that stays open."""

import sys
from math import inf

from ..clock import Clock, monotonic
from ..netcode.protocol.goodbye import make_goodbye
from ..pipe.link.loop import Loop
from ..pipe.link.manager import OFF
from ..pipe.link.pool import Pool, PooledPeer
from ..pipe.transports.base import Channel, Finder
from ..pipe.waiting.descriptors import LONGEST_WAIT, Watch
from ..pipe.wire.connection import DROPPED, State
from ..reasons import Code, Reason, Status
from .pipes import Handlers, OnOpen, Pipe, Pipes

MAX_UNSEATED = 64
"""Connections beyond the game's seats. One more replaces the oldest silent one, or is closed."""

_LONGEST_WAIT = 0.1 if sys.platform == "win32" else LONGEST_WAIT  # There Ctrl-C cannot end a wait.


class _Guest(PooledPeer):
    """One accepted connection, which is a ``Pipe`` from each handshake on."""

    def __init__(self, pool: Pool, channel: Channel, on_open: OnOpen, clock: Clock) -> None:
        super().__init__(pool, channel, clock())
        self.handlers: Handlers | None = None
        self._on_open, self._clock = on_open, clock

    def hang_up(self) -> None:
        self.handlers = None
        self.drop(DROPPED, self._clock())

    def on_connect(self, now: float) -> None:
        address = self.stream.channel.name.rpartition(":")[0]
        pipe = Pipe(self._send_if_connected, self.hang_up, True, False, address)
        self.handlers = self._on_open(pipe)

    def on_message(self, message: bytes, now: float) -> None:
        self.settle()  # From here on, the netcode times it out.
        if self.handlers:
            self.handlers.on_message(message)

    def on_disconnect(self, reason: Reason, now: float) -> None:
        handlers, self.handlers = self.handlers, None
        if handlers:
            handlers.on_close(reason)

    def on_close(self, reason: Reason, now: float) -> None:
        if self.handlers:  # The pool has dropped it, so the netcode has not said why.
            self._send_if_connected(make_goodbye(reason))
        self.on_disconnect(reason, now)

    def _send_if_connected(self, message: bytes) -> None:
        if self.connection.state is State.CONNECTED:
            self.send(message)


class ListeningPipes(Pipes):
    """Takes every connection that a listening finder finds."""

    def __init__(
        self, finder: Finder, seats: int, on_open: OnOpen, clock: Clock = monotonic
    ) -> None:
        self._finder, self._on_open, self._clock = finder, on_open, clock
        self._max_connections = seats + MAX_UNSEATED
        self._pool = Pool(Loop())
        self._listening = False

    @property
    def status(self) -> Status:
        return self._finder.status if self._listening else OFF

    @property
    def connected(self) -> Reason | None:
        names = [guest.stream.channel.name for guest in self._guests() if guest.handlers]
        who = names[0] if len(names) == 1 else f"{len(names)} guests"
        return Reason(Code.CONNECTED, f"connected to {who}") if names else None

    @property
    def finder(self) -> Finder:
        return self._finder

    @property
    def accepts_any_peer(self) -> bool:
        return True

    @property
    def stopped(self) -> bool:
        return not (self._listening or self._pool.peers or self._pool.closing)

    def start(self) -> None:
        self._listening = True
        self._accept(self._clock())

    def poll(self, timeout: float, others: Watch) -> None:
        pool, now = self._pool, self._clock()
        port = self._finder.watch() if self._listening else {}
        search_at = self._finder.deadline if self._listening else inf
        seconds = min(timeout, min(search_at, pool.due(now)) - now, _LONGEST_WAIT)
        # These sockets are watched only while we wait, since their owners may close them.
        borrowed = others | port
        try:
            for fd, mask in borrowed.items():
                pool.loop.watch(fd, mask)
            ready = pool.loop.wait(max(seconds, 0.0))
        finally:
            for fd in borrowed:
                pool.loop.watch(fd, 0)
        now = self._clock()
        for key, _ in ready:
            if key.fd not in borrowed:
                key.data(now)
        pool.sweep(now)
        if self._listening and (now >= search_at or any(key.fd in port for key, _ in ready)):
            self._accept(now)

    def stop(self) -> None:
        self._listening = False
        self._finder.close()
        for guest in self._guests():
            guest.hang_up()

    def close(self) -> None:
        try:
            self.stop()
            while self._pool.closing:  # Each gives up by itself if its peer stops reading.
                self.poll(inf, {})
        finally:
            self._pool.close(DROPPED, self._clock())
            self._pool.loop.close()

    def _guests(self) -> list[_Guest]:
        return [peer for peer in self._pool.peers if isinstance(peer, _Guest)]

    def _accept(self, now: float) -> None:
        pool = self._pool
        for channel in self._finder.search(now, []):
            if len(pool.peers) < self._max_connections or pool.make_room(now):
                _Guest(pool, channel, self._on_open, self._clock)
            else:
                channel.close()
