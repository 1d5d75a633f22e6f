"""Thousands of Pong clients on one core: each replays a recording of the real one.

The recording gives the ticks on which to send, and the inputs. The numbers, acknowledgements and
stamps are live. Every client has its own pipe, and all share one UDP socket.
"""

import contextlib
import random
import selectors
import socket
import ssl
import statistics
import struct
import time
from collections import Counter, deque

from vgc_multiplayer.games import pong
from vgc_multiplayer.netcode import Phase
from vgc_multiplayer.netcode.guest.lane import read_lane_keys
from vgc_multiplayer.netcode.protocol import (
    CONTROLS,
    HAS_SEEN,
    LARGEST,
    MAX_DATAGRAM,
    PROTOCOL,
    REMATCH,
    STAMPS_A_SECOND,
    TOKEN,
    UPDATE,
    VOTED,
    WINDOW,
    Can,
    Join,
    Kind,
    Seated,
    ahead,
)
from vgc_multiplayer.netcode.protocol.fingerprint import fingerprint
from vgc_multiplayer.netcode.protocol.goodbye import is_goodbye, read_goodbye
from vgc_multiplayer.netcode.protocol.hello import make_hello
from vgc_multiplayer.netcode.timestep import CATCH_UP
from vgc_multiplayer.pipe.wire.frames import HEADER_SIZE, MESSAGE_TAG, pack_header

from .recording import CAPABILITIES, RATE, record

SLICES = 16  # The clients' frames are spread over this many moments in each tick.
TIMED = 7  # One client in this many times its inputs.
HANDSHAKE = b"32BLMLTI\1"

_PING, _PONG, _OVER = int(Kind.PING), int(Kind.PONG), int(Phase.OVER)


class Bot:
    """One client."""

    capabilities = CAPABILITIES | Can.KEEP_HISTORY | Can.INFLATE

    def __init__(self, index, pipe, udp, totals):
        self.pipe, self.token = pipe, None
        self.ages = [] if index % TIMED == 0 else None
        """Seconds from sending each input message to the first snapshot that confirms it."""
        self._udp, self._totals = udp, totals
        self._script, self._place = record().ticks, 97 * index
        self._number = self._seen = self._received = 0
        self._unread, self._unconfirmed = b"", deque()
        self._seated = False

    def greet(self):
        hello = make_hello(pong.RULES, 0, host=False, name="", room="").encode()
        self.pipe.sendall(HANDSHAKE)
        self._write(hello)

    def frame(self, now):
        """Make one tick's input, and send whatever the real client did."""
        self._number += 1
        for message in self._script[(self._place + self._number) % len(self._script)]:
            if message[0] != _PING:
                message = self._brought_up_to_date(message, now)
                if self.ages is not None:
                    self._unconfirmed.append((self._number, now))
            self._totals["sent"] += 1
            self._totals["bytes sent"] += self._udp.send(self.token + self._sealed(message))

    def on_datagram(self, datagram, now):
        message = self._opened(datagram[TOKEN.size :])
        if message[0] != _PONG:
            self._on_snapshot(message, now)

    def read_pipe(self, now):
        data = self.pipe.recv(65536)
        if not data:
            raise ConnectionError("the server hung up")
        self._totals["bytes received"] += len(data)
        unread = self._unread + data
        while (start := unread.find(MESSAGE_TAG)) >= 0 and len(unread) >= start + HEADER_SIZE:
            (size,) = struct.unpack_from("<H", unread, start + len(MESSAGE_TAG))
            if len(unread) < (end := start + HEADER_SIZE + size):
                break
            if is_goodbye(message := unread[end - size : end]):
                raise ConnectionError(read_goodbye(message))
            self._on_message(message, now)
            self._received += (HEADER_SIZE + size) * self._seated
            unread = unread[end:]
        self._unread = unread

    def _sealed(self, message):
        return message

    _opened = _sealed

    def _write(self, message):
        self.pipe.sendall(pack_header(MESSAGE_TAG, len(message)) + message)

    def _on_snapshot(self, message, now):
        self._seen, applied, phase, flags = self._heading(message)
        self._totals["snapshots"] += 1
        while self._unconfirmed and ahead(applied, self._unconfirmed[0][0]) >= 0:
            self.ages.append(now - self._unconfirmed.popleft()[1])
        if phase == _OVER and not flags & VOTED:
            self._write(REMATCH)

    def _on_message(self, message, now):
        if message[0] == Kind.HELLO:
            about = PROTOCOL, self.capabilities, fingerprint(pong.RULES), LARGEST, WINDOW
            self._write(Join(*about, 0, 0, b"", b"").encode())
        elif message[0] == Kind.SEATED:
            seated = Seated.decode(message)
            self._seated, self._epoch = True, seated.epoch
            if seated.udp_port:
                self.token = TOKEN.pack(seated.lane_token)
        elif message[0] == Kind.UPDATE:
            self._on_snapshot(message, now)

    def _heading(self, message):
        _, _, tick, _, applied, _, _, _, phase, _, flags = UPDATE.unpack_from(message)
        return tick & 0xFFFF, applied, phase, flags

    def _brought_up_to_date(self, recorded, now):
        stamp = int(now * STAMPS_A_SECOND) & 0xFFFF
        progress = self._number & 0xFFFF, self._seen, 0, self._received
        header = CONTROLS.pack(recorded[0], self._epoch, HAS_SEEN, *progress, stamp)
        return header + recorded[CONTROLS.size :]


