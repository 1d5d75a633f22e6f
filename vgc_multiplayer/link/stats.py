"""What a link has done so far."""

from typing import NamedTuple


class Stats(NamedTuple):
    """A link's totals over all its connections. Bytes are the messages' own, without framing."""

    messages_sent: int
    messages_received: int
    bytes_sent: int
    bytes_received: int
    messages_dropped: int
    """Sent with nobody connected, or still queued when their connection ended."""
    queued_bytes: int
    """Waiting for the OS right now, framing included."""
    connections: int
