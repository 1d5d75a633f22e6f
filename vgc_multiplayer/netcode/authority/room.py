"""One game's true state, its players, and the phases of its matches."""

import functools
import math
import random
import secrets
from collections.abc import Callable
from typing import Any, Concatenate, Generic, ParamSpec

from ...reasons import Reason
from ..protocol import (
    BETWEEN_MATCHES,
    MATCH_ENDED,
    NOBODY,
    OTHERS_VOTED,
    PAUSED,
    VOTED,
    Chat,
    Join,
    Phase,
    clean,
    fitted,
)
from ..protocol.commands import CommandQueue, pack_one_off
from ..protocol.events import EventOutbox
from ..rules import DRAW, Events, I, Rules, S, To
from ..states import encode_strictly, fault_in
from .chat import ChatAllowance, ChatLimits
from .inputs import InputQueue
from .pauses import PauseAllowance
from .rewind import Rewinder
from .roster import Roster
from .running import RunningRoom
from .sender import Peer, Snapshot, SnapshotSender

P = ParamSpec("P")

MAX_SNAPSHOT_RATE = 40
"""The usual limit, per second. A game that ticks 60 times gets a snapshot every other tick."""

COUNTDOWN = 3.0
COMMAND_RATE = 60
"""How many of one player's commands are run in a second."""

# An enum's members are slow to look up, and these are needed on every tick.
_COUNTDOWN, _PLAYING, _OVER = Phase.COUNTDOWN, Phase.PLAYING, Phase.OVER
_LONGEST_CLEANED = 1000  # Characters of chat. Cleaning far more would cost a whole tick.
_WHOSE_FAULT = (
    "The rules of {} raised this, or left this in the state. A player can send any value that the "
    "input's and the commands' types allow: narrow those with Range, or check them before use."
)


class Seat:
    """A player's place in a room, which outlasts any one connection.

    Args:
        identity: What the player is known by if they are kicked.
    """

    __slots__ = (
        "_match", "away", "chat", "commands", "events", "has_token", "identity", "inputs", "name",
        "pauses", "player", "ready", "room", "rules", "sender", "token", "voted",
    )  # fmt: skip

    def __init__(self, room: "Room[Any, Any]", name: str, identity: object) -> None:
        self.room, self.name, self.identity = room, name, identity
        self.rules: Rules[Any, Any] = room.rules
        self.player = NOBODY
        self.token = b""
        """What proves a rejoining player's right to the seat. Empty if they cannot rejoin."""
        self.has_token = False
        """They have spoken since being seated. Until then the token may not have reached them."""
        self.sender: SnapshotSender | None = None
        """None while the player has no connection."""
        self.away = False
        """The seat is being kept for a player who has no connection, or whose game has stopped."""
        self.voted = self.ready = False
        self.inputs = InputQueue(self.rules)
        self.commands = CommandQueue(self.rules.commands)
        self.events = EventOutbox()
        self.pauses = PauseAllowance(self.rules)
        self.chat = ChatAllowance()
        self._match = 0

    def connect(self, peer: Peer, join: Join, *, resumed: bool) -> SnapshotSender:
        """Give the seat a new connection."""
        if resumed:
            self.has_token = True
            self.commands.waiting.clear()  # The guest sends these again.
            self.events.resume(join.event)
        self.inputs = InputQueue(self.rules, join.input)
        sender = SnapshotSender(self.rules, peer, join, self.inputs, self.commands, self.events)
        sender.set_match(self._match)
        self.sender = sender
        return sender

    def dismiss(self, reason: Reason) -> None:
        """End the player's connection, if they have one. The seat stays in its room."""
        if sender := self.sender:
            self.sender = None
            sender.peer.hang_up(reason)

    def send(self, message: bytes) -> None:
        if self.sender:
            self.sender.send(message)

    def begin_match(self) -> None:
        """Give the player's next updates a new match number.

        Each seat has its own count, so that the number changes for one who is moved to another
        room, even while they are away.
        """
        self._match = (self._match + 1) % 256
        if self.sender:
            self.sender.set_match(self._match)

    def end_match(self) -> None:
        """Void the player's commands until they are known to be seeing another match."""
        self.commands.close()
        if self.sender and self.commands.closed:
            self.sender.await_fence()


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
            if isinstance(error, Exception):
                error.add_note(_WHOSE_FAULT.format(room.rules.name))
            room.on_error(room, error)

    return guarded


