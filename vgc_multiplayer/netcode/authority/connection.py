"""The authority's end of a seated guest's connection."""

from math import inf
from typing import Protocol

from ...messages import DecodeError
from ...pipe.wire.connection import NOT_READING
from ...reasons import Code, Reason
from ..figures import make_ping
from ..protocol import (
    LANE_MESSAGE,
    LAST_KIND,
    PING,
    REMATCH,
    TIMEOUT,
    Chat,
    Kind,
    Send,
    goodbye,
    pong,
)
from .handshake import JoinRequest
from .room import Seat
from .sender import Peer

IDLE_AFTER = 2.0
"""Seconds without ``Controls``, four heartbeats, after which we ask whether the guest is there."""

TOO_MANY_EVENTS = Reason(Code.TRY_AGAIN, "too slow: the client fell too many events behind")

_CONTROLS = int(Kind.CONTROLS)  # An enum's members are slow to look up.
_IDLE_PING_INTERVAL = 1.0


class SeatKeeper(Protocol):
    """The part of ``Authority`` that a connection reports to."""

    max_chat: int

    def mark_away(self, seat: Seat, since: float) -> None: ...
    def mark_present(self, seat: Seat) -> None: ...
    def keep(self, seat: Seat, now: float) -> None: ...
    def free(self, seat: Seat) -> None: ...


class GuestConnection:
    """Takes a seated guest's messages. Call ``check`` now and then, and ``close`` at the end.

    A guest whose game has stopped but whose connection has not, such as a console in its system
    menu, sends no ``Controls`` and still answers pings. That player is away until the next
    ``Controls``.
    """

    __slots__ = (
        "_authority", "_controls_at", "_heard_at", "_ping_at", "_playing", "_sender", "request",
        "resumed", "seat",
    )  # fmt: skip

    def __init__(
        self,
        authority: SeatKeeper,
        seat: Seat,
        request: JoinRequest,
        peer: Peer,
        now: float,
        *,
        resumed: bool,
    ) -> None:
        self.seat, self.request = seat, request
        self.resumed = resumed
        """The guest has rejoined a seat that it had before."""
        self._authority = authority
        self._sender = seat.connect(peer, request.join, resumed=resumed)
        self._controls_at = self._heard_at = now  # The last valid Controls, and other message.
        self._playing = False  # Controls have come, and the player has not gone away since.
        self._ping_at = -inf

    @property
    def closed(self) -> bool:
        return self.seat.sender is not self._sender

    @property
    def resting(self) -> bool:
        """Nothing is changing, so only heartbeats are sent."""
        return self._sender.resting

    def receive(self, data: bytes, now: float, lane: Send | None = None) -> bool:
        """Take a message. Return False if it is refused.

        The sender is always our seat's player, whatever the message claims. ``lane`` is given for
        a datagram, and sends to the address that it came from.
        """
        sender = self._sender
        if self.seat.sender is not sender or not data:
            return False
        if data[0] == _CONTROLS:
            if not sender.on_controls(data, now, lane):
                return False
            self._controls_at = now
            if not self._playing:
                self._playing = self.seat.has_token = True
                self._authority.mark_present(self.seat)
            return True
        self.seat.has_token = True
        if data[0] > LAST_KIND:
            return True  # From a later protocol. It is skipped, and is no sign of life.
        try:
            valid = self._on_message(data, now, lane)
        except DecodeError:
            return False
        if valid:
            self._heard_at = now
        return valid

    def send_now(self, message: bytes) -> None:
        """Send on the pipe, ahead of anything that is waiting for the guest's window."""
        self._sender.send_now(message)

    def check(self, now: float) -> None:
        """End the connection if the guest is silent, or has stopped reading."""
        if self.closed:
            return
        if self.seat.events.overflowed:
            self.dismiss(TOO_MANY_EVENTS)
            self._authority.free(self.seat)
        elif now - max(self._controls_at, self._heard_at) > TIMEOUT:
            self._drop(goodbye.TIMED_OUT, now)
        elif self._sender.is_stalled(now, away=self.seat.away):
            self._drop(NOT_READING, now)
        elif now - self._controls_at > IDLE_AFTER and now >= self._ping_at:
            # This also keeps a console from timing us out while its game is stopped.
            self._ping_at = now + _IDLE_PING_INTERVAL
            self.send_now(make_ping(now))

    def close(self, now: float, *, keep_seat: bool) -> None:
        """Note that the connection has gone. With ``keep_seat``, the guest has time to rejoin."""
        if self.closed:
            return
        self.seat.sender = None
        if keep_seat:
            self._authority.keep(self.seat, now)
        else:
            self._authority.free(self.seat)

    def dismiss(self, reason: Reason) -> None:
        """Hang up. The caller must then keep or free the seat."""
        if not self.closed:
            self.seat.dismiss(reason)

    def _drop(self, reason: Reason, now: float) -> None:
        self.dismiss(reason)
        self._authority.keep(self.seat, now)

    def _on_message(self, data: bytes, now: float, lane: Send | None) -> bool:
        kind, seat = data[0], self.seat
        if kind == Kind.PING:
            if not PING.size <= len(data) <= (LANE_MESSAGE if lane else PING.size):
                return False
            (lane or self.send_now)(pong(data))
        elif lane:
            return False
        elif kind == Kind.PONG:
            if len(data) != PING.size:
                return False
            self._on_pong(data, now)
        elif goodbye.is_goodbye(data):
            self.dismiss(Reason(Code.LEFT, "said goodbye"))
            self._authority.free(seat)
        elif data == REMATCH:
            seat.room.vote(seat)
        elif kind == Kind.READY:
            seat.room.set_ready(seat)
        elif kind == Kind.COMMAND:
            return seat.commands.accept(data)
        else:
            return seat.room.say(seat, Chat.decode(data).text, self._authority.max_chat)
        return True

    def _on_pong(self, data: bytes, now: float) -> None:
        self._sender.on_pong(data)
        if now - self._controls_at > IDLE_AFTER and not self.seat.away:
            self._playing = False
            self._authority.mark_away(self.seat, self._controls_at)
