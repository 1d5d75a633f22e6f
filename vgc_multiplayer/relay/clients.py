"""All of a relay's connections: admitting, serving, throttling, timing out and closing them."""

import heapq
import itertools
import logging
import socket
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..pipe.link.loop import Loop
from ..pipe.transports.online.protocol import HELLO_SIZE, REFUSALS, Reply
from ..service.listener import descriptor_limit
from ..service.origins import origin_of
from .client import PARTING_TIME, RelayClient, Stage, relay_channel
from .limits import Account, Accounts, RelayLimits

log = logging.getLogger("vgc_multiplayer.relay")

IDLE_AFTER = 30.0
"""Seconds of silence after which a pair counts as idle. Friends who are there ping every 2 s."""

_OTHER_DESCRIPTORS = 32  # For the log, the listeners, Redis and scrapers.
_PAIRED, _CLOSED = Stage.PAIRED, Stage.CLOSED  # An enum's members are slow to look up.

ClientAction = Callable[[RelayClient, float], None]
"""Something that is done for one client, given the time."""


class RelayLoad(NamedTuple):
    pairs: int
    waiting: int
    pairings: int
    """A total since it started, as is ``refusals``."""
    refusals: int


@dataclass
class RelayTotals:
    """What a relay has counted. It outlasts ``close``, so no total ever falls."""

    pairings: int = 0
    refusals: Counter[Reply] = field(default_factory=Counter)


