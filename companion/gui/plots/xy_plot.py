"""One field against another of the same messages, over the stretch of time that is in view."""

import numpy as np
from imgui_bundle import imgui

from vgc_multiplayer.runtime.geometry import Colour, Rect
from vgc_multiplayer.text import printable

from ..model.arrangement import Arrangement, Plot
from ..model.groups import name_of
from ..model.workspace import Workspace
from ..toolkit import controls, theme
from ..toolkit.theme import Icon
from . import drawing, lines
from .lines import Line, Viewport
from .scale import Scale
from .time_axis import AXIS_HEIGHT

_MAX_JOINED = 2000  # More points are drawn as dots, since their lines would hide each other.
_GRID = 128  # Dots are thinned to one for each cell of a grid with this many along a side.
_TITLE = 17


class XYPlot:
    """The points for one viewport. The panel makes a new plot when that or the data changes."""

    def __init__(self, workspace: Workspace, plot: Plot, view: Viewport) -> None:
        assert plot.against
        self._workspace, self._plot, self._view = workspace, plot, view
        self._names = printable(plot.against.name), printable(plot.fields[0].name)
        up, across = (workspace.history.series[each] for each in (*plot.fields, plot.against))
        self.paths = [lines.pairs(up, across, kind, view) for kind in up.directions]
        """For each direction, the rows in view and their points."""
        self._colours = [theme.IN, theme.OUT] if len(up.directions) > 1 else [theme.ACCENT]
        self._across = Scale(line.x for _, line in self.paths)
        self._up = Scale(line.y for _, line in self.paths)
        self._places = [
            Line(self._across.share(line.x), self._up.share(line.y)) for _, line in self.paths
        ]
        self._drawn = [
            _one_for_each_cell(places)
            if len(rows) > _MAX_JOINED
            else lines.with_gaps(places, view.times(rows), lines.longest_join(rows, view))
            for (rows, _), places in zip(self.paths, self._places, strict=True)
        ]

    def draw(self, rect: Rect) -> None:
        title, rect = rect.cut_top(_TITLE, 2)
        foot, rect = rect.cut_bottom(AXIS_HEIGHT)
        side, rect = rect.cut_left(min(drawing.scale_width(self._up), rect.w / 2))
        with drawing.frame(rect) as visible:
            for index in range(len(self.paths) if visible else 0):
                self._draw_path(index, self._colours[index], rect.w)
        drawing.draw_scale(side, self._up)
        with controls.font(size=drawing.LABEL_SIZE):
            cell = Rect(rect.x, foot.y + 2, rect.w, AXIS_HEIGHT - 2)
            for share, words in self._across.labels:
                half = cell._replace(x=cell.x + share * cell.w - cell.w / 4, w=cell.w / 2)
                half = half._replace(x=max(cell.x, min(cell.right - half.w, half.x)))
                controls.write(half, words, theme.DIM, round(2 * share) / 2)
        if not any(len(rows) for rows, _ in self.paths):
            controls.placeholder(rect, "none in view")
        self._mark_current(rect)
        clicked = controls.mouse_area(rect, "area")
        if imgui.is_item_hovered():
            self._point_at(rect, clicked)
        self._draw_title(title.cut_left(8)[1])

    def _draw_path(self, index: int, colour: Colour, width: float) -> None:
        if len(self.paths[index][0]) > _MAX_JOINED:
            drawing.draw_dots(self._drawn[index], colour, small=True)
        else:
            drawing.draw_samples(self._drawn[index], colour, width)

    def _draw_title(self, row: Rect) -> None:
        close, row = row.cut_right(_TITLE)
        words = f"{self._names[1]} against {self._names[0]}"
        controls.mouse_area(row, "title")
        controls.tooltip(f"{words}: {name_of(self._plot.fields[0].group)}")
        with controls.font(mono=True, size=theme.SMALL):
            controls.write(row, words, theme.ACCENT, 1)
        with controls.font(size=theme.SMALL):
            if controls.button(close, f"{Icon.CLOSE}##xy", "Close this plot", flat=True):
                self._workspace.arrange(Arrangement.closed, self._plot)

    def _mark_current(self, rect: Rect) -> None:
        """Where each path is at the picked message, or else at its end."""
        picked = self._workspace.picked
        for (rows, _), places in zip(self.paths, self._places, strict=True):
            at = int(rows.searchsorted(picked.row, "right")) if picked else len(rows)
            if at and not np.isnan(y := places.y[at - 1]):
                drawing.mark(rect.x + places.x[at - 1] * rect.w, rect.bottom - y * rect.h)

    def _point_at(self, rect: Rect, clicked: bool) -> None:
        mouse, candidates = imgui.get_mouse_pos(), []
        for (rows, values), places in zip(self.paths, self._places, strict=True):
            xs, ys = rect.x + places.x * rect.w, rect.bottom - places.y * rect.h
            if not np.isnan(ys).all():
                distances = (xs - mouse.x) ** 2 + (ys - mouse.y) ** 2
                at = np.nanargmin(distances)
                sample = int(rows[at]), values.x[at], values.y[at], xs[at], ys[at]
                candidates.append((distances[at], sample))
        if not candidates:
            return
        row, across, up, x, y = min(candidates)[1]
        drawing.mark(float(x), float(y))
        words = f"{self._names[0]} {self._across.format(across)}"
        words += f"  {self._names[1]} {self._up.format(up)}"
        drawing.tooltip_at_mouse(f"{words}  at {self._view.store.time_of(row):.4f} s")
        if clicked:
            self._workspace.pick(row)


def _one_for_each_cell(places: Line) -> Line:
    known = ~np.isnan(places.y)
    taken = np.zeros((_GRID, _GRID), bool)
    taken[tuple((part[known] * _GRID).astype(int).clip(0, _GRID - 1) for part in places)] = True
    xs, ys = taken.nonzero()
    return Line((xs + 0.5) / _GRID, (ys + 0.5) / _GRID)
