"""Turning SDL's one queue of events into plain values, window by window."""

import string
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import byref, c_int, c_void_p
from typing import Any

from ..events import (
    Closed,
    Dropped,
    Exposed,
    Key,
    Pasted,
    Pointer,
    PointerLeft,
    RightButton,
    ToolEvent,
    Typed,
    Wheel,
)
from . import read_clipboard, sdl2

EVERY_WINDOW = 0
"""In place of a window's id, for an event that all windows get, such as a gamepad's."""

_BLOCKED_AFTER = 0.01
_LETTERS = frozenset(string.ascii_lowercase)
_STICK_THRESHOLD = 12_000
_STICK = {0: ("pad stick left", "pad stick right"), 1: ("pad stick up", "pad stick down")}
_MOUSE = {sdl2.SDL_MOUSEBUTTONDOWN: "press", sdl2.SDL_MOUSEBUTTONUP: "release"}
_WINDOW_EVENTS: dict[int, ToolEvent] = {
    sdl2.SDL_WINDOWEVENT_CLOSE: Closed(),
    sdl2.SDL_WINDOWEVENT_LEAVE: PointerLeft(),
}


class _Keyboard:
    """Translates key and text events, whatever the keyboard's layout."""

    def __init__(self) -> None:
        self._in_shortcut = False
        self._held: dict[int, str] = {}  # By scancode, the name under which a key was pressed.

    def key(self, raw: Any) -> Key | Pasted:
        down, scancode, modifiers = (
            raw.type == sdl2.SDL_KEYDOWN,
            raw.keysym.scancode,
            raw.keysym.mod,
        )
        # A key is released under the name that it was pressed with, even if the layout has changed.
        name = self._held.pop(scancode, None) or _name_of(raw.keysym)
        if down:
            self._held[scancode] = name
        # On Windows, Ctrl with Alt is AltGr, which types: a German @ is AltGr+Q.
        ctrl = bool(modifiers & (sdl2.KMOD_CTRL | sdl2.KMOD_GUI)) and not modifiers & sdl2.KMOD_ALT
        shift = bool(modifiers & sdl2.KMOD_SHIFT)
        self._in_shortcut = down and ctrl
        if down and ((ctrl and name == "v") or (shift and name == "insert")):
            return Pasted(read_clipboard())
        return Key(name, down, bool(raw.repeat), ctrl, shift)

    def text(self, raw: Any) -> Iterator[Typed]:
        """Yield nothing during a shortcut: X11 sends its letter as text if that is not Latin."""
        if not self._in_shortcut:
            yield Typed(raw.text.decode(errors="replace"))


def _name_of(keysym: Any) -> str:
    """Name a key. One whose Latin letter the layout lacks gets its name on a US keyboard."""
    name: str = sdl2.SDL_GetKeyName(keysym.sym).decode(errors="replace").lower()
    if sdl2.SDL_SCANCODE_A <= keysym.scancode <= sdl2.SDL_SCANCODE_Z and name not in _LETTERS:
        letter = ord("a") + keysym.scancode - sdl2.SDL_SCANCODE_A
        if sdl2.SDL_GetScancodeFromKey(letter) == sdl2.SDL_SCANCODE_UNKNOWN:
            return chr(letter)
    return "return" if name == "keypad enter" else name


_keyboard = _Keyboard()
_stick_keys_down: set[str] = set()


@contextmanager
def calling_while_blocked(function: Callable[[], object]) -> Iterator[None]:
    """Call ``function`` again and again if taking events blocks. It must take none itself.

    Windows stays inside ``SDL_PollEvent`` for as long as a window is dragged or resized. SDL still
    calls event watchers then: on each move, and from a timer while the mouse rests.
    An exception cannot pass through SDL, so it ends the calls and is raised afterwards.
    """
    thread, blocked_at = threading.get_ident(), time.perf_counter() + _BLOCKED_AFTER
    errors: list[BaseException] = []
    running = False

    def on_event(_data: object, _event: object) -> int:
        nonlocal running
        if threading.get_ident() == thread and not (running or errors):
            running = True
            try:
                if time.perf_counter() >= blocked_at:
                    function()
            except BaseException as error:
                errors.append(error)
            running = False
        return 0

    watcher = sdl2.SDL_EventFilter(on_event)
    sdl2.SDL_AddEventWatch(watcher, None)
    try:
        yield
    finally:
        sdl2.SDL_DelEventWatch(watcher, None)
    if errors:
        raise errors[0]


