"""Each game imports the modules beside its own file."""

import sys

import pytest

from companion.play.gamefile import load_rules
from companion.play.helpers import HelperModules
from vgc_multiplayer.userfiles import SourceError

GAME = """
import dataclasses, importlib, os, pickle, sys
from vgc_multiplayer.games import maze
{top}
def step(state):
    {inside}
RULES = dataclasses.replace(maze.RULES, step=step)
"""
FILES = ["common.py", "pack/__init__.py", "pack/part.py", "bare/part.py", "lib/deep.py"]
ADD = "sys.path.insert(0, os.path.join(os.path.dirname(__file__), {!r}))"


@pytest.fixture
def game(tmp_path, monkeypatch):
    """Write a game with helpers that know their folder, and load it."""
    monkeypatch.setattr(HelperModules, "current", None)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def game(folder, top, inside, file="game.py"):
        for name in FILES:
            path = tmp_path / folder / name
            path.parent.mkdir(exist_ok=True, parents=True)
            path.write_text(f"NAME = {folder!r}\nclass Thing: name = NAME\n")
        (tmp_path / folder / "lazy.py").write_text("def name(): import common; return common.NAME")
        (tmp_path / folder / "colorsys.py").write_text("raise RuntimeError")
        (tmp_path / folder / file).write_text(GAME.format(top=top, inside=inside))
        return load_rules(str(tmp_path / folder / file), {})

    yield game
    HelperModules.current.leave()


@pytest.mark.parametrize(
    ("top", "inside"),
    [
        ("import common", "return common.NAME"),
        ("", "import common; return common.NAME"),
        ("import common", "import common as again; return again is common and common.NAME"),
        ("from pack import part", "return part.NAME"),
        ("import pack", "import pack.part; return pack.part.NAME"),
        ("", "from bare.part import NAME; return NAME"),
        ("import lazy", "return lazy.name()"),
        ("", "return importlib.import_module('common').NAME"),
        ("import common", "return pickle.loads(pickle.dumps(common.Thing())).name"),
        (ADD.format("") + "; import common", "return common.NAME"),
        (ADD.format("lib"), "import deep; return deep.NAME"),
        ("import colorsys, common", "return colorsys.rgb_to_hsv and common.NAME"),
    ],
)
@pytest.mark.parametrize("first_is_on_the_path", [False, True])
def test_games_of_one_file_name_get_their_own(game, tmp_path, top, inside, first_is_on_the_path):
    if first_is_on_the_path:
        sys.path.append(str(tmp_path / "a"))
    games = {folder: game(folder, top, inside) for folder in ("a", "b", "c")}
    for folder in "abcbaac":
        assert games[folder].step(None) == folder


def test_games_in_one_folder_share_theirs(game):
    first = game("a", "import common", "return common")
    game("b", "import common", "return common")
    assert game("a", "", "import common; return common", "other.py").step(0) is first.step(0)


def test_a_game_cannot_reach_anothers_by_accident(game, tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "only_a.py").touch()
    game("a", "import only_a", "pass")
    with pytest.raises(SourceError, match="No module named 'only_a'"):
        game("b", "import only_a", "pass")


@pytest.mark.parametrize(
    ("top", "words"),
    [("sys.exit(3)", r"it called sys.exit\(3\)"), ("raise GeneratorExit", "GeneratorExit")],
)
def test_exiting_while_it_loads_is_an_error_with_a_line(game, top, words):
    with pytest.raises(SourceError, match=f"game.py, line 4: {words}"):
        game("a", top, "pass")
