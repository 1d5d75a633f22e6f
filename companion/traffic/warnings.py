"""Showing the library's warnings, such as one about a snapshot that was refused."""

import logging
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from vgc_multiplayer import Reason

_log = logging.getLogger("vgc_multiplayer")


@contextmanager
def warnings_to(say: Callable[[str], object]) -> Iterator[None]:
    """Pass each warning to ``say`` for the ``with`` block."""
    handler = _Handler(say)
    _log.addHandler(handler)
    try:
        yield
    finally:
        _log.removeHandler(handler)


class _Handler(logging.Handler):
    def __init__(self, say: Callable[[str], object]) -> None:
        super().__init__(logging.WARNING)
        self._say = say

    def emit(self, record: logging.LogRecord) -> None:
        # A record that holds a Reason is a link's status, which each command shows in its own way.
        if not any(isinstance(part, Reason) for part in (record.msg, *(record.args or ()))):
            self._say(f"warning: {record.getMessage()}")
            if record.exc_info:  # It may be a bug in the user's own game.
                for line in "".join(traceback.format_exception(*record.exc_info)).splitlines():
                    self._say(line)
