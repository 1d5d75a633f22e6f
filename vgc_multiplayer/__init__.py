"""The VGC Zero SDK's message pipe, for Python.

Games use the functions here, which mirror the SDK's. Tools use ``Link``, the same pipe as an
object. The names in ``__all__`` are public; ``docs/reference/api.md`` describes them.
"""

from collections.abc import Callable as _Callable

from .errors import Error
from .game import (
    add_arguments,
    disable_multiplayer,
    enable_multiplayer,
    is_multiplayer_connected,
    is_multiplayer_host,
    multiplayer_status,
    poll,
    send_message,
)
from .pipe.link.link import Link, poll_all
from .pipe.link.stats import Stats
from .reasons import Code, Reason

message_received: _Callable[[bytes], object] | None = None
"""Set this to a function, and ``poll`` calls it with each message."""

__all__ = [
    "Code",
    "Error",
    "Link",
    "Reason",
    "Stats",
    "add_arguments",
    "disable_multiplayer",
    "enable_multiplayer",
    "is_multiplayer_connected",
    "is_multiplayer_host",
    "message_received",
    "multiplayer_status",
    "poll",
    "poll_all",
    "send_message",
]
