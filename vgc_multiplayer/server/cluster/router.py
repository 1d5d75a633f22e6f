"""Which node each of a game server's clients plays on."""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from ...clock import monotonic
from ...netcode.authority.caller import Caller
from ...netcode.authority.seat import Seat
from ...netcode.protocol.listing import chosen_room
from ...reasons import Code, Reason
from ...service.cluster.directory import Miss
from ...service.cluster.member import Member
from ...service.cluster.node import ID_SIZE, Node
from ..limits import Limits
from ..log import log
from ..players.player import Client
from ..players.pool import Pool
from ..rooms.lobby import HostedRoom, Lobby
from .displaced import DisplacedRooms
from .keys import game_of, room_key
from .matchmaker import Gathering
from .neighbours import Neighbours
from .player import NO_DIRECTORY, NO_NODE, NO_SEAT, Visit
from .shared_rooms import SharedRooms, make_listing
from .tunnel import Tunnel, pin_of

if TYPE_CHECKING:
    from ...service.certificate import Certificate

IMBALANCE = 0.1
"""A new room stays on the node that was dialled, unless another is emptier by this much."""
RESERVE = 0.05
"""The share of its connections that a node keeps, if it can, for callers whom it will send on."""

_FALLBACKS_PER_SWEEP = 32
_ALL_FULL = Reason(Code.FULL, "every server that has this game is full, or stopping")


