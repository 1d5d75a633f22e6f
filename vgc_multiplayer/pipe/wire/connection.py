"""The pipe's state machine: every state and every transition.

``docs/internals/architecture.md`` draws it.
"""

from enum import Enum, auto
from math import inf

from ...reasons import Code, Reason
from ...text import printable
from .decoder import Decoder, SerialDecoder
from .events import Closing, Connected, Disconnected, Event, Handshake, Messages, Text
from .frames import (
    ANNOUNCE,
    HEADER_SIZE,
    LEAVE,
    MAX_MESSAGE,
    MESSAGE_TAG,
    REPLY,
    SHORT,
    SHORT_HEADERS,
    handshake_frame,
    pack_header,
)
from .gate import Gate, PeerPresence
from .opening import Opening, PeerRole
from .outbox import Outbox
from .probes import Probes

SEND_LIMIT = 16 << 20
HOLD_LIMIT = 1 << 20
"""Bytes of frames that may wait for the handshake that makes them deliverable."""

HANDSHAKE_TIMEOUT = 5.0
OPENING_PAUSE = 0.05
SILENT_OPENING = 0.1
"""Behind a shut gate, a caller that has said nothing for this long may be a desktop build."""
LEAVING_PAUSE = 0.25
ANNOUNCE_INTERVAL = 0.25
CONFIRM_TIME = 0.2
PROBE_AFTER = 1.0
PANIC_LIMIT = 1.0
"""A console that prints a panic has this long to show that its game only printed the words."""
TEXT_QUIET = 0.2
CUT_FRAME_LIMIT = 2.0
CLOSE_TIMEOUT = 2.0
"""Closing gives up after this long without progress, except on a console that may be busy."""
_CLOSE_CHECK = 0.005
_CLOSE_QUIET = 0.25  # A peer that has everything and is this quiet need not close its end first.

LEFT = Reason(Code.LEFT, "the other side left")
MULTIPLAYER_OFF = Reason(Code.MULTIPLAYER_OFF, "the game switched multiplayer off")
NO_HANDSHAKE = Reason(Code.NO_ANSWER, f"no handshake within {HANDSHAKE_TIMEOUT:g} s")
CUT_FRAME = Reason(Code.CUT_FRAME, f"a frame stopped arriving for {CUT_FRAME_LIMIT:g} s")
HOLD_OVERFLOW = Reason(Code.OVERFLOW, "the other side sent over 1 MiB before shaking hands")
STALLED = Reason(Code.STALLED, "the other side stopped reading, and the 16 MiB send queue is full")
NOT_READING = Reason(Code.STALLED, "too slow: the client stopped reading what it was sent")
DROPPED = Reason(Code.DROPPED, "dropped by this side")
INTERRUPTED = Reason(Code.INTERRUPTED, "an exception interrupted a send or a poll")

PANIC_LINE = "*** PANIC ***"


class Medium(Enum):
    """What carries the bytes, and so which rules apply."""

    TCP = auto()  # Frames only. Closing the stream ends the connection.
    SERIAL = auto()  # Text between frames. The port stays open from one connection to the next.
    CONSOLE = auto()  # Serial, with padded frames (C6) and probes for silence (C9).


class State(Enum):
    OPENING = auto()  # Serial. We sent a 0 on a new port, and ignore all frames for a moment.
    HANDSHAKING = auto()  # We have announced, and hold messages until the peer answers.
    CONFIRMING = auto()  # Serial. An answer came, but may have been owed to the last connection.
    CONNECTED = auto()
    PAUSED = auto()  # We left with a 0 but kept the stream, and ignore all frames for a moment.
    CLOSING = auto()  # What is queued goes out for as long as the peer takes it.
    CLOSED = auto()


