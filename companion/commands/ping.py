import time

import click

from vgc_multiplayer import Link
from vgc_multiplayer.pipe.wire.frames import MAX_MESSAGE

from ..terminal.signals import run_link
from ..traffic.compose import check_size
from ..traffic.panic import PanicWatch
from ..traffic.ping import MIN_SIZE, Pinger
from .options import SECONDS, endpoint_argument, max_message_option, timeout_option


@click.command("ping", context_settings={"show_default": True})
@endpoint_argument
@click.option("-c", "--count", type=click.IntRange(min=1), default=10, help="Messages to send.")
@click.option(
    "--size", type=click.IntRange(MIN_SIZE, MAX_MESSAGE), default=16, help="Bytes in each."
)
@click.option("--interval", type=SECONDS, default=0.1, metavar="SECONDS", help="Time between.")
@click.option("--wait", type=SECONDS, default=1.0, metavar="SECONDS", help="For each echo.")
@max_message_option
@timeout_option(10)
def command(
    endpoint: str,
    count: int,
    size: int,
    interval: float,
    wait: float,
    max_message: int,
    timeout: float,
) -> None:
    """Time an echoing peer, and report loss and percentiles.

    The other side must send each message back, as `vgc echo` and `vgc sim` do. The status is 1
    unless every message returned intact.

    Example: vgc ping localhost --count 100
    """
    link = Link(endpoint, max_message=max_message)
    trips = Pinger(link)

    def on_message(message: bytes) -> None:
        if (seconds := trips.accept(message)) is not None:
            click.echo(f"{len(message)} bytes: number {trips.sent}, {1000 * seconds:.2f} ms")

    link.message_received = on_message
    panic = PanicWatch(link)
    with run_link(link, timeout) as runner:
        runner.wait_connected()
        try:
            check_size(bytes(size), link)
        except ValueError as error:
            raise click.UsageError(f"{error}.") from None
        while trips.sent < count and link.connected and not runner.stop:
            started = time.perf_counter()
            trips.send(size)
            runner.poll_until(started + wait, lambda: not (trips.waiting and link.connected))
            trips.abandon_pending()
            runner.poll_until(started + interval, lambda: trips.sent == count or bool(runner.stop))
        ended = "" if link.connected else link.status
    click.echo(trips.summary())
    panic.check()
    if ended and (trips.sent < count or not trips.intact):
        raise click.ClickException(f"the connection ended: {ended}.")
    if trips.returned < trips.sent:
        hint = "" if trips.returned else " The other side must echo, as `vgc echo` does."
        raise click.ClickException(f"not every message came back intact.{hint}")
