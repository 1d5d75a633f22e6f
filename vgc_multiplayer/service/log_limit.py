"""The limit that keeps a flood of any one kind of line out of a log."""

import logging
from collections import Counter, defaultdict

from ..clock import Clock, monotonic
from ..rate_limit import TokenBucket

BURST, RATE = 300, 10
"""Lines of one kind at once, and then in a second."""

_TRACEBACK_LINES = 30
_SUMMARY_INTERVAL = 5.0

_Kind = tuple[str, int]  # The file and the line number of the call that logs it.


class LogLimit(logging.Filter):
    """Filters a logger from ``start`` to ``close``, before any handler spends time on a line.

    Each kind of line has its own allowance, so that a flood of joins hides no traceback.
    """

    def __init__(self, logger: logging.Logger, clock: Clock = monotonic) -> None:
        super().__init__()
        self.left_out = 0
        """How many lines it has left out so far."""
        self._logger, self._clock = logger, clock
        self._allowances: dict[_Kind, TokenBucket] = defaultdict(lambda: TokenBucket(RATE, BURST))
        self._unreported: Counter[_Kind] = Counter()
        self._latest: dict[_Kind, tuple[int, str]] = {}
        self._summary_due = 0.0

    def start(self) -> None:
        self._logger.addFilter(self)

    def close(self) -> None:
        self._logger.removeFilter(self)
        self._summarize()

    def filter(self, record: logging.LogRecord) -> bool:
        kind = record.pathname, record.lineno
        if self._allowances[kind].take(self._clock(), _TRACEBACK_LINES if record.exc_info else 1):
            return True
        self.left_out += 1
        self._unreported[kind] += 1
        self._latest[kind] = record.levelno, record.getMessage()
        return False

    def sweep(self) -> None:
        """Log how many lines were left out, if it is time to. Call it regularly."""
        if self._unreported and (now := self._clock()) >= self._summary_due:
            self._summary_due = now + _SUMMARY_INTERVAL
            self._summarize()

    def _summarize(self) -> None:
        unreported, self._unreported = self._unreported, Counter()
        for kind, count in list(unreported.items()):
            level, text = self._latest[kind]
            self._logger.log(level, "left out %d lines like this one: %s", count, text)
