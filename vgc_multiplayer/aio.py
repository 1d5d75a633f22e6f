"""``AsyncLink``: the pipe for asyncio programs. See ``docs/reference/api.md``."""

import asyncio
import contextlib
from asyncio import get_running_loop
from collections.abc import Awaitable, Callable
from math import inf
from typing import TYPE_CHECKING, Any, Self

from .clock import monotonic
from .pipe.link.answers import AnswerGuard
from .pipe.link.base import CONSOLE_MAX_MESSAGE, BaseLink
from .pipe.link.stream import Stream
from .pipe.transports.base import Finder
from .pipe.waiting.descriptors import Ready, Watch, wait_once
from .pipe.waiting.loop_watcher import LoopWatcher
from .pipe.waiting.tasks import Condition, Waiters
from .pipe.wire.connection import DROPPED
from .pipe.wire.decoder import WORK_LIMIT
from .pipe.wire.frames import MESSAGE_TAG, pack_header
from .reasons import Reason

if TYPE_CHECKING:
    from .pipe.link.base import Sendable

__all__ = ["AsyncLink"]

HIGH_WATER = 1 << 20
"""``send`` waits while more than this many bytes are queued."""

_SENDS_PER_TURN = 256  # A task that only sends lets the loop run after this many.


class AsyncLink(BaseLink):
    """A reliable, ordered pipe of messages to one other side, driven by the running event loop.

    From ``async with`` (or ``enable``) on, it reads, answers and reconnects whether or not anyone
    awaits it. ``async for`` gives the messages of one connection. Cancelling a call loses no
    message and cuts none. Every ``timeout`` is in seconds, and None means for ever.

    Args:
        endpoint: where the other side is, such as ``"usb"`` or ``"connect:localhost"``.
        max_message: the largest message for a console. Over 512 bytes can halt one.

    Raises:
        ValueError: the endpoint is malformed.
        ImportError: it is ``share`` or ``join``, and the ``online`` extra is not installed.
    """

    def __init__(
        self, endpoint: str | Finder = "auto", *, max_message: int = CONSOLE_MAX_MESSAGE
    ) -> None:
        super().__init__(endpoint, max_message=max_message)
        self._loop: asyncio.AbstractEventLoop
        self._watcher: LoopWatcher | None = None  # From enable, until every stream has closed.
        self._watched: Watch | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._timer_due = inf
        self._waiters = Waiters()
        self._send_order = asyncio.Lock()
        self._waiting_senders = self._sends_this_turn = 0
        self._connections_ended = 0
        self._read_an_end = False  # The last thing received was the end of a connection.
        self._answers = AnswerGuard()

    async def __aenter__(self) -> Self:
        self.enable()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.disable()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        if (message := await self.receive()) is None:
            raise StopAsyncIteration
        return message

    def enable(self) -> None:
        """Start looking for the other side, and return at once. Does nothing if already enabled.

        Raises:
            RuntimeError: no event loop is running.
        """
        loop = get_running_loop()
        if not (self._watcher and self._loop.is_running()):
            self._move_to(loop)
        super().enable()
        self._serve_soon()

    async def disable(self) -> None:
        """Send what is queued and a 0, disconnect and free everything. Also happens at exit.

        It waits as ``Link.disable`` does. If it is cancelled, closing goes on in the background.
        """
        if self._manager.enabled:
            self._answers.on_end()
            self._begin_disabling()
            self._serve_soon()
        await self._until(None, self._has_closed)

    def drop(self, reason: Reason = DROPPED) -> None:
        """End this connection with a 0, then look again. Does nothing unless connected.

        Messages that the OS has not begun to take are discarded, so ``flush`` first to keep them.
        """
        if self._connected:
            super().drop(reason)
            self._serve_soon()

    async def wait_connected(self, timeout: float | None = None) -> bool:
        """Wait until connected, and return True.

        Returns False on a timeout, if it is disabled, or once an invitation can no longer work.

        After ``receive`` has given one connection's end, the next counts even if it is over by
        now, so that a loop of this and ``async for`` misses none.
        """
        following, self._read_an_end = self._read_an_end, False
        if self._is_hopeless():
            await asyncio.sleep(0 if self._manager.enabled else timeout or 0)
        await self._until(timeout, self._has_found_or_given_up, following)
        found = self._has_found(following)
        self._answers.on_wait_connected(led_to_next=following and found)
        return found

    async def send(self, data: "Sendable") -> bool:
        """Send one message, first waiting while over 1 MiB is queued. Calls keep their order.

        Args:
            data: any bytes-like object, or a typed ``Message``.

        Returns:
            False if it was dropped because nobody is connected, or the connection ended while it
            waited, or this task is answering one that has ended. If the call is cancelled,
            none of the message was sent.

        Raises:
            ValueError: it is over ``max_message``, it is empty and the peer is an SDK desktop
                build, or a field of the ``Message`` does not fit. The link stays up.
            TypeError: it is something else, such as a ``str``.
        """
        if type(data) is not bytes or not 0 < len(data) <= self._unchecked_size:
            data = self._checked(data)
        manager, connection_number = self._manager, self._connections
        stream = manager.sending
        if self._watcher and get_running_loop() is not self._loop:
            self._follow_loop()
        self._sends_this_turn += 1
        if (
            self._waiting_senders
            or self._sends_this_turn > _SENDS_PER_TURN
            or (stream and stream.connection.outbox.pending and manager.queued > HIGH_WATER)
        ):
            await self._wait_to_send()
        behind = self._answers.refuses(self._inbox.ends)
        over = stream is not manager.sending or connection_number != self._connections
        if behind or over or not stream:
            manager.dropped += 1
            return False
        try:
            if not stream.send(pack_header(MESSAGE_TAG, len(data)) + data, 1):
                accepted = manager.on_backlog(stream)
                self._rearm()
                if not accepted:
                    return False
        except BaseException:
            manager.interrupt()
            self._serve_soon()
            raise
        manager.messages_sent += 1
        manager.bytes_sent += len(data)
        return True

    async def receive(self, timeout: float | None = None) -> bytes | None:
        """Wait for the next message.

        Returns:
            The message; or None on a timeout, once after each connection's last message, and while
            the link is disabled.
        """
        inbox, manager = self._inbox, self._manager
        if not manager.enabled:
            await asyncio.sleep(timeout or 0)  # Or a loop around this call would starve the rest.
        elif not inbox.entries:
            await self._until(timeout, self._can_receive, self._connections_ended)
        if manager.full:
            self._serve_soon()  # By then there may be room to read again.
        if not inbox.entries:
            return None
        self._read_an_end = inbox.entries[0] is None
        if self._read_an_end:
            self._answers.on_end()
        else:
            self._answers.on_message()
        return inbox.pop()

    async def flush(self, timeout: float | None = None) -> bool:
        """Wait until the OS has taken everything queued.

        Returns:
            False on a timeout, or if the connection ended with messages unsent.
        """
        manager = self._manager
        dropped, stream = manager.dropped, manager.sending
        await self._until(timeout, self._has_drained, (stream, 0))
        return manager.dropped == dropped and not manager.queued

    async def _wait_to_send(self) -> None:
        self._waiting_senders += 1
        try:
            async with self._send_order:
                if self._sends_this_turn > _SENDS_PER_TURN:
                    self._sends_this_turn = 0
                    await asyncio.sleep(0)
                await self._until(None, self._has_drained, (self._manager.sending, HIGH_WATER))
        finally:
            self._waiting_senders -= 1

    def _until(
        self, timeout: float | None, condition: Condition, key: Any = None
    ) -> Awaitable[None]:
        if self._watcher and get_running_loop() is not self._loop:
            self._follow_loop()
        return self._waiters.until(timeout, condition, key)

    def _has_closed(self, _: None) -> bool:
        return self._manager.enabled or not self._watcher

    def _has_found(self, following: bool) -> bool:
        return self._connected or bool(following and self._inbox.entries)

    def _is_hopeless(self) -> bool:
        return self._manager.finder.given_up or not self._manager.enabled

    def _has_found_or_given_up(self, following: bool) -> bool:
        return self._has_found(following) or self._is_hopeless()

    def _can_receive(self, connections_ended: int) -> int:
        """Every receiver hears of an end, but each message wakes only one."""
        ended = self._connections_ended != connections_ended or not self._manager.enabled
        return ended or len(self._inbox.entries)

    def _has_drained(self, goal: tuple[Stream | None, int]) -> bool:
        stream, limit = goal
        return stream is not self._manager.sending or self._manager.queued <= limit

    def _follow_loop(self) -> None:
        """Go on in the running loop, if the one that served the link has stopped."""
        if not self._loop.is_running():
            self._move_to(get_running_loop())
            self._serve_soon()

    def _move_to(self, loop: asyncio.AbstractEventLoop) -> None:
        self._cancel_timer()
        if self._watcher:
            self._watcher.close()
            self._waiters = Waiters()
        self._loop, self._watcher, self._watched = loop, LoopWatcher(loop, self._serve), None
        self._send_order = asyncio.Lock()  # A lock belongs to one loop.

    def _serve(self, ready: Ready) -> None:
        """Do the I/O that is due, and deliver. An exception goes to the loop's handler."""
        manager = self._manager
        events = manager.events
        self._sends_this_turn = 0
        try:
            if not events:  # As in Link, the program hears each change before more is read.
                manager.serve(ready)
                self._rewatch()  # Before a callback can reuse the number of a closed socket.
            for _ in range(WORK_LIMIT):
                if not events or self._deliver_next(keep_end=True):
                    break
        finally:
            self._apply_back_pressure()
            self._connections_ended = self._connections - self._told_connected
            self._rearm()
            self._waiters.wake()

    def _serve_soon(self) -> None:
        if self._watcher and self._loop.is_running():  # Otherwise the next loop will catch up.
            self._rearm(due=0.0)

    def _rearm(self, due: float = inf) -> None:
        """Tell the loop what the manager now waits for."""
        manager = self._manager
        if not self._watcher:
            return
        due = 0.0 if manager.events else min(due, manager.deadline)
        self._rewatch()
        if due < self._timer_due:
            self._cancel_timer()
            self._timer_due = due
            self._timer = self._loop.call_later(max(0.0, due - monotonic()), self._on_timer)
        elif not (manager.enabled or manager.streams or manager.events):
            self._on_disabled()
        elif due == inf and 0 < self._timer_due < inf:  # As a handshake's is, once it is answered.
            self._cancel_timer()

    def _rewatch(self) -> None:
        if self._watcher and self._manager.watch is not self._watched:
            self._watched = self._manager.watch
            self._watcher.watch(self._watched)

    def _on_timer(self) -> None:
        self._timer, self._timer_due = None, inf
        self._serve(wait_once(self._manager.watch, 0))  # Input first: it may be the awaited answer.

    def _cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer, self._timer_due = None, inf

    def _call_in_owner(self, function: Callable[[], object]) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(function)

    def _on_disabled(self) -> None:
        super()._on_disabled()
        self._cancel_timer()
        if self._watcher:
            self._watcher.close()
        self._watcher = self._watched = None
        self._waiters.wake()

    def _forget_parent(self) -> None:
        # The loop's selector is shared with the parent, so nothing may be taken off it.
        self._watcher, self._timer, self._waiters = None, None, Waiters()
        super()._forget_parent()
