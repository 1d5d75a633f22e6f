"""A message that is too large for a guest or for a datagram, in pieces."""

from ...messages import DecodeError
from ..rules import MAX_STATE
from . import PIECE, UPDATE, Kind

_MAX_WHOLE = UPDATE.size + MAX_STATE + 3
_MAX_PIECES = 4096
_MAX_UNFINISHED = 4


def split(message: bytes, largest: int, serial: int) -> list[bytes]:
    """The message itself if it fits, and otherwise its pieces."""
    if len(message) <= largest:
        return [message]
    size = largest - PIECE.size
    starts = range(0, len(message), size)
    return [
        PIECE.pack(Kind.PIECE, serial & 0xFF, index, len(starts)) + message[start : start + size]
        for index, start in enumerate(starts)
    ]


class Assembler:
    """Joins pieces, which on the lane may be lost, repeated or out of order."""

    def __init__(self) -> None:
        self._unfinished: dict[tuple[int, int], dict[int, bytes]] = {}

    def add(self, piece: bytes) -> bytes | None:
        """The whole message, if this completes it. Raises ``DecodeError`` for a bad piece."""
        if len(piece) <= PIECE.size:
            raise DecodeError("the piece is empty")
        _, serial, index, count = PIECE.unpack_from(piece)
        data, unfinished = piece[PIECE.size :], self._unfinished
        if not index < count <= _MAX_PIECES or len(data) * (count - 1) > _MAX_WHOLE:
            raise DecodeError("the piece is out of range")
        # Forget old unfinished messages, or their pieces would mix with those of a later message
        # when the serial number wraps.
        for key in [k for k in unfinished if _MAX_UNFINISHED <= (serial - k[0]) % 256 < 252]:
            del unfinished[key]
        parts = unfinished.setdefault((serial, count), {})
        parts[index] = data
        if len(parts) == count:
            del unfinished[serial, count]
            return b"".join(parts[index] for index in range(count))
        if len(unfinished) > _MAX_UNFINISHED:
            del unfinished[next(iter(unfinished))]
        return None
