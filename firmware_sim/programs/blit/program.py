"""A ``.blit`` as the simulated console's game: the simulator's side of its worker process."""

import base64
import contextlib
import json
import os
import random
import subprocess
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from vgc_multiplayer.extras import MissingExtraError, require
from vgc_multiplayer.runtime import Screen
from vgc_multiplayer.runtime.screen import PictureScreen
from vgc_multiplayer.text import printable

from ...errors import GameError, ProgramError, ProgramQuitError
from ..base import OUTPUT_TAIL, Game, Host, Program, Usage, log
from ..child import OWN_GROUP
from ..png import write_png
from ..saves import Folder, saves_folder
from .drive import CAPACITY, measure
from .image import ImageError, read_image
from .twins import Twin

_BUTTONS = ("left", "right", "up", "down", "a", "b", "x", "y", "menu")  # By bit.
_UPDATES_PER_FRAME = 2
_MOST_UPDATES_PER_FRAME = 25
_CATCH_UP_STEP = 100  # Milliseconds.
_LONGEST_UPTIME = 60_000
_CLOSE_PATIENCE = 1.0
_ROW = 3 * Screen.width


class BlitProgram(Program):
    """A checked ``.blit``. It is read again at each launch, so a reboot takes up a new build.

    Raises:
        ProgramError: The file is not one that the console runs, or the extra is not installed.
    """

    def __init__(
        self, path: str | os.PathLike[str], *, seed: int | None, manual: bool, sandbox: bool
    ) -> None:
        self.name, self.path, self.sandbox = os.fspath(path), Path(path).absolute(), sandbox
        try:
            read_image(Path(path))
            require("emulator", "running a .blit", "unicorn", "elftools")
        except (ImageError, MissingExtraError) as error:
            raise ProgramError(str(error)) from None
        self.seeds = random.Random(seed)
        # Games seed rand() from the clock, which on a console has run since it was switched on.
        # It is never 0, which the SDK takes to mean that it has not ticked yet.
        repeatable = manual or seed is not None
        self.uptime_ms = self.seeds.randrange(10, _LONGEST_UPTIME, 10) if not repeatable else 10
        self.usage = Usage(0, 0)
        """The peaks over every launch."""

    def launch(self, host: Host, saves: str | None) -> Game:
        return BlitGame(self, host, saves)

    @contextlib.contextmanager
    def open_saves(self, chosen: Folder | None) -> Iterator[str]:
        with saves_folder(chosen) as folder:
            if measure(Path(folder)) > CAPACITY:
                raise ProgramError(
                    f"cannot keep saves in {folder}: a .blit has that folder for its whole drive, "
                    f"and it holds more than the drive's {CAPACITY >> 20} MiB; give another folder"
                )
            yield folder


