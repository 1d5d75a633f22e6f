"""The handshake on a serial port, which has no open and close to mark a connection's ends."""

from enum import Enum, auto
from math import inf

from .decoder import SerialDecoder
from .events import Event, Messages, Send
from .frames import ANNOUNCE, LEAVE
from .session import PEER_LEFT, Session

OPENING_PAUSE = 0.05
LEAVING_PAUSE = 0.25
ANNOUNCE_INTERVAL = 0.25
SETTLE_TIME = 0.2
PROBE_AFTER = 1.0
SILENCE_LIMIT = 5.0
CUT_FRAME_LIMIT = 2.0

SWITCHED_OFF = "the game switched multiplayer off"
NO_ANSWER = f"the console did not answer for {SILENCE_LIMIT:g} s"
CUT_FRAME = f"a frame stopped arriving for {CUT_FRAME_LIMIT:g} s"


class _Phase(Enum):
    OPENING = auto()  # We sent a 0 on a new port, and ignore everything for a moment.
    PAUSED = auto()  # The same after ending a connection.
    LOOKING = auto()  # We announce until someone answers.
    SETTLING = auto()  # An answer came, but it may be one that the last connection was owed.
    LINKED = auto()


class SerialSession(Session):
    """One open port, through any number of connections.

    A console answers in order, so whatever it sends between our 0 and its next handshake belongs
    to the connection that we ended. That handshake is itself suspect when several of our 1s are
    unanswered: a game that was hung works through them in a burst, old messages in between, and
    passes our 0 too fast to see it. So we wait a moment, and leave again if more answers follow.
    """

    decoder: SerialDecoder

    def __init__(self, *, console: bool) -> None:
        super().__init__(SerialDecoder())
        self.refused = False
        """The last handshake heard was a 0."""
        self.unanswered = 0
        """Announcements that have had no answer."""
        self._console = console
        self._phase = _Phase.OPENING
        self._due = inf  # When the phase next acts.
        self._stragglers = True
        self._left = False
        self._last_byte = 0.0
        self._give_up = inf

    def start(self, now: float) -> list[Event]:
        self._schedule(_Phase.OPENING, now + OPENING_PAUSE)
        return [Send(LEAVE)]  # C1: the game may still believe in the last program to use the port.

    def leave(self, reason: str, now: float) -> list[Event]:
        self._stragglers = self._left = True
        self._schedule(_Phase.PAUSED, now + LEAVING_PAUSE)
        return [*self._unlink(reason), Send(LEAVE)]

    def finish(self, reason: str) -> list[Event]:
        return [*self.decoder.finish(), *super().finish(reason)]

    def backlog_shrank(self, now: float) -> None:
        if self._give_up != inf:
            self._give_up = now + SILENCE_LIMIT

    def receive(self, data: bytes, now: float) -> list[Event]:
        self._last_byte = now
        events = super().receive(data, now)
        if self.linked and any(isinstance(event, list) for event in events):
            self.heard_frame(now)
        self._schedule(self._phase, self._due)
        return events

    def tick(self, now: float, *, writing: bool = False) -> list[Event]:
        if now < self.deadline:
            return []
        if self._phase is _Phase.OPENING:
            self.decoder.resync()  # C4: a handshake heard before our 0 took effect is stale too.
        elif self.decoder.mid_frame:
            self.decoder.resync()
            return self.leave(CUT_FRAME, now)

        if self._phase is _Phase.SETTLING:
            return self._link_at(now)
        if self._phase is _Phase.LINKED:
            return self._probe(now)
        if writing:  # Our 0 has not gone yet, so the pause after it has not begun.
            self._schedule(self._phase, now + LEAVING_PAUSE)
            return []
        return self._announce(_Phase.LOOKING, now)

    def _probe(self, now: float) -> list[Event]:
        """C9: USB suspend unlinks a console with no sign on the port, so ask."""
        if now >= self._give_up:
            return self.leave(NO_ANSWER, now)
        if self._give_up == inf:
            # Counted from the first question, so a program that polls rarely is not punished.
            self._give_up = now + SILENCE_LIMIT - PROBE_AFTER
        return self._announce(_Phase.LINKED, now)

    def _announce(self, phase: _Phase, now: float) -> list[Event]:
        self.unanswered += 1
        self._schedule(phase, now + ANNOUNCE_INTERVAL)
        return [Send(ANNOUNCE)]

    def _on_handshake(self, value: int, now: float) -> list[Event]:
        answer = value != ANNOUNCE
        if answer and self.unanswered:
            self.unanswered -= 1
        if self._phase in (_Phase.OPENING, _Phase.PAUSED):
            return []
        self._stragglers = False
        self.refused = value == LEAVE
        if self.refused:
            self.unanswered = 0
            if self._phase is not _Phase.LOOKING:
                self._schedule(_Phase.LOOKING, now + ANNOUNCE_INTERVAL)
            return self._unlink(SWITCHED_OFF if self._console else PEER_LEFT)
        if answer and self._phase is _Phase.SETTLING:
            return self.leave("", now)
        if answer and self._left and self.unanswered:
            self._schedule(_Phase.SETTLING, now + SETTLE_TIME)
            return []
        return super()._on_handshake(value, now) + self._link_at(now)

    def _on_early_messages(self, messages: Messages, now: float) -> list[Event]:
        if self._stragglers:
            return []
        if self._phase is _Phase.LOOKING and not self._held:
            self._due = now  # C3: ask at once whether the game is connected.
        return super()._on_early_messages(messages, now)

    def _link_at(self, now: float) -> list[Event]:
        if self._phase is not _Phase.LINKED:
            self._left = False
            self.unanswered = 0
        self.heard_frame(now)
        self._schedule(_Phase.LINKED, self._due)
        return self._link()

    def heard_frame(self, now: float) -> None:
        self._give_up = inf
        self.deadline = self._due = now + PROBE_AFTER if self._console else inf

    def _schedule(self, phase: _Phase, due: float) -> None:
        self._phase, self._due = phase, due
        # C9: the answer to an announcement would be taken for the rest of an unfinished frame.
        waiting = self.decoder.mid_frame and phase is not _Phase.OPENING
        self.deadline = self._last_byte + CUT_FRAME_LIMIT if waiting else due
