"""One connection to the relay, and forwarding between two of them."""

import contextlib
import socket
from collections.abc import Callable
from math import inf
from typing import Any

from ..link.loop import Loop
from ..transports.base import is_from_os
from ..transports.online.greeting import Greeting
from ..transports.online.protocol import Hello
from ..transports.sockets import tcp_channel
from ..transports.waiting import READ, WRITE
from .limits import Account

HELLO_TIMEOUT = 5.0
READ_SIZE = 32 * 1024
"""Also the most that is held for a caller: its partner is not read until that has gone."""
PARTING_TIME = 15.0
"""How long one side has to take the last of what the other sent before it left."""

_KERNEL_BUFFER = 128 * 1024


class Caller:
    """Once it has a ``partner``, ``forward`` is its handler.

    Args:
        on_pause: told of a caller that is over its allowance, and when to ``resume`` it.
        on_done: told when there is nothing left to forward either way.
    """

    partner: "Caller"

    def __init__(
        self,
        sock: socket.socket,
        address: tuple[Any, ...],
        account: Account,
        loop: Loop,
        now: float,
        on_pause: Callable[["Caller", float], None],
        on_done: Callable[["Caller"], None],
    ) -> None:
        for option in (socket.SO_SNDBUF, socket.SO_RCVBUF):
            with contextlib.suppress(OSError):
                sock.setsockopt(socket.SOL_SOCKET, option, _KERNEL_BUFFER)
        self.channel = tcp_channel(sock, address)
        sock.setblocking(False)  # So that its own methods will do, with no Python in between.
        self.host, self.account = address[0], account
        self.greeting = Greeting(self.channel, now + HELLO_TIMEOUT)
        self.hello: Hello | None = None
        """Set while it is at a mailbox."""
        self.hops = 0
        """How many relays have forwarded it to us."""
        self.onward = False
        """It is our own connection to another relay, which counts against no limit."""
        self.paired = self.closed = False
        self.ended = False
        """It will send no more."""
        self.backlog = b""
        """What its partner sent, and its socket has not taken."""
        self.last_heard = now
        self.close_at = inf

        self._receive, self._send = sock.recv, sock.send
        self._loop, self._on_pause, self._on_done = loop, on_pause, on_done
        self._allowance = account.bytes
        self._watched = 0
        self._paused = False

    def pair_with(self, partner: "Caller", now: float) -> None:
        self.partner, self.paired, self.last_heard = partner, True, now
        self._watched = READ
        self._loop.watch(self.channel.fd, READ, self.forward)

    def charge_to(self, account: Account) -> None:
        self.account, self._allowance = account, account.bytes

    def forward(self, now: float) -> None:
        if self._watched != READ:
            if self.backlog:
                self.deliver(self.backlog)
            if not self._watched & READ:
                return
        try:
            data = self._receive(READ_SIZE)
        except OSError as error:
            if not is_from_os(error):
                raise
            if isinstance(error, BlockingIOError):
                return
            data = b""
        if not data:
            self._end(now)
            return
        self.partner.deliver(data)
        self.last_heard, allowance = now, self._allowance
        allowance.left -= len(data)
        if allowance.left < 0 and (debt := allowance.top_up(now)):
            self._paused = True
            self.rewatch()
            self._on_pause(self, now + debt)

    def resume(self, now: float) -> None:
        """Read again, unless the address's other connections have run up more debt meanwhile."""
        if debt := self._allowance.top_up(now):
            self._on_pause(self, now + debt)
        else:
            self._paused, self.last_heard = False, now
            self.rewatch()

    def deliver(self, data: bytes) -> None:
        """Write what the OS takes, and keep the rest."""
        try:
            rest = data[self._send(data) :]
        except OSError as error:
            if not is_from_os(error):
                raise
            # What a caller sent before it went is still to be read, so its pair goes on for now.
            rest = data if isinstance(error, BlockingIOError) else b""
        if rest or self.backlog:
            self.backlog = rest
            self.rewatch()
            self.partner.rewatch()

    def rewatch(self) -> None:
        reading = not (self.ended or self._paused or self.partner.backlog)
        mask = (READ if reading else 0) | (WRITE if self.backlog else 0)
        if mask != self._watched and not self.closed:
            self._watched = mask
            self._loop.watch(self.channel.fd, mask, self.forward)

    def close(self) -> None:
        self.closed, self._watched, self.backlog = True, 0, b""
        self._loop.watch(self.channel.fd, 0)
        self.channel.close()

    def _end(self, now: float) -> None:
        """Pass the end on. Closing the partner's socket now could discard what it has not read."""
        self.ended, self.close_at = True, now + PARTING_TIME
        self.rewatch()
        self.partner.channel.shut_down()
        if self.partner.ended:
            self._on_done(self)
