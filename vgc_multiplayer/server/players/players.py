"""The netcode's side of a client: its end of the protocol, and its UDP lane."""

import secrets
import socket
from collections.abc import Callable
from functools import partial
from typing import Any

from ...clock import monotonic
from ...netcode.authority.caller import Caller
from ...netcode.authority.feed import LaneOffer
from ...netcode.authority.seat import Seat
from ...netcode.protocol import MAX_DATAGRAM, TIMEOUT, TOKEN
from ...netcode.protocol.goodbye import FINAL, TIMED_OUT, make_goodbye
from ...netcode.protocol.hello import SERVER_HELLO
from ...reasons import Code, Reason
from ...service.listener import Listener
from ..limits import Limits
from ..log import log
from ..rooms.lobby import Lobby, hosted
from ..rooms.seats_by_address import Holdings
from .lane import Lane, SealedLane
from .player import Client
from .pool import Pool

_DATAGRAMS_PER_TURN = 256  # Well over what a full core's players send between two groups' turns.
_SWEEP_SHARE = 25  # Each sweep looks at one client in this many, so that none takes long.


class _Player:
    __slots__ = ("caller", "client", "lane", "seat", "send_on_lane")

    def __init__(self, client: Client, caller: Caller, lane: Lane) -> None:
        self.client, self.caller, self.lane = client, caller, lane
        self.send_on_lane = lane.send
        self.seat: Seat | None = None
        """The seat that it was given, even after losing it."""


class Players:
    """Serves a lobby's games to the clients of a ``pool``.

    Args:
        on_meet: Given each new caller, and what to call if its seat changes between its messages.
    """

    def __init__(
        self,
        lobby: Lobby,
        listener: Listener,
        limits: Limits,
        on_meet: Callable[[Client, Caller, Callable[[], None]], None],
    ) -> None:
        self._on_meet = on_meet
        self.pool = Pool(listener, limits, self, lobby.totals)
        self.seated: dict[bytes, _Player] = {}
        """By their lanes' tokens."""
        self._totals = lobby.totals
        self._lobby, self._listener = lobby, listener
        self._players: dict[Client, _Player] = {}
        self._unswept: list[Client] = []
        self._holdings = Holdings(lobby, limits.per_address)

    def greet(self, client: Client) -> None:
        client.send(SERVER_HELLO)

    def say_goodbye(self, client: Client, reason: Reason) -> None:
        if reason.code is not Code.REDIRECTED:  # The redirect was the last word.
            client.send(make_goodbye(reason))

    def receive(self, client: Client, message: bytes, now: float) -> None:
        player = self._players.get(client) or self._meet(client)
        seated = player.seat
        if not player.caller.receive(message, now) and seated:
            self._totals.refused_messages += 1

    def _on_seat_change(self, player: _Player) -> None:
        client, caller = player.client, player.caller
        if player.seat:
            del self.seated[player.lane.token]
            log.info("%r left %s for another node", player.seat.name, hosted(player.seat).title)
            player.seat = None
        elif seat := caller.seat:
            player.seat, self.seated[player.lane.token] = seat, player
            (self._totals.rejoins if caller.resumed else self._totals.joins)[seat.rules.name] += 1
            if keys := player.lane.make_keys(caller.join):
                caller.send_now(keys)
            verb = "rejoined" if caller.resumed else "joined"
            log.info("%r from %s %s %s", seat.name, client.name, verb, hosted(seat).title)
            self._holdings.add(seat, client.host)

    def release(self, client: Client, reason: Reason) -> bool:
        if not (player := self._players.pop(client, None)):
            return False
        now = client.waiting_since = monotonic()
        if seat := player.seat:
            del self.seated[player.lane.token]
            self._totals.drops[reason.code] += 1
            log.info("%r left %s: %s", seat.name, hosted(seat).title, reason)
        player.caller.close(now, keep_seat=reason.code not in FINAL)
        return seat is not None or bool(player.caller.gate and player.caller.gate.sent_on)

    def receive_datagrams(self, udp: socket.socket, now: float) -> None:
        for datagram, address in _read_datagrams(udp):
            if not (player := self.seated.get(datagram[: TOKEN.size])):
                continue
            lane, known = player.lane, player.lane.address
            moved = address != known
            # Only from the host of its pipe, so that nobody can aim our datagrams at a stranger.
            if moved and address[0] != player.client.host:
                continue
            if (message := lane.open(datagram)) is None:
                continue
            if not player.client.spend(1, now):
                self.pool.drop_flooder(player.client)
                continue
            if moved:
                lane.address = address
            if not player.caller.receive(message, now, player.send_on_lane):
                lane.address = known
                self._totals.refused_messages += 1

    def drop_idle(self, now: float) -> None:
        """Look at some of the clients, and drop those that are silent or have stopped reading."""
        pool = self.pool
        pool.stalls.look(now)
        self._lobby.expire(now)
        self._unswept = self._unswept or list(pool.clients)
        for _ in range(min(len(self._unswept), len(pool.clients) // _SWEEP_SHARE + 1)):
            client = self._unswept.pop()
            if player := self._players.get(client):
                player.caller.check(now)
            elif client in pool.clients and now - client.waiting_since > TIMEOUT:
                pool.drop(client, TIMED_OUT)

    def may_rejoin(self, host: str) -> int:
        return self._holdings.count(host)

    def excuse(self, seconds: float, now: float) -> None:
        self._lobby.excuse(seconds)
        for client in self.pool.clients:
            client.waiting_since = min(now, client.waiting_since + seconds)
        for player in self._players.values():
            player.caller.excuse(seconds, now)

    def _meet(self, client: Client) -> _Player:
        token, udp = secrets.token_bytes(TOKEN.size), self._listener.udp
        offer = LaneOffer(self._listener.port if udp else 0, TOKEN.unpack(token)[0])
        lane = (SealedLane if client.tls else Lane)(udp, token, client.dialled)
        offer = LaneOffer() if client.tls else offer  # A sealed lane is offered with its keys.
        hang_up = partial(self.pool.drop_later, client)
        caller = Caller(
            self._lobby,
            client.send,
            hang_up,
            client.waiting_since,
            offer=offer,
            tls=bool(client.tls),
        )
        caller.no_new_seat = client.no_new_seat
        self._players[client] = player = _Player(client, caller, lane)
        self._on_meet(client, caller, partial(self._on_seat_change, player))
        return player


def _read_datagrams(udp: socket.socket) -> list[tuple[bytes, tuple[Any, ...]]]:
    found = []
    try:
        for _ in range(_DATAGRAMS_PER_TURN):
            found.append(udp.recvfrom(MAX_DATAGRAM + 1))
    except OSError:  # Nothing more; or, on Windows, word of an earlier one that bounced.
        pass
    return found