class Room(Generic[S, I]):
    """Making one runs ``rules.start``, whose exception propagates.

    Args:
        seed: Fixes the matches' seeds, for tests.
        on_error: Called with each later exception from the rules, except as follows.
        on_player_error: Called after a turn in which ``move``, ``act`` or ``command`` raised on
            what a player sent. The turn is finished first, so the room can play on without them.
        running: Where the room notes that its rules are running, for a watchdog.
    """

    __slots__ = (
        "_chat", "_first_tick", "_inputs_a_tick", "_random_bits", "_rewinder", "_roster", "_seated",
        "_skipped", "_starts_at", "_winner", "last_match", "on_error", "on_player_error", "paused",
        "phase", "rules", "running", "seats", "state", "tick", "ticks_per_snapshot",
    )  # fmt: skip

    def __init__(
        self,
        rules: Rules[S, I],
        seed: int | None,
        on_error: Callable[[Any, BaseException], None],
        on_player_error: Callable[[Seat, Exception], None],
        *,
        max_snapshot_rate: float = MAX_SNAPSHOT_RATE,
        tick: int = 0,
        running: RunningRoom | None = None,
    ) -> None:
        self.rules, self.on_error, self.on_player_error = rules, on_error, on_player_error
        self.seats: dict[int, Seat] = {}
        self._seated: tuple[Seat, ...] = ()  # A copy of ``seats`` that is quicker to loop over.
        self.tick = tick
        self.phase = Phase.WAITING
        self.paused = False
        """A game without ``join`` is waiting for a player who is away."""
        self.last_match = False
        """No further match may start, as the server is draining."""
        self.ticks_per_snapshot = math.ceil(rules.tick_rate / max_snapshot_rate)
        self._roster = Roster(rules, self.seats)
        self._chat = ChatLimits()
        self._skipped = 0  # Ticks that were lost to our own stalls.
        self._first_tick = tick  # Rooms send on different ticks, to spread a server's load.
        self._random_bits = secrets.randbits if seed is None else random.Random(seed).getrandbits
        self._rewinder = Rewinder(rules)
        self._inputs_a_tick = max(2, self.ticks_per_snapshot + 1)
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
        return self.phase in BETWEEN_MATCHES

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
        seat.begin_match()
        self._welcome(seat, resumed=resumed)
        away = [other.chat for other in self._seated if other.away]
        self._chat.on_join(seat.chat, away, self._seconds)
        self._roster.changed(player, self.tick)
        self._update_pause()
        if self.rules.join:
            self.running.call(self.rules.join, self.state, player)
            if self.phase is Phase.WAITING and not self.rules.min_players:
                self.phase = Phase.PLAYING
        self._start_if_due()
        if self.phase in MATCH_ENDED:
            seat.end_match()

    @_runs_rules
    def remove(self, seat: Seat) -> None:
        self._set_seats([other for other in self._seated if other is not seat])
        self._rewinder.forget(seat.player)
        self._chat.on_leave(seat.chat, self._seconds)
        self._roster.forget(seat)
        self._roster.changed(seat.player, self.tick)
        self._update_pause()
        if self.rules.join:
            self.running.call(self.rules.leave, self.state, seat.player)
        elif self.phase is not Phase.WAITING:
            self._end_match(Phase.OPPONENT_LEFT)
        self._start_if_due()

    def resume(self, seat: Seat) -> None:
        """Bring a player who has rejoined up to date."""
        seat.away = False
        self._welcome(seat, resumed=True)
        self._on_presence_changed(seat)

    def set_away(self, seat: Seat, *, away: bool) -> None:
        seat.away = away
        self._on_presence_changed(seat)

    def set_ready(self, seat: Seat) -> None:
        if self.rules.min_players and self.between_matches and not seat.ready:
            seat.ready = True
            self._on_presence_changed(seat)

    @_runs_rules
    def vote(self, seat: Seat) -> None:
        seat.voted = self.phase is Phase.OVER
        self._start_if_due()

    def say(self, seat: Seat, text: str, longest: int) -> bool:
        """Pass a line of chat on to everyone, or tell its author why not and return False."""
        refusal: str | None
        if len(text) > max(longest, _LONGEST_CLEANED) or len(text := clean(text)) > longest:
            refusal = f"a line holds at most {longest} characters"
        else:
            refusal = self._chat.take_line(seat.chat, len(self.seats), self._seconds)
        if refusal:
            seat.send(Chat(NOBODY, f"not sent: {refusal}").encode())
        elif text:
            self._roster.send_now(seat.player)  # Or the line could bear the last player's name.
            line = Chat(seat.player, fitted(text)).encode()
            for listener in self._seated:
                listener.send(line)
        return bool(text) and not refusal

    @_runs_rules
    def advance(self, now: float, ticks: int = 1) -> None:
        """Run so many ticks, and send the last snapshot that falls due."""
        rules, state, seats, most = self.rules, self.state, self._seated, self._inputs_a_tick
        step, find_winner, command = rules.step, rules.winner, rules.command
        play = self._move_and_act if rules.act else rules.move
        each, running = self.ticks_per_snapshot, self.running
        failures: tuple[tuple[Seat, Exception], ...] = ()
        try:
            while ticks:
                running.in_rules = True
                self.tick, ticks = self.tick + 1, ticks - 1
                playing = self.phase is _PLAYING and not self.paused
                move = play if playing else _stand_still
                for seat in seats:
                    try:
                        seat.inputs.apply(move, state, seat.player, most, ticks)
                        if command and playing and seat.commands.waiting:
                            self._run_commands(seat)
                    except Exception as error:
                        failures += ((seat, error),)
                        seats = tuple(other for other in seats if other is not seat)
                if playing:
                    if (events := step(state)) and rules.events:
                        self.emit(events)
                    if (winner := find_winner(state)) is not None:
                        self._winner = NOBODY if winner == DRAW else winner
                        self._end_match(_OVER)
                elif self.phase is _COUNTDOWN:
                    self._starts_at += self.paused
                    if self.tick >= self._starts_at:
                        self.phase = _PLAYING
                running.in_rules = False
                if ticks < each and (self.tick - self._first_tick) % each == 0:
                    if self._roster.waiting:
                        self._roster.send_due(self.tick)
                    self._send_snapshots(now)
        finally:  # Even if ``step`` has raised, since one of these may be why.
            for seat, failure in failures:
                running.in_rules = False
                self.on_player_error(seat, failure)

    def skip(self, ticks: int) -> None:
        """Count the ticks that a stall cost, since guests take tick numbers for the time."""
        self.tick += ticks
        self._skipped += ticks
        if self.paused:
            self._starts_at += ticks

    @property
    def _seconds(self) -> float:
        return self.tick / self.rules.tick_rate

    @_runs_rules
    def _on_presence_changed(self, seat: Seat) -> None:
        """Act on a player's going away, coming back or becoming ready."""
        self._roster.changed(seat.player, self.tick)
        self._update_pause()
        self._start_if_due()

    def _set_seats(self, seats: list[Seat]) -> None:
        self._seated = tuple(sorted(seats, key=lambda seat: seat.player))
        self.seats.clear()  # In place, as the roster shares it.
        self.seats.update({seat.player: seat for seat in self._seated})

    def _move_and_act(self, state: S, player: int, intent: I) -> None:
        assert self.rules.act
        self.rules.move(state, player, intent)
        seen = self._rewinder.seen(state, self.tick, player, self.seats[player].inputs.moment)
        self.emit(self.rules.act(state, player, intent, seen))

    def _run_commands(self, seat: Seat) -> None:
        """Run this tick's share of ``COMMAND_RATE``."""
        assert self.rules.command
        earned, rate = self.tick * COMMAND_RATE, self.rules.tick_rate
        for command in seat.commands.take(earned // rate - (earned - COMMAND_RATE) // rate):
            self.emit(self.rules.command(self.state, seat.player, command))

    def emit(self, events: Events) -> None:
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
            self._send_individual_snapshots(now)
            return
        snapshot = Snapshot(self.tick, phase, 0, encode_strictly(self.state))
        for seat in self._seated:  # The usual case, in which everyone is told the same.
            if sender := seat.sender:
                sender.send_snapshot(snapshot, 0, now)

    def _send_individual_snapshots(self, now: float) -> None:
        rules, phase = self.rules, self.phase
        detail = votes = 0
        if phase is _COUNTDOWN:
            detail = math.ceil(10 * (self._starts_at - self.tick) / rules.tick_rate)
        elif phase is _OVER:
            detail, votes = self._winner, sum(seat.voted for seat in self.seats.values())
        if not (visible := rules.visible):
            snapshot = Snapshot(self.tick, phase, detail, encode_strictly(self.state))
        elif fault := fault_in(self.state):
            raise ValueError(fault)
        shown, paused = {}, PAUSED if self.paused else 0
        for seat in self._seated:
            if visible:
                snapshot = Snapshot(self.tick, phase, detail, self._visible_to(seat.player))
            if rules.act:
                shown[seat.player] = snapshot.state
            if seat.sender:
                flags = (VOTED if seat.voted else 0) | (OTHERS_VOTED if votes > seat.voted else 0)
                seat.sender.send_snapshot(snapshot, (flags if votes else 0) | paused, now)
        if shown:
            self._rewinder.record(self.tick, shown)

    def _visible_to(self, player: int) -> bytes:
        assert self.rules.visible
        shown = self.running.call(self.rules.visible, self.state, player)
        if not isinstance(shown, self.rules.state):
            raise TypeError(f"visible must return a {self.rules.state.__name__}")
        return encode_strictly(shown)

    def _welcome(self, seat: Seat, *, resumed: bool) -> None:
        if sender := seat.sender:
            sender.send_seated(seat.player, seat.token, self.ticks_per_snapshot, resumed=resumed)
            self._roster.send_all(seat)

    def _update_pause(self) -> None:
        if self.rules.join:
            return
        for seat in (seats := self._seated):
            seat.pauses.update(self.tick - self._skipped, away=seat.away)
        deserted = bool(seats) and all(seat.away for seat in seats)
        self.paused = deserted or any(seat.pauses.pausing for seat in seats)

    def _start_if_due(self) -> None:
        if self.last_match:
            return
        seats, least = self.seats.values(), self.rules.min_players
        if self.phase is Phase.OVER:
            if seats and all(seat.voted for seat in seats):
                self._new_match(Phase.COUNTDOWN if len(seats) >= (least or 1) else Phase.WAITING)
        elif self.between_matches:
            all_ready = least and len(seats) >= least and all(s.ready and not s.away for s in seats)
            if all_ready or (self.full and not least):
                self._new_match(Phase.COUNTDOWN)

    def _end_match(self, phase: Phase) -> None:
        self.phase = phase
        for seat in self._seated:
            seat.end_match()

    def _new_match(self, phase: Phase) -> None:
        self.state = self._new_state()
        self.phase = phase
        self._starts_at = self.tick + round(COUNTDOWN * self.rules.tick_rate)
        for player, seat in self.seats.items():
            was_ready, seat.ready, seat.voted = seat.ready, False, False
            seat.begin_match()
            if was_ready:
                self._roster.changed(player, self.tick)
            self._rewinder.forget(player)
            if self.rules.join:
                self.running.call(self.rules.join, self.state, player)

    def _new_state(self) -> S:
        # Given their own hand, a player could try all 32-bit seeds and so learn the whole deck.
        return self.running.call(
            self.rules.start, self._random_bits(128 if self.rules.visible else 32)
        )
