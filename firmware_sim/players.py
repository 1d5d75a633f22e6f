"""Starting any kind of program from its path, with a link to it.

A desktop build is linked by TCP, as it would be to another desktop. A ``.blit`` or a Python game
runs on a simulated console, and is linked by that console's port. A web build is served, and
the caller opens the address in its link's status.
"""

import contextlib
import os
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Self

from vgc_multiplayer.pipe.link.base import CONSOLE_MAX_MESSAGE
from vgc_multiplayer.pipe.link.gated import GatedLink
from vgc_multiplayer.pipe.transports.base import Channel, Finder
from vgc_multiplayer.pipe.transports.sockets import tcp_channel
from vgc_multiplayer.pipe.transports.tcp import LOOPBACK
from vgc_multiplayer.pipe.wire.opening import PeerRole
from vgc_multiplayer.reasons import Code, Status
from vgc_multiplayer.runtime.buttons import check_button
from vgc_multiplayer.targets import Target

from .console import Console, press
from .errors import GameError
from .programs.base import describe_not_enabled
from .programs.desktop.listener import SharedListener
from .programs.desktop.process import Arguments, DesktopProcess, ScreenKind
from .programs.kinds import Kind, kind_of_player
from .programs.saves import Folder

_SEARCH_INTERVAL = 0.02


def make_player(
    path: str | os.PathLike[str],
    args: Arguments = (),
    *,
    screen: ScreenKind,
    saves: Folder | None = None,
    seed: int | None = None,
    max_message: int = CONSOLE_MAX_MESSAGE,
    forwarded: bool = False,
    listener: SharedListener | None = None,
    link_type: type[GatedLink] = GatedLink,
) -> "Player":
    """Check a program. It then runs for the player's ``with`` block.

    Args:
        path: a desktop build, a web build's page, a ``.blit`` or a Python game.
        args, screen, saves, seed: as for ``Console``. A kind with no use for one ignores it.
        max_message: the largest message that the link may send to a console.
        forwarded: the caller will keep calling ``take_text``.
        listener: to share the SDK's port with another desktop build.
        link_type: the class of its link.

    Raises:
        GameError: it cannot be run.
    """
    kind = kind_of_player(path)
    if kind is Kind.PAGE:
        return PagePlayer(os.fspath(path), link_type)
    if kind is Kind.DESKTOP:
        process = DesktopProcess(
            path, args, address=LOOPBACK, screen=screen, saves=saves, forwarded=forwarded
        )
        return DesktopPlayer(process, listener or SharedListener(), link_type)
    console = Console(path, saves=saves, seed=seed) if kind is Kind.BLIT else Console(path)
    new_link = partial(link_type, max_message=max_message)
    return ConsolePlayer(os.fspath(path), console, new_link, forwarded=forwarded)


class Player(ABC):
    """A program and our link to it.

    ``link`` exists once it has started, and the caller enables and polls it:
    ``with player, player.link: ...``
    """

    name: str
    link: GatedLink
    console: Console | None = None
    """The simulated console that it runs on, if any. The caller may show this in a window."""
    layout: Target | None = None
    """How it lays out its structs. None is as this system does."""

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as cleanup:
            self._start(cleanup)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @abstractmethod
    def _start(self, cleanup: contextlib.ExitStack) -> None: ...

    @property
    @abstractmethod
    def not_enabled(self) -> str | None:
        """A sentence for the user if it has not enabled multiplayer yet."""

    @property
    @abstractmethod
    def output(self) -> str:
        """The last 4,000 bytes that it printed."""

    @abstractmethod
    def ending(self) -> GameError | None:
        """How it ended: a ``ProgramQuitError`` if normally. None while it runs."""

    @abstractmethod
    def report(self) -> str:
        """Describe it and its output, for a failed test."""

    @abstractmethod
    def press(self, button: str, seconds: float) -> None: ...

    @abstractmethod
    def screenshot(self, path: str | os.PathLike[str]) -> None: ...

    @property
    def was_killed(self) -> bool:
        return False

    def take_text(self) -> bytes:
        """What it has printed since the last call, if it was made with ``forwarded``."""
        return b""


