"""The display and recording that ``monitor`` and ``bridge`` share."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import NamedTuple

from ..privacy import make_output_private
from ..traffic.capture import Record, Recorder
from ..traffic.decode import Types
from ..traffic.filter import Filter
from ..traffic.runner import Stop
from ..traffic.selection import Selection
from ..traffic.tap import Tap
from .formatter import Formatter
from .output import wants_colour
from .printer import Printer
from .signals import stop_on_signals


class Watcher(NamedTuple):
    """Records given to ``tap`` are recorded, and printed if ``selection`` passes them."""

    tap: Tap
    printer: Printer
    stop: Stop
    selection: Selection


@contextmanager
def open_watcher(
    *,
    as_json: bool,
    full: bool,
    record: str | None,
    force: bool,
    types: Types | None,
    filter: Filter | None,
    names: dict[str, str] | None = None,
    shows: Callable[[bytes], bool] = lambda message: True,
) -> Iterator[Watcher]:
    """Yield a tap that feeds the display and any recording. Ends cleanly on a signal.

    The filter, and ``shows`` before it, apply to the display alone.
    """
    make_output_private()
    formatter = Formatter(colour=wants_colour(sys.stdout), full=full, as_json=as_json, types=types)
    formatter.side_names = names or {}
    selection = Selection(types, filter, connections=not as_json)

    def describe(record: Record) -> str | None:
        shown = selection.take(record)
        if selection.full:
            stop.request()
        return formatter(shown) if shown else None

    with ExitStack() as stack:
        stop = stack.enter_context(stop_on_signals())
        printer = Printer(describe, stop, lossless=as_json)
        tap = Tap()
        if record:
            recorder = Recorder(record, printer.note, overwrite=force)
            tap.sinks.append(stack.enter_context(closing(recorder)).add)
        tap.sinks.append(lambda r: printer.add(r) if r.kind != "message" or shows(r.data) else None)
        with printer:
            yield Watcher(tap, printer, stop, selection)
