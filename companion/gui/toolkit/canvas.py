"""Dear ImGui inside one of our SDL windows: events go in, and triangles come out."""

import ctypes
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from imgui_bundle import ImVec2, imgui, implot

from vgc_multiplayer.runtime import events, sdl
from vgc_multiplayer.runtime.geometry import Rect
from vgc_multiplayer.runtime.sdl import painter
from vgc_multiplayer.runtime.sdl.window import Window

from . import controls, theme
from .fonts import Fonts

_CURSORS: dict[int, painter.Cursor] = {
    imgui.MouseCursor_.text_input: "ibeam",
    imgui.MouseCursor_.hand: "hand",
    imgui.MouseCursor_.resize_ew: "sizewe",
    imgui.MouseCursor_.resize_ns: "sizens",
}
_KEYS = {
    **{name: imgui.Key[name] for name in (*"acvxyz", "tab", "home", "end", "insert", "delete")},
    **{name: imgui.Key[name] for name in ("backspace", "space", "escape")},
    **{name: imgui.Key[f"{name}_arrow"] for name in ("left", "right", "up", "down")},
    "return": imgui.Key.enter,
    "pageup": imgui.Key.page_up,
    "pagedown": imgui.Key.page_down,
}
_COMMAND = imgui.Key.mod_super if sys.platform == "darwin" else imgui.Key.mod_ctrl
_ROOT = (
    imgui.WindowFlags_.no_decoration
    | imgui.WindowFlags_.no_background
    | imgui.WindowFlags_.no_move
    | imgui.WindowFlags_.no_scroll_with_mouse
    | imgui.WindowFlags_.no_bring_to_front_on_focus
)
_SETTLING_FRAMES = 3  # Focus and popups take effect a frame or two after they are asked for.


class View(ABC):
    """What a window shows. Its sizes are in points."""

    title: str
    size: tuple[int, int]
    minimum: tuple[int, int]

    @abstractmethod
    def handle(self, event: events.ToolEvent) -> bool:
        """See an event before ImGui does. True keeps it from ImGui."""

    @abstractmethod
    def work(self, deadline: float) -> bool:
        """Work between frames, until about this time on ``perf_counter``. True if more is left."""

    @abstractmethod
    def appearance(self) -> object:
        """A value that changes whenever the view would look different with no input."""

    @abstractmethod
    def draw(self, area: Rect) -> None:
        """Make this frame's ImGui calls. Some frames only handle input, and are not painted."""

    def draw_over(self, window: Window) -> None:  # noqa: B027
        """Draw straight on the window, over the widgets."""


