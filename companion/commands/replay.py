from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from vgc_multiplayer import Link

from ..terminal.output import say
from ..terminal.signals import run_link
from ..traffic.capture import Record, read_capture
from ..traffic.compare import Comparer, FieldComparer
from ..traffic.replay import Replay
from .options import (
    FiniteRange,
    UserPath,
    endpoint_argument,
    max_message_option,
    take_types,
    timeout_option,
    types_options,
)


@click.command("replay")
@click.argument("file", type=UserPath(click.Path(exists=True, dir_okay=False, path_type=Path)))
@endpoint_argument
@click.option(
    "--side",
    type=click.Choice(["out", "in"]),
    help="Which messages to send.  [default: out, or in if there are no others]",
)
@click.option(
    "--speed",
    type=FiniteRange(min=0),
    default=1,
    help="2 is twice as fast; 0 does not wait at all.",
)
@click.option("--check", is_flag=True, help="Compare the replies with the recorded ones.")
@click.option("--allow-extra", is_flag=True, help="With --check, ignore replies after the last.")
@click.option(
    "--ignore",
    multiple=True,
    metavar="FIELD",
    help="With --check and --types, a field that may differ.",
)
@max_message_option
@types_options
@timeout_option(10)
def command(
    file: Path,
    endpoint: str,
    side: str | None,
    speed: float,
    check: bool,
    allow_extra: bool,
    ignore: tuple[str, ...],
    max_message: int,
    timeout: float,
    **options: Any,
) -> None:
    """Play one side of a capture to a live peer.

    With --check the status is 1 at the first reply that differs, so a capture becomes a regression
    test. With --types it compares fields, and never padding. --timeout bounds every wait for the
    peer.

    Example: vgc replay level2.jsonl usb --check --speed 0
    """
    if not file.is_file():
        raise click.UsageError(f"{file} is a pipe, and replay reads twice; save it first.")
    if ignore and not (check and options["types"]):
        raise click.UsageError("--ignore goes with --check and --types.")
    types = take_types(options)
    comparer = FieldComparer(types, ignore) if types else Comparer()

    def records(on_cut: Callable[[str], None] | None = None) -> Iterator[Record]:
        with file.open("rb") as opened:
            yield from read_capture(opened, str(file), on_cut=on_cut)

    # This first reading also finds any damage before a single message is sent.
    counts = Counter(record.direction for record in records(say) if record.kind == "message")
    side = side or ("out" if counts["out"] or check else "in")
    if not (counts.total() if check else counts[side]):
        raise click.ClickException(f"{file} holds no {side!r} messages to send.")
    say(f"playing the {counts[side]} {side!r} messages of {file}")

    link, terminal = Link(endpoint, max_message=max_message), Console(stderr=True)
    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with run_link(link, timeout) as runner:
        runner.wait_connected()
        with Progress(*columns, console=terminal, disable=not terminal.is_terminal) as progress:
            task = progress.add_task("replay", total=counts.total())
            replay = Replay(
                link,
                runner,
                side,
                speed,
                check,
                allow_extra,
                timeout,
                comparer,
                lambda: progress.advance(task),
            )
            replay.play(records())
    checked = f"; all {replay.matched} replies match the capture" if check else ""
    click.echo(f"sent {replay.sent} messages{checked}")
