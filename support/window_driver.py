"""Driving a window as a user does: by what it says, with the mouse and the keyboard."""

import struct
import time

import pytest

from support import until
from vgc_multiplayer.runtime.events import Key, Pointer, RightButton, Typed

imgui = pytest.importorskip("imgui_bundle").imgui

from companion.gui.toolkit import controls  # noqa: E402
from companion.gui.toolkit.canvas import Canvas  # noqa: E402
from companion.traffic.capture import Record  # noqa: E402

TYPES = """
from enum import IntEnum
from typing import Annotated
from vgc_multiplayer.messages import Message, f64, i16, u8

class Mode(IntEnum):
    Cruise = 0
    Boost = 1

class Spot(Message):
    x: i16
    y: i16

class Telemetry(Message, type_byte=1, packed=True):
    mode: Annotated[Mode, u8]
    heat: f64
    pos: Spot

class Chat(Message, type_byte=2):
    words: str
"""


def telemetry(t, heat, x=0):
    return Record(t, "message", "in", struct.pack("<BBdhh", 1, 0, heat, x, -2))


class Driver:
    """``places`` holds each text of the last frame, with its middle."""

    def __init__(self, view, window, stack, monkeypatch, clock=time.perf_counter):
        self.view, self.window, self.places = view, window, []

        def spy(owner, name, locate):
            real = getattr(owner, name)

            def call(*args, **options):
                result = real(*args, **options)
                self.places.append(locate(result, *args))
                return result

            monkeypatch.setattr(owner, name, call)

        def written(width, rect, words, colour=None, align=0):
            return words, rect.x + (rect.w - width) * align + width / 2, rect.y + rect.h / 2

        def item(_, label, *rest):
            low, high = imgui.get_item_rect_min(), imgui.get_item_rect_max()
            return label, (low.x + high.x) / 2, (low.y + high.y) / 2

        spy(controls, "write", written)
        for name in (
            "button",
            "menu_item",
            "selectable",
            "text_unformatted",
            "begin_combo",
            "begin_menu",
        ):
            spy(imgui, name, item)
        self.canvas = stack.enter_context(Canvas(view, window, clock))

    def draw(self):
        """Let it work, draw a frame, and return all that the frame says."""
        self.view.work(time.perf_counter() + 0.02)
        self.places.clear()
        self.canvas.draw()
        return "\n".join(words for words, _, _ in self.places)

    def wait(self, words):
        until(lambda: words in self.draw())

    def do(self, *events):
        for event in events:
            self.canvas.handle(event)
        return self.draw()

    def keys(self, *chords):
        for chord in chords:
            *held, name = chord.split("+")
            key = Key(name, ctrl="ctrl" in held, shift="shift" in held)
            self.canvas.handle(key)
            self.canvas.handle(Key(name, down=False))
        return self.draw()

    def type(self, text, *chords):
        self.canvas.handle(Typed(text))
        return self.keys(*chords)

    def find(self, words, *, last=False):
        self.draw()
        exact = [(x, y) for text, x, y in self.places if text == words]
        found = exact or [(x, y) for text, x, y in self.places if words in text]
        assert found, f"{words!r} is not among {[text for text, _, _ in self.places]}"
        return found[-1 if last else 0]

    def click(self, where):
        x, y = self.find(where) if isinstance(where, str) else where
        return self.do(Pointer(x, y), Pointer(x, y, "press"), Pointer(x, y, "release"))

    def menu(self, where, item):
        x, y = self.find(where)
        self.do(Pointer(x, y), RightButton(x, y, True), RightButton(x, y, False))
        return self.click(item)

    def drag(self, start, end):
        (x, y), (to_x, to_y) = (self.find(at) if isinstance(at, str) else at for at in (start, end))
        self.do(Pointer(x, y), Pointer(x, y, "press"), Pointer(to_x, to_y))
        return self.do(Pointer(to_x, to_y, "release"))

    @property
    def clipboard(self):
        return imgui.get_clipboard_text()
