"""One trial of a server under a crowd of Pong clients, and the search for the largest it holds."""

import contextlib
import sys
import time
from collections.abc import Callable
from importlib import import_module
from typing import NamedTuple

from support.swarm import Swarm

from .harness import allow_descriptors, free_port, helper, import_beside, on_core

MAX_LATE, MAX_AGE = 0.01, 0.050
MIN_SNAPSHOTS = 29  # A second, of 30. Otherwise a server could keep up by sending less.
MOST = 4000

_RAISED_LIMITS = "connections", "per_address", "rooms", "joins"
COUNTDOWN = 3.2
_JOIN_PATIENCE = 20
_MOST_TRIALS = 3
_BUSY = 0.85  # Of a core.


class Contender(NamedTuple):
    """``server(port)`` and ``swarm(port, size)`` each start a helper, as a context manager."""

    name: str
    server: Callable
    swarm: Callable


class Trial(NamedTuple):
    """Rates are for one client, a second."""

    size: int
    cost: float
    """The server's processor time."""
    memory: float
    late: float
    """The share of ticks that had not started when the next was due."""
    age: float
    snapshots: float
    sent: float
    bytes_sent: float
    bytes_received: float
    swarm_share: float
    """Of its core."""
    swarm_late: float

    @property
    def holds(self):
        return self.late < MAX_LATE and self.age < MAX_AGE and self.snapshots >= MIN_SNAPSHOTS

    @property
    def was_disturbed(self):
        """The swarm or the server fell behind with time to spare, so something else held it up."""
        if not self.swarm_kept_up:
            return self.swarm_share < _BUSY
        return not self.holds and self.cost * self.size < _BUSY

    @property
    def swarm_kept_up(self):
        return self.swarm_late < MAX_LATE


def resident():
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * 4096


def serve(pipe, port, beside=False, files=None):
    """A helper that serves the samples, and answers each message with its counters.

    Args:
        beside: Use the checkout given to --beside.
        files: A certificate's, for TLS.
    """
    allow_descriptors()
    package = import_beside().__name__ if beside else "vgc_multiplayer"
    module = import_module(f"{package}.server")
    games = [import_module(f"{package}.games.{name}").RULES for name in ("pong", "maze")]
    raised = [name for name in _RAISED_LIMITS if hasattr(module.Limits, name)]
    limits = module.Limits(**dict.fromkeys(raised, MOST))
    tls = {"cert": files.cert, "key": files.key} if files else {}
    with on_core(1), module.Server(games, f"listen:127.0.0.1:{port}", limits, **tls) as server:
        while True:
            while not pipe.poll():
                server.poll(0.1)
            pipe.recv()
            now = {"time": time.monotonic(), "processor": time.process_time()}
            pipe.send({**server.load._asdict(), **now, "memory": resident()})


def drive(pipe, *arguments):
    """Run a swarm as a helper, which answers each message with a report, until one is dropped."""
    allow_descriptors()
    swarm = Swarm(*arguments)
    with on_core(0):
        while True:
            try:
                swarm.run(0.05)
            except ConnectionError as error:
                sys.exit(f"One of {len(swarm.bots):,} clients was dropped: {error}")
            if pipe.poll():
                pipe.recv()
                pipe.send(swarm.report())


def ours(name, *, beside=False, files=None):
    return Contender(
        name,
        lambda port: helper(serve, port, beside, files),
        lambda port, size: helper(drive, port, size, files and files.authority),
    )


def ask(pipe):
    pipe.send(None)
    return pipe.recv()


def _change(before, after):
    return {name: value - before.get(name, 0) for name, value in after.items()}


def try_crowd(contender, size, seconds):
    """Seat the crowd and let it play. Returns a ``Trial``, or None if it did not all get to."""
    port = free_port()
    with contender.server(port) as server, contextlib.suppress(EOFError, ConnectionError):
        empty = ask(server)["memory"]
        with contender.swarm(port, size) as clients:
            give_up = time.monotonic() + _JOIN_PATIENCE
            while ask(clients)["seated"] < size:
                if time.monotonic() > give_up:
                    return None
                time.sleep(0.1)
            time.sleep(COUNTDOWN)
            first = ask(server), ask(clients)
            time.sleep(seconds)
            last = ask(server), ask(clients)
        served, driven = map(_change, first, last)
        traffic = ("snapshots", "sent", "bytes sent", "bytes received")
        return Trial(
            size,
            served["processor"] / served["time"] / size,
            (last[0]["memory"] - empty) / size,
            served["late_ticks"] / served["ticks"],
            last[1]["age"],
            *(driven[name] / driven["time"] / size for name in traffic),
            driven["processor"] / driven["time"],
            driven["late moments"] / driven["moments"],
        )
    return None


def try_until_sure(contender, size, seconds):
    """A hiccup of the machine can only make a trial fail, so a failure has to happen twice."""
    failures = 0
    for _ in range(_MOST_TRIALS):
        trial = try_crowd(contender, size, seconds)
        if trial and trial.holds and trial.swarm_kept_up:
            break
        if (failures := failures + (not (trial and trial.was_disturbed))) == 2:
            break
    return trial


class Search:
    """Bisects for a contender's capacity, a trial at a time, so that contenders can take turns."""

    def __init__(self, low, high):
        self.held = None
        """The largest trial that passed."""
        self.failed = self.too_many = None
        """The smallest that did not, if it got as far as being measured, and its size."""
        self._low, self._high = low, min(high, MOST)

    @property
    def next_size(self):
        return max(10, 10 * round((self._low * self._high) ** 0.5 / 10))

    @property
    def swarm_gave_out(self):
        """The search was stopped by the swarm, so the server may hold more."""
        return bool(self.failed and not self.failed.swarm_kept_up)

    def note(self, size, trial):
        if trial and trial.holds and trial.swarm_kept_up:
            self._low, self.held = size, trial
        else:
            self._high, self.too_many, self.failed = size, size, trial
