"""What the authority sends one guest: deltas, in pieces, no faster than the guest takes them."""

import logging
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, floor, inf
from typing import Any, NamedTuple

from ...messages.layout import layout_of
from ...pipe.wire.frames import HEADER_SIZE
from ...reasons import Reason
from .. import protocol
from ..figures import make_ping
from ..protocol import (
    CONTROLS,
    ECHOED,
    HEARTBEAT,
    HISTORY,
    LANE_MESSAGE,
    MATCH_ENDED,
    STAMPS_A_SECOND,
    UPDATE,
    Can,
    Join,
    Kind,
    LaneOffer,
    Seated,
    Send,
)
from ..protocol.commands import CommandQueue
from ..protocol.delta import deflate, make_delta, replace_operation
from ..protocol.events import EventOutbox
from ..protocol.pieces import split
from ..rules import Rules
from .inputs import InputQueue

log = logging.getLogger("vgc_multiplayer.server")

MAX_LANE_PIECES = 16
"""Losing any piece loses the snapshot, so one that needs more takes the pipe."""

_PIPE_SECONDS = 0.6  # Of snapshots that may be unconfirmed on the pipe, before we skip some.
_LANE_WINDOW, _LANE_SNAPSHOTS = 96 * 1024, HISTORY - 8  # The most that may be unconfirmed.
_LONG_UPDATE = UPDATE.size + 256  # A shorter one is not worth deflating, and is never in pieces.
_SMALL_STATE = 48
"""Bytes. On the lane such a state goes whole: a delta would save less than a datagram's headers
take, and cost more than the rest of the room's turn."""
_KEEPING_UP = 0.5  # Seconds. If a guest's confirmations are older, its snapshots are rationed.
_REST_AFTER = 0.5
_REST_NOTICES = 3  # Snapshots that announce a rest before the silence, in case some are lost.
_MAX_WAITING = 4096

# These are looked up once, since every snapshot and every Controls needs them.
_UPDATE, _RUNS_AT = int(Kind.UPDATE), CONTROLS.size
_read_controls, _pack_update = CONTROLS.unpack_from, UPDATE.pack


class Peer(NamedTuple):
    """A guest's connection, as the code that owns the socket or the link presents it."""

    send: Send
    """Sends a message on the pipe."""
    hang_up: Callable[[Reason], None]
    """Called once if the authority ends the connection. It must say goodbye with the reason."""
    address: str = ""
    """Where the guest is, for recognising one who was kicked."""
    offer: LaneOffer = LaneOffer()
    largest: int = protocol.LARGEST
    """The largest message that the pipe takes, whatever the guest says that it can."""
    window: int = protocol.WINDOW
    """The most bytes that should be on their way, whatever the guest asks for."""
    local: bool = False
    """The guest is in this process, so there is nothing to save by holding anything back."""


class Snapshot:
    """A room at one tick, as one or more players may see it."""

    __slots__ = ("deltas", "detail", "phase", "state", "tick")

    def __init__(self, tick: int, phase: int, detail: int, state: bytes) -> None:
        self.tick, self.phase, self.detail, self.state = tick, phase, detail, state
        self.deltas: dict[bytes, bytes] = {}
        """From each base to ``state``. Players who see the same state share the work."""


_Sent = tuple[int, bytes, int]
"""A snapshot's tick, its state, and the bytes that it took on the lane if it was long."""
_NO_BASE: _Sent = -1, b"", 0


def _flagged(update: bytes, flag: int) -> bytes:
    at = UPDATE.size - 1
    return update[:at] + bytes([update[at] | flag]) + update[at + 1 :]


@dataclass(slots=True)
class _Unchanged:
    """A stretch of time in which nothing that the guest is told has changed."""

    status: object
    """All that the guest is told besides the state."""
    first_tick: int
    since: float
    resting: bool = False
    notices: int = 0
    """How many snapshots have told the guest of the rest."""


