"""Noticing that a match's two games have differed, and telling their maker where to look."""

from collections.abc import Callable
from typing import NamedTuple

from ..text import printable
from .protocol import (
    CHECKSUM_PERIOD,
    Digests,
    Flag,
    Goodbye,
    Hello,
    MatchMessage,
    Verdict,
    is_buttons,
    key_of,
    parse,
)

ADVICE = (
    "The likely causes are rules that use rand(), sinf() or the like, the clock or a save; "
    "a variable with no initial value; or state that is not reset at tick 0. "
    'See "Keep the two in step" in docs/guide/two-players.md.'
)


class Desync(NamedTuple):
    tick: int
    name: bytes | None
    """None if a player left before it was traced. Then ``tick`` is after the one that differed."""

    def describe(self) -> str:
        if self.name is None:
            return f"a checked value differed just before tick {self.tick:,}, as a player left"
        name = printable(self.name.decode(errors="replace"))
        subject = f"the value checked as '{name}'" if name else "a checked value"
        return f"{subject} first differed at tick {self.tick:,}"

    def explain(self) -> str:
        return f"the games fell out of step (a desync): {self.describe()}.\n{ADVICE}"


class _MatchWatch:
    """What the players of one match have said about a desync."""

    def __init__(self, key: int | None = None) -> None:
        self.key = key
        self.desync: Desync | None = None
        self.lacks_answer = False
        self._has_verdict = False
        self._differs_before: int | None = None  # Known from digests, before any verdict.
        self._goodbye: Goodbye | None = None

    def add(self, message: MatchMessage | None) -> None:
        if isinstance(message, Verdict):
            # A check may have run on one side only, and then only that side's verdict has its name.
            if message.name or self._has_verdict:
                self.desync = Desync(*message)
            self._has_verdict = True
        elif isinstance(message, Digests):
            self._differs_before = message.first_tick + CHECKSUM_PERIOD
        elif isinstance(message, Goodbye):
            first, self._goodbye = self._goodbye, message
            is_answer = first and (first.key, first.ticks) == (message.key, message.ticks)
            self.lacks_answer = not is_answer
            if self._differs_before is not None:
                self.desync = Desync(self._differs_before, None)
            elif is_answer and message != first:
                self.desync = Desync(message.ticks, None)


class DesyncWatch:
    """Is given the messages of both players, and keeps the first desync."""

    def __init__(self) -> None:
        self.first: Desync | None = None
        self.on_desync: Callable[[Desync], None] = lambda desync: None
        """Is called once for each match that has a desync."""
        self._match = _MatchWatch()

    def add(self, data: bytes) -> None:
        if is_buttons(data) or (message := parse(data)) is None:
            return
        if isinstance(message, Hello) and message.flags & Flag.HAS_STARTED:
            if (key := key_of(message.nonce, message.echo)) != self._match.key:
                self._match = _MatchWatch(key)
        elif self._match.desync is None:
            self._match.add(message)
            if desync := self._match.desync:
                self.first = self.first or desync
                self.on_desync(desync)

    @property
    def is_end_unchecked(self) -> bool:
        """True if the last match ended with a goodbye that nothing was heard to compare with."""
        return self._match.lacks_answer and self._match.desync is None

    @property
    def problem(self) -> str | None:
        return self.first.explain() if self.first else None
