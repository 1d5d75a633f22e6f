"""The one decision on where a client plays: here, at another node, or nowhere."""

from enum import Enum, auto
from typing import NamedTuple

from ...netcode.authority.handshake import JoinRequest
from ...netcode.protocol.goodbye import RefusedError
from ...pipe.link.pool import Pool
from ...reasons import Code, Reason
from ...service.cluster.directory import Miss
from ...service.cluster.member import MAX_HOPS, ClusterMember
from ...service.cluster.node import ID_SIZE, Node
from ..limits import Limits
from ..rooms.lobby import Lobby
from .keys import game_asked_for, game_of, room_key
from .shared_rooms import SharedRooms

IMBALANCE = 0.1
"""A new room stays on the node that was dialled, unless another is emptier by this much."""
RESERVE = 0.05
"""The share of its connections that a node keeps, if it can, for clients whom it will send on."""

NO_DIRECTORY = Reason(Code.TRY_AGAIN, "the server cannot look up its rooms just now")
NO_NODE = Reason(Code.TRY_AGAIN, "the server that has the room does not answer")
NO_SEAT = Reason(Code.TRY_AGAIN, "the servers have no seat just now")
_ALL_FULL = Reason(Code.FULL, "every server that has this game is full, or stopping")


class ClusterRequest(JoinRequest):
    """What a client asks for, and what has been found out for it so far."""

    def __init__(
        self, asked: JoinRequest, address: str, *, can_redial: bool, no_new_seat: Reason | None
    ) -> None:
        super().__init__(asked.hello, asked.join)
        self.address, self.can_redial = address, can_redial
        self.no_new_seat = no_new_seat
        """If set, it may only rejoin, and is otherwise refused with this."""
        self.game = game_asked_for(self.hello)
        self.key = room_key(self.game, self.room)
        self.seated_by = self.join.token[:ID_SIZE] if any(self.join.token) else None
        """If it is rejoining, the id of the node that seated it."""
        self.hops = 0
        """How many nodes have sent it on."""
        self.seat_owner: Node | Miss | None = None
        """The directory's answer to ``FIND_SEAT``."""
        self.room_owner: Node | Miss | None = None
        """Its answer to ``FIND_ROOM`` or ``CLAIM_ROOM``."""
        self.forward_failed = False
        """The node that it was to be forwarded to did not answer."""


class SeatHere(NamedTuple):
    """Hand the client to this node's lobby."""


class RedirectTo(NamedTuple):
    node: Node


class ForwardTo(NamedTuple):
    node: Node


class Refuse(NamedTuple):
    reason: Reason
    own_reason: str = ""
    """The words for our log, if they are not the client's."""


class Ask(Enum):
    """Put this question to the directory, note its answer in the request, and decide again."""

    FIND_SEAT = auto()
    FIND_ROOM = auto()
    CLAIM_ROOM = auto()


Decision = SeatHere | RedirectTo | ForwardTo | Refuse | Ask


