import contextlib
import logging
from functools import partial

import pytest

from support import free_port, until
from support.redis_server import PROGRAM, RedisServer
from support.servers import context_of, pipes_of
from tests.server.cluster.memory_directory import MemoryDirectory, MemoryTable
from vgc_multiplayer import Link
from vgc_multiplayer.client import Client
from vgc_multiplayer.clock import monotonic
from vgc_multiplayer.games import maze, pong
from vgc_multiplayer.netcode import Session
from vgc_multiplayer.netcode.guest.connection import JoinOptions
from vgc_multiplayer.netcode.protocol import Can
from vgc_multiplayer.relay import Relay, RelayLimits
from vgc_multiplayer.server import Limits, Server
from vgc_multiplayer.service.cluster.node import read_card

CLUSTER = "vgc_multiplayer.server.cluster"


@pytest.fixture(autouse=True)
def _patient(monkeypatch):
    """However busy the machine is, no node counts as dead or slow unless a test says so."""
    for name in ("directory.NODE_LIFE", "member.QUIET_AFTER", "dial.DIAL_TIME"):
        monkeypatch.setattr(f"vgc_multiplayer.service.cluster.{name}", 600)


@pytest.fixture(scope="session")
def _redis_server():
    if not PROGRAM:
        pytest.skip("needs redis-server or valkey-server")
    pytest.importorskip("redis")
    with RedisServer(free_port()) as server:
        yield server


@pytest.fixture
def redis(_redis_server, monkeypatch):
    """An empty Redis, which settles at once, and for which a busy machine is never too slow."""
    monkeypatch.setattr("vgc_multiplayer.service.cluster.redis_directory.SETTLE_TIME", 0.001)
    monkeypatch.setattr("vgc_multiplayer.service.cluster.redis_directory.TIMEOUT", 20)
    # Or a worker that was slow to leave could register its node in the next test's cluster.
    monkeypatch.setattr("vgc_multiplayer.service.cluster.redis_directory._CLOSE_TIME", 20)
    monkeypatch.delenv("VGC_REDIS_PASSWORD", raising=False)
    if _redis_server.process.poll() is not None:
        _redis_server.start()
    _redis_server.call("FLUSHALL")
    return _redis_server


