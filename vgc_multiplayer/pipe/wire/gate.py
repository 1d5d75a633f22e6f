"""Finding a peer without linking to it, as a bridge must until it has a game on both sides."""

from enum import Enum, IntEnum, auto


class Gate(Enum):
    """Whether a connection may link."""

    NONE = auto()  # An ordinary link, which always may.
    SHUT = auto()  # It finds out who is there, and the peer's game is not told that it is linked.
    OPEN = auto()  # It may link once. The gate shuts again when that connection ends.


class PeerPresence(IntEnum):
    """How sure we are that the peer would link, from least to most."""

    ABSENT = 0
    WAITING = 1  # It opened with a 0: it is a bridge, with no game on its other side yet.
    POSSIBLE = 2  # It is silent, as a desktop build that dials is, or has yet to answer our 1.
    READY = 3  # It has announced or answered, or is connected.
