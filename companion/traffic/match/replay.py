"""Having a program play both players' buttons of a recorded match, and comparing its checks."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

import click

from vgc_multiplayer import Link
from vgc_multiplayer.match.desync import ADVICE
from vgc_multiplayer.match.protocol import (
    CHECKSUM_PERIOD,
    PROTOCOL,
    TICKS_PER_SECOND,
    WINDOW,
    Buttons,
    Flag,
    Goodbye,
    Hello,
    key_of,
    parse,
)
from vgc_multiplayer.text import printable

from ..runner import Runner
from .recording import Player, RecordedMatch, other

_POLL = 0.005
_HELLO_INTERVAL = 0.5
_OUR_PACE = 2


@dataclass
class MatchReplay:
    """We stand for the recorded player on ``side``, and the program for the other.

    It answers as in a match, with that player's buttons and its own checksums. Those answers also
    say how far it has come, so we are never more than a window ahead.
    """

    link: Link
    runner: Runner
    match: RecordedMatch
    side: str
    speed: float
    """0 for as fast as the program can go."""
    timeout: float

    agreed: int = 0
    """How many ticks, from the first, are known to have had the recorded checks."""
    has_checks: bool = False
    """Whether those ticks made any check."""
    _answers: Player = field(default_factory=Player)
    _their_nonce: int = 0
    _started_at: float | None = None
    _greeted_at: float = 0.0
    _pace: int = _OUR_PACE
    _sent: int = 0
    _said_goodbye: bool = False
    _left: bool = False

    def play(self, advance: Callable[[int], None], on_difference: Callable[[str], None]) -> None:
        """Raises ``click.ClickException`` if it is another game, leaves or falls silent.

        Args:
            advance: Called with each number of further ticks that the program has taken.
            on_difference: Called once, with the ticks at which the checks first differ.
        """
        self._greet(Flag.WANTS_ANSWER)
        moved_at, differs = time.perf_counter(), False
        while not self._left:
            if (taken := len(self._answers.held)) < self.match.ticks:
                self._send_buttons()
            elif not self._said_goodbye:
                self._say_goodbye()
            self.runner.poll(_POLL)
            while self.link.has_waiting and (data := self.link.receive(0)) is not None:
                self._receive(data)
            if not differs and (difference := self._compare()):
                differs = True
                on_difference(f"{difference}\n{self._name_the_check()}\n{ADVICE}")
            now = time.perf_counter()
            if len(self._answers.held) > taken or self._is_waiting_for_us():
                moved_at = now
                advance(len(self._answers.held) - taken)
            elif now - moved_at > max(self.timeout, _HELLO_INTERVAL):
                raise click.ClickException(self._explain_silence())
            elif now - max(moved_at, self._greeted_at) >= _HELLO_INTERVAL:
                self._greet(Flag.WANTS_ANSWER)
            if self.runner.stop:
                raise click.ClickException(f"stopped at tick {taken:,}.")
        # A game that ends its own match has run up to a window less than was recorded, and has
        # answered up to a window less than it has run.
        if len(self._answers.held) < self.match.ticks - 2 * WINDOW:
            raise click.ClickException(f"the game ended the match near tick {taken:,}.")

    @property
    def _ours(self) -> Hello:
        return self.match.hellos[self.side]

    @property
    def _theirs(self) -> Player:
        return self.match.players[other(self.side)]

    @property
    def _key(self) -> int:
        return key_of(self._ours.nonce, self._their_nonce)

    def _is_waiting_for_us(self) -> bool:
        taken = len(self._answers.held)
        return self._started_at is not None and self._sent == taken < self.match.ticks

    def _greet(self, flags: int = 0) -> None:
        self._greeted_at = time.perf_counter()
        hello = self._ours._replace(
            newest=PROTOCOL,
            oldest=PROTOCOL,
            flags=flags | Flag.IS_REPLAY,
            pace=_OUR_PACE,
            echo=self._their_nonce,
            received=len(self._answers.held),
            recorded_nonce=self._ours.echo,
        )
        self.link.send(hello.encode())

    def _send_buttons(self) -> None:
        if self._started_at is None:
            return
        end = min(self.match.ticks, len(self._answers.held) + WINDOW, self._sent + CHECKSUM_PERIOD)
        if self.speed:
            elapsed = time.perf_counter() - self._started_at
            end = min(end, int(elapsed * self.speed * TICKS_PER_SECOND))
        if end - self._sent >= min(self._pace, max(1, self.match.ticks - self._sent)):
            ours, theirs = (
                tuple(self.match.players[side].held[self._sent : end])
                for side in (self.side, other(self.side))
            )
            self.link.send(Buttons(self._sent, ours, theirs).encode(self._key))
            self._sent = end

    def _say_goodbye(self) -> None:
        """The game answers with its checksum of the same ticks, so ask for the last recorded."""
        recorded = self.match.players[self.side].checksums | self._theirs.checksums
        ticks = max(recorded, default=0)
        self.link.send(Goodbye(self._key, ticks, recorded.get(ticks, 0)).encode())
        self._said_goodbye = True

    def _receive(self, data: bytes) -> None:
        message = parse(data)
        if isinstance(message, Hello):
            self._receive_hello(message)
        elif self._started_at is None:
            return
        elif isinstance(message, Goodbye) and message.key == self._key:
            self._answers.add_goodbye(message, self._key)
            self._left = True
        elif isinstance(message, Buttons):
            self._answers.add(data, self._key)  # A gap is a silence, which our next Hello mends.

    def _receive_hello(self, hello: Hello) -> None:
        if (hello.game, hello.version) != (self._ours.game, self._ours.version):
            theirs, ours = (
                f"{printable(each.name.decode(errors='replace'))!r} version {each.version}"
                for each in (hello, self._ours)
            )
            raise click.ClickException(f"the capture is of {ours}, and this game is {theirs}.")
        if hello.oldest > PROTOCOL:
            raise click.ClickException("this game's library is newer than vgc; upgrade vgc.")
        if hello.flags & Flag.HAS_STARTED:
            if (hello.nonce, hello.echo) != (self._their_nonce, self._ours.nonce):
                return  # It is still in an earlier match, which our Hello will end.
            self._started_at = self._started_at or time.perf_counter()
            self._sent, self._pace = hello.received, min(hello.pace, CHECKSUM_PERIOD)
            self._said_goodbye = False
        elif self._started_at is not None:
            self._left = True  # It has begun a new match, as the recorded game may have done here.
            return
        if hello.nonce != self._their_nonce or hello.flags & Flag.WANTS_ANSWER:
            self._their_nonce = hello.nonce
            self._greet()

    def _compare(self) -> str | None:
        """Advance ``agreed`` over the checksums that have come. Describe one that differs."""
        theirs, ours = self._theirs.checksums, self.match.players[self.side].checksums
        answers, self._answers.checksums = self._answers.checksums, {}
        for tick, checksum in sorted(answers.items()):
            if tick <= self.agreed or (recorded := theirs.get(tick, ours.get(tick))) is None:
                continue
            seconds = self.agreed / TICKS_PER_SECOND
            where = f"in ticks {self.agreed:,} to {tick - 1:,}, {seconds:.2f} s into the match"
            if ours.get(tick, recorded) != recorded:
                side = {recorded: other(self.side), ours[tick]: self.side}.get(checksum)
                whom = f"the {side!r} side" if side else "neither"
                return f"the recorded players first differ {where}; this game agrees with {whom}."
            if checksum != recorded:
                return f"the checks first differ from the capture's {where}."
            self.agreed, self.has_checks = tick, checksum != 0
        return None

    def _name_the_check(self) -> str:
        """A checksum covers every check. Only players who fall out of step exchange a name."""
        desync = self.match.desync.first
        if desync and desync.name is not None and 0 <= desync.tick - self.agreed < CHECKSUM_PERIOD:
            return f"In the capture, {desync.describe()}."
        return (
            "To learn which check it is, play this build against the recorded one with vgc pair, "
            "for a second past those ticks."
        )

    def _explain_silence(self) -> str:
        if not self.link.connected:
            return f"the connection ended near tick {self._sent:,}: {self.link.status}."
        if self._started_at is None:
            return (
                f"the game did not answer within {self.timeout:g} s. "
                "It must have called begin() on a vgc::Match or vgc::Rollback, and call update()."
            )
        return f"the game ran no tick for {self.timeout:g} s, near tick {self._sent:,}."
