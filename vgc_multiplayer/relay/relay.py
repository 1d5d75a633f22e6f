"""``Relay``: hearing callers' hellos, pairing them, and timing them out."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from math import inf
from typing import TYPE_CHECKING, NamedTuple

from ..clock import monotonic
from ..link.loop import Loop
from ..service.cluster.member import Member
from ..service.cluster.node import Node
from ..service.cluster_load import ClusterLoad
from ..service.daemon import Daemon
from ..service.listener import Listener, parse_listen
from ..service.stalls import Stalls
from ..transports.endpoint import RELAY_PORT
from ..transports.online.protocol import (
    HELLO_SIZE,
    REFUSALS,
    Hello,
    Reply,
    is_short,
    parse_hello,
)
from ..transports.waiting import READ
from .client import Caller
from .clients import Callers
from .cluster import Forwarder
from .limits import RelayLimits
from .mailboxes import Mailboxes

if TYPE_CHECKING:
    from prometheus_client.core import Metric

log = logging.getLogger("vgc_multiplayer.relay")

HEALING_TIME = 2.0
"""How long a draining relay outlasts its last pair, in case that was only cut off."""

_SWEEP_INTERVAL = 0.5
_CLUSTER_INTERVAL = 0.05


class RelayLoad(NamedTuple):
    pairs: int
    waiting: int
    pairings: int
    """So far, as is ``refusals``."""
    refusals: int


class Relay(Daemon[RelayLoad]):
    """Serves from ``start`` (or ``with``) to ``close``, for as long as it is polled.

    It dials only the other relays of its cluster. It logs refusals, by address alone, to
    ``vgc_multiplayer.relay``.

    Args:
        cluster: the URL of a Redis or Valkey, to be one relay of many. See ``docs/cluster.md``.
        advertise: with ``cluster``, the ``HOST[:PORT]`` at which the other relays reach this one.

    Raises:
        ValueError: the endpoint is not ``listen[:[HOST:]PORT]``, or ``cluster`` and ``advertise``
            are not a pair that can be used.
        ImportError: ``cluster`` is given, and the ``server`` extra is not installed.
    """

    draining = False

    def __init__(
        self,
        endpoint: str = "listen",
        limits: RelayLimits | None = None,
        *,
        cluster: str | None = None,
        advertise: str | None = None,
    ) -> None:
        self._endpoint = parse_listen(endpoint, RELAY_PORT)
        self._limits = limits = limits or RelayLimits()
        self._member = member = Member("relay", cluster, advertise, self._endpoint.port, log)
        super().__init__(log, limits.connections, in_cluster=cluster is not None)
        self._mailboxes: Mailboxes[Caller] = Mailboxes(self._member, self)
        self._callers = Callers(limits, self.drop)
        self._forwarder = Forwarder(member, self._callers, self)
        self._loop: Loop
        self._next_turn = self._next_sweep = 0.0
        self._pairings = 0
        self._refusals = dict.fromkeys(Reply, 0)
        self._last_parting = -inf
        self._stalls = Stalls(monotonic(), _SWEEP_INTERVAL, self._callers.excuse)

    @property
    def load(self) -> RelayLoad:
        callers = list(self._callers)
        pairs = sum(caller.paired for caller in callers) // 2 - self._member.forwarding
        waiting = sum(caller.hello is not None for caller in callers)
        return RelayLoad(max(pairs, 0), waiting, self._pairings, sum(self._refusals.values()))

    @property
    def drained(self) -> bool:
        settled = monotonic() >= self._last_parting + HEALING_TIME
        return self.draining and settled and not any(caller.paired for caller in self._callers)

    @property
    def cluster_load(self) -> ClusterLoad:
        """Whether the directory is up, how many nodes it has, and the clients sent to them."""
        return self._member.load

    def collect(self) -> Iterator["Metric"]:
        from .metrics import relay_metrics  # Only now, as it needs the server extra.

        yield from super().collect()
        yield from relay_metrics(self.load, len(self._callers.paused), self._refusals)

    def poll(self, timeout: float) -> None:
        """Serve for ``timeout`` seconds. Raises ``RuntimeError`` unless it has been started."""
        if not self._listener:
            raise RuntimeError("start() the relay before polling it")
        select, paused, now = self._loop.selector.select, self._callers.paused, monotonic()
        end = now + timeout
        while True:
            due = end if end < self._next_turn else self._next_turn
            if paused and paused[0][0] < due:
                due = paused[0][0]
            ready = select(due - now)
            now = monotonic()
            for key, _ in ready:
                key.data(now)
            if now >= due:
                self._act_on_time(now)
                if now >= end:
                    return

    def drain(self) -> None:
        """Keep the pairs, and let them heal, but take no invitations. Poll on until ``drained``."""
        self.draining = True
        for caller in [caller for caller in self._callers if caller.hello]:
            self.refuse(caller, Reply.CLOSING)

    def close(self) -> None:
        """Hang up on everyone. They will find each other again at a relay on the same address."""
        if self._listener:
            for caller in self._callers:
                if not caller.paired:
                    caller.greeting.write(Reply.CLOSING.encode())
                self.drop(caller)
            self._opened.close()
            self.draining = False

    def keep_waiting(self, caller: Caller) -> None:
        if caller.account.mailboxes > self._limits.mailboxes:
            self.refuse(caller, Reply.TOO_MANY_MAILBOXES)
        else:
            caller.greeting.write(Reply.WAITING.encode())

    def pair(self, first: Caller, second: Caller) -> None:
        self._pairings += 1
        for caller, partner in ((first, second), (second, first)):
            self.leave_mailbox(caller)
            caller.greeting.write(Reply.PAIRED.encode())
            caller.pair_with(partner, monotonic())

    def refuse(self, caller: Caller, reply: Reply) -> None:
        if reply is not Reply.EXPIRED:  # That one is routine: whoever still waits calls again.
            self._refusals[reply] += 1
            log.info("refused %s: %s", caller.channel.name, REFUSALS[reply])
        # Closing with unread input would reset the connection, and the reply might be lost.
        caller.greeting.read_up_to(4 * HELLO_SIZE)
        caller.greeting.write(reply.encode())
        self.drop(caller)

    def forward(self, caller: Caller, node: Node) -> None:
        self._forwarder.begin(caller, node)

    def ask_to_retry(self, caller: Caller) -> None:
        # Of the replies that callers know, this one brings them back at a pace that the limit on
        # attempts allows.
        self._member.retries += 1
        self.refuse(caller, Reply.FULL)

    def leave_mailbox(self, caller: Caller) -> None:
        self._forwarder.cancel(caller)
        if caller.hello:
            self._mailboxes.leave(caller, caller.hello)
            caller.account.mailboxes -= 1
            caller.hello = None

    def drop(self, caller: Caller) -> None:
        if caller.closed:
            return
        self.leave_mailbox(caller)
        self._callers.close(caller, monotonic())
        self._forwarder.on_closed(caller)
        if caller.paired:
            self._last_parting = monotonic()
            self.drop(caller.partner)

    def _listen(self) -> Listener:
        return Listener(self._endpoint, udp=False)

    def _open(self, listener: Listener, opened: ExitStack) -> None:
        self._loop = self._callers.loop = Loop()
        opened.callback(self._loop.close)
        self._loop.watch(listener.tcp.fileno(), READ, partial(self._accept, listener))
        self._member.start(self._mailboxes, self._loop)
        opened.callback(self._member.close)
        log.info("relaying on %s", listener.address)

    def _count_connections(self) -> int:
        return len(self._callers)

    def _accept(self, listener: Listener, now: float) -> None:
        for sock, address, spare_descriptor in listener.accept():
            caller, refusal = self._callers.add(sock, address, now)
            if refusal := refusal if spare_descriptor else Reply.FULL:
                self.refuse(caller, refusal)
            else:
                self._loop.watch(caller.channel.fd, READ, partial(self._listen_to, caller))

    def _listen_to(self, caller: Caller, now: float) -> None:
        if caller.closed or caller.paired:  # Since the loop found it ready.
            return
        greeting = caller.greeting
        spoke_early = greeting.read_up_to(HELLO_SIZE + 1)
        if self._forwarder.is_introduction(greeting.received):
            if not self._forwarder.hear_introduction(caller, now):
                return
            spoke_early = False
        hello = parse_hello(greeting.received)
        if isinstance(hello, Reply) or spoke_early:
            self.refuse(caller, hello if isinstance(hello, Reply) else Reply.BAD_HELLO)
        elif greeting.ended:
            self.drop(caller)
        elif hello and not caller.hello:
            self._on_hello(caller, hello, now)

    def _on_hello(self, caller: Caller, hello: Hello, now: float) -> None:
        # A long mailbox cannot be guessed, so a pair that heals is not held to the attempts.
        account, guessable = caller.account, is_short(hello.mailbox)
        if guessable and self.draining:
            self.refuse(caller, Reply.CLOSING)
            return
        if guessable and not account.attempts[hello.role].take_one(now):
            self.refuse(caller, Reply.TOO_MANY_ATTEMPTS)
            return
        caller.hello, caller.last_heard = hello, now
        account.mailboxes += 1
        self._mailboxes.enter(caller, hello)

    def _act_on_time(self, now: float) -> None:
        self._callers.resume_due(now)
        if now < self._next_turn:
            return
        self._next_turn = now + (_SWEEP_INTERVAL if self._member.alone else _CLUSTER_INTERVAL)
        self._member.advance(now)
        self._mailboxes.claim_the_rest()
        self._forwarder.advance(now)
        if now < self._next_sweep:
            return
        self._next_sweep, long_ago = now + _SWEEP_INTERVAL, now - self._limits.wait
        self._stalls.look(now)
        self._log_limit.sweep(now)
        self._callers.expire_accounts(now)
        for caller in self._callers:
            if caller.paired:
                quiet = caller.last_heard < long_ago and caller.partner.last_heard < long_ago
                if quiet or now >= caller.close_at:
                    self.drop(caller)
            elif caller.hello and caller.last_heard < long_ago:
                self.refuse(caller, Reply.EXPIRED)
            elif not caller.hello and now >= caller.greeting.deadline:
                self.refuse(caller, Reply.BAD_HELLO)
