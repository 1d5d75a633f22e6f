"""Choosing which records of a stream to show."""

from collections.abc import Iterable, Iterator

from vgc_multiplayer.targets import Target

from .capture import Record
from .decode import Types
from .filter import Filter
from .netcode.follower import Follower


class Selection:
    """Prepares each record for decoding, and applies the filter. It must see all, in order.

    Args:
        connections: Connects and disconnects pass whatever the filter says.
    """

    def __init__(
        self, types: Types | None, filter: Filter | None, *, connections: bool = False
    ) -> None:
        self.filter = filter
        self.passed = 0
        """How many incoming messages have passed."""
        self.limit: int | None = None
        """Once ``passed`` reaches this, nothing else passes."""
        self._types, self._connections = types, connections
        self._follow = Follower(types).follow
        self._hidden: dict[str, Target | None] = {}  # By direction, the layout of a hidden connect.

    @property
    def full(self) -> bool:
        return self.passed == self.limit

    def take(self, record: Record) -> Record | None:
        """Return the record to show, or None."""
        if self._types:
            self._types.note_connection(record)
        record, test = self._follow(record), self.filter
        status = self._connections and record.kind in ("connected", "disconnected")
        shown = not self.full and (status or test is None or test(record))
        if record.kind == "connected":
            side = (record.extra or {}).get("side")
            for direction in ["in"] if side == "A" else ["out"] if side == "B" else ["in", "out"]:
                self._hidden[direction] = None if shown else record.layout()
        if not shown:
            return None
        self.passed += record.direction == "in"
        if layout := self._hidden.get(record.direction):  # So that filtered JSON still decodes.
            mark = {"console": True} if layout == "console" else {"layout": layout}
            return record._replace(extra={**mark, **(record.extra or {})})
        return record

    def over(self, records: Iterable[Record]) -> Iterator[Record]:
        return filter(None, map(self.take, records))
