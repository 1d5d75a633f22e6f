"""Noticing that a match's two games have differed, and telling their maker where to look."""

from ..text import printable
from .protocol import Verdict, parse

ADVICE = (
    "The likely causes are rules that use rand(), sinf() or the like, the clock or a save; "
    "a variable with no initial value; or state that is not reset at tick 0. "
    'See "Keep the two in step" in docs/guide/two-players.md.'
)


def describe_verdict(verdict: Verdict) -> str:
    name = printable(verdict.name.decode(errors="replace"))
    subject = f"the value checked as '{name}'" if name else "a checked value"
    return f"{subject} first differed at tick {verdict.tick:,}"


class DesyncWatch:
    """Is given the messages of both players, and keeps the first desync."""

    def __init__(self) -> None:
        self.verdict: Verdict | None = None
        self._has_nameless = False

    def add(self, data: bytes) -> None:
        if self.verdict or not isinstance(message := parse(data), Verdict):
            return
        # A check may have run on one side only, and then only that side's verdict has its name.
        if message.name or self._has_nameless:
            self.verdict = message
        self._has_nameless = True

    @property
    def problem(self) -> str | None:
        if self.verdict is None:
            return None
        return f"the games fell out of step (a desync): {describe_verdict(self.verdict)}.\n{ADVICE}"
