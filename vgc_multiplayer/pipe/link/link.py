"""``Link``: the pipe for a program with a loop of its own. ``poll_all`` waits on several."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from math import inf
from threading import get_ident
from typing import TYPE_CHECKING, Self

from ...clock import Clock, monotonic
from ..transports.base import Finder
from ..waiting.descriptors import LONGEST_WAIT, Watch, countdown, wait_once, waiter
from ..waiting.waker import Waker, waker_of_this_thread
from ..wire.decoder import WORK_LIMIT
from ..wire.frames import HEADER_SIZE, MESSAGE_TAG, SHORT_HEADERS, pack_header
from .base import CONSOLE_MAX_MESSAGE, BaseLink
from .inbox import size_in_inbox

if TYPE_CHECKING:
    from .base import Sendable

BATCH_LIMIT = 256 * 1024
"""A batch that grows past this many bytes leaves early."""
CALL_LIMIT = 100_000

_GIVING_UP_CHECK = 0.1
_UNWAKEABLE_WAIT = 0.05  # With no waker, as while disabled, look for calls this often.


class Link(BaseLink):
    """A reliable, ordered pipe of messages to one other side.

    Call ``enable`` (or enter ``with``), then keep calling ``poll``: nothing arrives, reconnects
    or answers the other side between calls. A failure of the network or the cable never raises;
    it becomes a disconnect with a ``Reason``, and another try.

    A link belongs to one thread, and others may use only ``call_soon``. Every ``timeout`` is in
    seconds, and None means for ever.

    Args:
        endpoint: where the other side is, such as ``"usb"`` or ``"connect:localhost"``.
        max_message: the largest message for a console. Over 512 bytes can halt one.
        clock: for tests, what the link's timeouts are measured by.

    Raises:
        ValueError: the endpoint is malformed.
        ImportError: it is ``share`` or ``join``, and the ``online`` extra is not installed.
    """

    def __init__(
        self,
        endpoint: str | Finder = "auto",
        *,
        max_message: int = CONSOLE_MAX_MESSAGE,
        clock: Clock = monotonic,
    ) -> None:
        super().__init__(endpoint, max_message=max_message, clock=clock)
        self.message_received: Callable[[bytes], object] | None = None
        """Called with each message. While it is None, messages wait for ``receive``."""
        self._calls: deque[Callable[[], object]] = deque()
        self._waker: Waker | None = None
        self._watched: Watch | None = None  # The descriptors that the two waiters wait on.
        self._waiter = self._wakeable_waiter = waiter({})
        self._delivering = False
        self._batching = 0
        self._unpolled = 0  # The size, as the inbox counts it, of what flush has read.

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
                    self._manager.close_and_wait(self._begin_disabling)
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

    @contextmanager
    def diverting(self, take: Callable[[bytes], bool]) -> Iterator[None]:
        """Offer ``take`` each message that ``poll`` delivers inside this ``with``.

        Those for which it returns False go to ``message_received``, or wait for ``receive``.
        """
        callback = self.message_received

        def sort(message: bytes) -> object:
            return take(message) or (callback and callback(message))

        self._divert, self.message_received = take, sort if callback else None
        try:
            yield
        finally:
            self._divert = None
            if self.message_received is sort:
                self.message_received = callback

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
            clock, enabled = self._clock, self._manager.enabled
            end = (now := clock()) + left
            while self._serve(left, now):
                if (
                    events
                    and type(message := events[0]) is bytes
                    and not (self._calls or self._undelivered or self.message_received)
                ):
                    self._messages_received += 1  # The message skips the inbox.
                    self._bytes_received += len(message)
                    del events[0]
                    return message
                self._deliver()
                if inbox.entries or left <= 0 or (enabled and not self._manager.enabled):
                    break
                left = end - (now := clock())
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
            ready = wait_once(manager.watch, min(left, manager.deadline - self._clock()))
            with self._handover_lock:
                if manager is not self._manager:
                    return False
                manager.serve(ready)
            arrived = islice(reversed(manager.events), max(0, len(manager.events) - known))
            self._unpolled += sum(map(size_in_inbox, arrived))
            self._update_full()
        return manager.dropped == dropped and not manager.queued

    def call_soon(self, function: Callable[[], object]) -> None:
        """Wake ``poll``, and have it call ``function()`` as it would a callback.

        Any thread, or a signal handler, may call this. Functions run in the order given.

        Raises:
            TypeError: it cannot be called.
            OverflowError: 100,000 functions are waiting already.
        """
        if not callable(function):
            raise TypeError(f"call_soon takes a function, not {type(function).__name__}")
        if len(self._calls) >= CALL_LIMIT:
            raise OverflowError(f"{CALL_LIMIT:,} functions are waiting; is the link being polled?")
        self._calls.append(function)
        if waker := self._waker:
            waker.wake()

    def poll(self, timeout: float | None = 0.0) -> None:
        """Deliver what has arrived, waiting up to ``timeout`` for something to happen.

        Returns after each connect or disconnect. If a callback raises, the exception leaves this
        call, and later messages arrive on the next.

        Raises:
            RuntimeError: it was called from a callback.
        """
        if self._serve(inf if timeout is None else timeout):
            self._deliver()

    def _serve(self, timeout: float, now: float | None = None) -> bool:
        """Wait and do I/O until there is something to deliver. False if ``timeout`` passes."""
        if self._delivering:
            raise RuntimeError("a callback may send or disable, but not poll or wait")
        manager = self._manager
        events = manager.events
        if self._owner_ident != get_ident():
            self._owner_ident, self._waker, self._watched = get_ident(), None, None
        if manager.batch:
            self._send_batch()
        if manager.full or self._inbox.entries:
            self._update_full()
            if self._inbox.entries and self.message_received:
                return True
        if events or self._undelivered:
            return True
        if timeout <= 0 or self._calls:
            if manager.watch is not self._watched:
                self._make_waiters()
            due = manager.deadline
            if (ready := self._waiter(0)) or (due != inf and self._clock() >= due):
                manager.serve(ready)
                return bool(events or self._calls)
            return bool(self._calls)

        now, stream, waker = now or self._clock(), manager.steady, self._waker
        end = now + timeout
        if stream and not (waker and waker.ever_woken):
            # Waiting inside the read saves a system call, but no waker can end it.
            channel = stream.channel
            if channel.read_wait < timeout and now + channel.read_wait < manager.deadline:
                manager.read_steady(stream, channel.waiting_reads)
                if events:
                    return True
                now = self._clock()
        waker = self._own_waker()
        while True:
            if manager.watch is not self._watched:
                self._make_waiters()
            longest = LONGEST_WAIT if waker else _UNWAKEABLE_WAIT
            wait = 0.0 if self._calls else min(end - now, manager.deadline - now, longest)
            ready = self._wakeable_waiter(1000 * wait if wait > 0 else 0)
            if waker and waker.ever_woken:
                waker.clear()
            manager.serve(ready)
            if events or self._calls:
                return True
            if (now := self._clock()) >= end:
                return False

    def _own_waker(self) -> Waker | None:
        if not self._waker and self._manager.enabled:
            self._waker, self._watched = waker_of_this_thread(), None
        return self._waker

    def _make_waiters(self) -> None:
        watch = self._manager.watch
        self._waiter = waiter(watch)
        self._wakeable_waiter = waiter(watch | self._waker.watch) if self._waker else self._waiter
        self._watched = watch

    def _deliver(self) -> None:
        """Run a bounded number of callbacks. What they send leaves together at the end."""
        manager, inbox, work = self._manager, self._inbox, WORK_LIMIT
        events = manager.events
        self._delivering = True
        self._batching += 1
        try:
            if self._calls:
                self._run_calls()
            while work > 0:
                work -= 1
                callback = self.message_received
                if callback and inbox.entries:  # The callback was set late.
                    if (kept := inbox.pop()) is not None:
                        callback(kept)
                elif self._undelivered:
                    self._deliver_list(self._undelivered)
                elif not events:
                    break
                elif callback and type(event := events[0]) is bytes:
                    self._messages_received += 1
                    self._bytes_received += len(event)
                    del events[0]
                    callback(event)
                    if not events:
                        break
                elif callback and type(event := events[0]) is list:
                    work, run = work - len(event), iter(event)
                    self._count_received(len(event), sum(map(len, event)))
                    self._undelivered = run
                    del events[0]
                    self._deliver_list(run)
                elif self._deliver_next(keep_end=callback is None):
                    break
        finally:
            self._delivering = False
            self._batching -= 1
            if manager.batch:
                self._send_batch()

    def _deliver_list(self, run: Iterator[bytes]) -> None:
        # The iterator outlives an exception, and a callback that disconnects exhausts it.
        if callback := self.message_received:
            for message in run:
                callback(message)
                if (callback := self.message_received) is None:
                    break
        try:
            rest = list(run)
            self._inbox.add(rest, sum(map(len, rest)))
        except BaseException:
            self._manager.interrupt()
            raise
        self._undelivered = None

    def _run_calls(self) -> None:
        calls = self._calls
        for _ in range(min(len(calls), WORK_LIMIT)):
            if calls:  # A function may have forked.
                function = calls[0]
                del calls[0]
                function()

    def _send_batch(self) -> bool:
        return self._manager.send_batch() or self._show_stall()

    def _update_full(self) -> None:
        if not self._manager.events:
            self._unpolled = 0
        self._apply_back_pressure(self._unpolled)

    def _call_in_owner(self, function: Callable[[], object]) -> None:
        self._calls.clear()  # The program is exiting, so its own calls are void.
        self.call_soon(function)

    def _close_at_exit(self) -> None:
        self.disable()

    def _on_disabled(self) -> None:
        super()._on_disabled()
        self._waker = self._watched = None

    def _forget_parent(self) -> None:
        self._calls.clear()
        super()._forget_parent()

    def _prepare_wait(self, watch: Watch) -> float:
        """Add what this link waits for to ``watch``, and return how long it may wait."""
        if self._owner_ident != get_ident():
            return 0.0  # Poll at once, which makes this thread the owner.
        manager, waker = self._manager, self._own_waker()
        if waker and waker.ever_woken and waker.watch.keys().isdisjoint(watch):
            waker.clear()  # The first link clears the waker that they all share.
        watch |= manager.watch | (waker.watch if waker else {})
        late = self._inbox.entries and self.message_received
        if manager.events or manager.batch or self._undelivered or self._calls or late:
            return 0.0
        return min(manager.deadline - self._clock(), inf if waker else _UNWAKEABLE_WAIT)

    def _poll_now(self) -> bool:
        if happened := self._serve(0.0):
            self._deliver()
        return happened


def poll_all(links: Iterable[Link], timeout: float | None = 0.0) -> None:
    """Poll several links, waiting up to ``timeout`` seconds for something to happen on any.

    Raises:
        RuntimeError: it was called from one of their callbacks.
    """
    poll_beside(list(links), {}, timeout)


def poll_beside(links: Sequence[Link], others: Watch, timeout: float | None) -> None:
    """Like ``poll_all``, but also return when one of some other descriptors is ready."""
    for left in countdown(timeout):
        watch, wait = others.copy(), left
        for link in links if left else ():
            wait = min(wait, link._prepare_wait(watch))  # noqa: SLF001
        ready = wait_once(watch, wait) if wait > 0 else []
        if any([link._poll_now() for link in links]):  # noqa: SLF001
            return
        if any(fd in others for fd, _ in ready):
            return
