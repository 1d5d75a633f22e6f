"""One connection to the server."""

import contextlib
import socket
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ...clock import monotonic
from ...link.stream import Stream
from ...reasons import Reason
from ...service.stalls import Stalls
from ...transports.sockets import SocketChannel, tcp_channel
from ...wire.frames import MESSAGE_TAG, pack_header

if TYPE_CHECKING:
    from ...service.handshakes import AcceptedChannel

_KERNEL_BUFFER = 16 * 1024  # Small, so that a client which stops reading is soon noticed.


class Client:
    __slots__ = (
        "_allowance", "_excused", "_on_backlog", "_rate", "_stalls", "_topped_up", "connection",
        "dialled", "greeted", "host", "name", "no_new_seat", "paused", "stream", "tls",
        "waiting_since", "watched",
    )  # fmt: skip

    def __init__(
        self,
        sock: socket.socket,
        address: tuple[Any, ...],
        now: float,
        rate: int,
        on_backlog: Callable[["Client"], None],
        stalls: Stalls,
        secure: Callable[["Client", SocketChannel], "AcceptedChannel"] | None = None,
    ) -> None:
        with contextlib.suppress(OSError):
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _KERNEL_BUFFER)
        channel = tcp_channel(sock, address)
        self.host, self.name = address[0], channel.name
        self.tls = secure(self, channel) if secure else None
        self.stream = Stream(self.tls or channel, now)
        self.connection = self.stream.connection
        self.watched = 0
        """What the pool's selector waits for."""
        self.paused = False
        """It is not being read, because what it sends has nowhere to go yet."""
        self.dialled = ""
        """The address of ours that it is connected to."""
        with contextlib.suppress(OSError):
            self.dialled = sock.getsockname()[0]
        self.waiting_since = now
        """When it came, or last left: it has only so long to say what it wants."""
        self._rate, self._allowance, self._topped_up = rate, 2.0 * rate, now
        self._on_backlog = on_backlog
        self._stalls, self._excused = stalls, stalls.total
        self.greeted = False
        """It has shaken hands, which it may do again to join anew."""
        self.no_new_seat: Reason | None = None
        """Set if it was let in past its address's limit, in case it has come to rejoin."""

    def spend(self, messages: float, now: float) -> bool:
        """Charge messages to the client's rate limit. False if it is exceeded."""
        allowance, most = self._allowance + (now - self._topped_up) * self._rate, 2 * self._rate
        self._allowance = (allowance if allowance < most else most) - messages
        self._topped_up = now
        return self._allowance >= 0 or self._is_excused()

    def _is_excused(self) -> bool:
        """Pay off the debt with the allowance that was lost while we were stalled, if any was."""
        stalls = self._stalls
        stalls.look(monotonic())
        excused = max(self._excused, stalls.settled) - self._allowance / self._rate
        if excused > stalls.total:
            return False
        self._excused, self._allowance = excused, 0.0
        return True

    def send(self, message: bytes) -> None:
        if self.connection.closing:
            return
        try:
            if not self.stream.send(pack_header(MESSAGE_TAG, len(message)) + message, 1):
                self._on_backlog(self)
        except BaseException:
            self.connection.recover(0.0)
            raise