class Clients:
    """Any thread may count them, or iterate, which is over a copy.

    Args:
        read_hello: Called when a client that is not yet paired has sent something.
        on_close: Called with each client just before it is closed.
    """

    def __init__(
        self,
        limits: RelayLimits,
        loop: Loop,
        totals: RelayTotals,
        read_hello: ClientAction,
        on_close: ClientAction,
    ) -> None:
        self.throttled: list[tuple[float, int, RelayClient]] = []
        """A heap of those that are not being read, by when to try again."""
        self._limits, self._loop, self._totals = limits, loop, totals
        self._read_hello, self._on_close = read_hello, on_close
        self._all: set[RelayClient] = set()
        self._outgoing: set[RelayClient] = set()  # Ours to other relays, which no limit counts.
        # By address and oldest first, those that carry no game: unpaired, or paired and silent.
        self._idle: dict[Account, dict[RelayClient, None]] = {}
        self._accounts = Accounts(limits)
        self._tiebreakers = itertools.count()

    def __len__(self) -> int:
        return len(self._all)

    def __iter__(self) -> Iterator[RelayClient]:
        return iter(list(self._all))

    def is_outgoing(self, client: RelayClient) -> bool:
        """Return whether it is our own connection to another relay."""
        return client in self._outgoing

    def run_for(self, client: RelayClient, action: ClientAction, now: float) -> None:
        """Do something for a client. If it raises, that client is closed and no other is touched.

        Whatever a client can set off passes through here: its socket's events, its timeouts and
        the cluster's answers about it.
        """
        try:
            if client.stage is not _CLOSED:
                action(client, now)
        except Exception:
            log.exception("closing %s after an error in the relay", client.channel.name)
            self.close(client, now)

    def admit(
        self, sock: socket.socket, address: tuple[Any, ...], now: float, *, has_descriptor: bool
    ) -> None:
        """Take a new connection, or refuse it if it is past a limit."""
        client = self._add(sock, address, self._accounts.open(origin_of(address[0])), now)
        self._set_idle(client, idle=True)
        if client.account.connections > self._limits.per_address:
            self.refuse(client, Reply.ADDRESS_FULL, now)
        elif has_descriptor and (not self._is_overfull() or self._make_room_for(client, now)):
            client.start_reading()
        else:
            self.refuse(client, Reply.FULL, now)

    def add_outgoing(self, sock: socket.socket, now: float) -> RelayClient:
        """Take our own connection to another relay."""
        # The other relay has already charged these bytes to their sender.
        unlimited = Account("", RelayLimits(bytes=2**62))
        client = self._add(sock, ("", 0), unlimited, now)
        self._outgoing.add(client)
        return client

    def change_address(self, client: RelayClient, host: str, now: float) -> None:
        """Count a forwarded client against its own address, and refuse it if that is full."""
        account = self._accounts.open(origin_of(host))
        self._release(client, now)
        client.host, client.account = host, account
        self._set_idle(client, idle=True)
        if account.connections > self._limits.per_address:
            self.refuse(client, Reply.ADDRESS_FULL, now)

    def replace(self, client: RelayClient, successor: RelayClient) -> None:
        """Give a new client's socket and its place in every count to ``successor``."""
        client.detach()
        self._all.remove(client)
        self._all.add(successor)
        self._set_idle(successor, idle=True)
        self._set_idle(client, idle=False)

    def refuse(
        self, client: RelayClient, reply: Reply, now: float, why: str = "", answer: bytes = b""
    ) -> None:
        """Tell a client that is not paired why it cannot stay, and close it.

        Args:
            why: What to log in place of the reply's meaning.
            answer: What to send in place of the reply.
        """
        if reply is not Reply.EXPIRED:  # That one is routine: whoever still waits dials again.
            self._totals.refusals[reply] += 1
            log.info("refused %s: %s", client.channel.name, why or REFUSALS[reply])
        # Closing with unread input would reset the connection, and the reply might be lost.
        client.greeting.read_up_to(4 * HELLO_SIZE)
        client.greeting.write(answer or reply.encode())
        self.close(client, now)

    def close(self, client: RelayClient, now: float) -> None:
        """Close a client, and its partner if it has one."""
        for each in (client, client.partner) if client.stage is _PAIRED else (client,):
            if each.stage is _CLOSED:
                continue
            self._on_close(each, now)
            each.close()
            self._all.remove(each)
            if each in self._outgoing:
                self._outgoing.remove(each)
            else:
                self._release(each, now)

    def resume_throttled(self, now: float) -> None:
        while self.throttled and self.throttled[0][0] < now:
            self.run_for(heapq.heappop(self.throttled)[-1], self._resume, now)

    def sweep(self, now: float) -> None:
        """Act on every timeout that has passed."""
        self._accounts.expire(now)
        for client in self:
            self.run_for(client, self._check_timeouts, now)

    def _add(
        self, sock: socket.socket, address: tuple[Any, ...], account: Account, now: float
    ) -> RelayClient:
        tcp = relay_channel(sock, address)
        client = RelayClient(tcp, address[0], account, self._loop, self._on_ready, now)
        self._all.add(client)
        return client

    def _release(self, client: RelayClient, now: float) -> None:
        self._set_idle(client, idle=False)
        self._accounts.close(client.account, now)

    def _on_ready(self, client: RelayClient, now: float) -> None:
        self.run_for(client, self._copy if client.stage is _PAIRED else self._read_hello, now)

    def _copy(self, client: RelayClient, now: float) -> None:
        if count := client.copy(now):
            if debt := client.account.bytes.charge(now, count):
                self._throttle(client, now + debt)
        elif count is None:
            self.close(client, now)

    def _throttle(self, client: RelayClient, until: float) -> None:
        client.throttled = True
        client.update_watch()
        heapq.heappush(self.throttled, (until, next(self._tiebreakers), client))

    def _resume(self, client: RelayClient, now: float) -> None:
        # The address's other connections may have added to its debt meanwhile.
        if debt := client.account.bytes.charge(now, 0):
            self._throttle(client, now + debt)
        else:
            client.throttled, client.heard_at = False, now
            client.update_watch()

    def _check_timeouts(self, client: RelayClient, now: float) -> None:
        client.keep_alive(now)
        waited_too_long = now - client.stage_began > self._limits.wait
        if client.stage is _PAIRED:
            pair = client, client.partner
            silence = min(0 if each.throttled else now - each.heard_at for each in pair)
            is_abandoned = waited_too_long and silence > self._limits.wait
            if is_abandoned or now - client.ended_at >= PARTING_TIME:
                self.close(client, now)
            elif client not in self._outgoing:
                self._set_idle(client, idle=silence > IDLE_AFTER)
        elif client.stage is Stage.WAITING:
            if waited_too_long:
                self.refuse(client, Reply.EXPIRED, now)
        elif now >= client.greeting.deadline:
            self.refuse(client, Reply.BAD_HELLO, now)

    def _is_overfull(self) -> bool:
        # A throttled client is not in the loop, but will want its place there back.
        sockets = min(self._loop.capacity - 1, descriptor_limit() - _OTHER_DESCRIPTORS)
        return len(self) > sockets or len(self) - len(self._outgoing) > self._limits.connections

    def _make_room_for(self, newcomer: RelayClient, now: float) -> bool:
        """Close an idle client of the address that has most, unless the newcomer's has as many.

        So a few addresses cannot keep everyone else out with sockets that carry nothing.
        """
        idle_clients = max(self._idle.values(), key=len)
        if len(idle_clients) <= len(self._idle[newcomer.account]):
            return False
        # Choose the oldest that has sent no hello, or else the one that has been idle longest.
        victim = min(idle_clients, key=lambda client: client.stage is not Stage.GREETING)
        if victim.stage is _PAIRED:
            self.close(victim, now)
        else:
            self.refuse(victim, Reply.FULL, now)
        return True

    def _set_idle(self, client: RelayClient, *, idle: bool) -> None:
        if idle:
            self._idle.setdefault(client.account, {})[client] = None
        elif client in (idle_clients := self._idle.get(client.account, {})):
            del idle_clients[client]
            if not idle_clients:
                del self._idle[client.account]
