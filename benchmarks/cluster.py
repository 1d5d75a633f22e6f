"""Four game servers on one Redis: what a join costs, and what a failure does to other matches."""

import contextlib
import dataclasses
import itertools
import logging
import os
import random
import selectors
import signal
import socket
import statistics
import struct
import sys
import time
from collections import Counter, deque

from support.redis_server import PROGRAM, RedisServer
from vgc_multiplayer.games import pong
from vgc_multiplayer.netcode.protocol import CONTROLS, PING, RUN, UPDATE, Can, Join, Kind, Redirect
from vgc_multiplayer.netcode.protocol.goodbye import LEFT, make_goodbye
from vgc_multiplayer.netcode.protocol.hello import make_hello
from vgc_multiplayer.server import Limits, Server

from .harness import allow_descriptors, helper, table

NODES = 4
JOIN_RATE = 500
FILL = 4000
"""Rooms in the full cluster."""
STAY = 0.1
MOST_LINES = 1000  # Open at once. If the machine falls this far behind, later joins start late.
MATCHES = 25  # On each node.
OWNERS = "vgc:1:clear:owners"

# Its rooms hardly tick, and outlast their players, so that two cores can hold thousands.
FILLER = dataclasses.replace(pong.RULES, name="filler", tick_rate=1, grace=3600)
LIMITS = Limits(connections=8192, per_address=8192, rooms=8192, joins=100_000)


def serve(pipe, port, url):
    """Answers each message with its process id, its processor time and its counters."""
    allow_descriptors()
    logging.disable(logging.WARNING)  # That Redis is down is no news.
    address = f"127.0.0.1:{port}"
    games = pong.RULES, FILLER
    with Server(games, f"listen:{address}", LIMITS, cluster=url, advertise=address) as server:
        while True:
            while not pipe.poll():
                server.poll(0.05)
            pipe.recv()
            pipe.send((os.getpid(), time.process_time(), server.load, server.cluster_load))


def ask(pipe):
    pipe.send(None)
    return pipe.recv()


def frame(message):
    return b"32BLUSER" + struct.pack("<H", len(message)) + message


class Line:
    """A bare client's socket. Real clients would cost far more than the nodes do."""

    def __init__(self, selector, port, *messages):
        self.socket, self._selector, self._unread = socket.socket(), selector, b""
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        selector.register(self.socket, selectors.EVENT_READ, self)
        with contextlib.suppress(ConnectionError):  # Reading will show it.
            self.socket.connect(("127.0.0.1", port))
            self.socket.sendall(b"32BLMLTI\1" + b"".join(map(frame, messages)))

    def send(self, message):
        with contextlib.suppress(OSError):
            self.socket.sendall(frame(message))

    def read(self):
        """The messages that have come. A goodbye stands for the connection's end."""
        try:
            data = self.socket.recv(65536)
        except OSError:
            data = b""
        messages, unread = [] if data else [make_goodbye(LEFT)], self._unread + data
        while len(unread) >= 9:
            is_message = unread.startswith(b"32BLUSER")
            end = 10 + int.from_bytes(unread[8:10], "little") if is_message else 9
            if len(unread) < end:
                break
            messages += [unread[10:end]] * is_message
            unread = unread[end:]
        self._unread = unread
        return messages

    def close(self):
        if self.socket.fileno() >= 0:
            self._selector.unregister(self.socket)
            self.socket.close()


