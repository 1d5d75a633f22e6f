"""The system's clipboard. It works once a window is open."""

from . import sdl2

# The largest message as a C array fits. So text that is cut here is too long to be sent.
_PASTE_LIMIT = 512 * 1024


def read() -> str:
    """The start of what is on the clipboard."""
    return bytes(sdl2.SDL_GetClipboardText() or b"")[:_PASTE_LIMIT].decode(errors="replace")


def write(text: str) -> bool:
    """Put text on the clipboard. False if the system refused it."""
    return bool(sdl2.SDL_SetClipboardText(text.encode(errors="replace")) == 0)
