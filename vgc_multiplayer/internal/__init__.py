"""What ``companion`` and ``firmware_sim`` need beyond the public names. No promise covers it."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from ..link.api import Link
from ..link.switchboard import Notice as Notice
from ..runtime.buttons import Buttons as Buttons
from ..runtime.buttons import check_button as check_button
from ..runtime.display import open_window as open_window
from ..runtime.display import require_display as require_display
from ..runtime.events import Closed as Closed
from ..runtime.events import Event as Event
from ..runtime.events import Key as Key
from ..runtime.events import NoDisplayError as NoDisplayError
from ..runtime.events import Pointer as Pointer
from ..runtime.events import Typed as Typed
from ..runtime.events import Wheel as Wheel
from ..runtime.geometry import Colour as Colour
from ..runtime.geometry import Rect as Rect
from ..transports import finder_for as finder_for
from ..transports.base import Cause as Cause
from ..transports.base import Channel as Channel
from ..transports.base import Status as Status
from ..transports.endpoint import DEFAULT_PORT as DEFAULT_PORT
from ..transports.endpoint import Auto as Auto
from ..transports.endpoint import Connect as Connect
from ..transports.endpoint import Endpoint as Endpoint
from ..transports.endpoint import Serial as Serial
from ..transports.endpoint import parse_endpoint as parse_endpoint
from ..transports.job import Job as Job
from ..transports.waiting import READ as READ
from ..transports.waiting import WRITE as WRITE
from ..transports.waiting import Watch as Watch
from ..transports.waiting import countdown as countdown
from ..transports.waiting import waiter as waiter
from ..userfiles import SourceError as SourceError
from ..userfiles import compile_file as compile_file
from ..userfiles import run_module as run_module
from ..userfiles import sniff_encoding as sniff_encoding
from ..wire.events import Linked as Linked
from ..wire.events import Text as Text
from ..wire.frames import MAX_MESSAGE as MAX_MESSAGE

if TYPE_CHECKING:
    from ..runtime.window import Window as Window
    from ..transports.ports import Port


def list_ports() -> "list[Port]":
    from ..transports import ports  # It imports pyserial.

    return ports.list_ports()


def is_console(link: Link) -> bool:
    """True if the link's peer is, or last was, on a console port."""
    return link._board.on_console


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
