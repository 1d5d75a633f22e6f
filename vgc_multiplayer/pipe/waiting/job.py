"""Running a call that may block (a name look-up, a USB scan) away from the frame."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")

CHECK_INTERVAL = 0.005
"""How often the owner of a running job looks for its result."""


class Job(Generic[T]):
    """One call on a thread of its own, which never holds up interpreter exit."""

    def __init__(self, work: Callable[[], T], discard: Callable[[T], None] | None = None) -> None:
        self._discard = discard
        self._lock = threading.Lock()
        self._abandoned = False
        self._results: list[T] = []
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._run, args=(work,), name="vgc-job", daemon=True)
        try:
            self._thread.start()
        except RuntimeError as error:  # Out of threads: fail like any other attempt, and retry.
            self._error = OSError(str(error))

    @property
    def done(self) -> bool:
        return not self._thread.is_alive()

    @property
    def failed(self) -> bool:
        """There was no thread to run it on."""
        return self._thread.ident is None

    def result(self) -> T:
        """Return what the call returned, or raise what it raised. Wait for ``done`` first."""
        if self._error:
            raise self._error
        return self._results.pop()

    def abandon(self) -> None:
        """Pass the result to ``discard``, now or whenever it comes."""
        with self._lock:
            self._abandoned = True
            self._discard_if_abandoned()

    def join(self, timeout: float) -> None:
        if not self.done:
            self._thread.join(timeout)

    def _run(self, work: Callable[[], T]) -> None:
        try:
            result = work()
        except Exception as error:
            self._error = error
            return
        with self._lock:
            self._results.append(result)
            self._discard_if_abandoned()

    def _discard_if_abandoned(self) -> None:
        if self._abandoned and self._results and self._discard:
            self._discard(self._results.pop())
