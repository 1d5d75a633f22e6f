"""SDL's key and text events as plain values, whatever the keyboard's layout."""

import string
from collections.abc import Iterator
from typing import Any

from ..events import Key, Pasted, Typed
from . import clipboard, sdl2

_LETTERS = frozenset(string.ascii_lowercase)


class Keyboard:
    def __init__(self) -> None:
        self._in_shortcut = False
        self._held: dict[int, str] = {}  # Each key's name when it was pressed, by its place.

    def key(self, raw: Any) -> Key | Pasted:
        down, place, modifiers = raw.type == sdl2.SDL_KEYDOWN, raw.keysym.scancode, raw.keysym.mod
        # A key is released under the name that it was pressed with, even if the layout has changed.
        name = self._held.pop(place, None) or _name_of(raw.keysym)
        if down:
            self._held[place] = name
        # On Windows, Ctrl with Alt is AltGr, which types: a German @ is AltGr+Q.
        ctrl = bool(modifiers & (sdl2.KMOD_CTRL | sdl2.KMOD_GUI)) and not modifiers & sdl2.KMOD_ALT
        shift = bool(modifiers & sdl2.KMOD_SHIFT)
        self._in_shortcut = down and ctrl
        if down and ((ctrl and name == "v") or (shift and name == "insert")):
            return Pasted(clipboard.read())
        return Key(name, down, bool(raw.repeat), ctrl, shift)

    def text(self, raw: Any) -> Iterator[Typed]:
        """Nothing for a shortcut, though X11 types the letter of one if it is not Latin."""
        if not self._in_shortcut:
            yield Typed(raw.text.decode(errors="replace"))


def _name_of(keysym: Any) -> str:
    """A Latin letter that the layout lacks is where a US keyboard has it."""
    name: str = sdl2.SDL_GetKeyName(keysym.sym).decode(errors="replace").lower()
    if sdl2.SDL_SCANCODE_A <= keysym.scancode <= sdl2.SDL_SCANCODE_Z and name not in _LETTERS:
        letter = ord("a") + keysym.scancode - sdl2.SDL_SCANCODE_A
        if sdl2.SDL_GetScancodeFromKey(letter) == sdl2.SDL_SCANCODE_UNKNOWN:
            return chr(letter)
    return "return" if name == "keypad enter" else name
