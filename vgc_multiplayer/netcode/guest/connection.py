"""A guest's end of one connection to the authority."""

import math
from collections import deque
from itertools import groupby, islice
from typing import Generic, NamedTuple

from ...messages import DecodeError, Router
from ...pipe.wire.frames import HEADER_SIZE
from .. import protocol
from ..figures import PING_INTERVAL, Counters
from ..protocol import (
    CONTROLS,
    HEARTBEAT,
    LANE_MESSAGE,
    PING,
    RUN,
    Can,
    Chat,
    Join,
    Joined,
    Kind,
    LaneOffer,
    Left,
    Presence,
    Seated,
    Send,
)
from ..protocol.fingerprint import fingerprint
from ..protocol.join import optional_parts
from ..protocol.pieces import Assembler
from ..protocol.updates import StateHistory, Update
from ..rules import Control, I, S
from ..states import clone, neutral_input
from .lane import REPEATS, GuestLane, SealedOffer, read_lane_keys
from .replica import Replica, SnapshotHeader

_IDLE_INTERVAL = 0.1  # Seconds between messages while the player touches nothing.
_SLOW_PROBES = 2.0  # Seconds between probes of a lane that is down, while the game rests.
_NOTICES = Router(Joined, Left, Chat, Presence)


class JoinOptions(NamedTuple):
    """What a guest asks for in every ``Join``. The defaults suit a computer."""

    capabilities: int = Can.KEEP_HISTORY | Can.INFLATE
    largest: int = protocol.LARGEST
    window: int = protocol.WINDOW
    listed_room: int = 0
    """The id of the room that was picked from a server's list, or 0."""

    def adding(self, capabilities: int) -> "JoinOptions":
        return self._replace(capabilities=self.capabilities | capabilities)


CONSOLE_OPTIONS = JoinOptions(0, protocol.CONSOLE_LARGEST, protocol.CONSOLE_WINDOW)


