"""Waiting on several links at once."""

from collections.abc import Iterable
from math import inf
from time import monotonic

from ..transports.waiting import Watch, countdown, waiter
from .api import Link
from .switchboard import LONGEST_WAIT


def poll_all(links: Iterable[Link], timeout: float | None = 0.0) -> None:
    """Poll several links, waiting up to ``timeout`` seconds for something to happen on any."""
    poll_beside(list(links), {}, timeout)


def poll_beside(links: list[Link], others: Watch, timeout: float | None) -> None:
    """Like ``poll_all``, but also return when one of some other descriptors is ready."""
    for left in countdown(timeout):
        watch = others.copy()
        deadline = inf
        for link in links:
            board = link._board
            watch |= board.watch
            if board.events or link._run or (link.message_received and link._inbox.entries):
                deadline = 0.0
            elif board.deadline < deadline:
                deadline = board.deadline
        wait = min(left, deadline - monotonic(), LONGEST_WAIT)
        ready = waiter(watch)(1000 * wait) if wait > 0 else []
        if any([link._turn(0.0) for link in links]) or any(fd in others for fd, _ in ready):
            return
