"""Polling links for a command: waiting for a peer, reporting its status, and stopping."""

import time
from collections.abc import Callable, Mapping
from math import inf

import click

from vgc_multiplayer import Code, Error, Link, poll_all
from vgc_multiplayer.text import printable

from .pages import open_page

STOP_CHECK = 0.1
"""The longest that a command waits before it checks whether it should stop."""

_MIN_STATUS_TIME = 0.2  # A status that lasts less than this is not reported.


class GaveUp(Error, click.ClickException):
    """A link will never connect, as after a wrong code."""


class Stop:
    """True once Ctrl-C, SIGTERM or the command itself has asked for the end."""

    def __init__(self) -> None:
        self._requested = False

    def __bool__(self) -> bool:
        return self._requested

    def request(self) -> None:
        self._requested = True


class _StatusReporter:
    """Reports a link's status whenever it changes."""

    def __init__(
        self, link: Link, name: str, say: Callable[[str], None], *, connections: bool
    ) -> None:
        self._connections = connections
        self._link = link
        self._prefix = f"{name}: " if name else ""
        self._say = say
        self._reported = self._seen = ""
        self._since = 0.0
        self._connections_seen = 0

    def update(self, now: float) -> None:
        open_page(self._link)
        status, connections = self._link.status, self._link.stats.connections
        if connections != self._connections_seen:  # A new connection is news, even in old words.
            self._connections_seen, self._reported = connections, ""
        if status != self._seen:
            self._seen, self._since = status, now
        if status != self._reported and (
            self._link.connected or now - self._since >= _MIN_STATUS_TIME
        ):
            self._reported = status
            if status.code is Code.DISABLED:  # We released it. The words would seem the game's.
                return
            if self._connections:
                self._say(self._prefix + status)
            elif not self._link.connected:  # The command shows connects and their reasons itself.
                self._say(self._prefix + status.present)


class Runner:
    """Polls links, reports their status, and enforces ``--timeout``."""

    def __init__(
        self,
        links: Mapping[str, Link],
        stop: Stop,
        timeout: float | None,
        say: Callable[[str], None],
        *,
        connections: bool = True,
    ) -> None:
        self.stop = stop
        self.on_poll: Callable[[], None] = lambda: None
        """Called after each poll. It may raise, to end whatever is waiting."""
        self._links = links
        self._reporters = [
            _StatusReporter(link, name, say, connections=connections)
            for name, link in links.items()
        ]
        self._next_report = 0.0
        self._timeout = timeout
        self._deadline = inf if timeout is None else time.perf_counter() + timeout

    def poll(self, timeout: float = STOP_CHECK) -> None:
        poll_all(self._links.values(), timeout if timeout < STOP_CHECK else STOP_CHECK)
        self.on_poll()
        now = time.perf_counter()
        if self._deadline != inf:
            self._check_timeout(now)
        if now >= self._next_report:
            self._report(now)

    def poll_until(self, deadline: float, done: Callable[[], bool] = lambda: False) -> None:
        while not done() and (left := deadline - time.perf_counter()) > 0:
            self.poll(left)

    def wait_connected(self) -> None:
        """Poll until every link is connected. Each call may take the whole timeout."""
        if self._timeout is not None:
            self._deadline = time.perf_counter() + self._timeout
        while not all(link.connected for link in self._links.values()):
            if self.stop:
                raise click.ClickException("stopped before the other side was found.")
            self.poll()
        self._deadline = inf
        self._report(time.perf_counter())

    def _report(self, now: float) -> None:
        self._next_report = now + _MIN_STATUS_TIME / 4
        for link in self._links.values():
            if (status := link.status).final:
                raise GaveUp(f"{printable(status.present)}.")
        for reporter in self._reporters:
            reporter.update(now)

    def _check_timeout(self, now: float) -> None:
        waiting = [link for link in self._links.values() if not link.connected]
        waiting.sort(key=lambda link: link.status.code is Code.WAITING)  # Blame the absent side.
        if not waiting:
            self._deadline = inf
        elif now >= self._deadline:
            raise click.ClickException(
                f"no link after {self._timeout:g} s: {printable(waiting[0].status)}. "
                "`vgc doctor` can tell why."
            )
