"""``Relay``: its loop, and reading each client's hello."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from math import inf
from typing import TYPE_CHECKING

from ..clock import Clock, StallFreeClock, monotonic
from ..extras import require
from ..pipe.link.loop import Loop
from ..pipe.transports.endpoint import RELAY_PORT
from ..pipe.transports.online.protocol import HELLO_SIZE, RelayHello, Reply, is_short, parse_hello
from ..pipe.waiting.descriptors import READ
from ..service.cluster_load import ALONE, ClusterLoad
from ..service.daemon import Daemon
from ..service.listener import FilePath, Listener, load_certificate, parse_listen
from .client import RelayClient, Stage
from .clients import Clients, RelayLoad, RelayTotals, log
from .limits import RelayLimits
from .mailboxes import Mailboxes
from .upgrade import HTTP, TLS, BrowserUpgrader

if TYPE_CHECKING:  # A lone relay with no --metrics loads none of these.
    from prometheus_client.core import Metric

    from ..service.cluster.member import ClusterMember
    from .cluster import RelayCluster

HEALING_TIME = 2.0
"""How long a draining relay outlasts its last pair, in case that was cut off and redials."""

_TIMER_INTERVAL = 0.05  # Well under the gap that the clock takes for a stall.
_SWEEP_INTERVAL = 0.5


class Relay(Daemon[RelayLoad]):
    """Serves from ``start`` (or ``with``) to ``close``, for as long as it is polled.

    It dials only the other relays of its cluster. It logs refusals, by address alone, to
    ``vgc_multiplayer.relay``.

    Args:
        cert: a PEM file of certificates, the relay's own first. With it, browsers may use ``wss``.
        key: a PEM file with that certificate's private key, not encrypted.
        cluster: the URL of a Redis or Valkey, to be one relay of many.
        advertise: with ``cluster``, the ``HOST[:PORT]`` at which the other relays reach this one.
        clock: the time in seconds. Gaps in which the relay did not run count against no client.

    Raises:
        ValueError: the endpoint is not ``listen[:[HOST:]PORT]``, or ``cert`` and ``key``, or
            ``cluster`` and ``advertise``, are not a pair that can be used.
        ImportError: ``cluster`` is given without the ``server`` extra, or ``cert`` without the
            ``online`` extra.
    """

    draining = False

    def __init__(
        self,
        endpoint: str = "listen",
        limits: RelayLimits | None = None,
        *,
        cert: FilePath | None = None,
        key: FilePath | None = None,
        cluster: str | None = None,
        advertise: str | None = None,
        clock: Clock = monotonic,
    ) -> None:
        self._endpoint = parse_listen(endpoint, RELAY_PORT)
        self._limits = limits or RelayLimits()
        self._certificate = load_certificate(cert, key)
        if self._certificate:
            require("online", "a relay with a certificate, which is for browsers,", "websockets")
        self._real_clock, self._clock = clock, StallFreeClock(clock)
        self._member: ClusterMember | None = None
        if cluster is not None or advertise is not None:
            from ..service.cluster import member

            port = self._endpoint.port
            self._member = member.ClusterMember("relay", cluster, advertise, port, log, clock)
        super().__init__(log, self._limits.connections, clock, in_cluster=self._member is not None)
        self._totals = RelayTotals()
        self._next_timer = self._next_sweep = self._pair_ended_at = -inf
        # These are made afresh by each start.
        self._loop: Loop
        self._clients: Clients
        self._upgrader: BrowserUpgrader
        self._mailboxes: Mailboxes
        self._cluster: RelayCluster | None = None

    @property
    def load(self) -> RelayLoad:
        stages = [client.stage for client in self._clients] if self._listener else []
        # A client that we forward is paired here with our connection to the other relay.
        pairs = max(0, stages.count(Stage.PAIRED) // 2 - self.cluster_load.forwarding)
        refusals = self._totals.refusals.copy().total()
        return RelayLoad(pairs, stages.count(Stage.WAITING), self._totals.pairings, refusals)

    @property
    def cluster_load(self) -> ClusterLoad:
        return self._member.load if self._member else ALONE

    @property
    def drained(self) -> bool:
        if not self.draining or self._clock() < self._pair_ended_at + HEALING_TIME:
            return False
        return not (self._listener and any(each.stage is Stage.PAIRED for each in self._clients))

    def collect(self) -> Iterator["Metric"]:
        from ..service.metrics import certificate_metric  # Only now: they need the server extra.
        from .metrics import relay_metrics

        throttled = len(self._clients.throttled) if self._listener else 0
        browsers = sum(each.is_browser for each in self._clients) if self._listener else 0
        yield from super().collect()
        yield from relay_metrics(self.load, throttled, browsers, self._totals.refusals)
        if self._certificate:
            yield certificate_metric(self._certificate)

    def reload_certificate(self) -> bool:
        """Read ``cert`` and ``key`` again, for new connections, and log the outcome.

        Returns:
            False if the old certificate stays, as the files are bad, or if there is none.
        """
        return self._certificate is not None and self._certificate.reload(log)

    def poll(self, timeout: float) -> None:
        """Serve for ``timeout`` seconds. Raises ``RuntimeError`` unless it has been started."""
        if not self._listener:
            raise RuntimeError("start() the relay before polling it")
        select, throttled = self._loop.selector.select, self._clients.throttled
        read_real_clock, skip_stalls = self._real_clock, self._clock.convert
        now = skip_stalls(read_real_clock())
        end = now + timeout
        while True:
            due = end if end < self._next_timer else self._next_timer
            if throttled and throttled[0][0] < due:  # When the first may be read again.
                due = throttled[0][0]
            ready = select(due - now if due > now else 0)
            now = skip_stalls(read_real_clock())
            for key, _ in ready:
                key.data(now)
            if now >= due:
                self._run_timers(now)
                if now >= end:
                    return

    def drain(self) -> None:
        """Keep the pairs, and let them heal, but take no invitations. Poll on until ``drained``."""
        self.draining = True
        for client in self._clients if self._listener else ():
            if client.stage is Stage.WAITING:
                self._clients.refuse(client, Reply.CLOSING, self._clock())

    def close(self) -> None:
        """Hang up on everyone. They will find each other again at a relay on the same address."""
        if self._listener:
            for client in self._clients:
                if client.stage in (Stage.GREETING, Stage.WAITING):
                    client.greeting.write(Reply.CLOSING.encode())
                self._clients.close(client, self._clock())
            self._opened.close()
            self.draining = False

    def _listen(self) -> Listener:
        return Listener(self._endpoint, udp=False, certificate=self._certificate, clock=self._clock)

    def _open(self, listener: Listener, opened: ExitStack) -> None:
        self._loop = loop = Loop()
        opened.callback(loop.close)
        loop.watch(listener.tcp.fileno(), READ, partial(self._accept, listener))
        self._clients = Clients(self._limits, loop, self._totals, self._read_hello, self._on_close)
        self._upgrader = BrowserUpgrader(
            self._clients, listener.handshakes, self._read_hello, self._clock
        )
        self._mailboxes = Mailboxes(self._clients, self._totals, self._limits.mailboxes)
        if member := self._member:
            from .cluster import RelayCluster

            self._cluster = RelayCluster(member, loop, self._clients, self._mailboxes, self._clock)
            member.start(self._cluster, loop)
            opened.callback(member.close)
        log.info("relaying on %s", listener.address)
        if self._certificate:
            self._certificate.report(log)

    def _count_connections(self) -> int:
        return len(self._clients) if self._listener else 0

    def _accept(self, listener: Listener, now: float) -> None:
        for sock, address, has_descriptor in listener.accept():
            self._clients.admit(sock, address, now, has_descriptor=has_descriptor)

    def _read_hello(self, client: RelayClient, now: float) -> None:
        greeting = client.greeting
        # One more byte, since nothing may follow a hello until it is paired.
        problem = client.read_greeting(HELLO_SIZE + 1, now)
        if problem:
            self._clients.refuse(client, Reply.BAD_HELLO, now, problem)
        elif not client.is_browser and greeting.received.startswith((HTTP, TLS)):
            self._upgrader.upgrade(client, now)
        elif not self._cluster or self._cluster.read_introduction(client, now):
            self._parse_hello(client, now)
        if self._certificate:  # What was read may have queued a step of a TLS handshake.
            self._next_timer = min(self._next_timer, self._upgrader.due)

    def _parse_hello(self, client: RelayClient, now: float) -> None:
        greeting = client.greeting
        hello = parse_hello(greeting.received)
        if isinstance(hello, Reply):
            self._clients.refuse(client, hello, now)
        elif len(greeting.received) > HELLO_SIZE:
            self._clients.refuse(client, Reply.BAD_HELLO, now)
        elif greeting.ended:
            self._clients.close(client, now)
        elif hello and client.stage is Stage.GREETING:
            self._on_hello(client, hello, now)

    def _on_hello(self, client: RelayClient, hello: RelayHello, now: float) -> None:
        # Only an invitation's short mailbox can be guessed. A pair that heals uses a long one, and
        # a client that dials again after a hiccup has the token of the place that it holds.
        is_invitation = is_short(hello.mailbox)
        is_attempt = is_invitation and not self._mailboxes.has_place_for(hello)
        if is_invitation and self.draining:
            self._clients.refuse(client, Reply.CLOSING, now)
        elif is_attempt and not client.account.attempts[hello.role].take(now):
            self._clients.refuse(client, Reply.TOO_MANY_ATTEMPTS, now)
        else:
            client.wait_at_mailbox(hello, now)
            (self._cluster.route if self._cluster else self._mailboxes.enter)(client, now)

    def _on_close(self, client: RelayClient, now: float) -> None:
        if client.stage is Stage.WAITING:
            self._mailboxes.leave(client)
        elif client.stage is Stage.PAIRED:
            self._pair_ended_at = now
        if self._cluster:
            self._cluster.on_close(client)

    def _run_timers(self, now: float) -> None:
        self._clients.resume_throttled(now)
        if now >= self._next_timer:
            self._upgrader.advance(now)
            self._next_timer = min(now + _TIMER_INTERVAL, self._upgrader.due)
            if self._cluster:
                self._cluster.advance(now)
        if now >= self._next_sweep:
            self._next_sweep = now + _SWEEP_INTERVAL
            self._log_limit.sweep()
            self._clients.sweep(now)
