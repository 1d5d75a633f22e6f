"""The two ways to break into a thread that is running someone else's code."""

import ctypes
import gc
import operator
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import compress, starmap
from types import FrameType

_handlers: list[Callable[[FrameType | None], None]] = []
_looking = threading.Lock()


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
        installed = sys.platform != "win32" and signal.getsignal(signal.SIGVTALRM) is _on_signal
        return installed and thread == threading.main_thread().ident

    def ring(self, thread: int) -> None:
        if sys.platform != "win32":
            signal.pthread_kill(thread, signal.SIGVTALRM)

    def repeat(self, interval: float) -> None:
        """Ring this often, or with 0 stop. Do stop: a timer would outlive an exit or an exec."""
        if sys.platform != "win32" and self.reaches(threading.get_ident()):
            signal.setitimer(signal.ITIMER_VIRTUAL, interval, interval)

    def close(self) -> None:
        _handlers.remove(self._handler)
        if sys.platform != "win32" and not _handlers and self.reaches(threading.get_ident()):
            signal.signal(signal.SIGVTALRM, signal.SIG_DFL)


@contextmanager
def safe_look() -> Iterator[None]:
    """Hold off the garbage collector, while reading another thread's frames.

    Python 3.11 may collect in the middle of making a frame's object. A finalizer can then let that
    thread run on and leave the frame, and the interpreter crashes.
    """
    with _looking:
        enabled = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if enabled:
                gc.enable()


def frame_of(thread: int) -> FrameType | None:
    return sys._current_frames().get(thread)  # noqa: SLF001


def raise_in(thread: int, frame: FrameType, error: type[BaseException]) -> None:
    """Have a thread raise at its next line of Python, but only if it is still in this frame."""
    if api := getattr(ctypes, "pythonapi", None):
        # These iterators are all in C, so the thread cannot move on between the look and the call.
        frames = starmap(sys._current_frames, [()])  # noqa: SLF001
        still_there = map(operator.is_, map(dict.get, frames, [thread]), [frame])
        calls = compress([(ctypes.c_ulong(thread), ctypes.py_object(error))], still_there)
        list(starmap(api.PyThreadState_SetAsyncExc, calls))
