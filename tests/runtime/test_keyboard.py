"""Keyboard layouts: SDL's own events, and real ones from an X server."""

import ctypes
import shutil
import subprocess
import sys

import pytest

from firmware_sim.programs.desktop.screen import virtual_screen
from support import until
from vgc_multiplayer.runtime.events import Key, Typed

# X's numbers for places on the keyboard, by what a US layout has there.
Q, W, A, Z, X, C, V, B, I, DOT, SLASH = 24, 25, 38, 52, 53, 54, 55, 56, 31, 60, 61  # noqa: E741
CTRL = 37
# Each layout's keys for Q, Z, X, C and V, and what the first of them types.
LAYOUTS = {
    "us": ([Q, Z, X, C, V], "q"),
    "ru": ([Q, Z, X, C, V], "й"),
    "gr": ([Q, Z, X, C, V], ";"),
    "il": ([Q, Z, X, C, V], "/"),
    "fr": ([A, W, X, C, V], "q"),
    "us -variant dvorak": ([X, SLASH, B, I, DOT], "q"),
}
REPORTER = """
from vgc_multiplayer.runtime import Key, Scene, Typed, run
from vgc_multiplayer.runtime.display import copy_text

class Reporter(Scene):
    shown = False

    def render(self, screen):
        if not self.shown:
            self.shown = copy_text("pasted")
            print("ready", flush=True)

    def handle(self, event):
        if isinstance(event, Typed):
            print(ascii(event.text), flush=True)
        elif isinstance(event, Key) and event.down and "ctrl" not in event.name:
            print("^" * event.ctrl + event.name, flush=True)

run(Reporter())
"""


@pytest.fixture
def push(window):
    """Give a window one of SDL's key events, and perhaps text, and return what it makes of them."""
    opened = window((50, 50))
    from vgc_multiplayer.runtime.sdl import sdl2

    def push(place, letter, *held, down=True, text=""):
        raw = sdl2.SDL_Event(type=sdl2.SDL_KEYDOWN if down else sdl2.SDL_KEYUP)
        raw.key.keysym.scancode = sdl2.SDL_GetScancodeFromName(place.encode())
        raw.key.keysym.sym = sdl2.SDL_GetKeyFromName(letter.encode())
        raw.key.keysym.mod = sum(getattr(sdl2, f"KMOD_{name}") for name in held)
        sdl2.SDL_PushEvent(ctypes.byref(raw))
        if text:
            raw = sdl2.SDL_Event(type=sdl2.SDL_TEXTINPUT)
            raw.text.text = text.encode()
            sdl2.SDL_PushEvent(ctypes.byref(raw))
        return opened.events()

    opened.events()
    return push


def test_altgr_types_and_is_no_shortcut(push):
    assert push("Q", "Q", "LCTRL", "RALT", text="@") == [Key("q"), Typed("@")]
    assert push("Q", "Q", down=False) == [Key("q", down=False)]


def test_a_key_is_released_under_its_name_when_the_layout_changes_meanwhile(push):
    assert push("W", "Z") + push("W", "W", down=False) == [Key("z"), Key("z", down=False)]


def test_a_shortcut_types_nothing(push):
    assert push("C", "C", "LCTRL", text="\u0441") == [Key("c", ctrl=True)]
    assert push("C", "C", down=False, text="é") == [Key("c", down=False), Typed("é")]


def test_shift_insert_pastes(push):
    from vgc_multiplayer.runtime import sdl

    sdl.write_clipboard("words")
    assert push("Insert", "Insert", "LSHIFT") == [Typed("words")]
    push("Insert", "Insert", down=False)


@pytest.mark.slow
@pytest.mark.parametrize("layout", LAYOUTS)
def test_letters_and_shortcuts_on_a_real_layout(layout, stack, spawn, monkeypatch):
    if not all(map(shutil.which, ["Xvfb", "xdotool", "setxkbmap"])):
        pytest.skip("needs Xvfb, xdotool and setxkbmap")
    (q, z, x, c, v), typed = LAYOUTS[layout]
    monkeypatch.setenv("DISPLAY", stack.enter_context(virtual_screen()).display)
    monkeypatch.setenv("LC_ALL", "C.UTF-8")

    def run(command):
        subprocess.run(command.split(), check=True, timeout=20)

    run(f"xdotool key {CTRL}")  # X resets the layout when this keyboard is first used.
    run(f"setxkbmap {layout}")
    game = spawn(command=[sys.executable, "-c", REPORTER])
    until(lambda: "ready" in game.out())
    run(f"xdotool key {q} keydown {CTRL} key {q} {z} {x} {c} {v} keyup {CTRL} key Escape")
    until(lambda: "escape" in game.out())
    wanted = ["ready", "q", ascii(typed), "^q", "^z", "^x", "^c", "'pasted'", "escape"]
    assert game.out().split() == wanted
