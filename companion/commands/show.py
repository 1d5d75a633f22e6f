import io
import sys
from typing import Any

import click

from ..privacy import make_output_private
from ..terminal.formatter import Formatter
from ..terminal.output import say, wants_colour
from ..traffic.capture import CaptureError, read_capture
from ..traffic.decode import Types, schema_of
from ..traffic.export import write_csv
from ..traffic.schema import closest
from ..traffic.selection import Selection
from .options import UserPath, compile_filter, display_options, take_types

_MAX_DAMAGE_REPORTS = 20


@click.command("show")
@click.argument("file", type=UserPath(click.File("rb")))
@display_options
@click.option("--csv", metavar="TYPE", help="Print that type's messages as a table of fields.")
def command(
    file: io.BufferedReader, as_json: bool, full: bool, csv: str | None, **options: Any
) -> None:
    """Print a capture. FILE may be - for stdin.

    A damaged line is reported and skipped, and makes the status 1.

    Example: vgc show level2.jsonl --types net.hpp --filter "heat > 90"
    """
    damaged = 0

    def on_damage(error: CaptureError) -> None:
        nonlocal damaged
        damaged += 1
        if damaged <= _MAX_DAMAGE_REPORTS:
            sys.stdout.flush()
            say(str(error))

    if csv is not None and as_json:
        raise click.UsageError("give only one of --csv and --json.")
    make_output_private()
    types = take_types(options)
    selection = Selection(types, compile_filter(options["filter"], types))
    records = selection.over(read_capture(file, file.name, on_damage, on_cut=say))
    if csv is None:
        colour = wants_colour(sys.stdout)
        describe = Formatter(colour=colour, full=full, as_json=as_json, types=types)
        for record in records:
            sys.stdout.write(describe(record) + "\n")
    elif not write_csv(records, sys.stdout, types, _known_type(csv, types)):
        say(f"no {csv} message was found")
    if damaged:
        lines = "1 damaged line was" if damaged == 1 else f"{damaged} damaged lines were"
        raise click.ClickException(f"{lines} skipped.")


def _known_type(name: str, types: Types | None) -> str:
    schema = schema_of(types)
    known = schema.types
    plain = name if name in known else name.rpartition("::")[2]
    if plain not in known and schema.complete:
        near = closest(plain, schema.offered)
        advice = f"did you mean {near}?" if near else "`vgc show` prints each message's."
        advice = advice if types else "a game's own need --types."
        raise click.UsageError(f"--csv: there is no type called {name}; {advice}")
    return plain
