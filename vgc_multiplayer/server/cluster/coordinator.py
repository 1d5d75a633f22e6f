"""A game server's part in its cluster, from one start to the next close."""

from collections import deque
from functools import partial
from typing import TYPE_CHECKING

from ...clock import Clock
from ...netcode.authority.room import Seat
from ...pipe.link.pool import Pool
from ...service.cluster.directory import DirectoryError, Miss
from ...service.cluster.member import ClusterMember
from ...service.cluster.node import Node
from ..limits import Limits
from ..log import log
from ..rooms.lobby import HostedRoom, Lobby, room_of
from .displaced import DisplacedRooms
from .keys import KEY_VERSION
from .matchmaker import Matchmaker
from .neighbours import Neighbours
from .player import ClusterContext, ClusterPlayer
from .router import ClusterRequest, JoinRouter
from .shared_rooms import SharedRooms, make_listing
from .tunnel import Tunnels, pin_of

if TYPE_CHECKING:
    from ...service.certificate import Certificate

_FALLBACKS_PER_SWEEP = 32  # Players who are sent new fallbacks at once, so that no tick is late.


class Coordinator:
    """The server's ``NodeService``. It also moves players who wait apart, on several nodes."""

    def __init__(
        self,
        member: ClusterMember,
        shared_rooms: SharedRooms,
        lobby: Lobby,
        pool: Pool,
        limits: Limits,
        certificate: "Certificate | None",
        stall_free_clock: Clock,
    ) -> None:
        self._member, self._lobby, self._certificate = member, lobby, certificate
        self._router = router = JoinRouter(lobby, member, shared_rooms, pool, limits)
        self.neighbours = Neighbours(member)
        secure = certificate is not None
        self.tunnels = Tunnels(Pool(pool.loop, pool.on_error), stall_free_clock, secure=secure)
        context = ClusterContext(
            router, member, self.neighbours, self.tunnels, self._on_seated, self._on_unseated
        )
        self.make_player = partial(ClusterPlayer, context)
        makers = [
            Matchmaker(rules, lobby, member, self._move, self._can_move)
            for rules in lobby.games.values()
        ]
        self._matchmakers = {maker.key: maker for maker in makers}
        self._displaced = DisplacedRooms(member, self._reunite)
        self._private_rooms: dict[bytes, HostedRoom] = {}  # By key.
        self._players: dict[Seat, ClusterPlayer] = {}
        self._awaiting_fallbacks: deque[ClusterPlayer] = deque()
        self._announced_status: object = None
        self._reported_mixed_versions = False

    def start(self) -> None:
        """Join the cluster. Raises ``OSError`` if that cannot be done."""
        member = self._member
        member.start(self, self.tunnels.pool.loop)
        if problem := self._mixed_versions():
            member.close()
            raise DirectoryError(problem)
        self._lobby.token_prefix = member.id
        self.neighbours.advance(list(self._router.games), member.clock())

    def close(self, now: float) -> None:
        self.tunnels.close(now)
        self._member.close()

    def sweep(self, stall_free_now: float) -> None:
        """Do what depends only on the time. Only the tunnels go by the clock that skips stalls."""
        member, now = self._member, self._member.clock()
        # The other nodes must hear at once that we are draining, or have a new certificate.
        status = self._lobby.draining, self._certificate and self._certificate.der
        if status != self._announced_status:
            self._announced_status = status
            member.beat_soon()
        member.advance(now)
        for key in [key for key, room in self._private_rooms.items() if room.closed]:
            del self._private_rooms[key]
            member.release_if_unused(key)
        for matchmaker in self._matchmakers.values():
            matchmaker.advance(now, self._router.connection_share)
        self._displaced.advance(now)
        self.tunnels.sweep(stall_free_now)
        if self.neighbours.advance(list(self._router.games), now):
            self._awaiting_fallbacks = deque(self._players.values())
        for _ in range(min(len(self._awaiting_fallbacks), _FALLBACKS_PER_SWEEP)):
            self._awaiting_fallbacks.popleft().offer_fallbacks(even_if_none=True)
        if not self._reported_mixed_versions and (problem := self._mixed_versions()):
            self._reported_mixed_versions = True
            log.error("%s", problem)

    def describe(self, node: Node) -> Node:
        lobby, matchmakers = self._lobby, self._matchmakers.values()
        return node._replace(
            fill=self._router.fill,
            games=frozenset(self._router.games),
            listing=make_listing(lobby.games, lobby.listing(), len(self._member.others)),
            pin=pin_of(self._certificate.der) if self._certificate else b"",
            stranded=frozenset(each.game for each in matchmakers if each.is_stranded),
            key_version=KEY_VERSION,
        )

    def needs_key(self, key: bytes) -> bool:
        matchmaker = self._matchmakers.get(key)
        return matchmaker.wants_key if matchmaker else key in self._private_rooms

    def on_key_lost(self, key: bytes) -> None:
        if room := self._private_rooms.get(key):
            log.warning("another node took a private room's name while we were out of touch")
            self._displaced.add(key, room)
        elif matchmaker := self._matchmakers.get(key):
            for room in self._lobby.public_rooms(matchmaker.rules):
                self._displaced.add(key, room)

    def _mixed_versions(self) -> str | None:
        """Describe a node that would look for the same rooms under other keys, if there is one."""
        for node in self._member.others.values():
            if node.key_version != KEY_VERSION:
                return (
                    f"the node at {node.address} runs a version of vgc that cannot share rooms "
                    "with this one; stop it, or give each version a Redis database of its own"
                )
        return None

    def _on_seated(self, player: ClusterPlayer, seat: Seat, request: ClusterRequest) -> None:
        self._players[seat], room = player, room_of(seat)
        if room.closed:  # Its rules failed as the player joined.
            return
        if room.name:
            if room.name == request.room:  # A rejoining client may have named any room.
                self._private_rooms[request.key] = room
        elif request.room_owner is Miss.DOWN and len(room.seats) == 1:
            self._displaced.add(request.key, room)
        player.offer_fallbacks(even_if_none=False)

    def _on_unseated(self, player: ClusterPlayer, seat: Seat) -> None:
        if self._players.get(seat) is player:  # Or else it has rejoined on another connection.
            del self._players[seat]

    def _can_move(self, room: HostedRoom) -> bool:
        players = map(self._players.get, room.seats.values())
        return all(player and player.can_move for player in players)

    def _move(self, room: HostedRoom, node: Node) -> None:
        if not self._can_move(room):
            return
        for seat in list(room.seats.values()):
            if seat.room is room and (player := self._players.get(seat)):
                player.contain(player.move_to, node)

    def _reunite(self, room: HostedRoom, node: Node) -> None:
        """Send a displaced room's players to its key's owner, unless that would end a match."""
        rules = room.rules
        is_endless = rules.join is not None and not rules.min_players
        if self._lobby.is_waiting(room) or (is_endless and room.is_open):
            self._move(room, node)
