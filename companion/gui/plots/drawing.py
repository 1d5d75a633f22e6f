"""What every kind of plot draws: its frame, its curves, its scale, and the mouse's mark."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from imgui_bundle import imgui, implot

from vgc_multiplayer.runtime.geometry import Colour, Rect

from ..model.arrangement import Arrangement, Source
from ..toolkit import controls, theme
from .lines import Line, stretch_ends
from .scale import Scale

LABEL_HEIGHT = 13
LABEL_SIZE = theme.SMALL - 1

_DOTS_APART = 7
_FLAGS = implot.Flags_.canvas_only | implot.Flags_.no_frame | implot.Flags_.no_inputs


def colour_of(source: Source, arrangement: Arrangement) -> Colour | None:
    """A field's colour, unique within its plot. None unless it is plotted against time."""
    fields = arrangement.fields
    return theme.SERIES[fields.index(source) % len(theme.SERIES)] if source in fields else None


@contextmanager
def frame(rect: Rect, grid: Sequence[float] = ()) -> Iterator[bool]:
    """A plot from 0 to 1 each way, with upright lines at ``grid``. Yields whether it shows."""
    controls.backdrop(rect, theme.BACKGROUND)
    controls.place(rect)
    if not implot.begin_plot("##plot", (max(1, rect.w), max(1, rect.h)), _FLAGS):
        yield False
        return
    hidden = implot.AxisFlags_.no_decorations
    implot.setup_axes("", "", hidden & ~implot.AxisFlags_.no_grid_lines, hidden)
    implot.setup_axes_limits(0, 1, 0, 1, implot.Cond_.always)
    implot.setup_axis_ticks(implot.ImAxis_.x1, list(grid) or [-1.0])
    yield True
    implot.end_plot()


def draw_line(line: Line, colour: Colour) -> None:
    spec = implot.Spec()
    spec.line_color, spec.line_weight = theme.vector(colour), 1.7
    implot.plot_line("##line", line.x, line.y, spec)


def draw_samples(line: Line, colour: Colour, width: float) -> None:
    """Draw a line with a dot on each sample, or if they are crowded, only beside each gap."""
    draw_line(line, colour)
    dotted = slice(None) if len(line.x) * _DOTS_APART < width else stretch_ends(line)
    draw_dots(Line(line.x[dotted], line.y[dotted]), colour)


def draw_dots(points: Line, colour: Colour, *, small: bool = False) -> None:
    if len(points.x):
        spec = implot.Spec()
        spec.marker_fill_color, spec.line_weight = theme.vector(colour), 0
        spec.marker_line_color = theme.vector(colour, 0)
        spec.marker = implot.Marker_.square if small else implot.Marker_.circle
        spec.marker_size = 1.5 if small else 2.5
        implot.plot_scatter("##dots", points.x, points.y, spec)


def scale_width(scale: Scale) -> float:
    """The room for a scale's labels. It grows in steps, so that a live plot's edge keeps still."""
    with controls.font(size=LABEL_SIZE):
        widest = max((controls.width_of(words) for _, words in scale.labels), default=0)
    return max(50, (widest + 8) // 16 * 16 + 16)


def draw_scale(rect: Rect, scale: Scale) -> None:
    """Draw each label at the height of its value."""
    if rect.h < 2 * LABEL_HEIGHT - 2:
        return
    with controls.font(size=LABEL_SIZE):
        for share, words in scale.labels:
            top = rect.bottom - share * rect.h - LABEL_HEIGHT / 2
            top = max(rect.y, min(rect.bottom - LABEL_HEIGHT, top))
            cell = Rect(rect.x, top, rect.w - 4, LABEL_HEIGHT)
            controls.write(cell, words, theme.DIM, 1)


def mark(x: float, y: float) -> None:
    imgui.get_window_draw_list().add_circle_filled((x, y), 3.5, theme.packed(theme.TEXT))


def tooltip_at_mouse(words: str) -> None:
    if not imgui.is_any_mouse_down() and imgui.begin_tooltip():
        with controls.font(mono=True):
            controls.text(words)
        imgui.end_tooltip()
