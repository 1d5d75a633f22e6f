"""The ways to raise ``Overrun`` in a thread that is running a game's rules."""

import ctypes
import dis
import gc
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from types import FrameType
from typing import Any

from ... import netcode
from ...netcode.authority.running import RunningRoom
from .overruns import Overrun

_handlers: list[Callable[[FrameType | None], None]] = []
_pausing_collector = threading.Lock()


def _on_signal(number: int, frame: FrameType | None) -> None:
    for handler in _handlers:
        handler(frame)


class Alarm:
    """Runs a handler on the main thread, even inside a sleep or a regular expression.

    It uses ``SIGVTALRM`` and that signal's timer, and only while the program does not. The timer
    counts processor time, so it is silent while we idle, and rings when no other thread can run.
    """

    def __init__(self, handler: Callable[[FrameType | None], None]) -> None:
        self._handler = handler
        _handlers.append(handler)
        if sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
            return
        if signal.getsignal(signal.SIGVTALRM) == signal.SIG_DFL:
            signal.signal(signal.SIGVTALRM, _on_signal)

    def reaches(self, thread: int) -> bool:
        """Return whether ringing it would run the handler on this thread."""
        installed = sys.platform != "win32" and signal.getsignal(signal.SIGVTALRM) is _on_signal
        return installed and thread == threading.main_thread().ident

    def ring(self) -> None:
        if sys.platform != "win32" and (main := threading.main_thread().ident):
            signal.pthread_kill(main, signal.SIGVTALRM)

    def repeat(self, interval: float) -> None:
        """Ring this often, or with 0 stop. A timer left running would outlive an ``exec``."""
        if sys.platform != "win32" and self.reaches(threading.get_ident()):
            signal.setitimer(signal.ITIMER_VIRTUAL, interval, interval)

    def close(self) -> None:
        _handlers.remove(self._handler)
        if sys.platform != "win32" and not _handlers and self.reaches(threading.get_ident()):
            signal.signal(signal.SIGVTALRM, signal.SIG_DFL)


def _on_ctrl_c(number: int, frame: FrameType | None) -> None:
    signal.default_int_handler(number, frame)


def trace_ctrl_c(*, enabled: bool) -> None:
    """Have Python's own handler for Ctrl-C leave a frame in the traceback, as a program's does.

    That frame tells the operator's ``KeyboardInterrupt`` from one that the rules have raised.
    """
    plain = signal.default_int_handler
    old, new = (plain, _on_ctrl_c) if enabled else (_on_ctrl_c, plain)
    on_main_thread = threading.current_thread() is threading.main_thread()
    if on_main_thread and signal.getsignal(signal.SIGINT) is old:
        signal.signal(signal.SIGINT, new)


class ExceptEscape:
    """Gets out of a loop around a bare ``except``, which catches every interruption.

    It traces the rules, and raises again as soon as the ``except`` block is over.
    """

    def __init__(self) -> None:
        self._restore_tracing: Callable[[], None] | None = None

    def arm(self, frame: FrameType | None) -> None:
        """Call it from an alarm's handler, with the frame that is about to be interrupted."""
        while frame and not frame.f_globals.get("__name__", "").startswith(netcode.__name__):
            frame.f_trace, frame.f_trace_opcodes = _raise_once_caught, True
            frame = frame.f_back
        self._restore_tracing = self._restore_tracing or partial(sys.settrace, sys.gettrace())
        sys.settrace(lambda *_: None)  # This turns tracing on, until a trace function raises.

    def cancel(self) -> None:
        """Put back the program's own trace function, if ``arm`` has replaced it."""
        if restore := self._restore_tracing:
            self._restore_tracing = None
            restore()


def _raise_once_caught(frame: FrameType, event: str, argument: object) -> Any:
    """Raise at the first jump after the ``except``, which is outside its ``try`` and in the loop.

    A trace function can raise only once. No line will do as the place: the line after an exception
    may be a ``with`` that has yet to clean up, and the top of the loop may be inside the ``try``.
    """
    jumping = event == "opcode" and "JUMP" in dis.opname[frame.f_code.co_code[frame.f_lasti]]
    if jumping and not isinstance(sys.exception(), Overrun):
        raise Overrun
    return _raise_once_caught


def raise_in_thread(thread: int, running: RunningRoom, turn: int) -> None:
    """Have a thread raise at its next line of Python, if it is still in the rules of this turn."""
    if api := getattr(ctypes, "pythonapi", None):
        set_exception = api.PyThreadState_SetAsyncExc
        target, error = ctypes.c_ulong(thread), ctypes.py_object(Overrun)
        with _collector_paused():
            # Python switches threads only at a call or a loop, so keep both out of this test.
            if running.in_rules and running.turn == turn:
                set_exception(target, error)


def is_in_debugger(thread: int) -> bool:
    """Return whether a thread is stopped in ``pdb``."""
    if "bdb" not in sys.modules:
        return False
    with _collector_paused():
        frame = sys._current_frames().get(thread)  # noqa: SLF001
        stack = traceback.walk_stack(frame) if frame else ()
        return any(each.f_globals.get("__name__") == "bdb" for each, _ in stack)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Hold off the garbage collector, since a finalizer could let the other thread move on.

    If that happens while Python 3.11 is making the object for that thread's frame, it crashes.
    """
    with _pausing_collector:
        enabled = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if enabled:
                gc.enable()
