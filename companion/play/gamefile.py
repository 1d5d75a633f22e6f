"""A game's file: its rules, and the functions that draw and control it."""

import random
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from vgc_multiplayer.netcode import Rules
from vgc_multiplayer.runtime.screen import Screen
from vgc_multiplayer.userfiles import SourceError, compile_file, run_module

from .helpers import HelperModules

Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class GameFile:
    """What a game's file defines, with defaults for the optional functions."""

    rules: Rules[Any, Any]
    draw: Callable[[Screen, Any, int], None]
    control: Callable[[frozenset[str]], Any]
    bot: Callable[[Any, int], Any]
    locate: Callable[[Any, int, Any], Box | None]
    press: Callable[[str, Any, int], Any] = lambda button, state, me: None
    bot_command: Callable[[Any, int], Any] = lambda state, player: None
    announce: Callable[[Any, dict[int, str]], str | None] = lambda event, names: None


def load_rules(game: str, samples: Mapping[str, str]) -> Rules[Any, Any]:
    """Like ``load_game``, but require only ``RULES``, which is all that a server needs.

    Each game that is loaded in this way goes on importing its own helpers, whichever came last.
    """
    rules: Rules[Any, Any] = load_globals(game, samples)["RULES"]
    return rules if game in samples else HelperModules.beside(Path(game)).bind(rules)


def load_game(game: str, samples: Mapping[str, str]) -> GameFile:
    """Load a game to play.

    Args:
        game: A sample's name, or the path of a Python file.
        samples: The module of each sample, by name.

    Raises:
        SourceError: The file is missing, fails to run, or lacks ``RULES``, ``draw`` or ``control``.
    """
    names = load_globals(game, samples)
    if missing := [name for name in ("draw", "control") if not callable(names.get(name))]:
        raise SourceError(f"{game} does not define {missing[0]}(); see docs/guide/tutorial.md")
    bot = names.get("bot") or _random_bot(names["control"])
    rules, locate = names["RULES"], names.get("locate", _at_x_y)
    # A game with no commands or events may use these names for something else.
    hooks = {"press": rules.commands, "bot_command": rules.commands, "announce": rules.events}
    given = {name: names[name] for name in hooks if hooks[name] and callable(names.get(name))}
    return GameFile(rules, names["draw"], names["control"], bot, locate, **given)


def load_globals(game: str, samples: Mapping[str, str]) -> dict[str, Any]:
    """The globals of a game, among which is ``RULES``. Raises ``SourceError``."""
    if game in samples:
        return vars(import_module(samples[game]))
    path = Path(game)
    if not path.exists():
        raise SourceError(f"there is no game {game!r}; give {', '.join(samples)} or a Python file")
    code = compile_file(path)
    HelperModules.beside(path).enter()
    try:
        names = vars(run_module(code, path))
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        cause = f"{type(error).__name__}: {error}"
        if isinstance(error, SystemExit):
            cause = f"it called sys.exit({', '.join(map(repr, error.args))}) while it was loading"
        raise SourceError(f"{game}, line {lines[-1]}: {cause}") from None
    if not isinstance(names.get("RULES"), Rules):
        raise SourceError(f"{game} does not define RULES = Rules(...); see docs/guide/tutorial.md")
    return names


def _random_bot(control: Callable[[frozenset[str]], Any]) -> Callable[[Any, int], Any]:
    """The bot of a game that has none: it holds random buttons for a moment each."""
    held: dict[int, frozenset[str]] = {}

    def bot(state: Any, player: int) -> Any:
        if player not in held or random.random() < 0.05:
            held[player] = frozenset(random.sample(["left", "right", "up", "down", "a"], 2))
        return control(held[player])

    return bot


def _at_x_y(view: Any, me: int, avatar: Any) -> Box | None:
    """The default ``locate``: a small box around an avatar that has ``x`` and ``y``."""
    placed = hasattr(avatar, "x") and hasattr(avatar, "y")
    return (avatar.x - 4, avatar.y - 4, 8, 8) if placed else None
