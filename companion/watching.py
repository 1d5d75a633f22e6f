"""The options, display and recording that ``monitor`` and ``bridge`` share."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import NamedTuple

import click

from .capture import Recorder
from .decoding import Types, types_options
from .formatting import Formatter, wants_colour
from .options import F
from .printer import Printer
from .running import Stop, stop_on_signals
from .tap import Tap


def display_options(command: F) -> F:
    command = types_options(command)
    command = click.option("--full", is_flag=True, help="Show long messages whole.")(command)
    return click.option("--json", "as_json", is_flag=True, help="Print capture records.")(command)


def record_options(command: F) -> F:
    command = click.option("--force", is_flag=True, help="Let --record overwrite a file.")(command)
    return click.option("--record", metavar="FILE", help="Write a capture.")(command)


class Watcher(NamedTuple):
    tap: Tap
    printer: Printer
    stop: Stop


@contextmanager
def watching(
    *,
    as_json: bool,
    full: bool,
    record: str | None,
    force: bool,
    types: Types | None,
    labels: dict[str, str] | None = None,
    messages: bool = True,
) -> Iterator[Watcher]:
    formatter = Formatter(colour=wants_colour(sys.stdout), full=full, as_json=as_json, types=types)
    formatter.labels |= labels or {}
    with ExitStack() as stack:
        stop = stack.enter_context(stop_on_signals())
        printer = Printer(formatter, stop, lossless=as_json)
        tap = Tap()
        if record:
            recorder = Recorder(record, printer.note, overwrite=force)
            tap.sinks.append(stack.enter_context(closing(recorder)).add)
        if messages:
            tap.sinks.append(printer.add)
        else:
            tap.sinks.append(lambda r: None if r.kind == "message" else printer.add(r))
        with printer:
            yield Watcher(tap, printer, stop)
