"""Rooms that an outage of the directory may have split from the players they were meant for."""

from collections.abc import Callable
from functools import partial
from math import inf

from ...service.cluster.directory import Miss
from ...service.cluster.member import ClusterMember
from ...service.cluster.node import Node
from ..rooms.lobby import HostedRoom
from .matchmaker import CLAIM_INTERVAL


class DisplacedRooms:
    """Each keeps claiming its key, until this node has that or the room needs it no more.

    A room is displaced if another node took its key while this one was out of touch, or if it was
    opened for strangers while the directory was down.

    Args:
        on_taken: Given a room and the node that has its key, after each claim that fails.
    """

    def __init__(self, member: ClusterMember, on_taken: Callable[[HostedRoom, Node], None]) -> None:
        self._member, self._on_taken = member, on_taken
        self._claim_at: dict[tuple[bytes, HostedRoom], float] = {}

    def add(self, key: bytes, room: HostedRoom) -> None:
        self._claim_at.setdefault((key, room), 0.0)

    def advance(self, now: float) -> None:
        member = self._member
        is_up = member.load.directory_up
        for (key, room), due in list(self._claim_at.items()):
            # A full public room needs no key, but it may have a seat again when the outage ends.
            is_resolved = is_up and (member.holds(key) or not (room.name or room.is_open))
            if room.closed or is_resolved:
                del self._claim_at[key, room]
            elif is_up and now >= due:
                self._claim_at[key, room] = inf
                member.claim(key, partial(self._on_answer, key, room))

    def _on_answer(self, key: bytes, room: HostedRoom, owner: Node | Miss) -> None:
        if (key, room) in self._claim_at and not room.closed:
            self._claim_at[key, room] = self._member.clock() + CLAIM_INTERVAL
            if isinstance(owner, Node) and self._member.can_send_to(owner):
                self._on_taken(room, owner)
