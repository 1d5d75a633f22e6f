"""Windows, drawing and input: the one place that wraps SDL2.

Only ``sdl``, ``window``, ``fonts`` and ``pump`` import it, and they load when a window opens.
"""

from .screen import Screen

__all__ = ["Screen"]
