"""Turning what happens on a link into records."""

import time
from collections.abc import Callable
from typing import Any

from vgc_multiplayer import Link
from vgc_multiplayer.pipe.link.base import peer_layout

from .capture import Record


class Tap:
    """Stamps events with the time since it was made, and hands them to its sinks.

    Like the whole companion it reads ``perf_counter``: on Windows, ``monotonic`` steps by 15.6 ms
    before Python 3.13.
    """

    def __init__(
        self, *sinks: Callable[[Record], None], clock: Callable[[], float] = time.perf_counter
    ) -> None:
        self.sinks = list(sinks)
        self._clock, self._began = clock, clock()

    @property
    def now(self) -> float:
        return round(self._clock() - self._began, 6)

    def attach(self, link: Link) -> None:
        """Take over the link's callbacks."""
        link.message_received = lambda data: self.message("in", data)
        link.text_received = self.text
        link.connection_changed = lambda connected, reason: self.change(link, connected, reason)

    def send(self, link: Link, data: bytes) -> bool:
        if sent := link.send(data):
            self.message("out", data)
        return sent

    def message(self, direction: str, data: bytes) -> None:
        self._emit(Record(self.now, "message", direction, data))

    def text(self, line: str, **extra: Any) -> None:
        self._emit(Record(self.now, "text", text=line, extra=extra or None))

    def change(self, link: Link, connected: bool, reason: str, **extra: Any) -> None:
        self._emit(self.describe_change(link, connected, reason, **extra))

    def describe_change(self, link: Link, connected: bool, reason: str, **extra: Any) -> Record:
        if connected and link.is_console:
            extra["console"] = True
        elif connected and (layout := peer_layout(link)):
            extra["layout"] = layout
        kind = "connected" if connected else "disconnected"
        return Record(self.now, kind, text=reason, extra=extra or None)

    def _emit(self, record: Record) -> None:
        for sink in self.sinks:
            sink(record)
