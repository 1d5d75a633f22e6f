"""Replication in protocol 2: deltas, in pieces, no faster than the guest takes them."""

import logging
from collections import deque
from dataclasses import dataclass
from math import ceil, floor, inf
from typing import NamedTuple

from ...messages.layout import layout_of
from ...wire.frames import HEADER_SIZE
from .. import protocol
from ..protocol import (
    CONTROLS,
    ECHOED,
    HEARTBEAT,
    HISTORY,
    STAMPS_A_SECOND,
    UPDATE,
    Can,
    Kind,
    Presence,
    Seated,
    Send,
)
from ..protocol.delta import deflate, make_delta, replace_operation
from ..protocol.pieces import split
from .feed import Feed, Frame, LaneOffer
from .seat import Seat

log = logging.getLogger("vgc_multiplayer.server")

LANE_MESSAGE = 1160
"""The largest message in a datagram. It leaves room for the token, and for sealing it."""
MAX_LANE_PIECES = 16
"""Losing any piece loses the snapshot, so one that needs more takes the pipe."""

_LANE_WINDOW, _LANE_SNAPSHOTS = 96 * 1024, HISTORY - 8  # The most that may be unconfirmed.
_LONG_UPDATE = UPDATE.size + 256  # A shorter one is not worth deflating, and is never in pieces.
_SMALL_STATE = 48
"""Bytes. On the lane such a state goes whole: a delta would save less than a datagram's headers
take, and cost more than the rest of the room's turn."""
_KEEPING_UP = 0.5  # Seconds. A guest whose confirmations are older has its snapshots counted.
_REST_AFTER = 0.5
_REST_NOTICES = 3  # Snapshots that announce a rest before the silence, in case some are lost.
_MAX_WAITING = 4096
_CONTROLS, _UPDATE = int(Kind.CONTROLS), int(Kind.UPDATE)
_RUNS_AT = CONTROLS.size
_read_controls, _pack_update = CONTROLS.unpack_from, UPDATE.pack


class Terms(NamedTuple):
    """What a guest can take."""

    capabilities: int
    largest: int
    window: int
    local: bool = False
    """It is in this process, so there is nothing to save by holding anything back."""


_Sent = tuple[int, bytes, int]
"""A snapshot's tick, its state, and the bytes that it took on the lane if it was long."""
_NOTHING: _Sent = -1, b"", 0


def _flagged(update: bytes, flag: int) -> bytes:
    at = UPDATE.size - 1
    return update[:at] + bytes([update[at] | flag]) + update[at + 1 :]


@dataclass(slots=True)
class _Lull:
    """A time in which the state has not changed, nor ``news``: all else that a guest is told."""

    news: object
    tick: int
    since: float
    resting: bool = False
    notices: int = 0


