"""The set-ups that are soaked, and the faults that each can detect."""

import contextlib
import select
import socket
import time
from pathlib import Path

from firmware_sim import Console
from support import channel_of, free_port, manager_of
from support.relays import RunningRelay
from vgc_multiplayer import Link, poll_all
from vgc_multiplayer.pipe.wire.connection import State

from . import side
from .side import Side

HANG = 30
HEAP = 32_000


class Rig:
    def __init__(self, random, sides, links):
        self.random, self.sides, self.links = random, sides, links
        self.last_fault = None
        sides[0].peer, sides[1].peer = sides[1], sides[0]
        for link, own in zip(links, sides, strict=False):
            link.message_received, link.connection_changed = own.on_message, own.set_connected

    @property
    def received(self):
        return sum(own.received for own in self.sides)

    def step(self):
        for link, own in zip(self.links, self.sides, strict=False):
            if link.connected and self.random.random() < 0.5:
                with link.batch():
                    for message in own.messages(40):
                        link.send(message)
            elif link.connected:
                for message in own.messages(10):
                    link.send(message)
        poll_all(self.links, 0.001)
        errors = self.sides[0].errors + self.sides[1].errors
        assert not errors, f"{errors[0]} (the last fault was {self.last_fault})"

    def run_until(self, condition, what):
        deadline = time.monotonic() + HANG
        while not condition():
            statuses = [link.status for link in self.links]
            assert time.monotonic() < deadline, f"hung waiting for {what}: {statuses}"
            self.step()

    def flowing(self):
        return all(own.connected and own.peer.heard[0] == own.connection for own in self.sides)

    def drain(self):
        """With no fault about, the prefix must be everything."""
        for own in self.sides:
            own.talking = False
        self.run_until(lambda: not any(own.in_flight for own in self.sides), "the last message")
        for own in self.sides:
            own.talking = True

    def cause(self, fault):
        before = [own.connection for own in self.sides]
        self.last_fault = fault.__name__
        fault()
        self.run_until(
            lambda: (
                all(own.connection > n for own, n in zip(self.sides, before, strict=True))
                and self.flowing()
            ),
            f"a new connection after {fault.__name__}",
        )

    def drop(self):
        self.random.choice(self.links).drop()

    def restart(self):
        link = self.random.choice(self.links)
        link.disable()
        link.enable()


class TcpRig(Rig):
    def __init__(self, stack, random, seed):
        port = free_port()
        links = [Link(f"{role}:127.0.0.1:{port}") for role in ("listen", "connect")]
        super().__init__(random, [Side(name, seed, 65535) for name in ("host", "guest")], links)
        for link in links:
            stack.enter_context(link)
        self.faults = [self.drop, self.restart, self.sever, self.garble]

    def sever(self):
        channel_of(self.random.choice(self.links)).socket.shutdown(socket.SHUT_RDWR)

    def garble(self):
        link = self.random.choice(self.links)
        self.run_until(lambda: not link.stats.queued_bytes, "a frame's end")
        manager_of(link).active.send(b"32BLJUNK\0\0", 0)


class RelayRig(TcpRig):
    def __init__(self, stack, random, seed):
        self.relay = stack.enter_context(RunningRelay())
        sharer = Link(f"share:{self.relay.address}")
        links = [sharer, Link(f"join:{sharer.invitation}")]
        sides = [Side(name, seed, 65535) for name in ("sharer", "joiner")]
        Rig.__init__(self, random, sides, links)
        for link in links:
            stack.enter_context(link)
        self.faults = [self.sever, self.restart_relay] * 2 + [self.drop, self.restart, self.forge]

    def cause(self, fault):
        before = [own.connection for own in self.sides]
        super().cause(fault)
        assert [own.connection - 1 for own in self.sides] == before, "more than one disconnect"

    def restart_relay(self):
        self.relay.stop()
        self.relay.start()

    def forge(self):
        sock = channel_of(self.random.choice(self.links)).socket
        self.run_until(lambda: select.select([], [sock], [], 0)[1], "room in the socket")
        sock.send(self.random.randbytes(30))


class ConsoleRig(Rig):
    def __init__(self, stack, random, seed):
        sides = [Side("pc", seed, HEAP), Side("console", seed, HEAP)]
        sides[1].strict = False  # Its firmware delivers messages whether connected or not.
        side.console_side = sides[1]
        self.console = stack.enter_context(Console(Path(__file__).with_name("game.py"), heap=HEAP))
        # The link's clock jumps through the 2 s and 5 s timeouts, which would make this take hours.
        self.skipped, self.held_at = 0.0, None
        self.link = Link(self.console.endpoint, max_message=HEAP, clock=self.clock)
        super().__init__(random, sides, [self.link])
        stack.enter_context(self.link)
        self.faults = [
            *(self.drop, self.restart, self.replug, self.reboot),
            *(self.suspend, self.hang, self.switch_off, self.cut_frame),
        ]

    def cause(self, fault):
        self.console.chatter(self.random.random() < 0.3)
        super().cause(fault)
        assert not self.console.findings, self.console.findings[0]
        assert not self.console.error, self.console.error

    def clock(self):
        return (self.held_at or time.monotonic()) + self.skipped

    def unlinked(self):
        return not any(own.connected for own in self.sides)

    def time_out(self):
        def skip():
            self.skipped += 0.05
            return not self.link.connected

        self.run_until(skip, "the link to give up")

    @contextlib.contextmanager
    def pause_until_noticed(self):
        """Hold the link's clock so that a pause after a 0 lasts until the game has seen it.

        A game that runs no update during our pause cannot see it, and on a busy machine the
        simulator's thread can be such a game. That exception has a test of its own.
        """
        firmware = self.console._board.machine.firmware
        on_handshake, read = firmware._on_handshake, []

        def noticed():
            states = [stream.connection.state for stream in manager_of(self.link).streams]
            return State.PAUSED not in states or (0 in read and self.unlinked())

        self.held_at = time.monotonic()
        firmware._on_handshake = lambda value: (on_handshake(value), read.append(value))
        try:
            yield
            self.run_until(noticed, f"the game to notice {self.last_fault}")
        finally:
            del firmware._on_handshake
            self.skipped -= time.monotonic() - self.held_at
            self.held_at = None

    def drop(self):
        with self.pause_until_noticed():
            self.link.drop()

    def restart(self):
        self.link.disable()
        self.run_until(self.unlinked, "the 0 to be noticed")
        self.link.enable()

    def replug(self):
        self.console.unplug()
        self.run_until(self.unlinked, "the unplug to be noticed")
        self.console.replug()

    def reboot(self):
        self.console.reboot()

    def suspend(self):
        self.console.suspend()
        with self.pause_until_noticed():
            self.time_out()
            self.run_until(self.unlinked, "the suspend to be noticed")
            self.console.resume()

    def hang(self):
        self.console.hang()
        with self.pause_until_noticed():
            self.time_out()
            self.console.resume()

    def switch_off(self):
        with self.pause_until_noticed():
            self.console.set_multiplayer(False)
            self.run_until(self.unlinked, "the 0 to be noticed")
            self.console.set_multiplayer(True)

    def cut_frame(self):
        self.console.hang()
        self.console.cut_frame()
        with self.pause_until_noticed():
            self.time_out()
            self.console.resume()
