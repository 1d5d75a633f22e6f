"""A private X server for one program, on which its keys are pressed and its picture is taken."""

import contextlib
import os
import re
import shutil
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from vgc_multiplayer.pipe.waiting.descriptors import READ, countdown, wait_once

from ...errors import GameError, NoScreenError
from ..child import child_process
from ..png import write_png
from .window_ping import ping_window

_WIDTH, _HEIGHT = 1024, 768  # The SDK's largest window is 640×480.
_TIMEOUT = 10.0
_FRAME = 0.02
_GEOMETRY = re.compile(r"WINDOW=(\d+)\nX=(-?\d+)\nY=(-?\d+)\nWIDTH=(\d+)\nHEIGHT=(\d+)")
# The SDK's desktop keys, by their X names.
_KEYS = {"left": "Left", "right": "Right", "up": "Up", "down": "Down", "menu": "2"}
_KEYS |= {"a": "z", "b": "x", "x": "c", "y": "v"}


class _Window(NamedTuple):
    id: int
    x: int
    y: int
    width: int
    height: int


@contextlib.contextmanager
def virtual_screen() -> Iterator["VirtualScreen"]:
    """Run Xvfb for the ``with`` block. Raises ``NoScreenError``, with the reason, if it cannot."""
    if sys.platform in ("win32", "darwin"):
        raise NoScreenError("this needs Xvfb and xdotool, and games on this system do not use X11")
    if missing := [tool for tool in ("Xvfb", "xdotool") if not shutil.which(tool)]:
        raise NoScreenError(f"this needs Xvfb and xdotool; install {' and '.join(missing)}")
    with contextlib.ExitStack() as cleanup:
        folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="vgc-screen-"))
        command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset", "-fbdir", folder]
        command += ["-screen", "0", f"{_WIDTH}x{_HEIGHT}x24", "-nocursor"]
        command += ["-r"]  # No auto-repeat: a key that a busy computer releases late is one press.
        ours, theirs = os.pipe()
        cleanup.callback(os.close, ours)
        try:
            cleanup.enter_context(child_process(command, stdout=theirs, stderr=subprocess.DEVNULL))
        finally:
            os.close(theirs)
        # It picks a free display, and prints the number once it is ready.
        number = os.read(ours, 16).strip() if wait_once({ours: READ}, _TIMEOUT) else b""
        if not number.isdigit():
            raise NoScreenError("this needs Xvfb, which did not start")
        yield VirtualScreen(f":{int(number)}", Path(folder, "Xvfb_screen0"))


class VirtualScreen:
    def __init__(self, display: str, framebuffer: Path) -> None:
        self.display = display
        self._framebuffer = framebuffer
        self._held: frozenset[str] = frozenset()
        self._focused = 0

    def hold(self, buttons: frozenset[str]) -> None:
        """Hold down these buttons' keys, and release the others."""
        held, self._held = self._held, buttons
        words = [word for button in held - buttons for word in ("keyup", _KEYS[button])]
        if buttons - held:  # There is no window manager to give the window the keyboard.
            self._focused = self._window().id
            words += ["windowfocus", str(self._focused)]
            words += [word for button in buttons - held for word in ("keydown", _KEYS[button])]
        if not words:
            return
        began = time.perf_counter()
        ping_window(self.display, self._focused)
        if time.perf_counter() - began > _FRAME:  # It was busy, and has not seen the keys' state.
            time.sleep(2 * _FRAME)
        if (done := self._xdotool(*words)).returncode:
            raise GameError(f"xdotool could not press the keys: {done.stderr.strip()}")
        ping_window(self.display, self._focused)

    def screenshot(self, path: str | os.PathLike[str]) -> None:
        """Write the program's window as a PNG."""
        window = self._window()
        dump = self._framebuffer.read_bytes()  # In XWD format: a header, colours, then pixels.
        header = struct.unpack_from(">20I", dump)
        start, big_endian, stride = header[0] + 12 * header[19], header[7], header[12]
        left, right = max(window.x, 0), min(window.x + window.width, _WIDTH)
        rows = []
        for y in range(max(window.y, 0), min(window.y + window.height, _HEIGHT)):
            pixels = dump[start + y * stride + 4 * left : start + y * stride + 4 * right]
            row = bytearray(3 * (right - left))
            for channel, offset in enumerate((1, 2, 3) if big_endian else (2, 1, 0)):
                row[channel::3] = pixels[offset::4]
            rows.append(row)
        write_png(path, rows)

    def _window(self) -> _Window:
        """Wait for the program's window: the largest but for the root."""
        search = ("search", "--onlyvisible", "--maxdepth", "1", "--name", "")
        for left in countdown(_TIMEOUT):
            listing = self._xdotool(*search, "getwindowgeometry", "--shell", "%@").stdout
            windows = [_Window(*map(int, found)) for found in _GEOMETRY.findall(listing)]
            if len(windows) > 1:
                return sorted(windows, key=lambda window: window.width * window.height)[-2]
            time.sleep(min(left, 0.02))
        raise GameError(f"the program has opened no window in {_TIMEOUT:g} s")

    def _xdotool(self, *words: str) -> "subprocess.CompletedProcess[str]":
        return subprocess.run(
            ["xdotool", *words],
            env=os.environ | {"DISPLAY": self.display},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=_TIMEOUT,
        )