def pending_events() -> Iterator[tuple[int, ToolEvent]]:
    """Yield each event with its window's id. Positions are in SDL's window coordinates."""
    raw = sdl2.SDL_Event()
    while sdl2.SDL_PollEvent(byref(raw)):
        if raw.type in (sdl2.SDL_KEYDOWN, sdl2.SDL_KEYUP):
            yield raw.key.windowID, _keyboard.key(raw.key)
        elif raw.type == sdl2.SDL_TEXTINPUT:
            yield from ((raw.text.windowID, typed) for typed in _keyboard.text(raw.text))
        elif raw.type == sdl2.SDL_MOUSEMOTION:
            yield raw.motion.windowID, Pointer(raw.motion.x, raw.motion.y)
        elif raw.type in _MOUSE and raw.button.button == sdl2.SDL_BUTTON_LEFT:
            yield raw.button.windowID, Pointer(raw.button.x, raw.button.y, _MOUSE[raw.type])
        elif raw.type in _MOUSE and raw.button.button == sdl2.SDL_BUTTON_RIGHT:
            down = raw.type == sdl2.SDL_MOUSEBUTTONDOWN
            yield raw.button.windowID, RightButton(raw.button.x, raw.button.y, down)
        elif raw.type == sdl2.SDL_MOUSEWHEEL:
            x, y = c_int(), c_int()
            sdl2.SDL_GetMouseState(byref(x), byref(y))
            yield raw.wheel.windowID, Wheel(x.value, y.value, raw.wheel.y)
        elif raw.type == sdl2.SDL_WINDOWEVENT:
            yield raw.window.windowID, _WINDOW_EVENTS.get(raw.window.event, Exposed())
        elif raw.type == sdl2.SDL_DROPFILE:
            dropped = Dropped(raw.drop.file.decode(errors="surrogateescape"))
            sdl2.SDL_free(c_void_p.from_buffer(raw, sdl2.SDL_DropEvent.file.offset))
            yield raw.drop.windowID, dropped
        elif raw.type == sdl2.SDL_QUIT:
            yield EVERY_WINDOW, Closed()
        else:
            yield from ((EVERY_WINDOW, key) for key in _gamepad(raw))


def _gamepad(raw: Any) -> Iterator[Key]:
    if raw.type == sdl2.SDL_CONTROLLERDEVICEADDED:
        sdl2.SDL_GameControllerOpen(raw.cdevice.which)
    elif raw.type == sdl2.SDL_CONTROLLERDEVICEREMOVED:
        sdl2.SDL_GameControllerClose(sdl2.SDL_GameControllerFromInstanceID(raw.cdevice.which))
    elif raw.type in (sdl2.SDL_CONTROLLERBUTTONDOWN, sdl2.SDL_CONTROLLERBUTTONUP):
        name = sdl2.SDL_GameControllerGetStringForButton(raw.cbutton.button) or b""
        yield Key(f"pad {name.decode()}", down=raw.type == sdl2.SDL_CONTROLLERBUTTONDOWN)
    elif raw.type == sdl2.SDL_CONTROLLERAXISMOTION and raw.caxis.axis in _STICK:
        for sign, name in zip((-1, 1), _STICK[raw.caxis.axis], strict=True):
            down = sign * raw.caxis.value > _STICK_THRESHOLD
            if down != (name in _stick_keys_down):
                _stick_keys_down.symmetric_difference_update({name})
                yield Key(name, down=down)
