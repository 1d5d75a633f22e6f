"""``Server``: one process, one event loop, any number of rooms."""

import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from math import inf
from typing import TYPE_CHECKING, Any

from ..clock import Clock, StallFreeClock, monotonic
from ..extras import missing_extra
from ..netcode import Rules
from ..netcode.guest.lane import can_seal
from ..pipe.link.loop import Loop
from ..pipe.link.pool import Pool
from ..pipe.waiting.descriptors import countdown
from ..pipe.wire.connection import CLOSE_TIMEOUT
from ..reasons import Code, Reason
from ..service.cluster_load import ALONE, ClusterLoad
from ..service.daemon import Daemon
from ..service.listener import FilePath, Listener, load_certificate, parse_listen
from .limits import Limits
from .log import log
from .players.admission import Admission
from .players.player import Context, Player
from .players.players import MakePlayer, Players, report_failure
from .rooms.drain import Drain
from .rooms.lobby import Lobby, RoomsElsewhere, no_other_nodes
from .rooms.watchdog import Watchdog
from .stats import Load

if TYPE_CHECKING:
    from prometheus_client.core import Metric

    from ..service.cluster.member import ClusterMember
    from .cluster.coordinator import Coordinator

_SWEEP_INTERVAL = 0.02
_CLOSING_PAUSE = 0.002


