"""What `vgc put` and `vgc get` share."""

from collections.abc import Iterator
from contextlib import contextmanager

import click
from rich.console import Console
from rich.progress import (
    BarColumn,
    DownloadColumn,
    Progress,
    TimeRemainingColumn,
    TransferSpeedColumn,
)

from vgc_multiplayer import Link
from vgc_multiplayer.files import transfer
from vgc_multiplayer.pipe.waiting.descriptors import countdown
from vgc_multiplayer.text import printable

from ..terminal.signals import run_link

_LAST_TEXT_TIME = 0.1  # A game answers before it calls the function that may print about the file.


def check_name(name: str) -> None:
    try:
        transfer.encode_name(name)
    except ValueError as error:
        raise click.UsageError(f"{error}.") from None


@contextmanager
def transferring(link: Link, timeout: float) -> Iterator[transfer.Progress]:
    """Wait for the game, and give the function that draws the bar and notices Ctrl-C.

    A console's debug text is shown, since no other program can have its port meanwhile.
    """
    terminal = Console(stderr=True)
    columns = BarColumn(), DownloadColumn(), TransferSpeedColumn(), TimeRemainingColumn()
    link.text_received = lambda line: terminal.out(f"log  {printable(line)}", highlight=False)
    with run_link(link, timeout) as runner:
        runner.wait_connected()
        with Progress(*columns, console=terminal, disable=not terminal.is_terminal) as bar:
            task = bar.add_task("", total=None)

            def show(done: int, size: int) -> None:
                bar.update(task, completed=done, total=size)
                if runner.stop and (done < size or not size):
                    raise click.ClickException(f"stopped after {done:,} of {size:,} bytes.")

            try:
                yield show
            except (transfer.TransferError, ValueError) as error:  # The second is --max-message's.
                raise click.ClickException(f"{error}.") from None
        if link.is_console:
            for left in countdown(_LAST_TEXT_TIME):
                link.poll(left)
