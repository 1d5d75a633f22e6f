"""A small game runtime, and the one place that wraps SDL2. See ``docs/reference/runtime.md``.

SDL loads when a window opens. Only ``banners`` loads the netcode.
"""

from .events import Key, NoDisplayError, Pointer, Typed
from .loop import Scene, run
from .menu import Menu
from .screen import Screen

__all__ = ["Key", "Menu", "NoDisplayError", "Pointer", "Scene", "Screen", "Typed", "run"]
