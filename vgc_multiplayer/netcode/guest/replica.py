"""A player's copy of a room: the latest snapshot, and their own inputs since.

It outlasts any one connection.
"""

import copy
import logging
import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, NamedTuple

from ...messages import Message, sizeof
from ..figures import RoundTrips
from ..player_values import decode_from_player
from ..protocol import (
    BETWEEN_MATCHES,
    IN_MATCH,
    MATCH_ENDED,
    MAX_TEXT,
    MOMENTS_A_TICK,
    NOBODY,
    PAUSED,
    RESTING,
    Chat,
    Joined,
    Left,
    Phase,
    Presence,
    ahead,
    ahead32,
    clean,
)
from ..protocol.commands import CommandOutbox
from ..protocol.events import EventInbox
from ..rules import I, Rules, S
from ..states import decode_strictly
from .interpolation import Interpolator
from .prediction import Predictor

log = logging.getLogger("vgc_multiplayer.netcode")

MAX_UNCONFIRMED = 256
MAX_CHAT_LINES = 50

_LATENCIES = 4096
_ON_SCREEN = 0.25  # Seconds for which the last view counts as what the player is looking at.
_MAX_NUDGE = 4  # Ticks of error in a predicted world's lead, beyond which it jumps.


class SnapshotHeader(NamedTuple):
    """What a snapshot says besides the state."""

    tick: int = -1
    """-1 before the first snapshot. It goes on rising when the 32 bits on the wire wrap."""
    applied: int = 0
    match: int = -1
    phase: int = Phase.WAITING
    detail: int = 0
    flags: int = 0

    @property
    def in_match(self) -> bool:
        return self.phase in IN_MATCH

    @property
    def paused(self) -> bool:
        return bool(self.flags & PAUSED)

    @property
    def playing(self) -> bool:
        return self.phase == Phase.PLAYING and not self.paused


@dataclass(slots=True)
class OwnInput(Generic[I]):
    number: int
    intent: I
    data: bytes
    moment: int
    """What was on the screen, in sixteenths of a tick."""
    sent_at: float | None = None


