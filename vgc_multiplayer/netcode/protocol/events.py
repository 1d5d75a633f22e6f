"""Events: one-off messages to a player, delivered once and in order even across a rejoin."""

from collections import deque
from collections.abc import Sequence

from ...messages import Message
from . import EVENT, Kind, ahead, ahead32
from .commands import unpack_one_off

MAX_EVENTS = 8192
"""How many the authority keeps for a player, and how many a session keeps for its program."""


class EventOutbox:
    """The events for one player, each kept until they confirm it."""

    def __init__(self) -> None:
        self.overflowed = False
        """An event did not fit and was lost, so the player cannot go on as if nothing had."""
        self._unsent: deque[bytes] = deque()
        self._unconfirmed: deque[bytes] = deque()
        self.newest = 0
        self._confirmed = 0

    def add(self, tick: int, index: int, data: bytes) -> None:
        self.overflowed |= len(self._unsent) + len(self._unconfirmed) >= MAX_EVENTS
        if not self.overflowed:
            self.newest = (self.newest + 1) & 0xFFFF
            self._unsent.append(
                EVENT.pack(Kind.EVENT, self.newest, tick & 0xFFFFFFFF, index) + data
            )

    def next_message(self) -> bytes | None:
        if not self._unsent:
            return None
        self._unconfirmed.append(self._unsent.popleft())
        return self._unconfirmed[-1]

    def confirm(self, number: int) -> None:
        if 0 < (count := ahead(number, self._confirmed)) <= len(self._unconfirmed):
            for _ in range(count):
                self._unconfirmed.popleft()
            self._confirmed = number

    def resume(self, number: int) -> None:
        """On a new connection, send again all that follow this one."""
        self.confirm(number)
        self._unsent.extendleft(reversed(self._unconfirmed))
        self._unconfirmed.clear()


class EventInbox:
    """A guest's events, waiting for its view to reach their ticks."""

    def __init__(self, types: Sequence[type[Message]]) -> None:
        self.newest = 0
        self._types = types
        self._waiting: deque[tuple[int | None, Message]] = deque(maxlen=MAX_EVENTS)  # With ticks.

    def accept(self, data: bytes) -> bool:
        """False if it is invalid or out of order, or if it pushes out one that was never taken."""
        if len(data) < EVENT.size:
            return False
        _, number, tick, index = EVENT.unpack_from(data)
        if ahead(number, self.newest) != 1:
            return False
        self.newest, had_room = number, len(self._waiting) < MAX_EVENTS
        if (event := unpack_one_off(self._types, index, data[EVENT.size :])) is not None:
            self._waiting.append((tick, event))
        return event is not None and had_room

    def release(self) -> None:
        """Make the waiting events due at once, since their room is no longer in view."""
        self._waiting = deque(((None, event) for _, event in self._waiting), MAX_EVENTS)

    def take(self, tick: int | None) -> list[Message]:
        """Remove and return the events up to this tick. With None, only those released."""
        due, waiting = [], self._waiting
        while waiting:
            at, event = waiting[0]
            if at is not None and (tick is None or ahead32(at, tick) > 0):
                break
            waiting.popleft()
            due.append(event)
        return due
