import sys
import time
from typing import Any, BinaryIO

import click

from vgc_multiplayer import Link
from vgc_multiplayer.pipe.link.base import peer_layout
from vgc_multiplayer.pipe.wire.frames import MAX_MESSAGE
from vgc_multiplayer.targets import Target
from vgc_multiplayer.text import printable

from ..terminal.formatter import Formatter
from ..terminal.output import say, wants_colour
from ..terminal.signals import run_link
from ..traffic.capture import Record
from ..traffic.compose import check_size, compose
from ..traffic.panic import PanicWatch
from ..traffic.runner import Runner
from ..traffic.selection import Selection
from ..traffic.tap import Tap
from .options import (
    UserPath,
    compile_filter,
    display_options,
    endpoint_argument,
    max_message_option,
    take_types,
    timeout_option,
)


@click.command("send")
@endpoint_argument
@click.option("--text", metavar="T", help="Send this as UTF-8.")
@click.option("--hex", "hexed", metavar="H", help='Such as 0aff, "0A FF", "0x0a, 0xFF" or 0a:ff.')
@click.option(
    "--file", type=UserPath(click.File("rb")), metavar="F", help="Send its bytes; - for stdin."
)
@click.option(
    "--wait", type=click.IntRange(min=0), default=0, metavar="N", help="Print the next N messages."
)
@max_message_option
@display_options
@timeout_option(10)
def command(
    endpoint: str,
    text: str | None,
    hexed: str | None,
    file: BinaryIO | None,
    wait: int,
    max_message: int,
    as_json: bool,
    full: bool,
    timeout: float,
    **options: Any,
) -> None:
    """Send one message, and wait until it has gone. The status is 1 if a console halts on it.

    With --types, --text is a typed message such as "PlayerState(x=10, y=20)".
    With --wait, --timeout also bounds the wait for each reply, and --filter says which count.

    Example: vgc send usb --hex "0a 00 14 00 01 00"
    """
    if [text, hexed, file].count(None) != 2:
        raise click.UsageError("give exactly one of --text, --hex and --file.")
    if not wait and (as_json or full or options["filter"]):
        raise click.UsageError("--json, --full and --filter go with --wait.")
    types, link = take_types(options), Link(endpoint, max_message=max_message)
    data = file.read(MAX_MESSAGE + 1) if file else None

    def build(layout: Target | None) -> bytes:
        try:
            if types and text is not None:
                if (typed := types.encode(text, layout)) is None:
                    raise ValueError("with --types, write the message as Name(field=value, ...)")
                return check_size(typed, link)
            if data is not None:
                return check_size(data, link)
            return compose(hexed or text or "", link, None, as_hex=hexed is not None)
        except ValueError as error:
            raise click.UsageError(f"{error}.") from None

    try:  # A port's layout is unknown until linked. Fail early if the message suits neither.
        build(peer_layout(link))
    except click.UsageError:
        build("console")

    replies = Selection(types, compile_filter(options["filter"], types))
    replies.limit = wait
    describe = Formatter(colour=wants_colour(sys.stdout), full=full, as_json=as_json, types=types)

    def on_record(record: Record) -> None:
        if (shown := replies.take(record)) and shown.kind == "message":
            print(describe(shown), flush=True)

    Tap(on_record).attach(link)
    panic = PanicWatch(link)
    with run_link(link, timeout) as runner:
        runner.wait_connected()
        message = build(peer_layout(link))
        link.send(message)
        failure = _wait_for_replies(link, runner, replies, panic, timeout)
        panic.wait(runner, len(message))
    panic.check()
    if link.stats.messages_dropped:  # Closing the link has already waited for a slow reader.
        raise click.ClickException("the other side left or stopped reading before it had it all.")
    say(f"sent {len(message)} bytes")
    if failure:
        raise click.ClickException(f"{replies.passed} of {wait} replies came: {failure}.")


def _wait_for_replies(
    link: Link, runner: Runner, replies: Selection, panic: PanicWatch, timeout: float
) -> str | None:
    """Poll until every reply has come, and return None, or else why the wait ended."""
    seen, deadline = -1, 0.0
    while not replies.full:
        if replies.passed != seen:
            seen, deadline = replies.passed, time.perf_counter() + timeout
        panic.check()
        if not link.connected:
            return f"the connection ended ({printable(link.status)})"
        if runner.stop:
            return "the command was stopped"
        if (left := deadline - time.perf_counter()) <= 0:
            return f"no other came within {timeout:g} s"
        runner.poll(left)
    return None
