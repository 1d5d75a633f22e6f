"""The limit that keeps a flood of any one kind of line out of a log."""

import logging
from collections import Counter

from ..clock import monotonic

BURST, RATE = 300, 10
"""Lines of one kind at once, and then in a second."""

_TRACEBACK_LINES = 30
_SUMMARY_INTERVAL = 5.0

_Kind = tuple[str, int]  # The file and line that log it.


class LogLimit(logging.Filter):
    """Filters a logger from ``start`` to ``close``, before any handler or formatting is paid for.

    Each kind of line has its own allowance, so that a flood of joins hides no traceback.
    """

    def __init__(self, logger: logging.Logger) -> None:
        super().__init__()
        self.left_out = 0
        """Lines so far."""
        self._logger = logger
        self._full_at: dict[_Kind, float] = {}
        self._unreported: Counter[_Kind] = Counter()
        self._latest: dict[_Kind, tuple[int, str]] = {}
        self._summary_due = 0.0

    def start(self) -> None:
        self._logger.addFilter(self)

    def close(self) -> None:
        self._logger.removeFilter(self)
        self._summarize()

    def filter(self, record: logging.LogRecord) -> bool:
        kind, now = (record.pathname, record.lineno), monotonic()
        full_at = max(self._full_at.get(kind, now), now)
        if full_at - now < BURST / RATE:
            self._full_at[kind] = full_at + (_TRACEBACK_LINES if record.exc_info else 1) / RATE
            return True
        self.left_out += 1
        self._unreported[kind] += 1
        self._latest[kind] = record.levelno, record.getMessage()
        return False

    def sweep(self, now: float) -> None:
        """Now and then, say what has been left out."""
        if self._unreported and now >= self._summary_due:
            self._summary_due = now + _SUMMARY_INTERVAL
            self._summarize()

    def _summarize(self) -> None:
        unreported, self._unreported = self._unreported, Counter()
        for kind, count in list(unreported.items()):
            level, text = self._latest[kind]
            self._logger.log(level, "left out %d lines like this one: %s", count, text)
