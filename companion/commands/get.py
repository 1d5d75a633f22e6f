import os
import sys

import click

from vgc_multiplayer import Link
from vgc_multiplayer.files import get
from vgc_multiplayer.files.transfer import TIMEOUT

from ..terminal.output import say
from ..whole_files import replacing
from .options import UserPath, endpoint_argument, max_message_option, timeout_option
from .transferring import check_name, transferring


@click.command("get")
@click.argument("name")
@endpoint_argument
@click.option(
    "-o",
    "--output",
    type=UserPath(click.Path(dir_okay=False, writable=True, allow_dash=True), wildcards=False),
    metavar="FILE",
    help="Write or replace this; - for stdout.  [default: NAME, if there is no such file]",
)
@max_message_option
@timeout_option(TIMEOUT)
def command(name: str, endpoint: str, output: str | None, max_message: int, timeout: float) -> None:
    """Fetch a buffer that a game offers with vgc::Files.

    Nothing is written unless it came whole. --timeout also bounds the wait for each answer.

    Example: vgc get save usb -o save.bin
    """
    check_name(name)
    if output is None and os.path.lexists(name):
        raise click.UsageError(f"{name!r} is already here; name it with -o to replace it.")
    if output is None and (name == "-" or os.path.basename(name) != name):
        raise click.UsageError(f"{name!r} is no plain name for a file; give -o.")
    path = output or name
    if path != "-" and not os.path.isdir(folder := os.path.dirname(path) or "."):
        raise click.UsageError(f"there is no folder {folder}.")
    link = Link(endpoint, max_message=max_message)
    link.message_received = lambda message: None
    with transferring(link, timeout) as progress:
        data = get(link, name, timeout=timeout, progress=progress)
    if path == "-":
        sys.stdout.buffer.write(data)
    else:
        with replacing(path) as partial, open(partial, "wb") as file:
            file.write(data)
    say(f"got {name!r}: {len(data):,} bytes")
