"""Where a client's connections come from: the interface, and its version for one ``Link``."""

import socket
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, Protocol

from ..pipe.link.link import Link, poll_beside
from ..pipe.link.stream import Stream
from ..pipe.transports.base import Finder
from ..pipe.waiting.descriptors import Watch
from ..reasons import Reason, Status

_POLLS = 8  # Extra polls to empty a link, whose poll returns at each connect and disconnect.


class Pipe(NamedTuple):
    """A connection that has shaken hands."""

    send: Callable[[bytes], object]
    drop: Callable[[], None]
    """Ends it, after what has been sent. Its handlers are not called again."""
    is_host: bool
    is_console: bool
    address: str = ""
    """The peer's IP address, if it dialled us."""


class Handlers(NamedTuple):
    """What to call with a pipe's messages, and when the other side or the network ends it."""

    on_message: Callable[[bytes], None]
    on_close: Callable[[Reason], None]


class OnOpen(Protocol):
    """Called with each new pipe."""

    def __call__(self, pipe: Pipe, /) -> Handlers: ...


class Pipes(ABC):
    """Finds peers, and carries their messages."""

    @property
    @abstractmethod
    def status(self) -> Status:
        """How the search for a peer stands."""

    @property
    @abstractmethod
    def connected(self) -> Reason | None:
        """Who is connected, if anyone is."""

    @property
    @abstractmethod
    def finder(self) -> Finder: ...

    @property
    def accepts_any_peer(self) -> bool:
        """Whether we listen, so that after refusing one peer it is worth waiting for another."""
        return False

    @property
    def dialled_socket(self) -> socket.socket | None:
        """The connection's socket, if we dialled the peer's own address."""
        return None

    @property
    @abstractmethod
    def stopped(self) -> bool:
        """Whether everything has closed since ``stop``."""

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def poll(self, timeout: float, others: Watch) -> None:
        """Wait up to ``timeout`` for our descriptors or ``others``, and do what is due."""

    @abstractmethod
    def stop(self) -> None:
        """Begin to close, without waiting. Later calls of ``poll`` finish it."""

    @abstractmethod
    def close(self) -> None:
        """Send what is queued, and release everything."""


class _ClientLink(Link):
    """A ``Link`` with what a client needs besides: its stream, and closing without waiting."""

    @property
    def finder(self) -> Finder:
        return self._manager.finder

    @property
    def stream(self) -> Stream | None:
        """The one that is connected."""
        return self._manager.active

    @property
    def enabled(self) -> bool:
        return self._manager.enabled

    @property
    def closed(self) -> bool:
        return not (self._manager.enabled or self._manager.streams)

    def deliver_rest(self) -> None:
        """Deliver what the last poll left, since a poll stops at each connect and disconnect."""
        for _ in range(_POLLS):
            if self._manager.events:
                self.poll()

    def begin_closing(self) -> None:
        self._manager.disable()

    def abort(self) -> None:
        self._manager.abort()


class LinkPipes(Pipes):
    """One peer at a time, at any endpoint."""

    def __init__(self, endpoint: str, on_open: OnOpen) -> None:
        self.link = link = _ClientLink(endpoint)
        self._on_open = on_open
        self._handlers: Handlers | None = None
        link.message_received, link.connection_changed = self._on_message, self._on_change

    @property
    def status(self) -> Status:
        return self.link.status.present

    @property
    def connected(self) -> Reason | None:
        return self.link.status if self.link.connected else None

    @property
    def finder(self) -> Finder:
        return self.link.finder

    @property
    def accepts_any_peer(self) -> bool:
        stream = self.link.stream
        return self.link.is_host and not (stream and stream.connection.serial)

    @property
    def dialled_socket(self) -> socket.socket | None:
        stream = self.link.stream
        if not stream or stream.connection.serial or self.link.is_host:
            return None
        return None if self.finder.is_online else getattr(stream.channel, "socket", None)

    @property
    def stopped(self) -> bool:
        return self.link.closed

    def start(self) -> None:
        self.link.enable()

    def poll(self, timeout: float, others: Watch) -> None:
        poll_beside([self.link], others, timeout)
        self.link.deliver_rest()

    def stop(self) -> None:
        self._drop()
        self.link.begin_closing()

    def close(self) -> None:
        self._handlers = None
        self.link.disable()

    def abort(self) -> None:
        """Release everything at once, whatever is queued."""
        self.link.abort()
        self.close()

    def _drop(self) -> None:
        self._handlers = None
        self.link.drop()

    def _on_message(self, data: bytes) -> None:
        if self._handlers:
            self._handlers.on_message(data)

    def _on_change(self, connected: bool, reason: Reason) -> None:
        link, handlers, self._handlers = self.link, self._handlers, None
        if handlers:
            handlers.on_close(reason)
        if connected and link.enabled:
            self._handlers = self._on_open(
                Pipe(link.send, self._drop, link.is_host, link.is_console)
            )
