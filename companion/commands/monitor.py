import sys
from contextlib import ExitStack
from typing import Any

import click

from vgc_multiplayer import Link

from ..terminal.keys import has_keyboard
from ..terminal.watcher import open_watcher
from ..traffic.runner import Runner
from .options import (
    compile_filter,
    display_options,
    endpoint_argument,
    max_message_option,
    record_options,
    take_types,
    timeout_option,
)


@click.command("monitor")
@endpoint_argument
@display_options
@click.option("--count", type=click.IntRange(min=1), metavar="N", help="Exit after N messages.")
@max_message_option
@record_options
@timeout_option(None)
def command(
    endpoint: str, count: int | None, max_message: int, timeout: float | None, **options: Any
) -> None:
    """Show a game's messages and debug lines as they come, across replugs.

    At a terminal you can type messages to send, filter and pause, and release the port to
    flash a game.

    Example: vgc monitor usb --record level2.jsonl
    """
    types = take_types(options)
    test = compile_filter(options.pop("filter"), types)
    link = Link(endpoint, max_message=max_message)
    received = 0
    last = None if test else count

    def on_message(data: bytes) -> None:
        nonlocal received
        watcher.tap.message("in", data)
        received += 1
        if received == last:
            link.connection_changed = None
            link.disable()

    with open_watcher(types=types, filter=test, **options) as watcher, link, ExitStack() as stack:
        watcher.selection.limit = count if test else None
        watcher.tap.attach(link)
        link.message_received = on_message
        if has_keyboard() and sys.stderr.isatty():
            from ..terminal.prompt import open_prompt

            stack.enter_context(open_prompt(link, watcher, types))
        say = watcher.printer.note
        runner = Runner({"": link}, watcher.stop, timeout, say, connections=options["as_json"])
        while not watcher.stop and received != last:
            runner.poll()
