"""A ``Link`` for tests: it remembers its traffic, and its waits fail with an explanation."""

import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, TypeVar

from vgc_multiplayer import Link, poll_all
from vgc_multiplayer.pipe.link.base import CONSOLE_MAX_MESSAGE, as_bytes
from vgc_multiplayer.pipe.link.gated import GatedLink
from vgc_multiplayer.pipe.transports.base import Finder
from vgc_multiplayer.pipe.waiting.descriptors import countdown
from vgc_multiplayer.pipe.wire.events import Connected, Disconnected, Event, Text
from vgc_multiplayer.pipe.wire.frames import MAX_MESSAGE
from vgc_multiplayer.text import printable

if TYPE_CHECKING:
    from vgc_multiplayer.pipe.link.base import Sendable

T = TypeVar("T")

TIMEOUT = 5.0
_STEP = 0.002
_KEPT_EVENTS = 20
_SHOWN_BYTES = 24


def wait_until(
    condition: Callable[[], T], links: Iterable[Link], timeout: float, report: Callable[[], str]
) -> T:
    __tracebackhide__ = True
    for left in countdown(timeout):
        if value := condition():
            return value
        poll_all(links, min(left, _STEP))
    raise AssertionError(f"still waiting after {timeout:g} s\n{report()}")


class WatchedLink(GatedLink):
    """A ``Link`` that keeps its last 20 events, to explain a failed test."""

    def __init__(
        self, endpoint: str | Finder = "auto", *, max_message: int = CONSOLE_MAX_MESSAGE
    ) -> None:
        super().__init__(endpoint, max_message=max_message)
        self.polled_with: list[Link] = []
        """Links that are polled whenever this one waits."""
        self._traffic: deque[str] = deque(maxlen=_KEPT_EVENTS)
        self._began = time.perf_counter()
        self._manager.observer = self._note_incoming

    def wait_until(self, condition: Callable[[], T], timeout: float = TIMEOUT) -> T:
        """Poll until a condition holds.

        Args:
            condition: called between polls.
            timeout: seconds to wait.

        Returns:
            Its first true result.

        Raises:
            AssertionError: the time ran out. The text has the status and the last traffic.
        """
        __tracebackhide__ = True
        return wait_until(condition, [self, *self.polled_with], timeout, self.report)

    def expect(self, message: "Sendable", timeout: float = TIMEOUT) -> None:
        """Receive the next message, and check it.

        Args:
            message: the bytes that it must hold, or a typed message.
            timeout: seconds to wait for it.

        Raises:
            AssertionError: it differs, the time ran out or the connection ended.
        """
        __tracebackhide__ = True
        expected = as_bytes(message)
        if (received := self.receive(timeout)) != expected:
            got = "a timeout or a disconnect" if received is None else describe_message(received)
            raise AssertionError(
                f"expected {describe_message(expected)}, but got {got}\n{self.report()}"
            )

    def lift_limit(self) -> None:
        """For the fixture: let a console be sent any message that a frame can hold."""
        self._console_limit = MAX_MESSAGE

    def report(self) -> str:
        """Describe the status and the last traffic, for a failed test."""
        traffic = "\n".join(self._traffic) or "  (none)"
        return f"link status: {printable(self.status)}\nlast traffic:\n{traffic}"

    def send(self, data: "Sendable") -> bool:
        data = as_bytes(data)
        sent = super().send(data)
        self._note(f"{'out' if sent else 'DROPPED'} {describe_message(data)}")
        return sent

    def poll(self, timeout: float | None = 0.0) -> None:
        poll_all([self, *self.polled_with], timeout)

    def receive(self, timeout: float | None) -> bytes | None:
        for left in countdown(timeout):
            if self.has_waiting:
                break
            self.poll(left)
        return super().receive(0)

    def flush(self, timeout: float | None) -> bool:
        dropped = self.stats.messages_dropped
        for left in countdown(timeout):
            if super().flush(min(left, _STEP)):
                return self.stats.messages_dropped == dropped
            poll_all(self.polled_with)
        return False

    def _note_incoming(self, event: Event) -> None:
        if isinstance(event, list):
            for message in event[-_KEPT_EVENTS:]:
                self._note(f"in  {describe_message(message)}")
        elif isinstance(event, Text):
            self._note(f"text {printable(event.line)}")
        elif isinstance(event, Connected):
            self._note(event.reason)
        elif isinstance(event, Disconnected):
            self._note(f"ended: {event.reason}")

    def _note(self, text: str) -> None:
        self._traffic.append(f"  {time.perf_counter() - self._began:7.3f}  {text}")


def describe_message(message: bytes) -> str:
    more = "..." if len(message) > _SHOWN_BYTES else ""
    return f"{message[:_SHOWN_BYTES]!r}{more} ({len(message)} bytes)"
