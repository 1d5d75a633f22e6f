import os
from typing import BinaryIO

import click

from vgc_multiplayer import Link
from vgc_multiplayer.files import put
from vgc_multiplayer.files.transfer import MAX_SIZE, TIMEOUT

from ..terminal.output import say
from .options import UserPath, endpoint_argument, max_message_option, timeout_option
from .transferring import check_name, transferring


@click.command("put")
@click.argument("file", type=UserPath(click.File("rb")))
@endpoint_argument
@click.option("--name", help="The game's name for it.  [default: the file's own]")
@max_message_option
@timeout_option(TIMEOUT)
def command(
    file: BinaryIO, endpoint: str, name: str | None, max_message: int, timeout: float
) -> None:
    """Send a file, or - for stdin, to a buffer that a game accepts with vgc::Files.

    The status is 0 only if the game has it whole. --timeout also bounds the wait for each answer.

    Example: vgc put levels/castle.bin usb --name level
    """
    if name is None:
        if (path := getattr(file, "name", "<stdin>")) == "<stdin>":
            raise click.UsageError("stdin has no name; give --name.")
        name = os.path.basename(path)
    check_name(name)
    if len(data := file.read(MAX_SIZE + 1)) > MAX_SIZE:
        raise click.UsageError(f"the file has over {MAX_SIZE >> 20} MiB, which is the limit.")
    link = Link(endpoint, max_message=max_message)
    link.message_received = lambda message: None
    with transferring(link, timeout) as progress:
        put(link, name, data, timeout=timeout, progress=progress)
    say(f"put {name!r}: {len(data):,} bytes")
