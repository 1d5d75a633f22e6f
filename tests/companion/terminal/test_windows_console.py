"""Commands at a real Windows console, where the other tests use a pty."""

import subprocess
import sys

import pytest

from support import WINDOWS, run_python, until, vgc_command

pytestmark = pytest.mark.skipif(not WINDOWS, reason="needs a Windows console")

TYPE = """if True:
    import ctypes, msvcrt, os, struct, sys
    kernel = ctypes.windll.kernel32
    kernel.FreeConsole()
    assert kernel.AttachConsole(int(sys.argv[1]))
    console = msvcrt.get_osfhandle(os.open("CONIN$", os.O_RDWR))
    for (unit,) in struct.iter_unpack("<H", sys.argv[2].encode("utf-16-le")):
        code, unit = (0x25, 0) if unit == ord("←") else (0, unit)
        for down in (1, 0):
            event = struct.pack("<H2xiHHHHI", 1, down, 1, code, 0, unit, 0)
            assert kernel.WriteConsoleInputW(console, event, 1, ctypes.byref(ctypes.c_ulong()))
"""

ON_THE_CONSOLE = """if True:
    import os, subprocess, sys
    keys, screen = os.open("CONIN$", os.O_RDWR), os.open("CONOUT$", os.O_RDWR)
    sys.exit(subprocess.call(sys.argv[1:], stdin=keys, stdout=screen, stderr=screen))
"""


def test_the_prompt_sends_what_was_typed_and_never_waits_for_a_key(spawn, console):
    sim = console()
    command = vgc_command("monitor", sim.endpoint)
    monitor = spawn(command=[sys.executable, "-c", ON_THE_CONSOLE, *command])
    until(lambda: sim.connected)
    run_python(TYPE, monitor.pid, "voilà\rx\b←à 日本🎮\r")
    until(lambda: len(sim.received) == 2)
    run_python(TYPE, monitor.pid, "/quit\r")
    assert monitor.wait(20) == 0
    assert sim.received == ["voilà".encode(), "à 日本🎮".encode()]


@pytest.mark.parametrize("stdin", [subprocess.DEVNULL, subprocess.PIPE], ids=["NUL", "pipe"])
def test_no_keys_are_offered_unless_stdin_is_a_console(spawn, stdin):
    sim = spawn("sim", "--headless", stdin=stdin)
    until(lambda: "running" in sim.err())
    sim.terminate()
    assert sim.wait(20) == 0
    assert "quit" not in sim.err()
