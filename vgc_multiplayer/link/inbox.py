"""Messages that wait for ``receive`` because no callback is set."""

from collections import deque

from ..wire.events import Messages

RECEIVE_LIMIT = 16 << 20
_OVERHEAD = 48  # What Python spends to keep a message, so that empty ones fill the inbox too.


def weight(messages: Messages) -> int:
    return sum(map(len, messages)) + _OVERHEAD * len(messages)


class Inbox:
    def __init__(self) -> None:
        self.entries: deque[bytes | None] = deque()
        """None marks the end of a connection."""
        self.size = 0

    def add(self, messages: Messages) -> None:
        self.entries += messages
        self.size += weight(messages)

    def mark_end(self) -> None:
        if not self.entries or self.entries[-1] is not None:
            self.entries.append(None)

    def pop(self) -> bytes | None:
        message = self.entries.popleft()
        if message is not None:
            self.size -= len(message) + _OVERHEAD
        return message

    def clear(self) -> None:
        self.entries.clear()
        self.size = 0
