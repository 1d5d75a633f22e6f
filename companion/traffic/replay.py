"""Playing one side of a capture to a live peer."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import click

from vgc_multiplayer import Link
from vgc_multiplayer.pipe.link.base import peer_layout
from vgc_multiplayer.targets import Target

from .capture import Record
from .compare import Comparer
from .compose import explain_refusal
from .panic import PanicWatch
from .runner import STOP_CHECK, Runner

_MAX_QUEUED = 64 * 1024  # Sending pauses while this many bytes are queued, to bound memory.
_EXTRA_REPLY_WAIT = 0.2  # How long to listen for replies that the capture does not have.
_POLL_EVERY = 64


@dataclass
class Replay:
    link: Link
    runner: Runner
    side: str
    speed: float
    """0 for no waiting at all."""
    check: bool
    allow_extra: bool
    timeout: float
    """How long to wait for a reply, or for the peer to take any of what is queued."""
    comparer: Comparer
    advance: Callable[[], None]
    """Called after each message, to show progress."""

    sent: int = 0
    matched: int = 0
    _layout: Target | None = None
    _largest: int = 0

    def play(self, records: Iterable[Record]) -> None:
        """Raises ``click.ClickException`` if the peer leaves, halts or replies wrongly."""
        panic = PanicWatch(self.link)
        try:
            self._play(records)
            panic.wait(self.runner, self._largest)
        finally:
            panic.check()  # A panic is the cause of any other failure, so it takes its place.

    def _play(self, records: Iterable[Record]) -> None:
        if not self.check:
            self.link.message_received = lambda reply: None
        self._wait_connected()
        origin: tuple[float, float] | None = None  # A capture time, and our clock at that time.
        had_messages = ended = False
        for record in records:
            if record.kind != "message":
                self.comparer.note(record)
            if record.kind == "disconnected":
                ended, origin = had_messages, None
            elif record.kind == "connected":
                origin = record.t, time.perf_counter()
            elif record.kind == "message":
                if ended:
                    self._reconnect()
                    origin = origin and (origin[0], time.perf_counter())
                had_messages, ended = True, False
                origin = origin or (record.t, time.perf_counter())
                due = origin[1] + (record.t - origin[0]) / self.speed if self.speed else 0.0
                if record.direction == self.side:
                    self._send(record, due)
                elif self.check:
                    self._compare(record, due)
                self.advance()
        self._finish_connection()

    def _send(self, record: Record, due: float) -> None:
        connection = self.link.stats.connections
        self._wait(due, lambda: not self.link.connected)
        if self.sent % _POLL_EVERY == 0:
            self.runner.poll(0)
        self._drain(_MAX_QUEUED)
        data = self.comparer.outgoing(record, self._layout)
        try:
            if self.link.stats.connections != connection or not self.link.send(data):
                raise self._ended()
        except ValueError as error:
            where = f"message {self.sent + 1} (recorded at {record.t:.3f} s)"
            raise click.ClickException(f"stopped at {where}: {explain_refusal(error)}.") from None
        self.sent += 1
        self._largest = max(self._largest, len(record.data))

    def _compare(self, record: Record, due: float) -> None:
        """Wait for each reply before going on, so that cause and effect keep their order."""
        deadline = max(due, time.perf_counter()) + self.timeout
        self._wait(deadline, lambda: self.link.has_waiting)
        reply = self.link.receive(0)
        title = f"reply {self.matched + 1} (recorded at {record.t:.3f} s)"
        if reply is None:
            why = f"within {self.timeout:g} s" if self.link.connected else "before the end"
            expected = self.comparer.show(record, self._layout)
            raise click.ClickException(f"{title} did not come {why}\n  expected {expected}")
        if difference := self.comparer.difference(record, reply, self._layout):
            raise click.ClickException(f"{title} {difference}")
        self.matched += 1

    def _finish_connection(self) -> None:
        self._drain(0)
        if self.link.stats.messages_dropped:
            raise self._ended()
        if self.check and not self.allow_extra:
            self._wait(time.perf_counter() + _EXTRA_REPLY_WAIT, lambda: self.link.has_waiting)
            if (extra := self.link.receive(0)) is not None:
                shown = self.comparer.show(extra, self._layout)
                raise click.ClickException(
                    f"reply {self.matched + 1} is not in the capture: {shown}\n"
                    "If the game never stops talking, add --allow-extra."
                )

    def _reconnect(self) -> None:
        self._finish_connection()
        self.link.drop()
        self.runner.poll(0)
        while self.link.has_waiting:
            self.link.receive(0)
        self._wait_connected()

    def _drain(self, limit: int) -> None:
        """Wait until at most this many bytes are queued, for as long as the peer keeps reading."""

        def has_moved() -> bool:
            return self.link.stats.queued_bytes < queued

        while (queued := self.link.stats.queued_bytes) > limit:
            self._wait(time.perf_counter() + max(self.timeout, STOP_CHECK), has_moved)
            if not has_moved():
                raise click.ClickException(
                    f"the peer read nothing for {self.timeout:g} s, after {self.sent} messages."
                )

    def _wait_connected(self) -> None:
        self.runner.wait_connected()
        self._layout = peer_layout(self.link)  # Kept, since replies are still read once it leaves.

    def _wait(self, deadline: float, done: Callable[[], bool]) -> None:
        self.runner.poll_until(deadline, lambda: done() or bool(self.runner.stop))
        if self.runner.stop:
            raise click.ClickException(f"stopped after {self.sent} messages.")

    def _ended(self) -> click.ClickException:
        return click.ClickException(
            f"the connection ended after {self.sent} messages: {self.link.status}."
        )
