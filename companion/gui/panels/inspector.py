"""One message in detail: a tree of its fields, tied to a view of its bytes."""

import itertools
import json
import math
from collections.abc import Iterator

from imgui_bundle import imgui

from vgc_multiplayer.messages.decoded import FieldNode
from vgc_multiplayer.runtime.geometry import Rect
from vgc_multiplayer.text import printable

from ...traffic.filter import column_name
from ...traffic.preview import as_text, as_words, describe_event
from ..model import formats
from ..model.arrangement import Arrangement, Source
from ..model.series import RAW_FORMS, field_reader, raw_reader
from ..model.workspace import Inspected, Workspace
from ..plots import arranging
from ..plots.drawing import colour_of
from ..toolkit import controls, theme
from ..toolkit.theme import ROW, Icon

MAX_NODES = 5000
_OPEN_UP_TO = 16  # A longer list starts folded.
_INDENT = 14


class Inspector:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._inspected: Inspected | None = None
        self._nodes: list[FieldNode] = []
        self._toggled: set[str] = set()  # Paths that the user has folded or unfolded.
        # The selection is a field's path, which lasts from message to message, or a drag's ends.
        self._path: str | None = None
        self._byte_range: tuple[int, int] | None = None
        self._drag_from = 0
        self._hovered: FieldNode | None = None
        self._reveal_field = self._reveal_bytes = False

    @property
    def selected_bytes(self) -> range:
        if self._byte_range:
            return range(min(self._byte_range), max(self._byte_range) + 1)
        return range(node.start, node.end) if (node := self._node) else range(0)

    @property
    def _node(self) -> FieldNode | None:
        return next((node for node in self._nodes if node.path == self._path), None)

    def copy(self) -> bool:
        """Copy the selected field or bytes. False if there are none."""
        if self._inspected and self._byte_range:
            self._copy(self._selected_data(self._inspected).hex(" "))
        elif node := self._node:
            self._copy(self._value_of(node))
        return bool(self.selected_bytes)

    def draw(self, rect: Rect) -> None:
        self._follow(self._workspace.inspected)
        self._hovered = None
        if self._workspace.history.has_fields:
            lines = math.ceil(len(self._inspected.record.data) / 8) if self._inspected else 0
            lines = max(2, min(lines, int(rect.h * 0.3 // ROW)))
            bytes_, fields = rect.cut_bottom(38 + lines * ROW, theme.GAP)
            self._draw_fields(fields)
            self._draw_bytes(bytes_)
        else:
            self._draw_bytes(rect)

    def _selected_data(self, inspected: Inspected) -> bytes:
        return inspected.record.data[self.selected_bytes.start : self.selected_bytes.stop]

    def _follow(self, inspected: Inspected | None) -> None:
        if inspected is self._inspected:
            return
        if not (inspected and self._inspected and inspected.group == self._inspected.group):
            self._byte_range = None
        self._inspected, decoded = inspected, inspected and inspected.decoded
        self._nodes = list(itertools.islice(decoded.nodes(), MAX_NODES)) if decoded else []

    def _copy(self, words: str) -> None:
        imgui.set_clipboard_text(words)
        self._workspace.notice.show(f"Copied {words[:80]}")

    def _value_of(self, node: FieldNode) -> str:
        if node.value is not None:
            return printable(node.value) if type(node.value) is str else json.dumps(node.value)
        inside = (
            each for each in self._nodes if each.path.startswith((f"{node.path}.", f"{node.path}["))
        )
        return json.dumps({each.path: each.value for each in inside if each.value is not None})

    # The fields.

    def _unfolded(self) -> list[tuple[FieldNode, bool]]:
        """The nodes that are not folded away, and whether each is open."""
        shown, hidden_below = [], math.inf
        paths = {node.path for node in self._nodes}
        for node in self._nodes:
            if node.depth <= hidden_below:
                is_open = (f"{node.path}[{_OPEN_UP_TO}]" in paths) == (node.path in self._toggled)
                hidden_below = math.inf if is_open else node.depth
                shown.append((node, is_open))
        return shown

    def _draw_fields(self, rect: Rect) -> None:
        heading, body = controls.panel(rect, "Fields")
        inspected, types = self._inspected, self._workspace.history.types
        if not (inspected and inspected.decoded):
            with controls.region("no fields", body.inset(2, 4)) as area:
                if inspected and types and inspected.record.kind == "message":
                    controls.text(types.describe(inspected.record)[0][:500], theme.DIM, wrap=area.w)
                else:
                    controls.placeholder(area, "A message's fields appear here.")
            return
        more = f", first {MAX_NODES:,} fields" if len(self._nodes) == MAX_NODES else ""
        with controls.font(mono=True):
            controls.write(
                heading.inset(2, 0), printable(inspected.decoded.name) + more, theme.ACCENT, 1
            )
        nodes = self._unfolded()
        with controls.region("fields", body.inset(-4, 0), scrolls=True):
            if self._reveal_field:
                self._reveal_field = False
                at = next((i for i, (node, _) in enumerate(nodes) if node.path == self._path), 0)
                _scroll_to(at, body)
            for index, row in controls.visible_rows(len(nodes)):
                self._draw_node(row, inspected, *nodes[index])

    def _draw_node(self, row: Rect, inspected: Inspected, node: FieldNode, is_open: bool) -> None:
        workspace, numeric = self._workspace, _is_numeric(node, inspected)
        source = self._source(inspected, node.path)
        plotted = colour_of(source, workspace.arrangement)
        clicked = controls.row(row, selected=node.path == self._path and not self._byte_range)
        if numeric:
            arranging.offer_drag(workspace, source)
        if hovered := imgui.is_item_hovered():
            self._hovered = node
        if clicked or (hovered and imgui.is_mouse_clicked(1)):
            self._path, self._byte_range, self._reveal_bytes = node.path, None, True
            workspace.copy_action = self.copy
        icon, cell = row.inset(6, 0).cut_right(20, 4)
        if clicked and node.value is None:
            self._toggled ^= {node.path}
        elif clicked and numeric and (not plotted or imgui.get_mouse_pos().x >= icon.x):
            workspace.arrange(Arrangement.toggled, source)
        if hovered and numeric and imgui.get_mouse_pos().x >= icon.x:
            controls.tooltip("Stop plotting it" if plotted else "Plot it")
        if imgui.begin_popup_context_item("field menu"):
            self._draw_field_menu(inspected, node, numeric)
            imgui.end_popup()

        name, value = cell.cut_left(cell.w * 0.45, 8)
        arrow, name = name.cut_left(node.depth * _INDENT)[1].cut_left(_INDENT)
        with controls.font(size=theme.SMALL - 1):
            if node.value is None:
                controls.write(arrow, Icon.UNFOLDED if is_open else Icon.FOLDED, theme.DIM)
        if numeric:
            idle = theme.TEXT if hovered else theme.FAINT
            controls.write(icon, Icon.PLOT, plotted or idle, 1)
        with controls.font(mono=True):
            controls.write(name, printable(node.path.rpartition(".")[2]), theme.DIM)
            if node.value is None:
                controls.write(value, f"{node.end - node.start:,} bytes", theme.FAINT)
            else:
                controls.write(value, formats.field_value(node.value))

    def _draw_field_menu(self, inspected: Inspected, node: FieldNode, numeric: bool) -> None:
        workspace = self._workspace
        if controls.menu_item("Copy value", "Ctrl+C"):
            self._copy(self._value_of(node))
        if controls.menu_item("Copy name"):
            self._copy(printable(column_name(node.path)))
        if controls.menu_item("Copy bytes"):
            self._copy(inspected.record.data[node.start : node.end].hex(" "))
        if controls.menu_item("Copy all fields as JSON") and inspected.decoded:
            self._copy(json.dumps(inspected.decoded.fields))
        imgui.separator()
        if controls.menu_item("Filter on this value", enabled=node.value is not None):
            value = json.dumps(node.value, ensure_ascii=False)
            workspace.narrow_filter(f"{column_name(node.path)} == {printable(value)}")
        source = self._source(inspected, node.path)
        if controls.menu_item(
            "Plot", enabled=numeric, ticked=source in workspace.arrangement.fields
        ):
            workspace.arrange(Arrangement.toggled, source)
        if numeric:
            arranging.draw_menu(workspace, source, self._numbers_near(inspected, node))

    def _source(self, inspected: Inspected, name: str) -> Source:
        return Source(self._workspace.history.groups[inspected.group].key, name)

    def _numbers_near(self, inspected: Inspected, node: FieldNode) -> Iterator[Source]:
        """The message's numeric fields, those of this one's own struct first."""
        parent = node.path.rpartition(".")[0]
        nodes = sorted(self._nodes, key=lambda each: each.path.rpartition(".")[0] != parent)
        return (
            self._source(inspected, each.path) for each in nodes if _is_numeric(each, inspected)
        )

    # The bytes.

    def _draw_bytes(self, rect: Rect) -> None:
        heading, body = controls.panel(rect, "Bytes")
        if not (inspected := self._inspected):
            controls.placeholder(body, "A message's bytes appear here.")
            return
        record, selected = inspected.record, self.selected_bytes
        if record.kind != "message":
            with controls.region("event", body.inset(2, 4)) as area:
                controls.text(describe_event(record)[:2000], theme.DIM, wrap=area.w)
            return
        note = f"{record.direction}, {len(record.data):,} bytes at {record.t:.6f} s"
        if selected:
            note = f"{len(selected):,} from offset {selected.start:,}   ·   {note}"
        with controls.font(size=theme.SMALL):
            controls.write(heading.inset(2, 0), note, theme.DIM, 1)
        if not self._workspace.history.has_fields:
            foot, body = body.cut_bottom(ROW, 2)
            self._draw_readings(foot.inset(2, 0), inspected)
        with controls.region("bytes", body.inset(2, 0), scrolls=True) as area:
            with controls.font(mono=True):
                unit = controls.width_of("0")
                across = next((n for n in (32, 16, 8) if (4 * n + 7) * unit <= area.w), 4)
                if self._reveal_bytes:
                    self._reveal_bytes = False
                    _scroll_to(selected.start // across, body)
                self._take_clicks(
                    next_line := controls.next_rect(0), len(record.data), across, unit
                )
                controls.place(next_line)
                for index, row in controls.visible_rows(math.ceil(len(record.data) / across)):
                    self._draw_line(row, record.data, index * across, across, unit)
            if imgui.begin_popup("bytes menu"):
                self._draw_bytes_menu(inspected)
                imgui.end_popup()

    def _take_clicks(self, origin: Rect, size: int, across: int, unit: float) -> None:
        controls.mouse_area(origin._replace(h=math.ceil(size / across) * ROW), "bytes")
        if not (size and (imgui.is_item_hovered() or imgui.is_item_active())):
            return
        mouse = imgui.get_mouse_pos()
        column = (mouse.x - origin.x) / unit - 6
        column = column - 3 * across - 1 if column > 3 * across else (column + 0.5) / 3
        at = int((mouse.y - origin.y) // ROW) * across + max(0, min(across - 1, int(column)))
        at = max(0, min(size - 1, at))
        right_click = imgui.is_mouse_clicked(1)
        if imgui.is_mouse_clicked(0) or (right_click and at not in self.selected_bytes):
            self._choose_byte(at)
        elif imgui.is_item_active() and imgui.is_mouse_dragging(0, 3):
            self._byte_range = self._drag_from, at
        if right_click:
            imgui.open_popup("bytes menu")

    def _choose_byte(self, at: int) -> None:
        owners = (node for node, _ in reversed(self._unfolded()) if node.start <= at < node.end)
        owner = next(owners, None)
        self._path, self._byte_range = (owner.path, None) if owner else (None, (at, at))
        self._drag_from, self._reveal_field = at, bool(owner)
        self._workspace.copy_action = self.copy

    def _draw_line(self, row: Rect, data: bytes, start: int, across: int, unit: float) -> None:
        piece = data[start : start + across]
        hexed = Rect(row.x + 6 * unit, row.y, 3 * across * unit, ROW)
        text = Rect(hexed.right + unit, row.y, across * unit, ROW)
        hovered = range(self._hovered.start, self._hovered.end) if self._hovered else range(0)
        marks = (hovered, theme.HOVER, 1), (self.selected_bytes, theme.ACCENT, 0.38)
        for span, colour, alpha in marks:
            first, end = max(span.start - start, 0), min(span.stop - start, len(piece))
            if first < end:
                wide = Rect(hexed.x + 3 * first * unit, row.y, (3 * (end - first) - 1) * unit, ROW)
                controls.fill(wide.inset(-3, 1), colour, 3, alpha)
                narrow = Rect(text.x + first * unit, row.y, (end - first) * unit, ROW)
                controls.fill(narrow.inset(0, 1), colour, 0, alpha)
        controls.write(row, f"{start:04x}", theme.FAINT)
        controls.write(hexed, piece.hex(" "))
        controls.write(text, as_text(piece), theme.DIM)

    def _readings(self, inspected: Inspected) -> dict[str, float]:
        """The bytes from the first selected one on, as each kind of number."""
        values = {
            form: raw_reader(form, self.selected_bytes.start)(inspected.record.data, None)
            for form in RAW_FORMS
        }
        return {
            form: value
            for form, value in values.items()
            if self.selected_bytes and value is not None
        }

    def _draw_readings(self, row: Rect, inspected: Inspected) -> None:
        readings = self._readings(inspected)
        shown = [
            f"{form} {formats.number(readings[form])}"
            for form in ("u8", "i16", "i32", "f32")
            if form in readings
        ]
        with controls.font(size=theme.SMALL):
            hint = "Right-click a byte to plot it. --types HEADER names the fields."
            controls.write(row, "     ".join(shown) or hint, theme.DIM)

    def _draw_bytes_menu(self, inspected: Inspected) -> None:
        data, start = self._selected_data(inspected), self.selected_bytes.start
        if controls.menu_item("Copy as hex"):
            self._copy(data.hex(" "))
        if controls.menu_item("Copy as text"):
            self._copy(as_words(data))
        if controls.menu_item("Copy as a C array"):
            self._copy(formats.as_c_array(data))
        if controls.menu_item("Copy the whole message"):
            self._copy(inspected.record.data.hex(" "))
        imgui.separator()
        for form, value in self._readings(inspected).items():
            source = self._source(inspected, f"{form} at {start}")
            plotted = source in self._workspace.arrangement.fields
            if controls.menu_item(f"Plot as {form}", formats.number(value), ticked=plotted):
                self._workspace.arrange(Arrangement.toggled, source)


def _is_numeric(node: FieldNode, inspected: Inspected) -> bool:
    if node.value is None:
        return False
    return isinstance(field_reader(node.path)(b"", inspected.decoded), int | float)


def _scroll_to(index: int, body: Rect) -> None:
    lowest, highest = (index + 1) * ROW - body.h, index * ROW
    imgui.set_scroll_y(max(lowest, min(imgui.get_scroll_y(), highest)))
