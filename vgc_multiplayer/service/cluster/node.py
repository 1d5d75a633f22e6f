"""What a node tells the others about itself. In the directory this is JSON, called its card."""

import json
import math
import re
from typing import NamedTuple

from ...pipe.transports.endpoint import join_address, split_address

ID_SIZE = 6
SECRET_SIZE = 32
MAX_ADDRESS = 260
MAX_GAMES = 256
MAX_STRANDED = 64
MAX_CARD = 8192
MAX_LISTING = 12 * 1024


class Node(NamedTuple):
    """One game server or relay, as of its last heartbeat."""

    id: bytes
    """Random, and new each time that it starts."""
    address: str
    secret: bytes
    """The key of the tickets that it accepts."""
    clock: float
    """Seconds since it started."""
    fill: float = 0.0
    """From 0 when it is empty, to 1 when it takes nothing new."""
    games: frozenset[str] = frozenset()
    pin: bytes = b""
    """The SHA-256 of its certificate, if it has one."""
    stranded: frozenset[str] = frozenset()
    """The games of which it has a waiting player who cannot be moved to another node."""
    listing: bytes = b""
    """Its public rooms. They are stored apart from the card, which every answer carries."""
    heard_at: float = 0.0
    """When that heartbeat was, by the reader's own clock."""
    key_version: int = 1
    """How it makes keys from names. Nodes of two versions would not find each other's rooms."""

    def __repr__(self) -> str:
        return f"<node {self.id.hex()} at {self.address}>"  # Without its secret.

    def card(self) -> bytes:
        fields = {
            "id": self.id.hex(),
            "address": self.address,
            "secret": self.secret.hex(),
            "clock": round(self.clock, 3),
            "fill": round(self.fill, 4),
            "games": sorted(self.games)[:MAX_GAMES],
            "pin": self.pin.hex(),
            "stranded": sorted(self.stranded)[:MAX_STRANDED],
            "key_version": self.key_version,
        }
        return json.dumps(fields, separators=(",", ":")).encode()


def read_card(card: bytes, heard_at: float) -> Node | None:
    """None unless it is well formed. Fields that a later release adds are ignored."""
    if len(card) > MAX_CARD:
        return None
    try:
        fields = json.loads(card)
        node = Node(
            bytes.fromhex(fields["id"]),
            parse_advertise(fields["address"], 0),
            bytes.fromhex(fields["secret"]),
            float(fields["clock"]),
            float(fields["fill"]),
            frozenset(fields["games"]),
            bytes.fromhex(fields["pin"]),
            frozenset(fields.get("stranded", ())),
            heard_at=heard_at,
            key_version=int(fields.get("key_version", 1)),
        )
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
        return None
    sized = (len(node.id), len(node.secret)) == (ID_SIZE, SECRET_SIZE)
    return node if sized and math.isfinite(node.clock) and 0 <= node.fill <= 1 else None


def parse_advertise(text: str, default_port: int) -> str:
    """Return ``HOST:PORT``. Raises ``ValueError`` for an address that nobody could dial."""
    text = text.strip()
    if not (text.isascii() and text.isprintable() and len(text) <= MAX_ADDRESS - len(":65535")):
        raise ValueError(f"{text[:80]!r} is no host name or address")
    if re.match(r"(connect|listen|tls):(?!\d+$)|\w+://", text):
        raise ValueError("write only HOST[:PORT], with nothing before it")
    host, port = split_address(text, default_port)
    if host in ("0.0.0.0", "::") or not port:
        raise ValueError(f"nobody can dial {text}")
    return join_address(host, port)
