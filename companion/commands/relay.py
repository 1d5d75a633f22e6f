import click

from vgc_multiplayer.pipe.transports.endpoint import RELAY_PORT
from vgc_multiplayer.relay import Relay, RelayLimits
from vgc_multiplayer.relay.clients import RelayLoad

from ..terminal.daemon import DaemonSettings, run_daemon
from .options import FiniteRange, UserPath, limit_options
from .serving import require_cert_with_key, serving_options, setup_errors

_LIMITS = {
    "connections": "Connections in all. A pair has two.",
    "per_address": "Connections from one address.",
    "mailboxes": "Mailboxes at which one address may wait.",
    "attempts": "Invitations that one address may try in a minute, and as many offered.",
    "bytes": "Bytes a second from one address.",
}


@click.command("relay", context_settings={"show_default": True})
@serving_options(RELAY_PORT, report=60)
@click.option(
    "--cert", type=UserPath(), metavar="FILE", help="Take wss too, with this PEM certificate."
)
@click.option("--key", type=UserPath(), metavar="FILE", help="Its key. SIGHUP reloads both.")
@limit_options(RelayLimits, _LIMITS)
@click.option(
    "--max-wait",
    "wait",
    type=FiniteRange(min=0, min_open=True),
    default=RelayLimits.wait,
    metavar="SECONDS",
    help="Time at a mailbox with nobody coming, or in a pair that sends nothing.",
)
def command(
    endpoint: str, cert: str | None, key: str | None, settings: DaemonSettings, **limits: int
) -> None:
    """Pair friends who use `vgc share` and `vgc join`, and forward their encrypted bytes.

    It uses one TCP port, 12978 by default, and needs no certificate, account or extra. With the
    online extra that port takes browsers too, and a published page needs --cert and --key.

    Example: vgc relay
    """
    require_cert_with_key(cert, key)
    with setup_errors():
        relay = Relay(
            endpoint,
            RelayLimits(**limits),
            cert=cert,
            key=key,
            cluster=settings.cluster,
            advertise=settings.advertise,
        )
    run_daemon(
        relay,
        relay.log,
        settings,
        connections=limits["connections"],
        summarize=_summary,
        reload=relay.reload_certificate if cert else None,
    )


def _summary(before: RelayLoad, now: RelayLoad) -> str:
    return (
        f"{now.pairs} pairs, {now.waiting} waiting, {now.pairings - before.pairings} newly paired, "
        f"{now.refusals - before.refusals} refused"
    )
