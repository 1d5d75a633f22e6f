"""The public rooms that each node shows the others, in its heartbeat.

A listing is a line of JSON with the number of public rooms of each game that the node serves, and
then a ``Rooms`` message with the best of them.
"""

import json
from collections import Counter
from collections.abc import Iterable
from itertools import islice

from ...netcode.protocol import ListedRoom, Rooms
from ...netcode.protocol.listing import shortlist
from ...service.cluster.member import ClusterMember
from ...service.cluster.node import MAX_GAMES, Node

ROOMS_IN_A_VIEW = 512
"""The other nodes' listings hold this many rooms in all, which bounds a heartbeat's answer."""
MAX_SHARED = 170
"""The most rooms in one node's listing, which is then 4 KiB."""


def make_listing(games: Iterable[str], rooms: list[ListedRoom], others: int) -> bytes:
    """Make this node's listing. The more ``others`` there are, the fewer rooms it shows."""
    counts = Counter(room.game for room in rooms)
    totals = {game: counts[game] for game in islice(games, MAX_GAMES)}
    line = json.dumps(totals, ensure_ascii=False, separators=(",", ":")).encode()
    most = min(ROOMS_IN_A_VIEW // max(others, 1), MAX_SHARED)
    return line + b"\n" + Rooms(len(rooms), shortlist(rooms, most)).encode()


def read_listing(listing: bytes) -> tuple[dict[str, int], list[ListedRoom]]:
    """The totals by game, and the rooms that are shown. Both are empty if it is malformed."""
    line, _, rest = listing.partition(b"\n")
    try:
        totals, rooms = json.loads(line), Rooms.decode(rest)
        rooms.encode()  # Check that it can be sent on, or one bad name would spoil every answer.
    except (ValueError, RecursionError):
        return {}, []
    valid = isinstance(totals, dict) and all(type(total) is int for total in totals.values())
    return (totals, rooms.rooms) if valid else ({}, [])


class SharedRooms:
    """The other nodes' listings. It reads only the member's view, so it costs no Redis command."""

    def __init__(self, member: ClusterMember) -> None:
        self._member = member
        self._view: dict[bytes, Node] = {}
        self._shown: dict[int, tuple[ListedRoom, Node]] = {}
        self._unshown: dict[str, int] = {}

    def rooms(self) -> tuple[list[ListedRoom], dict[str, int]]:
        """Return the other nodes' listed rooms, and by game how many more they have."""
        self._follow_view()
        return [room for room, _ in self._shown.values()], self._unshown

    def node_with(self, room_id: int) -> Node | None:
        """The node on which that listed room has a seat."""
        self._follow_view()
        room, node = self._shown.get(room_id, (None, None))
        return node if room and room.open else None

    def _follow_view(self) -> None:
        if self._member.others is self._view:
            return
        self._view, self._shown, self._unshown = self._member.others, {}, {}
        for node in filter(self._member.can_send_to, self._view.values()):
            totals, rooms = read_listing(node.listing)
            self._shown |= {room.id: (room, node) for room in rooms}
            shown = Counter(room.game for room in rooms)
            for game, total in totals.items():
                self._unshown[game] = self._unshown.get(game, 0) + max(total - shown[game], 0)
