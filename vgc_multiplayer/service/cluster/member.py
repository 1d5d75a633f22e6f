"""One node's use of the directory: heartbeats, its view of the others, and the keys that it has."""

import logging
import random
import secrets
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Protocol

from ...clock import Clock, monotonic
from ...extras import require
from ...pipe.link.loop import Loop
from ...pipe.waiting.descriptors import READ
from ..cluster_load import ClusterLoad
from .directory import Answer, ClusterView, Directory, Miss
from .node import ID_SIZE, SECRET_SIZE, Node, parse_advertise
from .tickets import TicketChecker

BEAT_INTERVAL = 1.0
QUIET_AFTER = 3.0
"""Seconds without a heartbeat after which a node, though not yet dead, is sent nobody new."""
QUESTION_TIMEOUT = 4.0
"""Seconds. It is longer than the directory takes to settle, and shorter than a client waits."""
MAX_QUESTIONS = 4096
"""Questions that may wait for a slow directory. Past it, callers are told to try again."""
MAX_HOPS = 3
"""How many nodes may send one client on."""

_ASK_AGAIN_AFTER = 0.25  # Seconds, when the answer was that the directory is settling.


class NodeService(Protocol):
    """What a member speaks for: a game server or a relay."""

    def describe(self, node: Node) -> Node:
        """Return the node with what it offers now filled in, for a heartbeat."""

    def needs_key(self, key: bytes) -> bool:
        """Whether the room or the mailbox that this key stands for is still here."""

    def on_key_lost(self, key: bytes) -> None:
        """Another node took this key while ours was out of touch."""


class _Question:
    """A request to the directory, which ``ask`` sends and whose outcome goes to ``answer``."""

    def __init__(
        self, key: bytes, ask: Callable[[Answer], None], answer: Answer, now: float
    ) -> None:
        self.key, self.ask, self.answer = key, ask, answer
        self.give_up_at = now + QUESTION_TIMEOUT
        self.ask_again_at = self.give_up_at


def directory_at(url: str, realm: str, clock: Clock = monotonic) -> Directory:
    require("server", "--cluster", "redis")
    from .redis_directory import RedisDirectory

    return RedisDirectory(url, realm, clock)


