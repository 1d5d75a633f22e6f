"""Timing a transfer to a paced console, on a virtual clock."""

import random
import time
from collections import deque

from firmware_sim import Console
from vgc_multiplayer import Link
from vgc_multiplayer.files import get, put

SIZE = 65_536
TICK = 0.01
CAPACITY = 64 / TICK
"""Bytes a second that the console's loop can take: one USB packet in each pass."""


class SteppingLink(Link):
    """Each poll is one pass of the console's loop. What it sends is held for ``delay`` seconds."""

    def __init__(self, console, delay):
        self.now, self._console, self._delay, self._held = 0.0, console, delay, deque()
        self._closing = False
        super().__init__(console.endpoint, clock=self._read_clock)

    def send(self, data):
        self._held.append((self.now + self._delay, data))
        return True

    def poll(self, timeout=0):
        while self._held and self._held[0][0] <= self.now + TICK / 2:
            super().send(self._held.popleft()[1])
        self._console.advance(TICK)
        self.now += TICK
        time.sleep(0.001)  # A pty passes bytes on in real time.
        super().poll(0)

    def disable(self):
        self._closing = True
        super().disable()

    def _read_clock(self):
        self.now += TICK * self._closing  # Closing waits without polling.
        return self.now


def measure(blit, delay):
    """Return the seconds that 64 KB takes to the console, and back."""
    data = random.Random(0).randbytes(SIZE)
    with Console(blit, paced=True, clock="manual") as console, SteppingLink(console, delay) as link:
        assert link.wait_connected(60)
        began = link.now
        put(link, "level.bin", data)
        arrived = link.now
        assert get(link, "level.bin") == data and not console.findings
        return arrived - began, link.now - arrived
