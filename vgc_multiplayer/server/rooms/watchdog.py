"""Interrupting rules that run too long, at no cost to a tick.

Nothing is timed. The serving thread's stack is looked at now and then, and a room's turn has run
too long once many looks have found the same one. A stall of the whole process, such as ``SIGSTOP``
or a garbage collection, stops the looks as well, and so counts as one.
"""

import dis
import sys
import threading
import traceback
from collections import deque
from collections.abc import Callable
from functools import partial
from types import FrameType
from typing import Any

from ...clock import monotonic
from ...netcode.authority.room import Room
from ...netcode.rules import hooks_of
from .alarm import Alarm, frame_of, raise_in, safe_look
from .lobby import HostedRoom, Lobby
from .overruns import Overrun, code_of

INTERVAL = 0.05

_LEAST = 3  # Looks, whatever the limit, so that a stall or two is never an overrun.
_TURNS = {Room.advance.__code__: "room", Room.__init__.__code__: "self"}
"""The code through which a room enters its rules, and what it calls the room. ``advance`` shares
its code, a wrapper's, with every other method that runs them."""


class Watchdog:
    """Watches a lobby's rooms until ``close``. A turn may take ``limit`` seconds."""

    def __init__(self, lobby: Lobby, limit: float) -> None:
        self._thread = threading.get_ident()  # The one that runs the rooms.
        self._lobby, self._limit = lobby, limit
        hooks = [hook for rules in lobby.games.values() for hook in hooks_of(rules).values()]
        self._hooks = set(map(code_of, hooks))
        self._turn: FrameType | None = None
        self._looks, self._looked_at = 0, 0.0
        self._guilty: FrameType | None = None
        self._raised_in: FrameType | None = None
        self._restore_tracing: Callable[[], None] | None = None
        self._interrupted: deque[HostedRoom] = deque()
        self._looking, self._closing = threading.Lock(), threading.Event()
        self._alarm = Alarm(self._on_alarm)
        self._watcher = threading.Thread(target=self._watch, name="vgc-watchdog", daemon=True)
        self._watcher.start()

    def __enter__(self) -> None:
        """This thread is about to serve."""
        self._thread = threading.get_ident()
        self._alarm.repeat(INTERVAL)

    def __exit__(self, *_: object) -> None:
        self._alarm.repeat(0)
        self._stop_tracing()

    def sweep(self) -> None:
        """Close any room whose rules caught the interruption and carried on."""
        self._stop_tracing()
        while self._interrupted:
            room = self._interrupted.popleft()
            if room.number in self._lobby.rooms:
                room.on_error(room, Overrun())

    def close(self) -> None:
        self._closing.set()
        self._watcher.join()
        self._alarm.close()

    def _watch(self) -> None:
        while not self._closing.wait(INTERVAL):
            with safe_look():
                if not (self._look(frame := frame_of(thread := self._thread)) and frame):
                    continue
                if self._alarm.reaches(thread):
                    self._alarm.ring(thread)
                else:
                    raise_in(thread, frame, Overrun)

    def _on_alarm(self, frame: FrameType | None) -> None:
        if threading.get_ident() != self._thread or not (inside := self._look(frame)):
            return
        if self._raised_in is self._turn:  # They have a bare except. Raise again just after that.
            for each in inside:
                each.f_trace, each.f_trace_opcodes = _raise_once_caught, True
            self._restore_tracing = self._restore_tracing or partial(sys.settrace, sys.gettrace())
            sys.settrace(lambda *_: None)  # Which turns tracing on, until that raises.
        self._raised_in = self._turn
        raise Overrun

    def _stop_tracing(self) -> None:
        if restore := self._restore_tracing:
            self._restore_tracing = None
            restore()

    def _look(self, frame: FrameType | None) -> list[FrameType]:
        """If the thread is in rules that have had their time, return their frames."""
        if self._looking.locked():  # The alarm may ring during the thread's look, or its own.
            return []
        with self._looking:
            return self._frames_to_interrupt(frame)

    def _frames_to_interrupt(self, frame: FrameType | None) -> list[FrameType]:
        stack = [each for each, _ in traceback.walk_stack(frame)] if frame else []
        turn, now = next((each for each in stack if each.f_code in _TURNS), None), monotonic()
        if turn is None or turn is not self._turn:
            self._turn, self._looks, self._looked_at = turn, 0, now
            return []
        inside = stack[: stack.index(turn)]
        while inside and inside[-1].f_code not in self._hooks:
            inside.pop()
        if turn is self._guilty:
            return inside
        debugging = any(each.f_globals.get("__name__") == "bdb" for each in inside)
        too_soon = now - self._looked_at < 0.9 * INTERVAL  # The alarm and the thread both look.
        return [] if too_soon or debugging or not (inside and self._count(turn, now)) else inside

    def _count(self, turn: FrameType, now: float) -> bool:
        """Count a look that found the same turn in its rules. True if that is one too many."""
        self._looks, self._looked_at = self._looks + 1, now
        room, penalties = turn.f_locals[_TURNS[turn.f_code]], self._lobby.penalties
        if not (isinstance(room, HostedRoom) and room.on_error == self._lobby.fail):
            return False  # A peer host's, or another server's.
        behind = penalties.spend(room.rules, INTERVAL, now)
        allowed = max(self._limit * penalties.share_of_time(room.rules, now), _LEAST * INTERVAL)
        if max(self._looks * INTERVAL, behind) < allowed:
            return False
        self._guilty = turn
        penalties.add(room.rules, now)
        self._interrupted.append(room)
        return True


def _raise_once_caught(frame: FrameType, event: str, argument: object) -> Any:
    """Raise at the first jump after the ``except``, which is outside its ``try`` and in the loop.

    A trace function can raise only once, so any sooner would be wasted on a mere ``finally``.
    """
    jumping = event == "opcode" and "JUMP" in dis.opname[frame.f_code.co_code[frame.f_lasti]]
    if jumping and not isinstance(sys.exception(), Overrun):
        raise Overrun
    return _raise_once_caught
