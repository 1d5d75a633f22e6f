"""The table of types, and the debug log."""

import numpy as np
from imgui_bundle import imgui

from vgc_multiplayer.runtime.geometry import Rect

from ...traffic.preview import describe_event
from ..model import formats
from ..model.groups import FlowStats
from ..model.store import DIRECTIONS, EVENT
from ..model.workspace import Workspace
from ..toolkit import controls, theme
from ..toolkit.theme import ROW

MAX_LOG_LINES = 200_000
"""How many of the latest debug lines are listed. ImGui cannot scroll precisely through more."""

_COLUMNS = {"DIR": 2, "COUNT": 5, "PER S": 4, "BYTES": 5, "MIN GAP": 7, "MEAN": 7, "MAX": 7}
_NARROW = ("DIR", "COUNT", "PER S", "MAX")


class TypeTable:
    """Each type's count, rate, bytes and gaps, in each direction."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def rows(self) -> list[tuple[int, dict[str, str]]]:
        """Each row's group, and its cells by title."""
        history = self._workspace.history
        recent = self._last_second() if history.live else None
        rows = []
        for number, group in enumerate(history.groups):
            for kind, flow in enumerate(group.flows):
                if flow.count:
                    mean_rate = 1 / flow.mean_gap if flow.mean_gap else 0
                    rate = mean_rate if recent is None else recent[2 * number + kind]
                    cells = [
                        DIRECTIONS[kind],
                        f"{flow.count:,}",
                        *map(formats.amount, (rate, flow.size)),
                    ]
                    named = dict(zip(_COLUMNS, cells + _gaps(flow), strict=True))
                    rows.append((number, {"TYPE": group.name} | named))
        return rows

    def draw(self, rect: Rect) -> None:
        if not (rows := self.rows()):
            controls.placeholder(rect, "Each type's count, rate and gaps appear here.")
            return
        heading, body = rect.inset(-4, 0).cut_top(ROW)
        with controls.font(mono=True):
            unit = controls.width_of("0")
        widths = {
            title: (max(least, *(len(cells[title]) for _, cells in rows)) + 1.7) * unit
            for title, least in _COLUMNS.items()
        }
        if sum(widths.values()) + 9 * unit > body.w:
            widths = {title: widths[title] for title in _NARROW}
        with controls.region("types", body, scrolls=True) as area:
            for index, row in controls.visible_rows(len(rows)):
                self._draw_row(row, widths, rows, index)
        with controls.font(size=theme.SMALL - 1):
            for title, cell in _cells(heading._replace(w=area.w), widths).items():
                label = "MAX GAP" if title == "MAX" and "MEAN" not in widths else title
                controls.write(cell, label, theme.DIM, float(title != "TYPE"))

    def _draw_row(
        self, row: Rect, widths: dict[str, float], rows: list[tuple[int, dict[str, str]]], at: int
    ) -> None:
        workspace, (number, cells) = self._workspace, rows[at]
        like = workspace.history.groups[number].filter
        filtering = bool(like) and workspace.history.expression == like
        if controls.row(row, selected=filtering):
            workspace.set_filter("" if filtering else like)
        if imgui.is_item_hovered():
            figures = "\n".join(f"{title.lower()}: {value}" for title, value in cells.items())
            controls.tooltip(f"{figures}\n\nClick to show only these.")
        if imgui.begin_popup_context_item("type menu"):
            if controls.menu_item("Copy the table"):
                lines = [list(cells), *(list(each.values()) for _, each in rows)]
                imgui.set_clipboard_text("\n".join(map("\t".join, lines)))
            if controls.menu_item("Hide these", enabled=bool(like)):
                workspace.narrow_filter(like.replace("==", "!=", 1))
            imgui.end_popup()
        colours = {"TYPE": theme.ACCENT, "DIR": theme.RECORD_COLOURS[cells["DIR"]]}
        with controls.font(mono=True):
            for title, cell in _cells(row, widths).items():
                controls.write(
                    cell, cells[title], colours.get(title, theme.TEXT), float(title != "TYPE")
                )

    def _last_second(self) -> list[int]:
        history = self._workspace.history
        start = history.store.clock.find(self._workspace.controller.tap.now - 1)
        kinds, numbers = history.store.kind.values[start:], history.group.values[start:]
        flows = (2 * numbers + kinds)[kinds < EVENT]
        counts: list[int] = np.bincount(flows, minlength=2 * len(history.groups)).tolist()
        return counts


def _gaps(flow: FlowStats) -> list[str]:
    gaps = flow.shortest, flow.mean_gap, flow.longest
    return [formats.duration(gap) if flow.count > 1 else "-" for gap in gaps]


def _cells(row: Rect, widths: dict[str, float]) -> dict[str, Rect]:
    cells, rest = {}, row.inset(6, 0)
    for title in reversed(widths):
        cells[title], rest = rest.cut_right(widths[title])
    return cells | {"TYPE": rest}


class DebugLog:
    """A console's debug lines. It follows them while it is scrolled to the end."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def draw(self, rect: Rect) -> None:
        history = self._workspace.history
        if not len(rows := history.log.values[-MAX_LOG_LINES:]):
            controls.placeholder(rect, "A console's prints appear here.")
            return
        rect = rect.inset(-4, 0)
        if self._workspace.following:
            imgui.set_next_window_scroll((0, len(rows) * ROW))
        with controls.region("log", rect._replace(h=rect.h // ROW * ROW), scrolls=True):
            if imgui.is_window_hovered() and imgui.get_io().mouse_wheel > 0:
                self._workspace.pause(True)
            for index, row in controls.visible_rows(len(rows)):
                self._draw_row(row, int(rows[index]))

    def _draw_row(self, rect: Rect, row: int) -> None:
        history = self._workspace.history
        record = history.store.record(row)
        words = describe_event(record)
        if controls.row(rect):
            self._workspace.pick_near(row)
        controls.tooltip(words)
        if imgui.begin_popup_context_item("log menu"):
            if controls.menu_item("Copy the line"):
                imgui.set_clipboard_text(words)
            if controls.menu_item("Copy the last 10,000 lines"):
                records = history.store.records(history.log.values[-10_000:])
                imgui.set_clipboard_text("\n".join(map(describe_event, records)))
            imgui.end_popup()
        with controls.font(mono=True):
            stamp = f"{record.t:7.3f}"
            time, rest = rect.inset(6, 0).cut_left(controls.width_of(stamp), 14)
            controls.write(time, stamp, theme.DIM)
            controls.write(rest, words, theme.WARN)
