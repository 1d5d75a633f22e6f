"""Looking for a peer, and keeping the first that shakes hands."""

from collections import deque
from collections.abc import Callable, Iterator
from math import inf

from ...clock import Clock
from ...reasons import Code, Reason, Status
from ..transports.base import Finder
from ..waiting.descriptors import Ready, Watch, wait_once
from ..wire.connection import INTERRUPTED, State
from ..wire.events import Closing, Connected, Disconnected, Event, Messages, Text
from ..wire.frames import HEADER_SIZE
from ..wire.gate import Gate, PeerPresence
from .reporter import Reporter, log
from .stream import Stream

MAX_STREAMS = 64
"""Sockets that have not shaken hands, or are closing. One more pushes out the oldest."""

_GRACE = 0.025  # No stream is pushed out younger than this: an SDK game takes 10 ms to answer.
_MAX_TEXTS = 4096  # Lines waiting to be delivered. Only a long flush gathers so many.

OFF = Status(Code.DISABLED, "multiplayer is off")
DISABLED = Reason(Code.DISABLED, "multiplayer was disabled")
UNREAD = Reason(Code.OVERFLOW, "16 MiB of messages were waiting to be received")

Delivery = bytes | Messages | Text | Connected | Disconnected
"""A message that came alone in its read is not wrapped in a list."""


