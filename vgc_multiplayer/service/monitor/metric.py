"""One figure for an operator, in a form that needs no library."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple


class Metric(NamedTuple):
    """A counter if its name ends in ``_total``, and otherwise a gauge."""

    name: str
    help: str
    value: float | Mapping[Any, float]
    """With a ``label``, a number for each of its values. None of those may come from a peer."""
    label: str = ""


class Histogram(NamedTuple):
    name: str
    help: str
    bounds: Sequence[float]
    counts: Sequence[int]
    """How many fell in each bucket alone, and then above the last."""
    sum: float


Figure = Metric | Histogram
