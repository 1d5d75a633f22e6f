"""What ``companion`` and ``firmware_sim`` need beyond the public names. No promise covers it."""

from collections.abc import Callable

from .link.api import Link, countdown
from .link.reporter import DISABLED, DROPPED
from .link.switchboard import Notice
from .transports.base import Cause, Status
from .transports.endpoint import DEFAULT_PORT, Serial, parse_endpoint
from .transports.waiting import READ, WRITE, Watch, waiter
from .userfiles import SourceError, compile_file, run_module
from .wire.events import Linked, Text, Unlinked
from .wire.frames import MAX_MESSAGE

__all__ = [
    "DEFAULT_PORT",
    "DISABLED",
    "DROPPED",
    "MAX_MESSAGE",
    "READ",
    "WRITE",
    "Cause",
    "Linked",
    "Notice",
    "Serial",
    "SourceError",
    "Status",
    "Text",
    "Unlinked",
    "Watch",
    "compile_file",
    "countdown",
    "diagnosis",
    "has_waiting",
    "observe",
    "parse_endpoint",
    "printable",
    "run_module",
    "waiter",
]


def diagnosis(link: Link) -> Status:
    """Why the link is not connected, with the cause as a value."""
    return link._board.status


def has_waiting(link: Link) -> bool:
    """True if ``receive`` would return without waiting."""
    return bool(link._inbox.entries)


def observe(link: Link, observer: Callable[[Notice], None]) -> None:
    """Show ``observer`` everything that the link delivers, whoever the callbacks belong to."""
    link._observer = observer


def printable(text: str) -> str:
    """Spell out whatever a terminal might act on: escapes, newlines, direction overrides."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
