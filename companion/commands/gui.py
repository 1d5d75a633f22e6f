import os
from typing import Any

import click

from vgc_multiplayer.pipe.transports.endpoint import Serial, parse_endpoint
from vgc_multiplayer.pipe.transports.web.pages import PAGE_SUFFIXES
from vgc_multiplayer.runtime.events import NoDisplayError

from ..gui.model.controller import Controller
from ..gui.windows import require_windows, run_companion
from ..terminal.output import say
from ..terminal.signals import stop_on_signals
from ..traffic.runner import Runner
from . import completion
from .options import (
    ENDPOINT,
    UserPath,
    baud_option,
    compile_filter,
    filter_option,
    max_message_option,
    record_options,
    take_types,
    timeout_option,
    types_options,
)

_CAPTURE_SUFFIXES = (".jsonl", ".json")


class _CapturePath(str):
    """A path, as opposed to an endpoint."""


class _EndpointOrCapture(click.ParamType[str]):
    name = "endpoint"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        try:
            endpoint = parse_endpoint(value)
            may_be_path = isinstance(endpoint, Serial) and endpoint.which == value
        except ValueError:
            may_be_path = True
        # A file that happens to be called "usb" does not hide that endpoint.
        if may_be_path and not value.lower().endswith(PAGE_SUFFIXES):
            path = UserPath().convert(value, param, ctx)
            if os.path.isfile(path) or path.lower().endswith(_CAPTURE_SUFFIXES):
                return _CapturePath(path)
        return ENDPOINT.convert(value, param, ctx)

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> Any:
        return completion.endpoints(incomplete) or completion.names_or_files((), incomplete)


@click.command("gui")
@click.argument("endpoint", type=_EndpointOrCapture(), default="usb", metavar="[ENDPOINT | FILE]")
@baud_option("endpoint")
@max_message_option
@record_options
@filter_option
@types_options
@timeout_option(None)
def command(
    endpoint: str,
    max_message: int,
    record: str | None,
    force: bool,
    filter: str | None,
    timeout: float | None,
    **options: Any,
) -> None:
    """Watch, plot, drive and record a game in a window, or open a capture there.

    Example: vgc gui auto --types src/net.hpp
    """
    capture = endpoint if isinstance(endpoint, _CapturePath) else None
    if capture and record:
        raise click.UsageError(f"--record is for a live link, and {capture} is a capture.")
    types = take_types(options)
    compile_filter(filter, types)
    try:
        require_windows()
    except NoDisplayError as error:
        other = "show" if capture else "monitor"
        raise click.ClickException(f"{error}. `vgc {other}` does this in a terminal.") from None
    controller = Controller(
        "usb" if capture else endpoint, types, released=bool(capture), max_message=max_message
    )
    if record:
        controller.record_to(record, overwrite=force)
    with stop_on_signals() as stop:
        if not capture:
            controller.poll = Runner({"": controller.link}, stop, timeout, say).poll
        run_companion(controller, lambda: stop, capture=capture, filter_text=filter or "")
