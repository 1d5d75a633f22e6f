"""What becomes of the enabled links when the process exits or forks."""

import atexit
import os
from collections.abc import Callable
from typing import NamedTuple

from ...clock import monotonic

_HANDOVER_TIME = 0.25  # How long other threads get to hand their links over.

Finish = Callable[[float], None]
"""Closes a link. Its argument is when to stop waiting for the thread that owns it."""


class Hooks(NamedTuple):
    begin_exit: Callable[[], Finish]
    after_fork: Callable[[], None]


enabled: dict[object, Hooks] = {}
"""By a key that is unique to each link."""


@atexit.register
def _at_exit() -> None:
    finishes = [hooks.begin_exit() for hooks in list(enabled.values())]
    give_up = monotonic() + _HANDOVER_TIME
    for finish in finishes:
        finish(give_up)


def _after_fork() -> None:
    for hooks in list(enabled.values()):
        hooks.after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
