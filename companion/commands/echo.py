import click

from vgc_multiplayer import Link

from ..terminal.output import say
from ..terminal.ports import holds_port, offer_release
from ..terminal.signals import run_link
from ..traffic.compose import explain_refusal
from .options import endpoint_argument, max_message_option, timeout_option


@click.command("echo")
@endpoint_argument
@max_message_option
@timeout_option(None)
def command(endpoint: str, max_message: int, timeout: float | None) -> None:
    """Send every message straight back, until Ctrl-C.

    Example: vgc echo listen
    """
    link = Link(endpoint, max_message=max_message)
    refused = 0

    def echo(message: bytes) -> None:
        nonlocal refused
        try:
            link.send(message)
        except ValueError as error:
            if not refused:
                say(f"not echoed: {explain_refusal(error)}. Any more are only counted")
            refused += 1

    link.message_received = echo
    ports = [link] if holds_port(endpoint) else []
    with run_link(link, timeout) as runner, offer_release(ports, runner.stop, say):
        while not runner.stop:
            runner.poll()
    but = f", and not {refused} that the other side could not take" if refused else ""
    say(f"echoed {link.stats.messages_sent} messages{but}")
