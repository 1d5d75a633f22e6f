"""The authority's end of one connection: the handshake, and then one seat's messages."""

from collections.abc import Callable
from math import inf
from typing import Protocol

from ...messages import DecodeError
from ...reasons import Code, Reason
from .. import protocol
from ..protocol import (
    LAST_KIND,
    PING,
    Can,
    Chat,
    Fallbacks,
    Forward,
    Hello,
    Join,
    Kind,
    ListRooms,
    Redirect,
    Send,
    goodbye,
    hello,
)
from ..protocol.hello import RefusedError
from ..protocol.listing import chosen_room
from . import chat
from .authority import TOO_MANY_EVENTS, Authority
from .delta_feed import LANE_MESSAGE, DeltaFeed, Terms
from .feed import Feed, LaneOffer, WholeFeed
from .inputs import InputQueue
from .seat import Seat

_INPUT_KINDS = bytes([Kind.INPUTS]), bytes([Kind.CONTROLS])
_NO_LANE = LaneOffer()


class Gate(Protocol):
    """On a server, decides which node one guest plays on. Its methods may refuse the guest."""

    sent_on: bool
    """The guest has been redirected or forwarded."""

    def is_played_elsewhere(self, theirs: Hello) -> bool: ...

    def vouch(self, forward: Forward, now: float) -> None:
        """The connection says that it is another node's, and carries a guest."""

    def route(self, theirs: Hello, room: str, now: float) -> None:
        """Now or later, have the caller ``admit`` the guest, or else send the guest on."""

    def close(self, now: float) -> None: ...