class SnapshotSender:
    """Sends everything down one connection, and takes the ``Controls`` that confirm it.

    It also puts a *fence* between matches. From a match's end the player's commands are void. Just
    before the next match's first update, a ping goes down the pipe. The pipe keeps order, so
    commands that arrive after its pong were made for the new match.
    """

    __slots__ = (
        "_base", "_capabilities", "_clock_offset", "_commands", "_epoch", "_events", "_fence",
        "_has_events", "_inputs", "_keeping_up", "_keeps_history", "_lane_bytes", "_largest",
        "_layout", "_match", "_max_snapshots", "_needs_reset", "_received", "_rules", "_seen",
        "_sent_at", "_serial", "_snapshot_ends", "_state", "_stuck", "_unchanged", "_unconfirmed",
        "_waiting", "_warned", "_whole_prefix", "_window", "_written", "lane", "peer",
    )  # fmt: skip

    def __init__(
        self,
        rules: Rules[Any, Any],
        peer: Peer,
        join: Join,
        inputs: InputQueue[Any],
        commands: CommandQueue,
        events: EventOutbox,
    ) -> None:
        self.peer = peer
        self.lane: Send | None = None
        """Where snapshots go instead of the pipe: wherever the latest inputs came from."""
        self._rules, self._layout = rules, (layout := layout_of(rules.state))
        self._inputs, self._commands, self._events = inputs, commands, events
        self._capabilities = join.capabilities & Can.ALL
        self._keeps_history = bool(join.capabilities & Can.KEEP_HISTORY)
        self._largest, self._window = min(join.largest, peer.largest), min(join.window, peer.window)
        is_small = layout.size <= _SMALL_STATE and not layout.tail
        self._whole_prefix = replace_operation(layout.size) if is_small else b""
        self._keeping_up = ceil(_KEEPING_UP * rules.tick_rate)
        self._has_events, self._warned = bool(rules.events), False
        self._epoch = self._serial = self._match = self._max_snapshots = 0
        self._fence: bytes | None = None  # The ping whose pong will reopen the command queue.

        self._waiting: deque[bytes] = deque()  # Messages that the window has no room for yet.
        self._written = self._received = 0  # Bytes on the pipe, with their frames' headers.
        self._snapshot_ends: deque[int] = deque()  # Where each unreceived one ends, in that count.
        self._stuck: tuple[int, float] | None = None  # ``_received``, and since when it has stood.
        self._clock_offset: float | None = None  # From a stamp that is yet to be echoed.

        self._state: bytes | None = None  # In the last snapshot.
        self._seen: int | None = None  # The last tick that the guest confirmed, in 16 bits.
        self._sent_at = -inf
        self._base = _NO_BASE
        self._unconfirmed: deque[_Sent] = deque()
        self._lane_bytes = 0
        self._unchanged: _Unchanged | None = None
        self._needs_reset = False  # True if ``_forget_bases`` may have something to do.

    @property
    def resting(self) -> bool:
        """Nothing is changing, so only heartbeats are sent."""
        return self._unchanged is not None and self._unchanged.resting

    def send(self, message: bytes) -> None:
        """Send on the pipe, in order, when the guest's window allows."""
        self._waiting.append(message)
        self._flush()

    def send_now(self, message: bytes) -> None:
        """Send on the pipe, ahead of anything that is waiting."""
        self._written += HEADER_SIZE + len(message)
        self.peer.send(message)

    def send_seated(
        self, player: int, token: bytes, ticks_per_snapshot: int, *, resumed: bool
    ) -> None:
        """Tell the player where they sit, and start their snapshots afresh."""
        self._epoch = (self._epoch + 1) & 0xFF
        self._forget_bases()
        self._seen = self._state = None
        self._sent_at = -inf
        self._max_snapshots = ceil(_PIPE_SECONDS * self._rules.tick_rate / ticks_per_snapshot)
        self._waiting.clear()
        seated = Seated(
            protocol.PROTOCOL,
            self._capabilities,
            player,
            ticks_per_snapshot,
            self._epoch,
            resumed,
            self._commands.done,
            self._window,
            ceil(10 * self._rules.grace),
            token,
            *(self.peer.offer if self._keeps_history else LaneOffer()),
        )
        self.send_now(seated.encode())

    def set_match(self, match: int) -> None:
        """Set the number by which updates name the player's match."""
        self._match = match

    def await_fence(self) -> None:
        """Keep to the pipe while the command queue is closed, so no update passes the fence."""
        self.lane = self._fence = None

    def on_pong(self, data: bytes) -> None:
        """Reopen the command queue, if this pong answers the fence."""
        if self._fence and data == protocol.pong(self._fence):
            self._commands.closed, self._fence = False, None

    def on_controls(self, data: bytes, now: float, lane: Send | None) -> bool:
        """Take a ``Controls``, which came from ``lane`` or else the pipe. False if refused."""
        if len(data) < _RUNS_AT:
            return False
        _, epoch, flags, newest, seen, event, received, stamp = _read_controls(data)
        if not self._inputs.accept(data, _RUNS_AT, newest):
            return False
        self.lane = lane if self._keeps_history and not self._commands.closed else None
        # Add an epsilon, so that floor() cannot give one stamp less.
        self._clock_offset = stamp - now * STAMPS_A_SECOND + 0.001
        if epoch == self._epoch:
            if flags & protocol.LOST_STATE:
                self._base, self._state, self._seen = _NO_BASE, None, None
            elif flags & protocol.HAS_SEEN:
                self._seen = seen
        if self._written > self._received:
            self._confirm_pipe(received, event)
        return True

    def send_snapshot(self, snapshot: Snapshot, flags: int, now: float) -> None:
        """Send a snapshot, unless the player is behind or has no need of it.

        ``flags`` are an update's: the votes, and whether the game is paused.
        """
        lane, state, seen = self.lane, snapshot.state, self._seen
        if self._has_events:
            self._flush()
        if seen is not None:
            if (
                lane
                and self._whole_prefix
                and (snapshot.tick - seen) & 0xFFFF < self._keeping_up
                and state != self._state
            ):  # A short cut for a small game in play: its state goes whole, so needs no base.
                self._state = state
                if self._needs_reset:
                    self._forget_bases()
                lane(self._make_update(snapshot, flags, now, 0, self._whole_prefix + state))
                return
            self._confirm_snapshots(seen)
        self._needs_reset = True
        if state != self._state:
            self._state, self._unchanged = state, None
        elif self._update_rest(snapshot, flags, now):
            flags |= protocol.RESTING
        may_skip = self._unchanged or self._lane_bytes or len(self._unconfirmed) >= _LANE_SNAPSHOTS
        if (may_skip or not lane) and not self._reserve_update(now):
            return
        update = self._make_update(snapshot, flags, now, *self._make_delta(snapshot))
        self._sent_at = now
        if lane and len(update) < _LONG_UPDATE:  # The usual case.
            self._unconfirmed.append((snapshot.tick, state, 0))
            lane(update)
        else:
            self._send_update(snapshot, update, now)

    def is_stalled(self, now: float, *, away: bool) -> bool:
        """Whether the guest has long failed to confirm the pipe. One who is away need not."""
        if away or self._received == self._written:
            self._stuck = None
        elif self._stuck is None or self._stuck[0] != self._received:
            self._stuck = self._received, now
        elif now - self._stuck[1] > protocol.TIMEOUT:
            return True
        return len(self._waiting) > _MAX_WAITING

    def _update_rest(self, snapshot: Snapshot, flags: int, now: float) -> bool:
        """Note that the state is unchanged, and return whether the game is resting.

        It rests once nothing has changed for a while, and the guest has a snapshot of that time.
        """
        inputs, unchanged = self._inputs, self._unchanged
        progress = self._commands.done, self._events.newest
        status = self._match, snapshot.phase, snapshot.detail, flags, progress
        if not unchanged or status != unchanged.status or inputs.input_changed:
            self._unchanged = unchanged = _Unchanged(status, snapshot.tick, now)
            inputs.input_changed = False
        elif not (unchanged.resting or self.peer.local) and now - unchanged.since >= _REST_AFTER:
            unchanged.resting = self._base[0] >= unchanged.first_tick
        return unchanged.resting

    def _reserve_update(self, now: float) -> bool:
        """Make room for one more update. False if the pipe is full or a heartbeat will do."""
        unconfirmed, unchanged = self._unconfirmed, self._unchanged
        if not (self.lane or self._pipe_has_room()):
            return False
        lane_full = len(unconfirmed) >= _LANE_SNAPSHOTS or self._lane_bytes >= _LANE_WINDOW
        quiet = (self.lane and lane_full) or (unchanged and unchanged.notices >= _REST_NOTICES)
        if quiet and now < self._sent_at + HEARTBEAT:
            return False
        if unchanged and unchanged.resting:
            unchanged.notices += 1
        if len(unconfirmed) >= HISTORY - 1:  # The guest may have forgotten the base by now.
            self._base = _NO_BASE
            self._lane_bytes -= unconfirmed.popleft()[2]
        return True

    def _make_update(
        self, snapshot: Snapshot, flags: int, now: float, age: int, delta: bytes
    ) -> bytes:
        if self._clock_offset is None:
            echo = 0
        else:  # The stamp, plus the time for which we held it.
            echo = floor(now * STAMPS_A_SECOND + self._clock_offset) & 0xFFFF
            flags, self._clock_offset = flags | ECHOED, None
        return _pack_update(
            _UPDATE, self._epoch, snapshot.tick & 0xFFFFFFFF, age, self._inputs.applied,
            self._commands.done, echo, self._match, snapshot.phase, snapshot.detail, flags,
        ) + delta  # fmt: skip

    def _make_delta(self, snapshot: Snapshot) -> tuple[int, bytes]:
        """Return the base's age in ticks, or 0 if there is none, and the changes from it."""
        if self.lane and self._whole_prefix:
            return 0, self._whole_prefix + snapshot.state
        base_tick, base, _ = self._base
        if not (base and 0 < (age := snapshot.tick - base_tick) <= 0xFFFF):
            age, base = 0, b""
        if base not in snapshot.deltas:
            snapshot.deltas[base] = make_delta(self._layout, base, snapshot.state)
        return age, snapshot.deltas[base]

    def _send_update(self, snapshot: Snapshot, update: bytes, now: float) -> None:
        """Deflate an update if that helps, and send it in as many pieces as its channel needs."""
        lane, delta = self.lane, update[UPDATE.size :]
        may_deflate = len(update) >= _LONG_UPDATE and self._capabilities & Can.INFLATE
        if may_deflate and len(packed := deflate(delta)) < len(delta):
            update = _flagged(update[: UPDATE.size] + packed, protocol.DEFLATED)
        largest = min(self._largest, LANE_MESSAGE)
        if lane and len(update) > MAX_LANE_PIECES * (largest - protocol.PIECE.size):
            lane, update = None, _flagged(update, protocol.TOO_LARGE)
            self._warn_too_large(len(update) - UPDATE.size)
            if not self._pipe_has_room():
                return
        pieces = split(update, largest if lane else self._largest, self._serial)
        if len(pieces) > 1:
            self._serial += 1
        self._remember((snapshot.tick, snapshot.state, len(update) if lane else 0))
        if lane:
            for piece in pieces:
                lane(piece)
            return
        if self._commands.closed and not self._fence and snapshot.phase not in MATCH_ENDED:
            self._fence = make_ping(now)
            self.send_now(self._fence)
        self._snapshot_ends.append(self._written + sum(HEADER_SIZE + len(p) for p in pieces))
        self._waiting += pieces
        self._flush()

    def _forget_bases(self) -> None:
        self._base, self._lane_bytes, self._unchanged = _NO_BASE, 0, None
        self._unconfirmed.clear()
        self._needs_reset = False

    def _remember(self, sent: _Sent) -> None:
        if self._keeps_history:
            self._unconfirmed.append(sent)
            self._lane_bytes += sent[2]
        else:  # The pipe loses nothing, so the guest will have the last snapshot sent.
            self._base = sent

    def _confirm_snapshots(self, seen: int) -> None:
        unconfirmed = self._unconfirmed
        while unconfirmed and (since := (seen - unconfirmed[0][0]) & 0xFFFF) < 0x8000:
            sent = unconfirmed.popleft()
            self._lane_bytes -= sent[2]
            self._base = _NO_BASE if since else sent

    def _confirm_pipe(self, received: int, event: int) -> None:
        self._events.confirm(event)
        if (more := (received - self._received) % 2**32) <= self._written - self._received:
            self._received += more
        while self._snapshot_ends and self._snapshot_ends[0] <= self._received:
            self._snapshot_ends.popleft()
        self._flush()

    def _pipe_has_room(self) -> bool:
        has_room = len(self._snapshot_ends) < self._max_snapshots and not self._waiting
        return self.peer.local or (has_room and self._written - self._received < self._window)

    def _flush(self) -> None:
        """Write what is waiting, and then events, for as long as the guest's window allows."""
        waiting = self._waiting
        while self.peer.local or self._written - self._received < self._window:
            if not (message := waiting.popleft() if waiting else self._events.next_message()):
                return
            self.send_now(message)

    def _warn_too_large(self, size: int) -> None:
        if not self._warned:
            self._warned = True
            name = self._rules.name
            log.info("%s: a snapshot of %d bytes is too large for UDP, and takes TCP", name, size)