class Connection:
    """The protocol on one byte stream, with no I/O and no clock.

    A driver passes what it reads to ``receive``, writes what ``outbox`` holds, and calls ``tick``
    once ``deadline`` has passed. After any of these it takes ``events``. Time is any monotonic
    count of seconds.

    Args:
        name: the peer, in words.
        linger: when closing, wait for the peer to close too. Closing TCP with unread input resets
            it, which discards what the OS has not sent yet.
        peer_role: given where the peer could be an SDK desktop build.
        gate: whether it may link. ``set_gate`` changes that.
    """

    def __init__(
        self,
        medium: Medium,
        now: float,
        name: str,
        *,
        linger: bool = False,
        peer_role: PeerRole | None = None,
        gate: Gate = Gate.NONE,
    ) -> None:
        self.serial, self.console = medium is not Medium.TCP, medium is Medium.CONSOLE
        self.name = f"a console on {name}" if self.console else name
        self.state = State.OPENING if self.serial else State.HANDSHAKING
        self.closing = False
        """The state is CLOSING or CLOSED."""
        self.events: list[Event] = []
        self.probes = Probes()
        self.outbox = Outbox(self.probes if self.console else None)
        self.decoder = SerialDecoder() if self.serial else Decoder()
        self.writable = True
        """No write has failed. After one has, what had arrived is still read and delivered."""
        self.peer_disabled = False
        """The last handshake heard was a 0."""
        self.opening = Opening(peer_role)
        self.gate, self.presence = gate, PeerPresence.ABSENT
        self.panic: str | None = None
        """If a console has printed a panic and no frame since: its cause, or "" so far."""

        self._linger = linger
        self._quiet_since = inf  # A probed console's, or a closing peer's, last sign of progress.
        self._text_due = inf
        self._last_input = now
        self._held: Messages = []
        self._held_size = 0
        self._stale = self.serial or gate is Gate.SHUT  # Messages belong to no connection of ours.
        self._we_left = False  # We ended the last connection, and have not linked since.
        self._peer_announces = False  # The peer has sent a 1, so it is no console (C1).
        self._pause_missed = False  # A slow console will read our 0 and our next 1 together.
        self._peer_took = self._we_queued = 0  # Byte totals when the backlog was last checked.
        self._stuck = False  # At that check, bytes from the one before were still waiting.
        if self.serial:  # C1: a game may still believe in the last program to use the port.
            self._due = now + OPENING_PAUSE
            self._send(LEAVE)
        elif gate is Gate.SHUT:
            self._due = now + (SILENT_OPENING if self.opening.may_be_silent else HANDSHAKE_TIMEOUT)
            self._send(LEAVE)
        else:
            # D1: we announce in both roles, as the SDK's connector never speaks first. A listener's
            # second 1 tells its caller at once that it is no desktop build (D4).
            self._due = now + HANDSHAKE_TIMEOUT
            self._send(ANNOUNCE, times=2 if peer_role is PeerRole.DIALLER else 1)

    @property
    def deadline(self) -> float:
        """When to call ``tick``, or ``receive(b"")`` if ``decoder.more`` is set."""
        overfull = self.outbox.pending and self.outbox.size > SEND_LIMIT and not self.closing
        return 0.0 if self.decoder.more or overfull else min(self._state_due, self._text_due)

    @property
    def _state_due(self) -> float:
        # C9: announce nothing in mid-frame, or the answer would be taken for the rest of it.
        if self.decoder.mid_frame and not (self.closing or self.state is State.OPENING):
            return self._last_input + CUT_FRAME_LIMIT
        return self._due

    def receive(self, data: bytes, now: float) -> None:
        """Take bytes from the peer. One call does bounded work, and may leave ``decoder.more``."""
        # A stale header may be payload that only looks like one. Debug text that follows it must
        # not keep that false frame from timing out.
        if self.closing or not (self._stale and self.decoder.mid_frame):
            self._last_input = now
        for item in self.decoder.decode(data) if self.serial or not self.closing else ():
            if isinstance(item, Text):
                self._on_text(item, now)
            elif self.closing:
                # A slow console shows by its answers that it is still reading what we queued.
                if isinstance(item, Handshake) and self.probes.answered():
                    self._quiet_since = now
            elif isinstance(item, list):
                self._on_messages(item, now)
            elif isinstance(item, Handshake):
                self._on_handshake(item.value, now)
            else:
                text = f"the other side sent bytes that are not frames: {item.sample!r}"
                self.outbox.cut()
                self._enter(State.CLOSING, now, Reason(Code.BAD_FRAME, text))
        self.probes.allowed = not self.decoder.mid_frame
        if self.decoder.new_text:
            self._text_due = now + TEXT_QUIET

    def receive_one(self, data: bytes) -> bytes | None:
        """Short-cut ``receive``, while connected, for a read that is exactly one message.

        Returns the message, or None with nothing done. This is the usual read in a game. It needs
        no clock, except that a console's message must be followed by ``heard_frame``.
        """
        size = len(data) - HEADER_SIZE
        if not (0 <= size <= MAX_MESSAGE and self.decoder.between_frames):
            return None
        header = SHORT_HEADERS[size] if size <= SHORT else pack_header(MESSAGE_TAG, size)
        return message if len(message := data.removeprefix(header)) == size else None

    def heard_frame(self, now: float) -> None:
        """A connected console has shown that it is alive."""
        if self.console:
            self._due, self._quiet_since, self.panic = now + PROBE_AFTER, inf, None
            self.probes.frame_heard(now)

    def tick(self, now: float, unsent: int | None = 0) -> None:
        """Act on the time. ``unsent`` is how many written bytes the OS still holds, if it says."""
        if now >= self._text_due and not self.decoder.more:
            self._text_due = inf
            for text in self.decoder.flush_text(final=False):
                self._on_text(text, now)
        if self.outbox.size > SEND_LIMIT and not self.closing:
            self.leave(STALLED, now)
        elif now < self._state_due or (self.decoder.more and not self.closing):
            pass
        elif self.closing:
            self._continue_closing(now, unsent)
        elif self.state is State.HANDSHAKING and not self.serial:
            if self.gate is Gate.SHUT and self.opening.may_be_silent:
                self.presence, self._due = PeerPresence.POSSIBLE, inf
            else:
                self.abort(NO_HANDSHAKE)
        elif self.state is State.OPENING:
            self.decoder.resync()  # C4: a handshake heard before our 0 took effect is stale too.
            self._look(now)
        elif self.decoder.mid_frame:
            self.decoder.resync()
            self.leave(CUT_FRAME, now)
        elif self.state is State.CONFIRMING:
            self._connect(now)
        elif self.state is State.CONNECTED:
            self._probe(now, unsent or 0)
        elif self.outbox.size:  # Our 0 has not gone yet, so the pause after it has not begun.
            self._due = now + LEAVING_PAUSE
        else:
            self._look(now)

    def set_gate(self, gate: Gate, now: float) -> None:
        """Let it link, or take that back."""
        was, self.gate = self.gate, gate
        if gate is was or self.closing or self.state in (State.OPENING, State.PAUSED):
            return
        if gate is Gate.SHUT:  # We have announced, so the peer may be linked already.
            self.leave(DROPPED, now)
        elif self.serial:
            self._due = now  # ``tick`` announces, once no frame is arriving.
        else:
            self._look(now)

    def keep_waiting(self) -> None:
        """Give a peer that is ``WAITING`` as long as it needs to shake hands."""
        if self.presence is PeerPresence.WAITING:
            self._due = inf

    def leave(self, reason: Reason, now: float) -> None:
        """Disconnect with a 0, discarding the frames that have not begun."""
        self.outbox.cut()
        # D3, D5: a desktop build links again on the same socket at once, and on a new one in 5 s.
        desktop = self.gate is not Gate.NONE and self.opening.heard and self.opening.may_be_desktop
        if (self.serial or desktop) and not self.closing:
            still_ready = desktop and self.presence is PeerPresence.READY
            self._stale, self._we_left, self._pause_missed = True, True, False
            self._enter(State.PAUSED, now + LEAVING_PAUSE, reason)
            self.presence = PeerPresence.READY if still_ready else PeerPresence.ABSENT
            if self.probes.mark_end():
                self._send(ANNOUNCE)
        elif self.state is not State.CLOSED:
            self._enter(State.CLOSING, now, reason)
        self._send(LEAVE)

    def close(self, reason: Reason, now: float) -> None:
        """Send what is queued and a 0, then end the stream."""
        if not self.closing:
            self._enter(State.CLOSING, now, reason)
            self._send(LEAVE)

    def abort(self, reason: Reason) -> None:
        """End the stream at once, as when it has gone."""
        self.write_failed()
        self.decoder.more, self._text_due = False, inf
        self.events += self.decoder.flush_text(final=True)
        self._enter(State.CLOSED, inf, self._panic_or(reason))

    def write_failed(self) -> None:
        """Note that the stream takes no more. Reading will find out why."""
        self.writable = False
        self.outbox.clear()

    def recover(self, now: float) -> None:
        """Become consistent again after an exception cut any other call short.

        Input may have been lost, so the connection ends. A socket is closed, which voids a partly
        sent frame. A port cannot do that (C5), so its frame is finished.
        """
        self.closing = self.state in (State.CLOSING, State.CLOSED)
        self.presence = PeerPresence.ABSENT
        if self.serial and self.state is not State.CLOSED:
            self.decoder = SerialDecoder()
            self.leave(INTERRUPTED, now)
        else:
            self.abort(INTERRUPTED)

    def _enter(self, state: State, due: float, reason: Reason | None = None) -> None:
        """Change state. Nothing else does, so each change makes its events exactly once."""
        was, self.state, self._due = self.state, state, due
        if state is was:
            return
        self._quiet_since = inf
        ending = not self.closing and state in (State.CLOSING, State.CLOSED)
        if ending:
            self.closing = True
            self.events += self.decoder.flush_text(final=False)
            self.decoder.more &= self.serial  # A closing socket's input is discarded unread.
        if ending or was is State.CONNECTED:
            self.presence = PeerPresence.ABSENT
        if state is State.CONNECTED:
            self.presence = PeerPresence.READY
            connected = Reason(Code.CONNECTED, f"connected to {self.name}")
            self.events += [Connected(connected), self._held]
        elif was is State.CONNECTED and reason:
            self.events.append(Disconnected(reason))
            if self.gate is Gate.OPEN:
                self.gate, self._stale = Gate.SHUT, True
        if ending and reason:
            self.events.append(Closing(reason))
        if state is not State.CONFIRMING:
            self._held, self._held_size = [], 0

    def _on_text(self, text: Text, now: float) -> None:
        """Pass a line on, and watch for a panic: a halted console's port stays open (C10)."""
        self.events.append(text)
        if self.console and text.line.strip() == PANIC_LINE and self.panic is None:
            self.panic = ""
            if self.state is State.CONNECTED:
                self._due = self._quiet_since = now
        elif self.panic == "":
            self.panic = printable(text.line.strip()[:80])

    def _panic_or(self, reason: Reason) -> Reason:
        """Return the console's panic as the reason, if it has printed one, or else ``reason``."""
        if self.panic is None:
            return reason
        cause = f": {self.panic}" if self.panic else ""
        return Reason(Code.PANIC, f"the console halted with a panic{cause}")

    def _on_messages(self, messages: Messages, now: float) -> None:
        if self.state is State.CONNECTED:
            self.events.append(messages)
            self.heard_frame(now)
        elif not self._stale:  # C3: the peer can be connected, and sending, before we hear so.
            if self.serial and self.state is State.HANDSHAKING and not self._held:
                self._due = now  # Announce at once, to learn whether the peer is connected.
            self._held += messages
            self._held_size += sum(map(len, messages)) + HEADER_SIZE * len(messages)
            if self._held_size > HOLD_LIMIT:
                self.leave(HOLD_OVERFLOW, now)

    def _on_handshake(self, value: int, now: float) -> None:
        """Link, unlink or answer, as a handshake from the peer requires.

        A console answers in order, so its first handshake after our 0 ends the stale messages.
        That handshake is itself suspect while other announcements are unanswered: a game that was
        hung works through them in a burst, with old messages in between, and passes our 0 too fast
        to see it. So we wait a moment, and leave again if more answers follow.
        """
        self._peer_announces |= value == ANNOUNCE
        switched_off = value == LEAVE and self.state is State.CONNECTED
        answer = value != ANNOUNCE and not switched_off
        if answer and self.state is State.PAUSED and self.probes.unanswered:
            self._due = now + LEAVING_PAUSE  # The console had not reached our 0 yet.
        before_our_messages = answer and self.probes.answered()
        is_first = not self.opening.heard
        self.opening.note(value)
        self.panic, self.probes.ignored = None, 0
        if self.serial and self.state in (State.OPENING, State.PAUSED):
            return
        if before_our_messages and value != LEAVE and self._we_left:
            self._pause_missed = True  # The console is still reading the connection that we left.
            return
        self.peer_disabled = value == LEAVE
        if self.gate is Gate.SHUT or self.state is State.PAUSED:
            self._on_unlinked_handshake(now, is_first=is_first)
            return
        self._stale = False
        # C3: a console that switches on again is connected at once, unless we have left. It would
        # take old messages for the new connection's, and a shut gate would discard its first.
        must_leave = self.probes.behind or (self.console and self.gate is Gate.OPEN)
        if switched_off and must_leave and not self._peer_announces:
            self.leave(MULTIPLAYER_OFF, now)
        elif self.peer_disabled:
            self._on_leave(now, is_first=is_first)
        elif answer and (self._pause_missed or self.state is State.CONFIRMING):
            self.leave(LEFT, now)
        elif answer and self._we_left and self.probes.unanswered:
            self._enter(State.CONFIRMING, now + CONFIRM_TIME)
        else:
            if not answer:  # D1, C2: answering anything but a 1 makes the ends chatter for ever.
                self._send(REPLY)
            self._connect(now)

    def _on_unlinked_handshake(self, now: float, *, is_first: bool) -> None:
        """Note who is there, and answer nothing."""
        if self.state is State.HANDSHAKING:
            self._due = now + ANNOUNCE_INTERVAL if self.serial else inf
        if self.peer_disabled:
            self._on_leave(now, is_first=is_first)
        else:  # A console that answers now has read all of the last connection.
            self.presence, self._we_left, self._pause_missed = PeerPresence.READY, False, False

    def _on_leave(self, now: float, *, is_first: bool) -> None:
        self.probes.clear()
        self._pause_missed = False
        self._held, self._held_size = [], 0
        if self.state is State.CONNECTED:
            self.outbox.cut()
        if self.state is not State.HANDSHAKING:
            # D3: a socket stays open, since its peer may shake hands on it again at any time.
            due = now + ANNOUNCE_INTERVAL if self.serial else inf
            self._enter(State.HANDSHAKING, due, MULTIPLAYER_OFF if self.console else LEFT)
        self.presence = (
            PeerPresence.WAITING if is_first and not self.serial else PeerPresence.ABSENT
        )

    def _look(self, now: float) -> None:
        """Ask the peer to link or, behind a shut gate, only find out whether it would."""
        if self.gate is Gate.SHUT:
            self._peek(now)
            return
        self.presence = min(self.presence, PeerPresence.POSSIBLE)
        if self.serial:
            self._announce(State.HANDSHAKING, now)
            return
        self._send(ANNOUNCE)
        if self.opening.announced:  # D1: a desktop build that listens will never answer.
            self._connect(now)
        else:
            self._enter(State.HANDSHAKING, inf if self.opening.heard else now + HANDSHAKE_TIMEOUT)

    def _peek(self, now: float) -> None:
        """Ask a console if it would link, by a 1 and a 0 that its game never sees (C15)."""
        asking = self.console and self.presence is PeerPresence.ABSENT
        self._stale = True
        self._enter(State.HANDSHAKING, now + ANNOUNCE_INTERVAL if asking else inf)
        if asking and self.writable and not self.outbox.pending:
            self.probes.sent()
            self.outbox.add_packet(handshake_frame(ANNOUNCE) + handshake_frame(LEAVE))
        elif self.serial and not self.console:  # Another kind of peer would see that as a link.
            self.presence = max(self.presence, PeerPresence.POSSIBLE)

    def _connect(self, now: float) -> None:
        if self.state is not State.CONNECTED:
            self._stale = self._we_left = self._pause_missed = False
            self.probes.clear()
            self._enter(State.CONNECTED, inf)
        self.heard_frame(now)

    def _probe(self, now: float, unsent: int) -> None:
        """Ask a quiet console if it is there, since USB suspend unlinks it silently (C9)."""
        if self._backlog_shrank(unsent) and self.panic is None:
            self._quiet_since = now
        elif self._quiet_since == inf:
            # Counted from the first probe, so that a program which rarely polls still asks.
            self._quiet_since = now - PROBE_AFTER
        patience = self.probes.patience if self.panic is None else PANIC_LIMIT
        if now >= self._quiet_since + patience:
            silent = Reason(Code.NO_ANSWER, f"the console did not answer for {patience:.0f} s")
            self.leave(self._panic_or(silent), now)
        elif self.outbox.size:  # The queued messages already have probes among them.
            self._due = now + ANNOUNCE_INTERVAL
        else:
            self._announce(State.CONNECTED, now)

    def _announce(self, state: State, now: float) -> None:
        self.probes.sent()
        self._enter(state, now + ANNOUNCE_INTERVAL)
        self._send(ANNOUNCE)

    def _continue_closing(self, now: float, unsent: int | None) -> None:
        if self._backlog_shrank(unsent or 0) or self._quiet_since == inf:
            self._quiet_since = now
        self._due = now + _CLOSE_CHECK
        quiet = now >= max(self._last_input, self._quiet_since) + _CLOSE_QUIET
        delivered = not self.outbox.size and unsent == 0 and (quiet or not self._linger)
        # C5: giving up can cut a frame, so a console gets as long as it would while connected.
        may_be_busy = self.console and self.opening.heard and self.panic is None
        patience = self.probes.patience if may_be_busy else CLOSE_TIMEOUT
        if delivered or not self.writable or now >= self._quiet_since + patience:
            self.abort(LEFT)

    def _backlog_shrank(self, unsent: int) -> bool:
        """True if the peer has taken some of what was waiting at the last look.

        A new backlog that has all gone proves nothing: it may only have been on its way to the OS.
        """
        took_before, queued_before, was_stuck = self._peer_took, self._we_queued, self._stuck
        self._peer_took = self.outbox.written - unsent
        self._we_queued = self.outbox.written + self.outbox.size
        self._stuck = self._peer_took < queued_before
        return took_before < self._peer_took and (self._stuck or was_stuck)

    def _send(self, value: int, times: int = 1) -> None:
        if self.writable:
            self.outbox.add(handshake_frame(value) * times, 0)
