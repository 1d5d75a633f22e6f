"""ImGui's widgets in our style, placed by rectangle.

ImGui reads ``%`` in some strings and ``##`` in others. What a peer or a file says therefore goes
only through ``write``, ``text`` or ``tooltip``, and is never a label.
"""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from imgui_bundle import imgui

from vgc_multiplayer.runtime.geometry import Colour, Rect

from . import theme
from .fonts import Fonts
from .theme import FONT_SIZE, SMALL, packed

_MAX_LINE = 600  # Characters; more than any window is wide.
_FIXED = imgui.WindowFlags_.no_scrollbar | imgui.WindowFlags_.no_scroll_with_mouse

backdrops: list[tuple[Rect, Colour]] = []
"""This frame's large fills. The canvas paints them itself, since ImGui's blend every pixel."""


@contextmanager
def font(*, mono: bool = False, size: float = FONT_SIZE) -> Iterator[None]:
    imgui.push_font(Fonts.current.mono if mono else Fonts.current.plain, size)
    yield
    imgui.pop_font()


@contextmanager
def colours(**by_name: Colour | None) -> Iterator[None]:
    """Override the style's colours. None is transparent."""
    for name, colour in by_name.items():
        imgui.push_style_color(imgui.Col_[name], packed(colour) if colour else 0)
    yield
    imgui.pop_style_color(len(by_name))


@contextmanager
def style(**by_name: Any) -> Iterator[None]:
    """Override the style's sizes, such as ``frame_padding``."""
    for name, value in by_name.items():
        imgui.push_style_var(imgui.StyleVar_[name], value)
    yield
    imgui.pop_style_var(len(by_name))


@contextmanager
def disabled(condition: bool) -> Iterator[None]:
    imgui.begin_disabled(condition)
    yield
    imgui.end_disabled()


@contextmanager
def region(name: str, rect: Rect, *, scrolls: bool = False) -> Iterator[Rect]:
    """A part of the window that clips what is drawn in it. Yields it without any scroll bar."""
    place(rect)
    flags = imgui.WindowFlags_.no_nav if scrolls else _FIXED
    inner = 0 if scrolls else imgui.ChildFlags_.nav_flattened
    imgui.begin_child(name, (max(1, rect.w), max(1, rect.h)), inner, flags)
    yield rect._replace(w=imgui.get_content_region_avail().x)
    imgui.dummy((0, 0))
    imgui.end_child()


def place(rect: Rect) -> None:
    imgui.set_cursor_screen_pos((round(rect.x), round(rect.y)))


def next_rect(height: float) -> Rect:
    """Where the next item goes, as wide as there is room."""
    at = imgui.get_cursor_screen_pos()
    return Rect(at.x, at.y, imgui.get_content_region_avail().x, height)


def visible_rows(count: int) -> Iterator[tuple[int, Rect]]:
    """In a region that scrolls, each row that can be seen, with its place."""
    clipper = imgui.ListClipper()
    clipper.begin(count, theme.ROW)
    while clipper.step():
        for index in range(clipper.display_start, clipper.display_end):
            row = next_rect(theme.ROW)
            imgui.push_id(index)
            yield index, row
            imgui.pop_id()
            imgui.set_cursor_screen_pos((row.x, row.y))
            imgui.dummy((0, theme.ROW - imgui.get_style().item_spacing.y))


def fill(rect: Rect, colour: Colour, radius: float = 0, alpha: float = 1) -> None:
    left, top, right, bottom = _edges(rect)
    draw_list = imgui.get_window_draw_list()
    draw_list.add_rect_filled((left, top), (right, bottom), packed(colour, alpha), radius)


def backdrop(rect: Rect, colour: Colour, radius: int = 0) -> None:
    """Fill a large area beneath every widget, many times faster than ``fill`` in software."""
    left, top, right, bottom = _edges(rect)
    rect, side = Rect(left, top, right - left, bottom - top), 3 * radius
    if min(rect.w, rect.h) <= side:
        fill(rect, colour, radius)
    elif radius:
        backdrops.extend([(rect.inset(radius, 0), colour), (rect.inset(0, radius), colour)])
        for x, y in itertools.product((left, right - side), (top, bottom - side)):
            fill(Rect(x, y, side, side), colour, radius)
    else:
        backdrops.append((rect, colour))


