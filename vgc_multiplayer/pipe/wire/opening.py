"""Telling an SDK desktop build from a link like ours, by the handshakes that it sends."""

from enum import Enum, auto

from .frames import ANNOUNCE, LEAVE, REPLY


class PeerRole(Enum):
    """How the peer came to a plain TCP socket, the only stream on which a desktop build can be."""

    DIALLER = auto()
    LISTENER = auto()


class Opening:
    """D1: a desktop build that dials sends only 2s, and one that listens sends a single 1."""

    def __init__(self, role: PeerRole | None) -> None:
        self.may_be_desktop = role is not None
        """The peer has sent no handshake that a desktop build would not."""
        self.announced = False
        """The peer has sent a 1, and no 0 since. So it links as soon as it hears from us."""
        self.heard = False
        """The peer has sent a handshake of any kind."""
        self.may_be_silent = role is PeerRole.DIALLER
        """The peer may say nothing until it hears a 1. Every other kind speaks first."""
        self._role = role

    def note(self, value: int) -> None:
        """Take account of a handshake from the peer."""
        if self._role is PeerRole.DIALLER:
            self.may_be_desktop &= value == REPLY
        else:
            self.may_be_desktop &= value == ANNOUNCE and not self.heard
        self.announced = value == ANNOUNCE or (self.announced and value != LEAVE)
        self.heard = True
