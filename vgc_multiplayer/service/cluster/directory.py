"""What a cluster's directory must do: say which nodes are alive, and which has each key."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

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


class ClusterView(NamedTuple):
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
    def open(self, node: Node) -> ClusterView:
        """Register this node. Raises ``DirectoryError`` if it cannot."""

    @abstractmethod
    def beat(self, node: Node, answer: Callable[[ClusterView | None], None]) -> None:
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
