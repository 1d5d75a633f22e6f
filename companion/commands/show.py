import io
import sys

import click

from ..capture import CaptureError, Record, read_capture
from ..formatting import Formatter, wants_colour
from ..running import say
from ..watching import display_options

_MOST_DAMAGE = 20


@click.command("show")
@click.argument("file", type=click.File("rb"))
@display_options
def command(file: io.BufferedReader, as_json: bool, full: bool) -> None:
    """Print a capture. FILE may be - for stdin.

    A damaged line is reported and skipped, and makes the status 1.

    Example: vgc show level2.jsonl
    """
    damaged = 0

    def on_damage(error: CaptureError) -> None:
        nonlocal damaged
        damaged += 1
        if damaged <= _MOST_DAMAGE:
            sys.stdout.flush()
            say(str(error))

    describe = Record.to_json if as_json else Formatter(colour=wants_colour(sys.stdout), full=full)
    for record in read_capture(file, file.name, on_damage):
        sys.stdout.write(describe(record) + "\n")
    if damaged:
        lines = "1 damaged line was" if damaged == 1 else f"{damaged} damaged lines were"
        raise click.ClickException(f"{lines} skipped.")
