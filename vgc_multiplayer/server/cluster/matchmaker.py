"""Bringing one game's strangers together, whichever nodes they are on."""

from collections.abc import Callable
from typing import Any

from ...netcode.rules import Rules
from ...service.cluster.directory import Miss
from ...service.cluster.member import ClusterMember
from ...service.cluster.node import Node
from ..rooms.lobby import HostedRoom, Lobby
from .keys import game_of, room_key
from .router import RESERVE

CLAIM_INTERVAL = 0.5


class Matchmaker:
    """Claims one game's key for as long as this node has a public seat to fill. One node gets it.

    The other nodes send their strangers to the key's owner: newcomers at once, if they have no seat
    for them, and waiting players once two claims in a row have failed. The owner sends nobody
    away, so nobody goes in circles.

    A player who cannot be moved is *stranded*, so the others must come to them. A node therefore
    gives way, by not claiming the key, to a node with a stranded player. It also gives way when it
    is nearly full. It does neither while it has a stranded player itself.

    Args:
        move: Sends a room's players to a node, if they can all be moved.
        can_move: Whether they can.
    """

    def __init__(
        self,
        rules: Rules[Any, Any],
        lobby: Lobby,
        member: ClusterMember,
        move: Callable[[HostedRoom, Node], None],
        can_move: Callable[[HostedRoom], bool],
    ) -> None:
        self.rules, self.game = rules, game_of(rules)
        self.key = room_key(self.game, "")
        self._lobby, self._member, self._move, self._can_move = lobby, member, move, can_move
        self._connection_share = self._claim_at = 0.0
        self._claiming = self._giving_way = False
        self._waited: set[HostedRoom] = set()  # The rooms that were waiting at the last answer.

    @property
    def wants_key(self) -> bool:
        return self._wants_players and not self._giving_way

    @property
    def is_stranded(self) -> bool:
        """Whether a player waits here who cannot be moved."""
        waiting = self._lobby.waiting_rooms(self.rules)
        return self._wants_players and not all(map(self._can_move, waiting))

    def advance(self, now: float, connection_share: float) -> None:
        """``connection_share`` is how much of its limit on connections this node uses."""
        self._connection_share = connection_share
        if not self._wants_players:
            self._claim_at = 0.0
            self._member.release_if_unused(self.key)
        elif now >= self._claim_at and not self._claiming:
            self._claim_at, self._claiming = now + CLAIM_INTERVAL, True
            self._giving_way = self._has_better_node() and not self.is_stranded
            # A cautious claim, so that after an outage the key goes back to the node that had it.
            ask = self._member.find if self._giving_way else self._member.claim
            ask(self.key, self._on_answer)

    @property
    def _wants_players(self) -> bool:
        return self._connection_share < 1 and self._lobby.has_public_seat(self.rules)

    def _has_better_node(self) -> bool:
        member, game = self._member, self.game
        if self._connection_share >= 1 - RESERVE and member.nodes_with_space(game):
            return True
        return any(game in n.stranded and member.can_send_to(n) for n in member.others.values())

    def _on_answer(self, owner: Node | Miss) -> None:
        self._claiming, waited, self._waited = False, self._waited, set()
        if isinstance(owner, Node) and self._member.can_send_to(owner):
            self._waited = set(self._lobby.waiting_rooms(self.rules))
            for room in self._waited & waited:
                self._move(room, owner)
