"""A guest's end of one connection, and the protocol 1 way of it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import islice
from typing import Generic

from ...messages import DecodeError, Router
from .. import protocol
from ..authority.feed import LaneOffer
from ..figures import Meters
from ..protocol import INPUTS, PING, SNAPSHOT, Chat, Joined, Kind, Left, Presence, Send, Welcome
from ..rules import I, S
from .lane import REPEATS, Lane, SealedOffer
from .replica import Heading, Replica

Control = Callable[[S, int], I]

NOTICES = Router(Joined, Left, Chat, Presence)
_JUST_MOVED = 8  # Snapshots after a change of room, among which the old room's may turn up.


class Guest(ABC, Generic[S, I]):
    """It turns messages into changes to a ``replica``, and inputs into messages."""

    def __init__(self, replica: Replica[S, I], send: Send, meters: Meters, now: float) -> None:
        self.replica = replica
        self.now = now
        self.offer: LaneOffer | None = None
        """None until we are seated."""
        self.sealed_offer: SealedOffer | None = None
        """Inside TLS, this comes after ``offer``, which then has no lane in it."""
        self.lane: Lane | None = None
        self._write, self._meters = send, meters

    @property
    def on_lane(self) -> bool:
        """Whether inputs are going by UDP."""
        return self.lane is not None and self.lane.is_up(self.now)

    @property
    def uses_udp(self) -> bool:
        return self.on_lane

    def open_lane(self, send: Send) -> None:
        if sealed := self.sealed_offer:
            self.lane = Lane(sealed.token, send, sealed.seal)
        elif self.offer:
            self.lane = Lane(self.offer.token, send)

    def send(self, message: bytes) -> None:
        """Send on the pipe, once we are seated."""
        if self.offer:
            self._write(message)

    def receive(self, data: bytes, now: float) -> bool:
        """Take a message from the pipe. False if it is refused."""
        self.now = now
        try:
            if len(data) == PING.size and data[0] == Kind.PING:
                self._write(protocol.pong(data))
                return True
            if len(data) == PING.size and data[0] == Kind.PONG:
                return self.replica.pinger.on_pong(data, now)
            return bool(data) and self._on_message(data)
        except DecodeError:
            return False

    def receive_datagram(self, datagram: bytes, now: float) -> bool:
        """Take a datagram. False if it is not ours."""
        if not (self.lane and (data := self.lane.unwrap(datagram))):
            return False
        self.now = now
        self._meters.received.count(data)
        try:
            if data[0] != Kind.PONG or len(data) < PING.size:
                self._meters.refused += not self._on_datagram(data)
            elif self.replica.pinger.on_pong(data, now, measure=self.on_lane):
                self.lane.confirm(now, self._patience())
        except DecodeError:
            self._meters.refused += 1
        return True

    def tick(self, control: Control[S, I], now: float) -> None:
        """Take one tick's input."""
        replica, self.now = self.replica, now
        if self.offer and replica.predictor.state is not None and replica.player is not None:
            self._act(control(replica.predictor.state, replica.player))

    @abstractmethod
    def flush(self, now: float) -> None:
        """Send whatever else is due."""

    @abstractmethod
    def _act(self, intent: I) -> None: ...

    @abstractmethod
    def _on_message(self, data: bytes) -> bool: ...

    @abstractmethod
    def _on_datagram(self, data: bytes) -> bool: ...

    def _patience(self) -> float:
        """How long the authority's next answer should take."""
        return self.replica.pinger.latest

    def _send_datagram(self, message: bytes) -> None:
        if self.lane:
            self._meters.sent.count(message)
            self.lane.send(message)


class WholeGuest(Guest[S, I]):
    """Protocol 1: an input on every tick, and a whole state in every snapshot."""

    _moved_at: int | None = None

    def flush(self, now: float) -> None:
        self.now = now
        if self.offer and (ping := self.replica.pinger.ping(now)):
            self._send_datagram(ping)  # Even while the lane is down, to find when it is back.
            if not self.on_lane:
                self._write(ping)

    def _act(self, intent: I) -> None:
        replica, on_lane = self.replica, self.on_lane
        replica.act(intent, self.now).sent_at = self.now
        recent = [own.data for own in islice(reversed(replica.unconfirmed), REPEATS * on_lane + 1)]
        header = INPUTS.pack(Kind.INPUTS, replica.number, replica.heading.tick & 0xFFFF)
        (self._send_datagram if on_lane else self._write)(header + b"".join(reversed(recent)))

    def _on_message(self, data: bytes) -> bool:
        replica = self.replica
        if data[0] == Kind.SNAPSHOT:
            return self._on_snapshot(data)
        if data[0] != Kind.WELCOME:
            return data[0] != Kind.PRESENCE and replica.on_notice(NOTICES.decode(data))
        welcome = Welcome.decode(data)
        if welcome.player >= replica.rules.players:
            return False
        if self.offer:  # A server has moved us to another room.
            self._moved_at = replica.snapshots
        self.offer, replica.token = LaneOffer(welcome.udp_port, welcome.token), b""
        replica.sit(welcome.player, welcome.ticks_per_snapshot)
        return True

    def _on_datagram(self, data: bytes) -> bool:
        confirmed = self.replica.confirmed
        if not (data[0] == Kind.SNAPSHOT and self._on_snapshot(data)):
            return False
        if self.lane and self.on_lane and self.replica.confirmed > confirmed:
            self.lane.confirm(self.now, self._patience())
        return True

    def _on_snapshot(self, data: bytes) -> bool:
        if len(data) < SNAPSHOT.size or not self.offer:
            return False
        replica = self.replica
        _, *fields, votes = SNAPSHOT.unpack_from(data)
        heading = Heading(*fields)._replace(flags=votes & (protocol.VOTED | protocol.OTHERS_VOTED))
        just_moved = self._moved_at is not None and replica.snapshots < self._moved_at + _JUST_MOVED
        if just_moved and replica.heading.tick - heading.tick > replica.rules.tick_rate / 4:
            # A late datagram from the old room, whose ticks ran ahead, must not shut these out.
            replica.heading = replica.heading._replace(tick=-1)
        if not replica.on_snapshot(heading, data[SNAPSHOT.size :], self.now):
            return False
        if self.lane:
            self.lane.note_snapshot(self.now, self._patience() + 1 / replica.rules.tick_rate)
        return True
