"""A channel with TLS's habits and none of its mathematics, and a listener with the real thing."""

import errno

from vgc_multiplayer.pipe.transports import tcp
from vgc_multiplayer.pipe.transports.base import Channel
from vgc_multiplayer.pipe.transports.tls.channel import TlsChannel
from vgc_multiplayer.service.certificate import Certificate

GREETING = b"hello from the layer below"
RECORD = 4096
_SCRAMBLE = bytes(byte ^ 0x5A for byte in range(256))


class LayeredChannel(Channel):
    """Trades greetings first, changes every byte, and hands over what it read in small pieces."""

    def __init__(self, inner):
        self.fd, self.name, self.linger = inner.fd, inner.name, inner.linger
        self.unsent, self.shut_down = inner.unsent, inner.shut_down
        self.describe_loss = inner.describe_loss
        self._inner, self._input, self._greeted = inner, bytearray(), False
        inner.write(GREETING)

    def watch(self, *, reading, writing):
        return self._inner.watch(reading=reading, writing=writing and self._greeted)

    def has_input(self):
        return self._greeted and bool(self._input)

    def read(self, size):
        if not self.has_input():
            if not (data := self._inner.read(1 << 16)):
                return b""
            self._input += data
        if not self._greeted and self._input.startswith(GREETING):
            self._greeted = True
            del self._input[: len(GREETING)]
        if not self.has_input():
            raise BlockingIOError(errno.EAGAIN, "the handshake is not done")
        piece = bytes(self._input[: min(size, RECORD)])
        del self._input[: len(piece)]
        return piece.translate(_SCRAMBLE)

    def write(self, data):
        if not self._greeted:
            raise BlockingIOError(errno.EAGAIN, "the handshake is not done")
        return self._inner.write(bytes(data).translate(_SCRAMBLE))

    def close(self):
        self._inner.close()


def listen_with_tls(monkeypatch, files):
    """Have every ``listen`` link show this certificate. No ``connect`` link works meanwhile."""
    plain, context = tcp.tcp_channel, Certificate(files.cert, files.key).context
    monkeypatch.setattr(
        tcp, "tcp_channel", lambda *args: TlsChannel(plain(*args), context, server_side=True)
    )
