"""Messages grouped by type, or by size where they have none, with each group's statistics."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from vgc_multiplayer.messages.decoded import Decoded
from vgc_multiplayer.text import printable

# Types and sizes past these count as "others", so that random traffic cannot grow the table.
MAX_GROUPS = 1000
MAX_SIZES = 64
_OTHERS = -1


@dataclass(slots=True)
class FlowStats:
    """The messages of one group in one direction. Times are in seconds."""

    count: int = 0
    size: int = 0
    first: float = 0
    last: float = 0
    shortest: float = math.inf
    longest: float = 0

    @property
    def mean_gap(self) -> float:
        return (self.last - self.first) / (self.count - 1) if self.count > 1 else 0

    def add(self, time: float, size: int) -> None:
        if self.count:
            gap = time - self.last
            if gap < self.shortest:
                self.shortest = gap
            if gap > self.longest:
                self.longest = gap
        else:
            self.first = time
        self.count += 1
        self.size += size
        self.last = time


@dataclass
class Group:
    key: str | int
    """The type's name or the size. Unlike a group's number, a key is the same in every run."""
    name: str
    filter: str
    """An expression that matches its messages, if there is one."""
    flows: tuple[FlowStats, FlowStats] = field(default_factory=lambda: (FlowStats(), FlowStats()))

    def forget(self) -> None:
        self.flows = FlowStats(), FlowStats()


class Groups(list[Group]):
    """The groups by number. Group 0 takes the messages that would exceed the limits."""

    def __init__(self) -> None:
        super().__init__([Group(_OTHERS, name_of(_OTHERS), "")])
        self._numbers: dict[str | int, int] = {_OTHERS: 0}
        self._sizes = 0

    def number_of(self, size: int, decoded: Decoded | None) -> int:
        key = decoded.name if decoded else size
        if number := self._numbers.get(key):
            return number
        if len(self) >= MAX_GROUPS or (not decoded and self._sizes >= MAX_SIZES):
            return 0
        name = name_of(key)
        if isinstance(key, str):
            self.append(Group(key, name, f"type == {name if name.isidentifier() else repr(name)}"))
        else:
            self._sizes += 1
            self.append(Group(key, name, f"size == {size}"))
        self._numbers[key] = len(self) - 1
        return len(self) - 1

    def numbers_of(self, keys: Iterable[str | int]) -> list[int]:
        """The numbers of the groups with these keys, leaving out any not yet seen."""
        return [self._numbers[key] for key in keys if key in self._numbers]


def name_of(key: str | int) -> str:
    if isinstance(key, str):
        return printable(key[:80])
    return "others" if key == _OTHERS else f"{key:,} byte{'s' * (key != 1)}"
