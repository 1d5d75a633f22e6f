"""One program under a test, with a link to it."""

import os
from contextlib import ExitStack
from functools import partial
from typing import Self

from vgc_multiplayer.pipe.waiting.descriptors import countdown

from ..players import DesktopPlayer, make_player
from ..programs.saves import Folder
from .link import WatchedLink
from .programs import ProgramUnderTest, port_lock, problem_of

_NO_WINDOW = 1  # The SDK's exit status where it, or Xvfb, lacks X11 or OpenGL. Offscreen may do.


class DesktopGame(ProgramUnderTest):
    """A desktop build or a ``.blit`` that runs headless, linked, for as long as its ``with`` block.

    Args:
        program: its path.
        args: a desktop build's arguments. ``--connect 127.0.0.1`` is added.
        timeout: seconds that it may take to link. With None it is not waited for.
        saves: the folder for its files. By default, a temporary one.
        seed: what a ``.blit``'s ``blit::random()`` starts from.

    Attributes:
        link: a link that is connected to it.

    Raises:
        AssertionError: on entry, if it exits or does not link in time. The text has its output.
        GameError: the program cannot be started.
    """

    def __init__(
        self,
        program: str | os.PathLike[str],
        *args: str | os.PathLike[str],
        timeout: float | None = 15.0,
        saves: Folder | None = None,
        seed: int | None = None,
    ) -> None:
        self._new_player = partial(
            make_player, program, args, saves=saves, seed=seed, link_type=WatchedLink
        )
        super().__init__(self._new_player(screen="virtual"))
        self._path, self._timeout = program, timeout
        self._cleanup = ExitStack()

    @property
    def link(self) -> WatchedLink:
        assert isinstance(self._player.link, WatchedLink)
        return self._player.link

    def __enter__(self) -> Self:
        __tracebackhide__ = True
        with ExitStack() as cleanup:
            cleanup.enter_context(port_lock(self._path))
            running = cleanup.enter_context(ExitStack())
            running.enter_context(running.enter_context(self._player).link)
            if self._timeout is not None and not self._wait_linked(self._timeout):
                if self._failed_for_its_window():
                    running.close()
                    self._player = running.enter_context(self._new_player(screen="none"))
                    running.enter_context(self.link)
                    self._wait_linked(self._timeout)
                if not self.link.connected:
                    problem = "the game did not link; does it call enable_multiplayer()?"
                    raise AssertionError(f"{problem}\n{self.report()}")
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def check(self) -> None:
        """Raise ``AssertionError`` if a ``.blit`` has crashed, or its console has a finding."""
        __tracebackhide__ = True
        if self._player.console and (problem := problem_of(self._player)):
            raise AssertionError(problem)

    def report(self) -> str:
        """Describe the program, its output and its link, for a failed test."""
        link = f"\n{self.link.report()}" if hasattr(self._player, "link") else ""
        return self._player.report() + link

    def _wait_linked(self, timeout: float) -> bool:
        for left in countdown(timeout):
            if self.link.wait_connected(min(left, 0.02)) or self._player.ending():
                break
        return self.link.connected

    def _failed_for_its_window(self) -> bool:
        on_xvfb = isinstance(self._player, DesktopPlayer) and self._player.process.on_virtual_screen
        return on_xvfb and self.process.poll() == _NO_WINDOW
