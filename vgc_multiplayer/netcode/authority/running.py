"""``RunningRoom``: how rooms tell a server's watchdog whose rules are running."""

from collections.abc import Callable
from typing import Any, TypeVar, TypeVarTuple

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class RunningRoom:
    """The rooms of one thread write to it, and a watchdog reads it from any thread.

    A tick sets the attributes directly, since a call would cost it several times as much.
    """

    __slots__ = ("in_rules", "room", "turn")

    def __init__(self) -> None:
        self.room: Any = None
        """The ``Room`` that has the turn, or had the last. None at first."""
        self.turn = 0
        """Goes up each time that a room is entered: to tick, or for a player who comes or goes."""
        self.in_rules = False
        """The room is running its game, and sends nothing. So it is safe to interrupt."""

    def call(self, hook: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """Call one of the rules' functions, with ``in_rules`` set."""
        self.in_rules = True
        try:
            return hook(*arguments)
        finally:
            self.in_rules = False
