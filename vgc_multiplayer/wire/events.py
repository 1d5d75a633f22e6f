"""What the decoder finds in a stream, and what a session makes of it."""

from typing import NamedTuple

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


class Send(NamedTuple):
    """Write a handshake frame with this value."""

    value: int


class Linked(NamedTuple):
    """A connection began."""

    reason: str


class Unlinked(NamedTuple):
    """The connection ended. The stream may carry another."""

    reason: str


class Close(NamedTuple):
    """The stream is of no further use."""

    reason: str


Decoded = Messages | Handshake | Text | Garbage
Event = Messages | Text | Send | Linked | Unlinked | Close