class SealedBot(Bot):
    capabilities = Bot.capabilities | Can.SEAL
    _secure = False

    def greet(self):
        with contextlib.suppress(ssl.SSLWantReadError):
            self.pipe.do_handshake()
            self._secure = True
            super().greet()

    def read_pipe(self, now):
        if not self._secure:
            self.greet()
        with contextlib.suppress(ssl.SSLWantReadError):
            while self._secure:
                super().read_pipe(now)

    def _on_message(self, message, now):
        if message[0] == Kind.LANE_KEYS:
            offer = read_lane_keys(message)
            self.token = TOKEN.pack(offer.token)
            self._sealed, self._opened = offer.seal.encrypt, offer.seal.decrypt
        else:
            super()._on_message(message, now)


class Swarm:
    """With ``authority``, the file of the one that signed the server's certificate, it uses TLS."""

    def __init__(self, port, size, authority=None):
        self.bots = {}
        """Those that are seated, by their tokens."""
        self._address, self._size = ("127.0.0.1", port), size
        self._kind = SealedBot if authority else Bot
        self._tls = authority and ssl.create_default_context(cafile=authority)
        self._udp = socket.socket(type=socket.SOCK_DGRAM)
        self._udp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
        self._udp.connect(self._address)
        self._udp.setblocking(False)
        self._pipes = selectors.DefaultSelector()
        self._slices = [[] for _ in range(SLICES)]
        self._dialled, self._totals = 0, Counter()
        self._dice = random.Random(0)  # So that frames fall anywhere between their rooms' ticks.
        record()
        self._moment, self._began = 0, time.monotonic()

    def run(self, seconds):
        for _ in range(round(seconds * RATE * SLICES)):
            self._moment += 1
            due = self._began + self._moment / (RATE * SLICES)
            if (early := due - time.monotonic()) > 0:
                time.sleep(early)
            elif early < -CATCH_UP:  # A real client, too, gives up on the ticks of a long stall.
                self._began -= early + CATCH_UP
            self._totals["moments"] += 1
            self._totals["late moments"] += early < -1 / RATE
            if self._dialled < min(self._size, len(self.bots) + 16):
                self._dial()
            self._read()
            now = time.monotonic()
            for bot in self._slices[self._moment % SLICES]:
                bot.frame(now)

    def report(self):
        """The totals so far, and the median age of the inputs since the last report."""
        ages = []
        for bot in self.bots.values():
            if bot.ages:
                ages += bot.ages
                bot.ages.clear()
        age = statistics.median(ages) if ages else float("inf")
        now = {"time": time.monotonic(), "processor": time.process_time()}
        return {**self._totals, **now, "age": age, "seated": len(self.bots)}

    def close(self):
        for key in self._pipes.get_map().values():
            key.fileobj.close()
        self._pipes.close()
        self._udp.close()

    def _dial(self):
        pipe = socket.create_connection(self._address)
        pipe.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._tls:
            pipe.setblocking(False)
            host = self._address[0]
            pipe = self._tls.wrap_socket(pipe, server_hostname=host, do_handshake_on_connect=False)
        bot = self._kind(self._dialled, pipe, self._udp, self._totals)
        bot.greet()
        self._pipes.register(pipe, selectors.EVENT_READ, bot)
        self._dialled += 1

    def _read(self):
        now, totals = time.monotonic(), self._totals
        with contextlib.suppress(BlockingIOError):
            while True:
                datagram = self._udp.recv(MAX_DATAGRAM)
                totals["bytes received"] += len(datagram)
                self.bots[datagram[: TOKEN.size]].on_datagram(datagram, now)
        for key, _ in self._pipes.select(0):
            bot = key.data
            bot.read_pipe(now)
            if bot.token and bot.token not in self.bots:
                self._dice.choice(self._slices).append(bot)
                self.bots[bot.token] = bot
