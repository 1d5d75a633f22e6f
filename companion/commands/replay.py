from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from vgc_multiplayer import Link

from ..terminal.output import say
from ..traffic.capture import Record, read_capture
from ..traffic.compare import Comparer, FieldComparer
from ..traffic.match.recording import find_matches
from ..traffic.match.replay import MatchReplay
from ..traffic.replay import Replay
from ..traffic.runner import Runner
from .options import (
    FiniteRange,
    UserPath,
    baud_option,
    max_message_option,
    take_types,
    timeout_option,
    types_options,
)
from .peer import EndpointOrProgram, Peer


@click.command("replay")
@click.argument("file", type=UserPath(click.Path(exists=True, dir_okay=False, path_type=Path)))
@click.argument("endpoint", metavar="[ENDPOINT|PROGRAM]", type=EndpointOrProgram(), default="usb")
@baud_option("endpoint")
@click.option(
    "--side",
    type=click.Choice(["out", "in"]),
    help="Which messages to send.  [default: out, or in if there are no others]",
)
@click.option(
    "--speed",
    type=FiniteRange(min=0),
    help="2 is twice as fast; 0 does not wait at all.  [default: 1, or 0 to check a match]",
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
    speed: float | None,
    check: bool,
    allow_extra: bool,
    ignore: tuple[str, ...],
    max_message: int,
    timeout: float,
    **options: Any,
) -> None:
    """Play a capture to a live peer, or to a desktop build or a .blit, which it starts.

    If the capture holds a match of the C++ library, the game plays both players' buttons.
    Otherwise the peer is sent one side's messages.

    With --check the status is 1 at the first check or reply that differs, so a capture becomes a
    regression test. With --types it compares fields, and never padding. --timeout bounds every
    wait for the peer.

    Example: vgc replay match.jsonl game.blit --check
    """
    if not file.is_file():
        raise click.UsageError(f"{file} is a pipe, and replay reads twice; save it first.")
    if ignore and not (check and options["types"]):
        raise click.UsageError("--ignore goes with --check and --types.")
    types = take_types(options)
    comparer = FieldComparer(types, ignore) if types else Comparer()
    counts: Counter[str] = Counter()

    def records(on_cut: Callable[[str], None] | None = None) -> Iterator[Record]:
        with file.open("rb") as opened:
            yield from read_capture(opened, str(file), on_cut=on_cut)

    def counted_messages() -> Iterator[Record]:
        for record in records(say):
            if record.kind == "message":
                counts[record.direction] += 1
                yield record

    # This first reading also finds any damage before a single message is sent.
    matches = find_matches(counted_messages())
    side = side or ("out" if counts["out"] or check else "in")
    if speed is None:
        speed = 0 if matches and check else 1
    peer = Peer(endpoint, max_message, timeout, is_watched=not check)

    def play_messages(link: Link, runner: Runner) -> Replay:
        with _progress(counts.total()) as advance:
            replay = Replay(
                link, runner, side, speed, check, allow_extra, timeout, comparer, lambda: advance(1)
            )
            replay.play(records())
        return replay

    def play_matches(link: Link, runner: Runner) -> None:
        replays = [MatchReplay(link, runner, each, side, speed, timeout) for each in matches or ()]
        _play_matches(replays, check)

    if matches:
        peer.run(play_matches)
    elif matches is not None:
        raise click.ClickException(
            f"{file} lacks the start of its match, or one player's messages: "
            "record from before the players meet, with no --filter."
        )
    elif counts.total() if check else counts[side]:
        say(f"playing the {counts[side]} {side!r} messages of {file}")
        replay = peer.run(play_messages)
        checked = f"; all {replay.matched} replies match the capture" if check else ""
        click.echo(f"sent {replay.sent} messages{checked}")
    else:
        raise click.ClickException(f"{file} holds no {side!r} messages to send.")


def _play_matches(replays: list[MatchReplay], check: bool) -> None:
    def report(difference: str) -> None:
        if check:
            raise click.ClickException(title + difference)
        for line in (title + difference).splitlines():
            say(line)

    for number, replay in enumerate(replays, 1):
        title = f"match {number} of {len(replays)}: " if len(replays) > 1 else ""
        with _progress(replay.match.ticks) as advance:
            replay.play(advance, report)
        agreed = f"; the checks of the first {replay.agreed:,} agree with the capture"
        click.echo(
            f"{title}played {replay.match.ticks:,} ticks{agreed if replay.has_checks else ''}"
        )
    if check and not any(replay.has_checks for replay in replays):
        raise click.ClickException(
            "there was nothing to compare: the game must call tick.check, "
            "and a match must last over half a second."
        )


@contextmanager
def _progress(total: int) -> Iterator[Callable[[int], None]]:
    """Show a bar on a terminal. Gives the function that advances it."""
    terminal = Console(stderr=True)
    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=terminal, disable=not terminal.is_terminal) as progress:
        task = progress.add_task("replay", total=total)
        yield lambda count: progress.advance(task, count)