class Joiner:
    """Clients who each dial any node, follow redirects, take a seat and soon leave."""

    def __init__(self, ports, rules=pong.RULES):
        self.ports, self._rules = ports, rules
        self._selector, self._dice = selectors.DefaultSelector(), random.Random(1)
        self._leaving, self._count = deque(), 0

    def run(self, rate, seconds):
        """Return the outcomes, how long each seat took, and the time until the last."""
        self._outcomes, self._waits, self._pending = Counter(), [], 0
        began = self._last = now = time.monotonic()
        started, total = 0, round(rate * seconds)
        lines = self._selector.get_map()
        while (started < total or lines) and now < began + seconds + 6:
            while started < min(total, (now - began) * rate) and len(lines) < MOST_LINES:
                # Timed from when it was due, so that our own lateness counts too.
                self._start(began + started / rate)
                started += 1
            for key, _ in self._selector.select(0.002):
                self._read(key.data)
            now = time.monotonic()
            while self._leaving and now >= self._leaving[0][0]:
                line = self._leaving.popleft()[1]
                line.send(PING.pack(Kind.PING, 0) if self._rules is FILLER else make_goodbye(LEFT))
                with contextlib.suppress(OSError):
                    line.socket.shutdown(socket.SHUT_WR)
        for key in list(lines.values()):
            key.data.close()
        self._outcomes["unanswered"] = self._pending + total - started
        return self._outcomes, self._waits, self._last - began

    def _start(self, due):
        """Of every four, two are friends with a private room, and two are strangers."""
        self._count, self._pending = self._count + 1, self._pending + 1
        room = f"room {self._count // 4}" if self._count % 4 < 2 else ""
        room = f"room {self._count}" if self._rules is FILLER else room
        hello = make_hello(self._rules, 0, host=False, name="", room=room).encode()
        self._dial(self._dice.choice(self.ports), hello, b"", due)

    def _dial(self, port, hello, ticket, due):
        join = Join(2, Can.REJOIN | Can.REDIAL, 0, 512, 32768, 0, 0, b"", ticket)
        line = Line(self._selector, port, hello, join.encode())
        line.hello, line.due = hello, due

    def _read(self, line):
        for message in line.read():
            if message[0] == Kind.REDIRECT:
                line.close()
                self._outcomes["redirected" if line.due else "merged"] += 1
                redirect = Redirect.decode(message)
                if line.due:
                    port = int(redirect.address.partition(":")[2])
                    self._dial(port, line.hello, redirect.ticket, line.due)
                return
            if message[0] in (Kind.SEATED, Kind.GOODBYE) and line.due:
                seated, self._last = message[0] == Kind.SEATED, time.monotonic()
                self._outcomes["seated" if seated else "refused"] += 1
                self._waits += [self._last - line.due] * seated
                self._leaving += [(self._last + STAY, line)] * seated
                line.due, self._pending = None, self._pending - 1
            if message[0] == Kind.GOODBYE:
                line.close()
                return


def keep_joining(pipe, ports):
    allow_descriptors()
    joiner = Joiner(ports)
    while True:
        joiner.run(JOIN_RATE / 5, 1.0)


def play(pipe, ports):
    """Players whose input keeps changing, so that they get 30 snapshots a second in every phase.

    Answers each message with every node's longest gap between snapshots since the last.
    """
    allow_descriptors()
    selector, lines = selectors.DefaultSelector(), []
    selector.register(pipe, selectors.EVENT_READ)
    join = Join(2, 0, 0, 512, 32_768, 0, 0, b"", b"")
    for port in ports:
        for number in range(2 * MATCHES):
            hello = make_hello(pong.RULES, 0, host=False, name="", room=f"{port}/{number // 2}")
            lines.append(line := Line(selector, port, hello.encode(), join.encode()))
            line.port, line.heard, line.snapshots, line.received = port, time.monotonic(), 0, 0
    gaps = dict.fromkeys(ports, 0.0)
    while True:
        for key, _ in selector.select():
            if not (line := key.data):
                pipe.recv()
                for each in lines:  # So that one who was dropped counts too.
                    gaps[each.port] = max(gaps[each.port], time.monotonic() - each.heard)
                pipe.send(gaps)
                gaps = dict.fromkeys(ports, 0.0)
                continue
            for message in line.read():
                if line.received or message[0] == Kind.SEATED:
                    line.received += 10 + len(message)
                if message[0] == Kind.GOODBYE:
                    line.close()
                elif message[0] == Kind.UPDATE:
                    now, epoch = time.monotonic(), UPDATE.unpack_from(message)[1]
                    gaps[line.port] = max(gaps[line.port], now - line.heard)
                    line.heard, line.snapshots = now, line.snapshots + 1
                    progress = line.snapshots & 0xFFFF, 0, 0, line.received, 0
                    run = RUN.pack(1, 0) + bytes([line.snapshots % 2])
                    line.send(CONTROLS.pack(Kind.CONTROLS, epoch, 0, *progress) + run)


def wait_for(condition, most=15):
    """How long it took."""
    began = time.monotonic()
    while not condition():
        assert time.monotonic() - began < most, "the cluster did not recover"
        time.sleep(0.05)
    return time.monotonic() - began


