"""The line at the foot of the window."""

import time

from vgc_multiplayer.text import printable

_TIME = 6.0
_ERROR_TIME = 18.0


class Notice:
    """Any thread may set it."""

    def __init__(self) -> None:
        self._latest = "", False, 0.0

    @property
    def current(self) -> tuple[str, bool]:
        """The text, empty once it has expired, and whether it is an error."""
        text, is_error, until = self._latest
        return (text, is_error) if time.perf_counter() < until else ("", False)

    def show(self, text: str) -> None:
        self._latest = printable(text), False, time.perf_counter() + _TIME

    def error(self, text: str) -> None:
        self._latest = printable(text), True, time.perf_counter() + _ERROR_TIME