class Cluster:
    """Nodes and their clients in this process. All of them run whenever the test waits."""

    def __init__(self, stack, redis=None):
        self.url, self._redis = redis.url if redis else "memory", redis
        self.nodes, self.players, self.polled = [], [], []
        self.scheme, self._stack = "connect", stack
        stack.callback(self._close)

    def node(self, *games, tls=None, clock=monotonic, **limits):
        files = {"cert": tls.cert, "key": tls.key} if tls else {}
        games = games or (pong.RULES, maze.RULES)
        return self._add(partial(Server, games, limits=Limits(**limits), clock=clock, **files))

    def relay(self, **limits):
        return self._add(partial(Relay, limits=RelayLimits(**limits)))

    def wait(self, condition):
        return until(lambda: self.turn() or condition())

    def turn(self):
        for each in (*self.nodes, *self.polled):
            each.poll(0)
        for player in self.players:
            player.update(player.bot)

    def meet(self):
        """Wait until each node has a new view, with all of the others in it."""
        since = monotonic()

        def knows_all(member):
            fresh = [node for node in member.others.values() if node.heard_at > since]
            return len(fresh) == len(self.nodes) - 1

        self.wait(lambda: all(knows_all(node._member) for node in self.nodes))

    def dial(self, node, game=pong, *, rules=None, bridged=False, **options):
        """A ``Client``. One that is ``bridged`` rejoins but dials nowhere else, like a console."""
        player = Client(rules or game.RULES, f"{self.scheme}:{node.address}", **options)
        if bridged:
            options = JoinOptions().adding(Can.REJOIN)
            player._new_session = partial(player._new_session, options=options)
            player._current = player._new_session(monotonic())
        player.bot = game.bot
        self.players.append(player)
        return player

    def join(self, *arguments, **options):
        player = self.dial(*arguments, **options)
        self.wait(lambda: player.ended or (player.session and player.session.state))
        return player

    def join_with_session(self, node, game=pong, **options):
        link = self._stack.enter_context(Link(f"{self.scheme}:{node.address}"))
        self.polled.append(link)
        link.message_received = (early := []).append
        self.wait(lambda: link.connected)

        def receive(data):
            session.receive(data, monotonic())

        session = Session(game.RULES, link.send, monotonic(), **options)
        link.message_received = receive
        for data in early:
            receive(data)
        self.polled.append(_Polled(lambda: session.update(monotonic(), game.bot)))
        self._stack.callback(self._close)  # Before the link, which would wait for its node.
        self.wait(lambda: session.state or session.ended)
        return session

    def together(self, *players):
        """Wait until they are the players of one room."""
        sessions = lambda: [getattr(player, "session", player) for player in players]  # noqa: E731

        def met():
            names = [session.names if session else {} for session in sessions()]
            return len(names[0]) == len(players) and all(each == names[0] for each in names)

        self.wait(met)

    def leave(self, player):
        self.players.remove(player)
        player._current.leave()
        pipes_of(player).stop()
        # Not the client's own poll, which would go on to a fallback if it had been dismissed.
        self.wait(lambda: pipes_of(player).poll(0, {}) or pipes_of(player).stopped)
        player.close()

    def kill(self, node):
        """End a node as SIGKILL would: with no goodbye, and still in the directory."""
        self.nodes.remove(node)
        directory = node._member._directory
        if registration := getattr(directory, "_registration", None):
            registration.leave = registration._disconnect
            directory.close()
        directory.close = directory.release = directory.beat = lambda *_: None
        if isinstance(node, Server):
            for client in context_of(node).pool.peers:
                client.connection.write_failed()
                client.stream.channel.shut_down()
        node.close()

    def keys_of(self, node):
        """The keys that a node has in the directory in memory."""
        return [key for key, owner in self.table.owners.items() if owner == self.card_of(node).id]

    def card_of(self, node):
        """A node as the directory has it, with the key of its tickets."""
        if redis := self._redis:
            stored = (redis.call("HVALS", key) for key in redis.call("KEYS", "vgc:1:*:cards"))
            cards = [read_card(card, monotonic()) for realm in stored for card in realm]
        else:
            cards = self.table.nodes.values()
        return next(card for card in cards if card.address == node.address)

    @contextlib.contextmanager
    def out_of_touch(self, node):
        """Have the directory in memory take a node for dead, as after a long stall."""
        del self.table.nodes[self.card_of(node).id]
        self.nodes.remove(node)
        yield
        self.nodes.append(node)

    def _add(self, make):
        address = f"127.0.0.1:{free_port()}"
        node = make(endpoint=f"listen:{address}", cluster=self.url, advertise=address)
        node.address, node.port = address, int(address.partition(":")[2])
        node.start()
        self.nodes.append(node)
        return node

    def _close(self):
        with pytest.MonkeyPatch.context() as patch:  # Nobody is left to poll whoever we wait for.
            patch.setattr("vgc_multiplayer.server.server.CLOSE_TIMEOUT", 0)
            for node in self.nodes:
                node.close()
        for player in self.players:
            player.close()


class _Polled:
    def __init__(self, action):
        self.poll = lambda timeout: action()


@pytest.fixture
def _brisk(monkeypatch, caplog):
    caplog.set_level(logging.INFO, "vgc_multiplayer")
    monkeypatch.setattr("vgc_multiplayer.service.cluster.member.BEAT_INTERVAL", 0.04)
    monkeypatch.setattr("vgc_multiplayer.service.cluster.member._ASK_AGAIN_AFTER", 0.02)
    monkeypatch.setattr(f"{CLUSTER}.matchmaker.CLAIM_INTERVAL", 0.05)
    monkeypatch.setattr(f"{CLUSTER}.displaced.CLAIM_INTERVAL", 0.05)
    monkeypatch.setattr("vgc_multiplayer.client.client._RETRY_PAUSE", 0.05)


@pytest.fixture
def cluster(_brisk, redis, stack):
    """Nodes that share a real Redis."""
    return Cluster(stack, redis)


@pytest.fixture
def nodes(_brisk, monkeypatch, stack):
    """Nodes that share a directory in memory, for what does not depend on its kind."""
    nodes, tables = Cluster(stack), {}

    def directory_at(url, realm, clock):
        nodes.table = tables.setdefault(realm, MemoryTable())
        return MemoryDirectory(nodes.table)

    monkeypatch.setattr("vgc_multiplayer.service.cluster.member.directory_at", directory_at)
    return nodes
