from typing import Any

import click

from vgc_multiplayer.pipe.link.gated import GatedLink
from vgc_multiplayer.pipe.transports.endpoint import Auto, Serial, parse_endpoint

from ..terminal.ports import holds_port
from ..traffic.runner import Runner
from ..traffic.self_link import kept_apart
from .bridging import bridge_options, open_bridge
from .layouts import end_at, take_types_for
from .options import ENDPOINT, baud_option, max_message_option, timeout_option


@click.command("bridge")
@click.argument("a", type=ENDPOINT)
@click.argument("b", type=ENDPOINT)
@baud_option("a", "b")
@max_message_option
@bridge_options
@timeout_option(None)
def command(a: str, b: str, max_message: int, timeout: float | None, **options: Any) -> None:
    """Join any two endpoints, so that each game has the other for its peer.

    Neither is connected until both are there. When one leaves, the other is disconnected.
    With --convert, a console can play a desktop build whose structs are laid out differently.

    Example: vgc bridge usb auto --delay 75 --jitter 15
    """
    first, second = parse_endpoint(a), parse_endpoint(b)
    if first == second and isinstance(first, Auto):
        raise click.UsageError(
            "the two ends would link to each other; give them different ports, or use `vgc pair`."
        )
    if first == second and isinstance(first, Serial) and first.which:
        raise click.UsageError("the two ends are one port; a game cannot be its own peer.")
    left, right = (GatedLink(finder, max_message=max_message) for finder in kept_apart(a, b))
    links = {"A": left, "B": right}
    ports = [link for link, endpoint in ((left, a), (right, b)) if holds_port(endpoint)]
    types = take_types_for(end_at(a, left), end_at(b, right), options)
    with open_bridge(links, types, **options) as session, left, right:
        runner = Runner(links, session.stop, timeout, session.say, connections=options["as_json"])
        session.run(lambda wait: runner.poll(min(wait, session.bridge.forward())), ports=ports)
