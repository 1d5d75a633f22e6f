from typing import Any

import click

from vgc_multiplayer.pipe.link.gated import GatedLink
from vgc_multiplayer.pipe.transports.endpoint import Auto, Serial, parse_endpoint

from ..terminal.ports import holds_port
from ..traffic.runner import Runner
from ..traffic.self_link import kept_apart
from .bridging import bridge_options, convert_option, open_bridge, require_one_layout
from .options import ENDPOINT, baud_option, max_message_option, take_types, timeout_option


@click.command("bridge")
@click.argument("a", type=ENDPOINT)
@click.argument("b", type=ENDPOINT)
@baud_option("a", "b")
@max_message_option
@convert_option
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
    if options["convert"] and options["layout"]:
        raise click.UsageError("--convert tells each side's layout by its port; drop --layout.")
    left, right = (GatedLink(finder, max_message=max_message) for finder in kept_apart(a, b))
    links = {"A": left, "B": right}
    ports = [link for link, endpoint in ((left, a), (right, b)) if holds_port(endpoint)]
    types = take_types(options)
    consoles = [isinstance(end, Serial) and end.console for end in (first, second)]
    if types and options["convert"] is None and ports and not all(consoles):
        require_one_layout(types)
    with open_bridge(links, types, **options) as session, left, right:
        runner = Runner(links, session.stop, timeout, session.say, connections=options["as_json"])
        session.run(lambda wait: runner.poll(min(wait, session.bridge.forward())), ports=ports)
