"""The directory's contract, and the one that a node keeps in memory when it stands alone."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from ...clock import monotonic
from ...errors import Error
from .node import Node

NODE_LIFE = 6.0
"""Seconds without a heartbeat after which a node is dead, and its keys are free."""
MAX_VIEW = 64
"""Nodes in one view. A larger cluster is seen as a new sample each time."""


class DirectoryError(Error, OSError):
    """The directory cannot be used."""


class Miss(Enum):
    """An answer that names no node."""

    NOBODY = auto()
    SETTLING = auto()
    """The directory may have lost something, and the nodes are registering again."""
    DOWN = auto()


class View(NamedTuple):
    """The answer to a heartbeat."""

    nodes: int
    """How many are alive, with this one."""
    others: list[Node]
    lost: list[bytes]
    """Keys that this node had, and that another took while it was out of touch."""


Answer = Callable[[Node | Miss], None]


def key_for(*parts: bytes) -> bytes:
    """The directory's key for a name, from which the name can only be guessed."""
    return hashlib.sha256(b"\0".join((b"vgc-multiplayer", *parts))).digest()[:16]


class Directory(ABC):
    """One node's handle on a table of the living nodes, and of which of them has each key.

    Only ``open`` and ``close`` may wait. Requests take effect in the order in which they were made.
    Each answer is given once, on the caller's thread: at once, or else from ``deliver``.
    """

    fd: int | None = None
    """Readable when ``deliver`` has answers to give. None if they always come at once."""
    trouble = ""
    """Why it is down, while it is."""

    @abstractmethod
    def open(self, node: Node) -> View:
        """Register this node. Raises ``DirectoryError`` if it cannot."""

    @abstractmethod
    def beat(self, node: Node, answer: Callable[[View | None], None]) -> None:
        """Stay alive, and put back any keys that were forgotten. None if the directory is down."""

    @abstractmethod
    def claim(self, key: bytes, answer: Answer, *, cautious: bool = True) -> None:
        """Take a key unless a living node has it, and answer with whichever has it then.

        A ``cautious`` claim takes nothing while the directory is settling.
        """

    @abstractmethod
    def find(self, key: bytes, answer: Answer, *, cautious: bool = True) -> None:
        """Answer as ``claim`` would, but with ``NOBODY`` in place of taking the key."""

    @abstractmethod
    def find_node(self, node_id: bytes, answer: Answer) -> None:
        """Answer with that node, if it is alive."""

    @abstractmethod
    def release(self, key: bytes) -> None:
        """Give a key up, if this node has it."""

    def deliver(self) -> None:  # noqa: B027
        """Give the answers that have come."""

    @abstractmethod
    def close(self) -> None:
        """Remove this node and its keys."""


class MemoryTable:
    """What the memory directories of one thread share."""

    def __init__(self) -> None:
        self.nodes: dict[bytes, Node] = {}
        self.owners: dict[bytes, bytes] = {}


class MemoryDirectory(Directory):
    """It answers at once, and is never down or settling."""

    def __init__(self, table: MemoryTable | None = None) -> None:
        self._table = table or MemoryTable()
        self._held: set[bytes] = set()
        self._node: Node

    def open(self, node: Node) -> View:
        nodes, owners = self._table.nodes, self._table.owners
        self._node = nodes[node.id] = node._replace(heard_at=monotonic())
        lost = [key for key in self._held if owners.get(key) != node.id]
        self._held.difference_update(lost)
        others = [other for other in nodes.values() if other.id != node.id and _lives(other)]
        return View(len(others) + 1, others[:MAX_VIEW], lost)

    def beat(self, node: Node, answer: Callable[[View | None], None]) -> None:
        answer(self.open(node))

    def claim(self, key: bytes, answer: Answer, *, cautious: bool = True) -> None:
        if (owner := self._owner(key)) is Miss.NOBODY:
            owner, self._table.owners[key] = self._node, self._node.id
            self._held.add(key)
        answer(owner)

    def find(self, key: bytes, answer: Answer, *, cautious: bool = True) -> None:
        answer(self._owner(key))

    def find_node(self, node_id: bytes, answer: Answer) -> None:
        answer(self._living(node_id))

    def release(self, key: bytes) -> None:
        self._held.discard(key)
        if self._table.owners.get(key) == self._node.id:
            del self._table.owners[key]

    def close(self) -> None:
        for key in list(self._held):
            self.release(key)
        self._table.nodes.pop(self._node.id, None)

    def _owner(self, key: bytes) -> Node | Miss:
        return self._living(self._table.owners.get(key, b""))

    def _living(self, node_id: bytes) -> Node | Miss:
        node = self._table.nodes.get(node_id)
        return node if node and (node is self._node or _lives(node)) else Miss.NOBODY


def _lives(node: Node) -> bool:
    return monotonic() - node.heard_at < NODE_LIFE
