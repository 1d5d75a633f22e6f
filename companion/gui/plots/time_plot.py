"""One plot against time, of some fields or of a rate, with its legend."""

import math
from typing import NamedTuple

import numpy as np
from imgui_bundle import imgui

from vgc_multiplayer.runtime.geometry import Colour, Rect
from vgc_multiplayer.text import printable

from ..model import formats
from ..model.arrangement import Arrangement, Plot, Source
from ..model.groups import name_of
from ..model.store import DIRECTIONS, IN, OUT
from ..model.workspace import Workspace
from ..toolkit import controls, theme
from ..toolkit.theme import Icon
from . import arranging, drawing, lines
from .lines import Line, Viewport
from .scale import Scale
from .time_axis import NEAR, TimeAxis

_LINE_HEIGHT = 17
_COLUMN_WIDTH = 2  # In points. Narrower columns look the same, and cost more to draw.


class Curve(NamedTuple):
    line: Line
    colour: Colour
    kind: int
    source: Source | None
    """None for a rate."""


class TimePlot:
    """The points for one viewport. The panel makes a new plot when that or the data changes."""

    def __init__(self, workspace: Workspace, axis: TimeAxis, curves: list[Curve]) -> None:
        self._workspace, self._axis = workspace, axis
        self.curves = curves
        self.scale = Scale(curve.line.y for curve in curves)

    def draw(self, rect: Rect) -> None:
        start, span = self._axis.start, self._axis.span
        grid = [(tick - start) / span for tick in self._axis.ticks(rect.w)[0]]
        with drawing.frame(rect, grid) as visible:
            for curve in reversed(self.curves if visible else []):
                line = Line((curve.line.x - start) / span, self.scale.share(curve.line.y))
                if curve.source:
                    drawing.draw_samples(line, curve.colour, rect.w)
                else:
                    drawing.draw_line(line, curve.colour)

    def _close_button(self, rect: Rect) -> bool:
        with controls.font(size=theme.SMALL):
            return controls.button(rect, Icon.CLOSE, "Stop plotting this", flat=True)


class RatePlot(TimePlot):
    def __init__(
        self, workspace: Workspace, axis: TimeAxis, name: str, view: Viewport, until: float
    ) -> None:
        both = lines.rates(view, until, of_bytes=name == "Bytes")
        curves = map(Curve, both, (theme.IN, theme.OUT), (IN, OUT), (None, None))
        super().__init__(workspace, axis, [curve for curve in curves if len(curve.line.x)])
        self._name = name

    def draw_legend(self, rect: Rect) -> None:
        controls.fill(Rect(rect.x + 2, rect.y, 3, rect.h), theme.DIM)
        title, rest = rect.cut_left(12)[1].cut_top(min(_LINE_HEIGHT, rect.h))
        close, title = title.cut_right(_LINE_HEIGHT)
        picked = self._workspace.picked
        with controls.font(mono=True):
            controls.write(title, self._name)
            row, rest = rest.cut_top(_LINE_HEIGHT)
            for curve in self.curves if rect.h >= 2 * _LINE_HEIGHT - 2 else []:
                rate = np.interp(picked.time if picked else self._axis.end, *curve.line)
                words = f"{DIRECTIONS[curve.kind]} {formats.amount(float(rate))}"
                row = row.cut_left(controls.write(row, words, curve.colour), 8)[1]
        if rest.h >= 13:
            with controls.font(size=theme.SMALL):
                controls.write(rest.cut_top(15)[0], "per second", theme.DIM)
        if self._close_button(close):
            self._workspace.arrange(Arrangement.closed, self._name)

    def point_at(self, rect: Rect) -> None:
        if self._axis.clicked:
            time = self._axis.time_at(rect, imgui.get_mouse_pos().x)
            self._workspace.pick_near(self._workspace.history.store.row_at(time))


