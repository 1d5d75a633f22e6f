"""A simulated VGC Zero on a real serial port. ``docs/reference/testing.md`` describes it."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .console import Console
    from .errors import GameError
    from .findings import Finding

__all__ = ["Console", "Finding", "GameError"]

_MODULES = {"Console": ".console", "Finding": ".findings", "GameError": ".errors"}


def __getattr__(name: str) -> object:
    # pytest imports this package in every run, for its plugin. That must cost nothing.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)
