"""What the simulator needs of a game, and a game that is a Python file."""

import inspect
import os
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vgc_multiplayer.runtime import Screen
from vgc_multiplayer.userfiles import SourceError, compile_file, run_module

from .. import sdk
from ..errors import GameError

if TYPE_CHECKING:
    from ..machine import Machine
    from .desktop.process import Program

_GAMES = Path(__file__).parent.with_name("games")
BUILT_IN = ("echo", "player", "pong")


class Game(ABC):
    """One boot of a game, as the machine drives it: a Python file, or a desktop build."""

    program: "Program | None" = None

    @property
    def busy(self) -> bool:
        """It has not taken the last messages yet, so USB must wait."""
        return False

    @property
    def lags(self) -> bool:
        """It has not heard yet that the PC is connected."""
        return False

    def init(self) -> None:  # noqa: B027
        """Called once, after loading."""

    @abstractmethod
    def update(self, time_ms: int) -> None: ...

    @abstractmethod
    def receive(self, message: bytes) -> None: ...

    def render(self, screen: Screen) -> None:
        screen.text(64, 60, "this game draws nothing", (110, 116, 134), align="centre")

    def variables(self) -> dict[str, Any]:
        raise GameError("only a Python game's variables can be read")

    def close(self) -> None:  # noqa: B027
        """The console is being switched off."""


def find_game(game: str | os.PathLike[str], folder: Path) -> str | os.PathLike[str]:
    """Return the file of that name in ``folder``, unless it is built in or exists as given."""
    if game in BUILT_IN or os.path.isfile(game) or not (folder / game).exists():
        return game
    return folder / game


class GameFile:
    def __init__(self, game: str | os.PathLike[str]) -> None:
        self.path = _GAMES / f"{game}.py" if game in BUILT_IN else Path(game)
        choices = f"give {', '.join(BUILT_IN)}, a Python file or a desktop build"
        if not self.path.exists():
            raise GameError(f"there is no game {str(game)!r}; {choices}")
        if self.path.is_dir():
            raise GameError(f"{game} is a folder; {choices}, such as the program inside it")
        try:
            self._code = compile_file(self.path)
        except SourceError as error:
            raise GameError(str(error)) from None

    def boot(self, machine: "Machine") -> Game:
        """Run the file afresh, so that no two consoles, and no two boots, share its variables."""
        names = {name: getattr(sdk, name) for name in sdk.__all__} | {"message_received": None}
        return PythonGame(vars(run_module(self._code, self.path, names)), self.path)


class PythonGame(Game):
    def __init__(self, names: dict[str, Any], path: Path) -> None:
        if not callable(names.get("update")) or not callable(names.get("init")):
            raise GameError(f"{path} is not a game: it must define init() and update(time_ms)")
        self._names = names
        self._update: Callable[..., object] = names["update"]
        self._update_takes_time = bool(inspect.signature(self._update).parameters)

    def init(self) -> None:
        self._names["init"]()

    def update(self, time_ms: int) -> None:
        self._update(time_ms) if self._update_takes_time else self._update()

    def receive(self, message: bytes) -> None:
        if callback := self._names.get("message_received"):
            callback(message)

    def render(self, screen: Screen) -> None:
        self._names.get("render", super().render)(screen)

    def variables(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in self._names.items()
            if not (name.startswith("__") or name in sdk.__all__)
        }


def describe_crash(error: BaseException) -> GameError:
    """Wrap a game's exception, with the simulator's own frames taken off its traceback."""
    if isinstance(error, GameError):
        return error
    frames = error.__traceback__
    here = os.path.dirname(__file__), os.path.dirname(os.path.dirname(__file__))
    while frames and os.path.dirname(frames.tb_frame.f_code.co_filename) in here:
        frames = frames.tb_next
    lines = traceback.format_exception(type(error), error, frames)
    return GameError("the game raised an exception:\n" + "".join(lines).rstrip())
