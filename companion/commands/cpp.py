from pathlib import Path

import click

from vgc_multiplayer.games import SAMPLES
from vgc_multiplayer.text import printable
from vgc_multiplayer.userfiles import SourceError

from ..generate.model import GenerateError
from ..generate.project import write_project
from ..play.gamefile import load_globals
from .options import GAME, UserPath

_FOLDER = UserPath(click.Path(file_okay=False, path_type=Path), wildcards=False)


@click.command("cpp")
@click.argument("game", type=GAME)
@click.argument("folder", type=_FOLDER, metavar="DIR")
def command(game: str, folder: Path) -> None:
    """Write the C++ with which a console plays a sample, or the game in a Python file.

    DIR gets vgc_guest.hpp, a header of the game's types and constants, and a main.cpp to start
    from. Run it again when the rules change: it replaces the headers, and never main.cpp.

    Example: vgc cpp coins.py src/
    """
    try:
        variables = load_globals(game, SAMPLES)
        outcomes = write_project(variables["RULES"], variables, folder)
    except (SourceError, GenerateError) as error:
        raise click.ClickException("\n".join(map(printable, str(error).split("\n")))) from None
    for path, outcome in outcomes.items():
        click.echo(f"{outcome:9} {printable(str(path))}")
