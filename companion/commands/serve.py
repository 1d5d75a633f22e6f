import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from vgc_multiplayer.games import SAMPLES
from vgc_multiplayer.pipe.transports.endpoint import DEFAULT_PORT
from vgc_multiplayer.pipe.transports.online.nearby import announce_games
from vgc_multiplayer.server import Limits, Load, Server
from vgc_multiplayer.service.listener import parse_listen

from ..play.gamefile import load_rules
from ..terminal.background import background_output
from ..terminal.daemon import DaemonSettings, run_daemon
from .options import UserPath, limit_options
from .serving import require_cert_with_key, serving_options, setup_errors

_ANNOUNCE_TIME = 2.0
_LIMITS = {
    "connections": "Connections in all.",
    "per_address": "Connections from one address.",
    "joins": "Joins a second from one address. Twice --max-per-address may come at once.",
    "rooms": "Rooms in all.",
    "rate": "Messages a second from one client.",
    "name": "Characters in a player's or a room's name.",
    "chat": "Characters in a line of chat.",
    "rules_ms": "Milliseconds for which a room's rules may run at a stretch.",
}


@click.command("serve", context_settings={"show_default": True})
@click.option(
    "--game", "files", type=UserPath(), multiple=True, metavar="FILE", help="Serve this game too."
)
@click.option("--no-samples", is_flag=True, help="Serve only the games named by --game.")
@click.option("--announce", is_flag=True, help="Appear on the local network, by mDNS.")
@serving_options(DEFAULT_PORT, report=10)
@click.option(
    "--cert", type=UserPath(), metavar="FILE", help="Take only TLS, with this PEM certificate."
)
@click.option("--key", type=UserPath(), metavar="FILE", help="Its key. SIGHUP reloads both.")
@limit_options(Limits, _LIMITS)
@background_output()
def command(
    endpoint: str,
    files: tuple[str, ...],
    no_samples: bool,
    announce: bool,
    cert: str | None,
    key: str | None,
    settings: DaemonSettings,
    **limits: int,
) -> None:
    """Run a dedicated server for the sample games and your own.

    It uses one port number, for both TCP and UDP. Only with --cert is traffic encrypted.

    Example: vgc serve 127.0.0.1 --game coins.py
    """
    require_cert_with_key(cert, key)
    if no_samples and not files:
        raise click.UsageError("--no-samples leaves nothing to serve: name a game with --game.")
    with setup_errors():
        own = [load_rules(file, SAMPLES) for file in files]
        wanted = [] if no_samples else SAMPLES
        samples = [
            load_rules(name, SAMPLES) for name in wanted if name not in {r.name for r in own}
        ]
        server = Server(
            [*samples, *own],
            endpoint,
            Limits(**limits),
            cert=cert,
            key=key,
            cluster=settings.cluster,
            advertise=settings.advertise,
        )
    log = logging.getLogger("vgc_multiplayer.server")
    names = [rules.name for rules in (*own, *samples)]
    run_daemon(
        server,
        log,
        settings,
        connections=limits["connections"],
        summarize=_summary,
        announcing=_announced(endpoint, names, log) if announce else None,
        reload=server.reload_certificate if cert else None,
    )


@contextmanager
def _announced(
    endpoint: str, games: list[str], log: logging.Logger
) -> Iterator[Callable[[], None]]:
    announcement = announce_games(parse_listen(endpoint), games)
    try:
        announcement.wait_started(_ANNOUNCE_TIME)
        log.info(announcement.obstacle or "announced on the local network")
        yield announcement.close
    finally:
        announcement.close(wait=_ANNOUNCE_TIME)


def _summary(before: Load, now: Load) -> str:
    ticks, late = now.ticks - before.ticks, now.late_ticks - before.late_ticks
    each = (now.tick_seconds - before.tick_seconds) / (ticks or 1)
    return (
        f"{now.rooms} rooms, {now.players} players, {ticks} ticks of {each * 1e6:.0f} us, "
        f"{late} late, {now.refused_messages - before.refused_messages} messages refused"
    )
