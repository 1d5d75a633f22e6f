"""From a series' samples to the few points that a plot draws, with every peak and every gap."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..model.series import Floats, Rows, Series
from ..model.store import IN, OUT, Column, Store

# A silence is a gap if it lasts five of the usual intervals, within these bounds in seconds.
# Without the lower one, the pause between two frames' bursts of messages would be a gap.
_GAP_INTERVALS, _SHORTEST_GAP, _LONGEST_JOIN = 5, 0.25, 5.0
_NEIGHBOURS = 32  # Samples beyond each edge, which tell the usual interval in a narrow view.
_INTERVALS_SAMPLED = 256


class Viewport(NamedTuple):
    """The stretch of a store's messages that the plots show."""

    store: Store
    start: float
    end: float
    only: Column | None
    """The rows that pass the filter, if the others are left out."""

    @property
    def rows(self) -> tuple[int, int]:
        """The first row in view, and the first after it."""
        slack = (self.end - self.start) * 1e-9  # Rounding must not hide a capture's last message.
        last = math.nextafter(self.end + slack, math.inf)
        return self.store.row_at(self.start - slack), self.store.row_at(last)

    def times(self, rows: Rows) -> Floats:
        return self.store.clock.values[rows - self.store.first]


class Line(NamedTuple):
    """Points to join. A NaN in ``y`` breaks the line."""

    x: Floats
    y: Floats


def over_time(series: Series, kind: int, view: Viewport, width: int) -> Line:
    """The line of one direction of a series, with a few points for each of ``width`` columns."""
    first, end = view.rows
    rows, values = series.between(kind, first, end, view.only, _NEIGHBOURS)
    longest, time_of = longest_join(rows, view), view.store.time_of

    def joined_to_previous(at: int) -> bool:
        return 0 < at < len(rows) and time_of(rows[at]) - time_of(rows[at - 1]) <= longest

    # A sample just out of view counts, and stretches the scale, only if a line leads to it.
    low, high = map(int, rows.searchsorted([first, end]))
    span = slice(low - joined_to_previous(low), high + joined_to_previous(high))
    rows, values = rows[span], values[span]
    if len(rows) > 2 * width:  # Thinning leaves two points in most columns.
        times, values = _thinned(rows, values, view, width)
        longest = max(longest, (view.end - view.start) / width)  # Never break within a column.
    else:
        times = view.times(rows)
    return with_gaps(Line(times, values), times, longest)


def longest_join(rows: Rows, view: Viewport) -> float:
    """The longest silence between these messages that a line may cross."""
    if len(rows) < 2:
        return _LONGEST_JOIN
    at = np.arange(0, len(rows) - 1, len(rows) // _INTERVALS_SAMPLED + 1)
    intervals = np.sort(view.times(rows[at + 1]) - view.times(rows[at]))
    usual = float(intervals[(len(at) - 1) // 2])
    return min(max(_GAP_INTERVALS * usual, _SHORTEST_GAP), _LONGEST_JOIN)


def with_gaps(line: Line, times: Floats, longest: float) -> Line:
    after = np.flatnonzero(np.diff(times) > longest) + 1
    if not len(after):
        return line
    return Line(np.insert(line.x, after, line.x[after]), np.insert(line.y, after, np.nan))


def _thinned(rows: Rows, values: Floats, view: Viewport, width: int) -> Line:
    """Keep each column's least and greatest value, and the values on both sides of a gap."""
    # Columns lie at multiples of their length, so that a plot that scrolls does not shimmer.
    step = (view.end - view.start) / width
    edges = (math.floor(view.start / step) + np.arange(width + 2)) * step
    firsts = rows.searchsorted(view.store.first + view.store.clock.values.searchsorted(edges))
    bounds = np.concatenate([[0], firsts, [len(rows)]])
    occupied = bounds[:-1] < bounds[1:]
    starts, ends = bounds[:-1][occupied], bounds[1:][occupied] - 1
    began, ended = view.times(rows[starts]), view.times(rows[ends])
    low, high = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
    falling = values[ends] < values[starts]
    extremes = np.where(falling, high, low), np.where(falling, low, high)
    apart = np.concatenate([[True], began[1:] - ended[:-1] > step, [True]])
    several = ends > starts
    # Each column has four candidate points: its first value, its two extremes, and its last value.
    kept = np.array([apart[:-1] & several, np.ones_like(several), several, apart[1:] & several]).T
    times = np.array([began, began, ended, ended]).T
    return Line(times[kept], np.array([values[starts], *extremes, values[ends]]).T[kept])


def pairs(up: Series, across: Series, kind: int, view: Viewport) -> tuple[Rows, Line]:
    """The messages in view that have both fields, and the point that each makes."""
    rows, ys = up.between(kind, *view.rows, view.only)
    others, xs = across.between(kind, *view.rows, view.only)
    if not np.array_equal(rows, others):
        rows, ours, theirs = np.intersect1d(rows, others, assume_unique=True, return_indices=True)
        xs, ys = xs[theirs], ys[ours]
    return rows, Line(xs, np.where(np.isnan(xs), np.nan, ys))


def stretch_ends(line: Line) -> NDArray[np.bool_]:
    """Mark the points that are beside a gap."""
    known = ~np.isnan(line.y)
    beside = np.concatenate([[True], known, [True]])
    ends: NDArray[np.bool_] = known & ~(beside[:-2] & beside[2:])
    return ends


def rates(view: Viewport, until: float, *, of_bytes: bool) -> list[Line]:
    """Messages or bytes a second, in and out, each point averaging the time before it."""
    store, start, end, _ = view
    step = 2.0 ** math.ceil(math.log2((end - start) / 160))
    averaged = 4 if step > 0.1 else 16
    edges = np.arange(math.floor(start / step) - averaged, math.floor(end / step) + 1.0) * step
    at = store.clock.values.searchsorted(edges)
    span, lines = slice(at[0], at[-1]), []
    times = edges[averaged:].astype(np.float64)
    for kind in (IN, OUT):
        amounts = store.kind.values[span] == kind
        amounts = amounts * store.size.values[span] if of_bytes else amounts
        totals = np.concatenate([[0], amounts.cumsum(dtype=np.int64)])[at - at[0]]
        means = (totals[averaged:] - totals[:-averaged]) / (averaged * step)
        lines.append(Line(times[times <= until], means[times <= until]))
    return lines