def _edges(rect: Rect) -> tuple[int, int, int, int]:
    return round(rect.x), round(rect.y), round(rect.right), round(rect.bottom)


def panel(rect: Rect, title: str = "") -> tuple[Rect, Rect]:
    """Draw a panel, and return the rest of its heading's row and its body."""
    backdrop(rect, theme.PANEL, theme.RADIUS)
    heading, body = rect.inset(10, 5).cut_top(24, 2)
    with font(size=SMALL):
        used = write(heading.inset(2, 0), title.upper(), theme.DIM)
    return heading.cut_left(used + 2, 12)[1], body


def width_of(words: str) -> float:
    return imgui.calc_text_size(words).x


def write(rect: Rect, words: str, colour: Colour = theme.TEXT, align: float = 0) -> float:
    """Draw one line, cut short to fit, and return its width. ``align`` 1 is to the right."""
    words = words[:_MAX_LINE]
    if not words.isascii():
        Fonts.current.load_for(words)
    size = imgui.calc_text_size(words)
    width = size.x
    while width > rect.w + 0.5 and words:
        kept = min(len(words) - 2, int(len(words) * rect.w / width) - 1)
        words = words[:kept] + "…" if kept > 0 else ""
        width = width_of(words)
    at = round(rect.x + (rect.w - width) * align), int(rect.y + (rect.h - size.y) / 2 + 0.5)
    imgui.get_window_draw_list().add_text(at, packed(colour), words)
    return width


def text(words: str, colour: Colour = theme.TEXT, wrap: float = -1) -> None:
    """A line in ImGui's own layout, wrapped at this width if one is given."""
    Fonts.current.load_for(words)
    with colours(text=colour):
        imgui.push_text_wrap_pos(imgui.get_cursor_pos_x() + wrap if wrap > 0 else -1)
        imgui.text_unformatted(words)
        imgui.pop_text_wrap_pos()


def placeholder(rect: Rect, *lines: str) -> None:
    """Say, in the middle of an empty panel, what would fill it."""
    top = rect.y + (rect.h - len(lines) * theme.ROW) / 2
    with font(size=FONT_SIZE - 1):
        for index, line in enumerate(lines):
            write(Rect(rect.x, top + index * theme.ROW, rect.w, theme.ROW), line, theme.DIM, 0.5)


def tooltip(words: str) -> None:
    """Show this text while the mouse rests on the last item that was drawn."""
    if words and imgui.begin_item_tooltip():
        with font(size=FONT_SIZE - 1):
            text(words[:2000], wrap=420)
        imgui.end_tooltip()


def status_light(row: Rect, colour: Colour, words: str) -> None:
    """Draw a coloured dot, and the status beside it."""
    middle = row.x + 5, row.y + row.h / 2
    imgui.get_window_draw_list().add_circle_filled(middle, 4.5, packed(colour))
    write(row.cut_left(18)[1], words)


def button(
    rect: Rect, label: str, tip: str = "", highlight: Colour | None = None, *, flat: bool = False
) -> bool:
    """``highlight`` colours a button that is on. A flat one has no fill until it is hovered."""
    place(rect)
    overrides: dict[str, Colour | None] = (
        {"button": None, "text": highlight or theme.DIM} if flat else {}
    )
    if highlight and not flat:
        overrides = {"button": highlight, "button_hovered": highlight, "text": theme.BACKGROUND}
    with colours(**overrides), style(frame_padding=(0, 0)):
        pressed = imgui.button(label, (max(1, round(rect.w)), round(rect.h)))
    tooltip(tip)
    return pressed


def mouse_area(rect: Rect, name: str) -> bool:
    """An invisible item that Tab skips, which later items may overlap. True if clicked."""
    place(rect)
    imgui.set_next_item_allow_overlap()
    return imgui.invisible_button(name, (max(1, rect.w), max(1, rect.h)))


def row(rect: Rect, *, selected: bool = False) -> bool:
    """The background of one row of a list. True if it was clicked."""
    clicked = mouse_area(rect, "row")
    if selected or imgui.is_item_hovered():
        fill(rect, theme.SELECTED if selected else theme.POPUP)
    return clicked