class BlitGame(Game):
    def __init__(self, program: BlitProgram, host: Host, saves: str | None) -> None:
        self._program, self._host = program, host
        self._lock = threading.RLock()  # One request at a time, from whichever thread.
        self._tail = b""
        self._picture = bytes(_ROW * Screen.height)
        self._picture_is_old = True
        self._updates_since_frame = 0
        self._updated_at = host.uptime_ms
        self._closed = False
        seed = program.seeds.getrandbits(64)
        settings = json.dumps([str(program.path), program.name, saves, seed, program.sandbox])
        # -P keeps the current folder, where a download may have put anything, off its path.
        search_path = [str(Path(__file__).parents[3]), *filter(None, sys.path)]
        self._worker = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.worker", settings],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(search_path)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            **OWN_GROUP,
        )
        self._twin = Twin(seed)

    def init(self) -> None:
        self._ask("init")

    def update(self, *, late: bool) -> None:
        """Like a console, skip frames to keep up, and never an update."""
        self._updates_since_frame += 1
        draw = self._updates_since_frame >= (
            _MOST_UPDATES_PER_FRAME if late else _UPDATES_PER_FRAME
        )
        buttons = sum(1 << _BUTTONS.index(name) for name in self._host.buttons)
        elapsed, self._updated_at = self._host.uptime_ms - self._updated_at, self._host.uptime_ms
        # The game makes up for missed updates, as after the menu. In steps, none looks endless.
        for behind in range(elapsed - _CATCH_UP_STEP, 0, -_CATCH_UP_STEP):
            self._ask("update", buttons, behind, False)
        self._ask("update", buttons, 0, draw)
        if draw:
            self._updates_since_frame, self._picture_is_old = 0, True

    def receive(self, message: bytes) -> None:
        if count := self._twin.draws_to_skip(message):
            self._ask("skip_random", count)
        self._ask("receive", message.hex())

    def quit(self) -> None:
        self._ask("quit")

    def render(self) -> Screen:
        return PictureScreen(self._fetch_picture())

    def close(self) -> None:
        if self._lock.acquire(timeout=_CLOSE_PATIENCE):  # Or it is in the middle of a long call.
            self._fetch_picture()
            self._fetch_usage()
            self._lock.release()
        self._closed = True
        self._twin.close()
        self._worker.kill()
        with self._lock, contextlib.suppress(OSError), self._worker:
            pass  # Leaving closes its pipes, and waits for it.

    @property
    def output(self) -> str:
        return "\n".join(map(printable, self._tail.decode(errors="replace").splitlines()))

    @property
    def usage(self) -> Usage:
        self._fetch_usage()
        return self._program.usage

    def screenshot(self, path: str | os.PathLike[str]) -> None:
        picture = self._fetch_picture()
        write_png(path, [picture[at : at + _ROW] for at in range(0, len(picture), _ROW)])

    def report(self) -> str:
        return f"{self._program.name}'s debug text:\n{self.output}"

    def _fetch_picture(self) -> bytes:
        with self._lock, contextlib.suppress(GameError):  # Once it has ended, the last one stays.
            if self._picture_is_old:
                self._picture, self._picture_is_old = base64.b64decode(self._ask("picture")), False
        return self._picture

    def _fetch_usage(self) -> None:
        with contextlib.suppress(GameError):
            self._program.usage = Usage(*map(max, self._program.usage, self._ask("usage")))

    def _ask(self, request: str, *arguments: object) -> Any:
        """Have the worker carry out a request, and do what the game asked for meanwhile."""
        host, firmware, name = self._host, self._host.firmware, self._program.name
        usb = firmware.enabled, firmware.peer_connected, host.plugged_in
        reply = self._exchange([request, usb, self._program.uptime_ms + host.uptime_ms, *arguments])
        for kind, value in reply["events"]:
            if kind == "send":
                firmware.send(message := bytes.fromhex(value))
                self._twin.note_sent(message)
            elif kind == "print":
                firmware.print(text := bytes.fromhex(value))
                self._tail = (self._tail + text)[-OUTPUT_TAIL:]
            elif kind == "enable":
                firmware.set_enabled(value)
            else:
                log.warning("%s: %s", name, value)
        if "exited" in reply:
            raise ProgramQuitError(f"{name} has quit")
        if "error" in reply:
            raise GameError("\n".join(map(printable, reply["error"].split("\n"))))
        return reply["result"]

    def _exchange(self, request: list[object]) -> Any:
        worker = self._worker
        assert worker.stdin and worker.stdout
        with self._lock:
            try:
                worker.stdin.write(json.dumps(request).encode() + b"\n")
                worker.stdin.flush()
                return json.loads(worker.stdout.readline())
            except (OSError, ValueError):
                if self._closed:
                    raise ProgramQuitError(f"{self._program.name} was switched off") from None
                worker.kill()
                problem = f"{self._program.name} crashed the emulator (status {worker.wait()})"
                raise GameError(problem) from None
            except KeyboardInterrupt:
                worker.kill()  # Or its late reply would be taken for that of the next request.
                raise