def measure_joins(redis, nodes, joiner, seconds):
    def redis_seconds():
        lines = dict(
            line.partition(":")[::2] for line in redis.call("INFO", "cpu").decode().split()
        )
        return float(lines["used_cpu_sys"]) + float(lines["used_cpu_user"])

    rooms, before = redis.call("HLEN", OWNERS), [ask(node)[1] for node in nodes]
    spent = redis_seconds()
    redis.call("CONFIG", "RESETSTAT")
    outcomes, waits, took = joiner.run(JOIN_RATE, seconds)
    calls, spent = redis.calls(), redis_seconds() - spent
    ours = sum(ask(node)[1] for node in nodes) - sum(before)
    seated = outcomes["seated"]
    commands = sum(n for name, n in calls.items() if not name.startswith(("info", "config", "cl")))
    return [
        f"{rooms:,}",
        f"{seated / took:.0f}",
        outcomes["refused"] + outcomes["unanswered"],
        f"{outcomes['redirected'] / seated:.2f}",
        f"{1000 * statistics.median(waits):.0f}, {1000 * sorted(waits)[seated * 99 // 100]:.0f} ms",
        f"{calls['evalsha'] / seated:.2f}",
        f"{commands / seated:.1f}",
        f"{1e6 * spent / seated:.0f} µs",
        f"{1e6 * ours / seated:.0f} µs",
    ]


def measure_failures(redis, nodes, ports):
    def step(what, outcome=""):
        gaps = ask(players)
        rows.append([what, f"{1000 * max(gaps[port] for port in ports[1:]):.0f} ms", outcome])

    def is_doomed(card):
        return f':{ports[0]}"'.encode() in card

    rows, survivors = [], nodes[1:]
    with helper(play, ports) as players, helper(keep_joining, ports[1:]):
        wait_for(lambda: all(ask(node)[2].players >= 2 * MATCHES for node in nodes))
        time.sleep(1)
        ask(players)
        time.sleep(4)
        step("Nothing fails")

        cards = redis.call("HGETALL", "vgc:1:clear:cards")
        [doomed] = [cards[index - 1] for index, card in enumerate(cards) if is_doomed(card)]
        os.kill(ask(nodes[0])[0], signal.SIGKILL)
        took = wait_for(lambda: doomed not in redis.call("HVALS", OWNERS))
        step("A node is killed", f"its rooms were gone from Redis after {took:.1f} s")

        redis.process.send_signal(signal.SIGSTOP)
        took = wait_for(lambda: not any(ask(node)[3].directory_up for node in survivors))
        time.sleep(2)
        step("Redis hangs", f"every node knew after {took:.1f} s")
        redis.kill()
        time.sleep(3)
        step("Redis is killed")

        redis.start()
        took = wait_for(lambda: redis.call("ZCARD", "vgc:1:clear:alive") == len(survivors))
        assert redis.call("HLEN", OWNERS) >= MATCHES * len(survivors)
        time.sleep(4)
        step("Redis restarts empty", f"every node and room was back after {took:.1f} s")
    return rows


def free_ports():
    """Below those that the system hands out, which our thousands of sockets would take."""
    for port in random.sample(range(10_000, 12_000), 100):
        with contextlib.suppress(OSError):
            socket.create_server(("127.0.0.1", port)).close()
            yield port


@contextlib.contextmanager
def cluster():
    redis_port, *ports = itertools.islice(free_ports(), 1 + NODES)
    with RedisServer(redis_port) as redis, contextlib.ExitStack() as stack:
        nodes = [stack.enter_context(helper(serve, port, redis.url)) for port in ports]
        wait_for(lambda: all(ask(node)[3].nodes == NODES for node in nodes), 60)
        wait_for(lambda: not redis.call("EXISTS", "vgc:1:clear:settling"))
        yield redis, nodes, ports


def run(settings):
    if sys.platform != "linux" or not PROGRAM:
        print("\nThe cluster's figures need Linux, and redis-server or valkey-server.")
        return
    allow_descriptors()
    seconds, fill = max(1.0, 8 * settings.scale), settings.count(FILL)
    with cluster() as (redis, nodes, ports):
        joiner = Joiner(ports)
        rows = [measure_joins(redis, nodes, joiner, seconds)]
        Joiner(ports, FILLER).run(2 * JOIN_RATE, fill / (2 * JOIN_RATE))
        rows.append(measure_joins(redis, nodes, joiner, seconds))
    header = ["rooms already", "joins/s", "failed", "redirects each", "to a seat: median, 99%"]
    header += ["scripts each", "Redis commands each", "Redis's time each", "nodes' time each"]
    table(f"{NODES} nodes, offered {JOIN_RATE} joins a second", header, rows)

    with cluster() as (redis, nodes, ports):
        rows = measure_failures(redis, nodes, ports)
    title = f"Failures, with {MATCHES} Pong matches on each node and joins going on"
    table(title, ["", "longest gap between snapshots, on other nodes", ""], rows)
