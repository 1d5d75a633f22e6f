from typing import BinaryIO

import click

from vgc_multiplayer import Link
from vgc_multiplayer.internal import MAX_MESSAGE

from ..composing import checked, compose
from ..options import endpoint_argument, timeout_option
from ..running import run_link, say


@click.command("send")
@endpoint_argument
@click.option("--text", metavar="T", help="Send this as UTF-8.")
@click.option("--hex", "hexed", metavar="H", help='Such as 0aff, "0A FF", "0x0a, 0xFF" or 0a:ff.')
@click.option("--file", type=click.File("rb"), metavar="F", help="Send its bytes; - for stdin.")
@timeout_option(10)
def command(
    endpoint: str, text: str | None, hexed: str | None, file: BinaryIO | None, timeout: float
) -> None:
    """Send one message, and wait until it has gone.

    Example: vgc send usb --hex "0a 00 14 00 01 00"
    """
    if [text, hexed, file].count(None) != 2:
        raise click.UsageError("give exactly one of --text, --hex and --file.")
    try:
        if file:
            message = checked(file.read(MAX_MESSAGE + 1))
        else:
            message = compose(hexed or text or "", as_hex=hexed is not None)
    except ValueError as error:
        raise click.UsageError(f"{error}.") from None

    link = Link(endpoint)
    link.message_received = lambda reply: None
    with run_link(link, timeout) as runner:
        runner.wait_connected()
        link.send(message)
    if link.stats.messages_dropped:  # Disabling has waited for as long as the peer kept reading.
        raise click.ClickException("the other side left or stopped reading before it had it all.")
    say(f"sent {len(message)} bytes")
