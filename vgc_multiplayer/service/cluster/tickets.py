"""Tickets: proof for one node that another sent this client to it, for this room.

A ticket is signed with the key of the node that it is for, and dated by that node's own clock,
which its heartbeats show. So it costs no Redis command, and nobody's clocks need agree.
"""

import hmac
import secrets
import struct

from .node import Node

TICKET_SIZE = 32
TICKET_LIFE = 10.0
MAX_SPENT = 65_536
"""Tickets that one node can take in twice their life."""

_BODY = struct.Struct("<IB11s")  # Tenths of a second on that node's clock, hops, a random serial.
_WRAP = 2**32


def issue(node: Node, subject: bytes, hops: int, now: float) -> bytes:
    """A ticket to ``node``. ``subject`` is the room's key, and a forwarded client's address."""
    clock = node.clock + now - node.heard_at
    body = _BODY.pack(int(10 * (clock % _WRAP)) % _WRAP, hops, secrets.token_bytes(11))
    return body + _sign(node.secret, body, subject)


class TicketChecker:
    """Accepts each of a node's tickets once."""

    def __init__(self, secret: bytes) -> None:
        self._secret = secret
        self._spent: dict[bytes, float] = {}  # Oldest first, with when each is sure to be stale.

    def take(self, ticket: bytes, subject: bytes, clock: float) -> int:
        """How many nodes have sent its bearer on. 0 if it is forged, stale, used or misplaced."""
        body, signature = ticket[: _BODY.size], ticket[_BODY.size :]
        if not hmac.compare_digest(signature, _sign(self._secret, body, subject)):
            return 0
        spent = self._spent
        while spent and spent[oldest := next(iter(spent))] < clock:
            del spent[oldest]
        stamp, hops, _ = _BODY.unpack(body)
        # A signed difference, since the stamp wraps.
        age = ((int(10 * clock) - stamp + _WRAP // 2) % _WRAP - _WRAP // 2) / 10
        if abs(age) >= TICKET_LIFE or body in spent or len(spent) >= MAX_SPENT:
            return 0
        spent[body] = clock + 2 * TICKET_LIFE
        return int(hops)


def _sign(secret: bytes, body: bytes, subject: bytes) -> bytes:
    return hmac.digest(secret, body + subject, "sha256")[: TICKET_SIZE - _BODY.size]
