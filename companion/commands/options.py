"""Arguments and options that several commands share."""

import functools
import glob
import math
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

import click

from vgc_multiplayer.games import SAMPLES
from vgc_multiplayer.pipe.link.base import CONSOLE_MAX_MESSAGE
from vgc_multiplayer.pipe.transports.endpoint import Serial, parse_baud, parse_endpoint, parse_relay
from vgc_multiplayer.pipe.wire.frames import MAX_MESSAGE
from vgc_multiplayer.targets import LAYOUTS

from ..endpoints import typed_endpoint
from ..terminal.output import say
from ..traffic.decode import Types
from . import completion

if TYPE_CHECKING:
    from ..traffic.filter import Filter

F = TypeVar("F", bound=Callable[..., Any])

_WINDOWS = sys.platform == "win32"


class EndpointType(click.ParamType[str]):
    """An endpoint or a bare host. ``listen_port`` is as for ``typed_endpoint``."""

    name = "endpoint"

    def __init__(self, listen_port: int | None = None) -> None:
        self._listen_port = listen_port

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        try:
            return typed_endpoint(value, listen_port=self._listen_port)
        except ValueError as error:
            self.fail(str(error), param, ctx)

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> Any:
        return completion.endpoints(incomplete)


class _Relay(click.ParamType[str]):
    """``HOST[:PORT]``, or nothing for the local network."""

    name = "relay"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        text = str(value).strip()
        try:
            if text:
                parse_relay(text)
        except ValueError as error:
            self.fail(f"{error}.", param, ctx)
        return text


