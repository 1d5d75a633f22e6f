"""What a transport provides: a finder that looks for peers, and a channel to each one."""

import errno
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from math import inf

from ...reasons import Code, Reason, Status
from ...targets import Target
from ..waiting.descriptors import READ, WRITE, Watch
from ..wire.connection import Medium
from ..wire.opening import PeerRole

RETRY_INTERVAL = 0.25
READ_SIZE = 96 * 1024  # Holds the largest frame, yet stays below malloc's mmap threshold.

UNPLUGGED = Reason(Code.UNPLUGGED, "unplugged")
_GONE = {errno.EIO, errno.ENXIO, errno.ENODEV, errno.ENOENT}


class Channel(ABC):
    """An open byte stream that never blocks.

    ``read`` and ``write`` behave like a non-blocking socket's ``recv`` and ``send``, and raise
    ``OSError`` with an ``errno``. They are attributes so that they can be the system's own
    functions. A serial channel's ``write`` must be one, or else take all of its bytes or none:
    an interrupt inside Python code would lose the count.

    A channel may have a handshake of its own, as TLS does. It makes progress whenever it is read
    or written, raises ``BlockingIOError`` until it is done, and says in ``watch`` what it awaits.
    """

    read: Callable[[int], bytes]
    write: Callable[[bytes | memoryview], int]
    fd: int
    name: str
    medium = Medium.TCP
    linger = False
    """When closing, wait for the peer to close too."""
    peer_role: PeerRole | None = None
    """Set where the peer could be an SDK desktop build."""

    direct = False
    """While nothing is ``buffered``, a link may use ``reads`` and nothing else."""
    reads: Iterator[bytes]
    """Each step is a ``read(READ_SIZE)``."""
    waiting_reads: Iterator[bytes]
    """Like ``reads``, but each waits for input for up to ``read_wait`` seconds."""
    read_wait = inf
    lost_input = False
    """An interrupt struck a step of ``reads`` after it had taken bytes from the OS."""

    layered = False
    """True if the channel has output of its own: see ``buffered``, ``deadline`` and ``advance``."""
    deadline = inf
    """When to call ``advance`` even though nothing in ``watch`` is ready."""
    round_trip: float | None = None
    """The latest, in seconds, if the channel measures it."""

    def advance(self, now: float) -> None:  # noqa: B027
        """Write what is ``buffered``, and act on the time."""

    def watch(self, *, reading: bool, writing: bool) -> int:
        """What to wait for on ``fd``."""
        return (READ if reading else 0) | (WRITE if writing else 0)

    def has_input(self) -> bool:
        """True if ``read`` has bytes that it took from the OS earlier."""
        return False

    def buffered(self) -> int:
        """Bytes that ``write`` took and the OS has not."""
        return 0

    def buffered_messages(self) -> int:
        """How many messages are among those bytes, where the channel can tell."""
        return 0

    def unsent(self) -> int | None:
        """Bytes that ``write`` took and the peer has not; None where the OS does not say."""
        return self.buffered()

    def shut_down(self) -> None:  # noqa: B027
        """Tell the peer, if there is a way, that nothing more will be written."""

    def describe_loss(self, error: OSError | None) -> Reason:
        """Explain a read that failed, or with None the end of the stream."""
        if error is None or error.errno in _GONE or isinstance(error, ConnectionError):
            return UNPLUGGED
        return Reason(Code.PORT_FAILED, f"the port failed: {describe(error)}")

    @abstractmethod
    def close(self) -> None:
        """Release everything, without waiting. It may be called again."""


class Finder(ABC):
    """Looks for peers without ever blocking, while none is connected."""

    is_host = False
    finds_only_consoles = False
    layout: Target | None = None
    """How its peers lay out their structs, if it finds only one kind of build."""
    is_online = False
    """Its peer is a friend with an invitation, who may be anywhere and run anything."""
    invitation: str | None = None
    """What a friend needs to find this side, if it shares."""
    status = Status(Code.LOOKING, "looking for the other side")
    deadline = inf
    """When to call ``search`` even though nothing in ``watch`` is ready."""

    @abstractmethod
    def search(self, now: float, opened: list[Channel]) -> list[Channel]:
        """Return new channels. ``opened`` are the earlier ones, still waiting for a handshake."""

    @property
    def given_up(self) -> bool:
        """True if the finder will never find anyone again. ``status`` says why."""
        return self.status.final

    def watch(self) -> Watch:
        return {}

    def expect_name(self, name: str) -> None:
        """Have the peer prove that it is ``name``, whatever address it is reached at."""
        raise NotImplementedError("only TLS can check a name")

    def found(self, channel: Channel) -> None:
        """This channel has connected. Release everything until the next ``search``."""
        self.close()
        self.status = Finder.status  # The old status may describe a port that is now closed.

    def rejected(self, channel: Channel, reason: Reason) -> None:  # noqa: B027
        """This channel closed without ever connecting."""

    @abstractmethod
    def close(self) -> None:
        """Release everything. A later ``search`` starts afresh."""


def is_from_os(error: OSError) -> bool:
    """False for one that a signal handler raised, such as an alarm's ``TimeoutError``."""
    return error.errno is not None


def describe(error: BaseException) -> str:
    """The system's words for an error, without its number."""
    text = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return text[:1].lower() + text[1:]
