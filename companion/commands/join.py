from typing import Any

import click

from ..terminal.invitation import ask_for_invitation, split_invitation_and_endpoint
from . import completion
from .bridging import bridge_options
from .options import baud_option, max_message_option, timeout_option
from .share import play_with_friend


def _take_words(ctx: click.Context, param: click.Parameter, words: tuple[str, ...]) -> None:
    try:
        ctx.params["invitation"], ctx.params["endpoint"] = split_invitation_and_endpoint(words)
    except ValueError as error:
        raise click.UsageError(f"{str(error).rstrip('.')}.") from None


def _complete(ctx: click.Context, param: click.Parameter, incomplete: str) -> Any:
    return completion.endpoints(incomplete) if ctx.params.get("invitation") else []


@click.command("join")
@click.argument(
    "words",
    nargs=-1,
    metavar="[INVITATION] [ENDPOINT]",
    callback=_take_words,
    expose_value=False,
    shell_complete=_complete,
)
@baud_option("endpoint")
@max_message_option
@bridge_options
@timeout_option(None)
def command(invitation: str | None, endpoint: str, **options: Any) -> None:
    """Connect your game to a friend's, with the invitation that their `vgc share` printed.

    With no INVITATION it asks for one, and you can paste your friend's whole message. The
    ENDPOINT is your game: usb (the default) for a console, or auto for a desktop build. The status
    is 1 if the code is wrong.

    Example: vgc join 481516-234200@relay.example.org auto
    """
    play_with_friend(endpoint, f"join:{invitation or ask_for_invitation()}", **options)
