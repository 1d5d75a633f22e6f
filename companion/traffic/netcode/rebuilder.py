"""Whole states, from the deltas and pieces that protocol 2 sends."""

from vgc_multiplayer.messages import DecodeError
from vgc_multiplayer.netcode.protocol import HISTORY, UPDATE, Kind
from vgc_multiplayer.netcode.protocol.delta import apply_delta
from vgc_multiplayer.netcode.protocol.pieces import Assembler


class Rebuilder:
    """One direction's recent states, kept as a guest keeps them."""

    def __init__(self) -> None:
        self._pieces = Assembler()
        self._states: dict[tuple[int, int], bytes] = {}  # By epoch and tick.

    def rebuild(self, data: bytes) -> bytes | None:
        """If this completes an update whose base we have: its heading, and then its whole state."""
        if data[0] in (Kind.HELLO, Kind.SEATED):
            self._pieces, self._states = Assembler(), {}
        try:
            whole = self._pieces.add(data) if data[0] == Kind.PIECE else data
            if not (whole and whole[0] == Kind.UPDATE and len(whole) >= UPDATE.size):
                return None
            _, epoch, tick, age, *_ = UPDATE.unpack_from(whole)
            if (base := self._states.get((epoch, tick - age)) if age else b"") is None:
                return None
            state = self._states[epoch, tick] = apply_delta(base, whole[UPDATE.size :])
        except DecodeError:
            return None
        if len(self._states) > HISTORY:
            del self._states[next(iter(self._states))]
        return whole[: UPDATE.size] + state
