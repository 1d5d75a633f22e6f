"""The console that the ``vgc_console`` fixture gives."""

import contextlib
import os
from collections.abc import Callable
from typing import Any, TypeVar

import pytest

from vgc_multiplayer import Link
from vgc_multiplayer.pipe.link.base import CONSOLE_MAX_MESSAGE
from vgc_multiplayer.pipe.wire.frames import MAX_MESSAGE

from ..board import FINDING_TIMEOUT
from ..console import Console
from ..errors import GameError, ProgramQuitError
from ..findings import FIXES, Finding
from .link import TIMEOUT, WatchedLink, wait_until
from .programs import skip_without_screen

T = TypeVar("T")

_CATCH_UP_PASSES = 16  # Enough to read all that a port can hold.


class ConsoleUnderTest(Console):
    """A ``Console`` that makes links to itself, and whose findings fail the test."""

    def __init__(self, *game: Any, **options: Any) -> None:
        super().__init__(*game, **options)
        self._max_message = MAX_MESSAGE if self._lenient else CONSOLE_MAX_MESSAGE
        if self._heap is not None:
            self._max_message = max(1, min(self._heap, MAX_MESSAGE))
        self._links: list[WatchedLink] = []
        self._expected: set[str] = set()
        self._reported: list[Finding | GameError] = []

    def link(self, timeout: float = TIMEOUT) -> WatchedLink:
        """Connect a new link to this console.

        Its ``max_message`` is the console's ``heap`` if that was given, 65,535 if the console is
        ``lenient``, and otherwise 512.

        Args:
            timeout: seconds to wait for the connection.

        Returns:
            The connected link, which is closed after the test.

        Raises:
            AssertionError: it did not connect in time.
        """
        __tracebackhide__ = True
        link = WatchedLink(self.endpoint, max_message=self._max_message)
        self._links.append(link)
        link.enable()
        self.wait_until(lambda: link.connected, timeout)
        return link

    def wait_until(self, condition: Callable[[], T], timeout: float = TIMEOUT) -> T:
        """Poll this console's links until a condition holds.

        Args:
            condition: called between polls.
            timeout: seconds to wait.

        Returns:
            Its first true result.

        Raises:
            AssertionError: the time ran out. The text has the status and the last traffic.
        """
        __tracebackhide__ = True
        links: list[Link] = [*self._links]
        return wait_until(condition, links, timeout, self.report)

    def hold(self, *buttons: str) -> None:
        with skip_without_screen():
            super().hold(*buttons)

    def screenshot(self, path: str | os.PathLike[str]) -> None:
        with skip_without_screen():
            super().screenshot(path)

    def expect_finding(self, kind: str) -> None:
        """Declare that this test causes a finding. The test then fails if there is none.

        Expecting "message-too-large" lifts its links' ``max_message``, so that they can cause it.

        Args:
            kind: a ``Finding.kind``.

        Raises:
            ValueError: there is no such kind.
        """
        if kind not in FIXES:
            raise ValueError(f"there is no finding {kind!r}; the kinds are {', '.join(FIXES)}")
        self._expected.add(kind)
        if kind == "message-too-large":
            self._max_message = MAX_MESSAGE
            for link in self._links:
                link.lift_limit()

    def report(self) -> str:
        """Describe the console and its links, for a failed test."""
        state = "connected" if self.connected else "not connected"
        lines = [f"console: on {self.port or 'no port (unplugged)'}, {state}"]
        lines += [f"finding {finding}" for finding in self.findings]
        if self.error:
            lines.append(str(self.error))
        elif (game := self._board.machine.game) and (about_game := game.report()):
            lines.append(about_game)
        with contextlib.suppress(GameError):  # A game that never returns still gets a report.
            lines += [f"its game last received {message[:24]!r}" for message in self.received[-5:]]
        return "\n".join(lines + [link.report() for link in self._links])

    def close_links(self) -> None:
        self.resume()  # Or each link would wait 2 s for a console that is not reading.
        for link in self._links:
            link.disable()

    def check(self, *, expectations: bool = True) -> None:
        """Fail the test for each new finding or exception, and for missing ``expectations``."""
        with self._paused() as board:
            for _ in range(_CATCH_UP_PASSES):  # The test's last write may still be in the port.
                board.run_pass(self._clock())
            board.check_baud()
        wrong = [finding for finding in self.findings if finding.kind not in self._expected]
        error = None if isinstance(self.error, ProgramQuitError) else self.error
        problems = [item for item in (*wrong, error) if item and item not in self._reported]
        self._reported += problems
        if problems:
            text = "\n".join(map(str, problems))
            pytest.fail(f"this would have gone wrong on a real console:\n{text}", pytrace=False)
        if expectations:
            wait_until(lambda: not self._missing(), [], FINDING_TIMEOUT + 1, self._describe_missing)

    def _missing(self) -> set[str]:
        return self._expected - {finding.kind for finding in self.findings}

    def _describe_missing(self) -> str:
        return f"the expected finding did not occur: {', '.join(sorted(self._missing()))}"