class FieldPlot(TimePlot):
    def __init__(
        self, workspace: Workspace, axis: TimeAxis, plot: Plot, view: Viewport, width: int
    ) -> None:
        self._plot, self._view = plot, view
        self._series = {source: workspace.history.series[source] for source in plot.fields}
        self._colours = {
            source: drawing.colour_of(source, workspace.arrangement) or theme.TEXT
            for source in plot.fields
        }
        curves = []
        for source, series in self._series.items():
            colours = [self._colours[source]] * 2
            if len(series.directions) > 1:
                darker = theme.darker(colours[0])
                colours = [colours[0], darker] if len(plot.fields) > 1 else [theme.IN, theme.OUT]
            for kind in series.directions:
                line = lines.over_time(series, kind, view, math.ceil(width / _COLUMN_WIDTH))
                curves.append(Curve(line, colours[kind], kind, source))
        super().__init__(workspace, axis, curves)

    def draw_legend(self, rect: Rect) -> None:
        height = rect.h / len(self._plot.fields)
        for index, source in enumerate(self._plot.fields):
            imgui.push_id(index)
            self._draw_entry(Rect(rect.x, rect.y + index * height, rect.w, height), source)
            imgui.pop_id()

    def _draw_entry(self, rect: Rect, source: Source) -> None:
        """A field's name, its value in each direction and its type, as far as there is room."""
        workspace, series = self._workspace, self._series[source]
        name, colour = printable(source.name), self._colours[source]
        note = name_of(source.group) if series.directions else f"none in {name_of(source.group)}"
        note = f"{series.not_finite:,} NaN or infinite" if series.not_finite else note
        controls.fill(Rect(rect.x + 2, rect.y, 3, rect.h), colour)
        controls.mouse_area(rect, "legend")
        arranging.offer_drag(workspace, source)
        readings = self._readings(source)
        controls.tooltip("\n".join([f"{name}: {note}", *(words for words, _ in readings)]))
        if imgui.begin_popup_context_item("legend menu"):
            if controls.menu_item("Plot by itself", enabled=len(self._plot.fields) > 1):
                workspace.arrange(Arrangement.placed, source)
            arranging.draw_menu(workspace, source, arranging.plotted_beside(workspace, source))
            if controls.menu_item("Close the plot"):
                workspace.arrange(Arrangement.closed, self._plot)
            imgui.end_popup()

        title, rest = rect.cut_left(12)[1].cut_top(min(_LINE_HEIGHT, rect.h))
        close, title = title.cut_right(_LINE_HEIGHT)
        roomy = rect.h >= _LINE_HEIGHT * (1 + len(readings)) - 3
        with controls.font(mono=True, size=theme.FONT_SIZE if roomy else theme.SMALL):
            title = title.cut_left(controls.write(title, name, colour), 6)[1]
            for words, shade in readings:
                if roomy:
                    row, rest = rest.cut_top(_LINE_HEIGHT)
                    controls.write(row, words, shade)
                elif controls.width_of(words) <= title.w:  # Part of a number would mislead.
                    title = title.cut_left(controls.write(title, words, shade), 6)[1]
        if roomy and rest.h >= 13:
            with controls.font(size=theme.SMALL):
                controls.write(rest.cut_top(15)[0], note, theme.DIM)
        if self._close_button(close):
            workspace.arrange(Arrangement.without, source)

    def _readings(self, source: Source) -> list[tuple[str, Colour]]:
        """The value in each direction at the picked message, or else at the right edge."""
        picked, series = self._workspace.picked, self._series[source]
        row, readings = picked.row if picked else self._view.rows[1] - 1, []
        for curve in (curve for curve in self.curves if curve.source == source):
            if (value := series.value_at(curve.kind, row, self._view.only)) is None:
                continue
            if len(series.directions) > 1:
                words = f"{DIRECTIONS[curve.kind]} {self.scale.format(value)}"
                readings.append((words, curve.colour))
            else:
                readings.append((self.scale.format(value), theme.TEXT))
        return readings

    def point_at(self, rect: Rect) -> None:
        """Mark the sample that is nearest to the mouse, and select its message on a click."""
        axis, view, mouse = self._axis, self._view, imgui.get_mouse_pos()
        first, end = (view.store.row_at(axis.time_at(rect, mouse.x + dx)) for dx in (-NEAR, NEAR))
        candidates = []
        for source, series in self._series.items():
            for kind in series.directions:
                rows, values = series.between(kind, first, end, view.only, 1)
                xs = rect.x + (view.times(rows) - axis.start) / axis.span * rect.w
                ys = rect.bottom - self.scale.share(values).clip(0, 1) * rect.h
                distances = np.hypot(xs - mouse.x, np.nan_to_num(ys - mouse.y, nan=rect.h))
                if len(inside := np.flatnonzero(abs(xs - rect.x - rect.w / 2) <= rect.w / 2 + 1)):
                    at = inside[distances[inside].argmin()]
                    sample = int(rows[at]), source.name, values[at], xs[at], ys[at]
                    candidates.append((distances[at], sample))
        if not candidates:
            return
        row, name, value, x, y = min(candidates)[1]
        if not np.isnan(y):
            drawing.mark(float(x), float(y))
        time = view.store.time_of(row)
        drawing.tooltip_at_mouse(f"{printable(name)} {self.scale.format(value)}  at {time:.4f} s")
        if axis.clicked:
            self._workspace.pick(row)
