"""What the fixtures' programs have in common."""

import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import pytest

from vgc_multiplayer.pipe.waiting.descriptors import countdown

from ..console import Console
from ..errors import GameError, NoScreenError, ProgramQuitError
from ..players import DesktopPlayer, Player
from ..programs.desktop import listener
from ..programs.kinds import Kind, kind_of_player

LOCK_TIMEOUT = 600.0

_locks_held: list[socket.socket] = []


@contextmanager
def port_lock(*programs: str | os.PathLike[str]) -> Iterator[None]:
    """If one is a desktop build, wait for tests in other processes to finish with the SDK's port.

    The lock is the UDP port of the same number, which the system frees however its holder ends.
    """
    with ExitStack() as cleanup:
        if not _locks_held and any(kind_of_player(each) is Kind.DESKTOP for each in programs):
            _locks_held.append(cleanup.enter_context(socket.socket(type=socket.SOCK_DGRAM)))
            cleanup.callback(_locks_held.clear)
            _bind_when_free(_locks_held[0], listener.PORT)
        yield


def _bind_when_free(lock: socket.socket, port: int) -> None:
    for left in countdown(LOCK_TIMEOUT):
        try:
            return lock.bind(("127.0.0.1", port))
        except OSError:
            time.sleep(min(left, 0.05))
    raise TimeoutError(f"another program has held UDP port {port} for {LOCK_TIMEOUT:g} s")


@contextmanager
def skip_without_screen() -> Iterator[None]:
    __tracebackhide__ = True
    try:
        yield
    except NoScreenError as error:
        pytest.skip(f"cannot press buttons or take screenshots: {error}")


def problem_of(player: Player) -> str | None:
    """What should fail a test: a crash, or a finding. Quitting and being killed should not."""
    ending = player.ending()
    if ending and not (isinstance(ending, ProgramQuitError) or player.was_killed):
        return str(ending)
    return "\n".join(map(str, player.console.findings)) or None if player.console else None


class ProgramUnderTest:
    """A desktop build or a ``.blit`` that a fixture has started."""

    def __init__(self, player: Player) -> None:
        self._player = player

    @property
    def process(self) -> "subprocess.Popen[bytes]":
        """A desktop build's ``subprocess.Popen``.

        Raises:
            GameError: it is not a desktop build.
        """
        if not isinstance(self._player, DesktopPlayer):
            raise GameError(f"{self._player.name} has no process of its own; use .console")
        return self._player.process.process

    @property
    def console(self) -> Console:
        """The ``Console`` on which a ``.blit`` runs.

        Raises:
            GameError: it is a desktop build.
        """
        if self._player.console is None:
            raise GameError(f"{self._player.name} is a desktop build, and has no console")
        return self._player.console

    @property
    def output(self) -> str:
        """The last 4,000 bytes that it printed."""
        return self._player.output

    def press(self, button: str, seconds: float = 0.05) -> None:
        """Hold a button down, and release it. A desktop build needs Xvfb and xdotool, or it skips.

        Args:
            button: left, right, up, down, a, b, x, y or menu.
            seconds: how long to hold it.

        Raises:
            ValueError: there is no such button.
            GameError: a desktop build has ended, or has opened no window in 10 s.
        """
        with skip_without_screen():
            self._player.press(button, seconds)

    def screenshot(self, path: str | os.PathLike[str]) -> None:
        """Save its screen as a PNG. A desktop build needs Xvfb and xdotool, or the test skips.

        Args:
            path: the file to write.

        Raises:
            GameError: a desktop build has ended, or has opened no window in 10 s.
            OSError: the file cannot be written.
        """
        with skip_without_screen():
            self._player.screenshot(path)
