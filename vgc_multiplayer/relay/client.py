"""One connection to the relay, and copying bytes between the two of a pair."""

import contextlib
import socket
from collections.abc import Callable
from enum import Enum, auto
from functools import partial
from math import inf
from typing import Any

from ..pipe.link.loop import Handler, Loop
from ..pipe.transports.base import Channel
from ..pipe.transports.online.greeting import Greeting
from ..pipe.transports.online.protocol import RelayHello
from ..pipe.transports.sockets import SocketChannel, tcp_channel
from ..pipe.waiting.descriptors import READ, WRITE
from .limits import Account

HELLO_TIMEOUT = 5.0
MAX_GREETING = 32 * 1024
"""The most that a browser may send before it is paired, with its handshakes."""
READ_SIZE = 32 * 1024
"""Also the most that is held for a client, since its partner is not read until that has gone."""
PARTING_TIME = 15.0
"""How long one side has to take the last of what the other sent before it left."""

_KERNEL_BUFFER = 128 * 1024


class Stage(Enum):
    GREETING = auto()
    """Its hello has not come yet."""
    WAITING = auto()
    """It is at a mailbox, or the cluster is finding which relay has that."""
    PAIRED = auto()
    CLOSED = auto()


def relay_channel(sock: socket.socket, address: tuple[Any, ...]) -> SocketChannel:
    """Set a new socket up for a ``RelayClient``."""
    for option in (socket.SO_SNDBUF, socket.SO_RCVBUF):
        with contextlib.suppress(OSError):
            sock.setsockopt(socket.SOL_SOCKET, option, _KERNEL_BUFFER)
    channel = tcp_channel(sock, address)
    sock.setblocking(False)  # The channel made it block; its own methods are quicker this way.
    return channel


class RelayClient:
    """A socket, how far it has got, and the account that it is charged to.

    Args:
        on_ready: Called when its socket is ready, with this client and the time.
    """

    is_browser = False
    hello: RelayHello
    """Set from ``Stage.WAITING`` on."""
    partner: "RelayClient"
    """Set from ``Stage.PAIRED`` on."""

    def __init__(
        self,
        tcp: SocketChannel,
        host: str,
        account: Account,
        loop: Loop,
        on_ready: Callable[["RelayClient", float], None],
        now: float,
    ) -> None:
        self.tcp, self.host, self.account = tcp, host, account
        self.channel: Channel = tcp
        self.greeting: Greeting[Channel] = Greeting(tcp, now + HELLO_TIMEOUT)
        self.stage, self.stage_began = Stage.GREETING, now
        self.hops = 0
        """How many relays have forwarded it to us."""
        self.heard_at = -inf
        """When it last sent its partner anything."""
        self.ended_at = inf
        """When its stream ended."""
        self.throttled = False
        """True while the client is not read, since its address has sent too many bytes."""

        self._receive: Callable[[int], bytes] = tcp.socket.recv
        self._send: Callable[[bytes], int] = tcp.socket.send
        self._backlog = b""  # What its partner sent, and its socket has not yet taken.
        self.loop, self.on_ready, self._watching = loop, on_ready, 0
        self._handler: Handler | None = partial(on_ready, self)

    def start_reading(self) -> None:
        self._watch(READ)

    def read_greeting(self, size: int, now: float) -> str | None:
        """Read up to ``size`` bytes into ``greeting``. Returns what is wrong with how they came."""
        self.greeting.read_up_to(size)
        return None

    def wait_at_mailbox(self, hello: RelayHello, now: float) -> None:
        self.hello, self.stage, self.stage_began = hello, Stage.WAITING, now

    def pair_with(self, partner: "RelayClient", now: float) -> None:
        self.partner, self.stage, self.stage_began = partner, Stage.PAIRED, now
        self._watch(READ)

    def copy(self, now: float) -> int | None:
        """Write its backlog, and pass one read to its partner.

        Returns:
            How many bytes were read, or None once both of the pair's streams have ended.
        """
        if self._watching != READ:
            if self._backlog:
                self.write(self._backlog)
            if not self._watching & READ:
                return 0
        try:
            data = self._receive(READ_SIZE)
        except BlockingIOError:
            return 0
        except OSError:
            data = b""
        if data:
            self.partner.write(data)
            self.heard_at = now
            return len(data)
        # Only shut the partner's socket down: closing it could discard what it has not yet read.
        self.ended_at = now
        self.update_watch()
        self.partner.shut_down()
        return None if self.partner.ended_at < inf else 0

    def write(self, data: bytes) -> None:
        """Write what the OS takes, and keep the rest as the backlog."""
        try:
            rest = data[self._send(data) :]
        except BlockingIOError:
            rest = data
        except OSError:
            rest = b""  # The client has gone, but the pair lasts until all that it sent is read.
        if rest or self._backlog:
            self._backlog = rest
            self.update_watch()
            self.partner.update_watch()

    def shut_down(self) -> None:
        """Tell it that its partner's stream has ended."""
        self.channel.shut_down()

    def keep_alive(self, now: float) -> None:
        """Show it that the relay is still there. A plain socket has TCP's keepalive for that."""

    @property
    def is_reading(self) -> bool:
        """Whether this paired client may be read."""
        return not (self.ended_at < inf or self.throttled or self.partner.has_backlog)

    @property
    def has_backlog(self) -> bool:
        return bool(self._backlog)

    def update_watch(self) -> None:
        """Have the loop wait for whatever this paired client can do next."""
        self._watch((READ if self.is_reading else 0) | (WRITE if self._backlog else 0))

    def detach(self) -> None:
        """Stop serving this client, and leave its socket open."""
        self._watch(0)
        self.stage, self._backlog, self._handler = Stage.CLOSED, b"", None

    def close(self) -> None:
        self.detach()
        self.channel.close()

    def _watch(self, mask: int) -> None:
        if mask != self._watching and self.stage is not Stage.CLOSED:
            self._watching = mask
            self.loop.watch(self.channel.fd, mask, self._handler)
