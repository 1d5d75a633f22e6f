"""The list of messages."""

from collections.abc import Callable

from imgui_bundle import imgui

from vgc_multiplayer.messages.decoded import Decoded
from vgc_multiplayer.runtime.geometry import Rect
from vgc_multiplayer.text import printable

from ...traffic.capture import Record
from ...traffic.preview import as_hex, as_text, as_words, describe_event, text_of
from ..model import formats
from ..model.workspace import Workspace
from ..toolkit import controls, theme
from ..toolkit.theme import ROW

MAX_COPIED_ROWS = 10_000
MAX_COPIED_BYTES = 1 << 20

_FIELDS_SHOWN = 32
_WHEEL_ROWS = 3
_Form = Callable[[Record, Decoded | None], str]
_COPY_FORMS: dict[str, _Form] = {
    "Copy": formats.as_line,
    "Copy as JSON": formats.as_json,
    "Copy as hex": lambda record, _: record.data.hex(" "),
    "Copy as text": lambda record, _: as_words(record.data),
    "Copy as a C array": lambda record, _: formats.as_c_array(record.data),
}


class MessageList:
    """Follows the traffic until it is scrolled or a row is picked, which pauses it.

    It does its own scrolling, by rows. ImGui's position is a float, too coarse for millions.
    """

    def __init__(
        self, workspace: Workspace, edit: Callable[[Record, Decoded | None], None]
    ) -> None:
        self._workspace, self._edit = workspace, edit
        self._top_row = 0
        self._page = 1
        self._picks = 0
        self._history = workspace.history
        self._cache: dict[int, tuple[Record, str, list[tuple[str, str]]]] = {}

    def press(self, key: str, *, shift: bool) -> bool:
        """Act on a key that moves the selection. False for any other."""
        workspace, rows = self._workspace, self._workspace.rows
        steps = {"up": -1, "down": 1, "pageup": -self._page, "pagedown": self._page}
        steps |= {"home": -len(rows), "end": len(rows)}
        if key == "space":
            workspace.pause(workspace.following)
        elif key == "end" and not (workspace.capture or shift):
            workspace.pause(False)
        elif key not in steps:
            return False
        elif len(rows) and (steps[key] < 0 or not workspace.following):
            unpicked = -1 if workspace.capture else len(rows)
            at = int(rows.searchsorted(workspace.picked.row)) if workspace.picked else unpicked
            workspace.pick(int(rows[max(0, min(len(rows) - 1, at + steps[key]))]), extend=shift)
        return True

    def select_all(self) -> None:
        if len(rows := self._workspace.rows):
            self._workspace.pick(int(rows[0]))
            self._workspace.pick(int(rows[-1]), extend=True)

    def copy(self, form: _Form = formats.as_line) -> None:
        workspace, history = self._workspace, self._workspace.history
        rows = workspace.selection
        size = history.store.size.values[rows - history.store.first].sum()
        if len(rows) > MAX_COPIED_ROWS or size > MAX_COPIED_BYTES:
            limit = f"{MAX_COPIED_ROWS:,} rows and {MAX_COPIED_BYTES >> 20} MiB"
            workspace.notice.error(f"Not copied: the limit is {limit}. Save them instead.")
            return
        inspected = [workspace.inspected.record] if workspace.inspected else []
        if records := history.store.records(rows) or inspected:
            imgui.set_clipboard_text("\n".join(form(r, history.decode(r)) for r in records))
            workspace.notice.show(f"Copied {len(records):,} row{'s' * (len(records) > 1)}")

    def draw(self, rect: Rect, when_empty: list[str]) -> None:
        workspace = self._workspace
        if self._history is not workspace.history:
            self._history, self._top_row, self._cache = workspace.history, 0, {}
        controls.backdrop(rect, theme.PANEL, theme.RADIUS)
        heading, body = rect.inset(6, 5).cut_top(24, 2)
        bar, body = body.cut_right(8, 3)
        self._page = max(1, int(body.h // ROW))
        with controls.region("messages", rect):
            top = self._scroll(body, bar)
            rows = workspace.rows[top : top + self._page].tolist()
            self._cache = {row: self._cache.get(row) or self._read(row) for row in rows}
            self._take_clicks(body, top)
            with controls.font(mono=True):
                columns = self._columns(body)
                self._draw_rows(body, columns)
            last = ("TYPE", "FIELDS") if self._history.has_fields else ("HEX", "TEXT")
            with controls.font(size=theme.SMALL):
                titles = zip(columns, ("TIME", "DIR", "BYTES", *last), (1, 0, 1, 0, 0), strict=True)
                for column, title, align in titles:
                    cell = column._replace(y=heading.y, h=heading.h)
                    controls.write(cell, title, theme.DIM, align)
            if not rows:
                controls.placeholder(body, *when_empty)
            self._draw_menu()

    def _scroll(self, body: Rect, bar: Rect) -> int:
        """Act on the wheel, the scroll bar and a new pick, and return the first row's index."""
        workspace, rows = self._workspace, self._workspace.rows
        last = max(0, len(rows) - self._page)
        top = last if workspace.following else min(last, int(rows.searchsorted(self._top_row)))
        if workspace.picked and self._picks != workspace.picks:
            self._picks, at = workspace.picks, int(rows.searchsorted(workspace.picked.row))
            near = top - self._page <= at < top + 2 * self._page
            top = max(at - self._page + 1, min(top, at)) if near else at - self._page // 2
        moved = top
        if imgui.is_window_hovered():
            moved -= round(imgui.get_io().mouse_wheel * _WHEEL_ROWS)
        if last:
            controls.place(bar)
            imgui.push_item_flag(imgui.ItemFlags_.no_nav, True)
            grab = max(24, bar.h * self._page / len(rows))
            with (
                controls.colours(frame_bg=None, frame_bg_hovered=None, frame_bg_active=None),
                controls.style(grab_min_size=grab),
            ):
                size = bar.w + 2, max(1, bar.h)
                dragged, share = imgui.v_slider_float("##scroll", size, 1 - top / last, 0, 1, "")
            imgui.pop_item_flag()
            moved = round((1 - share) * last) if dragged else moved
        moved = max(0, min(last, moved))
        if moved < top:
            workspace.pause(True)
        self._top_row = int(rows[moved]) if len(rows) else self._top_row
        return moved

    def _take_clicks(self, body: Rect, top: int) -> None:
        workspace, rows = self._workspace, self._workspace.rows
        controls.mouse_area(body, "rows")
        at = top + int((imgui.get_mouse_pos().y - body.y) // ROW)
        if imgui.is_item_active() and imgui.is_mouse_dragging(0) and workspace.picked and len(rows):
            at = max(0, top - 1, min(at, top + self._page))
            workspace.pick(int(rows[min(at, len(rows) - 1)]), extend=True)
        if not (imgui.is_item_hovered() and top <= at < min(len(rows), top + self._page)):
            return
        if imgui.is_mouse_clicked(0):
            workspace.pick(int(rows[at]), extend=imgui.get_io().key_shift)
        elif imgui.is_mouse_clicked(1):
            if not (workspace.picked and rows[at] in workspace.selection):
                workspace.pick(int(rows[at]))
            imgui.open_popup("row menu")

    def _read(self, row: int) -> tuple[Record, str, list[tuple[str, str]]]:
        record = self._history.store.record(row)
        if decoded := self._history.decode(record):
            return record, printable(decoded.name), list(formats.leaves(decoded, _FIELDS_SHOWN))
        return record, "", []

    def _columns(self, body: Rect) -> list[Rect]:
        unit, store = controls.width_of("0"), self._history.store
        latest = store.time_of(store.end - 1) if store.end > store.first else 0
        time, rest = body.inset(6, 0).cut_left(max(7, len(f"{latest:.3f}")) * unit, 2 * unit)
        direction, rest = rest.cut_left(3 * unit, unit)
        size, rest = rest.cut_left(5 * unit, 2 * unit)
        longest = max(len(group.name) for group in self._history.groups)
        width = (
            min(max(8, longest) * unit, rest.w * 0.4) if self._history.has_fields else rest.w * 0.68
        )
        return [time, direction, size, *rest.cut_left(width, 2 * unit)]

    def _draw_rows(self, body: Rect, columns: list[Rect]) -> None:
        picked = self._workspace.picked
        low, high = sorted((picked.row, self._workspace.anchor)) if picked else (-1, -1)
        for index, (row, (record, name, fields)) in enumerate(self._cache.items()):
            y = body.y + index * ROW
            if low <= row <= high or index % 2:
                colour = theme.SELECTED if low <= row <= high else theme.STRIPE
                controls.fill(Rect(body.x, y, body.w, ROW), colour)
            cells = (Rect(each.x, y, each.w, ROW) for each in columns)
            time, direction, size, first, second = cells
            controls.write(time, f"{record.t:.3f}", theme.DIM, 1)
            colour = theme.RECORD_COLOURS[record.direction or record.kind]
            if record.kind != "message":
                rest = direction._replace(w=second.right - direction.x)
                controls.write(rest, describe_event(record), colour)
                continue
            controls.write(direction, record.direction, colour)
            controls.write(size, str(len(record.data)), theme.DIM, 1)
            if name:
                controls.write(first, name, theme.ACCENT)
                _draw_fields(second, fields)
            else:
                self._draw_bytes(first, second, record.data)

    def _draw_bytes(self, first: Rect, second: Rect, data: bytes) -> None:
        if self._history.has_fields:  # The two columns are TYPE and FIELDS, not HEX and TEXT.
            words = text_of(data)
            controls.write(first, "text" if words else "unknown", theme.FAINT)
            controls.write(second, words or as_hex(data, 100))
            return
        words = as_words(data) if len(data) < 2000 else as_text(data[:200])
        controls.write(first, as_hex(data, max(0, int(first.w / controls.width_of("0") - 2) // 3)))
        controls.write(second, words, theme.DIM)

    def _draw_menu(self) -> None:
        if not imgui.begin_popup("row menu"):
            return
        for index, (label, form) in enumerate(_COPY_FORMS.items()):
            if controls.menu_item(label, "" if index else "Ctrl+C"):
                self.copy(form)
        workspace = self._workspace
        if (inspected := workspace.inspected) and inspected.record.kind == "message":
            imgui.separator()
            like = self._history.groups[inspected.group].filter
            if controls.menu_item("Show only messages like this", enabled=bool(like)):
                workspace.set_filter(like)
            if controls.menu_item("Hide messages like this", enabled=bool(like)):
                workspace.narrow_filter(like.replace("==", "!=", 1))
            if controls.menu_item("Edit and send", enabled=not workspace.capture):
                self._edit(inspected.record, inspected.decoded)
        imgui.end_popup()


def _draw_fields(cell: Rect, fields: list[tuple[str, str]]) -> None:
    """Draw names dim and values bright. The font is monospaced, so two overlaid strings do it."""
    whole = "  ".join(f"{path} {value}" for path, value in fields)
    if not whole.isascii():
        controls.write(cell, whole)
        return
    room = int(cell.w / controls.width_of("0"))
    names = "  ".join(f"{path} {' ' * len(value)}" for path, value in fields)
    values = "  ".join(f"{' ' * len(path)} {value}" for path, value in fields)
    if len(whole) > room:
        names, values = names[: max(0, room - 1)] + "…", values[: max(0, room - 1)]
    controls.write(cell, names, theme.DIM)
    controls.write(cell, values)
