"""Which fields are plotted, and which of them share a plot."""

from dataclasses import dataclass, replace
from typing import NamedTuple

MAX_PLOTS = 8
MAX_FIELDS = 8  # On one plot.
MAX_SOURCES = 16  # On all the plots together. Each costs 16 bytes a message.
RATES = ("Messages", "Bytes")


class Source(NamedTuple):
    """A number that each message of one group holds."""

    group: str | int
    """A ``Group.key``."""
    name: str
    """A field's path, or for plain bytes something like "i16 at 4"."""


class Plot(NamedTuple):
    fields: tuple[Source, ...]
    against: Source | None = None
    """The x axis's field, or None for time. With one, ``fields`` is one field of the same group."""


@dataclass(frozen=True)
class Arrangement:
    """All the plots, with no field on two that show time. Raises ``ValueError`` past a limit."""

    plots: tuple[Plot, ...] = ()
    rates: tuple[str, ...] | None = None
    """Until the user chooses, the rates show while no field is plotted against time."""
    only_filtered: bool = False

    def __post_init__(self) -> None:
        if len(self.plots) > MAX_PLOTS:
            raise ValueError(f"there are {MAX_PLOTS} plots, the limit")
        if any(len(plot.fields) > MAX_FIELDS for plot in self.plots):
            raise ValueError(f"that plot has {MAX_FIELDS} fields, the limit")
        if len(self.sources) > MAX_SOURCES:
            raise ValueError(f"{MAX_SOURCES} fields are plotted, the limit")

    @property
    def over_time(self) -> list[Plot]:
        return [plot for plot in self.plots if not plot.against]

    @property
    def fields(self) -> list[Source]:
        """The fields that are plotted against time, from the top."""
        return [source for plot in self.over_time for source in plot.fields]

    @property
    def sources(self) -> set[Source]:
        return {source for plot in self.plots for source in (*plot.fields, plot.against) if source}

    @property
    def shown_rates(self) -> tuple[str, ...]:
        if self.rates is None:
            return () if self.over_time else RATES
        return self.rates

    def toggled(self, source: Source) -> "Arrangement":
        return self.without(source) if source in self.fields else self.placed(source)

    def without(self, source: Source) -> "Arrangement":
        """Take a field off its plot against time, and close that if it is left empty."""
        plots = (
            plot if plot.against else Plot(tuple(each for each in plot.fields if each != source))
            for plot in self.plots
        )
        return replace(self, plots=tuple(plot for plot in plots if plot.fields))

    def placed(self, source: Source, onto: Plot | None = None) -> "Arrangement":
        """Move a field onto a plot against time, or with None to a plot of its own."""
        if source in onto.fields if onto else Plot((source,)) in self.plots:
            return self
        plots = self.without(source).plots
        if not onto:
            return replace(self, plots=(*plots, Plot((source,))))
        joined = Plot((*onto.fields, source))
        return replace(self, plots=tuple(joined if plot == onto else plot for plot in plots))

    def with_xy(self, up: Source, across: Source) -> "Arrangement":
        plot = Plot((up,), across)
        return self if plot in self.plots else replace(self, plots=(*self.plots, plot))

    def closed(self, plot: Plot | str) -> "Arrangement":
        """Close a plot of fields, or a rate's."""
        if isinstance(plot, str):
            return replace(self, rates=tuple(name for name in self.shown_rates if name != plot))
        return replace(self, plots=tuple(each for each in self.plots if each != plot))
