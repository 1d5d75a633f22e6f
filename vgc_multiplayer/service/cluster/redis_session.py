"""One node's conversation with Redis. Every call here waits, so it belongs on a worker thread."""

import contextlib
from collections.abc import Sequence
from importlib.resources import files
from typing import Any, NamedTuple

import redis

from ...clock import monotonic
from . import directory
from .directory import MAX_VIEW, DirectoryError, Miss, View
from .node import MAX_LISTING, Node, read_card
from .redis_url import PASSWORD_VARIABLE, RedisUrl

TIMEOUT = 1.0
SETTLE_TIME = 3.0
"""How long the nodes have to register again, before a key that nobody has counts as free."""

_MISSES = {0: Miss.NOBODY, 1: Miss.SETTLING}
_UNREGISTERED = 2
_CONNECTIONS: dict[str, Any] = {
    "redis": redis.Connection,
    "rediss": redis.SSLConnection,
    "unix": redis.UnixDomainSocketConnection,
}
_NONSENSE = "its answer was malformed"


class Request(NamedTuple):
    """One of ``directory.lua``'s requests about a key or a node."""

    name: str
    key: bytes
    cautious: bool = False


class RedisSession:
    """After any failure it has no connection, until a heartbeat makes one and registers afresh.

    So it does not matter which of the requests that failed took effect.
    """

    def __init__(self, url: RedisUrl, realm: str) -> None:
        self.trouble = "not connected yet"
        """Empty while it is connected."""
        self._url, self._prefix = url, f"vgc:1:{realm}:"
        self._script = (files(__package__) / "directory.lua").read_bytes()
        self._connection: Any = None
        self._digest = self._id = b""
        self._held: set[bytes] = set()

    def beat(self, node: Node) -> View | None:
        self._id = node.id
        settle = round(1000 * SETTLE_TIME)
        arguments = node.card(), node.listing, settle, MAX_VIEW
        try:
            reply = self._run([("beat", *arguments)])[0] if self._connection else _UNREGISTERED
            if reply == _UNREGISTERED:
                if not self._connection:
                    self._connect()
                [reply] = self._run([("register", *arguments, *self._held)])
            view = self._read_view(reply)
        except Exception as error:  # The library's parser raises all sorts at a server that lies.
            self._fail(error)
            return None
        self._held.difference_update(view.lost)
        self.trouble = ""
        return view

    def ask(self, requests: Sequence[Request]) -> list[Node | Miss]:
        """Make the requests in one round trip."""
        answers: list[Node | Miss] = [Miss.DOWN] * len(requests)
        if self._connection and requests:
            try:
                replies = self._run([(name, key, int(wary)) for name, key, wary in requests])
                answers = [_read_answer(reply) for reply in replies]
            except Exception as error:
                self._fail(error)
        for request, answer in zip(requests, answers, strict=True):
            if request.name == "release":
                self._held.discard(request.key)
            elif request.name == "claim" and isinstance(answer, Node):
                (self._held.add if answer.id == self._id else self._held.discard)(request.key)
        return answers

    def leave(self) -> None:
        self.ask([Request("leave", b"")])
        self._disconnect()

    def _connect(self) -> None:
        timeouts = {"socket_timeout": TIMEOUT, "socket_connect_timeout": TIMEOUT}
        make = _CONNECTIONS[self._url.scheme]
        self._connection = connection = make(**self._url.options, **timeouts, protocol=2)
        connection.send_command("SCRIPT", "LOAD", self._script)
        self._digest = connection.read_response()

    def _run(self, calls: Sequence[tuple[object, ...]]) -> list[Any]:
        life, connection = round(1000 * directory.NODE_LIFE), self._connection
        start = "EVALSHA", self._digest, 0, self._prefix, self._id, life
        connection.send_packed_command(connection.pack_commands([(*start, *c) for c in calls]))
        return [connection.read_response() for _ in calls]

    def _read_view(self, reply: object) -> View:
        match reply:
            case [int(count), list(entries), list(lost)]:
                others = []
                for entry in entries[:MAX_VIEW]:
                    node = _read_node(entry)
                    if node and node.id != self._id:
                        listing = entry[-1]
                        fits = isinstance(listing, bytes) and len(listing) <= MAX_LISTING
                        others.append(node._replace(listing=listing) if fits else node)
                lost = [key for key in lost if isinstance(key, bytes) and key in self._held]
                return View(max(count, 1), others, lost)
        raise DirectoryError(_NONSENSE)

    def _fail(self, error: Exception) -> None:
        self.trouble = self._url.describe(error)
        if isinstance(error, redis.AuthenticationError) and not self._url.options["password"]:
            self.trouble += f"; put its password in ${PASSWORD_VARIABLE}"
        self._disconnect()

    def _disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            with contextlib.suppress(Exception):
                connection.disconnect()


def _read_node(entry: object) -> Node | None:
    match entry:
        case [bytes(card), int(age), *_]:
            return read_card(card, monotonic() - min(max(age, 0) / 1000, directory.NODE_LIFE))
    return None


def _read_answer(reply: object) -> Node | Miss:
    """One bad card spoils only the answers that name its node."""
    if isinstance(reply, int):
        return _MISSES.get(reply, Miss.DOWN)
    return _read_node(reply) or Miss.DOWN
