"""Keeping a bridge's two ends from linking to each other.

``listen`` and ``connect:localhost`` is a fair way to sit between two games on one port, and any of
this computer's names or addresses would do as well. So we judge by the sockets, not the endpoints.
"""

import contextlib
from typing import Any

from vgc_multiplayer.pipe.transports import finder_for
from vgc_multiplayer.pipe.transports.base import Channel, Finder
from vgc_multiplayer.pipe.transports.endpoint import Auto, Connect, Listen, parse_endpoint
from vgc_multiplayer.pipe.transports.sockets import SocketChannel
from vgc_multiplayer.pipe.waiting.descriptors import Watch
from vgc_multiplayer.reasons import Code, Reason, Status

_CHECK_INTERVAL = 0.02
_GIVING_WAY = Status(
    Code.LOOKING, "both ends use one port, so this one listens once the other has found its game"
)


def kept_apart(a: str, b: str) -> tuple[Finder, Finder]:
    """Return a finder for each endpoint, neither of which finds the other."""
    endpoints = parse_endpoint(a), parse_endpoint(b)
    finders = finder_for(endpoints[0]), finder_for(endpoints[1])
    if not all(isinstance(endpoint, Auto | Listen | Connect) for endpoint in endpoints):
        return finders
    first, second = map(_Guard, finders)
    first.other, second.other = second, first
    return first, second


class _Guard(Finder):
    """Hangs up on the other end. The end that was listening then leaves the port to a game."""

    other: "_Guard"

    def __init__(self, finder: Finder) -> None:
        self.finder = finder
        self.channels: list[Channel] = []
        """The channels that the finder has found, and that may still be open."""
        self.has_peer = False
        self.gives_way = False
        self.looped: Channel | None = None
        """A channel that turned out to lead to the other end, so its closing is no news."""
        self._copy_state()

    def watch(self) -> Watch:
        return self.finder.watch()

    def search(self, now: float, opened: list[Channel]) -> list[Channel]:
        self.has_peer = False
        if self.gives_way and not self.other.has_peer:
            self.finder.close()
            self.status, self.deadline = _GIVING_WAY, now + _CHECK_INTERVAL
            return []
        channels = [each for each in self.finder.search(now, opened) if self._admit(each)]
        self.channels = opened + channels
        self._copy_state()
        if self.gives_way:  # The other end may lose its game, and dial again.
            self.deadline = min(self.deadline, now + _CHECK_INTERVAL)
        return channels

    def found(self, channel: Channel) -> None:
        self.has_peer = True
        self.finder.found(channel)
        self._copy_state()

    def rejected(self, channel: Channel, reason: Reason) -> None:
        if channel is not self.looped:
            self.finder.rejected(channel, reason)
        self._copy_state()

    def close(self) -> None:
        self.finder.close()
        self._copy_state()

    def _admit(self, channel: Channel) -> bool:
        """Whichever end gets the connection second finds it, reversed, among the other's."""
        ours = _addresses(channel)
        looped = [each for each in self.other.channels if _addresses(each) == ours[::-1]]
        if not (ours and looped):
            return True
        self.other.looped = looped[0]
        listener = self if self.finder.is_host else self.other
        listener.gives_way, listener.other.gives_way = True, False
        channel.close()
        return False

    def _copy_state(self) -> None:
        finder = self.finder
        self.is_host, self.status, self.deadline = finder.is_host, finder.status, finder.deadline


def _addresses(channel: Channel) -> list[tuple[Any, ...]]:
    """A TCP channel's own address and its peer's, with IPv4 spelt one way."""
    if isinstance(channel, SocketChannel):
        with contextlib.suppress(OSError):
            ends = channel.socket.getsockname(), channel.socket.getpeername()
            return [(host.removeprefix("::ffff:"), port) for host, port, *_ in filter(None, ends)]
    return []
