"""Fixtures that build and place tests/data/stand_in.cpp, a stand-in for a desktop build."""

import os
import shutil
import subprocess
import sys

import pytest

from support import DATA, PATIENCE

SOURCE = DATA / "stand_in.cpp"
HEADER = SOURCE.with_suffix(".hpp")
PORT_NAME = "firmware_sim.programs.desktop.listener.PORT"


def has_ended(pid):
    import psutil

    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture(scope="session")
def stand_in_build(tmp_path_factory):
    """The program, and whether it has a window."""
    if sys.platform == "win32" or not shutil.which("c++"):
        pytest.skip("needs a C++ compiler and POSIX sockets")
    program = tmp_path_factory.mktemp("stand_in") / "game"
    command = ["c++", "-std=c++17", SOURCE, "-o", program]
    windowed = subprocess.run([*command, "-DWITH_X11", "-lX11"], capture_output=True)
    if windowed.returncode:
        subprocess.run(command, check=True)
    return program, not windowed.returncode


@pytest.fixture
def program(stand_in_build, port, monkeypatch):
    """The program's path, with the SDK's port moved to a free one."""
    monkeypatch.setenv("STAND_IN_PORT", str(port))
    monkeypatch.setattr(PORT_NAME, port)
    return stand_in_build[0]


@pytest.fixture
def windowed_program(program, stand_in_build, monkeypatch):
    if not (sys.platform == "linux" and shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("needs Xvfb and xdotool")
    if not stand_in_build[1]:
        pytest.skip("needs X11's headers")
    monkeypatch.setattr("firmware_sim.programs.desktop.window_ping._TIMEOUT", PATIENCE)
    return program


@pytest.fixture
def spawn_on_port(spawn, port):
    """Like ``spawn``, with the SDK's port moved in the command too."""
    source = f"from firmware_sim.programs.desktop import listener; listener.PORT = {port}\n"
    source += "from companion.cli import main; main()"
    return lambda *words: spawn(command=[sys.executable, "-c", source, *map(os.fspath, words)])
