import time
from pathlib import Path

import click

from vgc_multiplayer import Link

from ..gui.model.controller import Controller
from ..gui.windows import has_windows, run_companion
from ..terminal.output import say
from ..terminal.signals import run_link, stop_on_signals
from ..traffic.decode import Types
from ..traffic.ping import Pinger
from .sim import running_console

_SIZES = [6, 7, 8, 16, 45, 4, 63, 64, 65, 128, 255, 511]  # Some straddle a 64-byte packet.
_TYPES = Path(__file__).parent.parent / "gui" / "demo_types.py"
_LINK_TIMEOUT = 4.0
_ECHO_TIMEOUT = 4.0
_PAUSE = 0.05


@click.command("demo")
@click.option("--headless", is_flag=True, help="Stay in the terminal, and end within ten seconds.")
def command(headless: bool) -> None:
    """Start a simulated console, link to it over a real serial port, and show the traffic.

    With a display it opens the console and the companion. In the terminal it checks an echo, and
    the status is 0 only if every message came back intact.

    Example: vgc demo --headless
    """
    if headless or not has_windows():
        _run_in_terminal()
        return
    with stop_on_signals() as stop, running_console("player") as console:
        say("Steer with the arrow keys in the console's window, and click x or y to plot it.")
        controller = Controller(console.endpoint, Types(_TYPES, [], None))
        run_companion(controller, lambda: stop or console.error, consoles={"": console})


def _run_in_terminal() -> None:
    with running_console("echo") as console:
        say(f"a simulated console is running an echo game on {console.port}")
        link = Link(f"usb:{console.port}")
        trips = Pinger(link)

        def on_message(message: bytes) -> None:
            seconds = trips.accept(message)
            verdict = "DAMAGED" if seconds is None else f"intact after {1000 * seconds:.2f} ms"
            _show("in", message, verdict)

        link.message_received = on_message
        with run_link(link, _LINK_TIMEOUT) as runner:
            runner.wait_connected()
            for size in _SIZES:
                if runner.stop or trips.waiting:
                    break
                _show("out", trips.send(size), "")
                runner.poll_until(time.perf_counter() + _ECHO_TIMEOUT, lambda: not trips.waiting)
                runner.poll_until(time.perf_counter() + _PAUSE)
    click.echo(trips.summary())
    if not trips.intact or console.findings:
        raise click.ClickException("the messages did not all come back intact.")


def _show(direction: str, message: bytes, note: str) -> None:
    start = message[:8].hex(" ") + (" .." if len(message) > 8 else "")
    click.echo(f"{direction:3} {len(message):4} bytes  {start:27} {note}".rstrip())
