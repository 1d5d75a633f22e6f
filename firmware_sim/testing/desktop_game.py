"""Running a game's own desktop build under a test."""

import os
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Self

from vgc_multiplayer.pipe.transports.endpoint import DEFAULT_PORT
from vgc_multiplayer.pipe.transports.tcp import LOOPBACK
from vgc_multiplayer.pipe.waiting.descriptors import countdown

from ..programs.desktop.process import Program
from ..programs.saves import Folder
from .link import WatchedLink
from .programs import ProgramUnderTest

PORT = DEFAULT_PORT
LOCK_TIMEOUT = 600.0

_NO_WINDOW = 1  # The SDK's exit status where it, or Xvfb, lacks X11 or OpenGL. Offscreen may do.


@contextmanager
def port_lock() -> Iterator[None]:
    """Wait for other tests, in any process, to finish with the SDK's one port.

    The lock is the UDP port of the same number, which the system frees however its holder ends.
    """
    with socket.socket(type=socket.SOCK_DGRAM) as lock:
        for left in countdown(LOCK_TIMEOUT):
            try:
                lock.bind(("127.0.0.1", PORT))
                break
            except OSError:
                time.sleep(min(left, 0.05))
        else:
            raise TimeoutError(f"another program has held UDP port {PORT} for {LOCK_TIMEOUT:g} s")
        yield


class DesktopGame(ProgramUnderTest):
    """A desktop build that runs headless, linked, for as long as its ``with`` block.

    Args:
        command: the program and its arguments. ``--connect 127.0.0.1`` is added.
        timeout: seconds that it may take to link. With None it is not waited for.
        saves: the folder for its save files, on Linux. By default, a temporary one.

    Attributes:
        link: a link that is connected to it.

    Raises:
        AssertionError: on entry, if it exits or does not link in time. The text has its output.
        OSError: the program cannot be started.
    """

    def __init__(
        self,
        *command: str | os.PathLike[str],
        timeout: float | None = 15.0,
        saves: Folder | None = None,
    ) -> None:
        self._new_program = partial(Program, command[0], command[1:], address=LOOPBACK, saves=saves)
        super().__init__(self._new_program(screen="virtual"))
        self.link = WatchedLink(f"listen:{LOOPBACK}:{PORT}")
        self._timeout = timeout
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        __tracebackhide__ = True
        with ExitStack() as cleanup:
            cleanup.enter_context(self.link)  # Before the game, which waits 5 s to try again.
            cleanup.enter_context(self._program)
            if self._timeout is not None and not self._wait_linked(self._timeout):
                if self._program.on_virtual_screen and self.process.poll() == _NO_WINDOW:
                    self._program = cleanup.enter_context(self._new_program(screen="none"))
                    self._wait_linked(self._timeout)
                if not self.link.connected:
                    problem = "the game did not link; does it call enable_multiplayer()?"
                    raise AssertionError(f"{problem}\n{self.report()}")
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def report(self) -> str:
        """Describe the process, its output and its link, for a failed test."""
        return f"{self._program.report()}\n{self.link.report()}"

    def _wait_linked(self, timeout: float) -> bool:
        for left in countdown(timeout):
            if self.link.wait_connected(min(left, 0.02)) or self.process.poll() is not None:
                break
        self._program.has_enabled = self.link.connected
        return self.link.connected
