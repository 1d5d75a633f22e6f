"""The penalties for rules that run too long, and telling the rules' errors from signals."""

import signal
import threading
import traceback
from collections import defaultdict
from functools import partial
from inspect import unwrap
from types import CodeType
from typing import Any, NamedTuple

from ...netcode.protocol.goodbye import RefusedError
from ...netcode.rules import Rules
from ...rate_limit import TokenBucket
from ...reasons import Code

FIRST_PAUSE, LONGEST_PAUSE = 30.0, 600.0
"""Seconds for which a game that keeps overrunning gets no new room. Each is twice the last."""
PROBATION = 600.0
"""Seconds without an overrun, after any pause, until a game's record is clean."""
PROBATION_SHARE = 1 / 8
"""The share of the time limit that a game gets during its probation."""
SLOW_SHARE = 1 / 2
"""The share of the server's time that one game's slow turns may take, if none is too long."""
CLOSE_ALL_FROM = 4
"""From this many overruns on, each one closes all of the game's rooms."""

_INTERRUPTERS = f"{__package__}.interrupts", f"{__package__}.watchdog"


class Overrun(BaseException):
    """Raised inside rules that have run too long. Their ``except Exception`` must not catch it."""

    def __str__(self) -> str:
        return "the rules ran for too long, and were interrupted"


class _Record(NamedTuple):
    overruns: int = 0
    paused_until: float = 0.0


class Penalties:
    """An overrun stops every room while it lasts, so a player must not be able to repeat one."""

    def __init__(self) -> None:
        self._records: dict[str, _Record] = {}
        self._slow_time: dict[str, TokenBucket] = defaultdict(lambda: TokenBucket(SLOW_SHARE, 0))

    def spend(self, rules: Rules[Any, Any], seconds: float, now: float) -> float:
        """Count time in a slow turn. Return the seconds until that is within ``SLOW_SHARE``."""
        return self._slow_time[rules.name].charge(now, seconds)

    def add(self, rules: Rules[Any, Any], now: float) -> None:
        """Count an overrun."""
        self._slow_time.pop(rules.name, None)
        earlier = self._overruns(rules, now)
        pause = min(FIRST_PAUSE * 2 ** min(earlier - 1, 16), LONGEST_PAUSE) if earlier else 0.0
        self._records[rules.name] = _Record(earlier + 1, now + pause)

    def share_of_time(self, rules: Rules[Any, Any], now: float) -> float:
        return PROBATION_SHARE if self._overruns(rules, now) else 1.0

    def closes_all_rooms(self, rules: Rules[Any, Any]) -> bool:
        return self._records.get(rules.name, _Record()).overruns >= CLOSE_ALL_FROM

    def check_new_room(self, rules: Rules[Any, Any], now: float) -> None:
        """Raise ``RefusedError`` while the game is paused."""
        record = self._records.get(rules.name, _Record())
        if record.overruns > 1 and now < record.paused_until:
            text = f"{rules.name} gets no new room for now, as its rules keep running too long"
            raise RefusedError(Code.TRY_AGAIN, text)

    def _overruns(self, rules: Rules[Any, Any], now: float) -> int:
        record = self._records.get(rules.name, _Record())
        return record.overruns if now < record.paused_until + PROBATION else 0


def _code_of(function: Any) -> CodeType | None:
    """Return the code that calling this runs first, if it is written in Python."""
    while isinstance(function := unwrap(function), partial):
        function = function.func
    called = getattr(function, "__init__" if isinstance(function, type) else "__call__", None)
    return getattr(function, "__code__", None) or getattr(called, "__code__", None)


def trimmed(error: BaseException) -> BaseException:
    """End an overrun's traceback at the line that was running, not in our signal handler."""
    entry = error.__traceback__ if isinstance(error, Overrun) else None
    while entry and (inner := entry.tb_next):
        if inner.tb_frame.f_globals.get("__name__") in _INTERRUPTERS:
            entry.tb_next = None
        entry = entry.tb_next
    if isinstance(error.__context__, Overrun):
        trimmed(error.__context__)
    return error


def is_from_signal(error: BaseException) -> bool:
    """Whether Ctrl-C, or a signal handler of the program's, only happened to strike the rules."""
    if isinstance(error, Exception | Overrun):
        return False
    if threading.current_thread() is not threading.main_thread():
        return False
    untraceable = signal.getsignal(signal.SIGINT) is signal.default_int_handler  # Outside ``poll``.
    if untraceable and isinstance(error, KeyboardInterrupt):
        return True
    handlers = {_code_of(h) for n in signal.valid_signals() if callable(h := signal.getsignal(n))}
    return any(frame.f_code in handlers for frame, _ in traceback.walk_tb(error.__traceback__))
