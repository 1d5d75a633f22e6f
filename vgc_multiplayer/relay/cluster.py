"""A relay's part in a cluster: finding which relay has a mailbox, and forwarding clients there."""

from functools import partial

from ..clock import Clock
from ..pipe.link.loop import Loop
from ..pipe.transports.online.protocol import HELLO_SIZE, Reply
from ..pipe.transports.sockets import SocketChannel
from ..service.cluster.dial import Dial
from ..service.cluster.directory import Miss
from ..service.cluster.member import MAX_HOPS, ClusterMember
from ..service.cluster.node import Node
from .client import RelayClient, Stage
from .clients import Clients
from .introduction import (
    INTRODUCTION_SIZE,
    MAGIC,
    Introduction,
    introduce,
    mailbox_key,
    read_introduction,
)
from .mailboxes import Mailboxes


class RelayCluster:
    """A mailbox is at the relay that claimed it first, for as long as anyone waits there.

    While the directory is down, clients wait where they dialled. Their mailboxes are claimed when
    it is back, and those who turn out to be at the wrong relay dial again and are forwarded.

    Call ``advance`` often, and ``on_close`` for each client that is closed.

    Args:
        clock: The relay's own, which skips stalls. Tickets and heartbeats use ``member.clock``.
    """

    def __init__(
        self,
        member: ClusterMember,
        loop: Loop,
        clients: Clients,
        mailboxes: Mailboxes,
        clock: Clock,
    ) -> None:
        self._member, self._loop, self._clock = member, loop, clock
        self._clients, self._mailboxes = clients, mailboxes
        self._occupied: dict[bytes, bytes] = {}  # By key, the mailboxes with someone waiting.
        self._unclaimed: set[bytes] = set()  # The keys of those for which the directory was down.
        self._dials: dict[RelayClient, Dial] = {}

    def read_introduction(self, client: RelayClient, now: float) -> bool:
        """If another relay is forwarding this client, check and remove that one's introduction.

        Returns:
            Whether to go on and read its hello.
        """
        greeting = client.greeting
        if client.hops or client.is_browser or not greeting.received.startswith(MAGIC):
            return True
        if not greeting.read_up_to(INTRODUCTION_SIZE):
            if greeting.ended:
                self._clients.close(client, now)
        elif who := read_introduction(greeting.received, self._member, self._member.clock()):
            greeting.received, client.hops = greeting.received[-HELLO_SIZE:], who.hops
            channel = client.channel
            channel.name = f"{who.host.removeprefix('::ffff:')} through {channel.name}"
            self._clients.change_address(client, who.host, now)
            return client.stage is not Stage.CLOSED
        else:
            self._clients.refuse(client, Reply.BAD_HELLO, now)
        return False

    def route(self, client: RelayClient, now: float) -> None:
        """Take a client to its mailbox, here or at another relay, once the directory answers."""
        if (key := mailbox_key(client.hello.mailbox)) in self._occupied:
            self._enter_here(client, now)
        else:
            self._member.claim(key, partial(self._on_claim, client))

    def advance(self, now: float) -> None:
        self._member.advance(self._member.clock())
        if self._unclaimed and self._member.load.directory_up:
            keys, self._unclaimed = self._unclaimed, set()
            for key in keys:
                self._member.claim(key, partial(self._on_late_claim, key))
        for client in list(self._dials):
            self._clients.run_for(client, self._advance_dial, now)

    def on_close(self, client: RelayClient) -> None:
        """Call it after the client has left its mailbox."""
        if dial := self._dials.pop(client, None):
            dial.cancel()
        if client.stage is Stage.WAITING:
            self._update_claim(client.hello.mailbox)
        elif self._clients.is_outgoing(client):
            self._member.forwarding -= 1

    # The next three are what a ``ClusterMember`` asks of the node that it speaks for.

    def describe(self, node: Node) -> Node:
        return node  # Relays do not even out their load, so they publish none.

    def needs_key(self, key: bytes) -> bool:
        return key in self._occupied

    def on_key_lost(self, key: bytes) -> None:
        """Another relay has this mailbox. Whoever waits here dials again, and is forwarded."""
        if key in self._occupied and (client := self._mailboxes.waiting_at(self._occupied[key])):
            self._clients.refuse(client, Reply.EXPIRED, self._clock())

    def _enter_here(self, client: RelayClient, now: float) -> None:
        self._mailboxes.enter(client, now)
        self._update_claim(client.hello.mailbox)

    def _update_claim(self, mailbox: bytes) -> None:
        """Note whether anyone waits at a mailbox, and give up our claim to it if not."""
        key = mailbox_key(mailbox)
        if self._mailboxes.waiting_at(mailbox):
            self._occupied[key] = mailbox
        else:
            self._occupied.pop(key, None)
            self._unclaimed.discard(key)
            self._member.release_if_unused(key)

    def _on_claim(self, client: RelayClient, owner: Node | Miss) -> None:
        self._clients.run_for(client, partial(self._route_to, owner), self._clock())

    def _route_to(self, owner: Node | Miss, client: RelayClient, now: float) -> None:
        key = mailbox_key(client.hello.mailbox)
        if key in self._occupied or (isinstance(owner, Node) and owner.id == self._member.id):
            self._enter_here(client, now)
        elif isinstance(owner, Miss):
            self._unclaimed.add(key)
            self._enter_here(client, now)
        elif self._member.can_send_to(owner) and client.hops < MAX_HOPS:
            self._dials[client] = Dial(
                owner, self._loop, partial(self._on_dial, client, owner), now
            )
            self._advance_dial(client, now)
        else:
            self._ask_to_retry(client, now)

    def _on_late_claim(self, key: bytes, owner: Node | Miss) -> None:
        """Take the answer about a mailbox that was opened while the directory was down."""
        if isinstance(owner, Miss):
            if key in self._occupied:
                self._unclaimed.add(key)
        elif owner.id != self._member.id:
            self.on_key_lost(key)

    def _advance_dial(self, client: RelayClient, now: float) -> None:
        self._dials[client].advance(now)

    def _on_dial(self, client: RelayClient, node: Node, channel: SocketChannel | None) -> None:
        del self._dials[client]
        action = partial(self._forward, node, channel) if channel else self._ask_to_retry
        self._clients.run_for(client, action, self._clock())

    def _forward(self, node: Node, channel: SocketChannel, client: RelayClient, now: float) -> None:
        """Pair the client with the other relay as if with a friend, so its replies pass through."""
        outgoing = self._clients.add_outgoing(channel.socket, now)
        self._member.forwards += 1
        self._member.forwarding += 1
        client.pair_with(outgoing, now)
        outgoing.pair_with(client, now)
        who = Introduction(client.host, client.hops)
        outgoing.greeting.write(introduce(node, client.hello, who, self._member.clock()))

    def _ask_to_retry(self, client: RelayClient, now: float) -> None:
        # Of the replies that clients know, this one brings them back at a pace that the limit on
        # attempts allows.
        self._member.retries += 1
        self._clients.refuse(client, Reply.FULL, now)
