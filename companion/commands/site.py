from pathlib import Path

import click

from vgc_multiplayer.pipe.transports.endpoint import parse_relay
from vgc_multiplayer.pipe.transports.web.pages import find_page
from vgc_multiplayer.text import printable

from ..site import SiteError
from ..site.bundle import build_bundle
from ..site.folder import write_site
from ..site.game import read_game
from ..site.page import relay_address, site_files
from .options import RELAY_VARIABLE, UserPath, max_message_option

_FOLDER = UserPath(click.Path(file_okay=False, path_type=Path), wildcards=False)


def _check_game(ctx: click.Context, param: click.Parameter, path: str | None) -> Path | None:
    try:
        return None if path is None else find_page(path)
    except ValueError as error:
        raise click.BadParameter(f"{error}.") from None


def _check_relay(ctx: click.Context, param: click.Parameter, text: str) -> str:
    try:
        return relay_address(parse_relay(text.strip()))
    except (ValueError, SiteError) as error:
        problem = "give HOST or HOST:PORT, and no URL" if "://" in text else error
        raise click.BadParameter(f"{problem}.") from None


@click.command("site")
@click.argument("folder", type=_FOLDER, metavar="DIR")
@click.option(
    "--relay",
    required=True,
    envvar=RELAY_VARIABLE,
    callback=_check_relay,
    metavar="HOST[:PORT]",
    help=f"Where the site's players meet.  [default: ${RELAY_VARIABLE}]",
)
@click.option(
    "--game",
    type=UserPath(),
    callback=_check_game,
    metavar="PAGE.html",
    help="A web build, to play in the page.",
)
@click.option("--name", default="", help="The page's heading.  [default: the game's title]")
@max_message_option
def command(folder: Path, relay: str, game: Path | None, name: str, max_message: int) -> None:
    """Write a static site, at which a player invites a friend with a link.

    Each plays in the page, or on a console plugged into their computer. With no --game the site is
    for consoles only, and serves any game. Publish DIR on any host. It needs Node.js to build.

    Example: vgc site public --relay relay.example.org --game build/game.html
    """
    try:
        web_build = read_game(game) if game else None
        files = site_files(build_bundle(), relay, web_build, name.strip(), max_message)
        write_site(folder, files)
    except SiteError as error:
        raise click.ClickException("\n".join(map(printable, str(error).split("\n")))) from None
    for path in sorted(files):
        click.echo(printable(str(folder / path)))
