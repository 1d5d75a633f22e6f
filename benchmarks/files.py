"""``vgc::Files`` in an emulated ``.blit``, on a paced console and a virtual clock."""

import random
import sys
import tempfile
import time
from collections import deque
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from firmware_sim import Console
from vgc_multiplayer import Link
from vgc_multiplayer.files import get, put

from .harness import table

TESTS = Path(__file__).parent.parent / "tests"
sys.path.append(str(TESTS))
builds, rig = import_module("cpp.builds"), import_module("match.rig")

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


def run(settings):
    if not (builds.has(builds.ARM) and find_spec("unicorn")):
        print(f"\nFile transfers need {builds.ARM} and the emulator extra.")
        return
    with tempfile.TemporaryDirectory() as folder:
        blit = builds.blit(Path(folder, "game.blit"), *rig.INCLUDES, TESTS / "files" / "game.cpp")
        rows = []
        for name, delay in ("A cable", 0), ("100 ms", 0.1), ("300 ms", 0.3):
            there, back = measure(blit, delay)
            rows.append([name, f"{there:.1f} s", f"{SIZE / there / CAPACITY:.0%}", f"{back:.1f} s"])
    table(
        "64 KB and a paced console", ["Round trip", "put", "Of what its loop can take", "get"], rows
    )