class DeltaFeed(Feed):
    __slots__ = (
        "_base", "_clock_offset", "_epoch", "_has_bases", "_has_events", "_keeping_up",
        "_keeps_history", "_lane_bytes", "_layout", "_lull", "_received", "_seen", "_serial",
        "_shown_at", "_snapshot_ends", "_state", "_stuck", "_terms", "_unconfirmed", "_waiting",
        "_warned", "_whole", "_window", "_written",
    )  # fmt: skip

    def __init__(self, seat: Seat, send: Send, offer: LaneOffer, terms: Terms) -> None:
        self._keeps_history = bool(terms.capabilities & Can.KEEP_HISTORY)
        super().__init__(seat, send, offer if self._keeps_history else LaneOffer())
        self._terms, self._layout = terms, (layout := layout_of(seat.rules.state))
        small = layout.size <= _SMALL_STATE and not layout.tail
        self._whole = replace_operation(layout.size) if small else b""
        self._keeping_up = ceil(_KEEPING_UP * seat.rules.tick_rate)
        self._epoch = self._serial = 0
        self._has_events, self._warned = bool(seat.rules.events), False

        self._waiting: deque[bytes] = deque()
        self._written = self._received = 0  # Bytes on the pipe, with their frames' headers.
        self._snapshot_ends: deque[int] = deque()  # Where each unreceived one ends, in that count.
        self._stuck: tuple[int, float] | None = None
        self._clock_offset: float | None = None  # From a stamp that is yet to be echoed.

        self._base = _NOTHING
        self._unconfirmed: deque[_Sent] = deque()
        self._lane_bytes = 0
        self._lull: _Lull | None = None
        self._has_bases = False  # Those four may hold something.

    @property
    def resting(self) -> bool:
        return self._lull is not None and self._lull.resting

    def send(self, message: bytes) -> None:
        self._waiting.append(message)
        self._pump()

    def send_now(self, message: bytes) -> None:
        self._written += HEADER_SIZE + len(message)
        self._write(message)

    def announce(self, seat: Seat) -> None:
        self.send(Presence(seat.player, seat.feed is None, seat.ready).encode())

    def welcome(self, *, resumed: bool) -> None:
        seat, terms = self._seat, self._terms
        self._epoch = (self._epoch + 1) & 0xFF
        self._forget_bases()
        self._seen: int | None = None  # The last tick that the guest confirmed.
        self._window = self._most_unconfirmed()
        self._state: bytes | None = None
        self._shown_at = -inf
        self._waiting.clear()
        seated = Seated(
            protocol.NEWEST,
            terms.capabilities,
            seat.player,
            seat.room.ticks_per_snapshot,
            self._epoch,
            resumed,
            seat.commands.done,
            terms.window,
            ceil(10 * seat.rules.grace),
            seat.token,
            *self._offer,
        )
        self.send_now(seated.encode())

    def receive(self, data: bytes, now: float, lane: Send | None) -> bool:
        if len(data) < _RUNS_AT or data[0] != _CONTROLS:
            return False
        _, epoch, flags, newest, seen, event, received, stamp = _read_controls(data)
        if not self._seat.inputs.accept_runs(data, _RUNS_AT, newest):
            return False
        self.lane = lane if self._keeps_history else None
        self._clock_offset = stamp - now * STAMPS_A_SECOND + 0.001  # Lest it be rounded down.
        if epoch == self._epoch:
            if flags & protocol.LOST_STATE:
                self._base, self._state, self._seen = _NOTHING, None, None
            elif flags & protocol.HAS_SEEN:
                self._seen = seen
        if self._written > self._received:
            self._confirm_pipe(received, event)
        return True

    def show(self, frame: Frame, flags: int, now: float) -> None:
        lane, state, seen = self.lane, frame.state, self._seen
        if self._has_events:
            self._pump()
        if seen is not None:
            if (
                lane
                and self._whole
                and (frame.tick - seen) & 0xFFFF < self._keeping_up
                and state != self._state
            ):
                self._state = state  # A small game in play, for which nothing need be kept.
                if self._has_bases:
                    self._forget_bases()
                lane(self._make_update(frame, flags, now))
                return
            self._confirm(seen)
        self._has_bases = True
        if state != self._state:
            self._state, self._lull = state, None
        elif self._follow_lull(frame, flags, now):
            flags |= protocol.RESTING
        in_doubt = self._lull or self._lane_bytes or len(self._unconfirmed) >= _LANE_SNAPSHOTS
        if (in_doubt or not lane) and not self._take_turn(now):
            return
        update, self._shown_at = self._make_update(frame, flags, now), now
        if lane and len(update) < _LONG_UPDATE:  # The usual case.
            self._unconfirmed.append((frame.tick, state, 0))
            lane(update)
        else:
            self._send_update(frame, update)

    def is_stalled(self, now: float) -> bool:
        if self._received == self._written:
            self._stuck = None
        elif self._stuck is None or self._stuck[0] != self._received:
            self._stuck = self._received, now
        elif now - self._stuck[1] > protocol.TIMEOUT:
            return True
        return len(self._waiting) > _MAX_WAITING

    def _follow_lull(self, frame: Frame, flags: int, now: float) -> bool:
        """True in a rest: the lull has lasted, and the guest has a snapshot from within it."""
        seat, lull = self._seat, self._lull
        news = frame.status, flags, seat.commands.done, seat.events.newest
        if not lull or news != lull.news or seat.inputs.stirred:
            self._lull = lull = _Lull(news, frame.tick, now)
            seat.inputs.stirred = False
        elif not (lull.resting or self._terms.local) and now - lull.since >= _REST_AFTER:
            lull.resting = self._base[0] >= lull.tick
        return lull.resting

    def _take_turn(self, now: float) -> bool:
        """Count an update as about to go, unless the pipe is full or it can await a heartbeat."""
        unconfirmed, lull = self._unconfirmed, self._lull
        if not (self.lane or self._pipe_has_room()):
            return False
        crowded = len(unconfirmed) >= _LANE_SNAPSHOTS or self._lane_bytes >= _LANE_WINDOW
        quiet = (self.lane and crowded) or (lull and lull.notices >= _REST_NOTICES)
        if quiet and now < self._shown_at + HEARTBEAT:
            return False
        if lull:
            lull.notices += lull.resting
        if len(unconfirmed) >= HISTORY - 1:  # The guest may have forgotten the base by now.
            self._base = _NOTHING
            self._lane_bytes -= unconfirmed.popleft()[2]
        return True

    def _make_update(self, frame: Frame, flags: int, now: float) -> bytes:
        if self.lane and self._whole:
            age, delta = 0, self._whole + frame.state
        else:
            age, delta = self._make_delta(frame)
        if self._clock_offset is None:
            echo = 0
        else:  # The stamp, plus the time for which we held it.
            echo = floor(now * STAMPS_A_SECOND + self._clock_offset) & 0xFFFF
            flags, self._clock_offset = flags | ECHOED, None
        match, phase, detail = frame.status
        return _pack_update(
            _UPDATE, self._epoch, frame.tick, age, self._seat.inputs.applied,
            self._seat.commands.done, echo, match, phase, detail, flags,
        ) + delta  # fmt: skip

    def _make_delta(self, frame: Frame) -> tuple[int, bytes]:
        """The base's age in ticks, or 0 if there is none, and the changes from it."""
        base_tick, base, _ = self._base
        if not (base and 0 < (age := frame.tick - base_tick) <= 0xFFFF):
            age, base = 0, b""
        if base not in frame.deltas:
            frame.deltas[base] = make_delta(self._layout, base, frame.state)
        return age, frame.deltas[base]

    def _send_update(self, frame: Frame, update: bytes) -> None:
        """Deflate it if that helps, and send it in as many pieces as its channel needs."""
        terms, lane, delta = self._terms, self.lane, update[UPDATE.size :]
        may_deflate = len(update) >= _LONG_UPDATE and terms.capabilities & Can.INFLATE
        if may_deflate and len(packed := deflate(delta)) < len(delta):
            update = _flagged(update[: UPDATE.size] + packed, protocol.DEFLATED)
        largest = min(terms.largest, LANE_MESSAGE)
        if lane and len(update) > MAX_LANE_PIECES * (largest - protocol.PIECE.size):
            lane, update = None, _flagged(update, protocol.TOO_LARGE)
            self._warn_too_large(len(update) - UPDATE.size)
            if not self._pipe_has_room():
                return
        pieces = split(update, largest if lane else terms.largest, self._serial)
        self._serial += len(pieces) > 1
        self._remember((frame.tick, frame.state, len(update) if lane else 0))
        if lane:
            for piece in pieces:
                lane(piece)
        else:
            self._snapshot_ends.append(self._written + sum(HEADER_SIZE + len(p) for p in pieces))
            self._waiting += pieces
            self._pump()

    def _forget_bases(self) -> None:
        self._base, self._has_bases, self._lane_bytes, self._lull = _NOTHING, False, 0, None
        self._unconfirmed.clear()

    def _remember(self, sent: _Sent) -> None:
        if self._keeps_history:
            self._unconfirmed.append(sent)
            self._lane_bytes += sent[2]
        else:  # The pipe loses nothing, so the last one sent will be there.
            self._base = sent

    def _confirm(self, seen: int) -> None:
        unconfirmed = self._unconfirmed
        while unconfirmed and (since := (seen - unconfirmed[0][0]) & 0xFFFF) < 0x8000:
            sent = unconfirmed.popleft()
            self._lane_bytes -= sent[2]
            self._base = _NOTHING if since else sent

    def _confirm_pipe(self, received: int, event: int) -> None:
        self._seat.events.confirm(event)
        if (more := (received - self._received) % 2**32) <= self._written - self._received:
            self._received += more
        while self._snapshot_ends and self._snapshot_ends[0] <= self._received:
            self._snapshot_ends.popleft()
        self._pump()

    def _pipe_has_room(self) -> bool:
        room = len(self._snapshot_ends) < self._window and not self._waiting
        return self._terms.local or (room and self._written - self._received < self._terms.window)

    def _pump(self) -> None:
        """Write what is waiting, and then events, for as long as the guest's window allows."""
        terms, waiting = self._terms, self._waiting
        while terms.local or self._written - self._received < terms.window:
            if not (message := waiting.popleft() if waiting else self._seat.events.next_message()):
                return
            self.send_now(message)

    def _warn_too_large(self, size: int) -> None:
        if not self._warned:
            self._warned = True
            name = self._seat.rules.name
            log.info("%s: a snapshot of %d bytes is too large for UDP, and takes TCP", name, size)
