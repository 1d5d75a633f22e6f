"""The limits on a room's chat. Times are in seconds."""

from collections.abc import Iterable
from math import inf

from ...rate_limit import TokenBucket

MAX_CHAT = 80
CHAT_BURST = 5
"""Lines that one player may say at once. One more is allowed each second."""
ROOM_BURST, ROOM_RATE = 100, 20
"""Lines at once, and then lines a second, beyond which a room's players must take turns."""


class ChatAllowance:
    """How much one player may still say."""

    __slots__ = ("lines", "spoke_at")

    def __init__(self) -> None:
        self.lines = TokenBucket(1, CHAT_BURST)
        self.spoke_at = -inf

    def inherit(self, other: "ChatAllowance", now: float) -> None:
        """Reduce this allowance to another's, if that is smaller."""
        self.lines.charge(now, max(0.0, self.lines.tokens(now) - other.lines.tokens(now)))
        self.spoke_at = max(self.spoke_at, other.spoke_at)


class ChatLimits:
    """One room's limits."""

    __slots__ = ("_leavers", "_lines")

    def __init__(self) -> None:
        self._lines = TokenBucket(ROOM_RATE, ROOM_BURST)
        self._leavers = ChatAllowance()  # The smallest allowance of those who have left.

    def on_leave(self, leaver: ChatAllowance, now: float) -> None:
        self._leavers.inherit(leaver, now)

    def on_join(self, newcomer: ChatAllowance, away: Iterable[ChatAllowance], now: float) -> None:
        """Pass on the debts of those who left or are away, so that rejoining resets no limit."""
        for allowance in self._leavers, *away:
            newcomer.inherit(allowance, now)

    def take_line(self, speaker: ChatAllowance, players: int, now: float) -> str | None:
        """Count one line, or return why it may not be said."""
        if not speaker.lines.take(now):
            return "wait a second between lines"
        if not self._lines.take(now) and now - speaker.spoke_at < players / ROOM_RATE:
            speaker.lines.refund()
            return "the chat is busy, so wait a moment"
        speaker.spoke_at = now
        return None
