import sys
import time
from typing import Any

import click

from vgc_multiplayer import Code, Link
from vgc_multiplayer.link.gated import GatedLink

from ..terminal.ports import holds_port
from ..traffic.round_trip import RoundTripReporter
from ..traffic.runner import Runner
from .bridging import bridge_options, open_bridge
from .options import (
    RELAY,
    RELAY_VARIABLE,
    endpoint_argument,
    max_message_option,
    take_types,
    timeout_option,
)

_NAMES = {"A": "game", "B": "friend"}
_CLAIM_TIME = 2.0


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
@max_message_option
@bridge_options
@timeout_option(None)
def command(endpoint: str, relay: str, **options: Any) -> None:
    """Offer a game to a friend, who needs only the invitation that this prints.

    The game is unchanged, and is connected once the friend's game is there. Everything between the
    two computers is encrypted. After a break the two find each other again.

    Example: vgc share usb --relay relay.example.org
    """
    play_with_friend(endpoint, f"share:{relay}" if relay else "share", **options)


def play_with_friend(
    game_endpoint: str,
    friend_endpoint: str,
    *,
    max_message: int,
    timeout: float | None,
    **options: Any,
) -> None:
    """Bridge a game to a ``share`` or ``join`` endpoint, until a signal comes."""
    game, friend = GatedLink(game_endpoint, max_message=max_message), GatedLink(friend_endpoint)
    links, types = {"A": game, "B": friend}, take_types(options)
    with open_bridge(links, types, names=_NAMES, **options) as session, friend:
        say = session.say
        if friend.invitation:
            _print_invitation(friend)
            say(f"tell your friend to run: vgc join {friend.invitation}")
        named = {"game": game, "friend": friend}
        runner = Runner(named, session.stop, timeout, say, connections=options["as_json"])
        round_trip = RoundTripReporter(friend, say)

        def poll(wait: float) -> None:
            runner.poll(min(wait, session.bridge.forward()))
            round_trip.update()

        with game:
            session.run(poll, ports=[game] if holds_port(game_endpoint) else [])


def _print_invitation(friend: Link) -> None:
    """First give the relay a moment to say that the mailbox is taken, which changes it."""
    give_up = time.perf_counter() + _CLAIM_TIME
    while friend.status.code is Code.CONNECTING and time.perf_counter() < give_up:
        friend.poll(0.005)
    click.echo(friend.invitation)
    sys.stdout.flush()
