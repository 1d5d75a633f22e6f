"""The ways of moving a message that are compared, each used as its own docs advise.

One class is both ends. The server calls ``echo`` while the client calls ``round_trips``, and
``sink`` while the client calls ``stream``, which ends when the server has confirmed the last.
"""

import socket

from vgc_multiplayer import Link

BATCH = 256
WINDOW = 4 << 20


class BareSockets:
    """Blocking sockets with TCP_NODELAY and no framing at all: both ends know the size."""

    name = "bare sockets"
    batches = False

    def __init__(self, port, ready=None):
        if ready:
            with socket.create_server(("127.0.0.1", port)) as listener:
                ready()
                self.sock = listener.accept()[0]
        else:
            self.sock = socket.create_connection(("127.0.0.1", port))
        self.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def close(self):
        self.sock.close()

    def echo(self, size, count):
        send, receive = self.sock.sendall, self.sock.recv
        for _ in range(count):
            send(receive(size, socket.MSG_WAITALL))

    def round_trips(self, message, count):
        send, receive, size = self.sock.sendall, self.sock.recv, len(message)
        for _ in range(count):
            send(message)
            receive(size, socket.MSG_WAITALL)

    def sink(self, size, count):
        left = size * count
        while left:
            left -= len(self.sock.recv(65536))
        self.sock.sendall(b"!")

    def stream(self, message, count, batched):
        send = self.sock.sendall
        for _ in range(count):
            send(message)
        self.sock.recv(1)


class Pipe:
    name = "vgc-multiplayer"
    batches = True

    def __init__(self, port, ready=None):
        self.link = Link(f"{'listen' if ready else 'connect'}:127.0.0.1:{port}")
        self.link.enable()
        if ready:
            ready()
        assert self.link.wait_connected(10)

    def close(self):
        self.link.disable()

    def echo(self, size, count):
        send, receive = self.link.send, self.link.receive
        for _ in range(count):
            send(receive(10))

    def round_trips(self, message, count):
        send, receive = self.link.send, self.link.receive
        for _ in range(count):
            send(message)
            receive(10)

    def sink(self, size, count):
        link = self.link
        link.message_received = len
        goal = link.stats.messages_received + count
        while link.stats.messages_received < goal:
            link.poll(10)
        link.message_received = None
        link.send(b"!")

    def stream(self, message, count, batched):
        link, send = self.link, self.link.send
        window = max(1, WINDOW // (len(message) + 10))
        for start in range(0, count, window):
            left = min(window, count - start)
            if batched:
                for done in range(0, left, BATCH):
                    with link.batch():
                        for _ in range(min(BATCH, left - done)):
                            send(message)
            else:
                for _ in range(left):
                    send(message)
            link.flush(10)
        assert link.receive(10) == b"!"


CONTENDERS = [BareSockets, Pipe]
