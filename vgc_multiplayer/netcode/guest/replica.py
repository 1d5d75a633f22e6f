"""A player's copy of a room: the latest snapshot, and their own inputs since.

It knows neither protocol, and outlasts any one connection.
"""

import logging
import math
from collections import deque
from dataclasses import dataclass
from typing import Generic, NamedTuple

from ...messages import Message
from ..figures import Pinger
from ..protocol import (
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
_MAX_NUDGE = 4  # Ticks by which a predicted world's clock may be off, and be eased back.


class Heading(NamedTuple):
    """What a snapshot says besides the state."""

    tick: int = -1
    applied: int = 0
    match: int = -1
    phase: int = Phase.WAITING
    detail: int = 0
    flags: int = 0

    @property
    def in_match(self) -> bool:
        return self.phase in (Phase.COUNTDOWN, Phase.PLAYING)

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
    def __init__(self, rules: Rules[S, I]) -> None:
        self.rules = rules
        self.local = False
        """The room is in this process."""
        self.error: Exception | None = None
        """What the rules last raised on a snapshot."""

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
        self.heading = Heading()
        self.number = 0
        """Of the latest input."""
        self.unconfirmed: deque[OwnInput[I]] = deque(maxlen=MAX_UNCONFIRMED)
        self.predictor = Predictor(rules, 0)
        self.interpolator: Interpolator[S] = Interpolator(0.0, rules.leap)

        self.pinger = Pinger()
        self.snapshots = self.confirmed = 0
        self.latencies: deque[float] = deque(maxlen=_LATENCIES)
        self._acted_at = 0.0
        self._drawn = (0.0, -math.inf)  # The tick that the last view showed, and when.

    def sit(self, player: int, ticks_per_snapshot: int, *, same_room: bool = False) -> None:
        """Start afresh, on being seated or moved. After a rejoin the old picture stays up."""
        self.player = player
        self.names, self.away, self.ready = {}, set(), set()
        if same_room:
            self.heading = self.heading._replace(tick=-1, flags=self.heading.flags | PAUSED)
            return
        if self.heading.in_match:
            self.commands.drop_unsent()
        self.state, self.heading = None, Heading()
        self.predictor = Predictor(self.rules, player)
        self.interpolator = Interpolator(ticks_per_snapshot / self.rules.tick_rate, self.rules.leap)
        self.events.release()

    def act(self, intent: I, now: float) -> OwnInput[I]:
        """Number an input, and predict the next tick with it."""
        data = intent.encode()
        intent = decode_strictly(self.rules.input, data)  # Rounded as the host will see it.
        tick, drawn_at = self._drawn
        tick = tick if now - drawn_at < _ON_SCREEN else self.heading.tick
        self.number, self._acted_at = (self.number + 1) & 0xFFFF, now
        own = OwnInput(self.number, intent, data, round(tick * MOMENTS_A_TICK) & 0xFFFF)
        self.unconfirmed.append(own)
        if self.heading.playing:
            self.predictor.apply(intent)
        return own

    def view(self, intent: I, fraction: float, now: float, *, linked: bool) -> S | None:
        if self.state is None:
            return None
        view, host_time = self.interpolator.sample(now)
        self._drawn = host_time * self.rules.tick_rate, now
        if self.heading.phase != Phase.PLAYING:
            return view
        fraction = fraction if linked and self.heading.playing else 0.0
        return self.predictor.show_in(view, intent, fraction, now, self.names)

    def take_events(self, now: float, *, ended: bool) -> list[Message]:
        tick: float = math.inf if ended else self.heading.tick
        if self.state is not None and not (ended or self.rules.predict_world):
            tick = min(tick, round(self.interpolator.reached(now) * self.rules.tick_rate))
        return self.events.take(tick)

    def on_snapshot(self, heading: Heading, data: bytes, now: float) -> bool:
        """Take the authority's state. False if it is refused, in which case nothing changes."""
        last, rules = self.heading, self.rules
        stale = heading.tick <= last.tick or ahead(heading.applied, self.number) > 0
        if stale or heading.phase > max(Phase):
            return False
        state = decode_strictly(rules.state, data)
        pending = [own for own in self.unconfirmed if ahead(heading.applied, own.number) < 0]
        smooth = heading.match == last.match and heading.playing and last.playing
        inputs = [own.intent for own in pending] if heading.playing else []
        lead = self._lead(heading, len(inputs), smooth=smooth)
        try:
            scratch = rules.state.decode(data)  # Faster than copying.
            self.predictor.reconcile(scratch, inputs, lead, now, smooth=smooth)
        except Exception as error:  # A state can be well formed, and still not one they expect.
            if not (self.error or self.local):
                log.warning("refused a snapshot, on which %s's rules raised %r", rules.name, error)
            self.error = error
            return False

        while len(self.unconfirmed) > len(pending):
            if (sent_at := self.unconfirmed.popleft().sent_at) is not None:
                self.latencies.append(now - sent_at)
            self.confirmed += 1
        if last.in_match and not (heading.in_match and heading.match == last.match):
            self.commands.drop_unsent()
        if heading.match != last.match or last.tick < 0:
            self.interpolator.forget()
        resting = bool(heading.flags & RESTING)
        self.interpolator.add(heading.tick / rules.tick_rate, state, now, resting=resting)
        self.wants_ready &= heading.phase in (Phase.WAITING, Phase.OPPONENT_LEFT)
        self.state, self.heading = state, heading
        self.snapshots += 1
        return True

    def on_notice(self, notice: object) -> bool:
        """Take news of the room's players. False if it is refused."""
        if isinstance(notice, Chat):
            speaker = "" if notice.player == NOBODY else self.names.get(notice.player, "?")
            self.chat.append((speaker, clean(notice.text[:MAX_TEXT])))
            return True
        if not isinstance(notice, Joined | Left | Presence) or notice.player >= self.rules.players:
            return False
        if isinstance(notice, Presence) and notice.player == self.player and not notice.ready:
            # A match has used it up, even if no snapshot of that match should reach us.
            self.wants_ready &= self.player not in self.ready
        self.away.discard(notice.player)
        self.ready.discard(notice.player)
        if isinstance(notice, Joined):
            self.names[notice.player] = clean(notice.name[:MAX_TEXT])
        elif isinstance(notice, Left):
            self.names.pop(notice.player, None)
        else:
            self.away.update([notice.player] * notice.away)
            self.ready.update([notice.player] * notice.ready)
        return True

    def _lead(self, heading: Heading, inputs: int, *, smooth: bool) -> int:
        """How many ticks after a snapshot the authority should apply our latest input."""
        rate, trip = self.rules.tick_rate, self.pinger.typical
        if not (self.rules.predict_world and heading.playing):
            return 0
        if self.local or trip is None or self.heading.tick < 0:
            return inputs
        wanted = (self._acted_at - self.interpolator.lags.typical + trip) * rate + 1 - heading.tick
        # Keep to the tick that is on the screen if we can, so that jitter does not shake the world.
        lead = self.heading.tick + self.predictor.lead - heading.tick
        if not smooth or abs(wanted - lead) > _MAX_NUDGE:
            return max(0, round(wanted))
        return max(0, lead + (wanted > lead + 1) - (wanted < lead - 1))
