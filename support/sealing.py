"""The encrypted channel with fixed keys, for tests that are not about the key exchange."""

from support import RawPeer
from vgc_multiplayer.pipe.transports.online.channel import SealedChannel
from vgc_multiplayer.pipe.transports.sockets import tcp_channel

NEAR_KEY, FAR_KEY = b"n" * 32, b"f" * 32


def seal(inner, sending=NEAR_KEY, receiving=FAR_KEY):
    return SealedChannel(inner, "a friend", sending, receiving)


def sealed_peer(sock):
    """The far end of a channel from ``seal``."""
    channel = seal(tcp_channel(sock, sock.getpeername()), FAR_KEY, NEAR_KEY)

    def read(size):
        while True:  # A record with no data in it would look like the end of what has come.
            opened = channel._opened, channel._unopened
            try:
                return channel.read(size)
            except BlockingIOError:
                if opened == (channel._opened, channel._unopened):
                    raise

    peer = RawPeer(read, channel.write, channel.close)
    peer.socket = sock
    return peer
