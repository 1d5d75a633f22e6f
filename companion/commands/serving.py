"""The arguments and options that `vgc serve` and `vgc relay` share."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, cast

import click

from vgc_multiplayer.pipe.transports.endpoint import Listen
from vgc_multiplayer.pipe.transports.tls import CertificateError
from vgc_multiplayer.service.listener import parse_listen
from vgc_multiplayer.text import printable
from vgc_multiplayer.userfiles import SourceError

from ..terminal.daemon import DaemonSettings
from .options import SECONDS, EndpointType, F, FiniteRange, combined


class _MetricsAddress(click.ParamType[Listen]):
    name = "address"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> Listen:
        try:
            host, port = parse_listen(f"listen:{str(value).strip()}", default_port=0)
        except ValueError:
            port = 0
        if not port:
            text = f"{value!r} is not PORT or HOST:PORT, such as 9100, 10.0.0.5:9100 or [::1]:9100."
            self.fail(text, param, ctx)
        return Listen(host or "127.0.0.1", port)


def require_cert_with_key(cert: str | None, key: str | None) -> None:
    if (cert is None) != (key is None):
        raise click.UsageError("--cert and --key go together, even if one file holds both.")


@contextmanager
def setup_errors() -> Iterator[None]:
    """Make a file that cannot be used a failure, and any other wrong argument a usage error."""
    try:
        yield
    except (SourceError, CertificateError) as error:
        raise click.ClickException(printable(str(error))) from None
    except ValueError as error:
        raise click.UsageError(f"{error}.") from None


def serving_options(port: int, report: float) -> Callable[[F], F]:
    """The ``endpoint``, and the options that the command gets as one ``settings``.

    Args:
        port: Where to listen, if the endpoint is a bare host.
        report: The default of ``--report``.
    """
    options = [
        click.argument(
            "endpoint",
            type=EndpointType(port),
            default="listen",
            metavar="[HOST[:PORT] | PORT]",
        ),
        click.option(
            "--report",
            type=FiniteRange(min=0.1),
            default=report,
            metavar="SECONDS",
            help="Time between figures in the log.",
        ),
        click.option(
            "--metrics",
            type=_MetricsAddress(),
            metavar="[HOST:]PORT",
            help="Serve /metrics for Prometheus, and /healthz. On loopback unless HOST is given.",
        ),
        click.option(
            "--drain",
            type=SECONDS,
            default=0,
            metavar="SECONDS",
            help="How long SIGTERM lets games finish.",
        ),
        click.option(
            "--cluster",
            metavar="URL",
            help="Be one node of many, sharing this Redis or Valkey: redis://, rediss:// or "
            "unix://. $VGC_REDIS_PASSWORD may hold its password.",
        ),
        click.option(
            "--advertise",
            metavar="HOST[:PORT]",
            help="With --cluster, where clients and the other nodes reach this one.",
        ),
    ]

    def decorate(command: F) -> F:
        @functools.wraps(command)
        def with_running(**arguments: Any) -> Any:
            settings = DaemonSettings(*(arguments.pop(name) for name in DaemonSettings._fields))
            return command(settings=settings, **arguments)

        return cast(F, combined(*options)(with_running))

    return decorate