class Replica(Generic[S, I]):
    """Turns snapshots and the player's own inputs into a state to draw.

    Args:
        on_error: Given each exception that the rules raise while predicting. By default it is
            logged, since a state can be well formed and still not one that the rules expect.
        local: The room is in this process.
    """

    def __init__(
        self,
        rules: Rules[S, I],
        *,
        on_error: Callable[[Exception], None] | None = None,
        local: bool = False,
    ) -> None:
        self.rules, self.local = rules, local
        self._on_error, self._has_warned = on_error or self._warn_once, False

        self.player: int | None = None
        self.token = b""
        self.grace = 0.0
        self.wants_ready = False
        self.names: dict[int, str] = {}
        self.away: set[int] = set()
        self.ready: set[int] = set()
        self.chat: deque[tuple[str, str]] = deque(maxlen=MAX_CHAT_LINES)
        self.commands = CommandOutbox(rules.commands)
        self.events = EventInbox(rules.events)

        self.state: S | None = None
        """The state in the latest snapshot."""
        self.header = SnapshotHeader()
        self.input_number = 0
        """The number of the latest input."""
        self.unconfirmed: deque[OwnInput[I]] = deque(maxlen=MAX_UNCONFIRMED)
        self.predictor = Predictor(rules, 0)
        self.interpolator: Interpolator[S] = Interpolator(0.0, rules.leap)

        self.round_trips = RoundTrips()
        self.snapshots = self.confirmed = 0
        """How many snapshots have been accepted, and how many inputs they have confirmed."""
        self.latencies: deque[float] = deque(maxlen=_LATENCIES)
        self._input_at = 0.0
        self._drawn = (0.0, -math.inf)  # The tick that the last view showed, and when.

    def take_seat(self, player: int, ticks_per_snapshot: int, *, same_room: bool = False) -> None:
        """Start afresh, on being seated or moved. After a rejoin the old picture stays up."""
        self.player = player
        self.names, self.away, self.ready = {}, set(), set()
        if same_room:
            self.header = self.header._replace(tick=-1, flags=self.header.flags | PAUSED)
            return
        if self.header.in_match:
            self.commands.drop_unsent()
        self.state, self.header = None, SnapshotHeader()
        self.predictor = Predictor(self.rules, player)
        self.interpolator = Interpolator(ticks_per_snapshot / self.rules.tick_rate, self.rules.leap)
        self.events.release()

    def add_input(self, intent: I, now: float) -> OwnInput[I]:
        """Number an input, and predict the next tick with it."""
        data = intent.encode().ljust(sizeof(self.rules.input), b"\0")  # A Measure may cut it short.
        intent = decode_from_player(self.rules.input, data)  # Rounded as the host will see it.
        tick, drawn_at = self._drawn
        tick = tick if now - drawn_at < _ON_SCREEN else self.header.tick
        self.input_number, self._input_at = (self.input_number + 1) & 0xFFFF, now
        own = OwnInput(self.input_number, intent, data, round(tick * MOMENTS_A_TICK) & 0xFFFF)
        self.unconfirmed.append(own)
        if self.header.playing:
            try:
                self.predictor.apply(intent)
            except Exception as error:
                self._on_error(error)
        return own

    def add_command(self, command: Message) -> None:
        """Queue a command for the match that the player is seeing, unless that has ended."""
        self.commands.add(command, void=self.header.phase in MATCH_ENDED)

    def unwrap(self, tick: int) -> int:
        """Return the full tick for which these 32 bits stand."""
        last = self.header.tick
        return tick if last < 0 else last + ahead32(tick, last)

    def view(self, intent: I, fraction: float, now: float, *, linked: bool) -> S | None:
        """Return the state to draw, with ``intent`` held for this fraction of the next tick."""
        if self.state is None:
            return None
        try:
            return self._make_view(intent, fraction, now, linked=linked)
        except Exception as error:
            self._on_error(error)
            return copy.deepcopy(self.state)

    def take_events(self, now: float, *, ended: bool) -> list[Message]:
        """Return the events that the view has reached, or all if the session has ended."""
        if ended:
            self.events.release()
        if ended or (tick := self.header.tick) < 0:
            return self.events.take(None)
        if not self.rules.predict_world:
            tick = min(tick, round(self.interpolator.reached(now) * self.rules.tick_rate))
        return self.events.take(tick)

    def on_snapshot(self, header: SnapshotHeader, data: bytes, now: float) -> bool:
        """Take the authority's state. False if it is refused, in which case nothing changes."""
        last, rules = self.header, self.rules
        stale = header.tick <= last.tick or ahead(header.applied, self.input_number) > 0
        if stale or header.phase > max(Phase):
            return False
        state = decode_strictly(rules.state, data)
        pending = [own for own in self.unconfirmed if ahead(header.applied, own.number) < 0]
        smooth = header.match == last.match and header.playing and last.playing
        inputs = [own.intent for own in pending] if header.playing else []
        lead = self._lead(header, len(inputs), smooth=smooth)
        try:
            scratch = rules.state.decode(data)  # Faster than copying.
            self.predictor.reconcile(scratch, inputs, lead, now, smooth=smooth)
        except Exception as error:
            self._on_error(error)
            return False

        while len(self.unconfirmed) > len(pending):
            if (sent_at := self.unconfirmed.popleft().sent_at) is not None:
                self.latencies.append(now - sent_at)
            self.confirmed += 1
        if last.in_match and not (header.in_match and header.match == last.match):
            self.commands.drop_unsent()
        if header.match != last.match or last.tick < 0:
            self.interpolator.forget()
        resting = bool(header.flags & RESTING)
        self.interpolator.add(header.tick / rules.tick_rate, state, now, resting=resting)
        self.wants_ready &= header.phase in BETWEEN_MATCHES
        self.state, self.header = state, header
        self.snapshots += 1
        return True

    def on_notice(self, notice: object) -> bool:
        """Take a line of chat, or a change among the players. False if it is refused."""
        if isinstance(notice, Chat):
            speaker = "" if notice.player == NOBODY else self.names.get(notice.player, "?")
            self.chat.append((speaker, clean(notice.text[:MAX_TEXT])))
            return True
        if not isinstance(notice, Joined | Left | Presence) or notice.player >= self.rules.players:
            return False
        if isinstance(notice, Presence) and notice.player == self.player and not notice.ready:
            # Our readiness started a match, even if no snapshot of that match should reach us.
            self.wants_ready &= self.player not in self.ready
        self.away.discard(notice.player)
        self.ready.discard(notice.player)
        if isinstance(notice, Joined):
            self.names[notice.player] = clean(notice.name[:MAX_TEXT])
        elif isinstance(notice, Left):
            self.names.pop(notice.player, None)
        else:
            if notice.away:
                self.away.add(notice.player)
            if notice.ready:
                self.ready.add(notice.player)
        return True

    def _make_view(self, intent: I, fraction: float, now: float, *, linked: bool) -> S:
        view, host_time = self.interpolator.sample(now)
        self._drawn = host_time * self.rules.tick_rate, now
        if self.header.phase != Phase.PLAYING:
            return view
        fraction = fraction if linked and self.header.playing else 0.0
        return self.predictor.show_in(view, intent, fraction, now, self.names)

    def _warn_once(self, error: Exception) -> None:
        if not self._has_warned:
            self._has_warned = True
            log.warning("cannot predict: %s's rules raised %r", self.rules.name, error)

    def _lead(self, header: SnapshotHeader, inputs: int, *, smooth: bool) -> int:
        """How many ticks after a snapshot the authority should apply our latest input."""
        rate, trip = self.rules.tick_rate, self.round_trips.typical
        if not (self.rules.predict_world and header.playing):
            return 0
        if self.local or trip is None or self.header.tick < 0:
            return inputs
        wanted = (self._input_at - self.interpolator.lags.typical + trip) * rate + 1 - header.tick
        # Keep to the tick that is on the screen if we can, so that jitter does not shake the world.
        lead = self.header.tick + self.predictor.lead - header.tick
        if not smooth or abs(wanted - lead) > _MAX_NUDGE:
            return max(0, round(wanted))
        return max(0, lead + (wanted > lead + 1) - (wanted < lead - 1))
