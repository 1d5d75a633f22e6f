"""Hosts and servers on the local network, which anyone there may join with no invitation."""

import socket
from collections.abc import Iterable
from typing import NamedTuple

from ....extras import require
from ..endpoint import Listen, join_address
from . import mdns


class NearbyHost(NamedTuple):
    name: str
    """The computer's, as it gave it."""
    address: str
    games: tuple[str, ...]


def announce_games(endpoint: Listen, games: Iterable[str]) -> mdns.Announcement:
    """Announce a port until the result is closed. Raises ``ImportError`` without the extra."""
    require("online", "announcing on the local network", "zeroconf")
    name = socket.gethostname().partition(".")[0] or "host"
    host = "127.0.0.1" if endpoint.host == "localhost" else endpoint.host or ""
    return mdns.Announcement(mdns.GAMES, name, endpoint.port, ",".join(games), host)


class Nearby(mdns.Browser):
    """Looks until it is closed. Raises ``ImportError`` without the extra."""

    def __init__(self) -> None:
        require("online", "finding games on the local network", "zeroconf")
        super().__init__(mdns.GAMES)

    @property
    def hosts(self) -> list[NearbyHost]:
        return sorted(
            NearbyHost(name, join_address(hosts[0], port), tuple(note.split(",")))
            for name, hosts, port, note in self.services
        )
