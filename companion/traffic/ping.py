"""Timing numbered messages to an echoing peer, and checking that they come back intact."""

import math
import random
import time
from collections import deque

from vgc_multiplayer import Link

MIN_SIZE = 4
"""Room for the sequence number."""

_KEPT_TIMES = 100_000


class Pinger:
    def __init__(self, link: Link) -> None:
        self.sent = self.returned = self.damaged = 0
        self.times: deque[float] = deque(maxlen=_KEPT_TIMES)
        self._link = link
        self._pending: dict[bytes, tuple[bytes, float]] = {}
        self._random = random.Random()
        self._first = self._random.getrandbits(31)  # So that a game's own messages do not match.

    @property
    def waiting(self) -> bool:
        return bool(self._pending)

    @property
    def intact(self) -> bool:
        return 0 < self.sent == self.returned

    def send(self, size: int) -> bytes:
        number = ((self._first + self.sent) % 2**32).to_bytes(MIN_SIZE, "little")
        message = number + self._random.randbytes(size - MIN_SIZE)
        self.sent += 1
        self._pending[number] = message, time.perf_counter()
        self._link.send(message)
        return message

    def abandon_pending(self) -> None:
        """Count the messages that have not returned as lost."""
        self._pending.clear()

    def accept(self, message: bytes) -> float | None:
        """Return the round trip in seconds if this is an intact echo of one of our messages."""
        now = time.perf_counter()
        original, sent_at = self._pending.pop(message[:MIN_SIZE], (None, now))
        if original is None:
            return None
        if original != message:
            self.damaged += 1
            return None
        self.returned += 1
        self.times.append(now - sent_at)
        return now - sent_at

    def summary(self) -> str:
        lost = self.sent - self.returned
        text = f"{self.sent} sent, {self.returned} returned, {lost / (self.sent or 1):.0%} loss"
        if self.damaged:
            text += f" ({self.damaged} came back damaged)"
        if times := sorted(self.times):
            marks = {"min": 0.0, "p50": 0.5, "p90": 0.9, "p99": 0.99, "max": 1.0}
            text += "\nround trip: " + ", ".join(
                f"{name} {1000 * times[max(0, math.ceil(share * len(times)) - 1)]:.2f} ms"
                for name, share in marks.items()
            )
        return text
