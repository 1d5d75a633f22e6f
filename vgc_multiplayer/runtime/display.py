"""Opening windows. SDL is imported only on a call, since that takes a quarter of a second."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .sdl.window import Window


def require_display() -> None:
    """Raise ``NoDisplayError`` unless windows can be shown."""
    from . import sdl

    sdl.start()


def copy_text(text: str) -> bool:
    """Put text on the clipboard. False if that failed, as it does with no window open."""
    from . import sdl

    return sdl.write_clipboard(text)


def open_window(
    title: str, size: tuple[int, int], *, minimum: tuple[int, int], offset: int = 0
) -> "Window":
    """Open a window, with sizes in points. Raises ``NoDisplayError``."""
    from .sdl.window import Window

    return Window(title, size, minimum, offset)
