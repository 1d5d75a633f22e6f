"""Matchmaking: many rooms, and who goes in which."""

import itertools
import secrets
from collections.abc import Callable, Iterable
from math import inf
from typing import Any

from ...clock import StallFreeClock
from ...netcode.authority.authority import Authority
from ...netcode.authority.connection import GuestConnection
from ...netcode.authority.handshake import JoinRequest
from ...netcode.authority.room import Room, Seat
from ...netcode.authority.running import RunningRoom
from ...netcode.authority.sender import Peer
from ...netcode.protocol import ListedRoom
from ...netcode.protocol.goodbye import RefusedError
from ...netcode.protocol.hello import normalise_room
from ...netcode.protocol.listing import make_answer
from ...netcode.rules import Rules
from ...reasons import Code, Reason
from ..limits import Limits
from ..log import log
from ..stats import Totals
from .overruns import Overrun, Penalties, is_from_signal, trimmed
from .schedule import Schedule
from .seats_by_address import SeatsByAddress

DRAINING = Reason(Code.SHUTTING_DOWN, "the server is shutting down, and starts no new match")

RoomsElsewhere = Callable[[], tuple[list[ListedRoom], dict[str, int]]]
"""Returns the public rooms that a cluster's other nodes show, and by game how many they do not."""

_LISTING_LIFE = 0.2  # Seconds for which an answer to ListRooms is reused, however many ask.
_RULES_FAILED = Reason(Code.RULES_FAILED, "the room closed after an error in the game's rules")


class HostedRoom(Room[Any, Any]):
    """A room on a server, with its name and its number."""

    name: str
    """In its normal spelling. Empty if the room is public."""
    number = 0
    id: int
    """Its random id in the list of rooms, or 0 if it is private."""
    closed = False

    @property
    def title(self) -> str:
        return f"{self.rules.name} room {self.number}"  # A private name stays out of the logs.


def room_of(seat: Seat) -> HostedRoom:
    assert isinstance(seat.room, HostedRoom)
    return seat.room


def no_other_nodes() -> tuple[list[ListedRoom], dict[str, int]]:
    return [], {}


def _lacks_players(room: Room[Any, Any]) -> bool:
    return room.between_matches and len(room.seats) < (room.rules.min_players or room.rules.players)


