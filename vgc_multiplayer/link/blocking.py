"""``Link``: the pipe for a program with a loop of its own. Its waiting is in ``polling.py``."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from math import inf
from typing import TYPE_CHECKING, Self

from ..clock import monotonic
from ..transports.waiting import countdown, wait_once
from ..wire.frames import HEADER_SIZE, MESSAGE_TAG, SHORT_HEADERS, pack_header
from .base import close_and_wait
from .inbox import size_in_inbox
from .polling import PolledLink

if TYPE_CHECKING:
    from .base import Sendable

BATCH_LIMIT = 256 * 1024
"""A batch that grows past this many bytes leaves early."""

_GIVING_UP_CHECK = 0.1


class Link(PolledLink):
    """A reliable, ordered pipe of messages to one other side.

    Call ``enable`` (or enter ``with``), then keep calling ``poll``: nothing arrives, reconnects
    or answers the other side between calls. A failure of the network or the cable never raises;
    it becomes a disconnect with a ``Reason``, and another try.

    A link belongs to one thread, and others may use only ``call_soon``. Every ``timeout`` is in
    seconds, and None means for ever.

    Args:
        endpoint: where the other side is, such as ``"usb"`` or ``"connect:localhost"``.
        max_message: the largest message for a console. Over 512 bytes can halt one.

    Raises:
        ValueError: the endpoint is malformed.
        ImportError: it is ``share`` or ``join``, and the ``online`` extra is not installed.
    """

    def __enter__(self) -> Self:
        self.enable()
        return self

    def __exit__(self, *_: object) -> None:
        self.disable()

    def disable(self) -> None:
        """Send what is queued and a 0, disconnect and free everything. Also happens at exit.

        This is the one call that waits unasked: for as long as the other side keeps taking what
        was queued, and 2 s more if it stops; a console gets as long as it would while connected.
        Messages not yet received are discarded.
        """
        self._unpolled = 0
        try:
            with self._handover_lock:
                if self._manager.enabled or self._manager.streams:
                    close_and_wait(self._manager, self._begin_disabling)
        finally:
            self._on_disabled()

    def send(self, data: "Sendable") -> bool:
        """Send one message, without blocking.

        Args:
            data: any bytes-like object, or a typed ``Message``.

        Returns:
            False if it was dropped because nobody is connected.

        Raises:
            ValueError: it is over ``max_message``, it is empty and the peer is an SDK desktop
                build, or a field of the ``Message`` does not fit. The link stays up.
            TypeError: it is something else, such as a ``str``.
        """
        if type(data) is bytes and 0 < (size := len(data)) <= self._unchecked_size:
            frame = SHORT_HEADERS[size] + data
        else:
            data = self._checked(data)
            frame = pack_header(MESSAGE_TAG, size := len(data)) + data
        manager = self._manager
        stream = manager.sending
        if stream is None:
            manager.dropped += 1
            return False
        if self._batching or manager.batch:  # An interrupt can keep a batch from leaving.
            manager.batch.append(frame)
            manager.batch_size = size = manager.batch_size + HEADER_SIZE + size
            return size < BATCH_LIMIT or self._send_batch()
        try:
            if not (stream.send(frame, 1) or manager.on_backlog(stream)):
                return self._show_stall()
        except BaseException:
            manager.interrupt()
            raise
        manager.messages_sent += 1
        manager.bytes_sent += size
        return True

    @contextmanager
    def batch(self) -> Iterator[None]:
        """Hold the sends made inside this ``with``, and write them together at its end.

        A ``poll`` or a ``flush`` inside it writes those made so far.
        """
        self._batching += 1
        try:
            yield
        finally:
            self._batching -= 1
            if not self._batching:
                self._send_batch()

    def wait_connected(self, timeout: float | None) -> bool:
        """Poll until connected, and return True.

        Returns False on a timeout, if it gets disabled, or once an invitation can no longer work.
        """
        manager, enabled = self._manager, self._manager.enabled
        for left in countdown(timeout):
            if self._connected or (enabled and not manager.enabled) or manager.finder.given_up:
                break
            # Giving up is no event, so it would not end a poll.
            self.poll(min(left, _GIVING_UP_CHECK) if manager.finder.is_online else left)
        return self._connected

    def receive(self, timeout: float | None) -> bytes | None:
        """Poll for the next message. None come this way while ``message_received`` is set.

        Returns:
            The message; or None on a timeout, and once after each connection's last message.

        Raises:
            RuntimeError: it was called from a callback, and would have had to poll.
        """
        inbox, events = self._inbox, self._manager.events
        if not inbox.entries:
            left = inf if timeout is None else timeout
            now, enabled = monotonic(), self._manager.enabled
            end = now + left
            while self._serve(left, now):
                if (
                    events
                    and type(message := events[0]) is bytes
                    and not (self._calls or self._undelivered or self.message_received)
                ):
                    self._messages_received += 1  # It is wanted now, so it skips the inbox.
                    self._bytes_received += len(message)
                    del events[0]
                    return message
                self._deliver()
                if inbox.entries or left <= 0 or (enabled and not self._manager.enabled):
                    break
                left = end - (now := monotonic())
        if self._manager.full:
            self._update_full()
        return inbox.pop() if inbox.entries else None

    def flush(self, timeout: float | None) -> bool:
        """Wait until the OS has taken everything queued.

        Reading goes on meanwhile (C12), but no callback runs: what arrives waits for ``poll``.

        Returns:
            False on a timeout, or if the connection ended with messages unsent.
        """
        manager = self._manager
        dropped, stream = manager.dropped, manager.sending
        self._update_full()
        self._send_batch()
        for left in countdown(timeout):
            if not (stream and stream is manager.sending and manager.queued):
                break
            known = len(manager.events)
            ready = wait_once(manager.watch, min(left, manager.deadline - monotonic()))
            with self._handover_lock:
                if manager is not self._manager:
                    return False
                manager.serve(ready)
            arrived = islice(reversed(manager.events), max(0, len(manager.events) - known))
            self._unpolled += sum(map(size_in_inbox, arrived))
            self._update_full()
        return manager.dropped == dropped and not manager.queued

    def _close_at_exit(self) -> None:
        self.disable()
