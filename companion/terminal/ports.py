"""Freeing a command's serial ports from the keyboard, so that a game can be flashed meanwhile."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from vgc_multiplayer import Link
from vgc_multiplayer.pipe.transports.endpoint import Serial, parse_endpoint

from ..traffic.runner import Stop
from .keys import has_keyboard

RELEASED = "The port is free. Press Enter to take it back."
_HINT = "Type /release to free the port, so that you can flash a game."


def holds_port(endpoint: str) -> bool:
    return isinstance(parse_endpoint(endpoint), Serial)


@contextmanager
def offer_release(ports: Sequence[Link], stop: Stop, say: Callable[[str], None]) -> Iterator[None]:
    """At a terminal, obey ``/release`` and ``/take`` for the ``with`` block. The caller polls."""
    if not (ports and has_keyboard() and sys.stderr.isatty()):
        yield
        return
    from .editor import read_plain_lines  # Here, since prompt-toolkit is slow to import.

    def run_command(line: str) -> None:
        if line == "/release":
            for link in ports:
                link.disable()
            say(RELEASED)
        elif line in ("/take", ""):
            for link in ports:
                link.enable()
        else:
            say(_HINT)

    say(_HINT)
    with read_plain_lines(
        lambda line: ports[0].call_soon(partial(run_command, line.strip())), stop
    ):
        yield
