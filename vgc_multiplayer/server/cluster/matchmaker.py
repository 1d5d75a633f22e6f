"""Bringing one game's strangers together, whichever nodes they are on."""

from collections.abc import Callable
from typing import Any

from ...clock import monotonic
from ...netcode.rules import Rules
from ...service.cluster.directory import Miss
from ...service.cluster.member import Member
from ...service.cluster.node import Node
from ..rooms.lobby import HostedRoom, Lobby
from .keys import game_of, room_key

CLAIM_INTERVAL = 0.5


class Gathering:
    """A node with a public seat to fill keeps claiming the game's key. One of them has it.

    That one is sent the newcomers of nodes that have no such seat, and the players whom the others
    have kept waiting from one claim to the next. It never sends any away, so none go in circles.

    A node gives way to one with a waiting player who cannot be moved, and to any with space once it
    is nearly full. It does neither while it has such a player itself.

    Args:
        move: Sends a room's players to a node.
        can_move: Whether all of a room's players could be sent.
    """

    def __init__(
        self,
        rules: Rules[Any, Any],
        lobby: Lobby,
        member: Member,
        move: Callable[[HostedRoom, Node, float], None],
        can_move: Callable[[HostedRoom], bool],
    ) -> None:
        self.rules, self._game = rules, game_of(rules)
        self.key = room_key(self._game, "")
        self.takes_callers = True
        """The node is not at its limit of connections."""
        self.nearly_full = False
        """Callers who were on their way might find it at that limit."""
        self._lobby, self._member, self._move, self._can_move = lobby, member, move, can_move
        self._claim_at = 0.0
        self._claiming = self._giving_way = False
        self._waiting: set[HostedRoom] = set()

    @property
    def has_seat(self) -> bool:
        lobby = self._lobby
        return not lobby.draining and lobby.open_public_room(self.rules) is not None

    @property
    def wants_players(self) -> bool:
        return self.takes_callers and self.has_seat

    @property
    def wants_key(self) -> bool:
        return self.wants_players and not self._giving_way

    @property
    def is_stranded(self) -> bool:
        """Whether a player waits here who cannot be moved."""
        return self.wants_players and not all(
            map(self._can_move, self._lobby.waiting_rooms(self.rules))
        )

    def start(self) -> None:
        """A claim that was on its way when the node last closed will never be answered."""
        self._claiming = False

    def advance(self, now: float) -> None:
        if not self.wants_players:
            self._claim_at = 0.0
            self._member.review(self.key)
        elif now >= self._claim_at and not self._claiming:
            self._claim_at, self._claiming = now + CLAIM_INTERVAL, True
            self._giving_way = self._has_better_node() and not self.is_stranded
            ask = self._member.find if self._giving_way else self._member.claim
            ask(self.key, self._on_answer, cautious=False)

    def _has_better_node(self) -> bool:
        member, game = self._member, self._game
        if self.nearly_full and member.with_space(game):
            return True
        return any(game in n.stranded and member.can_send_to(n) for n in member.others.values())

    def _on_answer(self, found: Node | Miss) -> None:
        self._claiming, before, self._waiting = False, self._waiting, set()
        if isinstance(found, Node) and self._member.can_send_to(found):
            self._waiting = set(self._lobby.waiting_rooms(self.rules))
            for room in self._waiting & before:
                self._move(room, found, monotonic())
