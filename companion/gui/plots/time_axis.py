"""The stretch of time that the plots show, and how the mouse zooms and pans it.

ImPlot's linked axes work under our renderer, but their mouse handling does not suit these plots. A
plot is given only the points in view, so ImPlot's double-click cannot zoom out to the rest. It
zooms one step a frame however far the wheel turned, which loses steps at our frame rate. And it
does not say whether the user panned, which must pause the traffic, or zoomed, which must not.
"""

import math

from imgui_bundle import imgui

from vgc_multiplayer.runtime.geometry import Rect

from ..model.workspace import Workspace
from ..toolkit import controls, theme

LIVE_SPAN = 10.0
AXIS_HEIGHT = 17
NEAR = 6
"""A distance in points. Within it the mouse is on a sample, and a drag counts as a click."""

# Seconds that a live axis scrolls on after the last record. Then an idle window needs no drawing.
_IDLE_SCROLL = 2.0
_ZOOM = 0.8  # The span's factor for each notch of the wheel.


class TimeAxis:
    def __init__(self, workspace: Workspace) -> None:
        self.start, self.end = 0.0, LIVE_SPAN
        self.whole = not workspace.history.live
        """True while the axis spans every record."""
        self.clicked = False
        """True in the frame in which the plots are clicked. The end of a drag is no click."""
        self._workspace, self._history = workspace, workspace.history
        self._live_span = LIVE_SPAN
        self._picks = 0
        self._panned = False
        self._zoom_from: float | None = None  # The time at which a right-button drag began.

    @property
    def span(self) -> float:
        return self.end - self.start

    @property
    def live_end(self) -> float:
        store, now = self._workspace.live.store, self._workspace.controller.tap.now
        return min(now, store.time_of(store.end - 1) + _IDLE_SCROLL) if len(store.clock) else 0

    def extent(self) -> tuple[float, float]:
        clock = self._history.store.clock.values
        return (float(clock[0]), float(clock[-1])) if len(clock) else (0, LIVE_SPAN)

    def follow(self) -> None:
        """Keep up with new records, and with the selected message."""
        workspace = self._workspace
        if self._history is not workspace.history:
            self._history = workspace.history
            self.whole, self._live_span = not workspace.history.live, LIVE_SPAN
        first, last = self.extent()
        if self.whole and (workspace.following or workspace.capture):
            self._show(first, last if last > first else first + 1)
        elif workspace.following:
            end = max(self.live_end, first + self._live_span)
            self._show(end - self._live_span, end)
        if workspace.picked and self._picks != workspace.picks:
            self._picks = workspace.picks
            time, half = workspace.picked.time, self.span / 2
            if not self.start <= time <= self.end:
                self._show(time - half, time + half)

    def _show(self, start: float, end: float) -> None:
        first, last = self.extent()
        # Keep the span wide enough for floats to tell its ends apart, and keep it near the records.
        span = min(max(end - start, 1e-4, last * 1e-10), max(60, 2 * (last - first)))
        earliest, latest = first - 0.9 * span, last + _IDLE_SCROLL - 0.1 * span
        start = min(max((start + end - span) / 2, earliest), latest)
        self.start, self.end = start, start + span

    def time_at(self, area: Rect, x: float) -> float:
        return self.start + (x - area.x) / area.w * self.span

    def _x_of(self, area: Rect, time: float) -> float:
        return area.x + (time - self.start) / self.span * area.w

    def take_input(self, area: Rect) -> None:
        self.clicked = controls.mouse_area(area, "area") and not self._panned
        self._panned &= imgui.is_item_active()
        io, workspace, hovered = imgui.get_io(), self._workspace, imgui.is_item_hovered()
        time = self.time_at(area, max(area.x, min(area.right, io.mouse_pos.x)))
        if hovered and io.mouse_wheel:
            factor = _ZOOM ** max(-20, min(20, io.mouse_wheel))
            self._show(time + (self.start - time) * factor, time + (self.end - time) * factor)
            self.whole, self._live_span = False, self.span
            self.follow()
        elif imgui.is_item_active() and imgui.is_mouse_dragging(0):
            workspace.pause(True)
            self._panned = True
            shift = imgui.get_mouse_drag_delta(0).x / area.w * self.span
            imgui.reset_mouse_drag_delta(0)
            self.whole = False
            self._show(self.start - shift, self.end - shift)
        elif hovered and imgui.is_mouse_double_clicked(0):
            self._show_whole()
        if hovered and imgui.is_mouse_clicked(1):
            workspace.pause(True)
            self._zoom_from = time
        elif self._zoom_from is not None and not imgui.is_mouse_down(1):
            if abs(self._x_of(area, self._zoom_from) - io.mouse_pos.x) > NEAR:
                self.whole = False
                self._show(*sorted((self._zoom_from, time)))
            self._zoom_from = None

    def toggle_whole(self) -> None:
        if self.whole and self._history.live:
            self.whole = False
        else:
            self._show_whole()

    def _show_whole(self) -> None:
        self.whole = True
        self._show(*self.extent())

    def ticks(self, width: float) -> tuple[list[float], int]:
        """Round times about 90 points apart, and how many decimals tell them apart."""
        rough = self.span * 90 / max(90, width)
        power = math.floor(math.log10(rough))
        step = next(n * 10.0**power for n in (1, 2, 5, 10) if n * 10.0**power >= rough)
        numbers = range(max(0, math.ceil(self.start / step)), math.floor(self.end / step) + 1)
        return [n * step for n in numbers], max(0, -math.floor(math.log10(step) + 1e-9))

    def draw(self, area: Rect) -> None:
        ticks, decimals = self.ticks(area.w)
        with controls.font(size=theme.SMALL):
            for tick in ticks:
                label, x = f"{tick:.{decimals}f} s", self._x_of(area, tick)
                if x + controls.width_of(label) / 2 <= area.right:
                    cell = Rect(x - 60, area.bottom + 2, 120, AXIS_HEIGHT - 2)
                    controls.write(cell, label, theme.DIM, 0.5)

    def draw_marks(self, area: Rect, hovered: bool) -> None:
        mouse, picked = imgui.get_mouse_pos(), self._workspace.picked
        if picked and self.start <= picked.time <= self.end:
            controls.fill(area._replace(x=self._x_of(area, picked.time), w=1), theme.TEXT, 0, 0.8)
        if self._zoom_from is not None:
            left, right = sorted((self._x_of(area, self._zoom_from), max(area.x, mouse.x)))
            controls.fill(area._replace(x=left, w=right - left), theme.ACCENT, 0, 0.2)
        elif hovered:
            controls.fill(area._replace(x=mouse.x, w=1), theme.TEXT, 0, 0.2)
