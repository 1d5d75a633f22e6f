import json
import os
from typing import Any

import click

from vgc_multiplayer.client.client import check_can_share
from vgc_multiplayer.games import SAMPLES
from vgc_multiplayer.netcode import Rules
from vgc_multiplayer.runtime import NoDisplayError, run
from vgc_multiplayer.runtime.gamefile import load_game
from vgc_multiplayer.runtime.shell.match import MatchScene, Options
from vgc_multiplayer.runtime.shell.menus import TitleScene
from vgc_multiplayer.text import printable
from vgc_multiplayer.transports.endpoint import DEFAULT_PORT, endpoint_to_dial, endpoint_to_listen
from vgc_multiplayer.userfiles import SourceError

from ..terminal.output import say
from ..terminal.signals import stop_on_signals
from ..traffic.warnings import warnings_to
from .options import ENDPOINT, GAME, RELAY, RELAY_VARIABLE, SECONDS, timeout_option

_MAX_NAME = 50


@click.command("play")
@click.argument("game", type=GAME)
@click.option(
    "--listen", is_flag=False, flag_value=str(DEFAULT_PORT), metavar="[PORT]", help="Host a match."
)
@click.option("--connect", metavar="[tls:]HOST[:PORT]", help="Join a host or a server.")
@click.option("--serial", is_flag=False, flag_value="", metavar="[WHICH]", help="Play a console.")
@click.option(
    "--share",
    type=RELAY,
    is_flag=False,
    flag_value="",
    metavar="[RELAY]",
    help=f"Invite a friend.  [default: ${RELAY_VARIABLE}, or else the local network]",
)
@click.option("--join", metavar="INVITATION", help="Play the friend who invited you.")
@click.option("--room", default="", metavar="NAME", help="A private room, on a server or a host.")
@click.option("--name", default="", metavar="NAME", help="What the others see you as.")
@click.option("--no-udp", is_flag=True, help="On a server, keep to the pipe.")
@click.option("--headless", is_flag=True, help="Open no window.")
@click.option("--bot", is_flag=True, help="Play by itself.")
@click.option("--seconds", type=SECONDS, metavar="N", help="Stop after this long.")
@click.option("--json", "as_json", is_flag=True, help="End with a line of figures.")
@timeout_option(None)
def command(
    game: str,
    listen: str | None,
    connect: str | None,
    serial: str | None,
    share: str | None,
    join: str | None,
    no_udp: bool,
    headless: bool,
    seconds: float | None,
    as_json: bool,
    **chosen: Any,
) -> None:
    """Play pong, pongbreak, maze, arena, or the game in a Python file.

    With no role it opens the menu; with --bot or --headless it finds a copy on this computer.

    Example: vgc play pong --connect localhost
    """
    chosen["relay"] = share or os.environ.get(RELAY_VARIABLE, "").strip()
    roles = {"listen": listen, "connect": connect, "usb": serial, "join": join}
    roles["share"] = None if share is None else chosen["relay"]
    given = [
        f"{kind}:{value}" if value else kind for kind, value in roles.items() if value is not None
    ]
    if len(given) == 1 and (connect or listen):
        given = [endpoint_to_dial(connect) if connect else endpoint_to_listen(str(listen))]
    if len(given) > 1:
        raise click.UsageError(
            "give only one of --listen, --connect, --serial, --share and --join."
        )
    if max(len(chosen["name"]), len(chosen["room"])) > _MAX_NAME:
        raise click.UsageError(f"--name and --room hold at most {_MAX_NAME} characters.")
    unattended = headless or chosen["bot"]
    if unattended and not given:
        given = [os.environ.get("VGC_ENDPOINT") or "auto"]
    endpoint = ENDPOINT.convert(given[0], None, None) if given else None

    try:
        with stop_on_signals() as stop, warnings_to(say):
            options = Options(
                load_game(game, SAMPLES), udp=not no_udp, unattended=unattended, **chosen
            )
            options.should_stop, options.narrate, options.invite = lambda: stop, say, click.echo
            if share is not None:
                _check_can_share(options.game.rules)
            scene = MatchScene(options, endpoint, None) if endpoint else TitleScene(options)
            run(scene, title=options.game.rules.name, headless=headless, seconds=seconds)
    except SourceError as error:
        raise click.ClickException(printable(str(error))) from None
    except NoDisplayError as error:
        raise click.ClickException(f"{error}. To play without one, add --headless --bot.") from None
    if as_json:
        click.echo(json.dumps(_report(options)))
    if options.failure and (unattended or options.timeout is not None):
        what = "the game ended" if options.last else "no game was played"
        raise click.ClickException(f"{what}: {printable(options.failure)}.")


def _check_can_share(rules: Rules[Any, Any]) -> None:
    try:
        check_can_share(rules)
    except ValueError as error:
        raise click.UsageError(f"{printable(str(error))}.") from None


def _report(options: Options) -> dict[str, object]:
    report: dict[str, object] = {"snapshots": 0, "players": options.players, "latency_ms_p50": None}
    if session := options.last:
        figures = session.figures
        report |= {
            "snapshots": options.earlier_snapshots + figures.snapshots,
            "latency_ms_p50": _milliseconds(figures.latency),
            "host": session.is_host,
            "round_trip_ms": _milliseconds(figures.round_trip),
            "jitter_ms": _milliseconds(figures.jitter),
            "corrections": figures.corrections,
            "refused": figures.refused,
            "bytes_in_per_s": figures.bytes_in,
            "bytes_out_per_s": figures.bytes_out,
            "udp": figures.udp,
        }
    return report


def _milliseconds(seconds: float | None) -> float | None:
    return None if seconds is None else round(1000 * seconds, 2)
