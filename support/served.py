"""A server's lobby and its guests in one process, with no sockets."""

from vgc_multiplayer.netcode.authority import JoinHandshake, JoinRequest, Peer
from vgc_multiplayer.netcode.protocol.goodbye import RefusedError


class GuestEnd:
    """An authority's end of one connection, from its first message on."""

    def __init__(self, authority, send, hang_up=lambda reason: None, **peer):
        self.connection, self._ended = None, False
        self._authority, self._peer = authority, Peer(send, hang_up, **peer)
        self._handshake = JoinHandshake()

    @property
    def closed(self):
        return self.connection.closed if self.connection else self._ended

    @property
    def seat(self):
        return self.connection and self.connection.seat

    def receive(self, data, now, lane=None):
        if self.connection:
            return self.connection.receive(data, now, lane)
        try:
            if not self._ended and isinstance(
                request := self._handshake.receive(data), JoinRequest
            ):
                self.connection = self._authority.admit(request, self._peer, now)
        except RefusedError as refusal:
            self._ended = True
            self._peer.hang_up(refusal.reason)
        return not self._ended

    def check(self, now):
        if self.connection:
            self.connection.check(now)

    def close(self, now, *, keep_seat):
        self._ended = True
        if self.connection:
            self.connection.close(now, keep_seat=keep_seat)
