import struct
from pathlib import Path

import pytest

from support import PATIENCE, builds, until

SOURCE = Path(__file__).with_name("probe.cpp")


@pytest.fixture(scope="session")
def blit(once):
    """probe.cpp as a .blit, with its .elf beside it."""
    if not builds.has(builds.ARM):
        pytest.skip(f"needs {builds.ARM}")
    pytest.importorskip("unicorn")
    return once("probe.blit", lambda path: builds.blit(path, SOURCE))


class Probe:
    """Gives probe.cpp its orders."""

    def __init__(self, console, link):
        self.console, self.link = console, link
        until(lambda: link.connected, link)

    def order(self, letter, *words, data=b""):
        packed = struct.pack(f"<{len(words)}I", *(word & 0xFFFFFFFF for word in words))
        self.link.send(letter.encode() + packed + data)

    def ask(self, letter, *words, data=b""):
        self.order(letter, *words, data=data)
        reply = self.link.receive(PATIENCE)
        assert reply is not None, self.console.error
        return reply

    def number(self, letter, *words):
        return struct.unpack("<i", self.ask(letter, *words))[0]

    def crash(self, letter, *words):
        self.order(letter, *words)
        return str(until(lambda: self.console.error, self.link, timeout=100))


@pytest.fixture
def probe(blit, console, link):
    """Start probe.cpp, on the manual clock unless told otherwise, and link to it."""

    def probe(path=blit, **options):
        sim = console(path, **{"clock": "manual"} | options)
        return Probe(sim, link(sim.endpoint))

    return probe


@pytest.fixture
def line_of():
    """``line_of(comment)`` is the place in probe.cpp of the line that ends with that comment."""
    lines = SOURCE.read_text().splitlines()
    return lambda comment: next(
        f"probe.cpp:{n}" for n, line in enumerate(lines, 1) if line.endswith(f"// {comment}")
    )
