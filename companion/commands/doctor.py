import contextlib
import sys
import time

import click

from vgc_multiplayer import Link
from vgc_multiplayer.pipe.transports.endpoint import (
    Connect,
    Invitation,
    Serial,
    Share,
    parse_endpoint,
)
from vgc_multiplayer.pipe.transports.invitation import means_an_invitation
from vgc_multiplayer.reasons import Code, Status
from vgc_multiplayer.text import printable

from ..endpoints import typed_endpoint
from ..terminal.output import say, styled
from ..terminal.signals import stop_on_signals
from ..traffic import diagnose
from ..traffic.runner import GaveUp, Runner, Stop
from .options import ENDPOINT, baud_option, timeout_option

_READY_FOR_FRIEND: dict[type, Code] = {Share: Code.LISTENING, Invitation: Code.WAITING}
"""By kind of endpoint, the status that counts as success although no game has linked."""


def _endpoint(ctx: click.Context, param: click.Parameter, text: str) -> str:
    with contextlib.suppress(ValueError):
        return typed_endpoint(text)
    return ENDPOINT.convert(f"join:{text}" if means_an_invitation(text) else text, param, ctx)


@click.command("doctor")
@click.argument(
    "endpoint",
    default="usb",
    callback=_endpoint,
    metavar="[ENDPOINT | INVITATION]",
    shell_complete=ENDPOINT.shell_complete,
)
@baud_option("endpoint")
@click.option(
    "--unstick",
    is_flag=True,
    help="If nothing answers, fill a cut frame with zeros. The game gets that message, corrupt.",
)
@timeout_option(3)
def command(endpoint: str, unstick: bool, timeout: float) -> None:
    """Walk from the cable to the handshake, and name the first thing that is wrong.

    Given an invitation, it walks from the relay to the friend, and then leaves the seat free. The
    status is 1 unless it linked or reached the friend, or with share, unless a friend could come.
    Given share:RELAY, it also says whether a browser could reach that relay.

    Example: vgc doctor usb --unstick
    """
    target = parse_endpoint(endpoint)
    if unstick and not isinstance(target, Serial):
        raise click.UsageError("--unstick is for consoles; a TCP peer cannot get stuck that way.")
    say(f"trying {endpoint} for up to {timeout:g} s")
    with stop_on_signals() as stop:
        linked, status = _attempt(endpoint, timeout, stop)
        silent = not linked and status.code in (Code.NO_ANSWER, Code.HANDSHAKING)
        if unstick and silent and not stop and isinstance(target, Serial):
            say("nothing answers; filling any cut frame with zeros")
            diagnose.unstick(target, timeout)
            linked, status = _attempt(endpoint, timeout, stop)

    ready = status.code is _READY_FOR_FRIEND.get(type(target))
    for step in diagnose.steps_passed(target, None if linked or ready else status.code):
        click.echo(f"{styled('ok', sys.stdout, fg='green')}  {step}")
    if ready:
        if isinstance(target, Invitation):
            say(printable(status))
        elif isinstance(target, Share) and target.relay:
            _report_on_browsers(target.relay, timeout)
        return
    if not linked:
        problem, fix = diagnose.explain(target, status, unstuck=unstick)
        raise click.ClickException(f"{printable(problem)}.\nFix: {printable(fix)}.")
    click.echo(f"{styled('ok', sys.stdout, fg='green')}  linked: {printable(status)}")


def _report_on_browsers(relay: Connect, timeout: float) -> None:
    """A relay that no browser can reach still serves `vgc join`, so that is only a note."""
    from ..traffic.browser_check import check_for_browsers  # Only this check pays for ssl.

    ok, text = check_for_browsers(relay, timeout)
    mark = styled("ok", sys.stdout, fg="green") if ok else styled("note", sys.stdout, fg="yellow")
    click.echo(f"{mark}  {printable(text)}")


def _attempt(endpoint: str, timeout: float, stop: Stop) -> tuple[bool, Status]:
    ready = _READY_FOR_FRIEND.get(type(parse_endpoint(endpoint)))
    with Link(endpoint) as link:
        link.message_received = lambda message: None
        runner = Runner({"": link}, stop, None, say=lambda status: None)

        def done() -> bool:
            return bool(link.connected or link.status.code is ready or stop)

        with contextlib.suppress(GaveUp):
            runner.poll_until(time.perf_counter() + timeout, done)
        return link.connected, link.status.present
