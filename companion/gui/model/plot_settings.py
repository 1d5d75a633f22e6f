"""Remembering the plots from run to run, in a file for each ``--types``."""

import contextlib
import hashlib
import json
import os
import time
from pathlib import Path
from typing import Any

import click

from .arrangement import RATES, Arrangement, Plot, Source
from .controller import Notice

_VERSION = 1
_MAX_SIZE = 64 << 10
_MAX_NAME = 1000


class PlotSettings:
    """Loads and saves an ``Arrangement``. Errors are shown by ``notice``, and never raised."""

    def __init__(self, types: Path | None, notice: Notice) -> None:
        folder = os.environ.get("VGC_CONFIG_DIR") or click.get_app_dir("vgc")
        name = "no-types"
        if types:
            name = f"{types.stem[:40]}-{hashlib.sha256(os.fsencode(types)).hexdigest()[:8]}"
        self.path = Path(folder, "plots", f"{name}.json")
        self._notice = notice

    def load(self) -> Arrangement:
        try:
            return self._read()
        except ValueError as error:
            self._notice.error(f"The plots were not restored, as {error}: {self.path}")
            return Arrangement()

    def save(self, arrangement: Arrangement) -> None:
        partial = self.path.with_suffix(f".{os.getpid()}.part")
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_text(json.dumps(_to_json(arrangement), indent=2) + "\n", "utf-8")
            self._set_aside_if_unreadable()
            partial.replace(self.path)
        except OSError as error:
            self._notice.error(f"The plots cannot be remembered ({error.strerror}): {self.path}")
            with contextlib.suppress(OSError):
                partial.unlink()

    def _read(self) -> Arrangement:
        """Raises ``ValueError``, with the reason."""
        if not os.path.exists(self.path):
            return Arrangement()
        try:
            if not self.path.is_file() or self.path.stat().st_size > _MAX_SIZE:
                raise ValueError
            return _from_json(json.loads(self.path.read_bytes()))
        except OSError as error:
            raise ValueError(f"their file cannot be read ({error.strerror})") from None
        except (ValueError, RecursionError):
            raise ValueError("their file is damaged, or another version's") from None

    def _set_aside_if_unreadable(self) -> None:
        try:
            self._read()
        except ValueError:
            kept = self.path.rename(self.path.with_suffix(f".{time.time_ns()}.old"))
            self._notice.show(f"The file of plots that could not be read is kept as {kept}")


def _to_json(arrangement: Arrangement) -> dict[str, Any]:
    plots = [
        {
            "fields": [source._asdict() for source in plot.fields],
            "against": plot.against and plot.against.name,
        }
        for plot in arrangement.plots
    ]
    rates, filtered = arrangement.rates, arrangement.only_filtered
    return {"vgc_plots": _VERSION, "plots": plots, "rates": rates, "filtered": filtered}


def _from_json(saved: object) -> Arrangement:
    match saved:
        case {
            "vgc_plots": version,
            "plots": [*plots],
            "rates": None | [*_] as rates,
            "filtered": bool(filtered),
        } if version == _VERSION:
            chosen = None if rates is None else tuple(name for name in RATES if name in rates)
            return Arrangement(tuple(map(_plot, plots)), chosen, filtered)
    raise ValueError


def _plot(saved: object) -> Plot:
    match saved:
        case {"fields": [_, *_] as fields, "against": None}:
            return Plot(tuple(map(_source, fields)))
        case {"fields": [dict(field)], "against": name}:
            return Plot((_source(field),), _source(field | {"name": name}))
    raise ValueError


def _source(saved: object) -> Source:
    match saved:
        case {"group": str() | int() as group, "name": str(name)} if len(name) <= _MAX_NAME:
            return Source(group, name)
    raise ValueError
