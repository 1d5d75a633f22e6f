"""All of a server's players: accepting them, reading their datagrams, and timing them out."""

import contextlib
import socket
from collections.abc import Callable
from functools import partial
from typing import Any

from ...netcode.protocol import MAX_DATAGRAM, TOKEN
from ...netcode.protocol.goodbye import make_goodbye
from ...pipe.link.pool import PooledPeer
from ...pipe.waiting.descriptors import READ
from ...reasons import Code, Reason
from ..log import log
from .player import Context, Player

MakePlayer = Callable[[Context, socket.socket, tuple[Any, ...], float], Player]

_DATAGRAMS_PER_TURN = 256  # Well over what a full core's players send between two groups' turns.
_SWEEPS_PER_ROUND = 25  # Each sweep checks this share of the players, so that none takes long.
_TOKEN_SIZE = TOKEN.size


def report_failure(peer: PooledPeer, error: Exception) -> None:
    """Log an exception that one connection's input caused. The pool then drops that connection."""
    log.error("dropping %s, whose input raised", peer.stream.channel.name, exc_info=error)


class Players:
    """Serves the listener's ports on the pool's loop, from the moment that it is made."""

    def __init__(self, context: Context, make_player: MakePlayer) -> None:
        self.context, self._make_player = context, make_player
        self._unchecked: list[Player] = []
        loop, listener = context.pool.loop, context.listener
        loop.watch(listener.tcp.fileno(), READ, self._accept)
        if udp := listener.udp:
            loop.watch(udp.fileno(), READ, partial(self._receive_datagrams, udp))

    def sweep(self, now: float) -> None:
        """Drop some of the players who are silent or have stopped reading."""
        seated = self.context.seated
        self._unchecked = self._unchecked or list(seated)
        for _ in range(min(len(self._unchecked), len(seated) // _SWEEPS_PER_ROUND + 1)):
            player = self._unchecked.pop()
            if player.guest:
                player.contain(player.guest.check, now)
        self.context.pool.sweep(now)

    def drop_all(self, reason: Reason, now: float) -> None:
        """Stop accepting, and tell every client why it must go."""
        pool = self.context.pool
        pool.loop.watch(self.context.listener.tcp.fileno(), 0)
        pool.drop_pending(now)
        for peer in pool.peers:  # First, so that nobody is moved to a room that is emptying.
            peer.send(make_goodbye(reason))
            peer.connection.close(reason, now)
        for peer in list(pool.peers):
            peer.drop(reason, now)

    def _accept(self, now: float) -> None:
        context, pool = self.context, self.context.pool
        for accepted, address, has_descriptor in context.listener.accept():
            sock, refusal = accepted, context.admission.enter(address[0], now)
            reason = refusal.reason if refusal and refusal.at_once else None
            can_watch = has_descriptor and pool.loop.has_room
            if not (reason or (can_watch and len(pool.peers) < context.limits.connections)):
                if not pool.make_room(now):
                    text = f"this server is full, with {len(pool.peers)} connections"
                    reason = Reason(Code.FULL, text)
                elif not has_descriptor:
                    sock = _onto_freed_descriptor(sock)
            player = self._make_player(context, sock, address, now)
            if reason:
                player.turn_away(reason, now, linger=can_watch)
            elif refusal:
                player.no_new_seat = refusal.reason

    def _receive_datagrams(self, udp: socket.socket, now: float) -> None:
        lanes = self.context.lanes
        for datagram, address in _read_datagrams(udp):
            player = lanes.get(datagram[:_TOKEN_SIZE])
            if not (player and (lane := player.lane) and (guest := player.guest)):
                continue
            known = lane.address
            moved = address != known
            # Only from the host of its pipe, so that nobody can aim our datagrams at a stranger.
            if moved and address[0] != player.host:
                continue
            try:
                message: bytes | None = datagram[_TOKEN_SIZE:]
                if lane.seal:
                    message = lane.seal.decrypt(datagram[_TOKEN_SIZE:])
                if message is None:
                    continue
                if player.budget.charge(now, 1):
                    player.drop_flooder(now)
                    continue
                if moved:
                    lane.address = address
                if not guest.receive(message, now, player.send_on_lane):
                    lane.address = known
                    self.context.lobby.totals.refused_messages += 1
            except Exception as error:  # As ``contain`` does, without a call for each datagram.
                player.fail(error)


def _onto_freed_descriptor(sock: socket.socket) -> socket.socket:
    """Move a socket off the descriptor that the listener lent it from its reserve."""
    with contextlib.suppress(OSError):
        moved = sock.dup()
        sock.close()
        return moved
    return sock


def _read_datagrams(udp: socket.socket) -> list[tuple[bytes, tuple[Any, ...]]]:
    found = []
    try:
        for _ in range(_DATAGRAMS_PER_TURN):
            found.append(udp.recvfrom(MAX_DATAGRAM + 1))
    except OSError:  # Nothing more; or, on Windows, word of an earlier one that bounced.
        pass
    return found