class Manager:
    """Every stream of one link. A driver does its waiting, on ``watch`` and ``deadline``.

    It runs ahead of the program, for which ``events`` holds what has happened. An exception that
    cuts any method short must be reported to ``interrupt``.
    """

    def __init__(self, finder: Finder, clock: Clock) -> None:
        self.finder, self._clock = finder, clock
        self.enabled = False
        self.events: deque[Delivery] = deque()
        self.observer: Callable[[Event], None] | None = None
        """Sees every event as it happens, whoever the link's callbacks belong to."""
        self.streams: list[Stream] = []
        self.gate = Gate.NONE
        """Whether the streams may link. ``set_gate`` changes it."""
        self.chosen: Stream | None = None
        """The stream whose peer shook hands first. Nobody else is looked for while it is there."""
        self.active: Stream | None = None
        """``chosen``, while it is connected."""
        self.sending: Stream | None = None
        """``active``, once its connect is delivered: only then can a message be meant for it."""
        self.steady: Stream | None = None
        """``active``, while there is nothing to do but read it, so ``read_steady`` will do."""
        self.batch: list[bytes] = []
        """Frames that ``send_batch`` will write together."""
        self.batch_size = 0
        self.messages_sent = self.bytes_sent = self.dropped = 0
        self.on_console = False
        self.full = False
        """The program has too many messages waiting, and takes no more."""
        self.watch: Watch = {}
        """Replaced, never changed, whenever what to wait for may differ."""
        self.deadline = inf
        """When ``serve`` is next due. It may be early, but never late."""

        self._interrupted = False
        self._search_due = False
        self._search_paused_until = 0.0
        self._texts = 0
        self._reporter = Reporter()

    @property
    def status(self) -> Status:
        """Why no stream is connected."""
        if not self.enabled:
            return OFF
        known = [status for stream in self.streams if (status := stream.status)]
        answered = [status for status in known if status.code is Code.MULTIPLAYER_OFF]
        return (answered or known or [self.finder.status])[0]

    @property
    def presence(self) -> PeerPresence:
        """How sure we are that a peer would link."""
        return max(
            (stream.connection.presence for stream in self.streams), default=PeerPresence.ABSENT
        )

    @property
    def queued(self) -> int:
        """Bytes that have not reached the OS."""
        stream = self.active
        unwritten = stream.connection.outbox.size + stream.channel.buffered() if stream else 0
        return unwritten + self.batch_size

    def enable(self) -> None:
        self.enabled, self._reporter = True, Reporter()
        self.serve([])

    def disable(self) -> None:
        """Begin to close every stream. Go on serving until ``streams`` is empty."""
        self.send_batch()
        self.enabled = self.full = False
        self._update(self._close_all)

    def close_and_wait(self, begin: Callable[[], None] | None = None) -> None:
        """Disable, by ``begin`` if given, and serve until the streams have closed.

        An interrupt discards what is queued, but a console's frame is still finished (C5). A second
        one gives up even on that.
        """

        def close() -> None:
            (begin or self.disable)()
            while self.streams:
                self.serve(wait_once(self.watch, self.deadline - self._clock()))

        try:
            close()
        except BaseException:
            try:
                self.interrupt()
                close()
            finally:
                self.abort()
            raise

    def leave(self, reason: Reason) -> None:
        """End the connection, and look again."""
        self.send_batch()
        if stream := self.active:
            self._update(lambda now: stream.connection.leave(reason, now))

    def abort(self) -> None:
        """Close every stream at once, even in mid-frame."""
        for stream in self.streams:
            stream.connection.abort(DISABLED)
        self._update()

    def interrupt(self) -> None:
        """Note that an exception struck. The next ``serve`` ends the connection and rebuilds."""
        self._interrupted, self.deadline = True, 0.0
        self.watch = {}  # It may name a closed socket, which select refuses.
        self.sending = self.steady = None
        self.events.clear()

    def allow_sending(self) -> None:
        """The program has heard of a connection. Let it send, unless that one is already over."""
        if not (self._interrupted or any(type(event) is Disconnected for event in self.events)):
            self.sending = self.active

    def set_gate(self, gate: Gate) -> None:
        """Let the streams link, or take that back. Does nothing while a connect is undelivered."""

        def change(now: float) -> None:
            self.gate = gate
            for stream in self.streams:
                stream.connection.set_gate(gate, now)
                self._collect(stream, now)

        if gate is not self.gate and not any(type(event) is Connected for event in self.events):
            self._update(change)

    def set_full(self, full: bool) -> None:
        if full != self.full:
            self.full = full
            self._update()

    def send_batch(self) -> bool:
        """Write the batch. False if the connection has ended."""
        try:
            stream = self.sending
            if not (self.batch and stream):
                return stream is not None
            frames = self._take_batch()
            return stream.send(b"".join(frames), len(frames)) or self.on_backlog(stream)
        except BaseException:
            self.interrupt()
            raise

    def on_backlog(self, stream: Stream) -> bool:
        """Act on a send that did not all go. False if the connection has ended."""
        self._update()
        return self.sending is stream and stream.connection.writable

    def serve(self, ready: Ready) -> None:
        """Do what is due. ``ready`` is what waiting on ``watch`` returned."""
        stream = self.steady
        if stream and ready and (self.deadline == inf or self._clock() < self.deadline):
            self.read_steady(stream, stream.channel.reads)
        else:
            self._update(lambda now: self._read({fd for fd, _ in ready}, now), search=True)

    def read_steady(self, stream: Stream, reads: Iterator[bytes]) -> None:
        """Short-cut ``serve``: take one of a channel's ``reads``, and plan again only if need be.

        A ``for`` stores the bytes before any signal handler can run, where a call would not. So an
        interrupt that finds no ``data`` has lost nothing, as when Ctrl-C ends a waiting read.
        """
        connection, data = stream.connection, None
        try:
            try:
                for data in reads:  # noqa: B007
                    break
            except OSError as error:
                stream.on_read_error(error)
            else:
                assert data is not None
                if (message := connection.receive_one(data)) is not None:
                    self.events.append(message)
                    if connection.console:
                        connection.heard_frame(self._clock())
                    return
                stream.on_read(data, self._clock())
            if connection.outbox.pending or connection.deadline < self.deadline:
                self._update()
            elif connection.events:
                self._collect(stream, self._clock())
                if self.active is not stream:
                    self._update(search=True)
        except BaseException:
            if data is not None or connection.closing or stream.channel.lost_input:
                self.interrupt()
            raise

    def _update(
        self, change: Callable[[float], None] | None = None, *, search: bool = False
    ) -> None:
        """Make a change, let every stream act on it, and work out what to wait for next."""
        try:
            now = self._clock()
            if self._interrupted:
                self._recover(now)
            if change:
                change(now)
            for stream in self.streams:
                self._collect(stream, now)
                stream.advance(now)
                self._collect(stream, now)
            if search and self.enabled and not self.chosen:
                self._search(now)
            self._plan()
        except BaseException:
            self.interrupt()
            raise

    def _take_batch(self) -> list[bytes]:
        frames = self.batch
        self.messages_sent += len(frames)
        self.bytes_sent += self.batch_size - HEADER_SIZE * len(frames)
        self.batch, self.batch_size = [], 0
        return frames

    def _read(self, ready: set[int], now: float) -> None:
        for stream in self.streams:
            if (stream.channel.fd in ready or stream.has_input) and self._wants_input(stream):
                stream.read(now)
                self._collect(stream, now)  # At once, so that a second peer cannot connect too.

    def _wants_input(self, stream: Stream) -> bool:
        # C12: a console freezes unless it is read, so a full serial link disconnects instead.
        connection = stream.connection
        wanted = not self.full or connection.closing or connection.serial
        return wanted and connection.state is not State.CLOSED

    def _collect(self, stream: Stream, now: float) -> None:
        connection = stream.connection
        events, connection.events = connection.events, []
        overflowed = False
        for event in events:
            if self.observer:
                self.observer(event)
            if isinstance(event, list):
                overflowed = bool(event) and self.full and connection.serial
                self.events += [event] if event and not overflowed else []
            elif isinstance(event, Text):
                self._texts = self._texts + 1 if self.events else 1
                self.events += [event] if self._texts <= _MAX_TEXTS else []
            elif isinstance(event, Connected):
                self._on_connected(stream, event, now)
            elif isinstance(event, Disconnected):
                overflowed = False  # This disconnect already shows the gap.
                self._on_disconnected(event)
            else:
                self._on_closing(stream, event)
        if overflowed:
            connection.leave(UNREAD, now)
            self._collect(stream, now)
        if stream is self.chosen and connection.presence is PeerPresence.ABSENT:
            self.chosen, self._search_due = None, True
        elif not self.chosen and connection.presence in (PeerPresence.WAITING, PeerPresence.READY):
            self._choose(stream, now)
            self._reporter.looking(self.status, self.finder.invitation)

    def _choose(self, stream: Stream, now: float) -> None:
        """Keep this stream, and close the listener and all the others (D5)."""
        self.chosen, stream.was_chosen, self._search_paused_until = stream, True, 0.0
        stream.connection.keep_waiting()
        self.finder.found(stream.channel)
        self._close_all(now, keep=stream)

    def _on_connected(self, stream: Stream, event: Connected, now: float) -> None:
        if stream is not self.chosen:
            self._choose(stream, now)
        self.active, self.on_console = stream, stream.connection.console
        self.events.append(event)
        self._reporter.connected(event.reason)

    def _on_disconnected(self, event: Disconnected) -> None:
        self.active = self.sending = self.steady = None
        self.dropped += len(self._take_batch())
        self._search_due = True
        if self.gate is Gate.OPEN:
            self.gate = Gate.SHUT
        self.events.append(event)
        self._reporter.disconnected(event.reason)

    def _on_closing(self, stream: Stream, event: Closing) -> None:
        self._search_due = True
        if not (stream.was_chosen or event.reason.code is Code.DISABLED):
            log.debug("gave up on %s: %s", stream.channel.name, event.reason)
            self.finder.rejected(stream.channel, event.reason)
            stream.connection.abort(event.reason)

    def _close_all(self, now: float, keep: Stream | None = None) -> None:
        if keep is None:
            self.finder.close()
        for stream in self.streams:
            connection = stream.connection
            if stream is keep or connection.closing:
                continue
            if connection.serial or connection.state is State.CONNECTED:
                connection.close(DISABLED, now)
            else:
                connection.abort(DISABLED)

    def _search(self, now: float) -> None:
        self._search_due = False
        if any(s.connection.serial and s.connection.closing and not s.closed for s in self.streams):
            self._search_paused_until = now + _GRACE  # The closing port would be opened twice.
        elif self._make_room(now):
            opened = [stream.channel for stream in self.streams if not stream.connection.closing]
            channels = self.finder.search(now, opened)
            self.streams += [Stream(channel, now, self.gate) for channel in channels]
            self._make_room(now)
        self._reporter.looking(self.status, self.finder.invitation)

    def _make_room(self, now: float) -> bool:
        """Close the streams that are too many. False if some must be given a moment longer."""
        self._search_paused_until = 0.0
        streams = [stream for stream in self.streams if not stream.closed]
        for stream in sorted(streams, key=lambda s: not s.connection.closing)[:-MAX_STREAMS]:
            if not stream.connection.closing and now < stream.opened_at + _GRACE:
                self._search_paused_until = stream.opened_at + _GRACE
                return False
            stream.connection.abort(DISABLED)
            stream.advance(now)
        return True

    def _recover(self, now: float) -> None:
        for stream in self.streams:
            stream.connection.recover(now)
            stream.connection.events.clear()
        self.finder.close()
        self.chosen = None
        self._on_disconnected(Disconnected(INTERRUPTED))
        self._interrupted = False

    def _plan(self) -> None:
        watch: Watch = {}
        if self.chosen or not self.enabled:
            deadline = inf
        elif self._search_paused_until:
            deadline = self._search_paused_until
        else:
            watch, deadline = self.finder.watch(), 0.0 if self._search_due else self.finder.deadline
        for stream in self.streams:
            outbox = stream.connection.outbox
            self.dropped, outbox.dropped = self.dropped + outbox.dropped, 0
            if stream.closed:
                continue
            reading = self._wants_input(stream)
            if mask := stream.channel.watch(reading=reading, writing=outbox.pending):
                watch[stream.channel.fd] = mask
            deadline = min(deadline, stream.channel.deadline)
            if stream.connection.state is State.CLOSED or (reading and stream.has_input):
                deadline = 0.0
            elif reading:
                deadline = min(deadline, stream.connection.deadline)
        self.streams = [stream for stream in self.streams if not stream.closed]
        self.deadline = deadline
        active = self.active
        if not active or watch != self.watch:  # A new socket may reuse a descriptor's number.
            self.watch = watch
        self.steady = None
        if active and len(self.streams) == 1 and not (self.full or self.observer):
            only_reading = not (active.connection.outbox.pending or active.channel.buffered())
            self.steady = active if only_reading and active.channel.direct else None