class ClusterMember:
    """Keeps this node registered, and asks the directory questions for it.

    It never blocks between ``start`` and ``close``. Call ``advance`` often.

    Args:
        realm: Nodes see only those of the same one.
        port: Where the node listens, which is ``advertise``'s default port.
        clock: One that counts stalls, since the other nodes and the directory do.

    Raises:
        ValueError: ``cluster`` or ``advertise`` is malformed, or one comes without the other.
        ImportError: The ``server`` extra is not installed.
    """

    def __init__(
        self,
        realm: str,
        cluster: str | None,
        advertise: str | None,
        port: int,
        log: logging.Logger,
        clock: Clock = monotonic,
    ) -> None:
        if cluster is None:
            raise ValueError("--advertise is only for a node of a --cluster")
        if advertise is None:
            raise ValueError(
                "--cluster needs --advertise HOST:PORT, the address at which clients and the other "
                "nodes reach this one"
            )
        try:
            self._address = parse_advertise(advertise, port)
        except ValueError as error:
            raise ValueError(f"bad address to advertise: {error}") from None
        self._directory = directory_at(cluster, realm, clock)
        self.clock = clock
        self.id = b""
        self.others: dict[bytes, Node] = {}
        """The other nodes by id. Each view is a new dict, and the last is kept in an outage."""
        self.redirects = self.forwards = self.forwarding = self.retries = 0
        self._log = log
        self._up, self._nodes = True, 1
        self._viewed_at = self._next_beat = 0.0
        self._beating = self._reported_duplicate = False
        self._held: set[bytes] = set()
        self._questions: dict[_Question, None] = {}
        self._asked: Counter[bytes] = Counter()  # Unanswered questions, by key.

    @property
    def load(self) -> ClusterLoad:
        totals = self.redirects, self.forwards, self.forwarding, self.retries
        return ClusterLoad(self._up, self._nodes, *totals)

    def start(self, service: NodeService, loop: Loop) -> None:
        """Register. Raises ``DirectoryError``, an ``OSError``, if that cannot be done."""
        self._service, self._began = service, self.clock()
        self.id, self._secret = secrets.token_bytes(ID_SIZE), secrets.token_bytes(SECRET_SIZE)
        self._tickets = TicketChecker(self._secret)
        self._on_view(self._directory.open(self._describe(self._began)))
        self._next_beat = self._began + BEAT_INTERVAL
        if self._directory.fd is not None:
            loop.watch(self._directory.fd, READ, lambda now: self._directory.deliver())
        self._log.info("in a cluster of %d, as %s", self._nodes, self._address)

    def close(self) -> None:
        """Call it once the loop has stopped."""
        self._directory.close()
        for table in (self._held, self._questions, self._asked):
            table.clear()

    def advance(self, now: float) -> None:
        """Send the heartbeat if it is due, and repeat or give up on the questions that wait."""
        # From the loop and not from the worker, so that a node whose loop is stuck counts as dead.
        if now >= self._next_beat and not self._beating:
            self._next_beat, self._beating = now + BEAT_INTERVAL, True
            self._directory.beat(self._describe(now), self._on_view)
        for question in [q for q in self._questions if now >= q.ask_again_at]:
            if now >= question.give_up_at:
                self._conclude(question, Miss.DOWN)
            else:
                self._send_question(question)

    def beat_soon(self) -> None:
        """Send the next heartbeat at once, since what the service offers has changed."""
        self._next_beat = 0.0

    def claim(self, key: bytes, answer: Answer, *, cautious: bool = True) -> None:
        """Call ``Directory.claim``. A ``cautious`` claim is repeated while the directory settles.

        A key that is won is released again unless the service then ``needs_key``.
        """
        self._ask(key, partial(self._directory.claim, key, cautious=cautious), answer)

    def find(self, key: bytes, answer: Answer, *, cautious: bool = True) -> None:
        """Like ``claim``, but a key that is free is left so."""
        self._ask(key, partial(self._directory.find, key, cautious=cautious), answer)

    def find_node(self, node_id: bytes, answer: Answer) -> None:
        """Look in the last view first, so that players can rejoin while the directory is down."""
        if (node := self.others.get(node_id)) and self.can_send_to(node):
            answer(node)
        else:
            self._ask(node_id, partial(self._directory.find_node, node_id), answer)

    def holds(self, key: bytes) -> bool:
        return key in self._held

    def release_if_unused(self, key: bytes) -> None:
        """Release a key that the service no longer uses."""
        # Not with a claim on its way: the release would undo that one too, after its answer.
        if key in self._held and key not in self._asked and not self._service.needs_key(key):
            self._held.remove(key)
            self._directory.release(key)

    def can_send_to(self, node: Node) -> bool:
        """Whether it is another node, and sent heartbeats when we last heard from the directory.

        One with our own address is usually this node before a restart. Whoever was sent there
        would come straight back.
        """
        elsewhere = node.id != self.id and node.address != self._address
        return elsewhere and self._viewed_at - node.heard_at <= QUIET_AFTER

    def nodes_with_space(self, game: str) -> list[Node]:
        """The other nodes that would take a new room of this game, in a random order."""
        nodes = self.others.values()
        found = [n for n in nodes if game in n.games and n.fill < 1 and self.can_send_to(n)]
        return random.sample(found, len(found))

    def take_ticket(self, ticket: bytes, subject: bytes, now: float) -> int:
        """How many nodes have sent its bearer on, or 0 if the ticket is not valid."""
        return self._tickets.take(ticket, subject, now - self._began)

    def _describe(self, now: float) -> Node:
        return self._service.describe(Node(self.id, self._address, self._secret, now - self._began))

    def _on_view(self, view: ClusterView | None) -> None:
        self._beating = False
        if view is None:
            if self._up:
                self._log.warning("the directory is down: %s", self._directory.trouble)
            self._up = False
            return
        if not self._up:
            self._log.info("the directory is back")
        self._up, self._nodes, self._viewed_at = True, view.nodes, self.clock()
        self._report_duplicate_address(view.others)
        self.others = {node.id: node for node in view.others}
        for key in view.lost:
            self._lose(key)

    def _lose(self, key: bytes) -> None:
        if key in self._held:
            self._held.remove(key)
            self._service.on_key_lost(key)

    def _report_duplicate_address(self, others: list[Node]) -> None:
        """Report a node with our address that is still alive, so is not us before a restart."""
        for node in others:
            before = self.others.get(node.id, node)
            if (
                node.address == self._address
                and node.clock > before.clock
                and not self._reported_duplicate
            ):
                self._reported_duplicate = True
                text = "another node also advertises %s; each needs an --advertise of its own"
                self._log.warning(text, self._address)

    def _ask(self, key: bytes, ask: Callable[[Answer], None], answer: Answer) -> None:
        if len(self._questions) >= MAX_QUESTIONS:
            answer(Miss.DOWN)
            return
        question = _Question(key, ask, answer, self.clock())
        self._questions[question] = None
        self._send_question(question)

    def _send_question(self, question: _Question) -> None:
        question.ask_again_at = question.give_up_at
        self._asked[question.key] += 1
        question.ask(partial(self._on_answer, question))

    def _on_answer(self, question: _Question, found: Node | Miss) -> None:
        key = question.key
        if isinstance(found, Node) and found.id == self.id:
            self._held.add(key)
        elif isinstance(found, Node):  # After a long stall, this can come before any heartbeat.
            self._lose(key)
        if found is Miss.SETTLING:
            question.ask_again_at = min(self.clock() + _ASK_AGAIN_AFTER, question.give_up_at)
        else:
            self._conclude(question, found)
        self._asked[key] -= 1
        if not self._asked[key]:
            del self._asked[key]
            self.release_if_unused(key)

    def _conclude(self, question: _Question, found: Node | Miss) -> None:
        if question in self._questions:
            del self._questions[question]
            question.answer(found)
