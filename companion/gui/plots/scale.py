"""The range of values along one side of a plot, and its labels."""

from collections.abc import Iterable

import numpy as np

from ..model import formats
from ..model.series import Floats

_HUGE = 1e300  # Larger values are drawn at the edge, since their differences would overflow.
_LABEL_ERROR = 0.005  # As a share of the range.
_EXACT = 17  # Figures that tell any two floats apart.


class Scale:
    """A scale that fits the given values, with a margin."""

    def __init__(self, parts: Iterable[Floats]) -> None:
        known = np.concatenate([[], *parts])
        known = known[~np.isnan(known)]
        self.figures = 4
        """How many significant figures the labels need, to be true to within ``_LABEL_ERROR``."""
        self.labels: list[tuple[float, str]] = []
        """The position and text of the least and the greatest value. One label, if they agree."""
        low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)
        bottom, top = (max(-_HUGE, min(_HUGE, limit)) for limit in (low, high))
        margin = (top - bottom) * 0.1 or abs(top) * 0.1 or 1
        self._bottom, self._span = bottom - margin, top - bottom + 2 * margin
        if not len(known):
            return
        allowed = (high - low) * _LABEL_ERROR if high > low else abs(high) * 1e-6
        while self.figures < _EXACT and any(
            abs(float(formats.number(limit, self.figures)) - limit) > allowed
            for limit in (low, high)
        ):
            self.figures += 1
        for limit in sorted({low, high}):
            share = (max(-_HUGE, min(_HUGE, limit)) - self._bottom) / self._span
            self.labels.append((share, formats.number(limit, self.figures)))

    def share(self, values: Floats) -> Floats:
        """Where these values are, from 0 to 1."""
        shares: Floats = (values.clip(-_HUGE, _HUGE) - self._bottom) / self._span
        return shares

    def format(self, value: float) -> str:
        """One value, a little more exactly than the labels."""
        return formats.number(value, min(_EXACT, self.figures + 1))