def menu_item(label: str, keys: str = "", *, enabled: bool = True, ticked: bool = False) -> bool:
    return imgui.menu_item(label, keys, ticked, enabled)[0]


def choice(label: str, names: list[str], chosen: str, colour: Colour, hint: str = "") -> str:
    """A drop-down list as wide as there is room. Returns the name that is then chosen."""
    imgui.set_next_item_width(-1)
    with font(mono=True):
        with colours(text=colour if chosen else theme.DIM):
            opened = imgui.begin_combo(f"##{label}", chosen or hint, imgui.ComboFlags_.height_large)
        if opened:
            for name in names:
                if imgui.selectable(name, name == chosen)[0]:
                    chosen = name
            imgui.end_combo()
    return chosen


def progress(rect: Rect, share: float) -> None:
    place(rect)
    with style(frame_rounding=2):
        imgui.progress_bar(share, (rect.w, rect.h), "")


def splitter(rect: Rect, name: str) -> float:
    """Let the gap between two panels be dragged. Returns how far it should move."""
    mouse_area(rect, name)
    upright, mouse = rect.h > rect.w, imgui.get_mouse_pos()
    if imgui.is_item_hovered() or imgui.is_item_active():
        cursors = imgui.MouseCursor_
        imgui.set_mouse_cursor(cursors.resize_ew if upright else cursors.resize_ns)
        fill(rect.inset(3, 6) if upright else rect.inset(6, 3), theme.ACCENT)
    if not (imgui.is_item_active() and imgui.is_mouse_dragging(0, 1)):
        return 0
    return mouse.x - rect.x - rect.w / 2 if upright else mouse.y - rect.y - rect.h / 2


class TextBox:
    """A line of text to edit. Setting ``text`` works even while it is being edited."""

    def __init__(self, name: str, text: str = "") -> None:
        self.text = self._shown = text
        self.active = self.changed = False
        self._name, self._focus = name, False
        self._select = False

    def focus(self, *, select: bool = True) -> None:
        self._focus, self._select = True, select

    def draw(
        self,
        rect: Rect,
        hint: str = "",
        *,
        border: Colour | None = None,
        on_arrow: Callable[[int], None] | None = None,
    ) -> bool:
        """True if Enter was pressed. ``on_arrow`` is given -1 for Up, and 1 for Down."""

        def callback(data: imgui.InputTextCallbackData) -> int:
            if data.event_flag == imgui.InputTextFlags_.callback_history and on_arrow:
                on_arrow(-1 if data.event_key == imgui.Key.up_arrow else 1)
            if self.text != self._shown:
                data.delete_chars(0, data.buf_text_len)
                data.insert_chars(0, self.text)
                self._shown = self.text
            if self._focus:
                self._focus = False
                data.cursor_pos = data.buf_text_len
                data.set_selection(0 if self._select else data.buf_text_len, data.buf_text_len)
            return 0

        place(rect)
        if self._focus and not self.active:
            imgui.set_keyboard_focus_here()
        if not self.active:
            self._shown = self.text
        if not self.text.isascii():
            self.text = self.text.encode(errors="replace").decode()
            Fonts.current.load_for(self.text[:_MAX_LINE])
        flags = imgui.InputTextFlags_.callback_always | imgui.InputTextFlags_.callback_history
        imgui.set_next_item_width(max(1, rect.w))
        padding = 10, (rect.h - FONT_SIZE) / 2
        with font(mono=True), colours(nav_cursor=None), style(frame_padding=padding):
            _, edited = imgui.input_text_with_hint(
                f"##{self._name}", hint, self.text, flags, callback
            )
        entered = self.active and imgui.is_key_pressed(imgui.Key.enter, False)
        self.changed, self.active = edited != self.text, imgui.is_item_active()
        self.text = self._shown = edited
        if border := border or (
            theme.ACCENT
            if imgui.is_item_focused() and (self.active or imgui.get_io().nav_visible)
            else None
        ):
            corners = imgui.get_item_rect_min(), imgui.get_item_rect_max()
            imgui.get_window_draw_list().add_rect(*corners, packed(border), theme.RADIUS)
        return entered
