"""The role of a player who runs the rules: one room, for local players and for guests."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple

from ..clock import StallFreeClock
from ..messages.layout import layout_of
from ..pipe.wire.frames import HEADER_SIZE
from ..reasons import Code, Reason
from .authority import Authority, GuestConnection, JoinHandshake, JoinRequest, Peer, Room, Seat
from .authority.room import MAX_SNAPSHOT_RATE
from .figures import PING_INTERVAL, Counters, RoundTrips
from .guest.connection import AuthorityConnection, JoinOptions
from .guest.replica import Replica
from .pipe import SessionPipe
from .protocol import PING, REMATCH, TIMEOUT, Hello, Kind, goodbye
from .protocol.events import MAX_EVENTS
from .protocol.goodbye import RefusedError
from .protocol.hello import make_hello, normalise_room
from .rules import Control, I, Rules, S

log = logging.getLogger("vgc_multiplayer.netcode")

_BUDGET = 3200  # Bytes a second, above which a host sends fewer snapshots.
_SNAPSHOT_OVERHEAD = HEADER_SIZE + 11  # What the budget allows for headers.
_RESTING_PING_INTERVAL = 2.0
_LOCAL_OPTIONS = JoinOptions(capabilities=0)


class _OneRoom(Authority):
    """An authority that seats everyone in the same room."""

    def __init__(self, room: Room[Any, Any], name: str) -> None:
        super().__init__([room.rules])
        self._room, self._name = room, normalise_room(name)

    def check_names(self, request: JoinRequest) -> None:
        """Refuse a guest who has not named our private room. A long name is only shortened."""
        if self._name and request.room != self._name:
            raise RefusedError(
                Code.REFUSED,
                "that host's room is private, and you did not give its name",
                "a guest did not give the name of your room",
            )

    def room_for(self, rules: Rules[Any, Any], name: str, now: float) -> Room[Any, Any]:
        if rules.players < 2 and self._room.full:
            raise RefusedError(Code.REFUSED, f"{rules.name} is a game for one")
        return self._room


@dataclass
class _RemoteGuest:
    handshake: JoinHandshake
    began: float
    connection: GuestConnection | None = None
    """None until the guest is seated."""
    round_trips: RoundTrips = field(default_factory=RoundTrips)


class Bot(NamedTuple, Generic[S, I]):
    connection: AuthorityConnection[S, I]
    control: Control[S, I]


class Host(Generic[S, I]):
    """Runs the room. Making one runs ``rules.start``, whose exception propagates.

    Its own player and its bots are guests too, connected by function calls. So they see only what
    ``visible`` returns, and there is one way to draw a game.
    """

    def __init__(
        self, rules: Rules[S, I], seed: int | None, name: str, room_name: str, now: float
    ) -> None:
        self.ended: Reason | None = None
        self.bots: list[Bot[S, I]] = []
        self.guest_error: Exception | None = None
        """The last exception that the rules raised on a guest's input. It has been logged."""
        self._rules, self._room_name = rules, room_name
        self._error: Exception | None = None  # From the rules, until ``update`` has raised it.
        # Guests' deadlines go by this clock, so that a long frame of ours costs them nothing.
        self._clock = StallFreeClock()
        self._now = self._clock.convert(now)
        self._guests: dict[SessionPipe, _RemoteGuest] = {}
        self._last_round_trips = RoundTrips()  # They stand in the figures until there are newer.
        self._local_seats: list[Seat] = []

        layout = layout_of(rules.state)
        is_light = (
            not layout.tail and (_SNAPSHOT_OVERHEAD + layout.size) * rules.tick_rate <= _BUDGET
        )
        rate = rules.tick_rate if is_light else MAX_SNAPSHOT_RATE
        self.room = Room(
            rules, seed, self._on_room_error, self._on_player_error, max_snapshot_rate=rate
        )
        self._authority = _OneRoom(self.room, room_name)
        self.connection = self._seat_local(name, now)
        """Our own player's."""
        self.replica = self.connection.replica

    @property
    def has_peers(self) -> bool:
        return bool(self._guests)

    @property
    def is_keeping_a_seat(self) -> bool:
        return bool(self._authority.away)

    @property
    def round_trips(self) -> RoundTrips:
        """The slowest guest's."""
        each = [guest.round_trips for guest in self._guests.values()]
        return max(each, key=lambda trips: trips.latest, default=self._last_round_trips)

    def add_bots(self, controls: Sequence[Control[S, I]], now: float) -> None:
        """Seat a bot for each control, as far as there is room."""
        controls = controls[: self._rules.players - 1]
        for number, control in enumerate(controls, 1):
            name = "computer" if len(controls) == 1 else f"bot {number}"
            self.bots.append(Bot(self._seat_local(name, now), control))
        self._raise_error()

    def accept(self, pipe: SessionPipe, hello: Hello, now: float) -> None:
        """Take on a connection whose peer is to be our guest."""
        self._guests[pipe] = _RemoteGuest(JoinHandshake(hello), self._read_clock(now))

    def disconnect(self, pipe: SessionPipe, reason: Reason, now: float, *, keep_seat: bool) -> None:
        """Note that a connection has gone. With ``keep_seat``, its guest has time to rejoin."""
        if (guest := self._guests.pop(pipe, None)) and guest.connection:
            self._last_round_trips = guest.round_trips
            guest.connection.close(self._read_clock(now), keep_seat=keep_seat)

    def receive(self, pipe: SessionPipe, data: bytes, now: float) -> bool:
        """Take a message. False if it is refused. Raises ``RefusedError`` if its sender is."""
        guest, own_time = self._guests[pipe], self._read_clock(now)
        if goodbye.is_goodbye(data):
            reason = goodbye.read_goodbye(data)
            self.disconnect(pipe, reason, now, keep_seat=reason.code in goodbye.RESUMABLE)
            pipe.close(reason)
            return True
        if not guest.connection:
            request = guest.handshake.receive(data)
            if isinstance(request, JoinRequest):
                guest.connection = self._authority.admit(request, self._peer_for(pipe), own_time)
                pipe.was_seated = True
            return guest.connection is not None
        if len(data) == PING.size and data[0] == Kind.PONG:
            guest.round_trips.on_pong(data, own_time)
        return guest.connection.receive(data, own_time)

    def update(self, now: float, control: Control[S, I], ticks: int, skipped: int) -> None:
        """Run so many ticks, and act on the time. Raises errors that no guest has caused."""
        own_time = self._read_clock(now)
        self._raise_error()
        self.room.skip(skipped)
        for _ in range(ticks):
            self.connection.tick(control, now)
            for bot in self.bots:
                self._tick_bot(bot, now)
            self.room.advance(own_time)
            self._raise_error()
        self.connection.flush(now)
        for pipe, guest in list(self._guests.items()):
            self._check_guest(pipe, guest)
        self._authority.expire(own_time)

    def ask_rematch(self) -> None:
        for connection in self.connection, *(bot.connection for bot in self.bots):
            connection.send(REMATCH)

    def kick(self, player: int, words: str) -> bool:
        """Return False if nobody has that number."""
        if seat := self.room.seats.get(player):
            self._authority.kick(seat, words, self._now)
        return seat is not None

    def leave(self) -> None:
        """Say goodbye to every guest. Closing the pipes is left to their owner."""
        for pipe in self._guests:
            pipe.send(goodbye.make_goodbye(goodbye.LEFT))
        self._last_round_trips, self._guests = self.round_trips, {}

    def _read_clock(self, now: float) -> float:
        self._now = self._clock.convert(now)
        return self._now

    def _peer_for(self, pipe: SessionPipe) -> Peer:
        def hang_up(reason: Reason) -> None:
            if guest := self._guests.pop(pipe, None):
                self._last_round_trips = guest.round_trips
            pipe.dismiss(reason)

        return Peer(pipe.send, hang_up, pipe.address, largest=pipe.largest, window=pipe.window)

    def _check_guest(self, pipe: SessionPipe, guest: _RemoteGuest) -> None:
        if connection := guest.connection:
            connection.check(self._now)
            interval = _RESTING_PING_INTERVAL if connection.resting else PING_INTERVAL
            if not connection.closed and (ping := guest.round_trips.ping(self._now, interval)):
                connection.send_now(ping)
        elif self._now - guest.began > TIMEOUT:
            del self._guests[pipe]
            pipe.dismiss(goodbye.TIMED_OUT)

    def _seat_local(self, name: str, now: float) -> AuthorityConnection[S, I]:
        def to_player(data: bytes) -> None:
            player.receive(data, player.now)

        def to_authority(data: bytes) -> None:
            seated.receive(data, self._now)

        replica = Replica(self._rules, on_error=self._note_error, local=True)
        player = AuthorityConnection(replica, to_authority, _LOCAL_OPTIONS, Counters(now), now)
        hello = make_hello(self._rules, 0, host=False, name=name, room=self._room_name)
        peer = Peer(to_player, lambda reason: None, local=True)
        seated = self._authority.admit(JoinRequest(hello, player.make_join()), peer, self._now)
        self._local_seats.append(seated.seat)
        return player

    def _tick_bot(self, bot: Bot[S, I], now: float) -> None:
        connection, replica = bot.connection, bot.connection.replica
        connection.tick(bot.control, now)
        replica.wants_ready = self.room.between_matches
        replica.take_events(now, ended=True)  # Nobody reads them.
        connection.flush(now)

    def _on_room_error(self, room: Room[S, I], error: BaseException) -> None:
        if not isinstance(error, Exception):  # Such as Ctrl-C, which must not wait.
            raise error
        self._note_error(error)

    def _on_player_error(self, seat: Seat, error: Exception) -> None:
        """Raise for our own player or a bot. Drop a guest, who must not be able to stop us."""
        if seat in self._local_seats:
            self._note_error(error)
            return
        log.error("dropping %r, on whose input the rules raised", seat.name, exc_info=error)
        self.guest_error = error
        self._authority.drop_after_error(seat)

    def _note_error(self, error: Exception) -> None:
        self._error = self._error or error

    def _raise_error(self) -> None:
        for seat in self._local_seats:
            if seat.events.overflowed:
                seat.events.overflowed = False
                self._note_error(
                    OverflowError(f"the rules made over {MAX_EVENTS:,} events at once")
                )
        if error := self._error:
            self._error = None
            raise error
