"""Whole states, from the deltas and pieces that the netcode sends."""

from vgc_multiplayer.messages import DecodeError
from vgc_multiplayer.netcode.protocol import UPDATE, Kind
from vgc_multiplayer.netcode.protocol.pieces import Assembler
from vgc_multiplayer.netcode.protocol.updates import StateHistory, Update


class Rebuilder:
    """Follows one direction's updates, with the code that a guest uses."""

    def __init__(self) -> None:
        self._pieces, self._history = Assembler(), StateHistory()
        self._epoch: int | None = None

    def rebuild(self, data: bytes) -> bytes | None:
        """If this completes an update whose base we have: its heading, and then its whole state."""
        if data[0] in (Kind.HELLO, Kind.SEATED):
            self._pieces, self._epoch = Assembler(), None
        try:
            whole = self._pieces.add(data) if data[0] == Kind.PIECE else data
            if not whole or whole[0] != Kind.UPDATE:
                return None
            update = Update.decode(whole)
            if update.epoch != self._epoch:
                self._history, self._epoch = StateHistory(), update.epoch
            state = self._history.rebuild(update)
        except DecodeError:
            return None
        self._history.keep(update, state)
        return whole[: UPDATE.size] + state
