"""Many rooms: who goes in which, and when each ticks."""

import heapq
import itertools
import logging
import random
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from math import inf
from typing import Any

from . import hello, protocol
from .hello import RefusedError
from .room import MOST_SNAPSHOTS, Room, Seat, Send
from .rules import Rules
from .timestep import Timestep

log = logging.getLogger("vgc_multiplayer.server")

_BROKEN = "the room closed after an error in the game's rules"


class Table:
    """A room, and its place in the lobby."""

    def __init__(self, room: Room[Any, Any], name: str, number: int, now: float) -> None:
        self.room, self.name = room, name
        self.title = f"{room.rules.name} room {number}"  # A private name stays out of the logs.
        self.members: list[Member] = []
        self.steps = Timestep(room.rules.tick_rate, now)
        self.closed = False


class Member(Seat):
    table: Table

    def __init__(
        self, rules: Rules[Any, Any], name: str, send: Send, evict: Callable[[str], None]
    ) -> None:
        super().__init__(rules, name, send)
        self.evict = evict

    @property
    def behind(self) -> float:
        """The age in seconds of the oldest snapshot on the pipe that has not been confirmed."""
        room = self.table.room
        oldest = self.unconfirmed[0] if self.unconfirmed else room.tick
        return (room.tick - oldest) / room.rules.tick_rate


class Lobby:
    def __init__(
        self,
        games: Iterable[Rules[Any, Any]],
        now: float,
        *,
        max_rooms: int,
        max_name: int,
        max_chat: int,
    ) -> None:
        self.games: dict[str, Rules[Any, Any]] = {}
        for rules in games:
            if self.games.setdefault(rules.name, rules) is not rules:
                raise ValueError(f"two games are called {rules.name}")
        self.rooms = 0
        self._max_rooms, self._max_name, self._max_chat = max_rooms, max_name, max_chat
        self._began = now
        self._named: dict[tuple[str, str], Table] = {}
        self._open: dict[str, dict[Table, None]] = {name: {} for name in self.games}
        self._schedule: list[tuple[float, int, Table]] = []
        self._numbers = itertools.count(1)

    @property
    def due(self) -> float:
        return self._schedule[0][0] if self._schedule else inf

    def join(
        self,
        data: bytes,
        send: Send,
        evict: Callable[[str], None],
        lane: tuple[int, int],
        now: float,
    ) -> Member:
        """Seat whoever sent this hello, or raise ``RefusedError``. ``lane`` is a port and token."""
        theirs = hello.read_hello(data)
        if not (rules := self.games.get(theirs.game)):
            games = ", ".join(self.games)
            raise RefusedError(f"this server has no {protocol.clean(theirs.game)}; it has {games}")
        hello.check_game(theirs, rules)
        name, room = hello.names_in(theirs)
        if max(len(name), len(room)) > self._max_name:
            raise RefusedError(f"a player's or a room's name holds {self._max_name} characters")
        member = Member(rules, name, send, evict)
        member.udp_port, member.token = lane
        waiting = self._open[rules.name]
        table = self._named.get((rules.name, room)) if room else next(iter(waiting), None)
        if table and table.room.full:
            raise RefusedError(f"that room is full, with {len(table.members)} players")
        self._add(member, table or self._new_table(rules, room, now))
        return member

    def leave(self, member: Member) -> None:
        table = member.table
        if table.closed:
            return
        table.members.remove(member)
        with self._guarding(table):
            table.room.remove(member)
        if table.closed:
            return
        waiting = self._open[table.room.rules.name]
        others = [other for other in itertools.islice(waiting, 2) if other is not table]
        if len(table.members) == 1 and others and not (table.name or table.room.rules.join):
            self._add(table.members.pop(), others[0])  # Or both would wait, a room apart.
        if not table.members:
            self._close(table)
        elif not table.name:
            waiting[table] = None

    def receive(self, member: Member, data: bytes, lane: Send | None = None) -> bool:
        try:
            return member.table.room.receive(member, data, lane)
        except Exception:
            self._fail(member.table)
            return False

    def run_next(self, now: float) -> int:
        """Run the room that is due. Return how many ticks that was: any but the last were late."""
        _, number, table = self._schedule[0]
        if table.closed:
            heapq.heappop(self._schedule)
            return 0
        ticks = table.steps.take(now)
        heapq.heapreplace(self._schedule, (table.steps.due, number, table))
        try:
            for _ in range(ticks):
                table.room.advance()
        except Exception:
            self._fail(table)
        return ticks

    def _new_table(self, rules: Rules[Any, Any], name: str, now: float) -> Table:
        if self.rooms >= self._max_rooms:
            raise RefusedError(f"this server is full, with {self.rooms} rooms")
        # Ticks count from the lobby's start, so they still rise for a player who changes rooms.
        tick = int((now - self._began) * rules.tick_rate)
        seed = random.SystemRandom().getrandbits(32)
        try:
            room = Room(
                rules, seed, most_snapshots=MOST_SNAPSHOTS, tick=tick, max_chat=self._max_chat
            )
        except Exception:
            log.exception("%s failed to start", rules.name)
            raise RefusedError(_BROKEN) from None
        number = next(self._numbers)
        table = Table(room, name, number, now)
        heapq.heappush(self._schedule, (table.steps.due, number, table))
        self.rooms += 1
        if name:
            self._named[rules.name, name] = table
        else:
            self._open[rules.name][table] = None
        return table

    def _add(self, member: Member, table: Table) -> None:
        member.table = table
        member.unconfirmed.clear()
        table.members.append(member)
        with self._guarding(table):
            table.room.add(member)
        if table.room.full:
            self._open[table.room.rules.name].pop(table, None)

    @contextmanager
    def _guarding(self, table: Table) -> Iterator[None]:
        try:
            yield
        except Exception:
            self._fail(table)

    def _fail(self, table: Table) -> None:
        """An exception in one room's rules closes that room alone."""
        log.exception("closing %s", table.title)
        self._close(table)
        for member in table.members:
            member.evict(_BROKEN)

    def _close(self, table: Table) -> None:
        if not table.closed:
            table.closed = True
            self.rooms -= 1
            self._named.pop((table.room.rules.name, table.name), None)
            self._open[table.room.rules.name].pop(table, None)
