"""One running copy of a desktop build."""

import contextlib
import errno
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Self, get_args

from ...errors import GameError, NoScreenError, ProgramError, ProgramQuitError
from ..base import describe_not_enabled
from ..child import child_process
from ..kinds import CPP_SOURCES, with_exe
from ..saves import Folder, saves_folder
from .output import Output
from .screen import VirtualScreen, virtual_screen

ScreenKind = Literal["virtual", "real", "none"]
Arguments = Sequence[str | os.PathLike[str]]

ENABLE_PATIENCE = 3.0
"""Seconds that a program gets to enable multiplayer before the user is told that it has not."""

CAN_MOVE_SAVES = sys.platform not in ("darwin", "win32")
"""The SDK saves under ``SDL_GetPrefPath``, which only on Linux reads ``$XDG_DATA_HOME``."""


def check_options(args: Arguments, screen: str) -> None:
    if isinstance(args, str):
        raise TypeError(f"args is a list of words, such as {args.split()!r}")
    if screen not in get_args(ScreenKind):
        raise ValueError(f"screen is one of {', '.join(get_args(ScreenKind))}, not {screen!r}")


def find_executable(path: str | os.PathLike[str]) -> str:
    """Return the absolute path to start. Raises ``ProgramError`` if there is nothing to start."""
    name = os.fspath(path)
    file = with_exe(Path(name))
    if file.suffix == ".app" and os.path.isdir(file):  # What the SDK builds on macOS.
        file = file / "Contents" / "MacOS" / file.stem
    if not os.path.isfile(file) and (on_path := shutil.which(name)):
        file = Path(on_path)
    if not os.path.exists(file):
        raise ProgramError(f"there is no program {name!r}; build the game, and give its path")
    if os.path.isdir(file):
        raise ProgramError(f"{name} is a folder; give the program inside it")
    if file.suffix.lower() in CPP_SOURCES:
        raise ProgramError(f"{name} is C++ source; build it, and give the .blit or the program")
    if not os.access(file, os.X_OK):
        raise ProgramError(f"{name} is not executable; if it is a desktop build, `chmod +x` it")
    return os.path.abspath(file)


def desktop_saves(chosen: Folder | None) -> contextlib.AbstractContextManager[str | None]:
    """Like ``saves_folder``, but yields None where a desktop build's saves cannot be moved."""
    if CAN_MOVE_SAVES:
        return saves_folder(chosen)
    if chosen is None:
        return contextlib.nullcontext()
    problem = f"cannot keep saves in {os.fspath(chosen)}"
    raise ProgramError(f"{problem}: on this system a desktop build always uses its own folder")