class FiniteRange(click.FloatRange):
    """A range of floats that, unlike click's own, keeps out NaN and infinity."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


class UserPath(click.ParamType[Any]):
    """A path for ``inner`` to convert. On Windows, ``~``, variables and wildcards are expanded.

    Args:
        names: What may stand in place of a path, for shell completion to offer.
    """

    def __init__(
        self,
        inner: "click.ParamType[Any]" = click.STRING,
        *,
        wildcards: bool = True,
        names: Iterable[str] = (),
    ) -> None:
        self.name = inner.name
        self._inner, self._wildcards, self._names = inner, wildcards, names

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if _WINDOWS and isinstance(value, str) and not os.path.lexists(value):
            value = os.path.expandvars(os.path.expanduser(value))
            if self._wildcards and not os.path.lexists(value):
                matches = glob.glob(value, recursive=True)
                if len(matches) > 1:
                    self.fail(f"{value} matches {len(matches)} files; name one.", param, ctx)
                value = matches[0] if matches else value
        return self._inner.convert(value, param, ctx)

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> Any:
        return completion.names_or_files(self._names, incomplete)


ENDPOINT = EndpointType()
RELAY = _Relay()
RELAY_VARIABLE = "VGC_RELAY"
SECONDS = FiniteRange(min=0)
GAME = UserPath(names=SAMPLES)


def combined(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    """One decorator that adds these options, in the order that ``--help`` lists them."""

    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def baud_option(*endpoints: str) -> Callable[[F], F]:
    """Add ``--baud``. It is appended as ``@BAUD`` to the named arguments that are ``serial:``."""

    def decorate(command: F) -> F:
        @functools.wraps(command)
        def with_baud(*, baud: int | None, **arguments: Any) -> Any:
            if baud is not None:
                ports = [name for name in endpoints if _takes_baud(arguments[name])]
                if not ports:
                    raise click.UsageError(
                        "--baud is for a serial:PORT that has no @BAUD. "
                        "A console's USB port and a network have no baud rate."
                    )
                arguments |= {name: f"{arguments[name].strip()}@{baud}" for name in ports}
            return command(**arguments)

        text = "The speed of a serial: port.  [default: 115200]"
        return cast(F, click.option("--baud", type=parse_baud, metavar="N", help=text)(with_baud))

    return decorate


def _takes_baud(endpoint: str) -> bool:
    if not endpoint.strip().startswith("serial:"):
        return False
    parsed = parse_endpoint(endpoint)
    return isinstance(parsed, Serial) and parsed.baud is None


endpoint_argument = combined(
    click.argument("endpoint", type=ENDPOINT, default="usb"), baud_option("endpoint")
)
max_message_option = click.option(
    "--max-message",
    type=click.IntRange(1, MAX_MESSAGE),
    default=CONSOLE_MAX_MESSAGE,
    show_default=True,
    metavar="BYTES",
    help="The largest message for a console. A larger one than the default can halt it.",
)


def timeout_option(default: float | None) -> Callable[[F], F]:
    return click.option(
        "--timeout",
        type=SECONDS,
        default=default,
        show_default=True if default else "for ever",
        metavar="SECONDS",
        help="How long to wait for the other side.",
    )


def limit_options(defaults: type, helps: dict[str, str]) -> Callable[[F], F]:
    """A ``--max-NAME`` for each of these attributes of ``defaults``."""
    return combined(
        *(
            click.option(
                f"--max-{name.replace('_', '-')}",
                name,
                type=click.IntRange(min=1),
                default=getattr(defaults, name),
                metavar="N",
                help=text,
            )
            for name, text in helps.items()
        )
    )


def _compiler_option(flag: str, name: str, metavar: str, text: str) -> Callable[[F], F]:
    kind = UserPath() if flag == "-I" else click.STRING
    return click.option(flag, name, type=kind, multiple=True, metavar=metavar, help=text)


compiler_options = combined(
    _compiler_option("-I", "include", "DIR", "Look for the header's includes here too."),
    _compiler_option("-D", "define", "NAME[=VALUE]", "Define a macro for the header."),
    _compiler_option("-U", "undefine", "NAME", "Say that a macro is not defined."),
)


def compiler_flags(
    include: Sequence[str], define: Sequence[str], undefine: Sequence[str]
) -> list[str]:
    if absent := [folder for folder in include if not Path(folder).is_dir()]:
        raise click.UsageError(f"-I {absent[0]}: there is no such folder.")
    given = {"-I": include, "-D": define, "-U": undefine}
    return [flag + value for flag, values in given.items() for value in values]


types_options = combined(
    click.option(
        "--types",
        type=UserPath(click.Path(path_type=Path), names=SAMPLES),
        metavar="HEADER",
        help="Message types: a C++ header, a Python module of them, or a game.",
    ),
    click.option(
        "--layout",
        type=click.Choice(LAYOUTS),
        help="Whose struct layout to use; with --convert, the far end's.  [default: the peer's]",
    ),
    compiler_options,
)


def take_types(options: dict[str, Any]) -> Types | None:
    """Remove the values of ``types_options`` from ``options``, and load the types they name."""
    path, layout = options.pop("types"), options.pop("layout")
    flags = compiler_flags(options.pop("include"), options.pop("define"), options.pop("undefine"))
    if path is None and (layout or flags):
        raise click.UsageError("--layout, -I, -D and -U go with --types.")
    if path is None:
        return None
    types = Types(path, flags, layout)
    for name, reason in types.left_out.items():
        say(f"left out: {name}: {reason}")
    return types


filter_option = click.option(
    "--filter",
    metavar="EXPRESSION",
    help='Show only what matches, such as "type == Fire and pos.x < 0".',
)


def compile_filter(expression: str | None, types: Types | None) -> "Filter | None":
    """Parse ``--filter``. A mistake is a usage error that points at its place."""
    if not (expression and expression.strip()):
        return None
    from ..traffic.filter import FilterError, parse_filter

    try:
        return parse_filter(expression, types, lambda note: say(f"--filter: {note}"))
    except FilterError as error:
        raise click.UsageError(
            "\n  ".join([f"--filter: {error}", *error.pointer(expression)])
        ) from None


display_options = combined(
    click.option("--json", "as_json", is_flag=True, help="Print capture records."),
    click.option("--full", is_flag=True, help="Show long messages whole."),
    filter_option,
    types_options,
)
record_options = combined(
    click.option(
        "--record", type=UserPath(wildcards=False), metavar="FILE", help="Write a capture."
    ),
    click.option("--force", is_flag=True, help="Let --record overwrite a file."),
)
