"""The ways of moving a message that are compared, each used as its own docs advise.

One class is both ends. The server calls ``echo`` while the client calls ``round_trips``, and
``sink`` while the client calls ``stream``, which ends when the server has confirmed the last.
"""

import asyncio
import os
import select
import socket
from importlib.util import find_spec
from math import inf

from vgc_multiplayer import Link
from vgc_multiplayer.aio import AsyncLink

from .harness import BESIDE, import_beside

FRAME = 1 / 60
BATCH = 256
WINDOW = 4 << 20


class BareSockets:
    """Blocking sockets with TCP_NODELAY and no framing at all: both ends know the size."""

    name = "bare sockets"
    kinds = ("round trip", "one by one")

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


class BareBatches(BareSockets):
    """The least that batching can cost: join the messages, and cut them apart by their size."""

    name = "bare sockets, batching"
    kinds = ("batched",)

    def sink(self, size, count):
        rest = b""
        while count:
            data = rest + self.sock.recv(1 << 16)
            end = len(data) - len(data) % size
            for start in range(0, end, size):
                len(data[start : start + size])  # The pipe's callback is len too.
            rest, count = data[end:], count - end // size
        self.sock.sendall(b"!")

    def stream(self, message, count, batched):
        every = max(1, min(BATCH, (256 << 10) // len(message)))
        for done in range(0, count, every):
            batch = []
            for _ in range(min(every, count - done)):
                batch.append(message)
            self.sock.sendall(b"".join(batch))
        self.sock.recv(1)


class BareSelect(BareSockets):
    """Waiting before each read, as a program must that has a deadline and no timed read."""

    name = "bare sockets, select first"
    kinds = ("round trip",)

    def _receive(self, size):
        select.select([self.sock], [], [], FRAME)
        return self.sock.recv(size, socket.MSG_WAITALL)

    def echo(self, size, count):
        for _ in range(count):
            self.sock.sendall(self._receive(size))

    def round_trips(self, message, count):
        for _ in range(count):
            self.sock.sendall(message)
            self._receive(len(message))


class Pipe:
    name = "Link, receive"
    kinds = ("round trip", "one by one", "batched")
    make_link = Link

    def __init__(self, port, ready=None):
        self.link = self.make_link(f"{'listen' if ready else 'connect'}:127.0.0.1:{port}")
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


class PolledPipe(Pipe):
    """As a game uses it: a callback, and a poll for the rest of a frame."""

    name = "Link, poll and callback"
    kinds = ("round trip",)

    def echo(self, size, count):
        link, heard = self.link, []
        link.message_received = lambda data: heard.append(link.send(data))
        while len(heard) < count:
            link.poll(FRAME)

    def round_trips(self, message, count):
        link, heard = self.link, []
        link.message_received = heard.append
        for _ in range(count):
            link.send(message)
            while not heard:
                link.poll(FRAME)
            heard.clear()


class PortablePipe(PolledPipe):
    """The same without the timed read that only Linux has."""

    name = "the same, waiting first"

    def __init__(self, port, ready=None):
        super().__init__(port, ready)
        self.link._manager.active.channel.read_wait = inf


class PipeBeside(Pipe):
    name = "beside: receive"
    make_link = staticmethod(lambda endpoint: import_beside().Link(endpoint))


class PolledPipeBeside(PolledPipe):
    name = "beside: poll and callback"
    make_link = staticmethod(PipeBeside.make_link)


class ZeroMq:
    """A PAIR socket. Its I/O thread batches by itself, so there is no other way to send."""

    name = "pyzmq"
    kinds = ("round trip", "batched")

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


class Asynchronous:
    """Subclasses give ``_open``, and with it the coroutines ``send(message)`` and ``receive()``."""

    kinds = ("round trip", "one by one")

    def __init__(self, port, ready=None):
        self.run = asyncio.new_event_loop().run_until_complete
        self.size = 1
        self.run(self._open(port, ready))

    def echo(self, size, count):
        async def work():
            for _ in range(count):
                await self.send(await self.receive())

        self.size = size
        self.run(work())

    def round_trips(self, message, count):
        async def work():
            for _ in range(count):
                await self.send(message)
                await self.receive()

        self.size = len(message)
        self.run(work())

    def sink(self, size, count):
        async def work():
            for _ in range(count):
                await self.receive()
            await self.send(b"!")

        self.size = size
        self.run(work())

    def stream(self, message, count, batched):
        async def work():
            for _ in range(count):
                await self.send(message)
            await self.receive()

        self.size = 1
        self.run(work())


class BareStreams(Asynchronous):
    name = "bare asyncio streams"

    async def _open(self, port, ready):
        if ready:
            peers = asyncio.Queue()
            await asyncio.start_server(lambda *ends: peers.put_nowait(ends), "127.0.0.1", port)
            ready()
        opening = peers.get() if ready else asyncio.open_connection("127.0.0.1", port)
        self.reader, self.writer = await opening

    def receive(self):
        return self.reader.readexactly(self.size)

    def send(self, message):
        self.writer.write(message)
        return self.writer.drain()

    def close(self):
        self.writer.close()


class AsyncPipe(Asynchronous):
    name = "AsyncLink"

    async def _open(self, port, ready):
        self.link = AsyncLink(f"{'listen' if ready else 'connect'}:127.0.0.1:{port}")
        self.link.enable()
        if ready:
            ready()
        assert await self.link.wait_connected(10)
        self.send, self.receive = self.link.send, self.link.receive

    def echo(self, size, count):
        super().echo(size, count)
        self.run(self.link.flush())  # Its loop does not run between trials.

    def close(self):
        self.run(self.link.disable())


class WebSockets(Asynchronous):
    """The asyncio implementation, with compression off."""

    name = "websockets"

    async def _open(self, port, ready):
        self.peer = await self._connect(port, ready)
        self.send, self.receive = self.peer.send, self.peer.recv

    async def _connect(self, port, ready):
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


class ENet:
    """Reliable packets on one channel, flushed after each send or each batch."""

    name = "pyenet"
    kinds = ("round trip", "one by one", "batched")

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
CONTENDERS = [
    *(BareSockets, BareBatches, BareSelect, Pipe, PolledPipe, PortablePipe),
    *((PipeBeside, PolledPipeBeside) if os.environ.get(BESIDE) else ()),
    *(BareStreams, AsyncPipe),
    *(peer for name, peer in PEERS.items() if find_spec(name)),
]