class JoinRouter:
    """Decides which node seats a player. It changes nothing, and waits for nothing."""

    def __init__(
        self,
        lobby: Lobby,
        member: ClusterMember,
        shared_rooms: SharedRooms,
        pool: Pool,
        limits: Limits,
    ) -> None:
        self.games = {game_of(rules): rules for rules in lobby.games.values()}
        """Ours, by their ids in the directory."""
        self._lobby, self._member, self._shared_rooms = lobby, member, shared_rooms
        self._pool, self._limits = pool, limits

    @property
    def connection_share(self) -> float:
        """How much of the limit on connections is taken. Newcomers give way, so do not count."""
        return (len(self._pool.peers) - len(self._pool.newcomers)) / self._limits.connections

    @property
    def fill(self) -> float:
        """From 0 when this node is empty, to 1 when it takes no new room from another."""
        shares = len(self._lobby.rooms) / self._limits.rooms, self.connection_share / (1 - RESERVE)
        return 1.0 if self._lobby.draining else min(1.0, max(shares))

    def decide(self, request: ClusterRequest, now: float) -> Decision:
        """Say where a client plays, or what the directory must be asked first."""
        rules = self.games.get(request.game)
        if refusal := self._mismatch(request):
            return refusal
        if rules and self._lobby.seat_for(request.join.token, rules):
            return SeatHere()
        if kick := self._lobby.kick_for(request, request.address, now):
            return Refuse(kick)
        if request.forward_failed:  # Only a stranger is as well off here as there.
            stays = not (request.room or request.seated_by) and self._can_seat_stranger(request)
            return SeatHere() if stays else Refuse(NO_NODE)
        seated_elsewhere = request.seated_by not in (None, self._member.id) and not request.hops
        if seated_elsewhere and request.seat_owner is not Miss.NOBODY:
            return self._follow_token(request)
        if request.no_new_seat:
            return Refuse(request.no_new_seat)
        return self._place_friend(request) if request.room else self._place_stranger(request)

    def _mismatch(self, request: ClusterRequest) -> Refuse | None:
        """Refuse a client who cannot play. A game that we lack is for its own node to judge."""
        nodes = self._member.others.values()
        try:
            if request.game in self.games or not any(request.game in node.games for node in nodes):
                self._lobby.check(request)
        except RefusedError as refusal:
            return Refuse(refusal.reason, refusal.own_reason)
        return None

    def _follow_token(self, request: ClusterRequest) -> Decision:
        owner = request.seat_owner
        if owner is None:
            return Ask.FIND_SEAT
        if not isinstance(owner, Node):
            return Refuse(NO_DIRECTORY)
        return _send_to(owner, request) if self._member.can_send_to(owner) else Refuse(NO_NODE)

    def _place_friend(self, request: ClusterRequest) -> Decision:
        """Find the private room, wherever it is, or else a node to make it on."""
        lobby, member, owner = self._lobby, self._member, request.room_owner
        rules = self.games.get(request.game)
        room = lobby.named_room(rules, request.room) if rules else None
        if room and lobby.draining and not room.is_open and member.nodes_with_space(request.game):
            return Refuse(NO_SEAT)  # The name is free again when this match has ended.
        # A key that we hold with no room may be about to be released, so it is claimed afresh.
        if rules and member.holds(request.key) and (room or owner is not None):
            return SeatHere()
        # If the room is here, another node has taken its name, and the friends may be there.
        better = None if room else self._better_node(request)
        if question := self._question_for(request, better):
            return question
        if isinstance(owner, Node) and member.can_send_to(owner):
            return _send_to(owner, request)
        if owner is not Miss.NOBODY:
            return Refuse(NO_NODE if isinstance(owner, Node) else NO_DIRECTORY)
        return _send_to(better, request) if better else Refuse(_ALL_FULL)

    def _place_stranger(self, request: ClusterRequest) -> Decision:
        """Find a public seat, or else a node to make a room on."""
        owner, sent_here = request.room_owner, self._was_sent_here(request)
        if not sent_here and (node := self._shared_rooms.node_with(request.chosen)):
            return _send_to(node, request)
        if self._can_seat_stranger(request) if sent_here else self._has_public_seat(request):
            return SeatHere()
        better = self._better_node(request)
        if question := self._question_for(request, better):
            return question
        if isinstance(owner, Node) and self._member.can_send_to(owner):
            return _send_to(owner, request)
        # Strangers can do without the directory. They are brought together when it is back.
        if better:
            return _send_to(better, request)
        return SeatHere() if request.game in self.games else Refuse(_ALL_FULL)

    def _question_for(self, request: ClusterRequest, better: Node | None) -> Ask | None:
        """What the directory must still be asked. A room is made here only after a claim."""
        if request.game in self.games and not better:
            return Ask.CLAIM_ROOM if request.room_owner in (None, Miss.NOBODY) else None
        return Ask.FIND_ROOM if request.room_owner is None else None

    def _better_node(self, request: ClusterRequest) -> Node | None:
        """Where a new room should go, if not here."""
        fill, can_stay = self.fill, self._can_make_room(request)
        # While the directory is down, a node that looks emptier may have died long ago.
        if can_stay and (self._was_sent_here(request) or not self._member.load.directory_up):
            return None
        max_fill = fill - IMBALANCE if can_stay and fill < 1 else 1.0
        nodes = [
            node for node in self._member.nodes_with_space(request.game) if node.fill < max_fill
        ]
        # The emptier of two at random, since every node would pick the very emptiest at once.
        return min(nodes[:2], key=lambda node: node.fill, default=None)

    def _was_sent_here(self, request: ClusterRequest) -> bool:
        """Whether another node chose this one for a new seat, and not for an old one."""
        return bool(request.hops) and request.seated_by != self._member.id

    def _can_make_room(self, request: ClusterRequest) -> bool:
        has_space = len(self._lobby.rooms) < self._limits.rooms and not self._lobby.draining
        return has_space and request.game in self.games

    def _has_public_seat(self, request: ClusterRequest) -> bool:
        rules = self.games.get(request.game)
        return rules is not None and self._lobby.has_public_seat(rules)

    def _can_seat_stranger(self, request: ClusterRequest) -> bool:
        return self._can_make_room(request) or self._has_public_seat(request)


def _send_to(node: Node, request: ClusterRequest) -> Decision:
    if request.hops >= MAX_HOPS:
        return Refuse(NO_SEAT)
    return RedirectTo(node) if request.can_redial else ForwardTo(node)
