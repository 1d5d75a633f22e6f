"""The side that runs the rules: who gets a seat, the room, and what each guest is sent.

A ``JoinHandshake`` reads a new connection's ``JoinRequest``. ``Authority.admit`` then gives it a
``Seat`` in a ``Room``, and returns the ``GuestConnection`` that takes its further messages.
"""

from .authority import MAX_NAME, Authority
from .connection import GuestConnection
from .handshake import JoinHandshake, JoinRequest
from .room import Room, Seat
from .sender import Peer

__all__ = [
    "MAX_NAME",
    "Authority",
    "GuestConnection",
    "JoinHandshake",
    "JoinRequest",
    "Peer",
    "Room",
    "Seat",
]
