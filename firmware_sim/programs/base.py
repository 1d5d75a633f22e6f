"""What the simulated console needs of a game, of whichever kind, and what it offers in return."""

import logging
import os
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from vgc_multiplayer.runtime import Screen

from ..errors import GameError
from ..firmware import Firmware
from .saves import Folder, saves_folder

if TYPE_CHECKING:
    from vgc_multiplayer.pipe.link.base import Sendable

log = logging.getLogger("firmware_sim")

OUTPUT_TAIL = 4000
"""Bytes of a game's latest text that are kept, to explain a failure."""


class Usage(NamedTuple):
    """The most memory that a ``.blit`` has used.

    Attributes:
        heap: bytes, from the end of its variables to the end of its highest allocation.
        stack: bytes.
    """

    heap: int
    stack: int


class Host(Protocol):
    """The console, as its game sees it."""

    firmware: Firmware
    buttons: frozenset[str]
    plugged_in: bool
    uptime_ms: int

    def send(self, message: "Sendable") -> None: ...


class Game(ABC):
    """One run of a program. Whatever a method raises from ``init`` to ``render`` halts it."""

    def init(self) -> None:  # noqa: B027
        """Called once, after loading."""

    @abstractmethod
    def update(self, *, late: bool) -> None:
        """Called every 10 ms. ``late`` means that the next call is already due."""

    @abstractmethod
    def receive(self, message: bytes) -> None: ...

    def quit(self) -> None:  # noqa: B027
        """The player is leaving for the home screen: call the game's ``on_quit``."""

    def render(self) -> Screen:
        return notice("this game draws nothing")

    def close(self) -> None:  # noqa: B027
        """End it, with no warning to the game. What it leaves behind can still be read."""

    # For a game with a main loop of its own, which runs apart from ours.

    @property
    def starting(self) -> bool:
        """True while the program may still be loading."""
        return False

    @property
    def busy(self) -> bool:
        """True until the program has taken the last messages. USB waits meanwhile."""
        return False

    @property
    def lags(self) -> bool:
        """True if the program has not heard yet that the PC is connected."""
        return False

    def freeze(self, frozen: bool) -> None:  # noqa: B027
        """Stop it or let it go on, whenever our own loop does."""

    def hold(self, buttons: frozenset[str]) -> None:  # noqa: B027
        """Pass on a change of the host's buttons."""

    # What a test can ask about it.

    @property
    def output(self) -> str:
        return ""

    @property
    def usage(self) -> Usage | None:
        return None

    def variables(self) -> dict[str, Any]:
        raise GameError("only a Python game's variables can be read")

    def screenshot(self, path: str | os.PathLike[str]) -> None:
        raise GameError("only a .blit or a desktop build has a picture; a Python game has render()")

    def report(self) -> str:
        """Describe it for a failed test, or return nothing."""
        return ""


class Program(ABC):
    """A game's file, which has been checked and can be launched any number of times."""

    @abstractmethod
    def launch(self, host: Host, saves: str | None) -> Game:
        """Load it afresh. ``saves`` is what ``open_saves`` gave."""

    def open_saves(self, chosen: Folder | None) -> AbstractContextManager[str | None]:
        """Provide the folder for its files, which must outlast each launch."""
        return saves_folder(chosen)


def notice(text: str) -> Screen:
    """A screen with one dim line, for when a game has nothing to show."""
    screen = Screen()
    screen.text(64, 60, text, (110, 116, 134), align="centre")
    return screen


def describe_not_enabled(name: str) -> str:
    return (
        f"{name} has not enabled multiplayer: it never calls enable_multiplayer(), "
        "or is waiting for a button first"
    )
