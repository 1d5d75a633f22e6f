"""A small game runtime, and the one place that wraps SDL2. See ``docs/runtime.md``.

Only ``sdl``, ``window``, ``fonts`` and ``pump`` import SDL, and they load when a window opens.
"""

from .events import Key, NoDisplayError, Pointer, Typed
from .loop import Scene, run
from .menu import Menu
from .screen import Screen

__all__ = ["Key", "Menu", "NoDisplayError", "Pointer", "Scene", "Screen", "Typed", "run"]
