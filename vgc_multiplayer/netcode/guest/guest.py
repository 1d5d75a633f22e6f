"""The role of a player whose rules run elsewhere."""

from math import inf
from typing import Any, Generic

from ...messages import DecodeError
from ...reasons import Code, Reason
from ..figures import Counters, RoundTrips
from ..pipe import SessionPipe
from ..protocol import (
    MAX_FALLBACKS,
    REMATCH,
    TIMEOUT,
    Can,
    Fallbacks,
    Kind,
    Phase,
    Redirect,
    clean,
    goodbye,
)
from ..rules import Control, I, Rules, S
from .connection import AuthorityConnection, JoinOptions
from .replica import Replica

_LONGEST_ADDRESS = 260


class Guest(Generic[S, I]):
    """Keeps one player's seat and copy of the room, over one connection after another."""

    def __init__(self, rules: Rules[S, I], options: JoinOptions, counters: Counters) -> None:
        self.replica = Replica(rules)
        self.connection: AuthorityConnection[S, I] | None = None
        self.ended: Reason | None = None
        """Why the seat is lost, or was never given."""
        self.lost: Reason | None = None
        """Why the connection went, while we hope to rejoin."""
        self.ticket = b""
        """What to show the next server."""
        self.redirect: Redirect | None = None
        """Where the server has sent us, until whoever dials has taken it."""
        self.fallbacks: list[str] = []
        """The addresses that the server last named, until whoever dials has taken them."""
        self._options, self._counters = options, counters
        self._pipe: SessionPipe | None = None
        self._heard_at, self._give_up_at = 0.0, inf
        self._vote: tuple[int, AuthorityConnection[Any, Any] | None] | None = None
        """The match in which we asked for a rematch, and the connection that carried the vote."""

    @property
    def has_peers(self) -> bool:
        return self._pipe is not None

    @property
    def round_trips(self) -> RoundTrips:
        return self.replica.round_trips

    def connect(self, pipe: SessionPipe, now: float) -> None:
        """Ask the authority at the other end of this pipe for a seat."""
        self._pipe, self._heard_at = pipe, now
        self.connection = AuthorityConnection(
            self.replica, pipe.send, self._options, self._counters, now
        )
        pipe.send(self.connection.make_join(self.ticket).encode())

    def disconnect(self, pipe: SessionPipe, reason: Reason, now: float, *, keep_seat: bool) -> None:
        """Note that the connection has gone. With ``keep_seat``, wait for a while to rejoin."""
        if pipe is not self._pipe:
            return
        self._pipe = self.connection = None
        if not (keep_seat and self.replica.token):
            self.ended, self.lost = reason, None
        elif not self.lost:
            # The authority may take as long as a timeout to notice, and counts from then.
            self.lost, self._give_up_at = reason, now + self.replica.grace + TIMEOUT

    def receive(self, pipe: SessionPipe, data: bytes, now: float) -> bool:
        """Take a message from the pipe. Return False if it is refused."""
        assert self.connection
        self._heard_at = now
        if goodbye.is_goodbye(data):
            reason = goodbye.read_goodbye(data)
            self._hang_up(reason, now, keep_seat=reason.code in goodbye.RESUMABLE)
            return True
        if data and data[0] in (Kind.REDIRECT, Kind.FALLBACKS):
            self.connection.count_received(data)
            return self._on_addresses(data, now)
        valid = self.connection.receive(data, now)
        if self.connection.seated:
            self.lost, self._give_up_at, self.ticket = None, inf, b""
        return valid

    def receive_datagram(self, datagram: bytes, now: float) -> None:
        if self.connection and self.connection.receive_datagram(datagram, now):
            self._heard_at = now

    def update(self, now: float, control: Control[S, I], ticks: int, skipped: int) -> None:
        """Make an input for each of so many ticks, and act on the time."""
        if not (connection := self.connection):
            if now >= self._give_up_at:
                self.ended, self.lost = self.lost, None
            return
        for _ in range(ticks):
            connection.tick(control, now)
        connection.flush(now)
        self._repeat_vote(connection)
        if now - self._heard_at > TIMEOUT:
            self._hang_up(goodbye.TIMED_OUT, now, keep_seat=True)

    def ask_rematch(self) -> None:
        if self.replica.header.phase == Phase.OVER:
            self._vote = self.replica.header.match, None if self.lost else self.connection
        if self.connection:
            self.connection.send(REMATCH)

    def leave(self) -> None:
        """Say goodbye, which frees our seat at once. Closing the pipe is left to its owner."""
        if pipe := self._pipe:
            pipe.send(goodbye.make_goodbye(goodbye.LEFT))
        self._pipe = None  # The connection stays, for the final figures.

    def _hang_up(self, reason: Reason, now: float, *, keep_seat: bool) -> None:
        if pipe := self._pipe:
            self.disconnect(pipe, reason, now, keep_seat=keep_seat)
            pipe.close(reason)

    def _repeat_vote(self, connection: AuthorityConnection[S, I]) -> None:
        """Ask for a rematch again after a rejoin, since the old connection may have lost it."""
        header = self.replica.header
        if self._vote and self._vote[1] is not connection and connection.seated:
            match, self._vote = self._vote[0], None
            if (header.match, header.phase) == (match, Phase.OVER):
                self.ask_rematch()

    def _on_addresses(self, data: bytes, now: float) -> bool:
        if not self._options.capabilities & Can.REDIAL:
            return False
        try:
            if data[0] == Kind.FALLBACKS:
                self.fallbacks = Fallbacks.decode(data).addresses.split()[:MAX_FALLBACKS]
                return True
            self.redirect = Redirect.decode(data)
        except DecodeError:
            return False
        address = clean(self.redirect.address[:_LONGEST_ADDRESS])
        self._hang_up(Reason(Code.REDIRECTED, f"sent to {address}"), now, keep_seat=True)
        return True
