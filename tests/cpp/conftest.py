import os
import subprocess
import sys

import pytest
from cpp.rig import Driver

from cpp import builds


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """``once(name, make)`` is a path that ``make(path)`` made, once for all of a run's workers."""
    if sys.platform == "win32":
        pytest.skip("needs a POSIX C++ compiler")
    import fcntl

    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cpp"
    folder.mkdir(exist_ok=True)

    def once(name, make):
        with (folder / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (folder / name).exists():
                make(folder / name)
        return folder / name

    return once


@pytest.fixture(scope="session")
def headers(once):
    """A folder with the headers of both games, and the bazaar's main.cpp."""
    return once("headers", lambda path: [builds.generate(g, path) for g in (builds.BAZAAR, "pong")])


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
    program = sanitized("driver", "-Wconversion", builds.HERE / "driver.cpp")
    return lambda game: stack.enter_context(Driver(program, game))
