"""A guest's end of a server's UDP lane, and whether it can be relied on right now."""

from math import inf
from typing import TYPE_CHECKING, NamedTuple

from ..protocol import KEY_SIZE, LANE_KEYS, TOKEN, Send

if TYPE_CHECKING:
    from ..protocol.seal import Seal

REPEATS = 8
"""Earlier runs of inputs that each datagram carries again, against loss."""

_TIMEOUT = 0.4  # Seconds by which an answer may be late before the lane counts as down.
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 30.0
_PROVEN = 5.0  # Seconds of use after which earlier failures are forgotten.


def can_seal() -> bool:
    """Whether ``cryptography`` is there. The first call is slow, as it imports it."""
    try:
        from ..protocol import seal  # noqa: F401
    except ImportError:
        return False
    return True


class SealedOffer(NamedTuple):
    port: int
    token: int
    seal: "Seal"


def read_lane_keys(message: bytes) -> SealedOffer | None:
    """Decode a ``LaneKeys``, or return None if it is too short. It needs ``can_seal``."""
    from ..protocol.seal import Seal

    keys = message[LANE_KEYS.size :][: 2 * KEY_SIZE]
    if len(keys) < 2 * KEY_SIZE:
        return None
    _, port, token = LANE_KEYS.unpack_from(message)
    return SealedOffer(port, token, Seal(keys[:KEY_SIZE], keys[KEY_SIZE:]))


class GuestLane:
    """A lane counts as up while round trips complete on it and snapshots keep coming.

    A path can pass pings and lose snapshots. Each try then freezes the game for a moment, so tries
    that fail are made ever more rarely.
    """

    def __init__(self, token: int, send: Send, seal: "Seal | None" = None) -> None:
        self._token = TOKEN.pack(token)
        self._send, self._seal = send, seal
        self._up_since: float | None = None
        self._answer_due = self._snapshot_due = self._retry_at = -inf
        self._pause = 0.0

    def is_up(self, now: float) -> bool:
        if self._up_since is not None and now >= min(self._answer_due, self._snapshot_due):
            proven = now - self._up_since > _PROVEN
            self._pause = 0.0 if proven else min(2 * self._pause or _FIRST_PAUSE, _LONGEST_PAUSE)
            self._up_since, self._retry_at = None, now + self._pause
        return self._up_since is not None

    def confirm(self, now: float, wait: float) -> None:
        """Note a completed round trip. The next may take ``wait`` seconds."""
        self._answer_due = now + _TIMEOUT + wait
        if self._up_since is None and now >= self._retry_at:
            self._up_since, self._snapshot_due = now, self._answer_due

    def note_snapshot(self, now: float, wait: float) -> None:
        """Note a snapshot from either channel, since one that is too large takes the pipe."""
        self._snapshot_due = now + _TIMEOUT + wait

    def send(self, message: bytes) -> None:
        self._send(self._token + (self._seal.encrypt(message) if self._seal else message))

    def unwrap(self, datagram: bytes) -> bytes:
        """The message inside, or nothing if the token or the seal is not ours."""
        if not datagram.startswith(self._token):
            return b""
        body = datagram[TOKEN.size :]
        return (self._seal.decrypt(body) or b"") if self._seal else body
