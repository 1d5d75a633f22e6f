"""Messages that wait for ``receive`` because no callback is set."""

from collections import deque

RECEIVE_LIMIT = 16 << 20
_OVERHEAD = 48  # What Python spends to keep a message, so that empty ones fill the inbox too.


def size_in_inbox(event: object) -> int:
    if isinstance(event, list):
        return sum(map(len, event)) + _OVERHEAD * len(event)
    return len(event) + _OVERHEAD if isinstance(event, bytes) else 0


class Inbox:
    def __init__(self) -> None:
        self.entries: deque[bytes | None] = deque()
        """None marks the end of a connection."""
        self.size = 0
        self.ends = 0

    def add(self, messages: list[bytes], size: int) -> None:
        """Add messages whose lengths total ``size``."""
        self.size += size + _OVERHEAD * len(messages)
        self.entries += messages

    def mark_end(self) -> None:
        if not self.entries or self.entries[-1] is not None:
            self.ends += 1
            self.entries.append(None)

    def pop(self) -> bytes | None:
        """Take the oldest entry. No call follows its removal, so no signal can lose it."""
        message = self.entries[0]
        if message is None:
            self.ends -= 1
        else:
            self.size -= len(message) + _OVERHEAD
        del self.entries[0]
        return message

    def clear(self) -> None:
        self.entries.clear()
        self.size = self.ends = 0
