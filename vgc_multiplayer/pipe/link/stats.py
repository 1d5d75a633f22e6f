"""What a link has done so far."""

from typing import NamedTuple


class Stats(NamedTuple):
    """A link's totals over all its connections. Bytes are the messages' own, without framing."""

    messages_sent: int
    """Accepted by ``send``."""
    messages_received: int
    """Passed to the callback, or kept for ``receive``."""
    bytes_sent: int
    """In the messages sent."""
    bytes_received: int
    """In the messages received."""
    messages_dropped: int
    """Sent with nobody connected, or still queued when their connection ended."""
    queued_bytes: int
    """Waiting for the OS right now, framing included."""
    connections: int
    """Connects so far, this one included."""