class Lobby(Authority):
    """A server's rooms. It does no I/O and reads no clock.

    Args:
        seed: Fixes the matches' seeds, for tests.
        stall_free: The clock that every later ``now`` comes from, if that leaves out stalls.
    """

    def __init__(
        self,
        games: Iterable[Rules[Any, Any]],
        limits: Limits,
        now: float,
        seed: int | None = None,
        *,
        stall_free: StallFreeClock | None = None,
        rooms_elsewhere: RoomsElsewhere = no_other_nodes,
    ) -> None:
        super().__init__(games, limits.name, limits.chat)
        self.rooms: dict[int, HostedRoom] = {}
        """Every room that has not closed, by number."""
        self.draining = False
        """It opens no room and starts no match. Friends may still enter a private one."""
        self.totals = Totals()
        self._stall_free = stall_free or StallFreeClock(longest_gap=inf)
        self.schedule = Schedule(self.totals, now, self._stall_free)
        self.seats_by_address = SeatsByAddress()
        self.penalties = Penalties()
        self.running = RunningRoom()
        self._rooms_elsewhere, self._limits = rooms_elsewhere, limits
        self._listed: dict[int, HostedRoom] = {}
        self._answers: dict[str, tuple[float, bytes]] = {}  # By game, with when each expires.
        self._began, self._seed = now, seed
        self._named: dict[tuple[str, str], HostedRoom] = {}
        self._public: dict[str, dict[HostedRoom, None]] = {name: {} for name in self.games}
        """For each game, oldest first, the rooms for strangers that may have a seat."""
        self._numbers = itertools.count(1)

    def find(self, room: str | int) -> list[HostedRoom]:
        """The room with this number, or every game's with this name."""
        if isinstance(room, str):
            name = normalise_room(room)
            return [found for game in self.games if (found := self._named.get((game, name)))]
        return [self.rooms[room]] if room in self.rooms else []

    def named_room(self, rules: Rules[Any, Any], name: str) -> HostedRoom | None:
        return self._named.get((rules.name, name))

    def public_rooms(self, rules: Rules[Any, Any]) -> list[HostedRoom]:
        """The game's public rooms that have a seat."""
        return [room for room in self._public[rules.name] if room.is_open]

    def has_public_seat(self, rules: Rules[Any, Any]) -> bool:
        return not self.draining and self._oldest_open_room(rules) is not None

    def waiting_rooms(self, rules: Rules[Any, Any]) -> list[HostedRoom]:
        """The public rooms whose players are all there, and too few to play."""
        return [room for room in self._public[rules.name] if self.is_waiting(room)]

    def is_waiting(self, room: Room[Any, Any]) -> bool:
        return _lacks_players(room) and not any(seat.away for seat in room.seats.values())

    def listing(self) -> list[ListedRoom]:
        """This node's public rooms. An answer to ``ListRooms`` has only the best of them."""
        return [
            ListedRoom(
                room.id,
                room.rules.name,
                len(room.seats),
                room.rules.players,
                room.phase,
                room.is_open and not self.draining,
            )
            for room in self._listed.values()
        ]

    def list_rooms(self, game: str, now: float) -> bytes:
        """Answer a ``ListRooms``. Raises ``RefusedError`` if no node has that game."""
        self.totals.listings += 1
        if now >= self._answers.get(game, (-inf,))[0]:
            shown, unshown = self._rooms_elsewhere()
            if game and game not in self.games and game not in unshown:
                raise self.no_such_game(game)
            self._answers = {name: kept for name, kept in self._answers.items() if now < kept[0]}
            more = unshown.get(game, 0) if game else sum(unshown.values())
            answer = make_answer(self.listing() + shown, game, more)
            self._answers[game] = now + _LISTING_LIFE, answer
        return self._answers[game][1]

    def listed_room(self, rules: Rules[Any, Any], room_id: int) -> HostedRoom | None:
        room = self._listed.get(room_id)
        return room if room and room.rules is rules and room.is_open and not self.draining else None

    def room_for(self, rules: Rules[Any, Any], name: str, now: float) -> HostedRoom:
        """Find or make the private room of this name, or with no name a public one."""
        room = self.named_room(rules, name) if name else self._oldest_open_room(rules)
        if self.draining and not (name and room and room.is_open):
            raise RefusedError(DRAINING.code, DRAINING)
        return room or self._new_room(rules, name, now + self._stall_free.stalled)

    def admit(
        self, request: JoinRequest, peer: Peer, now: float, no_new_seat: Reason | None = None
    ) -> GuestConnection:
        guest = super().admit(request, peer, now, no_new_seat)
        seat, totals = guest.seat, self.totals
        (totals.rejoins if guest.resumed else totals.joins)[seat.rules.name] += 1
        if self.seat_for(seat.token, seat.rules):
            self._count_against(peer.address, seat)
        return guest

    def forget(self, seat: Seat) -> None:
        super().forget(seat)
        self.seats_by_address.remove(seat)

    def vacate(self, seat: Seat) -> None:
        """Take a seat out of its room, and merge or close that room if it is left short."""
        room = room_of(seat)
        if room.closed:
            return
        room.remove(seat)
        if not (room.name or room.closed):
            self._public[room.rules.name].pop(room, None)
            self._merge(room)
            if not room.closed:
                self._public[room.rules.name][room] = None
        if not room.seats:
            self._close(room)

    def evict(self, room: HostedRoom, reason: Reason) -> None:
        """Close a room, and dismiss its players."""
        self._close(room)
        for seat in room.seats.values():
            self.forget(seat)
            seat.dismiss(reason)

    def _count_against(self, address: str, seat: Seat) -> None:
        """Past the limit on an address's seats, give up the oldest whose player is away."""
        seats = self.seats_by_address.add(seat, address)
        too_many = len(seats) > self._limits.per_address
        if too_many and (oldest := next((each for each in seats if each in self.away), None)):
            self.free(oldest)

    def _oldest_open_room(self, rules: Rules[Any, Any]) -> HostedRoom | None:
        rooms = self._public[rules.name]
        while rooms:
            if (room := next(iter(rooms))).is_open:
                return room
            del rooms[room]  # ``vacate`` puts it back when someone leaves it.
        return None

    def _merge(self, room: HostedRoom) -> None:
        """Move players who are too few to play to other open rooms, so that those can start."""
        rules = room.rules
        if self.draining or not _lacks_players(room):
            return
        for seat in list(room.seats.values()):
            if room.closed or not (other := self._oldest_open_room(rules)):
                return
            room.remove(seat)
            if not room.closed:
                other.add(seat, resumed=True)

    def _new_room(self, rules: Rules[Any, Any], name: str, now: float) -> HostedRoom:
        """Here ``now`` counts stalls, as the schedule's times and the penalties' do."""
        if len(self.rooms) >= self._limits.rooms:
            raise RefusedError(Code.FULL, f"this server is full, with {len(self.rooms)} rooms")
        self.penalties.check_new_room(rules, now)
        # Ticks count from the lobby's start, so they still rise for a player who changes rooms.
        tick, number = int((now - self._began) * rules.tick_rate), next(self._numbers)
        seed = None if self._seed is None else self._seed + number
        try:
            room = HostedRoom(
                rules, seed, self.fail, self._on_player_error, tick=tick, running=self.running
            )
        except BaseException as error:
            if is_from_signal(error):
                raise
            log.error("%s failed to start", rules.name, exc_info=trimmed(error))
            raise RefusedError(_RULES_FAILED.code, _RULES_FAILED) from None
        room.name, room.number = name, number
        self.schedule.add(room, now)
        self.rooms[number] = room
        room.id = 0
        if name:
            self._named[rules.name, name] = room
        else:
            while not room.id or room.id in self._listed:
                room.id = secrets.randbits(32)
            self._listed[room.id] = room
            self._public[rules.name][room] = None
        return room

    def fail(self, room: HostedRoom, error: BaseException) -> None:
        """Close a room whose rules raised, and dismiss its players. Other rooms carry on."""
        if is_from_signal(error):
            raise error
        if not room.closed:
            log.error("closing %s", room.title, exc_info=trimmed(error))
            self.evict(room, _RULES_FAILED)
        if isinstance(error, Overrun) and self.penalties.closes_all_rooms(room.rules):
            log.error("closing every room of %s, whose rules keep overrunning", room.rules.name)
            for other in [other for other in self.rooms.values() if other.rules is room.rules]:
                self.evict(other, _RULES_FAILED)

    def _on_player_error(self, seat: Seat, error: Exception) -> None:
        text = "dropping %r from %s, on whose input the rules raised"
        log.error(text, seat.name, room_of(seat).title, exc_info=error)
        self.drop_after_error(seat)

    def _close(self, room: HostedRoom) -> None:
        if not room.closed:
            room.closed = True
            self.schedule.remove(room)
            del self.rooms[room.number]
            self._listed.pop(room.id, None)
            self._named.pop((room.rules.name, room.name), None)
            self._public[room.rules.name].pop(room, None)
