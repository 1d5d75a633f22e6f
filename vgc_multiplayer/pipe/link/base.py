"""What ``Link`` and ``AsyncLink`` share: everything but how they wait."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Protocol, Self

from ...clock import Clock, monotonic
from ...errors import Error
from ...reasons import Code, Reason, Status
from ...targets import Target
from ..transports import finder_for
from ..transports.base import Finder
from ..transports.endpoint import parse_endpoint
from ..transports.memory import MemoryFinder, Rendezvous
from ..wire.connection import DROPPED
from ..wire.events import Connected, Disconnected, Messages, Text
from ..wire.frames import HEADER_SIZE, MAX_MESSAGE, SHORT
from . import process
from .inbox import RECEIVE_LIMIT, Inbox
from .manager import Manager
from .stats import Stats

if TYPE_CHECKING:
    from typing import TypeAlias

    from _typeshed import ReadableBuffer

    Sendable: TypeAlias = "ReadableBuffer | Encodable"

CONSOLE_MAX_MESSAGE = 512
"""C10: a larger message can halt a console, or vanish in its sandbox."""

_SEND_TIME = 0.005


class TooLargeError(Error, ValueError):
    """A message is over the limit for a console. ``problem`` says so without naming an argument."""

    def __init__(self, size: int, limit: int) -> None:
        self.problem = f"a message of {size:,} bytes is over the console's limit of {limit:,}"
        super().__init__(f"{self.problem}; if its game can take more, raise max_message")


class Encodable(Protocol):
    """A typed ``Message``, which the pipe knows by its method so that it need not import it."""

    def encode(self) -> bytes: ...


class BaseLink:
    """The program's view of a ``Manager``, which changes only as events are delivered.

    ``endpoint`` may be a ``Finder``, for a tool that has its own way of finding a peer.
    """

    text_received: Callable[[str], object] | None = None
    """Called with each debug line from a serial peer. It may hold control characters."""
    connection_changed: Callable[[bool, Reason], object] | None = None
    """Called on each connect and disconnect, with True or False and the ``Reason``."""

    def __init__(
        self,
        endpoint: str | Finder = "auto",
        *,
        max_message: int = CONSOLE_MAX_MESSAGE,
        clock: Clock = monotonic,
    ) -> None:
        self._console_limit = check_max_message(max_message)
        self._unchecked_size = 0  # Up to this, a message needs no check and has a ready header.
        self._endpoint, self._clock = endpoint, clock
        self._manager = self._new_manager()
        self._inbox = Inbox()
        self._divert: Callable[[bytes], bool] | None = None  # Takes messages before the inbox can.
        self._undelivered: Iterator[bytes] | None = None  # The rest of a list being delivered.
        self._owner_ident = 0  # The last thread to use the link.
        self._handover_lock = threading.RLock()  # Keeps exit out of a flush or a disable.
        self._connected = False
        self._last_change: Reason | None = None
        self._told_connected = False  # The last change that was delivered was a connect.
        self._messages_received = self._bytes_received = 0
        self._connections = 0
        self._assumed_layout: Target | None = None

    @classmethod
    def pair(cls) -> tuple[Self, Self]:
        """Return two links, not yet enabled, that find each other in memory: host, then guest."""
        rendezvous = Rendezvous()
        return cls(MemoryFinder(rendezvous, host=True)), cls(MemoryFinder(rendezvous, host=False))

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.status}>"

    @property
    def connected(self) -> bool:
        """True while both sides are enabled and have shaken hands."""
        return self._connected

    @property
    def clock(self) -> Clock:
        """What its timeouts are measured by."""
        return self._clock

    @property
    def is_host(self) -> bool:
        """True on the side that listened or shared, and on the PC end of a serial port."""
        return self._manager.finder.is_host

    @property
    def is_console(self) -> bool:
        """True if the peer, or else the last one, is on a console port."""
        return self._manager.on_console

    @property
    def max_message(self) -> int:
        """The largest message that the peer, or else the last one, may be sent."""
        for_console = self.is_console or self._manager.finder.finds_only_consoles
        return self._console_limit if for_console else MAX_MESSAGE

    @property
    def has_waiting(self) -> bool:
        """True if ``receive`` would return at once, with a message or a connection's end."""
        return bool(self._inbox.entries)

    @property
    def invitation(self) -> str | None:
        """With a ``share`` endpoint, what to tell the friend; otherwise None.

        It is there from the start and stays the same, unless the relay's first answer is that
        someone else has drawn the same mailbox. It holds a secret.
        """
        return self._manager.finder.invitation

    @property
    def status(self) -> Status:
        """What the link is doing, in words fit for a player's screen.

        After a disconnect the words begin with its reason. The code is always the present state's.
        """
        change, status = self._last_change, self._manager.status
        if change and self._connected:
            return Status(change.code, change)
        if change and self._manager.enabled:
            return status.after(change)
        return status

    @property
    def stats(self) -> Stats:
        """The totals so far, over all connections."""
        manager, batched = self._manager, len(self._manager.batch)
        return Stats(
            manager.messages_sent + batched,
            self._messages_received,
            manager.bytes_sent + manager.batch_size - HEADER_SIZE * batched,
            self._bytes_received,
            manager.dropped,
            manager.queued,
            self._connections,
        )

    def enable(self) -> None:
        """Start looking for the other side, and return at once. Does nothing if already enabled."""
        if not self._manager.enabled:
            self._last_change, self._owner_ident = None, threading.get_ident()
            process.enabled[id(self)] = process.Hooks(self._begin_exit, self._forget_parent)
            self._manager.enable()

    def drop(self, reason: Reason = DROPPED) -> None:
        """End this connection with a 0, then look again. Does nothing unless connected.

        Messages that the OS has not begun to take are discarded, so ``flush`` first to keep them.
        """
        if self._connected:
            manager = self._manager
            try:
                if manager.sending:
                    manager.leave(reason)
                self._connected = False
                self._discard_messages()
            except BaseException:
                manager.interrupt()
                raise

    def _call_in_owner(self, function: Callable[[], object]) -> None:
        """From another thread, have the one that uses the link call this."""
        raise NotImplementedError

    def _new_manager(self) -> Manager:
        finder = self._endpoint
        if not isinstance(finder, Finder):
            finder = finder_for(parse_endpoint(finder))
        return Manager(finder, self._clock)

    def _checked(self, data: "Sendable") -> bytes:
        """Make bytes of anything that ``send`` takes, and refuse what the peer cannot take."""
        message = data if type(data) is bytes else as_bytes(data)
        if (size := len(message)) > MAX_MESSAGE:
            raise ValueError(f"a message holds at most 65,535 bytes, and this one has {size:,}")
        if size > self.max_message:
            raise TooLargeError(size, self.max_message)
        stream = self._manager.sending
        if not size and stream and stream.connection.opening.may_be_desktop:  # D4
            raise ValueError("an SDK desktop build cannot take an empty message")
        return message

    def _show_stall(self) -> bool:
        """Clear ``connected`` after a stall, so that a loop which never polls ends. Gives False."""
        last = self._manager.events[-1] if self._manager.events else None
        if isinstance(last, Disconnected) and last.reason.code is Code.STALLED:
            self._connected = False
        return False

    def _deliver_next(self, *, keep_end: bool) -> bool:
        """Deliver the first event, unless a callback takes messages. True if it was a change.

        Each is removed only once it has been acted on, so an interrupt cannot lose one.
        """
        events = self._manager.events
        event = events[0]
        if isinstance(event, bytes):
            self._keep([event], len(event))
        elif isinstance(event, list):
            self._keep(event, sum(map(len, event)))
        elif isinstance(event, Text):
            del events[0]
            if self.text_received:
                self.text_received(event.line)
        elif isinstance(event, Disconnected) and not self._told_connected:
            del events[0]  # Recovery ended a connection that the program had not heard of.
        else:
            connected = isinstance(event, Connected)
            self._connected, self._last_change = connected, event.reason
            if connected:
                self._unchecked_size = min(self.max_message, SHORT)
                self._manager.allow_sending()
            elif keep_end and event.reason.code is not Code.DISABLED:
                self._inbox.mark_end()
            self._connections += connected and not self._told_connected
            self._told_connected = connected
            del events[0]
            if self.connection_changed:
                self.connection_changed(connected, event.reason)
            return True
        return False

    def _keep(self, messages: Messages, size: int) -> None:
        """Move the first event's messages, of ``size`` bytes in all, to the inbox."""
        try:
            self._count_received(len(messages), size)
            if take := self._divert:
                messages = [message for message in messages if not take(message)]
                size = sum(map(len, messages))
            self._inbox.add(messages, size)
            del self._manager.events[0]
        except BaseException:
            self._manager.interrupt()
            raise

    def _count_received(self, count: int, size: int) -> None:
        self._messages_received += count
        self._bytes_received += size

    def _discard_messages(self) -> None:
        """Forget the undelivered messages of the connection that the program knows of."""
        events, texts = self._manager.events, list[Text]()
        for _ in self._undelivered or ():  # Exhaust it, so that a delivery in progress stops.
            pass
        while events and not isinstance(events[0], Disconnected):
            if isinstance(event := events.popleft(), Text):
                texts.append(event)
        events.extendleft(reversed(texts))

    def _apply_back_pressure(self, unpolled: int = 0) -> None:
        self._manager.set_full(self._inbox.size + unpolled > RECEIVE_LIMIT)

    def _begin_disabling(self) -> None:
        """Stop delivering messages, and begin to close. The last disconnect is still reported."""
        self._connected = False
        self._inbox.clear()
        self._discard_messages()
        self._manager.disable()
        events = self._manager.events
        ends = [event for event in events if isinstance(event, Disconnected)]
        texts = [event for event in events if isinstance(event, Text)]
        events.clear()
        events += texts + ends[:1]

    def _on_disabled(self) -> None:
        process.enabled.pop(id(self), None)

    def _abandon_streams(self) -> None:
        """Become disabled without touching any stream, since they are now another's."""
        self._discard_messages()
        self._manager.events.clear()
        self._manager.events = deque()  # A delivery in progress keeps the old, empty queue.
        self._manager = self._new_manager()
        self._connected = self._told_connected = False
        self._inbox.clear()

    def _forget_parent(self) -> None:
        """Become disabled in a forked child, whose copies of the descriptors are closed."""
        self._handover_lock = threading.RLock()
        self._abandon_streams()
        self._on_disabled()

    def _begin_exit(self) -> process.Finish:
        """If a daemon thread owns the link, ask it for the streams, to close them from here."""
        manager, me, released = self._manager, threading.get_ident(), threading.Event()
        if not any(me != thread.ident == self._owner_ident for thread in threading.enumerate()):
            return lambda _: self._close_at_exit()

        def release() -> None:
            self._abandon_streams()
            released.set()

        def finish(give_up: float) -> None:
            if not released.wait(give_up - monotonic()):  # The owning thread is not polling.
                with self._handover_lock:
                    self._abandon_streams()
                time.sleep(_SEND_TIME)  # That thread may be in the middle of a send.
            manager.close_and_wait()

        self._call_in_owner(release)
        return finish

    def _close_at_exit(self) -> None:
        self._manager.close_and_wait()


def check_max_message(limit: int) -> int:
    if type(limit) is not int:
        raise TypeError(f"max_message is a number of bytes, not {type(limit).__name__}")
    if not 1 <= limit <= MAX_MESSAGE:
        raise ValueError(f"max_message is from 1 to 65,535 bytes, not {limit:,}")
    return limit


def as_bytes(data: "Sendable") -> bytes:
    try:
        return memoryview(data).tobytes()  # type: ignore[arg-type]
    except TypeError:
        if isinstance(data, str) or not hasattr(data, "encode"):
            hint = "; use .encode()" if isinstance(data, str) else ""
            raise TypeError(f"a message is bytes, not {type(data).__name__}{hint}") from None
    return data.encode()


def peer_layout(link: BaseLink) -> Target | None:
    """How the peer, or else the last one, lays out its structs. None if nothing says."""
    if link.is_console:
        return "console"
    return link._manager.finder.layout or link._assumed_layout  # noqa: SLF001
