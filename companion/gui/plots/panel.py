"""Fields plotted against time, one under another, on one time axis."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from imgui_bundle import imgui, implot

from vgc_multiplayer.runtime.geometry import Colour, Rect
from vgc_multiplayer.text import printable

from .. import controls, formats, theme
from ..store import DIRECTIONS, IN, OUT
from ..theme import Icon
from ..workspace import Workspace
from .series import Line, Series, rate_lines
from .time_axis import AXIS_HEIGHT, NEAR, TimeAxis

_LEGEND_WIDTH = 132
_SCALE_WIDTH = 50
_SPACING = 4
_HUGE = 1e300  # Larger values are drawn at the edge, since their differences would overflow.
_DOTS_APART = 7
_RATES = {"Messages": False, "Bytes": True}
_PLOT_FLAGS = implot.Flags_.canvas_only | implot.Flags_.no_frame | implot.Flags_.no_inputs
_HELP = (
    "Click to select a message. Use the wheel to zoom, drag to pan, drag with the right button to "
    "zoom to a stretch, and double-click to see everything."
)


class _Curve(NamedTuple):
    line: Line
    colour: Colour
    direction: str
    of_messages: bool
    """Each point is a message, and not a rate."""


class Plots:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.only_filtered = False
        self.rates: list[str] | None = None
        """The rates to plot. Until the user chooses, they show while no field does."""
        self.axis = TimeAxis(workspace)
        self._history = workspace.history
        self._cache: dict[object, tuple[object, list[_Curve]]] = {}

    def draw(self, rect: Rect) -> None:
        history = self._workspace.history
        if history is not self._history:
            self._history, self._cache = history, {}
        self.axis.follow()
        heading, body = controls.panel(rect, "Plots")
        self._draw_heading(heading)
        plots: list[Series | str] = [*history.series, *self._shown_rates]
        self._cache = {key: value for key, value in self._cache.items() if key in plots}
        if not plots:
            controls.placeholder(body, "Click a number among a message's fields to plot it.")
            return
        legends, area = body.cut_left(min(_LEGEND_WIDTH, body.w / 4) + _SCALE_WIDTH)
        height = max(1, (body.h - AXIS_HEIGHT + _SPACING) // len(plots))
        area = area._replace(w=max(1, area.w), h=height * len(plots) - _SPACING)
        with controls.region("plots", body):
            self.axis.take_input(area)
            hovered = imgui.is_item_hovered()
            for index, plot in enumerate(plots):
                imgui.push_id(index)
                row = Rect(area.x, area.y + index * height, area.w, max(1, height - _SPACING))
                curves = self._curves(plot, int(area.w))
                limits = self._draw_plot(row, curves)
                self._draw_legend(row._replace(x=legends.x, w=legends.w), plot, curves, limits)
                if hovered and row.y <= imgui.get_mouse_pos().y < row.y + height:
                    self._point_at(row, plot, limits)
                imgui.pop_id()
            self.axis.draw(area)
            self.axis.draw_marks(area, hovered)

    @property
    def _shown_rates(self) -> list[str]:
        if self.rates is None:
            return [] if self._history.series else list(_RATES)
        return self.rates

    def _curves(self, plot: Series | str, width: int) -> list[_Curve]:
        history = self._history
        end = self.axis.live_end if history.live else self.axis.extent()[1]
        rates_to = (
            min(end, self.axis.end) if isinstance(plot, str) else None
        )  # They fall in a silence.
        key = history.version, self.axis.start, self.axis.end, width, self.only_filtered, rates_to
        if plot not in self._cache or self._cache[plot][0] != key:
            if isinstance(plot, str):
                lines = rate_lines(
                    history.store, self.axis.start, self.axis.end, of_bytes=_RATES[plot]
                )
                lines = [Line(*(part[line.times <= end] for part in line)) for line in lines]
                lines = [Line(line.times, line.low, line.low) for line in lines]
                colours = [theme.IN, theme.OUT]
            else:
                only = history.shown if self.only_filtered else None
                span = self.axis.start, self.axis.end, width
                lines = [plot.line(history.store, kind, *span, only) for kind in (IN, OUT)]
                both = all(map(len, plot.rows))
                colours = [theme.IN, theme.OUT] if both else [theme.SERIES[plot.colour]] * 2
            curves = map(_Curve, lines, colours, DIRECTIONS, [isinstance(plot, Series)] * 2)
            self._cache[plot] = key, [curve for curve in curves if len(curve.line.times)]
        return self._cache[plot][1]

    def _draw_plot(self, rect: Rect, curves: list[_Curve]) -> tuple[float, float] | None:
        """Return the least and the greatest value drawn, if any was."""
        values = np.concatenate([[], *(part for curve in curves for part in curve.line[1:])])
        values = values[~np.isnan(values)]
        limits = (float(values.min()), float(values.max())) if len(values) else None
        bottom, top = _padded(limits)
        controls.backdrop(rect, theme.BACKGROUND)
        controls.place(rect)
        if implot.begin_plot("##plot", (rect.w, rect.h), _PLOT_FLAGS):
            x_axis, hidden = implot.ImAxis_.x1, implot.AxisFlags_.no_decorations
            implot.setup_axes("", "", hidden & ~implot.AxisFlags_.no_grid_lines, hidden)
            implot.setup_axes_limits(self.axis.start, self.axis.end, 0, 1, implot.Cond_.always)
            implot.setup_axis_ticks(x_axis, self.axis.ticks(rect.w)[0] or [self.axis.start])
            for curve in reversed(curves):
                self._draw_curve(
                    rect, curve, lambda v: (v.clip(-_HUGE, _HUGE) - bottom) / (top - bottom)
                )
            implot.end_plot()
        return limits

    def _draw_curve(
        self, rect: Rect, curve: _Curve, scaled: Callable[[np.ndarray], np.ndarray]
    ) -> None:
        (times, low, high), label = curve.line, f"##{curve.direction}"
        spec = implot.Spec()
        spec.line_color = spec.fill_color = theme.vector(curve.colour)
        if low is high:
            spec.line_weight = 1.7
            if len(times) * _DOTS_APART < rect.w and curve.of_messages:
                spec.marker, spec.marker_size = implot.Marker_.circle, 2
            implot.plot_line(label, times, scaled(low), spec)
            return
        # Several messages a pixel: a band from each least to each greatest, joined to the next.
        low, high, margin = scaled(low), scaled(high), 0.75 / rect.h
        known = ~np.isnan(low)
        low, high = (
            np.fmin(low, np.append(high[1:], high[-1])),
            np.fmax(high, np.append(low[1:], low[-1])),
        )
        edges = np.flatnonzero(np.diff(np.concatenate([[0], known, [0]])))
        for start, end in zip(edges[::2], edges[1::2], strict=True):
            ends = np.append(times[start:end], times[end - 1] + self.axis.span / rect.w)
            lower, upper = (
                np.append(part[start:end], part[end - 1]) for part in (low - margin, high + margin)
            )
            implot.plot_shaded(label, ends, lower, upper, spec)

    def _draw_legend(
        self,
        rect: Rect,
        plot: Series | str,
        curves: list[_Curve],
        limits: tuple[float, float] | None,
    ) -> None:
        scale, rect = rect.cut_right(_SCALE_WIDTH)
        is_rate = isinstance(plot, str)
        with controls.font(size=theme.SMALL - 1):
            if limits and scale.h > 26:
                low, high = (formats.amount(v) if is_rate else formats.brief(v) for v in limits)
                controls.write(scale.cut_top(13)[0].inset(4, 0), high, theme.DIM, 1)
                controls.write(scale.cut_bottom(13)[0].inset(4, 0), low, theme.DIM, 1)
        if isinstance(plot, str):
            name, colour, note = plot, theme.DIM, "per second"
            readings = [
                (f"{c.direction} {formats.amount(self._rate(c.line))}", c.colour) for c in curves
            ]
        else:
            name, colour = printable(plot.name), theme.SERIES[plot.colour]
            note = self._history.groups[plot.group].name
            note = f"{plot.not_finite:,} NaN or infinite" if plot.not_finite else note
            readings = self._readings(plot, curves)
        controls.fill(Rect(rect.x + 2, rect.y, 3, rect.h), colour)
        controls.hit(rect, "legend")
        controls.tooltip(f"{name}: {note}")
        title, rest = rect.cut_left(12)[1].cut_top(min(17, rect.h))
        close, title = title.cut_right(17)
        with controls.font(mono=True):
            controls.write(title, name, theme.TEXT if is_rate else colour)
            line, rest = rest.cut_top(17)
            for words, colour in readings if line.bottom <= rect.bottom + 2 else []:
                line = line.cut_left(controls.write(line, words, colour), 8)[1]
        with controls.font(size=theme.SMALL):
            if rest.h >= 13:
                controls.write(rest.cut_top(15)[0], note, theme.DIM)
            if controls.button(close, Icon.CLOSE, "Close this plot", flat=True):
                self._close(plot)

    def _readings(self, series: Series, curves: list[_Curve]) -> list[tuple[str, Colour]]:
        """The value in each direction at the picked message, or else at the right edge."""
        picked, store = self._workspace.picked, self._history.store
        row = picked.row if picked else store.row_at(math.nextafter(self.axis.end, math.inf)) - 1
        values = [(series.value_at(DIRECTIONS.index(c.direction), row), c.colour) for c in curves]
        form = formats.brief if len(curves) > 1 else formats.number
        return [
            (form(value), colour if len(curves) > 1 else theme.TEXT)
            for value, colour in values
            if value is not None
        ]

    def _rate(self, line: Line) -> float:
        picked = self._workspace.picked
        return float(np.interp(picked.time if picked else self.axis.end, line.times, line.low))

    def _close(self, plot: Series | str) -> None:
        if isinstance(plot, str):
            self.rates = [name for name in self._shown_rates if name != plot]
        else:
            self._history.series.remove(plot)

    def _point_at(self, rect: Rect, plot: Series | str, limits: tuple[float, float] | None) -> None:
        """Mark the message that is nearest to the mouse, and select it on a click."""
        store, mouse, clicked = self._history.store, imgui.get_mouse_pos(), self.axis.clicked
        if isinstance(plot, str):
            if clicked:
                self._workspace.pick_near(store.row_at(self.axis.time_at(rect, mouse.x)))
            return
        first, end = (store.row_at(self.axis.time_at(rect, mouse.x + dx)) for dx in (-NEAR, NEAR))
        only = self._history.shown if self.only_filtered else None
        parts = [plot.between(kind, first, end, only) for kind in (IN, OUT)]
        rows, values = (np.concatenate(column) for column in zip(*parts, strict=True))
        if not len(rows):
            return
        bottom, top = _padded(limits)
        times = store.clock.values[rows - store.first]
        xs = rect.x + (times - self.axis.start) / self.axis.span * rect.w
        ys = rect.bottom - (values.clip(bottom, top) - bottom) / (top - bottom) * rect.h
        at = int(np.hypot(xs - mouse.x, np.nan_to_num(ys - mouse.y, nan=rect.h)).argmin())
        if rect.x <= xs[at] <= rect.right:
            if not np.isnan(ys[at]):
                spot = float(xs[at]), float(ys[at])
                imgui.get_window_draw_list().add_circle_filled(spot, 3.5, theme.packed(theme.TEXT))
            if not imgui.is_any_mouse_down() and imgui.begin_tooltip():
                with controls.font(mono=True):
                    controls.text(f"{formats.number(values[at])}  at {times[at]:.4f} s")
                imgui.end_tooltip()
        if clicked:
            self._workspace.pick(int(rows[at]))

    def _draw_heading(self, row: Rect) -> None:
        row = row.inset(0, 2)
        with controls.font(size=theme.SMALL):
            cell, row = row.cut_right(22, 2)
            controls.button(cell, f"{Icon.HELP}##plots", _HELP, flat=True)
            cell, row = row.cut_right(40, 2)
            lit = theme.ACCENT if self.axis.whole else None
            if controls.button(cell, "All", "Show the whole of the traffic", lit, flat=True):
                self.axis.toggle_whole()
            cell, row = row.cut_right(50, 2)
            lit = theme.ACCENT if self._shown_rates else None
            if controls.button(cell, "Rates", "Plot messages and bytes a second", lit, flat=True):
                self.rates = [] if self._shown_rates else list(_RATES)
            cell, row = row.cut_right(62, 8)
            lit, tip = (
                theme.ACCENT if self.only_filtered else None,
                "Plot fields only of the messages that pass the filter",
            )
            self.only_filtered ^= controls.button(cell, "Filtered", tip, lit, flat=True)
            note = formats.duration(self.axis.span)
            if not self._history.series:
                what = (
                    "Click a number among the fields"
                    if self._history.has_fields
                    else "Right-click a byte"
                )
                note += f"   ·   {what} to plot it"
            controls.write(row, note, theme.FAINT)


def _padded(limits: tuple[float, float] | None) -> tuple[float, float]:
    """The values at a plot's bottom and top."""
    low, high = (max(-_HUGE, min(_HUGE, limit)) for limit in limits or (0, 1))
    margin = (high - low) * 0.1 or abs(high) * 0.1 or 1
    return low - margin, high + margin