class Router:
    """A node that stands alone has one too. Its directory then answers at once, and with itself."""

    pool: Pool

    def __init__(
        self, lobby: Lobby, limits: Limits, member: Member, certificate: "Certificate | None"
    ) -> None:
        self.lobby, self.member = lobby, member
        self._limits, self._certificate = limits, certificate
        self._games = {game_of(rules): rules for rules in lobby.games.values()}
        self._gatherings = {
            game: Gathering(rules, lobby, member, self._move, self._can_move)
            for game, rules in self._games.items()
        }
        self._game_names = {rules.name: game for game, rules in self._games.items()}
        self._private: dict[bytes, HostedRoom] = {}  # By key.
        self._displaced = DisplacedRooms(member, self._reunite)
        self.neighbours = Neighbours(member)
        self._shared_rooms = SharedRooms(member)
        self._seated: dict[Seat, Visit] = {}
        self._to_tell: deque[Visit] = deque()  # Their fallbacks have changed.
        self._tunnels: set[Tunnel] = set()
        self._announced: object = None
        lobby.on_close, lobby.listed_elsewhere = self._on_room_closed, self._shared_rooms.rooms

    def start(self, pool: Pool) -> None:
        """Raises ``OSError`` if the directory cannot be reached."""
        self.pool, pool.entrance.is_node = pool, self.neighbours.calls_from
        self.member.start(self, pool.loop)
        self.lobby.token_prefix = self.member.id
        for gathering in self._gatherings.values():
            gathering.start()
        self.neighbours.advance(list(self._games), monotonic())

    def close(self) -> None:
        for tunnel in self._tunnels:
            tunnel.abort(monotonic())
        self._tunnels.clear()
        self.member.close()

    @property
    def closing(self) -> bool:
        """Whether a forwarded client's last messages are still on their way."""
        return bool(self._tunnels)

    def advance(self, now: float) -> None:
        urgent = self.lobby.draining, self._certificate and self._certificate.der
        if urgent != self._announced:
            self._announced = urgent
            self.member.beat_soon()
        self.member.advance(now)
        share = len(self.pool.clients) / self._limits.connections
        for gathering in self._gatherings.values():
            gathering.takes_callers, gathering.nearly_full = share < 1, share >= 1 - RESERVE
            gathering.advance(now)
        self._displaced.advance(now)
        for tunnel in list(self._tunnels):
            tunnel.advance(now)
            if tunnel.finished:
                self._tunnels.remove(tunnel)
        if self.neighbours.advance(list(self._games), now):
            self._to_tell = deque(self._seated.values())
        for _ in range(min(len(self._to_tell), _FALLBACKS_PER_SWEEP)):
            if (visit := self._to_tell.popleft()).redials:
                visit.caller.offer_fallbacks(self.neighbours.fallbacks(visit.game))

    def describe(self, node: Node) -> Node:
        node = node._replace(fill=self._fill, games=frozenset(self._games))
        if self.member.alone:
            return node
        listing = make_listing(self.lobby.games, self.lobby.listing(), len(self.member.others))
        pin = pin_of(self._certificate.der) if self._certificate else b""
        stranded = frozenset(game for game, each in self._gatherings.items() if each.is_stranded)
        return node._replace(listing=listing, pin=pin, stranded=stranded)

    def uses(self, key: bytes) -> bool:
        gatherings = self._gatherings.values()
        return key in self._private or any(g.key == key and g.wants_key for g in gatherings)

    def lose(self, key: bytes) -> None:
        if room := self._private.get(key):
            log.warning("another node took a private room's name while we were out of touch")
            self._displaced.add(key, room)

    def meet(self, client: Client, caller: Caller, on_seat_change: Callable[[], None]) -> None:
        caller.gate = Visit(self, client, caller, on_seat_change)

    def route(self, visit: Visit, now: float) -> None:
        """Seat a client, send it on or refuse it: now, or when the directory has answered."""
        rules, join = self._games.get(visit.game), visit.caller.join
        if rules and join:
            self.lobby.check_join(join, rules)
            if self.lobby.seat_for(join.token, rules):
                visit.sit(now)
                return
        issuer = join.token[:ID_SIZE] if join and any(join.token) else None
        if issuer and issuer != self.member.id and not visit.hops:
            self._follow_token(visit, issuer)
        else:  # One who came back for a seat that has gone was not sent here for a new one.
            self._place(visit, now, sent_here=bool(visit.hops) and issuer != self.member.id)

    def do_without(self, visit: Visit, now: float) -> None:
        """The node that a client was to be forwarded to has not answered."""
        join = visit.caller.join
        if visit.room or (join and any(join.token)) or not self._can_seat_stranger(visit):
            visit.ask_to_retry(NO_NODE)
        else:
            visit.sit(now)

    def dig(self, node: Node, introduction: bytes, visit: Visit, now: float) -> Tunnel:
        secure = self._certificate is not None
        tunnel = Tunnel(node, introduction, visit, self.pool.loop, now, secure=secure)
        self._tunnels.add(tunnel)
        return tunnel

    def welcome(self, visit: Visit, seat: Seat) -> None:
        self._seated[seat] = visit
        if visit.room and (room := self.lobby.named_room(seat.rules, visit.room)):
            self._private[visit.key] = room
        if visit.redials and (fallbacks := self.neighbours.fallbacks(visit.game)):
            visit.caller.offer_fallbacks(fallbacks)

    def forget(self, visit: Visit) -> None:
        if visit.seat and self._seated.get(visit.seat) is visit:
            del self._seated[visit.seat]

    @property
    def _fill(self) -> float:
        limits = self._limits
        connections = (1 - RESERVE) * limits.connections
        shares = len(self.lobby.rooms) / limits.rooms, len(self.pool.clients) / connections
        return 1.0 if self.lobby.draining else min(1.0, max(shares))

    def _can_make_room(self, visit: Visit) -> bool:
        has_space = len(self.lobby.rooms) < self._limits.rooms and not self.lobby.draining
        return has_space and visit.game in self._games

    def _has_public_seat(self, visit: Visit) -> bool:
        return visit.game in self._games and self._gatherings[visit.game].has_seat

    def _can_seat_stranger(self, visit: Visit) -> bool:
        return self._can_make_room(visit) or self._has_public_seat(visit)

    def _follow_token(self, visit: Visit, issuer: bytes) -> None:
        def on_answer(found: Node | Miss) -> None:
            if visit.caller.closed:
                return
            if found is Miss.NOBODY:  # The seat went with its node.
                self._place(visit, monotonic(), sent_here=False)
            elif not isinstance(found, Node):
                visit.ask_to_retry(NO_DIRECTORY)
            elif not self.member.can_send_to(found):
                visit.ask_to_retry(NO_NODE)
            else:
                visit.send_to(found, monotonic())

        self.member.find_node(issuer, on_answer)

    def _place(self, visit: Visit, now: float, *, sent_here: bool) -> None:
        """Find a newcomer's room. One who was ``sent_here`` stays, unless that is impossible."""
        lobby, rules = self.lobby, self._games.get(visit.game)
        chosen = 0 if visit.room else chosen_room(visit.caller.join)
        if refusal := visit.caller.no_new_seat:
            visit.caller.dismiss(refusal)
        elif visit.room and rules and lobby.named_room(rules, visit.room):
            if lobby.draining and self.member.with_space(visit.game):
                visit.caller.dismiss(NO_SEAT)  # The name is free again when its match has ended.
            elif self.member.holds(visit.key):
                visit.sit(now)
            else:  # Another node took the name, and its friends may be there.
                self.member.claim(visit.key, partial(self._on_answer, visit, None))
        elif chosen and not sent_here and (node := self._shared_rooms.node_with(chosen)):
            visit.send_to(node, now)
        elif not visit.room and (
            self._can_seat_stranger(visit) if sent_here else self._has_public_seat(visit)
        ):
            visit.sit(now)
        else:
            better = self._better_node(visit, sent_here=sent_here)
            ask = self.member.claim if rules and not better else self.member.find
            ask(visit.key, partial(self._on_answer, visit, better), cautious=bool(visit.room))

    def _better_node(self, visit: Visit, *, sent_here: bool) -> Node | None:
        """Where a new room should go, if not here."""
        fill, can_stay = self._fill, self._can_make_room(visit)
        # While the directory is down, a node that looks emptier may have died long ago.
        if can_stay and (sent_here or not self.member.load.directory_up):
            return None
        fullest = fill - IMBALANCE if can_stay and fill < 1 else 1.0
        nodes = [node for node in self.member.with_space(visit.game) if node.fill < fullest]
        # The emptier of two, since every node would pick the very emptiest at once.
        return min(nodes[:2], key=lambda node: node.fill, default=None)

    def _on_answer(self, visit: Visit, better: Node | None, found: Node | Miss) -> None:
        if visit.caller.closed:
            return
        now, member = monotonic(), self.member
        owner = found if isinstance(found, Node) else None
        ours = owner is not None and owner.id == member.id
        if not visit.room and self._has_public_seat(visit):
            visit.sit(now)
        elif owner and member.can_send_to(owner):
            visit.send_to(owner, now)
        elif visit.room and not ours and found is not Miss.NOBODY:
            visit.ask_to_retry(NO_NODE if owner else NO_DIRECTORY)
        # Strangers can do without the directory. At worst they wait apart until it is back.
        elif better and not (ours and visit.room):
            visit.send_to(better, now)
        elif visit.game in self._games:
            visit.sit(now)
        else:
            visit.caller.dismiss(_ALL_FULL)

    def _can_move(self, room: HostedRoom) -> bool:
        visits = map(self._seated.get, room.seats.values())
        return all(visit.can_move for visit in visits if visit)

    def _move(self, room: HostedRoom, node: Node, now: float) -> None:
        for seat in list(room.seats.values()):
            if seat.room is room and (visit := self._seated.get(seat)):
                visit.move_to(node, now)

    def _reunite(self, room: HostedRoom, node: Node, now: float) -> None:
        """Players who are too few to start may be waiting for friends who are at that node."""
        if self.lobby.is_waiting(room) and self._can_move(room):
            self._move(room, node, now)

    def _on_room_closed(self, room: HostedRoom) -> None:
        if room.name:
            key = room_key(self._game_names[room.rules.name], room.name)
            self._private.pop(key, None)
            self.member.review(key)
