"""The link on each side of a bridge."""

from ...targets import Target
from ..wire.gate import Gate, PeerPresence
from .link import Link


class GatedLink(Link):
    """A ``Link`` that can find its peer without linking to it, once ``set_gate`` has shut it."""

    @property
    def presence(self) -> PeerPresence:
        """How sure we are that a peer would link."""
        return self._manager.presence

    @property
    def has_linked(self) -> bool:
        """Like ``connected``, but true before ``poll`` has delivered the connect."""
        return self._manager.active is not None

    @property
    def round_trip(self) -> float | None:
        """The latest to the peer, in seconds, on a channel that measures it."""
        stream = self._manager.chosen
        return stream.channel.round_trip if stream else None

    def assume_layout(self, layout: Target | None) -> None:
        """Take the user's word for the layout of a peer that does not show its own."""
        self._assumed_layout = layout

    def set_gate(self, gate: Gate) -> None:
        """Let it link once, or take that back."""
        self._manager.set_gate(gate)
