"""What every command does around its work: wait for a peer, say so, and stop when told to."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf
from types import FrameType

import click

from vgc_multiplayer import Link, poll_all
from vgc_multiplayer.internal import printable

STOP_CHECK = 0.1
"""The longest that a command waits before it looks whether it should stop."""

_STEADY = 0.2  # A status that passes sooner than this is not worth a line.


def say(text: str) -> None:
    """Tell the user something on stderr, leaving stdout to the command's results."""
    click.secho(printable(text), err=True, dim=True)


class Stop:
    """True once Ctrl-C, SIGTERM or the command itself has asked for the end."""

    def __init__(self) -> None:
        self._asked = False

    def __bool__(self) -> bool:
        return self._asked

    def ask(self) -> None:
        self._asked = True


@contextmanager
def stop_on_signals() -> Iterator[Stop]:
    """Turn signals into a request, so that no frame is cut. A second signal does interrupt."""
    stop = Stop()

    def handle(number: int, frame: FrameType | None) -> None:
        if stop:
            raise KeyboardInterrupt
        stop.ask()

    numbers = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        numbers.pop()  # Under nohup.
    previous = [signal.signal(number, handle) for number in numbers]
    try:
        yield stop
    finally:
        for number, handler in zip(numbers, previous, strict=True):
            signal.signal(number, handler)


class Narrator:
    """Says what a link is doing whenever that changes."""

    def __init__(self, link: Link, name: str = "", speak: Callable[[str], None] = say) -> None:
        self._link = link
        self._prefix = f"{name}: " if name else ""
        self._speak = speak
        self._said = self._seen = ""
        self._since = 0.0

    def update(self, now: float) -> None:
        status = self._link.status
        if status != self._seen:
            self._seen, self._since = status, now
        if status != self._said and (self._link.connected or now - self._since >= _STEADY):
            self._said = status
            self._speak(self._prefix + status)


class Runner:
    """Polls links until told to stop, narrating them, and gives up if no peer ever comes."""

    def __init__(
        self,
        links: dict[str, Link],
        stop: Stop,
        timeout: float | None,
        speak: Callable[[str], None] = say,
    ) -> None:
        self.stop = stop
        self._links = links
        self._narrators = [Narrator(link, name, speak) for name, link in links.items()]
        self._timeout = timeout
        self._give_up = inf if timeout is None else time.monotonic() + timeout

    def poll(self, timeout: float = STOP_CHECK) -> None:
        now = time.monotonic()
        poll_all(self._links.values(), max(0.0, min(timeout, STOP_CHECK, self._give_up - now)))
        now = time.monotonic()
        for narrator in self._narrators:
            narrator.update(now)
        if self._give_up != inf:
            self._check_timeout(now)

    def poll_until(self, deadline: float, done: Callable[[], bool] = lambda: False) -> None:
        while not done() and (left := deadline - time.monotonic()) > 0:
            self.poll(left)

    def wait_connected(self) -> None:
        while not all(link.connected for link in self._links.values()):
            if self.stop:
                raise click.ClickException("stopped before the other side was found.")
            self.poll()

    def _check_timeout(self, now: float) -> None:
        waiting = [link for link in self._links.values() if not link.connected]
        if not waiting:
            self._give_up = inf
        elif now >= self._give_up:
            raise click.ClickException(
                f"no link after {self._timeout:g} s: {printable(waiting[0].status)}. "
                "`vgc doctor` can tell why."
            )


@contextmanager
def run_link(link: Link, timeout: float | None) -> Iterator[Runner]:
    with stop_on_signals() as stop, link:
        yield Runner({"": link}, stop, timeout)
