import time
from math import inf
from typing import Any

import click

from firmware_sim.pair import Pair
from firmware_sim.programs.desktop.process import ScreenKind

from ..gui.windows import has_display
from ..traffic.pair import PairWatch
from .bridging import bridge_options, open_bridge
from .options import SECONDS, UserPath, take_types
from .sim import game_errors, saves_option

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
@click.option("--convert", is_flag=True, help="Rewrite structs to the receiver's layout.")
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
    timeout: float | None,
    **options: Any,
) -> None:
    """Start two desktop builds of a game, and watch them play each other.

    PROGRAM is A, and OTHER is B: by default a second copy. Both get ARGS. When either ends, or
    this command does, both stop. The status is 1 if one crashed, or if they never linked.
    Their save files go in A and B under --saves.

    Example: vgc pair build/game --types src/net.hpp
    """
    headless = headless or not has_display()
    if timeout is None:
        timeout = _HEADLESS_TIMEOUT if headless or seconds is not None else inf
    options["show"] |= not options["gui"]
    with game_errors():
        screen: ScreenKind = "none" if headless else "real"
        pair = Pair(program, other or program, args, screen=screen, saves=saves, forwarded=True)
        types = take_types(options)
        # The port is taken first, so that a refusal leaves no empty recording behind.
        with pair.listening(), open_bridge(pair.links, types, **options) as session, pair:
            watch = PairWatch(pair, session.bridge, session.tap, session.say, timeout)

            def done() -> bool:
                played = time.perf_counter() - watch.linked_at
                return watch.ended or (seconds is not None and played >= seconds)

            session.run(watch.poll, done=done)
