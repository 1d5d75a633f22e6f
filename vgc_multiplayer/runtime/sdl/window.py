"""A window to draw in. Its units are points, which on a high-DPI screen span several pixels."""

import os
from collections.abc import Callable
from ctypes import byref, c_int
from typing import Any, ClassVar, Self

from .. import sdl
from ..events import Event, NoDisplayError, Pointer, RightButton, ToolEvent, Wheel
from ..geometry import Colour, Rect
from ..pixelfont import CELL_WIDTH
from ..screen import FilledRect, Picture, Screen, Text
from . import fonts, polling, sdl2
from .painter import Painter

_TITLE_BAR = 40


class Window:
    """Call ``begin``, draw, then ``present``. Raises ``NoDisplayError`` if it cannot open."""

    _queues: ClassVar[dict[int, list[ToolEvent]]] = {}  # Each window's unread events, by id.

    def __init__(
        self, title: str, size: tuple[int, int], minimum: tuple[int, int], offset: int
    ) -> None:
        """``offset`` moves it that far to the right of the screen's middle."""
        sdl.start()
        self._zoom = _desktop_zoom()
        middle = sdl2.SDL_WINDOWPOS_CENTERED
        flags = sdl2.SDL_WINDOW_RESIZABLE | sdl2.SDL_WINDOW_ALLOW_HIGHDPI
        width, height = (round(side * self._zoom) for side in size)
        room = sdl2.SDL_Rect()
        if (
            sdl2.SDL_GetDisplayUsableBounds(0, room) == 0
            and sdl2.SDL_GetCurrentVideoDriver() != b"dummy"
        ):
            width, height = min(width, room.w), min(height, room.h - _TITLE_BAR)
        self._window = sdl2.SDL_CreateWindow(title.encode(), middle, middle, width, height, flags)
        # No vsync: waiting for the screen would keep the pipe waiting too.
        self._renderer = self._window and sdl2.SDL_CreateRenderer(self._window, -1, 0)
        if not self._renderer:
            raise NoDisplayError(f"no window could be opened ({sdl.last_error()})")
        least = (round(side * self._zoom) for side in minimum)
        sdl2.SDL_SetWindowMinimumSize(self._window, *least)
        if offset:
            x, y = _pair(sdl2.SDL_GetWindowPosition, self._window)
            sdl2.SDL_SetWindowPosition(self._window, max(0, x + round(offset * self._zoom)), y)
        self._fonts = fonts.TextCache(self._renderer)
        self.painter = Painter(self._renderer)
        self.id = sdl2.SDL_GetWindowID(self._window)
        self._queues[self.id] = []
        self.scale = self._zoom
        """Pixels per point."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        del self._queues[self.id]
        sdl2.SDL_DestroyRenderer(self._renderer)
        sdl2.SDL_DestroyWindow(self._window)

    def events(self, while_blocked: Callable[[], object] = lambda: None) -> list[Event]:
        """Take this window's events. ``while_blocked`` is called while Windows blocks in a drag."""
        return [event for event in self.tool_events(while_blocked) if isinstance(event, Event)]

    def tool_events(self, while_blocked: Callable[[], object]) -> list[ToolEvent]:
        """Like ``events``, but also with those that only a window with widgets needs."""
        with polling.calling_while_blocked(while_blocked):
            pending = list(polling.pending_events())
        for window_id, event in pending:
            if isinstance(event, Pointer | RightButton | Wheel):
                event = event._replace(x=event.x / self._zoom, y=event.y / self._zoom)
            for owner, queue in self._queues.items():
                if window_id in (owner, polling.EVERY_WINDOW):
                    queue.append(event)
        events, self._queues[self.id] = self._queues[self.id], []
        return events

    def measure(self) -> Rect:
        """Bring ``scale`` up to date, and return the window's area."""
        width, height = _pair(sdl2.SDL_GetRendererOutputSize, self._renderer)
        coordinates = _pair(sdl2.SDL_GetWindowSize, self._window)[0]
        self.scale = self._zoom * (width / coordinates if width and coordinates else 1)
        return Rect(0, 0, width / self.scale, height / self.scale)

    def begin(self, background: Colour) -> Rect:
        """Start a frame, and return the area to draw in."""
        area = self.measure()
        sdl2.SDL_SetRenderDrawColor(self._renderer, *background, 255)
        sdl2.SDL_RenderClear(self._renderer)
        return area

    def fill(self, rect: Rect, colour: Colour) -> None:
        sdl2.SDL_SetRenderDrawBlendMode(self._renderer, sdl2.SDL_BLENDMODE_NONE)
        sdl2.SDL_SetRenderDrawColor(self._renderer, *colour, 255)
        sdl2.SDL_RenderFillRect(self._renderer, self._pixels(rect))

    def present(self) -> None:
        sdl2.SDL_RenderPresent(self._renderer)

    def show(self, screen: Screen, rect: Rect) -> Rect:
        """Draw the console's screen as large as whole pixels allow, and return where it went."""
        box = self._pixels(rect)
        dot = max(1, min(box.w // screen.width, box.h // screen.height))
        width, height = dot * screen.width, dot * screen.height
        left, top = box.x + (box.w - width) // 2, box.y + (box.h - height) // 2
        shown = Rect(*(side / self.scale for side in (left, top, width, height)))
        self.painter.clip((left, top, width, height))
        for shape in screen:
            if isinstance(shape, Picture):
                self._show_picture(shape, sdl2.SDL_Rect(left, top, width, height))
                continue
            x, y = left + shape.x * dot, top + shape.y * dot
            if isinstance(shape, FilledRect):
                sdl2.SDL_SetRenderDrawColor(self._renderer, *shape.colour, 255)
                self._fill_pixels(x, y, shape.w * dot, shape.h * dot)
            elif shape.text:
                self._write_on_screen(x, y, shape, dot * shape.size)
        self.painter.clip(None)
        return shown

    def _show_picture(self, picture: Picture, box: Any) -> None:
        form, access = sdl2.SDL_PIXELFORMAT_RGB24, sdl2.SDL_TEXTUREACCESS_STATIC
        texture = sdl2.SDL_CreateTexture(self._renderer, form, access, Screen.width, Screen.height)
        sdl2.SDL_SetTextureScaleMode(texture, sdl2.SDL_ScaleModeNearest)
        sdl2.SDL_UpdateTexture(texture, None, picture.pixels, 3 * Screen.width)
        sdl2.SDL_RenderCopy(self._renderer, texture, None, box)
        sdl2.SDL_DestroyTexture(texture)

    def _write_on_screen(self, x: int, y: int, text: Text, dot: int) -> None:
        if text.in_pixel_font:
            picture = self._fonts.picture(text.text, 0)
            box = sdl2.SDL_Rect(x, y, picture.w * dot, picture.h * dot)
        else:
            picture = self._fonts.picture(text.text, round(CELL_WIDTH * dot / fonts.ADVANCE))
            width = min(picture.w, len(text.text) * CELL_WIDTH * dot)
            box = sdl2.SDL_Rect(x, y + (5 * dot - picture.h) // 2, width, picture.h)
        sdl2.SDL_SetTextureColorMod(picture.texture, *text.colour)
        sdl2.SDL_RenderCopy(self._renderer, picture.texture, None, box)

    def _fill_pixels(self, x: int, y: int, w: int, h: int) -> None:
        if w > 0 and h > 0:
            sdl2.SDL_RenderFillRect(self._renderer, sdl2.SDL_Rect(x, y, w, h))

    def _pixels(self, rect: Rect) -> Any:
        x, y = round(rect.x * self.scale), round(rect.y * self.scale)
        right, bottom = round(rect.right * self.scale), round(rect.bottom * self.scale)
        return sdl2.SDL_Rect(x, y, right - x, bottom - y)


def _pair(function: Any, subject: Any) -> tuple[int, int]:
    first, second = c_int(), c_int()
    function(subject, byref(first), byref(second))
    return first.value, second.value


def _desktop_zoom() -> float:
    """X11 has no notion of points, so follow the variable that its desktops set."""
    if sdl2.SDL_GetCurrentVideoDriver() in (b"windows", b"cocoa", b"wayland"):
        return 1.0
    zoom = os.environ.get("GDK_SCALE", "")
    return float(zoom) if zoom in ("2", "3", "4") else 1.0