class Server(Daemon[Load]):
    """Serves games from ``start`` (or ``with``) to ``close``, for as long as it is polled.

    It logs joins, leaves and refusals to ``vgc_multiplayer.server``.

    Args:
        games: the rules of each game.
        endpoint: ``listen[:[HOST:]PORT]``. The one port number serves both TCP and UDP.
        limits: what to allow, if not the defaults.
        cert: a PEM file of certificates, the server's own first. With it, only TLS is taken.
        key: a PEM file with that certificate's private key, not encrypted.
        cluster: the URL of a Redis or Valkey, to be one node of many.
        advertise: with ``cluster``, the ``HOST[:PORT]`` at which clients and nodes reach this one.
        clock: returns the time in seconds. A test may pass its own, and then ``poll(0)``.

    Raises:
        ValueError: the endpoint is of another form, two games have one name, ``cert`` and
            ``key`` are not a pair that can be used, or ``cluster`` and ``advertise`` are not.
        ImportError: ``cluster`` is given, and the ``server`` extra is not installed.
    """

    def __init__(
        self,
        games: Iterable[Rules[Any, Any]],
        endpoint: str = "listen",
        limits: Limits | None = None,
        *,
        cert: FilePath | None = None,
        key: FilePath | None = None,
        cluster: str | None = None,
        advertise: str | None = None,
        clock: Clock = monotonic,
    ) -> None:
        self._endpoint = parse_listen(endpoint)
        self._certificate = load_certificate(cert, key)
        self._limits = limits = limits or Limits()
        self._clock = clock
        self._stall_free = StallFreeClock(clock)
        """The time by which clients are judged, so that our own stalls cost them nothing."""
        self._member: ClusterMember | None = None
        elsewhere: RoomsElsewhere = no_other_nodes
        if cluster is not None or advertise is not None:
            # Imported only now, so that a lone server loads no cluster code.
            from ..service.cluster import member
            from .cluster.shared_rooms import SharedRooms

            realm = "tls" if self._certificate else "clear"  # So no client is sent between them.
            port = self._endpoint.port
            self._member = member.ClusterMember(realm, cluster, advertise, port, log, clock)
            self._shared_rooms = SharedRooms(self._member)
            elsewhere = self._shared_rooms.rooms
        self._lobby = Lobby(
            games, limits, clock(), stall_free=self._stall_free, rooms_elsewhere=elsewhere
        )
        super().__init__(log, limits.connections, clock, in_cluster=cluster is not None)
        self._players: Players | None = None
        self._coordinator: Coordinator | None = None
        self._drain: Drain | None = None
        self._watchdog: Watchdog
        self._next_sweep = 0.0

    @property
    def load(self) -> Load:
        """How many rooms and players there are, and the totals so far."""
        seated = len(self._players.context.seated) if self._players else 0
        totals = self._lobby.totals
        ticks = totals.ticks, totals.late_ticks, totals.tick_seconds
        return Load(len(self._lobby.rooms), seated, *ticks, totals.refused_messages)

    @property
    def draining(self) -> bool:
        """Whether it has stopped seating newcomers, as it does from ``drain`` to ``close``."""
        return self._lobby.draining

    @property
    def drained(self) -> bool:
        """Whether it is draining, and its last match has ended, with any that it forwards."""
        return self.draining and not (self._lobby.rooms or self.cluster_load.forwarding)

    @property
    def cluster_load(self) -> ClusterLoad:
        """Whether the directory is up, how many nodes it has, and the clients sent to them."""
        return self._member.load if self._member else ALONE

    def collect(self) -> Iterator["Metric"]:
        """Yield the metrics for ``--metrics``. Unlike the other methods, any thread may call it."""
        from .metrics import server_metrics  # Only now, as it needs the server extra.

        yield from super().collect()
        yield from server_metrics(self._lobby, self._limits, self._certificate)

    def poll(self, timeout: float) -> None:
        """Serve for ``timeout`` seconds.

        Raises:
            RuntimeError: it has not been started.
        """
        if not (self._listener and self._players):
            raise RuntimeError("start() the server before polling it")
        with self._watchdog:
            self._serve(self._listener, self._players, timeout)

    def reload_certificate(self) -> bool:
        """Read ``cert`` and ``key`` again, for new connections, and log the outcome.

        Call it between polls. Those who are connected notice nothing.

        Returns:
            False if the old certificate stays, as the files are bad, or if there is none.
        """
        return self._certificate is not None and self._certificate.reload(log)

    def kick(self, room: str | int, player: int, reason: str = "") -> bool:
        """Remove a player, who is refused if they come back. Call it between polls.

        Args:
            room: a private room's name, or any room's number as the log gives it.
            player: their seat in that room, as the log gives it. They may be away.
            reason: what they are told.

        Returns:
            False if there is no such room or player.

        Raises:
            ValueError: rooms of several games have that name.
            TypeError: ``player`` is not a number.
        """
        if not isinstance(player, int):
            raise TypeError(f"player is a seat's number, as the log gives it, not {player!r}")
        rooms = self._lobby.find(room)
        if len(rooms) > 1:
            titles = ", ".join(found.title for found in rooms)
            raise ValueError(f"several rooms have that name; give the number of one of: {titles}")
        if not (rooms and self._players and (seat := rooms[0].seats.get(player))):
            return False
        now = self._stall_free()
        self._lobby.kick(seat, reason, now)
        self._players.context.pool.drop_pending(now)
        return True

    def drain(self) -> None:
        """Let the matches that have begun finish, and start no more. Poll on until ``drained``.

        Their dropped players may rejoin, and friends may enter a private one that has a seat.
        Everyone else is told that the server is shutting down.
        """
        self._drain = self._drain or Drain(self._lobby)

    def close(self, reason: str = "the server is shutting down") -> None:
        """Tell every client ``reason``, give that up to 2 s to arrive, and close the ports."""
        if not (self._listener and self._players):
            return
        pool, cluster = self._players.context.pool, self._coordinator
        self._players.drop_all(Reason(Code.SHUTTING_DOWN, reason), self._stall_free())
        self._lobby.expire(inf)
        self._lobby.draining = True  # So that the other nodes send nobody here.
        for _ in countdown(CLOSE_TIMEOUT):
            if not (pool.closing or (cluster and cluster.tunnels.busy)):
                break
            self._next_sweep = 0.0  # Sweeps are what finish closing connections.
            self.poll(0)
            time.sleep(_CLOSING_PAUSE)
        self._opened.close()
        self._drain, self._lobby.draining = None, False

    def _listen(self) -> Listener:
        udp = not self._certificate or can_seal()
        return Listener(self._endpoint, udp=udp, certificate=self._certificate, clock=self._clock)

    def _open(self, listener: Listener, opened: ExitStack) -> None:
        lobby, limits, clock = self._lobby, self._limits, self._stall_free
        pool = Pool(Loop(), report_failure)
        opened.callback(pool.loop.close)
        opened.callback(lambda: pool.close(Reason(Code.SHUTTING_DOWN, ""), clock()))
        make_player: MakePlayer = Player
        is_node = None
        if self._member:
            from .cluster import coordinator

            self._coordinator = cluster = coordinator.Coordinator(
                self._member, self._shared_rooms, lobby, pool, limits, self._certificate, clock
            )
            cluster.start()
            opened.callback(lambda: cluster.close(clock()))
            make_player, is_node = cluster.make_player, cluster.neighbours.calls_from
        admission = Admission(limits, lobby.seats_by_address, is_node)
        context = Context(pool, listener, admission, lobby, limits, clock, set(), {})
        self._players = Players(context, make_player)
        self._watchdog = Watchdog(lobby, limits.rules_ms / 1000, self._clock)
        opened.callback(self._watchdog.close)
        if not listener.udp:
            why = listener.udp_failure or missing_extra("server", "with TLS it")
            log.warning("no UDP lane (%s); everyone will use the pipe", why)
        if self._certificate:
            self._certificate.report(log)
        log.info("serving %s on %s", ", ".join(self._lobby.games), listener.address)

    def _count_connections(self) -> int:
        return len(self._players.context.pool.peers) if self._players else 0

    def _sweep(self, players: Players) -> None:
        """Do what depends only on the time, and can wait for a moment."""
        now = self._stall_free()
        self._lobby.expire(now)
        players.sweep(now)
        self._watchdog.sweep()
        self._log_limit.sweep()
        if self._coordinator:
            self._coordinator.sweep(now)
        if self._drain:
            self._drain.sweep(now)
        players.context.pool.drop_pending(now)

    def _serve(self, listener: Listener, players: Players, timeout: float) -> None:
        schedule, pool, handshakes = self._lobby.schedule, players.context.pool, listener.handshakes
        clock, without_stalls = self._clock, self._stall_free.convert
        now = clock()
        end = now + timeout
        while True:
            due = min(end, schedule.due, self._next_sweep, handshakes.due if handshakes else inf)
            for key, _ in pool.loop.wait(due - now if due > now else 0):
                key.data(without_stalls(now := clock()))
                if now >= schedule.due:  # However much input there is, no tick waits for all of it.
                    self._run_rooms()
            if clock() >= schedule.due:
                self._run_rooms()
            if handshakes and (now := clock()) >= handshakes.due:
                handshakes.run_next(now)
            if pool.pending:
                pool.drop_pending(self._stall_free())
            if (now := clock()) >= self._next_sweep:
                self._next_sweep = now + _SWEEP_INTERVAL
                self._sweep(players)
            if now >= end:
                return

    def _run_rooms(self) -> None:
        schedule, began = self._lobby.schedule, self._clock()
        while schedule.due <= began:
            schedule.run_next(self._clock)
