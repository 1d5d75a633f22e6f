"""Clients of a relay that send every kind of message: whole, spoilt, in pieces and out of turn."""

import contextlib
import socket
import struct

from websockets.frames import Frame, Opcode

from support import WINDOWS
from support.browsers import REQUEST, trusting, with_empty_mask
from vgc_multiplayer.pipe.transports.online.protocol import RelayHello, Reply, Role, short_mailbox

MAILBOXES = short_mailbox("111111"), b"\xff" * 16, bytes(16)
MAX_SOCKETS = 12
RESET_ON_CLOSE = struct.pack("HH" if WINDOWS else "ii", 1, 0)


class Fuzzer:
    """``turn`` lets the relays run. ``introduction`` puts a relay's words before a hello.

    A third of the clients are browsers, and with an ``authority`` half of those use TLS.
    """

    def __init__(self, chance, ports, turn, introduction=None, authority=None):
        self.tls = authority and trusting(authority)
        self.framed = set()  # The sockets that have sent a WebSocket's request.
        self.chance, self.ports, self.turn = chance, ports, turn
        self.introduction = introduction or (lambda hello: b"VGCF" + bytes(80) + hello.encode())
        self.unsent = {}  # By socket, the rest of the message that it is in the middle of.

    def run(self, steps):
        actions = self.dial, self.send, self.read, self.shut_down, self.hang_up, self.reset
        try:
            for _ in range(steps):
                [action] = self.chance.choices(actions, (6, 6, 3, 1, 1, 1))
                sock = self.chance.choice(list(self.unsent)) if self.unsent else None
                with contextlib.suppress(OSError):
                    (action if sock else self.dial)(sock)
                if self.chance.random() < 0.7:  # Otherwise, several things happen in one turn.
                    self.turn()
        finally:
            for sock in list(self.unsent):
                self.hang_up(sock)

    def message(self):
        chance = self.chance
        token = bytes([chance.randrange(2)]) * 16
        hello = RelayHello(chance.choice(list(Role)), chance.choice(MAILBOXES), token)
        kinds = [
            hello.encode(),
            self.introduction(hello),
            chance.choice(list(Reply)).encode(),
            chance.randbytes(chance.choice([1, 38, 122, 70_000])),
        ]
        return self.spoil(chance.choices(kinds, (6, 3, 1, 1))[0], 0.3)

    def frames(self):
        """A message in a WebSocket's frames, whole or in two, or a frame of any other kind."""
        chance, data = self.chance, self.message()
        cut = chance.randrange(len(data) + 1)
        kinds = [
            [Frame(Opcode.BINARY, data)],
            [Frame(Opcode.BINARY, data[:cut], fin=False), Frame(Opcode.CONT, data[cut:])],
            [Frame(Opcode.PING, b"?"), Frame(Opcode.BINARY, b"")] * chance.choice([1, 300]),
            [Frame(chance.choice(list(Opcode)), data[: chance.choice([0, 2, 125])])],
            [Frame(Opcode.BINARY, data), Frame(Opcode.CLOSE, b"")],
        ]
        # A mask of zeros, in place of the library's random one, keeps a seed's run the same.
        frames = chance.choices(kinds, (8, 3, 1, 1, 1))[0]
        return self.spoil(b"".join(map(with_empty_mask, frames)), 0.1)

    def spoil(self, data, odds):
        chance, data = self.chance, bytearray(data)
        if chance.random() < odds:  # Replace a few bytes with a few others, or with none.
            start = chance.randrange(len(data) + 1)
            data[start : start + chance.randrange(3)] = chance.randbytes(chance.randrange(3))
        return bytes(data)

    def dial(self, other):
        if len(self.unsent) >= MAX_SOCKETS:
            self.hang_up(other)
        sock = socket.create_connection(("127.0.0.1", self.chance.choice(self.ports)))
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        sock.setblocking(False)
        request = self.spoil(REQUEST, 0.2) if self.chance.random() < 1 / 3 else b""
        if request and self.tls and self.chance.random() < 0.5:
            sock = self.tls.wrap_socket(
                sock, server_hostname="localhost", do_handshake_on_connect=False
            )
            for _ in range(self.chance.choice([1, 2, 20, 20, 20])):
                with contextlib.suppress(OSError):
                    sock.do_handshake()
                    break
                self.turn()
        self.unsent[sock] = request
        if request:
            self.framed.add(sock)
            self.send(sock)
            self.turn()
        if self.chance.random() < 0.9:
            self.send(sock)

    def send(self, sock):
        data = self.unsent[sock] or (self.frames() if sock in self.framed else self.message())
        size = len(data) if self.chance.random() < 0.7 else self.chance.randrange(len(data) + 1)
        self.unsent[sock] = data[size:]
        sock.send(data[:size])

    def read(self, sock):
        sock.recv(1 << 16)

    def shut_down(self, sock):
        socket.socket.shutdown(sock, socket.SHUT_WR)  # Beneath TLS, if it has that.

    def hang_up(self, sock):
        del self.unsent[sock]
        self.framed.discard(sock)
        sock.close()

    def reset(self, sock):
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, RESET_ON_CLOSE)
        self.hang_up(sock)
