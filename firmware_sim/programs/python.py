"""A Python file as the simulated console's game."""

import inspect
import os
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from vgc_multiplayer.runtime import Screen
from vgc_multiplayer.userfiles import SourceError, compile_file, run_module

from .. import sdk
from ..errors import GameError
from .base import Game, Host, Program
from .kinds import BUILT_IN

_PACKAGE = Path(__file__).parent.parent


class PythonProgram(Program):
    def __init__(self, game: str | os.PathLike[str]) -> None:
        self._path = _PACKAGE / "games" / f"{game}.py" if game in BUILT_IN else Path(game)
        choices = f"give {', '.join(BUILT_IN)}, a Python file, a .blit or a desktop build"
        if not self._path.exists():
            raise GameError(f"there is no game {str(game)!r}; {choices}")
        if self._path.is_dir():
            raise GameError(f"{game} is a folder; {choices}, such as the program inside it")
        try:
            self._code = compile_file(self._path)
        except SourceError as error:
            raise GameError(str(error)) from None

    def launch(self, host: Host, saves: str | None) -> Game:
        """Run the file afresh, so that no two launches share its variables."""
        names = {name: getattr(sdk, name) for name in sdk.__all__} | {"message_received": None}
        return PythonGame(vars(run_module(self._code, self._path, names)), self._path)


class PythonGame(Game):
    def __init__(self, names: dict[str, Any], path: Path) -> None:
        if not callable(names.get("update")) or not callable(names.get("init")):
            raise GameError(f"{path} is not a game: it must define init() and update(time_ms)")
        self._names = names
        self._update: Callable[..., object] = names["update"]
        self._update_takes_time = bool(inspect.signature(self._update).parameters)
        self._time_ms = 0

    def init(self) -> None:
        self._names["init"]()

    def update(self, *, late: bool) -> None:
        self._time_ms += 10
        self._update(self._time_ms) if self._update_takes_time else self._update()

    def receive(self, message: bytes) -> None:
        if callback := self._names.get("message_received"):
            callback(message)

    def quit(self) -> None:
        if callback := self._names.get("on_quit"):
            callback()

    def render(self) -> Screen:
        if not (draw := self._names.get("render")):
            return super().render()
        screen = Screen()
        draw(screen)
        return screen

    def variables(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in self._names.items()
            if not (name.startswith("__") or name in sdk.__all__)
        }


def describe_exception(error: BaseException) -> GameError:
    """Wrap a game's exception, with the simulator's own frames taken off its traceback."""
    if isinstance(error, GameError):
        return error
    frames = error.__traceback__
    ours = _PACKAGE, _PACKAGE / "programs"
    while frames and Path(frames.tb_frame.f_code.co_filename).parent in ours:
        frames = frames.tb_next
    lines = traceback.format_exception(type(error), error, frames)
    return GameError("the game raised an exception:\n" + "".join(lines).rstrip())
