"""Ending a command cleanly on Ctrl-C, SIGTERM or SIGHUP."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from vgc_multiplayer import Link

from ..traffic.runner import Runner, Stop
from .output import say


@contextmanager
def stop_on_signals() -> Iterator[Stop]:
    """Make a signal set the ``Stop``, so that no frame is cut. A second signal interrupts."""
    stop = Stop()

    def handle(number: int, frame: FrameType | None) -> None:
        if stop:
            raise KeyboardInterrupt
        stop.request()

    numbers = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        numbers.pop()  # Under nohup.
    previous = [signal.signal(number, handle) for number in numbers]
    try:
        yield stop
    finally:
        for number, handler in zip(numbers, previous, strict=True):
            signal.signal(number, handler)


@contextmanager
def stop_on_first_sigterm() -> Iterator[Stop]:
    """Make one SIGTERM set this ``Stop`` instead. The next does what it did before."""
    received, previous = Stop(), signal.getsignal(signal.SIGTERM)

    def handle(number: int, frame: FrameType | None) -> None:
        received.request()
        signal.signal(signal.SIGTERM, previous)

    signal.signal(signal.SIGTERM, handle)
    try:
        yield received
    finally:
        signal.signal(signal.SIGTERM, previous)


@contextmanager
def record_sighups() -> Iterator[list[int]]:
    """Yield a list that each SIGHUP is appended to, even under nohup. On Windows it stays empty."""
    noted: list[int] = []
    if sys.platform == "win32":
        yield noted
    else:
        previous = signal.signal(signal.SIGHUP, lambda number, frame: noted.append(number))
        try:
            yield noted
        finally:
            signal.signal(signal.SIGHUP, previous)


@contextmanager
def run_link(link: Link, timeout: float | None) -> Iterator[Runner]:
    """Enable the link for the ``with`` block. Handles signals, and prints its status."""
    with stop_on_signals() as stop, link:
        yield Runner({"": link}, stop, timeout, say)
