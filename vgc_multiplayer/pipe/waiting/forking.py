"""Keeping a forked child away from its parent's sockets and ports.

A child that held one would keep it open after the parent had closed it, and a child that used one
would speak for the parent.
"""

import contextlib
import os
from collections.abc import Callable
from typing import Any, Protocol, TypeVar
from weakref import WeakKeyDictionary


class _Closeable(Protocol):
    def close(self) -> None: ...


T = TypeVar("T")
C = TypeVar("C", bound=_Closeable)

_actions: WeakKeyDictionary[Any, Callable[[Any], None]] = WeakKeyDictionary()


def in_child(owner: T, action: Callable[[T], None]) -> None:
    """Call ``action(owner)`` in any child that is forked while ``owner`` exists."""
    _actions[owner] = action


def closed_in_child(resource: C) -> C:
    """Have a child close its copy. ``close`` must do no more than release descriptors."""
    in_child(resource, type(resource).close)
    return resource


def _after_fork() -> None:
    for owner, action in list(_actions.items()):
        with contextlib.suppress(OSError):
            action(owner)
    _actions.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
