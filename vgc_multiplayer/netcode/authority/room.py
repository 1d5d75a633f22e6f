"""One game's true state, its players, and the phases of its matches."""

import functools
import math
import random
import secrets
from collections.abc import Callable
from typing import Any, Concatenate, Generic, ParamSpec

from ..protocol import NOBODY, OTHERS_VOTED, PAUSED, VOTED, Phase
from ..protocol.commands import pack_one_off
from ..rules import DRAW, Events, I, Rules, S, To
from ..states import encode_strictly, fault_in
from .feed import Frame
from .rewind import Rewinder
from .roster import Roster
from .running import RunningRoom
from .seat import Seat

P = ParamSpec("P")

MAX_SNAPSHOT_RATE = 40
"""The usual limit, per second. A game that ticks 60 times gets a snapshot every other tick."""

COUNTDOWN = 3.0
COMMAND_RATE = 60
"""How many of one player's commands are run in a second."""

# An enum's members are slow to look up, and these are needed on every tick.
_COUNTDOWN, _PLAYING, _OVER = Phase.COUNTDOWN, Phase.PLAYING, Phase.OVER
_BETWEEN_MATCHES = (Phase.WAITING, Phase.OPPONENT_LEFT)
_ENDED = (Phase.OVER, Phase.OPPONENT_LEFT)


def _stand_still(state: object, player: int, intent: object) -> None:
    """In place of ``move`` outside play, when inputs are only confirmed."""


def _runs_rules(
    method: Callable[Concatenate["Room[Any, Any]", P], None],
) -> Callable[Concatenate["Room[Any, Any]", P], None]:
    """Hand any exception to the room's ``on_error``, so that it never reaches the network code."""

    @functools.wraps(method)
    def guarded(room: "Room[Any, Any]", /, *args: P.args, **kwargs: P.kwargs) -> None:
        running = room.running
        running.room = room
        running.turn += 1
        try:
            method(room, *args, **kwargs)
        except BaseException as error:
            running.in_rules = False
            room.on_error(room, error)

    return guarded


