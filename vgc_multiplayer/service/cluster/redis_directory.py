"""The directory in Redis or Valkey. A worker thread does all of the waiting."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from importlib.resources import files
from queue import SimpleQueue
from typing import Any, NamedTuple

from ...clock import Clock
from ...pipe.waiting.waker import Waker
from . import directory
from .directory import MAX_VIEW, Answer, ClusterView, Directory, DirectoryError, Miss
from .node import MAX_LISTING, Node, read_card
from .redis_client import address_of, client_for, describe_error

TIMEOUT = 1.0
SETTLE_TIME = 3.0
"""How long the nodes have to register again, before a key that nobody has counts as free."""
MAX_REQUESTS = 4096
"""How many may wait for the worker. Past that, the answer is that the directory is down."""

_BATCH = 128
_CLOSE_TIME = 1.0
# The numbers with which directory.lua answers.
_MISSES, _UNREGISTERED = {0: Miss.NOBODY, 1: Miss.SETTLING}, 2


class _Request(NamedTuple):
    """One of ``directory.lua``'s requests about a key or a node."""

    name: str
    key: bytes
    cautious: bool = False
    answer: Answer | None = None


class _Beat(NamedTuple):
    node: Node
    answer: Callable[[ClusterView | None], None]


class RedisDirectory(Directory):
    """Raises ``ValueError`` for a bad URL.

    Args:
        realm: Nodes see only those of the same one.
        clock: Dates the other nodes' heartbeats. The worker thread reads it.
    """

    def __init__(self, url: str, realm: str, clock: Clock) -> None:
        self._url, self._realm, self._clock = url, realm, clock
        self._address = address_of(client_for(url, TIMEOUT))

    def open(self, node: Node) -> ClusterView:
        # Nothing is reused from an earlier open, whose worker may still be waiting for Redis.
        self._registration = registration = _Registration(self._url, self._realm, self._clock)
        self._answers: deque[Callable[[], None]] = deque()
        self.trouble = ""
        if not (view := registration.beat(node)):
            raise DirectoryError(f"cannot use Redis at {self._address}: {registration.trouble}")
        self._work: SimpleQueue[_Request | _Beat | None] = SimpleQueue()
        self._waker = Waker()
        [self.fd] = self._waker.watch
        self._worker = threading.Thread(target=self._run, name="vgc-directory", daemon=True)
        self._worker.start()
        return view

    def beat(self, node: Node, answer: Callable[[ClusterView | None], None]) -> None:
        self._work.put(_Beat(node, answer))

    def claim(self, key: bytes, answer: Answer, *, cautious: bool = True) -> None:
        self._ask(_Request("claim", key, cautious, answer))

    def find(self, key: bytes, answer: Answer, *, cautious: bool = True) -> None:
        self._ask(_Request("find", key, cautious, answer))

    def find_node(self, node_id: bytes, answer: Answer) -> None:
        self._ask(_Request("node", node_id, answer=answer))

    def release(self, key: bytes) -> None:
        # Never refused, or the key would stay ours. There is at most one for each claim.
        self._work.put(_Request("release", key))

    def deliver(self) -> None:
        self._waker.clear()
        for _ in range(min(len(self._answers), _BATCH)):
            self._answers.popleft()()
        if self._answers:  # The rest wait for the loop's next turn, so that no tick is late.
            self._waker.wake()

    def close(self) -> None:
        self._work.put(None)
        self._worker.join(_CLOSE_TIME)
        self._waker.close()
        self._answers.clear()

    def _ask(self, request: _Request) -> None:
        if request.answer and (self.trouble or self._work.qsize() >= MAX_REQUESTS):
            request.answer(Miss.DOWN)
        else:
            self._work.put(request)

    def _run(self) -> None:
        """Send whatever requests have gathered as one batch, until a None says to leave."""
        # A later ``open`` replaces all four, perhaps while this thread still waits for Redis.
        registration, work = self._registration, self._work
        ready, waker = self._answers, self._waker
        batch: list[_Request] = []
        while True:
            if isinstance(item := work.get(), _Request):
                batch.append(item)
                if len(batch) < _BATCH and not work.empty():
                    continue
            results = zip(batch, registration.ask(batch), strict=True)
            answers = [partial(asked.answer, found) for asked, found in results if asked.answer]
            batch.clear()
            if item is None:
                registration.leave()
                return
            if isinstance(item, _Beat):
                answers.append(partial(item.answer, registration.beat(item.node)))
            if registration is self._registration:
                self.trouble = registration.trouble
            if answers:
                ready += answers
                waker.wake()


