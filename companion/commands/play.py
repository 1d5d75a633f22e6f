import json
import os
from typing import Any

import click

from vgc_multiplayer.client.client import check_can_share
from vgc_multiplayer.games import SAMPLES
from vgc_multiplayer.netcode import Rules
from vgc_multiplayer.pipe.transports.endpoint import (
    DEFAULT_PORT,
    endpoint_to_dial,
    endpoint_to_listen,
)
from vgc_multiplayer.runtime import NoDisplayError, Scene, run
from vgc_multiplayer.text import printable
from vgc_multiplayer.userfiles import SourceError

from ..play.gamefile import load_game
from ..play.match import MatchScene, PlayOptions
from ..play.menus import GamesScene, TitleScene
from ..terminal.output import say
from ..terminal.signals import stop_on_signals
from ..traffic.warnings import warnings_to
from .options import ENDPOINT, GAME, RELAY, RELAY_VARIABLE, SECONDS, timeout_option

_MAX_NAME = 50
_NAME_A_GAME = f"name a game: {', '.join(SAMPLES)} or a Python file, as in `vgc play pong`."


@click.command("play")
@click.argument("game", type=GAME, required=False)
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
    game: str | None,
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

    With no GAME it offers the samples. With no role it opens the game's menu, or with --bot or
    --headless finds a copy on this computer.

    Example: vgc play pong --connect localhost
    """
    chosen["relay"] = share or os.environ.get(RELAY_VARIABLE, "").strip()
    relay = None if share is None else chosen["relay"]
    endpoint = _endpoint_of_role(listen=listen, connect=connect, usb=serial, share=relay, join=join)
    if max(len(chosen["name"]), len(chosen["room"])) > _MAX_NAME:
        raise click.UsageError(f"--name and --room hold at most {_MAX_NAME} characters.")
    unattended = headless or chosen["bot"]
    if unattended and not game:
        raise click.UsageError(_NAME_A_GAME)
    if unattended and not endpoint:
        endpoint = ENDPOINT.convert(os.environ.get("VGC_ENDPOINT") or "auto", None, None)
    options: PlayOptions | None = None

    def first_scene(name: str) -> Scene:
        nonlocal options
        options = PlayOptions(
            load_game(name, SAMPLES), udp=not no_udp, unattended=unattended, **chosen
        )
        options.should_stop, options.narrate, options.invite = lambda: stop, say, click.echo
        if share is not None:
            _check_can_share(options.game.rules)
        return MatchScene(options, endpoint, None) if endpoint else TitleScene(options)

    try:
        with stop_on_signals() as stop, warnings_to(say):
            scene = first_scene(game) if game else GamesScene(SAMPLES, first_scene, lambda: stop)
            title = options.game.rules.name if options else "vgc play"
            run(scene, title=title, headless=headless, seconds=seconds)
    except SourceError as error:
        raise click.ClickException(printable(str(error))) from None
    except NoDisplayError as error:
        advice = "add --headless --bot." if game else f"add --headless --bot, and {_NAME_A_GAME}"
        raise click.ClickException(f"{error}. To play without one, {advice}") from None
    if not options:
        return
    if as_json:
        click.echo(json.dumps(_report(options)))
    if options.failure and (unattended or options.timeout is not None):
        what = "the game ended" if options.last_session else "no game was played"
        raise click.ClickException(f"{what}: {printable(options.failure)}.")


def _endpoint_of_role(**roles: str | None) -> str | None:
    """``roles`` has each flag's value, or None if it was not given, by its kind of endpoint."""
    given = [(kind, value) for kind, value in roles.items() if value is not None]
    if len(given) > 1:
        raise click.UsageError(
            "give only one of --listen, --connect, --serial, --share and --join."
        )
    if not given:
        return None
    kind, value = given[0]
    endpoint = f"{kind}:{value}" if value else kind
    if value and kind in ("connect", "listen"):
        endpoint = endpoint_to_dial(value) if kind == "connect" else endpoint_to_listen(value)
    return ENDPOINT.convert(endpoint, None, None)


def _check_can_share(rules: Rules[Any, Any]) -> None:
    try:
        check_can_share(rules)
    except ValueError as error:
        raise click.UsageError(f"{printable(str(error))}.") from None


def _report(options: PlayOptions) -> dict[str, object]:
    report: dict[str, object] = {"snapshots": 0, "players": options.players, "latency_ms_p50": None}
    if session := options.last_session:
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
            "udp": options.mostly_udp,
        }
    return report


def _milliseconds(seconds: float | None) -> float | None:
    return None if seconds is None else round(1000 * seconds, 2)
