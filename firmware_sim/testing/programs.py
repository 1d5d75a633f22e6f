"""What the fixtures' desktop builds have in common."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

import pytest

from ..errors import NoScreenError
from ..programs.desktop.process import Program, press


@contextmanager
def skip_without_screen() -> Iterator[None]:
    __tracebackhide__ = True
    try:
        yield
    except NoScreenError as error:
        pytest.skip(f"cannot press buttons or take screenshots: {error}")


class ProgramUnderTest:
    """A desktop build that a fixture has started."""

    def __init__(self, program: Program) -> None:
        self._program = program

    @property
    def process(self) -> "subprocess.Popen[bytes]":
        """Its ``subprocess.Popen``."""
        return self._program.process

    @property
    def output(self) -> str:
        """The last 4,000 bytes of its stdout and stderr."""
        return self._program.stdout.tail

    def press(self, button: str, seconds: float = 0.05) -> None:
        """Hold a button down, and release it. Skips the test without Xvfb and xdotool.

        Args:
            button: left, right, up, down, a, b, x, y or menu.
            seconds: how long to hold it.

        Raises:
            ValueError: there is no such button.
            GameError: the program has ended, or has opened no window in 10 s.
        """
        with skip_without_screen():
            press(self._program.hold, button, seconds)

    def screenshot(self, path: str | os.PathLike[str]) -> None:
        """Save its window as a PNG. Skips the test without Xvfb and xdotool.

        Args:
            path: the file to write.

        Raises:
            GameError: the program has ended, or has opened no window in 10 s.
            OSError: the file cannot be written.
        """
        with skip_without_screen():
            self._program.screenshot(path)
