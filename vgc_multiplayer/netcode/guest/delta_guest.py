"""A guest's end of a protocol 2 connection."""

import math
from collections import deque
from itertools import groupby, islice

from ...wire.frames import HEADER_SIZE
from .. import protocol
from ..authority.delta_feed import LANE_MESSAGE
from ..authority.feed import LaneOffer
from ..authority.inputs import neutral_input
from ..figures import PING_INTERVAL, Meters
from ..protocol import CONTROLS, HEARTBEAT, RUN, UPDATE, Can, Join, Kind, Seated, Send
from ..protocol.delta import apply_delta, inflate
from ..protocol.fingerprint import fingerprint
from ..protocol.listing import encode_choice
from ..protocol.pieces import Assembler
from ..rules import I, S
from ..states import clone
from .guest import NOTICES, Guest
from .lane import REPEATS, read_lane_keys
from .replica import Heading, Replica

_IDLE_INTERVAL = 0.1  # Seconds between messages while the player touches nothing.
_SLOW_PROBES = 2.0  # Seconds between probes of a lane that is down, while the game rests.


class DeltaGuest(Guest[S, I]):
    def __init__(self, replica: Replica[S, I], send: Send, meters: Meters, now: float) -> None:
        super().__init__(replica, send, meters, now)
        self._epoch = 0
        self._wants_keys = False
        self._states: dict[int, bytes] = {}  # Recent snapshots by tick, as bases for deltas.
        self._pipe_pieces, self._lane_pieces = Assembler(), Assembler()
        self._sizes: deque[int] = deque(maxlen=8)  # Of recent snapshots.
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

    @property
    def uses_udp(self) -> bool:
        return self.on_lane and not self.replica.heading.flags & protocol.TOO_LARGE

    def join(
        self, capabilities: int = 0, ticket: bytes = b"", *, console: bool = False, chosen: int = 0
    ) -> None:
        """Ask for a seat, or for our old one if the replica has a token."""
        replica = self.replica
        replica.unconfirmed.clear()
        if console:
            limits = protocol.CONSOLE_LARGEST, protocol.CONSOLE_WINDOW
        else:
            limits = protocol.LARGEST, protocol.WINDOW
            capabilities |= 0 if replica.local else Can.KEEP_HISTORY | Can.INFLATE
        self._wants_keys = bool(capabilities & Can.SEAL)
        progress = replica.number, replica.events.newest
        about = protocol.NEWEST, capabilities, fingerprint(replica.rules)
        claims = replica.token, ticket, encode_choice(chosen)
        self._write(Join(*about, *limits, *progress, *claims).encode())

    def count(self, data: bytes) -> None:
        """Note any message that came on the pipe once we were seated."""
        if self.offer:
            self._received += HEADER_SIZE + len(data)

    def receive(self, data: bytes, now: float) -> bool:
        valid = super().receive(data, now)
        self.count(data)
        return valid

    def flush(self, now: float) -> None:
        replica, self.now = self.replica, now
        if not self.offer:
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
        return bool(self.replica.heading.flags & protocol.RESTING)

    def _patience(self) -> float:
        interval = self._ticks_per_snapshot / self.replica.rules.tick_rate
        return super()._patience() + (2 * HEARTBEAT if self._resting else 0.0) + interval

    def _probe(self) -> None:
        """Ping the lane with as many bytes as a snapshot has, since a path may drop large ones."""
        interval = _SLOW_PROBES if self._resting else PING_INTERVAL
        if ping := self.replica.pinger.ping(self.now, interval):
            size = 0 if self._resting else max(self._sizes, default=0)
            self._send_datagram(ping.ljust(min(size, LANE_MESSAGE), b"\0"))

    def _act(self, intent: I) -> None:
        """A change goes at once. Repeats wait, and the longer the less that they can matter."""
        replica = self.replica
        if replica.local:
            replica.act(intent, self.now)
            self._unsent += 1
            self._send_controls()
            return
        neutral = intent == self._neutral
        avatar = replica.predictor.avatar if neutral or self._resting else None
        before = avatar and clone(avatar)
        data = replica.act(intent, self.now).data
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
        repeating = on_lane or self._sent_on_lane  # Or the last ones on a failing lane are lost.
        count = protocol.MAX_BATCH if repeating else min(self._unsent, protocol.MAX_BATCH)
        newest_first = list(islice(reversed(replica.unconfirmed), count))
        runs = []
        for data, group in islice(groupby(newest_first, lambda own: own.data), REPEATS + 1):
            run = list(group)
            runs.append(RUN.pack(len(run), run[0].moment) + data)
        if self._unsent and newest_first and not self._resting:
            newest_first[0].sent_at = self.now
        tick = replica.heading.tick
        flags = protocol.HAS_SEEN * (tick >= 0) | protocol.LOST_STATE * self._lost_state
        progress = replica.number, tick & 0xFFFF, replica.events.newest, self._received % 2**32
        stamp = int(self.now * protocol.STAMPS_A_SECOND) & 0xFFFF
        header = CONTROLS.pack(Kind.CONTROLS, self._epoch, flags, *progress, stamp)
        self._unsent, self._reported = 0, self._received
        self._sent_at, self._sent_on_lane = self.now, on_lane
        (self._send_datagram if on_lane else self._write)(header + b"".join(reversed(runs)))

    def _on_message(self, data: bytes) -> bool:
        kind = data[0]
        if kind == Kind.SEATED:
            return self._on_seated(Seated.decode(data))
        if kind > protocol.LAST_KIND:  # From a later protocol.
            return True
        if not self.offer:
            return False
        if kind in (Kind.UPDATE, Kind.PIECE):
            return self._on_piece(data, self._pipe_pieces)
        if kind == Kind.LANE_KEYS:
            return self._on_lane_keys(data)
        if kind == Kind.EVENT:
            return self.replica.events.accept(data)
        return self.replica.on_notice(NOTICES.decode(data))

    def _on_datagram(self, data: bytes) -> bool:
        return data[0] > protocol.LAST_KIND or self._on_piece(data, self._lane_pieces)

    def _on_seated(self, seated: Seated) -> bool:
        replica = self.replica
        if seated.player >= replica.rules.players or not seated.ticks_per_snapshot:
            return False
        rejoined = seated.resumed and self.offer is None
        if rejoined:
            replica.commands.resume(seated.command)
        elif not seated.resumed and replica.player is not None:
            replica.commands.restart()
            replica.events.newest = 0
        self.offer = LaneOffer(seated.udp_port, seated.lane_token)
        self._epoch, self._window = seated.epoch, seated.window
        self._ticks_per_snapshot = seated.ticks_per_snapshot
        self._states, self._said_ready = {}, False
        replica.token = seated.token if any(seated.token) else b""
        replica.grace = seated.grace / 10
        same_room = rejoined and seated.player == replica.player
        replica.sit(seated.player, seated.ticks_per_snapshot, same_room=same_room)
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
        if len(data) < UPDATE.size or data[0] != Kind.UPDATE:
            return False
        _, epoch, tick, age, applied, command, echo, *rest = UPDATE.unpack_from(data)
        replica, states, heading = self.replica, self._states, Heading(tick, applied, *rest)
        if epoch != self._epoch or tick <= replica.heading.tick:
            return False
        self._lost_state = True  # Until this one has proved good.
        if (base := states.get(tick - age) if age else b"") is None:
            return False
        delta = data[UPDATE.size :]
        state = apply_delta(base, inflate(delta) if heading.flags & protocol.DEFLATED else delta)
        was_resting = self._resting
        if not replica.on_snapshot(heading, state, self.now):
            return False
        self._lost_state, states[tick] = False, state
        while len(states) > protocol.HISTORY or (age and next(iter(states)) < tick - age):
            del states[next(iter(states))]
        replica.commands.confirm(command)
        self._sizes.append(len(data))
        if heading.flags & protocol.ECHOED and not replica.local:
            self._on_echo(echo)
        if self.lane:
            if self._resting and not was_resting and self.on_lane:
                # The last echo was given only the time that the next would have taken in play.
                self.lane.confirm(self.now, self._patience())
            self.lane.note_snapshot(self.now, self._patience())
        return True

    def _on_echo(self, echo: int) -> None:
        stamps = (int(self.now * protocol.STAMPS_A_SECOND) - echo) & 0xFFFF
        seconds = stamps / protocol.STAMPS_A_SECOND
        if seconds <= protocol.TIMEOUT and self.now - self._timed_at >= PING_INTERVAL:
            self._timed_at = self.now
            self.replica.pinger.add(seconds)
        if self.lane and self.on_lane:
            self.lane.confirm(self.now, self._patience())
