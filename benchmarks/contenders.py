"""The ways of moving a message that are compared, each used as its own docs advise.

One class is both ends. The server calls ``echo`` while the client calls ``round_trips``, and
``sink`` while the client calls ``stream``, which ends when the server has confirmed the last.
"""

import asyncio
import socket
from importlib.util import find_spec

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


class ZeroMq:
    """A PAIR socket. Its I/O thread batches by itself, so there is no other way to send."""

    name = "pyzmq"
    batches = False

    def __init__(self, port, ready=None):
        import zmq

        self.context = zmq.Context()
        self.sock = self.context.socket(zmq.PAIR)
        (self.sock.bind if ready else self.sock.connect)(f"tcp://127.0.0.1:{port}")
        if ready:
            ready()
        self.send, self.receive = self.sock.send, self.sock.recv

    def close(self):
        self.context.destroy(linger=0)

    def echo(self, size, count):
        for _ in range(count):
            self.send(self.receive())

    def round_trips(self, message, count):
        for _ in range(count):
            self.send(message)
            self.receive()

    def sink(self, size, count):
        for _ in range(count):
            self.receive()
        self.send(b"!")

    def stream(self, message, count, batched):
        for _ in range(count):
            self.send(message)
        self.receive()


class WebSockets:
    """The asyncio implementation, with compression off."""

    name = "websockets"
    batches = False

    def __init__(self, port, ready=None):
        self.run = asyncio.new_event_loop().run_until_complete
        self.peer = self.run(self._open(port, ready))

    async def _open(self, port, ready):
        from websockets.asyncio.client import connect
        from websockets.asyncio.server import serve

        options = {"compression": None, "ping_interval": None}
        if not ready:
            return await connect(f"ws://127.0.0.1:{port}", proxy=None, **options)
        peers = asyncio.Queue()

        async def keep(peer):
            peers.put_nowait(peer)
            await peer.wait_closed()

        await serve(keep, "127.0.0.1", port, **options)
        ready()
        return await peers.get()

    def close(self):
        self.peer.transport.abort()
        self.run(self.peer.wait_closed())

    def echo(self, size, count):
        async def work():
            for _ in range(count):
                await self.peer.send(await self.peer.recv())

        self.run(work())

    def round_trips(self, message, count):
        async def work():
            for _ in range(count):
                await self.peer.send(message)
                await self.peer.recv()

        self.run(work())

    def sink(self, size, count):
        async def work():
            for _ in range(count):
                await self.peer.recv()
            await self.peer.send(b"!")

        self.run(work())

    def stream(self, message, count, batched):
        async def work():
            for _ in range(count):
                await self.peer.send(message)
            await self.peer.recv()

        self.run(work())


class ENet:
    """Reliable packets on one channel, flushed after each send or each batch."""

    name = "pyenet"
    batches = True

    def __init__(self, port, ready=None):
        import enet

        self.enet, address = enet, enet.Address(b"127.0.0.1", port)
        self.host = enet.Host(address if ready else None, 1, 1, 0, 0)
        if ready:
            ready()
        else:
            self.host.connect(address, 1)
        self.peer = self._next(enet.EVENT_TYPE_CONNECT).peer
        self.host.flush()

    def close(self):
        self.peer.reset()

    def _next(self, kind):
        while (event := self.host.service(1)).type != kind:
            assert event.type != self.enet.EVENT_TYPE_DISCONNECT
        return event

    def _receive(self):
        return self._next(self.enet.EVENT_TYPE_RECEIVE).packet.data

    def _send(self, message):
        self.peer.send(0, self.enet.Packet(message, self.enet.PACKET_FLAG_RELIABLE))

    def _settle(self):
        """Finish acknowledging: nobody services this host while the others take their turns."""
        self.host.flush()
        while self.peer.reliableDataInTransit:
            self.host.service(0)

    def echo(self, size, count):
        for _ in range(count):
            self._send(self._receive())
            self.host.flush()
        self._settle()

    def round_trips(self, message, count):
        for _ in range(count):
            self._send(message)
            self._receive()
        self._settle()

    def sink(self, size, count):
        for _ in range(count):
            self._receive()
        self._send(b"!")
        self._settle()

    def stream(self, message, count, batched):
        every, confirmed = BATCH if batched else 1, False
        for number in range(1, count + 1):
            self._send(message)
            if number % every == 0:
                confirmed |= self.host.service(0).type == self.enet.EVENT_TYPE_RECEIVE
        if not confirmed:
            self._receive()
        self._settle()


PEERS = {"enet": ENet, "zmq": ZeroMq, "websockets": WebSockets}
CONTENDERS = [BareSockets, Pipe, *(peer for name, peer in PEERS.items() if find_spec(name))]
