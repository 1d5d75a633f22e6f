"""A WebSocket's calling end, which is written and read by hand and never waits."""

import contextlib
import functools
import socket
import ssl
from urllib.parse import urlsplit

from websockets.client import ClientProtocol
from websockets.frames import Frame, Opcode
from websockets.protocol import State
from websockets.uri import parse_uri

from support import RawPeer
from vgc_multiplayer.pipe.transports import tcp
from vgc_multiplayer.pipe.transports.websocket import WebSocketChannel

REQUEST = (
    b"GET / HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
    b"Origin: https://maker.example\r\nSec-WebSocket-Version: 13\r\n"
    b"Sec-WebSocket-Extensions: permessage-deflate; client_max_window_bits\r\n"
    b"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
)
_NOT_NOW = BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError


@functools.cache
def trusting(authority):
    return ssl.create_default_context(cafile=authority.path)


def with_empty_mask(frame):
    """The frame as a client sends it, but with a mask that changes nothing."""
    plain = bytearray(frame.serialize(mask=False))
    header = len(plain) - len(frame.data)
    plain[1] |= 0x80
    return bytes(plain[:header] + bytes(4) + plain[header:])


class Browser(RawPeer):
    """A ``RawPeer`` whose bytes travel in binary messages, which ``messages`` also keeps apart.

    With an ``authority`` it uses TLS. Like a browser, it hangs up when it reads that we have.
    """

    def __init__(self, sock, authority=None, url="ws://localhost/", **options):
        super().__init__(self._read_data, self._write_data, lambda: self.socket.close())
        sock.setblocking(False)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if authority:
            sock = trusting(authority).wrap_socket(
                sock, server_hostname="localhost", do_handshake_on_connect=False
            )
        self.socket, self.messages, self.response = sock, [], None
        self.protocol = ClientProtocol(parse_uri(url), max_size=None, **options)
        self.protocol.send_request(self.protocol.connect())
        self._unsent, self._data = b"", b""
        self.flush()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    @property
    def is_open(self):
        return self.seen is not None and self.protocol.state is State.OPEN

    def shut_down(self):
        self.protocol.send_close(1000)
        self.flush()

    def send_raw(self, data):
        self._unsent += data
        self.flush()

    def flush(self):
        """True if the socket has taken everything."""
        self._unsent += b"".join(self.protocol.data_to_send())
        with contextlib.suppress(*_NOT_NOW):
            try:
                while self._unsent:
                    self._unsent = self._unsent[self.socket.send(self._unsent[:16384]) :]
            except (ConnectionError, ssl.SSLEOFError):
                self._unsent = b""
        return not self._unsent

    def _receive(self):
        self.flush()
        try:
            received = self.socket.recv(1 << 16)
        except _NOT_NOW:
            raise BlockingIOError from None
        except (ConnectionError, ssl.SSLEOFError):
            received = b""
        self.protocol.receive_data(received) if received else self.protocol.receive_eof()
        for event in self.protocol.events_received():
            if not isinstance(event, Frame):
                self.response = event
            elif event.opcode is Opcode.BINARY:
                self.messages.append(bytes(event.data))
                self._data += event.data
        self.flush()

    def _read_data(self, size):
        while not (self._data or self.protocol.close_rcvd or self.protocol.reader.eof):
            self._receive()
        data, self._data = self._data, b""
        return data

    def _write_data(self, data):
        if self.protocol.state is State.CONNECTING:
            self._receive()
        if self.protocol.state is State.CONNECTING or not self.flush():
            raise BlockingIOError
        self.protocol.send_binary(piece := bytes(data[: 1 << 16]))
        self.flush()
        return len(piece)


def dial_as_a_page(monkeypatch, address):
    """Return an endpoint with which a link dials a ``web`` endpoint's address, as its page does."""
    host, plain = urlsplit(address).netloc, tcp.tcp_channel

    class PageChannel(WebSocketChannel):
        def __init__(self, *args):
            page = ClientProtocol(
                parse_uri(f"ws://{host}/"), origin=f"http://{host}", max_size=None
            )
            page.send_request(page.connect())
            super().__init__(plain(*args), page)
            self._send_own_output()

        def write(self, data):
            return super().write(data[: 1 << 16])

    monkeypatch.setattr(tcp, "tcp_channel", PageChannel)
    return f"connect:{host}"
