"""A session whose connections come and go."""

from collections.abc import Callable

from ..reasons import Code, Reason
from .guest.connection import JoinOptions
from .guest.guest import Guest
from .host import Host
from .pipe import SessionPipe
from .protocol import CABLE_WINDOW, CONSOLE_LARGEST, LARGEST, WINDOW, Send
from .rules import I, Rules, S
from .session import Session

_COMPUTER = JoinOptions()


class ManagedSession(Session[S, I]):
    """A ``Session`` for the project's own code, which gives it one connection after another.

    A guest rejoins on each new connection, and a host takes several at once.

    Args:
        options: What we ask for whenever we are a guest.

    Raises:
        ValueError: ``name`` and ``room`` do not fit in a hello.
    """

    def __init__(
        self,
        rules: Rules[S, I],
        now: float,
        *,
        name: str = "",
        room: str = "",
        seed: int | None = None,
        options: JoinOptions = _COMPUTER,
    ) -> None:
        self._prepare(rules, now, name, room, seed, options)

    @property
    def role(self) -> Host[S, I] | Guest[S, I]:
        """Which side we are. Until a peer's hello has decided, a guest with no connection."""
        return self._role

    @property
    def has_pipes(self) -> bool:
        return bool(self._openings) or self._role.has_peers

    @property
    def paused(self) -> bool:
        """Whether the match is waiting for a player who is away."""
        return self._replica.header.paused

    def connect(
        self,
        send: Send,
        hang_up: Callable[[Reason], None],
        now: float,
        *,
        prefer_host: bool = False,
        console: bool = False,
        address: str = "",
        open_to_anyone: bool = False,
    ) -> SessionPipe:
        """Send the hello on a new connection. The other arguments are a ``SessionPipe``'s.

        Args:
            console: The connection is a console's own port.
        """
        pipe = SessionPipe(
            send,
            hang_up,
            self._counters,
            largest=CONSOLE_LARGEST if console else LARGEST,
            window=CABLE_WINDOW if console else WINDOW,
            address=address,
            open_to_anyone=open_to_anyone,
        )
        self._open(pipe, now, prefer_host=prefer_host)
        return pipe

    def receive_from(self, pipe: SessionPipe, data: bytes, now: float) -> None:
        """Take a message from one connection. It never raises."""
        self._receive(pipe, data, now)

    def disconnect(self, pipe: SessionPipe, reason: Reason, now: float) -> None:
        """Note that a connection has gone without a goodbye."""
        if not pipe.closed:
            pipe.closed, self._now = True, now
            self._forget(pipe, reason, keep_seat=True)

    def leave(self) -> None:
        """Say goodbye on every connection, and end."""
        self._role.leave()
        self._openings.clear()
        self.ended = self.ended or Reason(Code.DISABLED, "this side left")
