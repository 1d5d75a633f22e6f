from math import inf
from typing import Any

import click

from firmware_sim.pair import Pair
from firmware_sim.programs.desktop.process import ScreenKind

from ..gui.windows import has_display, has_windows
from ..traffic.pair import PairWatch
from .bridging import bridge_options, open_bridge
from .layouts import End, take_types_for
from .options import SECONDS, UserPath, max_message_option
from .sim import game_errors, report_finding, report_usage, saves_option, seed_option

_HEADLESS_TIMEOUT = 10.0


class _Command(click.Command):
    """Keeps what follows ``--`` for the programs, where click would take it for OTHER."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:split])
        ctx.params["args"] = args[split + 1 :]
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- ARGS]"]


@click.command("pair", cls=_Command)
@click.argument("program", type=UserPath())
@click.argument("other", type=UserPath(), required=False)
@click.option("--headless", is_flag=True, help="Open no game windows.")
@click.option("--seconds", type=SECONDS, metavar="N", help="Stop after they have played this long.")
@saves_option
@seed_option
@max_message_option
@bridge_options
@click.option(
    "--timeout",
    type=SECONDS,
    metavar="SECONDS",
    help="How long they may take to link.  [default: for ever; 10 if headless or with --seconds]",
)
def command(
    program: str,
    other: str | None,
    args: list[str],
    headless: bool,
    seconds: float | None,
    saves: str | None,
    seed: int | None,
    max_message: int,
    timeout: float | None,
    **options: Any,
) -> None:
    """Start two builds of a game, and watch them play each other.

    Each is a desktop build, which is given ARGS; a .blit, which runs on a simulated console; or a
    web build's .html, which is opened in your browser.
    PROGRAM is A, and OTHER is B: by default a second copy. When either ends, or this command
    does, both stop. The status is 1 if one crashed, if they never linked, or if their vgc::Match
    had a desync. Its buttons are printed only with --show, --filter or --json. Their files go in
    A and B under --saves.

    Example: vgc pair snake.blit build/snake.elf --types src/net.hpp
    """
    headless = headless or not has_display()
    if timeout is None:
        timeout = _HEADLESS_TIMEOUT if headless or seconds is not None else inf
    options["routine"] = bool(options["show"] or options["filter"] or options["as_json"])
    options["show"] |= not options["gui"]
    with game_errors():
        screen: ScreenKind = "none" if headless else "real"
        try:
            pair = Pair(
                program,
                other or program,
                args,
                screen=screen,
                saves=saves,
                seed=seed,
                max_message=max_message,
                forwarded=True,
            )
        except ValueError as error:
            raise click.UsageError(f"{error}.") from None
        a, b = (End([player.layout]) for player in pair.players.values())
        types = take_types_for(a, b, options)
        for console in pair.consoles.values():
            console.finding_recorded = report_finding
        shown = pair.consoles if pair.consoles and not headless and has_windows() else None
        try:
            # The programs start first, so that a refusal leaves no empty recording behind.
            with (
                pair,
                open_bridge(pair.links, types, **options) as session,
                pair.links["A"],
                pair.links["B"],
            ):
                watch = PairWatch(pair, session.bridge, session.tap, session.say, timeout, seconds)
                # Windows stay open after a desync, so that the two pictures can be compared.
                if headless and not session.gui:
                    session.desyncs.on_desync = lambda desync: session.stop.request()
                session.run(watch.poll, done=lambda: watch.ended, consoles=shown)
            if session.desyncs.problem:
                raise click.ClickException(session.desyncs.problem)
        finally:
            for side, console in pair.consoles.items():
                report_usage(console, f"{side}: ")
