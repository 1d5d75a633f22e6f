"""What a transport provides: a finder that looks for peers, and a channel to each one."""

from collections.abc import Callable
from enum import Enum, auto
from math import inf
from typing import NamedTuple

from .waiting import READ, WRITE, Watch

RETRY_INTERVAL = 0.25
MOMENT = 0.05
"""``Channel.read_soon`` returns within this many seconds."""

READ_SIZE = 96 * 1024  # Holds the largest frame, yet stays below malloc's mmap threshold.


class Cause(Enum):
    """Why a link is not connected."""

    WAITING = auto()
    ABSENT = auto()
    OPENED = auto()  # A channel is open, and it is too soon to call it silent.
    SILENT = auto()
    SWITCHED_OFF = auto()
    PERMISSION = auto()
    BUSY = auto()
    UNKNOWN_HOST = auto()
    FAILED = auto()


class Status(NamedTuple):
    cause: Cause
    text: str


class Channel:
    """An open byte stream that never blocks.

    ``read`` and ``write`` behave like a non-blocking socket's ``recv`` and ``send``. They are
    attributes so that a channel can hand over the system's own functions, with no call between.
    """

    read: Callable[[int], bytes]
    write: Callable[[bytes | bytearray], int]

    read_soon: Callable[[int], bytes] | None = None
    """A ``read`` that first waits a moment for input, where that saves a system call."""

    fd: int
    name: str
    serial = False
    """Speak the serial handshake."""
    console = False
    """Pad frames (C6) and probe for silence (C9)."""

    def watch(self, *, reading: bool, writing: bool) -> int:
        """What to wait for on ``fd``."""
        return (READ if reading else 0) | (WRITE if writing else 0)

    def buffered(self) -> int:
        """Bytes that ``write`` took and the OS has not."""
        return 0

    def unsent(self) -> int | None:
        """Bytes that ``write`` took and the peer has not; None where the OS does not say."""
        return self.buffered()

    def shut_down(self) -> bool:
        """Say that nothing more will be written. True if the peer should now close its end."""
        return False

    def describe_loss(self, error: OSError | None) -> str:
        """Word the failure of a read, or with None the end of the stream."""
        return "unplugged"

    def close(self) -> None:
        raise NotImplementedError


class Finder:
    """Looks for peers without ever blocking, while no peer has the seat."""

    is_host = False
    status = Status(Cause.WAITING, "looking for the other side")
    deadline = inf
    """When ``search`` wants calling even though nothing in ``watch`` is ready."""

    def search(self, now: float, opened: list[Channel]) -> list[Channel]:
        """Return new channels. ``opened`` are the earlier ones, still waiting for a handshake."""
        raise NotImplementedError

    def watch(self) -> Watch:
        return {}

    def found(self, channel: Channel) -> None:
        """This channel has the seat. Let go of everything until the next ``search``."""
        self.close()

    def rejected(self, channel: Channel, reason: str) -> None:
        """This channel closed without ever taking the seat."""

    def close(self) -> None:
        """Let go of everything. A later ``search`` starts afresh."""


def describe(error: BaseException) -> str:
    """The system's words for an error, without its number."""
    text = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return text[:1].lower() + text[1:]