class DesktopProcess:
    """A desktop build, which runs for as long as its ``with`` block.

    Args:
        path: the program.
        args: its own arguments.
        address: where it is told to connect. The SDK has no flag for the port (D7).
        screen: "virtual" is Xvfb, or else none; "real" is the user's own.
        saves: where it keeps its save files. By default, a folder that goes when it ends.
        forwarded: someone will keep calling ``stdout.take()``.

    Raises:
        ProgramError: it cannot be started.
    """

    process: "subprocess.Popen[bytes]"

    def __init__(
        self,
        path: str | os.PathLike[str],
        args: Arguments = (),
        *,
        address: str,
        screen: ScreenKind,
        saves: Folder | None = None,
        forwarded: bool = False,
    ) -> None:
        check_options(args, screen)
        self.name = os.fspath(path)
        self.stdout = Output(forwarded=forwarded)
        self.has_enabled = False
        """It has dialled us at least once, which is how ``enable_multiplayer()`` shows."""
        self.refused_a_caller = False
        """Some other process dialled its port, which may explain why it seems not to have."""
        words = [os.fspath(word) for word in args]
        self._command = [find_executable(path), *words, "--connect", address]
        self._screen_kind, self._saves = screen, saves
        self._screen: VirtualScreen | None = None
        self._why_no_screen = "the program is not running on a virtual screen"
        self._frozen = False
        self._cleanup = contextlib.ExitStack()

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as cleanup:
            saves = cleanup.enter_context(desktop_saves(self._saves))
            if self._screen_kind == "virtual":
                try:
                    self._screen = cleanup.enter_context(virtual_screen())
                except NoScreenError as error:
                    self._why_no_screen = str(error)
            cleanup.callback(self.stdout.finish)
            with self.stdout.streams() as (out, err):
                env = self._environment() | ({"XDG_DATA_HOME": saves} if saves else {})
                child = child_process(self._command, env=env, stdout=out, stderr=err)
                try:
                    self.process = cleanup.enter_context(child)
                except OSError as error:
                    raise ProgramError(f"cannot start {self.name}: {_cause(error)}") from None
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def on_virtual_screen(self) -> bool:
        return self._screen is not None

    @property
    def was_killed(self) -> bool:
        """Someone ended it on purpose. Windows does not tell that from a failure."""
        return self.process.poll() in (-signal.SIGTERM, -9)

    @property
    def not_enabled(self) -> str:
        """What to tell the user of a program that has not dialled."""
        stranger = " (a process that it did not start has dialled, and was turned away)"
        return describe_not_enabled(self.name) + (stranger if self.refused_a_caller else "")

    def ending(self) -> GameError | None:
        """How it ended, with its last output; or None while it runs."""
        status = self.process.poll()
        if status is None:
            return None
        self.stdout.finish()
        if status == 0 and self.has_enabled:
            return ProgramQuitError(f"{self.name} has quit")
        when = "" if self.has_enabled else " before it enabled multiplayer"
        output = f"; its last output:\n{tail}" if (tail := self.stdout.tail) else ""
        return GameError(f"{self.name} {_describe_status(status)}{when}{output}")

    def report(self) -> str:
        """Describe the process and its output, for a failed test."""
        if not hasattr(self, "process"):
            return f"{self.name} has not started"
        if (status := self.process.poll()) is not None:
            self.stdout.finish()
        state = "is running" if status is None else _describe_status(status)
        return f"{self.name} {state}; its output:\n{self.stdout.tail}"

    def hold(self, buttons: frozenset[str]) -> None:
        """Hold down these buttons, and release the others."""
        if self._screen and not buttons and self.process.poll() is not None:
            return  # The button that was down may have quit the game.
        self._require_screen().hold(buttons)

    def screenshot(self, path: str | os.PathLike[str]) -> None:
        """Write its window as a PNG."""
        self._require_screen().screenshot(path)

    def freeze(self, frozen: bool) -> None:
        """Stop its processes where they are, or let them go on."""
        if frozen == self._frozen:
            return
        import psutil

        self._frozen = frozen
        for process in self._processes():
            with contextlib.suppress(psutil.Error):
                process.suspend() if frozen else process.resume()

    def ask_to_quit(self) -> None:
        """SDL takes this signal for the closing of its window. On Windows it just ends the game."""
        import psutil

        self.freeze(False)
        for process in self._processes():
            with contextlib.suppress(psutil.Error):
                process.terminate()

    def owns(self, port: int) -> bool | None:
        """Whether the TCP connection from this local port is its own. None if we may not look."""
        import psutil

        verdict: bool | None = False
        for process in self._processes():
            try:
                if any(found.laddr.port == port for found in process.net_connections("tcp")):
                    return True
            except psutil.NoSuchProcess:
                continue
            except (psutil.Error, OSError):
                verdict = None
        return verdict

    def _processes(self) -> list[Any]:
        """The program and its descendants, since it may be a script that launches the game."""
        import psutil

        with contextlib.suppress(psutil.Error):
            if self.process.poll() is None:
                root = psutil.Process(self.process.pid)
                return [root, *root.children(recursive=True)]
        return []

    def _require_screen(self) -> VirtualScreen:
        if self._screen is None:
            raise NoScreenError(self._why_no_screen)
        if ending := self.ending():
            raise ending
        return self._screen

    def _environment(self) -> dict[str, str]:
        if self._screen_kind == "real":
            return dict(os.environ)
        # D7: the SDK wants OpenGL, which SDL's dummy video driver lacks.
        video = {"SDL_VIDEODRIVER": "offscreen"}
        if self._screen:
            video = {"SDL_VIDEODRIVER": "x11", "DISPLAY": self._screen.display}
        return os.environ | video | {"SDL_AUDIODRIVER": "dummy"}


def _cause(error: OSError) -> str:
    if error.errno == errno.ENOEXEC:
        return "it is not a program for this computer; give the desktop build"
    if error.errno == errno.ENOENT:
        return "the interpreter or loader that it names is missing"
    return error.strerror or str(error)


def _describe_status(status: int) -> str:
    if status < 0:
        return f"crashed ({signal.strsignal(-status) or 'unknown signal'}, signal {-status})"
    if status >= 0xC0000000:  # Windows' exception codes.
        return f"crashed (exception {status:#x})"
    return f"exited with status {status}"
