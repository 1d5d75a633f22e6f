"""The other nodes, as fallbacks for our clients and as the sources of forwarded connections."""

import random
from math import inf

from ...netcode.protocol import CONSOLE_LARGEST, MAX_FALLBACKS
from ...pipe.transports.endpoint import split_address
from ...service.cluster.member import ClusterMember
from ...service.cluster.node import Node

_SAMPLE_LIFE = 60.0  # Seconds for which a large cluster's fallbacks stay the same.
_MAX_SOURCES = 4096


class Neighbours:
    """Answers questions about the other nodes from the member's view, with no Redis command."""

    def __init__(self, member: ClusterMember) -> None:
        self._member = member
        self._fallbacks: dict[str, list[str]] = {}
        self._chosen_at = -inf
        self._sources: set[str] = set()
        self._view: dict[bytes, Node] = {}

    def advance(self, games: list[str], now: float) -> bool:
        """Follow the view, and return whether any game's fallbacks have changed."""
        member = self._member
        if member.others is self._view:
            return False
        self._view = member.others
        # A large cluster's view is a new sample each time, which is no reason to tell every client.
        if member.load.nodes > len(self._view) + 1 and now < self._chosen_at + _SAMPLE_LIFE:
            return False
        before, self._chosen_at = self._fallbacks, now
        self._fallbacks = {game: self._choose(game, before.get(game, [])) for game in games}
        return any(self._fallbacks[game] != before.get(game, []) for game in games)

    def fallbacks(self, game: str) -> list[str]:
        """Return the addresses in a random order, so that a dead node's players spread out."""
        addresses = self._fallbacks.get(game, [])
        return random.sample(addresses, len(addresses))

    def note_call(self, host: str) -> None:
        """A node has forwarded a client from this address, which it need not have advertised."""
        if len(self._sources) >= _MAX_SOURCES:
            self._sources.clear()
        self._sources.add(host)

    def calls_from(self, host: str) -> bool:
        """Whether a connection from this address may be another node's."""
        plain, nodes = host.removeprefix("::ffff:"), self._member.others.values()
        # The test for a substring spares most callers the parsing of every node's address.
        return host in self._sources or any(
            plain in node.address and plain == split_address(node.address)[0] for node in nodes
        )

    def _choose(self, game: str, before: list[str]) -> list[str]:
        """Pick as many as a console can be sent: those chosen before, then those with space."""
        nodes = [node for node in self._view.values() if game in node.games]
        nodes.sort(key=lambda node: (node.address not in before, node.fill >= 1, random.random()))
        chosen = list(dict.fromkeys(node.address for node in nodes))[:MAX_FALLBACKS]
        while len(" ".join(chosen)) >= CONSOLE_LARGEST:
            chosen.pop()
        return sorted(chosen)
