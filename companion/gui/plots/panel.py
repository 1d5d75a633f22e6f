"""The plots' panel: those against time one under another, and the others to their right."""

import math
from dataclasses import replace

from imgui_bundle import imgui

from vgc_multiplayer.runtime.geometry import Rect

from ..model import formats
from ..model.arrangement import RATES, Plot
from ..model.workspace import Workspace
from ..toolkit import controls, theme
from ..toolkit.theme import Icon
from . import arranging, drawing
from .lines import Viewport
from .time_axis import AXIS_HEIGHT, TimeAxis
from .time_plot import FieldPlot, RatePlot
from .xy_plot import XYPlot

_LEGEND_WIDTH = 132
_SPACING = 4
_HELP = (
    "Click to select a message. Use the wheel to zoom, drag to pan, drag with the right button to "
    "zoom to a stretch, and double-click to see everything. Drag a field onto a plot to add it "
    "there. Right-click a field to plot it against another."
)


class Plots:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.axis = TimeAxis(workspace)
        self.over_time: dict[Plot | str, FieldPlot | RatePlot] = {}
        """The plots against time, each by its ``Plot`` or by its rate's name."""
        self.against_fields: list[XYPlot] = []
        self._plots_key: object = None

    def draw(self, rect: Rect) -> None:
        self.axis.follow()
        heading, body = controls.panel(rect, "Plots")
        self._draw_heading(heading)
        beside, stacked = body.cut_right(self._width_beside(body))
        self._make_plots(max(1, int(stacked.w - _LEGEND_WIDTH)))
        rows: dict[Plot | str, Rect] = {}
        with controls.region("plots", body):
            if self.over_time:
                rows = self._draw_over_time(stacked)
            if self.against_fields:
                self._draw_against_fields(beside)
            if not (self.over_time or self.against_fields):
                controls.placeholder(body, "Click a number among a message's fields to plot it.")
        arranging.take_drop(self._workspace, rect, rows)

    def _width_beside(self, body: Rect) -> float:
        """Enough for each plot against a field to be about square, up to half of the panel."""
        arrangement = self._workspace.arrangement
        if not (arrangement.over_time or arrangement.shown_rates):
            return body.w
        count = len(arrangement.plots) - len(arrangement.over_time)
        return min(count * (body.h + 20), body.w * (0.4 if count == 1 else 0.5))

    def _make_plots(self, width: int) -> None:
        workspace, axis = self._workspace, self.axis
        history, arrangement = workspace.history, workspace.arrangement
        until = min(axis.end, axis.live_end if history.live else axis.extent()[1])
        key = history, history.version, arrangement, axis.start, axis.end, until, width
        if key == self._plots_key:
            return
        self._plots_key = key
        only = history.shown if arrangement.only_filtered else None
        view = Viewport(history.store, axis.start, axis.end, only)
        self.over_time = {
            plot: FieldPlot(workspace, axis, plot, view, width) for plot in arrangement.over_time
        }
        for name in arrangement.shown_rates:
            self.over_time[name] = RatePlot(workspace, axis, name, view, until)
        self.against_fields = [
            XYPlot(workspace, plot, view) for plot in arrangement.plots if plot.against
        ]

    def _draw_over_time(self, body: Rect) -> dict[Plot | str, Rect]:
        """Return where each plot went, with its legend."""
        legend_width = min(_LEGEND_WIDTH, body.w / 3)
        scale_width = max(drawing.scale_width(plot.scale) for plot in self.over_time.values())
        area = body.cut_left(legend_width + scale_width)[1].cut_bottom(AXIS_HEIGHT)[1]
        area = area._replace(w=max(1, area.w))
        self.axis.take_input(area)
        hovered = imgui.is_item_hovered()
        # A plot of many fields is taller, to fit its legend.
        shares = [2 if isinstance(key, str) else max(2, len(key.fields)) for key in self.over_time]
        top, rows = area.y, {}
        for index, (key, plot) in enumerate(self.over_time.items()):
            height = (area.h + _SPACING) * shares[index] // sum(shares)
            rows[key] = row = Rect(body.x, top, body.w, max(1, height - _SPACING))
            drawn = row._replace(x=area.x, w=area.w)
            imgui.push_id(index)
            plot.draw(drawn)
            drawing.draw_scale(row._replace(x=area.x - scale_width, w=scale_width), plot.scale)
            plot.draw_legend(row._replace(w=legend_width))
            if hovered and top <= imgui.get_mouse_pos().y < top + height:
                plot.point_at(drawn)
            imgui.pop_id()
            top += height
        self.axis.draw(area)
        self.axis.draw_marks(area, hovered)
        return rows

    def _draw_against_fields(self, area: Rect) -> None:
        count = len(self.against_fields)
        columns = max(1, min(count, round(math.sqrt(count * max(1, area.w) / max(1, area.h)))))
        width, height = area.w // columns, area.h // math.ceil(count / columns)
        for index, plot in enumerate(self.against_fields):
            row, column = divmod(index, columns)
            imgui.push_id(f"xy {index}")
            plot.draw(Rect(area.x + column * width, area.y + row * height, width, height))
            imgui.pop_id()

    def _draw_heading(self, row: Rect) -> None:
        workspace, arrangement = self._workspace, self._workspace.arrangement
        row = row.inset(0, 2)
        with controls.font(size=theme.SMALL):
            cell, row = row.cut_right(22, 2)
            controls.button(cell, f"{Icon.HELP}##plots", _HELP, flat=True)
            cell, row = row.cut_right(40, 2)
            highlight = theme.ACCENT if self.axis.whole else None
            if controls.button(cell, "All", "Show the whole of the traffic", highlight, flat=True):
                self.axis.toggle_whole()
            cell, row = row.cut_right(50, 2)
            highlight = theme.ACCENT if arrangement.shown_rates else None
            if controls.button(
                cell, "Rates", "Plot messages and bytes a second", highlight, flat=True
            ):
                workspace.arrange(replace, rates=() if highlight else RATES)
            cell, row = row.cut_right(62, 8)
            highlight = theme.ACCENT if arrangement.only_filtered else None
            tip = "Plot fields only of the messages that pass the filter"
            if controls.button(cell, "Filtered", tip, highlight, flat=True):
                workspace.arrange(replace, only_filtered=not highlight)
            note = formats.duration(self.axis.span)
            if not arrangement.plots:
                typed = workspace.history.has_fields
                what = "Click a number among the fields" if typed else "Right-click a byte"
                note += f"   ·   {what} to plot it"
            controls.write(row, note, theme.FAINT)
