"""Private rooms whose names another node took while this one was out of touch."""

from collections.abc import Callable
from functools import partial
from math import inf

from ...clock import monotonic
from ...service.cluster.directory import Miss
from ...service.cluster.member import Member
from ...service.cluster.node import Node
from ..rooms.lobby import HostedRoom
from . import matchmaker


class DisplacedRooms:
    """Each keeps claiming its name, until it has it back or closes.

    Args:
        on_taken: Given a room and the node that still has its name, after each claim that fails.
    """

    def __init__(self, member: Member, on_taken: Callable[[HostedRoom, Node, float], None]) -> None:
        self._member, self._on_taken = member, on_taken
        self._claim_at: dict[tuple[bytes, HostedRoom], float] = {}

    def add(self, key: bytes, room: HostedRoom) -> None:
        self._claim_at.setdefault((key, room), 0.0)

    def advance(self, now: float) -> None:
        for (key, room), due in list(self._claim_at.items()):
            if room.closed or self._member.holds(key):
                del self._claim_at[key, room]
            elif now >= due:
                self._claim_at[key, room] = inf
                self._member.claim(key, partial(self._on_answer, key, room))

    def _on_answer(self, key: bytes, room: HostedRoom, found: Node | Miss) -> None:
        if (key, room) in self._claim_at and not room.closed:
            now = monotonic()
            self._claim_at[key, room] = now + matchmaker.CLAIM_INTERVAL
            if isinstance(found, Node) and self._member.can_send_to(found):
                self._on_taken(room, found, now)