class Canvas:
    """Shows a view in a window. Each has its own ImGui context, so several can be open."""

    def __init__(
        self, view: View, window: Window, clock: Callable[[], float] = time.perf_counter
    ) -> None:
        self.view, self.window, self._clock = view, window, clock
        self._imgui = imgui.create_context()
        imgui.set_current_context(self._imgui)
        self._implot = implot.create_context()
        implot.set_current_context(self._implot)
        self._io = io = imgui.get_io()
        io.set_ini_filename(None)
        io.config_flags |= imgui.ConfigFlags_.nav_enable_keyboard
        io.backend_flags |= imgui.BackendFlags_.renderer_has_textures
        io.backend_flags |= imgui.BackendFlags_.renderer_has_vtx_offset
        io.config_input_text_cursor_blink = False  # So that an idle window need not be drawn.
        io.config_input_trickle_event_queue = False  # ``handle`` gives each event its own frame.
        platform = imgui.get_platform_io()
        platform.platform_get_clipboard_text_fn = lambda _: sdl.read_clipboard()
        platform.platform_set_clipboard_text_fn = _copy
        theme.apply()
        imgui.get_style().anti_aliased_lines = not window.painter.in_software
        self._fonts = Fonts()
        self._built_at = clock()
        self._cursor = "arrow"
        self._typed = False  # Text is waiting for the next frame.
        self._keys_down: set[str] = set()
        self._settle()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._activate()
        platform = imgui.get_platform_io()
        platform.platform_get_clipboard_text_fn = platform.platform_set_clipboard_text_fn = None
        implot.destroy_context(self._implot)
        imgui.destroy_context(self._imgui)

    @property
    def key_held(self) -> bool:
        """True while a key is down. ImGui needs frames meanwhile, to repeat it."""
        return bool(self._keys_down)

    def handle(self, event: events.ToolEvent) -> None:
        """Run the frames that an event needs, so that the next event goes to the new focus."""
        self._activate()
        if self._typed and not (isinstance(event, events.Typed) or _only_types(event)):
            self._build()
        if self.view.handle(event):
            self._settle()
            return
        io = self._io
        match event:
            case events.Pasted():
                self._build()
                self._fonts.load_for(event.text)
                io.add_key_event(_COMMAND, True)
                io.add_key_event(imgui.Key.v, True)
                self._build()
                io.add_key_event(imgui.Key.v, False)
                self._build()
            case events.Typed():
                self._fonts.load_for(event.text)
                io.add_input_characters_utf8(event.text)
                self._typed = True
            case events.Key(repeat=False):
                self._press(event)
            case events.Pointer(action="move"):
                io.add_mouse_pos_event(event.x, event.y)
            case events.Pointer():
                self._click(event.x, event.y, 0, event.action == "press")
            case events.RightButton():
                self._click(event.x, event.y, 1, event.down)
            case events.Wheel():
                io.add_mouse_wheel_event(0, event.notches)
            case events.PointerLeft() if not imgui.is_any_mouse_down():
                io.add_mouse_pos_event(-imgui.FLT_MAX, -imgui.FLT_MAX)

    def draw(self) -> None:
        """Draw a frame. The caller presents it."""
        self._activate()
        self._build()
        self.window.begin(theme.BACKGROUND)
        for rect, colour in controls.backdrops:
            self.window.fill(rect, colour)
        for commands in _items(imgui.get_draw_data().cmd_lists):
            self._paint(commands)
        self.window.painter.clip(None)
        self.view.draw_over(self.window)
        if (cursor := _CURSORS.get(imgui.get_mouse_cursor(), "arrow")) != self._cursor:
            self._cursor = cursor
            painter.set_cursor(cursor)

    def _activate(self) -> None:
        imgui.set_current_context(self._imgui)
        implot.set_current_context(self._implot)
        Fonts.current = self._fonts

    def _press(self, key: events.Key) -> None:
        self._io.add_key_event(_COMMAND, key.ctrl)
        self._io.add_key_event(imgui.Key.mod_shift, key.shift)
        if key.name in self._keys_down or (key.name in _KEYS and not _only_types(key)):
            self._io.add_key_event(_KEYS[key.name], key.down)
            (self._keys_down.add if key.down else self._keys_down.discard)(key.name)
            self._settle(_SETTLING_FRAMES if key.down and key.name in ("return", "tab") else 1)

    def _click(self, x: float, y: float, button: int, down: bool) -> None:
        self._io.add_mouse_pos_event(x, y)
        self._build()
        self._io.add_mouse_button_event(button, down)
        self._settle(1 if down else _SETTLING_FRAMES)

    def _settle(self, frames: int = _SETTLING_FRAMES) -> None:
        self._activate()
        self._build()
        for _ in range(frames - 1):  # Time stands still, or a slow frame would repeat a held key.
            self._build(time_passes=False)

    def _build(self, *, time_passes: bool = True) -> None:
        """Run the view through one ImGui frame, without painting it."""
        area, io = self.window.measure(), self._io
        now = self._clock() if time_passes else self._built_at
        io.display_size = size = ImVec2(max(1, area.w), max(1, area.h))
        io.display_framebuffer_scale = ImVec2(self.window.scale, self.window.scale)
        io.delta_time, self._built_at = max(now - self._built_at, 1e-6), now
        self._typed = False
        controls.backdrops.clear()
        imgui.new_frame()
        imgui.set_next_window_pos((0, 0))
        imgui.set_next_window_size(size)
        imgui.push_style_var(imgui.StyleVar_.window_border_size, 0)
        imgui.begin("window", None, _ROOT)
        imgui.pop_style_var()
        self.view.draw(area)
        imgui.end()
        imgui.render()
        for texture in _items(imgui.get_platform_io().textures):
            self._update_texture(texture)

    def _update_texture(self, texture: imgui.ImTextureData) -> None:
        status, key, painter = imgui.ImTextureStatus, texture.unique_id + 1, self.window.painter
        if texture.status == status.want_destroy:
            if texture.tex_id:
                painter.destroy_texture(key)
            texture.set_tex_id(0)
            texture.set_status(status.destroyed)
            return
        if texture.status == status.want_create:
            painter.create_texture(key, texture.width, texture.height)
            texture.set_tex_id(key)
            x, y, w, h = 0, 0, texture.width, texture.height
        elif texture.status == status.want_updates:
            box = texture.update_rect
            x, y, w, h = box.x, box.y, box.w, box.h
        else:
            return
        rgba = texture.get_pixels_array().reshape(texture.height, texture.width, 4)
        painter.update_texture(
            key, (x, y, w, h), rgba[y : y + h, x : x + w, [2, 1, 0, 3]].tobytes()
        )
        texture.set_status(status.ok)

    def _paint(self, commands: imgui.ImDrawList) -> None:
        count, scale, stride = len(commands.vtx_buffer), self.window.scale, imgui.VERTEX_SIZE
        if not count:
            return
        vertices, indices = commands.vtx_buffer.data_address(), commands.idx_buffer.data_address()
        memory = (ctypes.c_char * (count * stride)).from_address(vertices)
        offset = imgui.VERTEX_BUFFER_POS_OFFSET
        positions = np.ndarray((count, 2), np.float32, memoryview(memory), offset, (stride, 4))
        if scale != 1:
            positions *= scale
        if self.window.painter.in_software:  # Round here: SDL would truncate, leaving gaps.
            np.floor(positions + 0.49, out=positions)
        for command in _items(commands.cmd_buffer):
            clip = command.clip_rect
            left, top, right, bottom = (round(v * scale) for v in (clip.x, clip.y, clip.z, clip.w))
            if not command.elem_count or right <= left or bottom <= top:
                continue
            first = vertices + command.vtx_offset * stride
            mesh = painter.Mesh(
                position=first + imgui.VERTEX_BUFFER_POS_OFFSET,
                uv=first + imgui.VERTEX_BUFFER_UV_OFFSET,
                colour=first + imgui.VERTEX_BUFFER_COL_OFFSET,
                stride=stride,
                vertices=count - command.vtx_offset,
                first_index=indices + command.idx_offset * imgui.INDEX_SIZE,
                index_size=imgui.INDEX_SIZE,
                indices=command.elem_count,
            )
            self.window.painter.clip((left, top, right - left, bottom - top))
            self.window.painter.draw(command.get_tex_id(), mesh)


def _copy(_: object, text: str) -> None:
    sdl.write_clipboard(text)


def _items(vector: Any) -> list[Any]:
    """Read an ImVector by index. On Windows, imgui-bundle's iterators mix up the item types."""
    return [vector[index] for index in range(len(vector))]


def _only_types(event: events.ToolEvent) -> bool:
    """True for a plain letter's key. ImGui can ignore it, since a ``Typed`` event follows."""
    return isinstance(event, events.Key) and len(event.name) == 1 and not event.ctrl
