"""Noticing that a console halted on what a command sent it (C10)."""

import time

import click

from vgc_multiplayer import Link
from vgc_multiplayer.pipe.link.base import CONSOLE_MAX_MESSAGE
from vgc_multiplayer.pipe.link.stream import RESTART_ADVICE
from vgc_multiplayer.pipe.wire.connection import PANIC_LINE

from .runner import Runner

# A console allocates a message, and so panics, within a few frames of getting its length.
_WAIT_IF_SAFE = 0.15
_WAIT_IF_LARGE = 1.0


class PanicWatch:
    """Takes over a link's ``text_received``, and looks for the firmware's panic in it."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._panicked = False
        link.text_received = self._on_text

    def wait(self, runner: Runner, largest: int) -> None:
        """Give a console the time to panic on messages of up to this size. Others get none."""
        if self._link.is_console:
            seconds = _WAIT_IF_LARGE if largest > CONSOLE_MAX_MESSAGE else _WAIT_IF_SAFE
            deadline = time.perf_counter() + seconds
            runner.poll_until(deadline, lambda: self._panicked or bool(runner.stop))

    def check(self) -> None:
        """Fail the command if the console has panicked."""
        if self._panicked:
            raise click.ClickException(
                "the console halted with a panic, as it does when a message does not fit its "
                f"memory. To restart it, {RESTART_ADVICE}. Then send smaller messages."
            )

    def _on_text(self, line: str) -> None:
        self._panicked |= line.strip() == PANIC_LINE