class _Registration:
    """Runs ``directory.lua`` for one node. Every call waits for Redis.

    After a failure or a new connection it asks nothing until a heartbeat has registered all of the
    node's keys afresh. So it does not matter which of the requests that failed took effect.
    """

    def __init__(self, url: str, realm: str, clock: Clock) -> None:
        self.trouble = "not connected yet"
        """Empty while the node is registered."""
        self._redis = client_for(url, TIMEOUT, self._on_connect)
        source = (files(__package__) / "directory.lua").read_text("utf-8")
        self._script, self._prefix = self._redis.register_script(source), f"vgc:1:{realm}:"
        self._node_id, self._clock = b"", clock
        self._held: set[bytes] = set()

    def beat(self, node: Node) -> ClusterView | None:
        self._node_id = node.id
        beat = node.card(), node.listing, round(1000 * SETTLE_TIME), MAX_VIEW
        try:
            reply = None if self.trouble else self._script(args=self._arguments("beat", *beat))
            if self.trouble or reply == _UNREGISTERED:
                # Redis says that it wants a password only in answer to a short command.
                self._redis.ping()
                reply = self._script(args=self._arguments("register", *beat, *self._held))
            view = self._read_view(reply)
        except Exception as error:  # The library's parser raises all sorts if it is not a Redis.
            self._fail(error)
            return None
        self._held.difference_update(view.lost)
        self.trouble = ""
        return view

    def ask(self, requests: Sequence[_Request]) -> list[Node | Miss]:
        """Make the requests in one round trip."""
        answers: list[Node | Miss] = [Miss.DOWN] * len(requests)
        if requests and not self.trouble:
            try:
                answers = self._ask_redis(requests)
            except Exception as error:
                self._fail(error)
        for request, answer in zip(requests, answers, strict=True):
            if request.name == "release":
                self._held.discard(request.key)
            elif request.name == "claim" and isinstance(answer, Node):
                (self._held.add if answer.id == self._node_id else self._held.discard)(request.key)
        return answers

    def leave(self) -> None:
        self.ask([_Request("leave", b"")])
        self._disconnect()

    def _ask_redis(self, requests: Sequence[_Request]) -> list[Node | Miss]:
        with self._redis.pipeline(transaction=False) as pipeline:
            # By its hash: given the script itself, a pipeline would first ask if Redis has it.
            for name, key, cautious, _ in requests:
                pipeline.evalsha(self._script.sha, 0, *self._arguments(name, key, int(cautious)))
            replies = pipeline.execute(raise_on_error=False)  # Its errors would quote each request.
        now = self._clock()
        return [Miss.DOWN if self.trouble else _read_answer(reply, now) for reply in replies]

    def _arguments(self, *request: Any) -> list[Any]:
        return [self._prefix, self._node_id, round(1000 * directory.NODE_LIFE), *request]

    def _on_connect(self, connection: Any) -> None:
        # The library reconnects by itself, perhaps to a Redis that has loaded an old snapshot.
        self.trouble = self.trouble or "the connection was lost"
        connection.on_connect()

    def _read_view(self, reply: object) -> ClusterView:
        match reply:
            case [int(count), list(entries), list(lost)]:
                others = []
                for entry in entries[:MAX_VIEW]:
                    node = _read_node(entry, self._clock())
                    if node and node.id != self._node_id:
                        listing = entry[-1]
                        fits = isinstance(listing, bytes) and len(listing) <= MAX_LISTING
                        others.append(node._replace(listing=listing) if fits else node)
                lost = [key for key in lost if isinstance(key, bytes) and key in self._held]
                return ClusterView(max(count, 1), others, lost)
        raise DirectoryError("its answer was malformed")

    def _fail(self, error: Exception) -> None:
        self.trouble = describe_error(error, self._redis)
        self._disconnect()

    def _disconnect(self) -> None:
        self._redis.connection_pool.disconnect()


def _read_node(entry: object, now: float) -> Node | None:
    match entry:
        case [bytes(card), int(age), *_]:
            return read_card(card, now - min(max(age, 0) / 1000, directory.NODE_LIFE))
    return None


def _read_answer(reply: object, now: float) -> Node | Miss:
    """Read one reply. A malformed card spoils only the answers that name its node."""
    if isinstance(reply, Exception):
        raise reply
    if isinstance(reply, int):
        return _MISSES.get(reply, Miss.DOWN)
    return _read_node(reply, now) or Miss.DOWN
