"""A session's handle on one connection of the pipe."""

from collections.abc import Callable

from ..reasons import Code, Reason
from . import protocol
from .figures import Counters
from .protocol import Send
from .protocol.goodbye import make_goodbye


class SessionPipe:
    """Sends on a connection and ends it, through the functions of whoever owns the socket or link.

    Args:
        hang_up: Called once if the netcode ends the connection.
        largest: The largest message that the connection takes.
        window: The most bytes that should be on their way.
        address: Where the peer is, if that is known.
        open_to_anyone: It came to a port on which we listen.
    """

    def __init__(
        self,
        send: Send,
        hang_up: Callable[[Reason], None],
        counters: Counters,
        *,
        largest: int = protocol.LARGEST,
        window: int = protocol.WINDOW,
        address: str = "",
        open_to_anyone: bool = False,
    ) -> None:
        self.largest, self.window = largest, window
        self.address, self.open_to_anyone = address, open_to_anyone
        self.closed = False
        self.was_seated = False
        """The peer is, or was, a guest to whom we gave a seat."""
        self._send, self._hang_up, self._counters = send, hang_up, counters

    def send(self, message: bytes) -> None:
        self._counters.sent.count(message)
        self._send(message)

    def close(self, reason: Reason) -> None:
        """Hang up without a goodbye."""
        if not self.closed:
            self.closed = True
            self._hang_up(reason)

    def dismiss(self, reason: Reason, own_reason: Reason | None = None) -> None:
        """Say goodbye with ``reason``, and hang up."""
        # A game that does not use the netcode would misread a goodbye.
        if not self.closed and reason.code is not Code.NOT_NETCODE:
            self.send(make_goodbye(reason))
        self.close(own_reason or reason)
