"""A directory in memory, for tests of what does not depend on Redis."""

from vgc_multiplayer.clock import monotonic
from vgc_multiplayer.service.cluster import directory
from vgc_multiplayer.service.cluster.directory import ClusterView, Directory, Miss


class MemoryTable:
    """What the memory directories of one thread share."""

    def __init__(self):
        self.nodes = {}
        self.owners = {}


class MemoryDirectory(Directory):
    """It answers at once, and is never down or settling."""

    def __init__(self, table=None):
        self._table = table or MemoryTable()
        self._held = set()

    def open(self, node):
        nodes, owners = self._table.nodes, self._table.owners
        self._node = nodes[node.id] = node._replace(heard_at=monotonic())
        lost = [key for key in self._held if owners.get(key) != node.id]
        self._held.difference_update(lost)
        others = [other for other in nodes.values() if other.id != node.id and _lives(other)]
        return ClusterView(len(others) + 1, others[: directory.MAX_VIEW], lost)

    def beat(self, node, answer):
        answer(self.open(node))

    def claim(self, key, answer, *, cautious=True):
        if (owner := self._owner(key)) is Miss.NOBODY:
            owner, self._table.owners[key] = self._node, self._node.id
            self._held.add(key)
        answer(owner)

    def find(self, key, answer, *, cautious=True):
        answer(self._owner(key))

    def find_node(self, node_id, answer):
        answer(self._living(node_id))

    def release(self, key):
        self._held.discard(key)
        if self._table.owners.get(key) == self._node.id:
            del self._table.owners[key]

    def close(self):
        for key in list(self._held):
            self.release(key)
        self._table.nodes.pop(self._node.id, None)

    def _owner(self, key):
        return self._living(self._table.owners.get(key, b""))

    def _living(self, node_id):
        node = self._table.nodes.get(node_id)
        return node if node and (node is self._node or _lives(node)) else Miss.NOBODY


def _lives(node):
    return monotonic() - node.heard_at < directory.NODE_LIFE
