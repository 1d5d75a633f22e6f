"""One end of the traffic: it numbers what it sends, and judges what it receives."""

import random
import struct

NUMBERS = struct.Struct("<II")  # The sender's connection, and the place in it.
NOISE = random.Random(0).randbytes(40_000).replace(b"\x01", b"32BLUSER\xff\xff32BLMLTI\x00")

console_side = None
"""Where the console's game finds its ``Side``, which has to outlive reboots."""


def filler(connection, place, size):
    start = (connection * 7919 + place * 31) % 1000
    return (NOISE * 2 if size > 39_000 else NOISE)[start : start + size]


class Side:
    def __init__(self, name, seed, largest):
        self.name, self.largest = name, largest
        self.random = random.Random(f"{seed} {name}")
        self.connected = False
        self.connection = self.place = 0
        self.heard = (0, 0)  # The sender's connection, and how many of its messages came.
        self.received = 0
        self.fresh = True  # A disconnect has been seen since the last change of sender.
        self.strict = True
        self.talking = True
        self.peer = None
        self.errors = []

    def set_connected(self, connected, reason=""):
        if connected and not self.connected:
            self.connection, self.place = self.connection + 1, 0
        self.fresh |= self.connected and not connected
        self.connected = connected

    @property
    def in_flight(self):
        connection, count = self.peer.heard
        return self.place - (count if connection == self.connection else 0)

    def messages(self, most):
        for _ in range(self.random.randint(0, most)):
            if not (self.connected and self.talking and self.in_flight < 2000):
                return
            big = self.random.random() < 0.002
            size = self.random.randint(0, self.largest - 12 if big else 90)
            numbers = NUMBERS.pack(self.connection, self.place)
            self.place += 1
            yield numbers + struct.pack("<I", size) + filler(self.connection, self.place - 1, size)

    def on_message(self, data):
        connection, place = NUMBERS.unpack_from(data.ljust(8))
        if data[8:] != struct.pack("<I", max(0, len(data) - 12)) + filler(
            connection, place, len(data) - 12
        ):
            self.fail(f"a damaged message: {data[:40]!r}")
        elif connection == self.heard[0]:
            if place != self.heard[1]:
                self.fail(f"message {place} came where {self.heard[1]} was due")
            if self.strict and self.fresh:
                self.fail(f"message {place} of an old connection came on a new one")
        elif connection < self.heard[0] or place != 0:
            self.fail(f"connection {connection} began with message {place}, after {self.heard}")
        elif not self.fresh:
            self.fail(f"the sender began connection {connection} with no disconnect seen here")
        self.fresh &= connection == self.heard[0]
        self.heard = connection, place + 1
        self.received += 1

    def fail(self, text):
        self.errors.append(f"{self.name}: {text}")
