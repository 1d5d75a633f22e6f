"""Commands: one-off messages from a player, run once and in order even across a rejoin."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice

from ...messages import DecodeError, Message
from ..player_values import fault_from_player
from ..rules import MAX_ONE_OFF
from ..states import decode_strictly, encode_strictly
from . import COMMAND, Kind, ahead

IN_FLIGHT = 32
"""How many commands may have been sent and not yet run."""
MAX_UNSENT = 4096


def pack_one_off(types: Sequence[type[Message]], what: str, message: object) -> tuple[int, bytes]:
    """Encode a command or an event. Return its index in ``types``, and its bytes."""
    if not isinstance(message, Message) or type(message) not in types:
        names = ", ".join(cls.__name__ for cls in types) or "none"
        raise TypeError(f"{type(message).__name__} is not one of the rules' {what} ({names})")
    data = encode_strictly(message)
    if len(data) > MAX_ONE_OFF:
        name = type(message).__name__
        raise ValueError(
            f"{what} hold at most {MAX_ONE_OFF} bytes, and this {name} has {len(data)}"
        )
    return types.index(type(message)), data


def unpack_one_off(types: Sequence[type[Message]], index: int, data: bytes) -> Message | None:
    """Decode a command or an event, or return None if it is not valid."""
    if index >= len(types) or len(data) > MAX_ONE_OFF:
        return None
    try:
        return decode_strictly(types[index], data)
    except DecodeError:
        return None


class CommandOutbox:
    """A guest's commands, each kept until the authority says that it has run."""

    def __init__(self, types: Sequence[type[Message]]) -> None:
        self._types = types
        self._kept: deque[tuple[int, bytes]] = deque()
        self._confirmed = 0  # The number of the last command that the authority has dealt with.
        self._sent = 0  # How many of those kept have been sent.
        self._held = False  # After a rejoin, until a snapshot shows whether their match goes on.

    def add(self, command: Message, *, void: bool = False) -> None:
        """Check a command, and keep it unless it is ``void``."""
        packed = pack_one_off(self._types, "commands", command)
        if fault := fault_from_player(command):
            raise ValueError(fault)
        if len(self._kept) >= MAX_UNSENT:
            raise OverflowError(f"{MAX_UNSENT:,} commands are waiting already")
        if not void:
            self._kept.append(packed)

    def due(self) -> Iterator[bytes]:
        """The messages that may be sent now."""
        for index, data in list(islice(self._kept, self._sent, 0 if self._held else IN_FLIGHT)):
            self._sent += 1
            yield COMMAND.pack(Kind.COMMAND, (self._confirmed + self._sent) & 0xFFFF, index) + data

    def confirm(self, number: int) -> None:
        """Forget the commands up to this number, which a snapshot says are dealt with."""
        self._held = False
        if 0 < (count := ahead(number, self._confirmed)) <= len(self._kept):
            for _ in range(count):
                self._kept.popleft()
            self._confirmed, self._sent = number, max(0, self._sent - count)

    def resume(self, number: int) -> None:
        """On a new connection to the same seat, send again all that follow this one."""
        self.confirm(number)
        self._sent, self._held = 0, True

    def drop_unsent(self) -> None:
        """Discard the unsent commands of a match that has ended. The authority voids the rest."""
        self._kept = deque(islice(self._kept, self._sent))

    def restart(self) -> None:
        """Forget the commands that were meant for a seat which has been lost."""
        self._kept.clear()
        self._confirmed = self._sent = 0


class CommandQueue:
    """One player's commands, waiting on the authority for their ticks."""

    __slots__ = ("_types", "closed", "done", "waiting")

    def __init__(self, types: Sequence[type[Message]]) -> None:
        self.done = 0
        """The number of the last command that was run or voided."""
        self.closed = False
        """Commands are void on arrival, because the player may still be seeing a finished match."""
        self.waiting: deque[Message | None] = deque()
        """An invalid command is None, so that those after it keep their numbers."""
        self._types = types

    def accept(self, data: bytes) -> bool:
        """False unless it is valid, the next in order, and within the window."""
        if len(data) < COMMAND.size or len(self.waiting) >= IN_FLIGHT:
            return False
        _, number, index = COMMAND.unpack_from(data)
        if ahead(number, self.done) != len(self.waiting) + 1:
            return False
        command = unpack_one_off(self._types, index, data[COMMAND.size :])
        if command is not None and fault_from_player(command):
            command = None
        self.waiting.append(command)
        if self.closed or not self._types:
            self.take(IN_FLIGHT)
        return command is not None

    def take(self, most: int) -> list[Message]:
        taken = [self.waiting.popleft() for _ in range(min(most, len(self.waiting)))]
        self.done = (self.done + len(taken)) & 0xFFFF
        return [command for command in taken if command is not None]

    def close(self) -> None:
        """Void the waiting commands of a match that has ended, and those still on their way."""
        self.take(IN_FLIGHT)
        self.closed = bool(self._types)