class Caller:
    """It is told of the connection's end by ``close``, and must be given a ``check`` now and then.

    Args:
        send: Sends a message on the pipe.
        hang_up: Called once if we end the connection. It must say goodbye with the reason.
        console: The pipe leads to a console, whatever the guest may say that it can take.
        local: The guest is in this process.
        tls: The pipe is inside TLS, at our end at least.
    """

    __slots__ = (
        "_authority", "_console", "_excused_until", "_feed", "_greeting", "_hang_up", "_local",
        "_needed_to_redial", "_offer", "_slow_since", "_write", "closed", "divert", "gate", "join",
        "last_heard", "no_new_seat", "resumed", "seat",
    )  # fmt: skip

    def __init__(
        self,
        authority: Authority,
        send: Send,
        hang_up: Callable[[Reason], None],
        now: float,
        *,
        offer: LaneOffer = _NO_LANE,
        console: bool = False,
        local: bool = False,
        tls: bool = False,
    ) -> None:
        self.seat: Seat | None = None
        self.join: Join | None = None
        """What a protocol 2 guest said of itself."""
        self.resumed = False
        self.no_new_seat: Reason | None = None
        """If set, the guest may only rejoin, and is otherwise refused with this."""
        self.closed = False
        self.last_heard = now
        """Only a valid message resets the idle timeout."""
        self._authority, self._write, self._hang_up = authority, send, hang_up
        self._offer, self._console, self._local = offer, console, local
        # Behind a bridge that adds TLS for it, a guest would dial another server in the clear.
        self._needed_to_redial = Can.REDIAL | Can.TLS * tls
        self.gate: Gate | None = None
        self.divert: Send | None = None
        """Takes every message in our place: while the gate decides, or for another node."""
        self._greeting: Hello | None = None
        self._feed: Feed | None = None
        self._excused_until, self._slow_since = -inf, inf

    @property
    def resting(self) -> bool:
        return self._feed is not None and self._feed.resting

    @property
    def redials(self) -> bool:
        """Whether the guest could dial another server, and be as safe there."""
        needed = self._needed_to_redial
        return self.join is not None and self.join.capabilities & needed == needed

    def receive(self, data: bytes, now: float, lane: Send | None = None) -> bool:
        """Take a message. False if it is refused.

        The sender is always our seat's player, whatever the message claims. ``lane`` is given for
        a datagram, and sends to the address that it came from.
        """
        if self.seat:
            self.seat.answered = True
        if self._feed and data.startswith(_INPUT_KINDS):
            valid = self._feed.receive(data, now, lane)
        elif self.closed or not (self.seat or lane is None):
            return False
        elif self.divert:
            self.last_heard = now
            self.divert(data)
            return True
        else:
            try:
                valid = self._on_message(data, now, lane)
            except DecodeError:
                valid = False
            except RefusedError as refusal:
                self.dismiss(refusal.reason)
                valid = False
            if data and data[0] > LAST_KIND and self.join:
                return True  # From a later protocol. It is skipped, and is no sign of life.
        if valid and self.seat:
            self.last_heard = now
        return valid

    def send_now(self, message: bytes) -> None:
        (self._feed.send_now if self._feed else self._write)(message)

    def check(self, now: float) -> None:
        """End the connection if the guest is silent, or has stopped reading."""
        if self.seat and self.seat.events.overflowed:
            self._authority.forget(self.seat)
            reason = TOO_MANY_EVENTS
        elif now - self.last_heard > protocol.TIMEOUT:
            reason = goodbye.TIMED_OUT
        elif self._is_slow(now):
            reason = goodbye.NOT_READING
        else:
            return
        seat = self.seat
        self.dismiss(reason)
        if seat:
            self._authority.keep(seat, now)

    def excuse(self, seconds: float, now: float) -> None:
        """We have stalled for this long, in which the guest could be neither heard nor sent to."""
        self.last_heard = min(now, self.last_heard + seconds)
        self._slow_since += seconds
        self._excused_until = now + protocol.TIMEOUT

    def close(self, now: float, *, keep_seat: bool) -> None:
        """The connection has gone. With ``keep_seat``, a guest that can rejoin is given time to."""
        if self.gate:
            self.gate.close(now)
        if seat := self._detach():
            if keep_seat:
                self._authority.keep(seat, now)
            else:
                self._authority.free(seat)

    def dismiss(self, reason: Reason) -> None:
        """Hang up, and leave what becomes of the seat to whoever asked."""
        if not self.closed:
            self._detach()
            self._hang_up(reason)

    def admit(self, now: float) -> None:
        """Give the guest a seat, or hang up with the reason why not."""
        try:
            self._admit(now)
        except RefusedError as refusal:
            self.dismiss(refusal.reason)

    def unseat(self) -> None:
        """Free the seat, and keep the connection."""
        if seat := self.seat:
            self.seat = self._feed = seat.feed = None
            self._authority.free(seat)

    def redirect(self, address: str, ticket: bytes) -> bool:
        """Send the guest to another server, with up to 32 bytes to show. False if it cannot go."""
        return self._send_if_it_redials(Redirect(ticket, address).encode())

    def offer_fallbacks(self, addresses: list[str]) -> bool:
        """Name the servers to try if this one is lost. False if the guest could not."""
        return self._send_if_it_redials(Fallbacks(" ".join(addresses)).encode())

    def _send_if_it_redials(self, message: bytes) -> bool:
        if not self.redials or self.closed:
            return False
        if len(message) > protocol.CONSOLE_LARGEST:
            raise ValueError("the addresses do not fit in one message")
        self.send_now(message)
        return True

    def _is_slow(self, now: float) -> bool:
        """Soon after a stall of ours, a guest that is behind gets one more timeout to catch up."""
        behind = self._feed is not None and self._feed.is_stalled(now)
        self._slow_since = min(self._slow_since, now) if behind else inf
        return behind and now >= min(self._excused_until, self._slow_since + protocol.TIMEOUT)

    def _detach(self) -> Seat | None:
        seat, self.seat, self._feed, self.closed = self.seat, None, None, True
        if seat:
            seat.feed = None
        return seat

    def _on_message(self, data: bytes, now: float, lane: Send | None) -> bool:
        kind, seat = data[0] if data else None, self.seat
        if self._greeting is None:
            if hello.is_leftover(data):
                return False
            if kind == Kind.LIST_ROOMS:
                self._write(self._authority.list_rooms(ListRooms.decode(data).game, now))
                self.dismiss(Reason(Code.LEFT, "that is the whole answer"))
            elif kind == Kind.FORWARD and self.gate:
                self.gate.vouch(Forward.decode(data), now)
            else:
                self._greet(data, now)
        elif kind == Kind.PING:
            padded = lane and self.join and PING.size < len(data) <= LANE_MESSAGE
            if not (padded or len(data) == PING.size):
                return False
            (lane or self.send_now)(protocol.pong(data))
        elif lane:
            return False
        elif goodbye.is_goodbye(data):
            self.close(now, keep_seat=False)
            self._hang_up(Reason(Code.LEFT, "said goodbye"))
        elif seat is None:
            self.join = Join.decode(data)
            self._apply(self._greeting, now)
        elif data == protocol.REMATCH:
            seat.room.vote(seat)
        elif kind == Kind.READY and self.join:
            seat.room.set_ready(seat)
        elif kind == Kind.COMMAND and self.join:
            return seat.commands.accept(data)
        else:
            return chat.say(seat, Chat.decode(data).text, self._authority.max_chat)
        return True

    def _greet(self, data: bytes, now: float) -> None:
        theirs = hello.read_hello(data)
        try:
            self._authority.check_hello(theirs)
        except RefusedError:
            if not (self.gate and self.gate.is_played_elsewhere(theirs)):
                raise
        self._greeting = theirs
        if not hello.speaks_protocol_2(theirs):  # Or else a Join follows.
            self._apply(theirs, now)

    def _apply(self, theirs: Hello, now: float) -> None:
        if self.gate:
            self.gate.route(theirs, self._authority.names_in(theirs)[1], now)
        else:
            self._admit(now)

    def _admit(self, now: float) -> None:
        authority, theirs, join = self._authority, self._greeting, self.join
        assert theirs
        rules = authority.check_hello(theirs)
        name, room_name = authority.names_in(theirs)
        if join:
            authority.check_join(join, rules)
            if seat := authority.reclaim(join.token, rules):
                self.resumed = True
                self._attach(seat)
                seat.commands.waiting.clear()  # The guest sends these again.
                seat.events.resume(join.event)
                seat.room.resume(seat)
                return
        if self.no_new_seat:
            raise RefusedError(self.no_new_seat.code, self.no_new_seat)
        room = authority.open_room(rules, room_name, now, chosen_room(join))
        seat = Seat(rules, name)
        if join and join.capabilities & Can.REJOIN:
            authority.issue_token(seat)
        self._attach(seat)
        room.add(seat)

    def _attach(self, seat: Seat) -> None:
        if join := self.join:
            largest = protocol.CONSOLE_LARGEST if self._console else protocol.LARGEST
            window = protocol.CABLE_WINDOW if self._console else protocol.WINDOW
            limits = min(join.largest, largest), min(join.window, window)
            terms = Terms(join.capabilities & Can.ALL, *limits, self._local)
            self._feed = DeltaFeed(seat, self._write, self._offer, terms)
            seat.inputs = InputQueue(seat.rules, join.input)
        else:
            self._feed = WholeFeed(seat, self._write, self._offer)
        self.seat, seat.feed, seat.dismiss = seat, self._feed, self.dismiss
