"""Both ends of taking a caller to the relay of the cluster that has its mailbox."""

import struct
from functools import partial
from typing import NamedTuple, Protocol

from ..clock import monotonic
from ..service.cluster import tickets
from ..service.cluster.dial import Dial
from ..service.cluster.member import MAX_HOPS, Member
from ..service.cluster.node import Node
from ..transports.endpoint import is_numeric
from ..transports.online.greeting import Greeting
from ..transports.online.protocol import HELLO_SIZE, Hello, Reply, parse_hello
from ..transports.sockets import SocketChannel
from .client import Caller
from .clients import Callers
from .mailboxes import mailbox_key

MAGIC = b"VGCF"

_HEADER = struct.Struct(f"4s{tickets.TICKET_SIZE}s48s")
INTRODUCTION_SIZE = _HEADER.size + HELLO_SIZE


class Introduction(NamedTuple):
    host: str
    hops: int


class Owner(Protocol):
    """The relay whose callers they are."""

    def refuse(self, caller: Caller, reply: Reply) -> None: ...

    def ask_to_retry(self, caller: Caller) -> None: ...

    def leave_mailbox(self, caller: Caller) -> None: ...

    def drop(self, caller: Caller) -> None: ...


class Forwarder:
    """It must be given an ``advance`` often, and be told of each caller that is closed."""

    def __init__(self, member: Member, callers: Callers, owner: Owner) -> None:
        self._member, self._callers, self._owner = member, callers, owner
        self._dials: dict[Caller, Dial] = {}

    def begin(self, caller: Caller, node: Node) -> None:
        if caller.hops >= MAX_HOPS:
            self._owner.ask_to_retry(caller)
            return
        now = monotonic()
        dial = Dial(node, self._callers.loop, partial(self._on_dialled, caller, node), now)
        self._dials[caller] = dial
        dial.advance(now)

    def cancel(self, caller: Caller) -> None:
        if dial := self._dials.pop(caller, None):
            dial.cancel()

    def advance(self, now: float) -> None:
        for dial in list(self._dials.values()):
            dial.advance(now)

    def on_closed(self, caller: Caller) -> None:
        if caller.onward:
            self._member.forwarding -= 1

    def is_introduction(self, received: bytes) -> bool:
        return received.startswith(MAGIC) and not self._member.alone

    def hear_introduction(self, caller: Caller, now: float) -> bool:
        """Count a forwarded caller against its own address. True if its hello can now be read."""
        greeting = caller.greeting
        if not greeting.read_up_to(INTRODUCTION_SIZE):
            if greeting.ended:
                self._owner.drop(caller)
            return False
        if not (who := read_introduction(greeting.received, self._member, now)):
            self._owner.refuse(caller, Reply.BAD_HELLO)
            return False
        greeting.received, caller.hops = greeting.received[-HELLO_SIZE:], who.hops
        caller.channel.name = f"{who.host.removeprefix('::ffff:')} through {caller.channel.name}"
        if refusal := self._callers.reassign(caller, who.host, now):
            self._owner.refuse(caller, refusal)
        return not caller.closed

    def _on_dialled(self, caller: Caller, node: Node, channel: SocketChannel | None) -> None:
        """Join the caller to the other relay as if to a friend. That one's replies pass through."""
        del self._dials[caller]
        if not channel:
            self._owner.ask_to_retry(caller)
            return
        who, now = Introduction(caller.host, caller.hops), monotonic()
        if caller.hello:
            Greeting(channel, now).write(introduce(node, caller.hello, who, now))
        onward = self._callers.add_onward(channel.socket, now)
        self._member.forwards += 1
        self._member.forwarding += 1
        self._owner.leave_mailbox(caller)
        caller.pair_with(onward, now)
        onward.pair_with(caller, now)


def introduce(node: Node, hello: Hello, caller: Introduction, now: float) -> bytes:
    host = caller.host.partition("%")[0].encode()
    ticket = tickets.issue(node, mailbox_key(hello.mailbox) + host, caller.hops + 1, now)
    return _HEADER.pack(MAGIC, ticket, host) + hello.encode()


def read_introduction(data: bytes, member: Member, now: float) -> Introduction | None:
    """None unless it is from a relay of our cluster, and has not been seen before."""
    _, ticket, padded = _HEADER.unpack_from(data)
    hello, host = parse_hello(data[_HEADER.size :]), padded.rstrip(b"\0")
    if not isinstance(hello, Hello):
        return None
    hops = member.take_ticket(ticket, mailbox_key(hello.mailbox) + host, now)
    text = host.decode(errors="replace")
    return Introduction(text, hops) if hops and text.isprintable() and is_numeric(text) else None
