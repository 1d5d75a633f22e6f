"""The server's end of one player's UDP lane."""

import secrets
import socket
import struct
import sys
from typing import TYPE_CHECKING, Any

from ...netcode.protocol import KEY_SIZE, LANE_KEYS, TOKEN, Can, Join, Kind

if TYPE_CHECKING:
    from ...netcode.protocol.seal import Seal

Ancillary = list[tuple[int, int, bytes]]

_IP_PKTINFO = {"linux": 8, "darwin": 26}.get(sys.platform)  # Python names it only from 3.12.
_NEEDED_FOR_KEYS = Can.SEAL | Can.KEEP_HISTORY


class Lane:
    """Sends datagrams to wherever the player's last valid one came from.

    Args:
        dialled: The address of ours that the player's pipe is connected to.
    """

    __slots__ = ("_source", "_udp", "address", "token")

    def __init__(self, udp: socket.socket | None, token: bytes, dialled: str) -> None:
        self.token = token
        self.address: tuple[Any, ...] | None = None
        self._udp = udp
        self._source = _from_address(udp, dialled) if udp else []

    def make_keys(self, join: Join | None) -> bytes:
        """What a newly seated player must be sent before it can use the lane, if anything."""
        return b""

    def open(self, datagram: bytes) -> bytes | None:
        """The message in a datagram that has our token, or None if it is not the player's."""
        return datagram[TOKEN.size :]

    def send(self, message: bytes) -> None:
        if not (self._udp and self.address):
            return
        try:
            if self._source and sys.platform != "win32":
                self._udp.sendmsg([self.token, message], self._source, 0, self.address)
            else:
                self._udp.sendto(self.token + message, self.address)
        except BlockingIOError:
            return  # Lost, as any datagram may be.
        except OSError:
            self._source = []  # In case it was that which the system refused.


class SealedLane(Lane):
    """The lane of a player inside TLS. Until it has keys, it carries nothing either way."""

    _seal: "Seal | None" = None

    def make_keys(self, join: Join | None) -> bytes:
        able = join is not None and join.capabilities & _NEEDED_FOR_KEYS == _NEEDED_FOR_KEYS
        if self._seal or not (self._udp and able):  # A guest takes keys only once.
            return b""

        from ...netcode.protocol.seal import Seal

        theirs, ours = secrets.token_bytes(KEY_SIZE), secrets.token_bytes(KEY_SIZE)
        self._seal = Seal(ours, theirs)
        where = self._udp.getsockname()[1], *TOKEN.unpack(self.token)
        return LANE_KEYS.pack(Kind.LANE_KEYS, *where) + theirs + ours

    def open(self, datagram: bytes) -> bytes | None:
        return self._seal.open(datagram[TOKEN.size :]) if self._seal else None

    def send(self, message: bytes) -> None:
        if self._seal:
            Lane.send(self, self._seal.close(message))


def _from_address(udp: socket.socket, source: str) -> Ancillary:
    """What makes a datagram leave from this address, or nothing if it will or cannot be made to.

    A computer with several addresses otherwise answers from its favourite, and the client's
    socket, or its router, discards the answer.
    """
    if not (source and _IP_PKTINFO) or udp.getsockname()[0] not in ("0.0.0.0", "::"):
        return []
    packed = socket.inet_pton(udp.family, source.partition("%")[0])
    if udp.family == socket.AF_INET:
        return [(socket.IPPROTO_IP, _IP_PKTINFO, struct.pack("I4s4x", 0, packed))]
    return [(socket.IPPROTO_IPV6, socket.IPV6_PKTINFO, struct.pack("16sI", packed, 0))]