class Room(Generic[S, I]):
    """Making one runs ``rules.start``, whose exception propagates.

    Args:
        seed: Fixes the matches' seeds, for tests.
        on_error: Called with each later exception from the rules.
        running: Where the room notes that its rules are running, for a watchdog.
    """

    __slots__ = (
        "_first_tick", "_inputs_a_tick", "_leavers_chat_due", "_match", "_random_bits", "_rewinder",
        "_seated", "_starts_at", "_winner", "chat_due", "last_match", "on_error", "paused", "phase",
        "roster", "rules", "running", "seats", "state", "tick", "ticks_per_snapshot",
    )  # fmt: skip

    def __init__(
        self,
        rules: Rules[S, I],
        seed: int | None,
        on_error: Callable[[Any, BaseException], None],
        *,
        max_snapshot_rate: float = MAX_SNAPSHOT_RATE,
        tick: int = 0,
        running: RunningRoom | None = None,
    ) -> None:
        self.rules, self.on_error = rules, on_error
        self.seats: dict[int, Seat] = {}
        self._seated: tuple[Seat, ...] = ()  # The same, which a tick goes through more quickly.
        self.tick = tick
        self.phase = Phase.WAITING
        self.paused = False
        """A game without ``join`` is waiting for a player who is away."""
        self.last_match = False
        """No further match may start, as the server is draining."""
        self.ticks_per_snapshot = math.ceil(rules.tick_rate / max_snapshot_rate)
        self.roster = Roster(self)
        self.chat_due = 0.0
        self._leavers_chat_due = 0
        self._first_tick = tick  # Rooms send on different ticks, to spread a server's load.
        self._random_bits = secrets.randbits if seed is None else random.Random(seed).getrandbits
        self._rewinder = Rewinder(rules)
        self._inputs_a_tick = max(2, self.ticks_per_snapshot + 1)
        self._match = 0
        self._starts_at = 0
        self._winner = NOBODY
        self.running = running or RunningRoom()
        self.running.room = self
        self.running.turn += 1
        self.state = self._new_state()

    @property
    def full(self) -> bool:
        return len(self.seats) >= self.rules.players

    @property
    def between_matches(self) -> bool:
        return self.phase in _BETWEEN_MATCHES

    @property
    def is_open(self) -> bool:
        """Whether another player could be seated now."""
        return not self.full and (self.between_matches or self.rules.join is not None)

    @_runs_rules
    def add(self, seat: Seat, *, resumed: bool = False) -> None:
        """Seat a player. ``resumed`` means that they come from another room."""
        seat.room = self
        seat.player = player = min(set(range(self.rules.players)) - set(self.seats))
        seat.name, seat.voted = seat.name or f"player {player + 1}", False
        self._set_seats([*self._seated, seat])
        self._brief(seat, resumed=resumed)
        seat.chat_due = max(seat.chat_due, self._chat_debt())  # This may be one of them again.
        self.roster.changed(player)
        self._update_pause()
        if self.rules.join:
            self.running.call(self.rules.join, self.state, player)
            if self.phase is Phase.WAITING and not self.rules.min_players:
                self.phase = Phase.PLAYING
        self._start_if_due()

    @_runs_rules
    def remove(self, seat: Seat) -> None:
        self._set_seats([other for other in self._seated if other is not seat])
        self._rewinder.forget(seat.player)
        self._leavers_chat_due = max(self._leavers_chat_due, seat.chat_due)
        self.roster.forget(seat)
        self.roster.changed(seat.player)
        self._update_pause()
        if self.rules.join:
            self.running.call(self.rules.leave, self.state, seat.player)
        elif self.phase is not Phase.WAITING:
            self.phase = Phase.OPPONENT_LEFT
            for other in self.seats.values():  # Now, since a server may move them to another room.
                other.commands.void()
        self._start_if_due()

    def resume(self, seat: Seat) -> None:
        """Bring a player who has rejoined up to date."""
        self._brief(seat, resumed=True)
        self.announce(seat)

    @_runs_rules
    def announce(self, seat: Seat) -> None:
        """Act on a player's going away, coming back or becoming ready."""
        self.roster.changed(seat.player)
        self._update_pause()
        self._start_if_due()

    def set_ready(self, seat: Seat) -> None:
        if self.rules.min_players and self.between_matches and not seat.ready:
            seat.ready = True
            self.announce(seat)

    @_runs_rules
    def vote(self, seat: Seat) -> None:
        seat.voted = self.phase is Phase.OVER
        self._start_if_due()

    def broadcast(self, message: bytes) -> None:
        for seat in self.seats.values():
            seat.send(message)

    @_runs_rules
    def advance(self, now: float, ticks: int = 1) -> None:
        """Run so many ticks, and send the last snapshot that falls due."""
        rules, state, seats, most = self.rules, self.state, self._seated, self._inputs_a_tick
        step, find_winner, command = rules.step, rules.winner, rules.command
        play = self._move_and_act if rules.act else rules.move
        each, running = self.ticks_per_snapshot, self.running
        while ticks:
            running.in_rules = True
            self.tick, ticks = self.tick + 1, ticks - 1
            playing = self.phase is _PLAYING and not self.paused
            move = play if playing else _stand_still
            for seat in seats:
                seat.inputs.apply(move, state, seat.player, most, ticks)
                if command and seat.commands.waiting:
                    self._run_commands(seat, playing=playing)
            if playing:
                if (events := step(state)) and rules.events:
                    self._emit(events)
                if (winner := find_winner(state)) is not None:
                    self.phase, self._winner = _OVER, NOBODY if winner == DRAW else winner
            elif self.phase is _COUNTDOWN:
                self._starts_at += self.paused
                if self.tick >= self._starts_at:
                    self.phase = _PLAYING
            running.in_rules = False
            if ticks < each and (self.tick - self._first_tick) % each == 0:
                if self.roster.waiting:
                    self.roster.send_due()
                self._send_snapshots(now)

    def skip(self, ticks: int) -> None:
        """Count the ticks that a stall cost, since guests take tick numbers for the time."""
        self.tick += ticks
        if self.paused:
            self._starts_at += ticks
            for seat in self._seated:
                seat.pauses.excuse(ticks)

    def _set_seats(self, seats: list[Seat]) -> None:
        self._seated = tuple(sorted(seats, key=lambda seat: seat.player))
        self.seats = {seat.player: seat for seat in self._seated}

    def _move_and_act(self, state: S, player: int, intent: I) -> None:
        assert self.rules.act
        self.rules.move(state, player, intent)
        seen = self._rewinder.seen(state, self.tick, player, self.seats[player].inputs.moment)
        self._emit(self.rules.act(state, player, intent, seen))

    def _run_commands(self, seat: Seat, *, playing: bool) -> None:
        """Commands wait for play to start or go on, and are void once their match has ended."""
        if self.phase in _ENDED:
            seat.commands.void()
        elif playing and self.rules.command:
            earned, rate = self.tick * COMMAND_RATE, self.rules.tick_rate
            for command in seat.commands.take(earned // rate - (earned - COMMAND_RATE) // rate):
                self._emit(self.rules.command(self.state, seat.player, command))

    def _emit(self, events: Events) -> None:
        if events is None:
            return
        if isinstance(events, To) or not isinstance(events, list | tuple):
            raise TypeError(f"return a list of events or None, not {type(events).__name__}")
        for event in events:
            private = isinstance(event, To)
            packed = pack_one_off(self.rules.events, "events", event.event if private else event)
            for player, seat in self.seats.items():
                if not private or event.player == player:
                    seat.events.add(self.tick, *packed)

    def _send_snapshots(self, now: float) -> None:
        rules, phase = self.rules, self.phase
        if phase is not _PLAYING or self.paused or rules.visible or rules.act:
            self._send_own_snapshots(now)
            return
        frame = Frame(self.tick & 0xFFFFFFFF, (self._match, phase, 0), encode_strictly(self.state))
        for seat in self._seated:  # The usual case, in which everyone is told the same.
            if feed := seat.feed:
                feed.show(frame, 0, now)

    def _send_own_snapshots(self, now: float) -> None:
        rules, phase = self.rules, self.phase
        detail = votes = 0
        if phase is _COUNTDOWN:
            detail = math.ceil(10 * (self._starts_at - self.tick) / rules.tick_rate)
        elif phase is _OVER:
            detail, votes = self._winner, sum(seat.voted for seat in self.seats.values())
        tick, status = self.tick & 0xFFFFFFFF, (self._match, phase, detail)
        if not (visible := rules.visible):
            frame = Frame(tick, status, encode_strictly(self.state))
        elif fault := fault_in(self.state):
            raise ValueError(fault)
        shown, paused = {}, PAUSED if self.paused else 0
        for seat in self._seated:
            if visible:
                frame = Frame(tick, status, self._visible_to(seat.player))
            if rules.act:
                shown[seat.player] = frame.state
            if seat.feed:
                flags = votes and seat.voted * VOTED + (votes > seat.voted) * OTHERS_VOTED
                seat.feed.show(frame, flags | paused, now)
        if shown:
            self._rewinder.record(self.tick, shown)

    def _visible_to(self, player: int) -> bytes:
        assert self.rules.visible
        shown = self.running.call(self.rules.visible, self.state, player)
        if not isinstance(shown, self.rules.state):
            raise TypeError(f"visible must return a {self.rules.state.__name__}")
        return encode_strictly(shown)

    def _brief(self, seat: Seat, *, resumed: bool) -> None:
        if seat.feed:
            seat.feed.welcome(resumed=resumed)
            self.roster.brief(seat)

    def _chat_debt(self) -> int:
        """The most that anyone who has left, or is away, has spent of their chat allowance."""
        away = [seat.chat_due for seat in self.seats.values() if not seat.feed]
        return max([self._leavers_chat_due, *away])

    def _update_pause(self) -> None:
        if self.rules.join:
            return
        for seat in (seats := self._seated):
            seat.pauses.follow(self.tick, away=not seat.feed)
        deserted = bool(seats) and not any(seat.feed for seat in seats)
        self.paused = deserted or any(seat.pauses.pausing for seat in seats)

    def _start_if_due(self) -> None:
        if self.last_match:
            return
        seats, least = self.seats.values(), self.rules.min_players
        if self.phase is Phase.OVER:
            if seats and all(seat.voted for seat in seats):
                self._reset(Phase.COUNTDOWN if len(seats) >= (least or 1) else Phase.WAITING)
        elif self.between_matches:
            all_ready = least and len(seats) >= least and all(s.ready and s.feed for s in seats)
            if all_ready or (self.full and not least):
                self._reset(Phase.COUNTDOWN)

    def _reset(self, phase: Phase) -> None:
        if self.phase in _ENDED:
            for seat in self.seats.values():
                seat.commands.void()
        self.state = self._new_state()
        self.phase, self._match = phase, (self._match + 1) % 256
        self._starts_at = self.tick + round(COUNTDOWN * self.rules.tick_rate)
        for player, seat in self.seats.items():
            was_ready, seat.ready, seat.voted = seat.ready, False, False
            if was_ready:
                self.roster.changed(player)
            self._rewinder.forget(player)
            if self.rules.join:
                self.running.call(self.rules.join, self.state, player)

    def _new_state(self) -> S:
        # Given their own hand, a player could try all 32-bit seeds and so learn the whole deck.
        return self.running.call(
            self.rules.start, self._random_bits(128 if self.rules.visible else 32)
        )
