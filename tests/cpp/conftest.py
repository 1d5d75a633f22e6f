import os
import subprocess
from pathlib import Path

import pytest

from support import builds
from tests.cpp.rig import Driver

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def headers(once):
    """A folder with the headers of both games, and the bazaar's main.cpp."""
    games = HERE / "bazaar.py", "pong"
    return once("headers", lambda path: [builds.generate(game, path) for game in games])


@pytest.fixture(scope="session")
def sanitized(once, headers):
    """``sanitized(name, *sources)`` is a program built with the sanitizers."""
    if not builds.has("g++"):
        pytest.skip("needs g++")
    probe = ["g++", *builds.SANITIZERS, "-xc++", "-", "-o", os.devnull]
    if subprocess.run(probe, input=b"int main() {}", capture_output=True).returncode:
        pytest.skip("needs g++'s sanitizers")
    flags = f"-I{headers}", *builds.SANITIZERS
    return lambda name, *more: once(name, lambda path: builds.for_computer(path, *flags, *more))


@pytest.fixture
def driver(sanitized, stack):
    """Start driver.cpp for "pong" or "bazaar"."""
    program = sanitized("driver", "-Wconversion", HERE / "driver.cpp")
    return lambda game: stack.enter_context(Driver(program, game))
