"""The server's end of one player's UDP lane."""

import secrets
import socket
import struct
import sys
from typing import TYPE_CHECKING, Any

from ...netcode.protocol import KEY_SIZE, LANE_KEYS, TOKEN, Kind, LaneOffer

if TYPE_CHECKING:
    from ...netcode.protocol.seal import Seal

Ancillary = list[tuple[int, int, bytes]]

_IP_PKTINFO = {"linux": 8, "darwin": 26}.get(sys.platform)  # Python names it only from 3.12.


class PlayerLane:
    """Sends datagrams to wherever the player's last valid one came from.

    Args:
        dialled: The address of ours that the player's pipe is connected to.
    """

    __slots__ = ("_source", "_udp", "address", "seal", "token")

    def __init__(self, udp: socket.socket, dialled: str) -> None:
        self.token = secrets.token_bytes(TOKEN.size)
        """What each of its datagrams begins with."""
        self.address: tuple[Any, ...] | None = None
        self.seal: Seal | None = None
        """Encrypts its datagrams, if the player's pipe is inside TLS."""
        self._udp, self._source = udp, _from_address(udp, dialled)

    @property
    def offer(self) -> LaneOffer:
        return LaneOffer(self._udp.getsockname()[1], *TOKEN.unpack(self.token))

    def make_keys(self) -> bytes:
        """Seal the lane. Return the message that gives the player its port, token and keys."""
        from ...netcode.protocol.seal import Seal

        theirs, ours = secrets.token_bytes(KEY_SIZE), secrets.token_bytes(KEY_SIZE)
        self.seal = Seal(ours, theirs)
        return LANE_KEYS.pack(Kind.LANE_KEYS, *self.offer) + theirs + ours

    def send(self, message: bytes) -> None:
        if not self.address:
            return
        if self.seal:
            message = self.seal.encrypt(message)
        try:
            if self._source and sys.platform != "win32":
                self._udp.sendmsg([self.token, message], self._source, 0, self.address)
            else:
                self._udp.sendto(self.token + message, self.address)
        except BlockingIOError:
            return  # Lost, as any datagram may be.
        except OSError:
            self._source = []  # The system may have refused the source address, so let it choose.


def _from_address(udp: socket.socket, source: str) -> Ancillary:
    """The ancillary data that sets a datagram's source address. Empty if needless or unsupported.

    A computer with several addresses otherwise answers from its default one, and the client's
    socket, or its router, discards the answer.
    """
    if not (source and _IP_PKTINFO) or udp.getsockname()[0] not in ("0.0.0.0", "::"):
        return []
    packed = socket.inet_pton(udp.family, source.partition("%")[0])
    if udp.family == socket.AF_INET:
        return [(socket.IPPROTO_IP, _IP_PKTINFO, struct.pack("I4s4x", 0, packed))]
    return [(socket.IPPROTO_IPV6, socket.IPV6_PKTINFO, struct.pack("16sI", packed, 0))]