class ConsolePlayer(Player):
    console: Console
    layout = "console"

    def __init__(
        self, name: str, console: Console, new_link: Callable[[str], GatedLink], *, forwarded: bool
    ) -> None:
        self.name, self.console, self._new_link = name, console, new_link
        self._text: deque[bytes] = deque()
        if forwarded:  # The link would miss what ``init`` prints, before the port can be opened.
            console.text_printed = self._text.append

    def _start(self, cleanup: contextlib.ExitStack) -> None:
        cleanup.enter_context(self.console)
        self.link = self._new_link(self.console.endpoint)

    @property
    def not_enabled(self) -> str | None:
        return None if self.console.multiplayer_enabled else describe_not_enabled(self.name)

    @property
    def output(self) -> str:
        return self.console.output

    def ending(self) -> GameError | None:
        return self.console.error

    def report(self) -> str:
        state = self.console.error or f"{self.name} is running"
        return "\n".join(map(str, [state, *self.console.findings, "its output:", self.output]))

    def press(self, button: str, seconds: float) -> None:
        self.console.press(button, seconds)

    def screenshot(self, path: str | os.PathLike[str]) -> None:
        self.console.screenshot(path)

    def take_text(self) -> bytes:
        return b"".join(self._text.popleft() for _ in range(len(self._text)))


class DesktopPlayer(Player):
    def __init__(
        self,
        process: DesktopProcess,
        listener: SharedListener,
        new_link: Callable[[Finder], GatedLink],
    ) -> None:
        self.name, self.process = process.name, process
        self._listener, self._new_link = listener, new_link

    def _start(self, cleanup: contextlib.ExitStack) -> None:
        cleanup.enter_context(self._listener.expecting(self.process))
        cleanup.enter_context(self.process)
        self.link = self._new_link(_DesktopFinder(self._listener, self.process))

    @property
    def not_enabled(self) -> str | None:
        return None if self.process.has_enabled else self.process.not_enabled

    @property
    def output(self) -> str:
        return self.process.stdout.tail

    def ending(self) -> GameError | None:
        return self.process.ending()

    def report(self) -> str:
        return self.process.report()

    def press(self, button: str, seconds: float) -> None:
        def hold(*buttons: str) -> None:
            self.process.hold(frozenset(map(check_button, buttons)))

        press(hold, time.sleep, button, seconds)

    def screenshot(self, path: str | os.PathLike[str]) -> None:
        self.process.screenshot(path)

    @property
    def was_killed(self) -> bool:
        return self.process.was_killed

    def take_text(self) -> bytes:
        return self.process.stdout.take()


class PagePlayer(Player):
    """It runs in the user's browser, which shows its output. Closing the tab is a disconnect."""

    layout = "web"

    def __init__(self, name: str, new_link: Callable[[str], GatedLink]) -> None:
        try:
            self.name, self.link = name, new_link(f"web:{name}")
        except ValueError as error:
            raise GameError(str(error)) from None

    def _start(self, cleanup: contextlib.ExitStack) -> None:
        """Its link serves it, once enabled."""

    @property
    def not_enabled(self) -> str | None:
        if self.link.presence or self.link.stats.connections:
            return None
        return f"{describe_not_enabled(self.name)}, or its page is not open and in view"

    @property
    def output(self) -> str:
        return ""

    def ending(self) -> GameError | None:
        return None

    def report(self) -> str:
        return f"{self.name}: {self.link.status}"

    def press(self, button: str, seconds: float) -> None:
        raise GameError("a web build takes its buttons from the browser")

    def screenshot(self, path: str | os.PathLike[str]) -> None:
        raise GameError("a web build's picture is in the browser")


class _DesktopFinder(Finder):
    is_host = True
    status = Status(Code.LISTENING, "waiting for the game to enable multiplayer")

    def __init__(self, listener: SharedListener, process: DesktopProcess) -> None:
        self._listener, self._process = listener, process

    def search(self, now: float, opened: list[Channel]) -> list[Channel]:
        self.deadline = now + _SEARCH_INTERVAL
        sock = self._listener.take(self._process)
        return [tcp_channel(sock, sock.getsockname(), PeerRole.DIALLER)] if sock else []

    def close(self) -> None:
        """The listener stays open, for a game that enables multiplayer again."""
