import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from firmware_sim import Console, Finding, GameError
from firmware_sim.errors import ProgramQuitError
from firmware_sim.programs.kinds import BUILT_IN, Kind, kind_of
from vgc_multiplayer.text import printable

from ..gui.windows import has_display, has_windows, run_consoles
from ..terminal.faults import KEYS, FaultKeys
from ..terminal.keys import terminal_keys
from ..terminal.output import say, styled
from ..terminal.signals import stop_on_signals
from ..traffic.runner import Stop
from .options import UserPath, compiler_options, take_types

_KEY_CHECK = 0.05

saves_option = click.option(
    "--saves",
    type=UserPath(wildcards=False),
    metavar="DIR",
    help="Where a .blit, or on Linux a desktop build, keeps its files.  [default: a temporary one]",
)
seed_option = click.option(
    "--seed", type=int, metavar="N", help="What a .blit's blit::random() starts from."
)


@click.command("sim")
@click.argument("game", type=UserPath(names=BUILT_IN), default="echo")
@click.argument("args", nargs=-1, metavar="[-- ARGS]")
@click.option(
    "--types",
    type=UserPath(click.Path(path_type=Path)),
    metavar="HEADER",
    help="A desktop build's message types, so that the PC sees the console's layouts.",
)
@compiler_options
@saves_option
@seed_option
@click.option("--link", metavar="PATH", help="Keep a symbolic link to the port, across replugs.")
@click.option("--headless", is_flag=True, help="Open no window.")
@click.option("--socket", is_flag=True, help="Serve on a loopback socket:// port, not a pty.")
@click.option(
    "--heap",
    type=click.IntRange(min=0),
    metavar="BYTES",
    help="The largest message that it can hold.  [default: the real board's, 3688 at most]",
)
@click.option("--lenient", is_flag=True, help="Lift the split-length stall and the heap limit.")
@click.option("--paced", is_flag=True, help="Take one USB packet per tick, like a real main loop.")
@click.option("--sandbox", is_flag=True, help="Act like the sandbox: drop messages over 512 bytes.")
def command(game: str, link: str | None, headless: bool, **options: Any) -> None:
    """Run a simulated console. The first line on stdout is its port.

    GAME is echo (the default), player, pong, a Python file, a .blit, or a desktop build of a C++
    game, which is given ARGS. Whatever the PC does that would hurt a real console is reported on
    stderr. Keys cause faults, in the terminal or the console's window.

    Example: vgc sim player --link /tmp/vgc
    """
    headless = headless or not has_display()
    options["layout"] = None
    types = take_types(options)
    options |= {"types": types and types.catalogue, "screen": "none" if headless else "real"}
    has_own_window = kind_of(game) is Kind.DESKTOP
    with stop_on_signals() as stop, running_console(game, link=link, **options) as console:
        click.echo(console.port)
        say(f"running {game}; try: vgc monitor {os.path.abspath(link) if link else console.port}")
        if headless or has_own_window or not has_windows():
            _run_in_terminal(console, stop)
        else:
            run_consoles({"": console}, lambda: stop or console.error)


@contextmanager
def running_console(game: str, **options: Any) -> Iterator[Console]:
    """Run a console that prints its findings. A crash of its game fails the command."""
    with game_errors():
        try:
            console = Console(game, **options)
            console.finding_recorded = report_finding
            console.start()
        except ValueError as error:
            raise click.UsageError(f"{error}.") from None
        except GameError:
            raise
        except OSError as error:
            raise click.ClickException(f"{error}.") from None
        try:
            yield console
        finally:
            console.stop()
            report_usage(console)
        if isinstance(console.error, ProgramQuitError):
            say(str(console.error))
        elif console.error:
            raise console.error


@contextmanager
def game_errors() -> Iterator[None]:
    """Turn a ``GameError`` into the command's failure."""
    try:
        yield
    except GameError as error:  # Its text can quote a peer's message, so it is escaped.
        raise click.ClickException("\n".join(map(printable, str(error).split("\n")))) from None


def report_finding(finding: Finding) -> None:
    label = styled(f"finding [{finding.kind}]", sys.stderr, fg="yellow")
    click.echo(f"{label} {finding.cause}\n  fix: {finding.fix}", err=True)


def report_usage(console: Console, label: str = "") -> None:
    if usage := console.usage:
        say(f"{label}peak memory: {usage.heap:,} bytes of heap, {usage.stack:,} bytes of stack")


def _run_in_terminal(console: Console, stop: Stop) -> None:
    faults = FaultKeys(console)
    with terminal_keys() as read_keys:
        if read_keys:
            for key, meaning in (KEYS | {"q": "quit"}).items():
                say(f"  {key}  {meaning}")
        while not stop and not console.error:
            time.sleep(_KEY_CHECK)
            for key in read_keys().lower() if read_keys else "":
                if key == "q":
                    stop.request()
                elif happened := faults.press(key):
                    say(happened)
