"""One channel with the protocol running on it."""

from math import inf

from ..transports.base import READ_SIZE, Cause, Channel, Status
from ..wire.events import Close, Event, Send, Unlinked
from ..wire.frames import LEAVE, handshake_frame
from ..wire.serial_session import SerialSession
from ..wire.session import Session, TcpSession
from .outbox import SEND_LIMIT, Outbox

GIVE_UP_AFTER = 2.0
"""A closing line stops waiting for its peer after this long without progress."""

_PARTING_SILENCE = 0.25  # A peer that has everything and says nothing need not hang up first.
_CLOSING_CHECK = 0.005
_SILENT_AFTER = 6  # Unanswered announcements before the status says that nothing answers.

STALLED = "the other side stopped reading, and the 16 MiB send queue is full"


class Line:
    """Carries out its session's events, and passes on those that concern the link."""

    def __init__(self, channel: Channel, now: float) -> None:
        self.channel = channel
        self.session: Session = (
            SerialSession(console=channel.console) if channel.serial else TcpSession()
        )
        self.outbox = Outbox(channel.write, console=channel.console)
        self.dropped = 0
        """Messages accepted and then discarded, since the owner last reset this."""
        self.opened_at = now
        self.had_seat = False
        self.closing = False
        self.closed = False
        self.broken = False
        """A write failed. Reading goes on to the end, so that what arrived is still delivered."""
        self._shut = False
        self._refused = False  # The OS left some of the last write.
        self._shrank = False
        self._left_to_send = inf
        self._last_progress = self._last_heard = self._next_check = now
        self._carry_out(self.session.start(now), now)

    @property
    def deadline(self) -> float:
        if self.session.decoder.more:
            return 0.0
        return self._next_check if self.closing else self.session.deadline

    @property
    def status(self) -> Status | None:
        """Why an open serial port has not linked. For a socket, the finder knows best."""
        session, name = self.session, self.channel.name
        if not isinstance(session, SerialSession):
            return None
        if session.refused and session.unanswered < _SILENT_AFTER and self.channel.console:
            text = f"console found, multiplayer off (on {name}); the game must enable multiplayer"
            return Status(Cause.SWITCHED_OFF, text)
        if session.unanswered >= _SILENT_AFTER:
            return Status(Cause.SILENT, f"{name} is open, but nothing answers; is a game running?")
        return Status(Cause.OPENED, f"waiting for an answer on {name}")

    def send(self, frames: bytes, messages: int, sent: int = 0) -> None:
        """Queue whole frames, of which ``sent`` bytes have gone, and write what the OS takes."""
        self.outbox.add(frames, messages, sent)
        self._drain()

    def read(self, now: float) -> list[Event]:
        """Read once, unless the last read is not yet decoded."""
        if self.session.decoder.more:
            return self._carry_out(self.session.receive(b"", now), now)
        try:
            return self.digest(self.channel.read(READ_SIZE), now)
        except OSError as error:
            return self.fail(error)

    def digest(self, data: bytes, now: float) -> list[Event]:
        """Act on what a read returned."""
        if not data:
            return self.fail(None)
        if self.closing:
            self._last_heard = now
            return []
        events = self.session.receive(data, now)
        if len(events) == 1 and type(events[0]) is list:
            return events
        return self._carry_out(events, now)

    def fail(self, error: OSError | None) -> list[Event]:
        """Act on what a read raised, or with None on the end of the stream."""
        if isinstance(error, BlockingIOError):
            return []
        events = [] if self.closing else self.session.finish(self.channel.describe_loss(error))
        self.close()
        return events

    def serve(self, now: float, *, readable: bool) -> list[Event]:
        """Do everything that is due. Reading comes first, so time never outruns waiting input."""
        events = self.read(now) if readable else []
        if self.closed:
            return events
        self._drain()
        if self._shrank:
            self._shrank = False
            self.session.backlog_shrank(now)
        if self.closing:
            self._wind_down(now)
        elif self.outbox.size > SEND_LIMIT:
            events += self.leave(STALLED, now)
        elif now >= self.session.deadline and not self.session.decoder.more:
            events += self._carry_out(self.session.tick(now, writing=self.outbox.size > 0), now)
        return events

    def leave(self, reason: str, now: float) -> list[Event]:
        """End the connection with a 0, discarding the frames that have not begun."""
        return self._carry_out(self.session.leave(reason, now), now)

    def hang_up(self, now: float, *, farewell: bool = False) -> None:
        """Begin to close, with ``farewell`` adding a 0. The queue goes while the peer takes it."""
        if not self.closing:
            self.closing = True
            self.session.decoder.more = False
            self._last_progress = self._last_heard = self._next_check = now
            if farewell:
                self.send(handshake_frame(LEAVE), 0)

    def close(self) -> None:
        if not self.closed:
            self.closing = self.closed = True
            self.dropped += self.outbox.clear()
            self.channel.close()

    def _carry_out(self, events: list[Event], now: float) -> list[Event]:
        onward: list[Event] = []
        for event in events:
            if isinstance(event, Send):
                self.send(handshake_frame(event.value), 0)
                continue
            if isinstance(event, Unlinked):
                self.dropped += self.outbox.cut()
            elif isinstance(event, Close):
                self.hang_up(now)
            onward.append(event)
        return onward

    def _drain(self) -> None:
        backlog = self.outbox.size
        try:
            if not self.broken:
                self.outbox.drain()
        except OSError:
            self.broken = True
        self._shrank |= self._refused and self.outbox.size < backlog
        self._refused = self.outbox.size > 0
        if self.broken:
            self.dropped += self.outbox.clear()

    def _wind_down(self, now: float) -> None:
        unsent = self.channel.unsent()
        left = self.outbox.size + (unsent or 0)
        if left < self._left_to_send:
            self._left_to_send, self._last_progress = left, now
        self._next_check = now + _CLOSING_CHECK
        if not self.outbox.size and not self._shut:
            self._shut = self.channel.shut_down()
        quiet = now - max(self._last_heard, self._last_progress) >= _PARTING_SILENCE
        delivered = not self.outbox.size and unsent == 0 and (quiet or not self._shut)
        if delivered or self.broken or now - self._last_progress >= GIVE_UP_AFTER:
            self.close()
