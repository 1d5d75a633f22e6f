import ctypes
import itertools
import string

import pytest

from support import colour_at, needs_linux, run_python
from vgc_multiplayer.runtime import Screen
from vgc_multiplayer.runtime.buttons import Buttons
from vgc_multiplayer.runtime.events import Dropped, Key, Pointer, Typed
from vgc_multiplayer.runtime.geometry import Rect

RED, BLACK, WHITE = (255, 0, 0), (0, 0, 0), (255, 255, 255)


def lit(window, rect):
    spots = [(rect.x + x, rect.y + y) for x in range(rect.w) for y in range(rect.h)]
    return sum(colour_at(window, *spot) != BLACK for spot in spots)


def test_the_screen_is_scaled_by_whole_pixels_and_clipped(window):
    window, screen = window((300, 280)), Screen()
    screen.rect(127, 127, 5, 5, RED)
    screen.text(0, 0, "l")
    assert window.show(screen, window.begin(BLACK)) == Rect(22, 12, 256, 256)
    assert [colour_at(window, x, 267) for x in (275, 276, 277, 278)] == [BLACK, RED, RED, BLACK]
    assert lit(window, Rect(22, 12, 8, 12)) == 7 * 4  # An L has seven dots.


@pytest.mark.parametrize("system_font", [True, False])
def test_text_is_drawn_with_or_without_a_font_file(window, monkeypatch, system_font):
    from vgc_multiplayer.runtime.sdl import fonts

    if not system_font:
        monkeypatch.setattr(fonts, "open_system_font", lambda pixels: None)
    for opened in (window((128, 128)), window((128, 128))):
        screen = Screen()
        screen.text(0, 4, "Hé\0\ud800" + "x" * 500, WHITE)
        opened.show(screen, opened.begin(BLACK))
        assert lit(opened, Rect(0, 0, 60, 20)) > 10


def test_every_character_of_an_invitation_looks_like_no_other(window):
    window, pictures = window((640, 64)), set()
    characters = string.ascii_letters + string.digits + "@.-_:[]%"
    for character in characters:
        screen = Screen()
        screen.text(0, 2, f"{character}@")
        window.show(screen, window.begin(BLACK)._replace(h=640))
        spots = itertools.product(range(0, 20, 2), range(0, 45, 3))
        pictures.add(tuple(colour_at(window, *spot) for spot in spots))
    assert len(pictures) == len(characters)


def test_the_lines_of_a_wrapped_address_share_a_font():
    screen = Screen()
    screen.text(0, 0, "@" + "relay." * 9)
    assert [line.in_pixel_font for line in list(screen)[1:]] == [False, False]


def test_high_dpi_draws_points_as_several_pixels(window, monkeypatch):
    monkeypatch.setenv("GDK_SCALE", "2")
    window = window((100, 50))
    assert (window.begin(BLACK), window.scale) == (Rect(0, 0, 100, 50), 2)
    assert window.show(Screen(), Rect(0, 0, 64, 64)) == Rect(0, 0, 64, 64)


def test_events_reach_their_own_window_as_plain_values(window):
    first, second = window((50, 50)), window((50, 50))
    from vgc_multiplayer.runtime.sdl import sdl2

    def push(kind, member, **fields):
        raw = sdl2.SDL_Event(type=kind)
        for name, value in fields.items():
            setattr(getattr(raw, member), name, value)
        sdl2.SDL_PushEvent(ctypes.byref(raw))

    first.events(), second.events()
    push(sdl2.SDL_KEYDOWN, "key", windowID=first.id, keysym=sdl2.SDL_Keysym(sym=sdl2.SDLK_LEFT))
    push(sdl2.SDL_TEXTINPUT, "text", windowID=second.id, text="é".encode())
    push(sdl2.SDL_MOUSEBUTTONDOWN, "button", windowID=second.id, button=1, x=3, y=4)
    push(sdl2.SDL_CONTROLLERBUTTONDOWN, "cbutton", button=sdl2.SDL_CONTROLLER_BUTTON_A)
    for value in (-30_000, -31_000, 0):
        push(sdl2.SDL_CONTROLLERAXISMOTION, "caxis", axis=1, value=value)
    pad = [Key("pad a"), Key("pad stick up"), Key("pad stick up", down=False)]
    assert first.events() == [Key("left"), *pad]
    assert second.events() == [Typed("é"), Pointer(3, 4, "press"), *pad]


def test_a_tap_between_two_frames_is_not_missed():
    buttons = Buttons()
    for event in (Key("z"), Key("z", down=False), Key("pad dpleft"), Key("q")):
        buttons.handle(event)
    assert [buttons.take(), buttons.take()] == [{"a", "left"}, {"left"}]


def test_a_shortcut_presses_no_button():
    buttons = Buttons()
    for event in (Key("c", ctrl=True), Key("left", ctrl=True)):
        buttons.handle(event)
    assert buttons.take() == {"left"}


def test_the_largest_message_can_be_pasted_whole_as_a_c_array(window):
    window((50, 50))
    from vgc_multiplayer.runtime import sdl

    assert sdl.write_clipboard(array := "{" + "0xff, " * 65535 + "}")
    assert sdl.read_clipboard() == array


@needs_linux
def test_sdls_invisible_fallback_counts_as_no_display():
    source = """if True:
        from vgc_multiplayer.runtime.events import NoDisplayError
        from vgc_multiplayer.runtime.display import require_display
        try:
            require_display()
        except NoDisplayError as error:
            print(error)
    """
    assert "no display" in run_python(source)


def test_a_dropped_file_reaches_a_tool_and_not_a_game(window):
    opened = window((50, 50))
    from vgc_multiplayer.runtime.sdl import sdl2

    def drop(path):
        raw, text = sdl2.SDL_Event(type=sdl2.SDL_DROPFILE), sdl2.SDL_malloc(len(path) + 1)
        ctypes.memmove(text, path, len(path) + 1)  # SDL's own memory, which the reader frees.
        raw.drop.windowID, raw.drop.file = opened.id, ctypes.cast(text, ctypes.c_char_p)
        sdl2.SDL_PushEvent(ctypes.byref(raw))

    drop(b"first")
    assert opened.events() == []
    drop("é.jsonl".encode())
    assert opened.tool_events(lambda: None) == [Dropped("é.jsonl")]
