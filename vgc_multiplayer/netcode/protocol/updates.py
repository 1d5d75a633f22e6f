"""Reading an ``Update``: its header, and the whole state that its delta stands for."""

from typing import NamedTuple, Self

from ...messages import DecodeError
from . import DEFLATED, HISTORY, UPDATE, Kind, ahead32
from .delta import apply_delta, inflate


class Update(NamedTuple):
    """The fields that ``docs/protocols/netcode.md`` describes."""

    epoch: int
    tick: int
    age: int
    applied: int
    command: int
    echo: int
    match: int
    phase: int
    detail: int
    flags: int
    delta: bytes

    @classmethod
    def decode(cls, data: bytes) -> Self:
        """Raises ``DecodeError`` unless the data is an update."""
        if len(data) < UPDATE.size or data[0] != Kind.UPDATE:
            raise DecodeError("the message is not an update")
        return cls._make((*UPDATE.unpack_from(data)[1:], data[UPDATE.size :]))


class StateHistory:
    """The recent encoded states, on which later deltas are based."""

    def __init__(self) -> None:
        self._states: dict[int, bytes] = {}  # By tick, oldest first.

    def rebuild(self, update: Update) -> bytes:
        """Return an update's whole state. Raises ``DecodeError`` if it is bad or has no base."""
        base = self._states.get((update.tick - update.age) % 2**32) if update.age else b""
        if base is None:
            raise DecodeError("the update's base is not among the recent states")
        return apply_delta(base, inflate(update.delta) if update.flags & DEFLATED else update.delta)

    def keep(self, update: Update, state: bytes) -> None:
        """Remember an update's state, and forget those that no later delta can be based on."""
        states, base_tick = self._states, update.tick - update.age
        states[update.tick] = state
        while len(states) > HISTORY or (update.age and ahead32(next(iter(states)), base_tick) < 0):
            del states[next(iter(states))]
