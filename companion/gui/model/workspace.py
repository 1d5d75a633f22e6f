"""What the companion's window is looking at: live traffic or a capture, and the selection in it."""

import os
import time
from collections.abc import Callable
from typing import NamedTuple, Self

from numpy import int64
from numpy.typing import NDArray

from vgc_multiplayer.messages.decoded import Decoded

from ...traffic.capture import CaptureError, Record
from ...traffic.filter import FilterError
from .arrangement import Arrangement, Source
from .controller import Controller
from .files import OpenCapture, SaveJob
from .history import BATCH, BATCH_BYTES, History
from .plot_settings import PlotSettings
from .store import EVENT

_FILTER_AT_ONCE = 0.01  # Seconds. A short history is filtered before the list can blink empty.
_NEWEST_INTERVAL = 0.1  # How often the inspector moves on to a newer message.
_NEWEST_AMONG = 200  # How many rows it looks through for one.


class Inspected(NamedTuple):
    """The record that the inspector shows. It is a copy, since its row may be dropped."""

    row: int
    time: float
    group: int
    record: Record
    decoded: Decoded | None


class Workspace:
    """The state that the panels share. Opening a capture stops neither link nor recording."""

    def __init__(self, controller: Controller, settings: PlotSettings | None = None) -> None:
        """With ``settings``, the plots are restored from there, and each change is saved."""
        self.controller, self.notice = controller, controller.notice
        self.live = History(controller.types, live=True)
        self.capture: OpenCapture | None = None
        self.filter_text = ""
        self.filter_error: FilterError | None = None
        self.paused_at: int | None = None
        """The first row that the paused list leaves out."""
        self.picked: Inspected | None = None
        self.anchor = 0
        """The selection's other end. It is ``picked.row`` unless several rows are selected."""
        self.picks = 0
        """Counts picks, so that each panel can bring a new one into view."""
        self.copy_action: Callable[[], bool] | None = None
        """Ctrl+C for the panel that was last clicked. Unless it returns True, rows are copied."""
        self._settings = settings
        self.arrangement = settings.load() if settings else Arrangement()
        """The plots, which stay as captures are opened and closed."""
        self.live.plot(self.arrangement.sources)
        self.dragged: Source | None = None
        """The field that the mouse is taking to a plot."""
        self.saving: SaveJob | None = None
        self._to_save: tuple[str, bool] | None = None
        self._newest: Inspected | None = None
        self._newest_due = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self.saving or self._to_save:
            self.work(time.perf_counter() + 0.1)
        self.close_capture()

    @property
    def history(self) -> History:
        return self.capture.history if self.capture else self.live

    @property
    def following(self) -> bool:
        return not self.capture and self.paused_at is None

    @property
    def rows(self) -> NDArray[int64]:
        """The rows of the list."""
        shown = self.history.shown
        return (
            shown.values if self.paused_at is None else shown.values[: shown.find(self.paused_at)]
        )

    @property
    def selection(self) -> NDArray[int64]:
        """The selected rows, or else the one that is shown in detail."""
        if not (inspected := self.inspected):
            return self.rows[:0]
        low, high = sorted((self.anchor if self.picked else inspected.row, inspected.row))
        return self.history.shown.values[
            self.history.shown.find(low) : self.history.shown.find(high + 1)
        ]

    @property
    def inspected(self) -> Inspected | None:
        """The picked record, or while none is, a recent message or a capture's first."""
        return self.picked or self._newest

    @property
    def activity(self) -> tuple[str, float] | None:
        """What is going on between frames, and how far it has got."""
        if self.saving:
            return "Saving", self.saving.progress
        if self.history.progress < 1:
            return (
                "Filtering and plotting" if self.history.series else "Filtering",
                self.history.progress,
            )
        if self.capture and self.capture.loading:
            return "Loading", self.capture.progress
        return None

    def work(self, deadline: float) -> bool:
        """Take in new records, then load, filter and save. True if some of that is left."""
        began = time.perf_counter()
        while records := self.controller.take(4 * BATCH, BATCH_BYTES):
            self.live.add(records)
            if len(records) < BATCH or time.perf_counter() >= deadline:
                break
        # Catching up must get more time than taking in, or under a flood it would never end.
        now = time.perf_counter()
        deadline = max(deadline, now + 2 * (now - began))
        if self.saving:
            self._continue_saving(self.saving, deadline)
        elif not self.history.catch_up(deadline) and self.capture and self.capture.loading:
            self.capture.load(deadline)
            if not self.capture.loading:
                self._report_loaded(self.capture)
        if self._to_save and not self.activity:
            (path, as_csv), self._to_save = self._to_save, None
            self.saving = SaveJob(self.history, path, as_csv=as_csv)
        self._find_newest()
        return self.activity is not None

    def open_capture(self, path: str) -> None:
        """Raises ``CaptureError``, and then nothing has changed."""
        if self._to_save:
            raise CaptureError(f"{self._to_save[0]} is still to be saved; try again after that")
        capture = OpenCapture(path, self.controller.types)
        self.close_capture()
        self.capture = capture
        self._reset_view()
        if not capture.loading:
            self._report_loaded(capture)

    def close_capture(self) -> None:
        if self.capture:
            self._cancel_save("the capture was closed")
            self.capture.close()
            self.capture = None
            self._reset_view()

    def save(self, path: str, *, as_csv: bool) -> None:
        """Save the messages that pass the filter, once loading and filtering are done."""
        if self.saving or self._to_save:
            self.notice.error(f"{path} was not saved: another file is still being saved.")
        elif self.filter_error:  # The filter in force would be some half-typed earlier one.
            self.notice.error(f"{path} was not saved: the filter has a mistake.")
        elif os.path.realpath(path) in map(os.path.realpath, self.controller.recordings()):
            self.notice.error(f"{path} was not replaced: it is being recorded to.")
        else:
            self._to_save = path, as_csv

    def set_filter(self, text: str) -> None:
        """After a mistake, the last filter that had none stays in force."""
        if text != self.filter_text:
            self._cancel_save("the filter was changed")
        self.filter_text, self.filter_error, self._newest_due = text, None, 0
        try:
            self.history.set_filter(text)
            self.history.catch_up(time.perf_counter() + _FILTER_AT_ONCE)
        except FilterError as error:
            self.filter_error = error

    def narrow_filter(self, comparison: str) -> None:
        """Add a comparison to the filter. It replaces a search, which cannot be joined to one."""
        present = self.history.expression
        present = f"({present})" if " or " in present.lower() or "||" in present else present
        self.set_filter(f"{present} and {comparison}" if present else comparison)
        if self.filter_error:
            self.set_filter(comparison)

    def pause(self, paused: bool) -> None:
        """Freeze the live list and plots, or let them follow. Traffic is still stored."""
        if self.capture:
            return
        if not paused:
            self.paused_at = self.picked = None
        elif self.paused_at is None:
            self.paused_at = self.live.store.end

    def pick(self, row: int, *, extend: bool = False) -> None:
        """Select a row, or with ``extend`` every row from the anchor to it. That pauses."""
        if not self.history.store.first <= row < self.history.store.end:
            return
        self.pause(True)
        if self.paused_at is not None:
            self.paused_at = max(self.paused_at, row + 1)
        if not (extend and self.picked):
            self.anchor = row
        self.picked, self.copy_action = self._inspect(row), None
        self.picks += 1

    def pick_near(self, row: int) -> None:
        """Select the first listed row from this one on, or else the last."""
        if len(shown := self.history.shown):
            self.pick(int(shown.values[min(shown.find(row), len(shown) - 1)]))

    def clear(self) -> None:
        if not self.capture:
            self.live.clear()
            self._reset_view()

    def arrange(self, change: Callable[..., Arrangement], *args: object, **options: object) -> None:
        """Change the plots to ``change(arrangement, ...)``, or say which limit forbids that."""
        try:
            arrangement = change(self.arrangement, *args, **options)
        except ValueError as error:
            self.notice.error(f"Not plotted: {error}. Close one first.")
            return
        if self._settings and arrangement != self.arrangement:
            self._settings.save(arrangement)
        self.arrangement = arrangement
        self.history.plot(arrangement.sources)

    def _cancel_save(self, because: str) -> None:
        """Cancel a save that has not begun, since it would write other messages than were meant."""
        if self._to_save:
            self.notice.error(f"{self._to_save[0]} was not saved: {because} before it began.")
            self._to_save = None

    def _reset_view(self) -> None:
        self.paused_at = self.picked = self._newest = None
        self.history.plot(self.arrangement.sources)
        self.set_filter(self.filter_text)
        self._find_newest()

    def _inspect(self, row: int) -> Inspected:
        history = self.history
        record = history.store.record(row)
        when, group = history.store.time_of(row), history.group_of(row)
        return Inspected(row, when, group, record, history.decode(record))

    def _find_newest(self) -> None:
        """Find the message to inspect. It keeps to one type, so that its fields can be clicked."""
        if self.picked or time.perf_counter() < self._newest_due:
            return
        history, store = self.history, self.history.store
        rows = self.rows[:_NEWEST_AMONG][::-1] if self.capture else self.rows[-_NEWEST_AMONG:]
        rows = rows[store.kind.values[rows - store.first] < EVENT]
        if not len(rows):
            self._newest = None
            return
        if self._newest and not self.capture:
            recent = store.clock.values[rows - store.first] > store.time_of(rows[-1]) - 1
            same = rows[recent & (history.group.values[rows - store.first] == self._newest.group)]
            rows = same if len(same) else rows
        if not self._newest or self._newest.row != rows[-1]:
            self._newest = self._inspect(int(rows[-1]))
            self._newest_due = time.perf_counter() + _NEWEST_INTERVAL

    def _continue_saving(self, saving: SaveJob, deadline: float) -> None:
        try:
            if not saving.work(deadline):
                return
            self.notice.show(f"Saved {saving.count:,} messages in {saving.path}")
        except CaptureError as error:
            self.notice.error(error.message)
        self.saving = None

    def _report_loaded(self, capture: OpenCapture) -> None:
        if capture.problem:
            skipped = f" Damaged lines skipped: {capture.damaged:,}." if capture.damaged else ""
            self.notice.error(f"{capture.problem}.{skipped}")
