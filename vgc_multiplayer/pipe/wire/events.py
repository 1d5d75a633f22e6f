"""What the decoder finds in a stream, and what a connection makes of it."""

from typing import NamedTuple

from ...reasons import Reason

# Neighbouring messages travel as one plain list, so the hot path builds no object per message.
Messages = list[bytes]


class Handshake(NamedTuple):
    """A handshake frame arrived."""

    value: int


class Text(NamedTuple):
    """A line of text arrived between frames."""

    line: str


class Garbage(NamedTuple):
    """Bytes that are no frame arrived where only frames may."""

    sample: bytes


class Connected(NamedTuple):
    """The two sides have shaken hands."""

    reason: Reason


class Disconnected(NamedTuple):
    """The connection has ended. The same byte stream may connect again."""

    reason: Reason


class Closing(NamedTuple):
    """The byte stream will never connect again."""

    reason: Reason


Decoded = Messages | Handshake | Text | Garbage
Event = Messages | Text | Connected | Disconnected | Closing
