"""Interrupting rules that run for too long.

No tick is timed. Rooms note whose turn it is in a ``RunningRoom``, the watchdog checks that at
intervals, and a turn has run too long once many checks have found it still going. A stall of the
whole process, such as ``SIGSTOP`` or a garbage collection, stops the checks too, and so counts as
only one.
"""

import threading
from collections import deque
from types import FrameType

from ...clock import Clock, monotonic
from .interrupts import Alarm, ExceptEscape, is_in_debugger, raise_in_thread, trace_ctrl_c
from .lobby import HostedRoom, Lobby
from .overruns import Overrun

INTERVAL = 0.05

_FEWEST_CHECKS = 3  # Whatever the limit, so that a stall or two is never an overrun.


class Watchdog:
    """Watches a lobby's rooms until ``close``. The thread that runs them does so in ``with``.

    Args:
        limit: The seconds that one turn may take.
        clock: The watchdog's own thread reads it too, so it cannot be a ``StallFreeClock``.
        interval: The seconds between checks.
    """

    def __init__(
        self, lobby: Lobby, limit: float, clock: Clock = monotonic, interval: float = INTERVAL
    ) -> None:
        self._lobby, self._running = lobby, lobby.running
        self._limit, self._clock, self._interval = limit, clock, interval
        self._serving_thread = threading.get_ident()
        self._turn, self._checks, self._checked_at = -1, 0, 0.0  # Of the last turn that was seen.
        self._overrun_turn = self._interrupted_turn = -1
        self._overrun_rooms: deque[HostedRoom] = deque()
        self._checking, self._closing = threading.Lock(), threading.Event()
        self._alarm, self._escape = Alarm(self._on_alarm), ExceptEscape()
        self._thread = threading.Thread(target=self._watch, name="vgc-watchdog", daemon=True)
        self._thread.start()

    def __enter__(self) -> None:
        self._serving_thread = threading.get_ident()
        self._alarm.repeat(self._interval)
        trace_ctrl_c(enabled=True)

    def __exit__(self, *_: object) -> None:
        self._alarm.repeat(0)
        trace_ctrl_c(enabled=False)
        self._escape.cancel()

    def sweep(self) -> None:
        """Close any room that overran, and is open because its rules caught the interruption."""
        self._escape.cancel()
        while self._overrun_rooms:
            room = self._overrun_rooms.popleft()
            if room.number in self._lobby.rooms:
                room.on_error(room, Overrun())

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._alarm.close()

    def _watch(self) -> None:
        while not self._closing.wait(self._interval):
            if not self._check():
                continue
            if self._alarm.reaches(self._serving_thread):
                self._alarm.ring()
            else:
                raise_in_thread(self._serving_thread, self._running, self._overrun_turn)

    def _on_alarm(self, frame: FrameType | None) -> None:
        if threading.get_ident() != self._serving_thread or not self._check():
            return
        if self._interrupted_turn == self._overrun_turn:  # The rules caught the last Overrun.
            self._escape.arm(frame)
        self._interrupted_turn = self._overrun_turn
        raise Overrun

    def _check(self) -> bool:
        """Return whether the serving thread is in rules that have used up their time."""
        # The alarm may ring during the thread's check, or during its own.
        if self._checking.locked():
            return False
        with self._checking:
            running = self._running
            turn, room, in_rules = running.turn, running.room, running.in_rules
            now = self._clock()
            if turn != self._turn:
                self._turn, self._checks, self._checked_at = turn, 0, now
                return False
            # The alarm and the thread both check, and an interval must count only once.
            is_due = now - self._checked_at >= 0.9 * self._interval
            if in_rules and is_due and turn != self._overrun_turn:
                assert isinstance(room, HostedRoom)
                self._count_check(room, now)
            return in_rules and turn == self._overrun_turn

    def _count_check(self, room: HostedRoom, now: float) -> None:
        """Charge the room for one more interval in its rules, and note if that is an overrun."""
        if is_in_debugger(self._serving_thread):
            return
        self._checks, self._checked_at = self._checks + 1, now
        penalties, interval = self._lobby.penalties, self._interval
        debt = penalties.spend(room.rules, interval, now)
        limit = self._limit * penalties.share_of_time(room.rules, now)
        if max(self._checks * interval, debt) >= max(limit, _FEWEST_CHECKS * interval):
            self._overrun_turn = self._turn
            penalties.add(room.rules, now)
            self._overrun_rooms.append(room)
