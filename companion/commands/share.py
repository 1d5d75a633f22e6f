import re
import sys
import time
from typing import Any
from urllib.parse import quote

import click
from click.core import ParameterSource

from vgc_multiplayer import Code, Link
from vgc_multiplayer.pipe.link.gated import GatedLink

from ..terminal.ports import holds_port
from ..traffic.round_trip import RoundTripReporter
from ..traffic.runner import Runner
from .bridging import bridge_options, open_bridge
from .layouts import end_at, take_types_for
from .options import (
    RELAY,
    RELAY_VARIABLE,
    endpoint_argument,
    max_message_option,
    timeout_option,
)

_NAMES = {"A": "game", "B": "friend"}
_CLAIM_TIME = 2.0
SITE_VARIABLE = "VGC_SITE"


def _check_site(ctx: click.Context, param: click.Parameter, text: str) -> str:
    """Return the site's address. A link of an earlier game will do, so its fragment is dropped."""
    address = text.strip().partition("#")[0]
    if not address:
        return ""
    if not re.fullmatch(r"https?://[^/?\s]+.*", address, re.IGNORECASE):
        raise click.BadParameter("give the page's whole address, beginning with https://.")
    return quote(address, safe="%/:?=&@[]+,;")


@click.command("share")
@endpoint_argument
@click.option(
    "--relay",
    type=RELAY,
    default="",
    envvar=RELAY_VARIABLE,
    metavar="HOST[:PORT]",
    help=f"Where to meet.  [default: ${RELAY_VARIABLE}, or else the local network]",
)
@click.option(
    "--site",
    default="",
    envvar=SITE_VARIABLE,
    metavar="URL",
    callback=_check_site,
    help=f"Print a link to this `vgc site`, for a friend's browser.  [default: ${SITE_VARIABLE}]",
)
@max_message_option
@bridge_options
@timeout_option(None)
def command(endpoint: str, relay: str, site: str, **options: Any) -> None:
    """Offer a game to a friend, who needs only the invitation that this prints.

    The game is unchanged, and is connected once the friend's game is there. Everything between the
    two computers is encrypted. After a break the two find each other again.

    Example: vgc share usb --relay relay.example.org
    """
    source = click.get_current_context().get_parameter_source("site")
    if site and not relay and source is ParameterSource.COMMANDLINE:
        raise click.UsageError("--site needs --relay, with the relay that the site was built for.")
    if relay:
        play_with_friend(endpoint, f"share:{relay}", site=site, **options)
    else:
        play_with_friend(endpoint, "share", **options)


def play_with_friend(
    game_endpoint: str,
    friend_endpoint: str,
    *,
    max_message: int,
    timeout: float | None,
    site: str = "",
    **options: Any,
) -> None:
    """Bridge a game to a ``share`` or ``join`` endpoint, until a signal comes."""
    game, friend = GatedLink(game_endpoint, max_message=max_message), GatedLink(friend_endpoint)
    links = {"A": game, "B": friend}
    types = take_types_for(end_at(game_endpoint, game), end_at(friend_endpoint, friend), options)
    with open_bridge(links, types, names=_NAMES, **options) as session, friend:
        say = session.say
        if friend.invitation:
            _print_invitation(friend, site)
            if site:
                say("send your friend that link, to open in a browser or give to vgc join")
            else:
                say(f"tell your friend to run: vgc join {friend.invitation}")
        named = {"game": game, "friend": friend}
        runner = Runner(named, session.stop, timeout, say, connections=options["as_json"])
        round_trip = RoundTripReporter(friend, say)

        def poll(wait: float) -> None:
            runner.poll(min(wait, session.bridge.forward()))
            round_trip.update()

        with game:
            session.run(poll, ports=[game] if holds_port(game_endpoint) else [])


def _print_invitation(friend: Link, site: str) -> None:
    """Wait for the relay first: if the mailbox is taken, the link makes a new invitation."""
    give_up = time.perf_counter() + _CLAIM_TIME
    while friend.status.code is Code.CONNECTING and time.perf_counter() < give_up:
        friend.poll(0.005)
    click.echo(f"{site}#{friend.invitation}" if site else friend.invitation)
    sys.stdout.flush()
