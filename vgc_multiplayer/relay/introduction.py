"""What a relay says first when it forwards a client to another. It does no I/O."""

import struct
from typing import NamedTuple

from ..pipe.transports.endpoint import is_numeric
from ..pipe.transports.online.protocol import HELLO_SIZE, RelayHello, parse_hello
from ..service.cluster import tickets
from ..service.cluster.directory import key_for
from ..service.cluster.member import ClusterMember
from ..service.cluster.node import Node

MAGIC = b"VGCF"

_HEADER = struct.Struct(f"4s{tickets.TICKET_SIZE}s48s")
INTRODUCTION_SIZE = _HEADER.size + HELLO_SIZE
"""With the client's hello, which comes last."""


class Introduction(NamedTuple):
    host: str
    """The client's own IP address."""
    hops: int
    """How many relays have forwarded it."""


def mailbox_key(mailbox: bytes) -> bytes:
    """Return the mailbox's name in the cluster's directory."""
    return key_for(b"mailbox", mailbox)


def introduce(node: Node, hello: RelayHello, client: Introduction, now: float) -> bytes:
    """Return the bytes with which to forward a client to ``node``."""
    host = client.host.partition("%")[0].encode()
    ticket = tickets.issue(node, mailbox_key(hello.mailbox) + host, client.hops + 1, now)
    return _HEADER.pack(MAGIC, ticket, host) + hello.encode()


def read_introduction(data: bytes, member: ClusterMember, now: float) -> Introduction | None:
    """Return None unless it is from a relay of our cluster, and has not been seen before."""
    _, ticket, padded = _HEADER.unpack_from(data)
    hello, host = parse_hello(data[_HEADER.size :]), padded.rstrip(b"\0")
    if not isinstance(hello, RelayHello):
        return None
    hops = member.take_ticket(ticket, mailbox_key(hello.mailbox) + host, now)
    text = host.decode(errors="replace")
    return Introduction(text, hops) if hops and text.isprintable() and is_numeric(text) else None
