"""All that calls SDL. Importing this package loads it, so ``display.py`` does that on demand."""

import functools
import os
import warnings

from ..events import NoDisplayError

try:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # PySDL2 warns that it is using pysdl2-dll.
        import sdl2
        from sdl2 import sdlgfx, sdlttf
except (ImportError, RuntimeError) as error:
    raise NoDisplayError(f"SDL2 could not be loaded ({error})") from error

__all__ = ["last_error", "read_clipboard", "sdl2", "sdlgfx", "sdlttf", "start", "write_clipboard"]

# The largest message fits, even as a C array. So a paste that is cut here could not be sent anyway.
_PASTE_LIMIT = 512 * 1024
_HINTS = {
    b"SDL_NO_SIGNAL_HANDLERS": b"1",  # Otherwise SDL turns SIGTERM into a quit event.
    b"SDL_WINDOWS_DPI_SCALING": b"1",
    b"SDL_MOUSE_FOCUS_CLICKTHROUGH": b"1",
    b"SDL_VIDEO_ALLOW_SCREENSAVER": b"1",
}


@functools.cache
def start() -> None:
    """Initialise SDL, once. Raises ``NoDisplayError``."""
    for name, value in _HINTS.items():
        sdl2.SDL_SetHint(name, value)
    if sdl2.SDL_Init(sdl2.SDL_INIT_VIDEO) != 0:
        raise NoDisplayError(f"there is no display ({last_error()})")
    # With no display SDL falls back on an invisible driver. Accept one only if it was asked for.
    invisible = sdl2.SDL_GetCurrentVideoDriver() in (b"offscreen", b"dummy", b"evdev")
    if invisible and not os.environ.get("SDL_VIDEODRIVER"):
        sdl2.SDL_Quit()
        raise NoDisplayError("there is no display")
    sdl2.SDL_InitSubSystem(sdl2.SDL_INIT_GAMECONTROLLER)
    sdlttf.TTF_Init()


def last_error() -> str:
    return str(sdl2.SDL_GetError().decode(errors="replace"))


def read_clipboard() -> str:
    """Return the start of the clipboard's text. The clipboard works once a window is open."""
    return bytes(sdl2.SDL_GetClipboardText() or b"")[:_PASTE_LIMIT].decode(errors="replace")


def write_clipboard(text: str) -> bool:
    """Put text on the clipboard. False if the system refused it."""
    return bool(sdl2.SDL_SetClipboardText(text.encode(errors="replace")) == 0)