class AuthorityConnection(Generic[S, I]):
    """Turns the authority's messages into changes to a ``replica``, and inputs into messages."""

    def __init__(
        self,
        replica: Replica[S, I],
        send: Send,
        options: JoinOptions,
        counters: Counters,
        now: float,
    ) -> None:
        self.replica, self.now = replica, now
        self.offer: LaneOffer | None = None
        """None until we are seated."""
        self.sealed_offer: SealedOffer | None = None
        """Inside TLS, this comes after ``offer``, which then has no lane in it."""
        self.lane: GuestLane | None = None
        self._write, self._options, self._counters = send, options, counters
        self._wants_keys = bool(options.capabilities & Can.SEAL)

        self._epoch = 0
        self._history = StateHistory()
        self._pipe_pieces, self._lane_pieces = Assembler(), Assembler()
        self._update_sizes: deque[int] = deque(maxlen=8)
        self._lost_state = self._said_ready = False
        self._timed_at = -math.inf

        self._received = self._reported = 0  # Bytes of the pipe.
        self._window = protocol.WINDOW
        self._ticks_per_snapshot = 1
        self._neutral = neutral_input(replica.rules.input)
        self._last_input = b""
        self._repeats = 0  # How many times running that input has been made.
        self._unsent = 0
        self._sent_at, self._sent_on_lane = now, False
        replica.unconfirmed.clear()  # Those inputs went with the last connection.

    @property
    def seated(self) -> bool:
        return self.offer is not None

    @property
    def on_lane(self) -> bool:
        """Whether inputs are going by UDP."""
        return self.lane is not None and self.lane.is_up(self.now)

    @property
    def uses_udp(self) -> bool:
        """Whether snapshots can come by UDP too."""
        return self.on_lane and not self.replica.header.flags & protocol.TOO_LARGE

    def make_join(self, ticket: bytes = b"") -> Join:
        """Return the request for a seat, or for our old one if the replica has a token."""
        replica, options = self.replica, self._options
        return Join(
            protocol.PROTOCOL,
            options.capabilities,
            fingerprint(replica.rules),
            options.largest,
            options.window,
            replica.input_number,
            replica.events.newest,
            replica.token,
            ticket,
            optional_parts(replica.rules, options.listed_room),
        )

    def open_lane(self, send: Send) -> None:
        if sealed := self.sealed_offer:
            self.lane = GuestLane(sealed.token, send, sealed.seal)
        elif self.offer:
            self.lane = GuestLane(self.offer.token, send)

    def send(self, message: bytes) -> None:
        """Send on the pipe, if we are seated."""
        if self.seated:
            self._write(message)

    def receive(self, data: bytes, now: float) -> bool:
        """Take a message from the pipe. Return False if it is refused."""
        self.now = now
        try:
            return bool(data) and self._on_message(data)
        except DecodeError:
            return False
        finally:
            self.count_received(data)

    def count_received(self, data: bytes) -> None:
        """Count a message from the pipe towards what we confirm, whatever becomes of it."""
        if self.seated:
            self._received += HEADER_SIZE + len(data)

    def receive_datagram(self, datagram: bytes, now: float) -> bool:
        """Take a datagram. Return False if it is not ours."""
        if not (self.lane and (data := self.lane.unwrap(datagram))):
            return False
        self.now = now
        self._counters.received.count(data)
        if data[0] == Kind.PONG and len(data) >= PING.size:
            if self.replica.round_trips.on_pong(data, now, measure=self.on_lane):
                self.lane.confirm(now, self._expected_wait())
        elif data[0] <= protocol.LAST_KIND:
            try:
                self._counters.refused += not self._on_piece(data, self._lane_pieces)
            except DecodeError:
                self._counters.refused += 1
        return True

    def tick(self, control: Control[S, I], now: float) -> None:
        """Take one tick's input."""
        replica, self.now = self.replica, now
        if self.seated and replica.predictor.state is not None and replica.player is not None:
            self._add_input(control(replica.predictor.state, replica.player))

    def flush(self, now: float) -> None:
        """Send whatever else is due."""
        replica, self.now = self.replica, now
        if not self.seated:
            return
        for command in replica.commands.due():
            self._write(command)
        if replica.wants_ready and not self._said_ready:
            self._write(protocol.READY)
        self._said_ready = replica.wants_ready
        if self.lane and not self.on_lane:
            self._probe()
        owed = self._received - self._reported >= self._window / 4
        if owed or now - self._sent_at >= HEARTBEAT or self._sent_on_lane != self.on_lane:
            self._send_controls()

    @property
    def _resting(self) -> bool:
        return bool(self.replica.header.flags & protocol.RESTING)

    def _expected_wait(self) -> float:
        """Return how long the authority's next answer should take."""
        interval = self._ticks_per_snapshot / self.replica.rules.tick_rate
        return self.replica.round_trips.latest + interval + (2 * HEARTBEAT if self._resting else 0)

    def _send_datagram(self, message: bytes) -> None:
        if self.lane:
            self._counters.sent.count(message)
            self.lane.send(message)

    def _probe(self) -> None:
        """Ping the lane with as many bytes as a snapshot has, since a path may drop large ones."""
        interval = _SLOW_PROBES if self._resting else PING_INTERVAL
        if ping := self.replica.round_trips.ping(self.now, interval):
            size = 0 if self._resting else max(self._update_sizes, default=0)
            self._send_datagram(ping.ljust(min(size, LANE_MESSAGE), b"\0"))

    def _add_input(self, intent: I) -> None:
        """Send a changed input at once. Batch repeats, for longest if they change nothing."""
        replica = self.replica
        if replica.local:
            replica.add_input(intent, self.now)
            self._unsent += 1
            self._send_controls()
            return
        neutral = intent == self._neutral
        avatar = replica.predictor.avatar if neutral or self._resting else None
        before = avatar and clone(avatar)
        data = replica.add_input(intent, self.now).data
        self._repeats = self._repeats + 1 if data == self._last_input else 0
        self._last_input, self._unsent = data, self._unsent + 1

        idle = self._repeats > self._ticks_per_snapshot and before == replica.predictor.avatar
        if idle and self._resting:
            return  # Until the heartbeat.
        if idle and neutral and avatar is not None:
            batch = max(self._ticks_per_snapshot, int(_IDLE_INTERVAL * replica.rules.tick_rate))
        else:
            batch = self._ticks_per_snapshot
        if not self._repeats or self._unsent >= batch:
            self._send_controls()

    def _send_controls(self) -> None:
        replica, on_lane = self.replica, self.on_lane
        repeating = on_lane or self._sent_on_lane  # Or a failing lane would lose the last inputs.
        count = protocol.MAX_BATCH if repeating else min(self._unsent, protocol.MAX_BATCH)
        newest_first = list(islice(reversed(replica.unconfirmed), count))
        runs = []
        for data, group in islice(groupby(newest_first, lambda own: own.data), REPEATS + 1):
            run = list(group)
            runs.append(RUN.pack(len(run), run[0].moment) + data)
        if self._unsent and newest_first and not self._resting:
            newest_first[0].sent_at = self.now
        tick = replica.header.tick
        flags = protocol.HAS_SEEN if tick >= 0 else 0
        flags |= protocol.LOST_STATE if self._lost_state else 0
        progress = (
            replica.input_number,
            tick & 0xFFFF,
            replica.events.newest,
            self._received % 2**32,
        )
        stamp = int(self.now * protocol.STAMPS_A_SECOND) & 0xFFFF
        header = CONTROLS.pack(Kind.CONTROLS, self._epoch, flags, *progress, stamp)
        self._unsent, self._reported = 0, self._received
        self._sent_at, self._sent_on_lane = self.now, on_lane
        (self._send_datagram if on_lane else self._write)(header + b"".join(reversed(runs)))

    def _on_message(self, data: bytes) -> bool:
        kind = data[0]
        if kind == Kind.PING and len(data) == PING.size:
            self._write(protocol.pong(data))
            return True
        if kind == Kind.PONG and len(data) == PING.size:
            return self.replica.round_trips.on_pong(data, self.now)
        if kind == Kind.SEATED:
            return self._on_seated(Seated.decode(data))
        if kind > protocol.LAST_KIND:  # From a later protocol.
            return True
        if not self.seated:
            return False
        if kind in (Kind.UPDATE, Kind.PIECE):
            return self._on_piece(data, self._pipe_pieces)
        if kind == Kind.LANE_KEYS:
            return self._on_lane_keys(data)
        if kind == Kind.EVENT:
            return self.replica.events.accept(data)
        return self.replica.on_notice(_NOTICES.decode(data))

    def _on_seated(self, seated: Seated) -> bool:
        replica = self.replica
        if seated.player >= replica.rules.players or not seated.ticks_per_snapshot:
            return False
        rejoined = seated.resumed and not self.seated
        if rejoined:
            replica.commands.resume(seated.command)
        elif not seated.resumed and replica.player is not None:
            replica.commands.restart()
            replica.events.newest = 0
        self.offer = LaneOffer(seated.udp_port, seated.lane_token)
        self._epoch, self._window = seated.epoch, seated.window
        self._ticks_per_snapshot = seated.ticks_per_snapshot
        self._history, self._said_ready = StateHistory(), False
        replica.token = seated.token if any(seated.token) else b""
        replica.grace = seated.grace / 10
        same_room = rejoined and seated.player == replica.player
        replica.take_seat(seated.player, seated.ticks_per_snapshot, same_room=same_room)
        return True

    def _on_lane_keys(self, data: bytes) -> bool:
        if not self._wants_keys:
            return False
        self._wants_keys = False  # The same keys a second time would have us repeat their nonces.
        self.sealed_offer = read_lane_keys(data)
        return self.sealed_offer is not None

    def _on_piece(self, data: bytes, assembler: Assembler) -> bool:
        whole = assembler.add(data) if data[0] == Kind.PIECE else data
        return whole is None or self._on_update(whole)

    def _on_update(self, data: bytes) -> bool:
        update, replica = Update.decode(data), self.replica
        tick = replica.unwrap(update.tick)
        if update.epoch != self._epoch or tick <= replica.header.tick:
            return False
        self._lost_state = True  # Until this update has proved good.
        state, was_resting = self._history.rebuild(update), self._resting
        header = SnapshotHeader(
            tick, update.applied, update.match, update.phase, update.detail, update.flags
        )
        if not replica.on_snapshot(header, state, self.now):
            return False
        self._lost_state = False
        self._history.keep(update, state)
        replica.commands.confirm(update.command)
        self._update_sizes.append(len(data))
        if update.flags & protocol.ECHOED and not replica.local:
            self._on_echo(update.echo)
        if self.lane:
            if self._resting and not was_resting and self.on_lane:
                # Extend the lane's deadline, which assumed that answers come at the pace of play.
                self.lane.confirm(self.now, self._expected_wait())
            self.lane.note_snapshot(self.now, self._expected_wait())
        return True

    def _on_echo(self, echo: int) -> None:
        stamps = (int(self.now * protocol.STAMPS_A_SECOND) - echo) & 0xFFFF
        seconds = stamps / protocol.STAMPS_A_SECOND
        if seconds <= protocol.TIMEOUT and self.now - self._timed_at >= PING_INTERVAL:
            self._timed_at = self.now
            self.replica.round_trips.add(seconds)
        if self.lane and self.on_lane:
            self.lane.confirm(self.now, self._expected_wait())
