"""Every line of one link, and which of them has the seat."""

from collections import deque
from collections.abc import Callable
from math import inf
from time import monotonic

from ..transports.base import MOMENT, READ_SIZE, Cause, Finder, Status
from ..transports.waiting import Watch, waiter
from ..wire.events import Close, Event, Linked, Messages, Text, Unlinked
from ..wire.frames import HEADER_SIZE, MAX_MESSAGE, MESSAGE_TAG, pack_header
from .line import STALLED, Line
from .outbox import SEND_LIMIT
from .reporter import DISABLED, Reporter, log

MAX_LINES = 64
"""Sockets that have not shaken hands, or are closing. One more pushes out the oldest."""

_GRACE = 0.025  # But not before this age: an SDK game takes a 10 ms tick to answer.

LONGEST_WAIT = 3600.0
_MAX_EVENTS = 4096  # Text is discarded past this many undelivered events, which takes a flush.

UNREAD = "16 MiB of messages were waiting to be received"
OFF = Status(Cause.WAITING, "multiplayer is off")

Notice = Messages | Text | Linked | Unlinked


class Switchboard:
    """Runs ahead of the program: what it learns waits in ``events`` until a poll delivers it."""

    def __init__(self, finder: Finder) -> None:
        self.finder = finder
        self.enabled = False
        self.events: deque[Notice] = deque()
        self.seat: Line | None = None
        self.outlet: Line | None = None
        """The seat, once the program has heard of this connection and may send on it."""
        self.direct: Callable[[bytes], int] | None = None
        """Writes like the outlet's own ``write``, while frames may skip the queue."""
        self.on_console = False
        self.dropped = 0
        self.full = False
        """The program has too much waiting, and takes no more."""

        self.watch: Watch = {}
        self.wait = waiter(self.watch)
        self.deadline = 0.0
        """When ``serve`` is next due. It may be early, but never late."""

        self._lines: list[Line] = []
        self._steady: Line | None = None  # The seat, while reading it is all there is to do.
        self._announced: Linked | None = None
        self._search_due = False
        self._crowded_until = 0.0
        self._reporter = Reporter()

    @property
    def status(self) -> Status:
        if not self.enabled:
            return OFF
        statuses = [line.status for line in self._lines if not line.closing]
        # Of several ports, one that has answered says the most.
        known = sorted(filter(None, statuses), key=lambda s: s.cause is not Cause.SWITCHED_OFF)
        return known[0] if known else self.finder.status

    def enable(self) -> None:
        self.enabled = True
        self.serve([])

    def disable(self) -> None:
        """Send what is queued and a 0, and return once every line has closed."""
        self.enabled = self.full = False
        self.events.clear()
        self.finder.close()
        if self.seat:
            self._reporter.disconnected(DISABLED)
        self.seat = self.outlet = None
        try:
            self._dismiss(self._lines, monotonic())
            self._settle()
            while self._lines:
                self.step(inf)
        finally:  # Ctrl-C cuts the wait short.
            for line in self._lines:
                line.close()
            self._settle()
            self._reporter = Reporter()

    def step(self, timeout: float) -> None:
        """Wait up to ``timeout`` for anything to be due, then do it."""
        timeout = min(timeout, self.deadline - monotonic())
        self.serve(self.wait(timeout * 1000 if timeout > 0 else 0))

    def await_events(self, timeout: float) -> bytes | None:
        """Serve until there is an event, or for ``timeout`` seconds.

        The commonest event of all, one whole message alone on a quiet line, skips the layers and
        the queue: it is returned.
        """
        if timeout <= 0 and not (self.wait(0) or monotonic() >= self.deadline):
            return None
        now = monotonic()
        end, line = now + timeout, self._steady
        patience = (end if end < self.deadline else self.deadline) - now
        if not (line and now < self.deadline and line.session.decoder.between_frames):
            self.step(timeout)
        elif (read := patience > MOMENT and line.channel.read_soon) or (
            timeout <= 0 or self.wait(1000 * patience)
        ):
            try:
                data = (read or line.channel.read)(READ_SIZE)
            except OSError as error:
                self._take_from_seat(line, line.fail(error))
            else:
                header, size = data[:HEADER_SIZE], len(data) - HEADER_SIZE
                if 0 <= size <= MAX_MESSAGE and header == pack_header(MESSAGE_TAG, size):
                    if line.channel.console:
                        line.session.heard_frame(monotonic())
                    return data[HEADER_SIZE:]
                self._take_from_seat(line, line.digest(data, monotonic()))
        while not self.events and (timeout := end - monotonic()) > 0:
            self.step(timeout)
        return None

    def serve(self, ready: list[tuple[int, int]]) -> None:
        now = monotonic()
        if now < self.deadline and (seat := self._steady):
            self._take_from_seat(seat, seat.read(now) if ready else [])
            return

        ready_fds = {fd for fd, _ in ready}
        for line in tuple(self._lines):
            if not line.closed:
                readable = line.channel.fd in ready_fds or line.session.decoder.more
                events = line.serve(now, readable=readable and self._wants_input(line))
                self._take(line, events, now)
        if self.enabled and not self.seat:
            self._search(now)
        self._settle()

    def admit(self, event: Linked) -> None:
        """The program has now heard of this connection. Let it send, unless it is over."""
        self.outlet = self.seat if event is self._announced else None
        self._settle()

    def send(self, frames: list[bytes], sent: int = 0) -> bool:
        """Write messages together, but for the ``sent`` bytes that ``direct`` took.

        False if the connection has ended, or ends because of them.
        """
        line = self.outlet
        if line is None or line.broken:
            self.dropped += len(frames)
            return False
        if line.channel.console:
            for frame in frames:
                line.send(frame, 1)
        else:
            line.send(b"".join(frames), len(frames), sent)
        if line.outbox.size > SEND_LIMIT:
            self.leave(STALLED)
        else:
            self._settle()
        return self.outlet is line and not line.broken

    def leave(self, reason: str) -> None:
        if self.seat:
            now = monotonic()
            self._take(self.seat, self.seat.leave(reason, now), now)
            self._settle()

    def set_full(self, full: bool) -> None:
        if full != self.full:
            self.full = full
            self._settle()

    def _wants_input(self, line: Line) -> bool:
        # C12: a console freezes unless it is read, so a full serial link disconnects instead.
        return not self.full or line.closing or line.channel.serial

    def _search(self, now: float) -> None:
        self._search_due = False
        if self._make_room(now):
            opened = [line.channel for line in self._lines if not line.closing]
            self._lines += [Line(channel, now) for channel in self.finder.search(now, opened)]
            self._make_room(now)
        self._reporter.looking(self.status)

    def _make_room(self, now: float) -> bool:
        """Close the lines that are too many. False if some must be given a moment longer."""
        self._crowded_until = 0.0
        lines = [line for line in self._lines if not line.closed]
        for line in sorted(lines, key=lambda line: not line.closing)[:-MAX_LINES]:
            if not line.closing and now < line.opened_at + _GRACE:
                self._crowded_until = line.opened_at + _GRACE
                return False
            line.close()
        return True

    def _take_from_seat(self, seat: Line, events: list[Event]) -> None:
        if len(events) == 1 and type(events[0]) is list and seat.deadline >= self.deadline:
            self.events.append(events[0])  # Only messages: what we wait for has not changed.
        else:
            self._take(seat, events, monotonic())
            self._settle()

    def _take(self, line: Line, events: list[Event], now: float) -> None:
        overflowed = False
        for event in events:
            if isinstance(event, list):
                overflowed = self.full and line.channel.serial
                if not overflowed:
                    self.events.append(event)
            elif isinstance(event, Text):
                if len(self.events) < _MAX_EVENTS:
                    self.events.append(event)
            elif isinstance(event, Linked):
                self._give_seat(line, now)
            elif isinstance(event, Unlinked):
                self.seat = self.outlet = self._announced = None
                overflowed = False  # This disconnect shows the gap.
                self._search_due = True
                self.events.append(event)
                self._reporter.disconnected(event.reason)
            elif isinstance(event, Close):
                self._search_due = True
                if not line.had_seat:
                    log.debug("gave up on %s: %s", line.channel.name, event.reason)
                    self.finder.rejected(line.channel, event.reason)
                    line.close()
        if overflowed:
            self.leave(UNREAD)

    def _give_seat(self, line: Line, now: float) -> None:
        """D5: the first to shake hands gets the seat, and the door closes behind it."""
        self.seat, line.had_seat = line, True
        self.on_console, self._crowded_until = line.channel.console, 0.0
        self.finder.found(line.channel)
        self._dismiss([other for other in self._lines if other is not line], now)
        kind = "a console on " if line.channel.console else ""
        self._announced = Linked(f"connected to {kind}{line.channel.name}")
        self.events.append(self._announced)
        self._reporter.connected(self._announced.reason)

    def _dismiss(self, lines: list[Line], now: float) -> None:
        for line in lines:
            if line.channel.serial or line.session.linked:
                line.hang_up(now, farewell=True)
            elif not line.closing:
                line.close()

    def _settle(self) -> None:
        """Work out what to wait for. Everything that changes a line ends here."""
        watch: Watch = {}
        if self.seat or not self.enabled:
            deadline = inf
        elif self._crowded_until:
            deadline = self._crowded_until
        else:
            watch, deadline = self.finder.watch(), 0.0 if self._search_due else self.finder.deadline
        for line in self._lines:
            self.dropped += line.dropped
            line.dropped = 0
            if line.closed:
                continue
            reading = self._wants_input(line)
            if mask := line.channel.watch(reading=reading, writing=line.outbox.size > 0):
                watch[line.channel.fd] = mask
            if reading:
                deadline = min(deadline, line.deadline)
        self._lines = [line for line in self._lines if not line.closed]
        self.deadline = min(deadline, monotonic() + LONGEST_WAIT)
        if watch != self.watch:
            self.watch, self.wait = watch, waiter(watch)
        seat = self.seat
        steady = seat and len(self._lines) == 1 and not seat.outbox.size and not self.full
        self._steady = seat if steady else None
        outlet, self.direct = self.outlet, None
        if outlet and not (outlet.outbox.size or outlet.broken):
            self.direct = self._write_to_console if outlet.channel.console else outlet.channel.write

    def _write_to_console(self, frame: bytes) -> int:
        assert self.outlet
        if not self.outlet.outbox.write_one(frame):
            self._settle()
        return len(frame)
