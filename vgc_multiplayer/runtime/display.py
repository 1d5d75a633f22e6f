"""The way in to SDL, which takes a quarter of a second to import and so waits to be needed."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .window import Window


def require_display() -> None:
    """Raise ``NoDisplayError`` unless windows can be shown."""
    from . import sdl

    sdl.start()


def open_window(
    title: str, size: tuple[int, int], *, minimum: tuple[int, int], offset: int = 0
) -> "Window":
    from .window import Window

    return Window(title, size, minimum, offset)
