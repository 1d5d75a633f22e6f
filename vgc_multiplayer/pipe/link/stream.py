"""A connection's I/O. Links and the server all read and write through this."""

from ...reasons import Code, Status
from ..transports.base import READ_SIZE, Channel, is_from_os
from ..wire.connection import Connection, State
from ..wire.gate import Gate, PeerPresence

RESTART_ADVICE = "press RESET on the console's RP2350-Plus board, then hold Start to wake it"
"""The console has no power switch, and a halted one ignores its buttons."""

_WRITES_PER_FLUSH = 8  # Bounds one poll's time.
_CONSOLE_WRITES_PER_FLUSH = 256  # Each is only one frame.
_SILENT_AFTER = 6  # Unanswered announcements before the status says that nothing answers.


class Stream:
    """Moves bytes between a ``Channel`` and its ``Connection``, without ever waiting."""

    def __init__(self, channel: Channel, now: float, gate: Gate = Gate.NONE) -> None:
        self.channel = channel
        self.connection = Connection(
            channel.medium,
            now,
            channel.name,
            linger=channel.linger,
            peer_role=channel.peer_role,
            gate=gate,
        )
        self.opened_at = now
        self.was_chosen = False
        """True once the link has chosen this stream as its peer."""
        self.closed = False
        self._outbox, self._may_skip_queue = self.connection.outbox, not self.connection.serial
        self._unbuffered = not channel.layered
        self._shut_down = False
        self._write_error: OSError | None = None
        self._flush()

    @property
    def has_input(self) -> bool:
        """There is more to read, which waiting on the descriptor would not show."""
        return self.connection.decoder.more or self.channel.has_input()

    @property
    def status(self) -> Status | None:
        """Why it has not connected, or None where the finder knows better."""
        connection, name = self.connection, self.channel.name
        if connection.presence is PeerPresence.WAITING:
            return Status(Code.WAITING, f"reached {name}, and waiting for the game there")
        if connection.presence and connection.gate is Gate.SHUT:
            return Status(Code.WAITING, f"found {connection.name}, and waiting for the other game")
        if connection.closing or not connection.serial:
            return None
        if connection.panic is not None:
            return Status(Code.PANIC, f"{name} has halted", RESTART_ADVICE)
        if connection.probes.ignored >= _SILENT_AFTER:
            # C13: a USB suspend can stop a console's reception, and only a replug restarts it.
            stopped = connection.console and connection.opening.heard
            advice = "unplug the console and plug it in again" if stopped else "is a game running?"
            return Status(Code.NO_ANSWER, f"{name} is open, but nothing answers", advice)
        if connection.peer_disabled and connection.console:
            problem = f"console found, multiplayer off (on {name})"
            return Status(Code.MULTIPLAYER_OFF, problem, "the game must enable multiplayer")
        return Status(Code.HANDSHAKING, f"waiting for an answer on {name}")

    def send(self, frames: bytes, messages: int) -> bool:
        """Write whole frames, and queue what the OS does not take. True if it took them all."""
        outbox, sent = self._outbox, 0
        # A socket may skip the queue. An interrupt here loses the count of what was written, which
        # a socket survives by closing, and a serial port does not (C5).
        if self._may_skip_queue and not outbox.pending:
            try:
                sent = self.channel.write(frames)
            except OSError as error:
                self._on_write_error(error)
            if sent == len(frames):
                return self._unbuffered or not self.channel.buffered()
        if not self.connection.writable:
            outbox.dropped += messages
            return False
        if messages == 1 and (started := outbox.start(frames)):
            frame, counts = started
            if not self._write(frame, counts):
                return False
            outbox.finish()
            return self._unbuffered or not self.channel.buffered()
        outbox.add(frames, messages, sent)
        self._flush()
        return self.connection.writable and not (outbox.pending or self.channel.buffered())

    def read(self, now: float, size: int = READ_SIZE) -> bytes:
        """Read once, unless the last read is not all decoded yet. Returns the new bytes."""
        if self.connection.decoder.more:
            self.connection.receive(b"", now)
            return b""
        try:
            data = self.channel.read(size)
        except OSError as error:
            self.on_read_error(error)
            return b""
        self.on_read(data, now)
        return data

    def on_read(self, data: bytes, now: float) -> None:
        if data:
            self.connection.receive(data, now)
        else:
            self.connection.abort(self.channel.describe_loss(None))

    def on_read_error(self, error: OSError) -> None:
        if not is_from_os(error):
            raise error
        if not isinstance(error, BlockingIOError):
            self.connection.abort(self.channel.describe_loss(error))

    def advance(self, now: float) -> None:
        """Write what is queued, act on the time, and close the channel once it is finished.

        Read first, or a deadline could pass while its answer is waiting.
        """
        connection, channel = self.connection, self.channel
        if channel.layered and connection.state is not State.CLOSED:
            channel.advance(now)
        self._flush()
        if self._write_error and connection.serial and connection.state is not State.CLOSED:
            self.read(now)  # A socket's reads soon fail too, but a port's need not.
            connection.abort(channel.describe_loss(self._write_error))
        if connection.state is State.CLOSING and not (connection.outbox.pending or self._shut_down):
            self._shut_down = True
            channel.shut_down()
        if now >= connection.deadline:
            connection.tick(now, channel.unsent())
            self._flush()
        if connection.state is State.CLOSED and not self.closed:
            self._outbox.dropped += channel.buffered_messages()
            channel.close()
            self.closed = True

    def _flush(self) -> None:
        outbox = self._outbox
        most = _CONSOLE_WRITES_PER_FLUSH if self.connection.console else _WRITES_PER_FLUSH
        for _ in range(most if outbox.pending else 0):
            if not ((next_write := outbox.next_write()) and self._write(*next_write)):
                return

    def _write(self, data: bytes | memoryview, counts: list[int]) -> bool:
        """Write once, and append how much the OS took to ``counts``. True if that was all."""
        try:
            # Python runs signal handlers as a call returns, so Ctrl-C would lose a plain write's
            # result. Here the count is stored before any Python code runs.
            counts.extend(map(self.channel.write, (data,)))
        except OSError as error:
            self._on_write_error(error)
            return False
        return counts[-1] == len(data)

    def _on_write_error(self, error: OSError) -> None:
        if not is_from_os(error):
            raise error
        if not isinstance(error, BlockingIOError):
            self._write_error = error
            self.connection.write_failed()
