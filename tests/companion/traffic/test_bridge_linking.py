"""When a bridge links its games: only once both are there, once each, and afresh each time."""

import contextlib
import itertools
import socket
import time

import pytest

from companion.traffic.tap import Tap
from support import RawPeer, frame, free_port, shake, until
from vgc_multiplayer import Code, Link
from vgc_multiplayer.pipe.link import bridge as bridge_module
from vgc_multiplayer.pipe.link.bridge import Bridge
from vgc_multiplayer.pipe.link.gated import GatedLink

GREETER = """
was, ticks = False, 0

def init():
    enable_multiplayer()

def update():
    global was, ticks
    now = is_multiplayer_connected()
    if now != was:
        debug("linked" if now else "unlinked")
    if now:
        ticks = ticks + 1 if was else 0
        send_message(b"%d" % ticks)
    was = now
"""


class Game:
    """Counts from 0 on each connection, one message a step."""

    def __init__(self):
        self.states, self.heard, self._ticks = [], [], itertools.count()
        self.talks = True

    def update(self, connected, send):
        if connected != (self.states[-1:] == [True]):
            self.states.append(connected)
            self._ticks = itertools.count()
        if connected and self.talks:
            send(b"%d" % next(self._ticks))


class PythonGame(Game):
    def __init__(self, link):
        super().__init__()
        self.link, self.leave = link, link.disable
        link.message_received = self.heard.append

    def step(self):
        self.link.poll()
        self.update(self.link.connected, self.link.send)


class DesktopGame(Game):
    """Rows D1 to D5 of docs/protocols/pipe.md. It never dials or listens a second time."""

    def __init__(self, stack, port, *, listens):
        super().__init__()
        self._stack, self._listens, self._linked, self.peer = stack, listens, False, None
        if listens:
            self._listener = stack.enter_context(socket.create_server(("127.0.0.1", port)))
            self._listener.setblocking(False)
        else:
            self._adopt(socket.create_connection(("127.0.0.1", port)))

    def _adopt(self, sock):
        self.peer = RawPeer.on_socket(self._stack.enter_context(sock))

    def leave(self):
        self.peer.close()
        self.step = lambda: None

    def step(self):
        if not self.peer:
            with contextlib.suppress(BlockingIOError):
                self._adopt(self._listener.accept()[0])
                self._listener.close()
                self.peer.write(shake(1))
            return
        self._read(self.peer.seen)
        assert not self.peer.ended, "the bridge closed a desktop build's socket"
        self.update(self._linked, lambda message: self.peer.write(frame(message)))

    def _read(self, seen):
        while len(seen) >= 9:
            if seen.startswith(b"32BLMLTI"):
                self._linked = seen[8] != 0
                if seen[8] == 1 and not self._listens:
                    self.peer.write(shake(2))
                del seen[:9]
                return
            end = 10 + int.from_bytes(seen[8:10], "little")
            if len(seen) < end:
                return
            self.heard.append(bytes(seen[10:end]))
            del seen[:end]


class ConsoleGame:
    def __init__(self, sim, lines):
        self.sim, self._lines, self.leave = sim, lines, sim.unplug

    states = property(lambda self: [line == "linked" for line in self._lines])
    heard = property(lambda self: self.sim.received)

    def step(self):
        pass


class World:
    """Bridges and games, all stepped by ``wait``."""

    def __init__(self, stack, console, clock, tmp_path):
        self._clock = clock
        self.stack, self._console, self._game_file = stack, console, tmp_path / "greeter.py"
        self._game_file.write_text(GREETER)
        self.bridges, self.links, self.games, self.notes = [], [], [], []
        self._lines = {}

    def bridge(self, a, b):
        links = GatedLink(a, clock=self._clock), GatedLink(b, clock=self._clock)
        endpoints = {"A": a, "B": b}

        def keep_text(record):
            if record.kind == "text":
                self._lines[endpoints[record.extra["side"]]].append(record.text)

        self.bridges.append(Bridge(*links, Tap(keep_text), self.notes.append))
        self.links += map(self.stack.enter_context, links)
        return links

    def place(self, kind):
        """Return a bridge's endpoint for this kind of game, and a function that starts one."""
        port = free_port()
        if kind == "console":
            sim = self._console(self._game_file)
            sim.set_multiplayer(False)
            game = ConsoleGame(sim, self._lines.setdefault(sim.endpoint, []))
            return sim.endpoint, lambda: (sim.set_multiplayer(True), game)[1]
        listens = kind.endswith("listens")
        ours, theirs = ("connect", "listen") if listens else ("listen", "connect")

        def start():
            if kind.startswith("desktop"):
                game = DesktopGame(self.stack, port, listens=listens)
            else:
                game = PythonGame(
                    self.stack.enter_context(Link(f"{theirs}:127.0.0.1:{port}", clock=self._clock))
                )
            self.games.append(game)
            return game

        return f"{ours}:127.0.0.1:{port}", start

    def chain(self, first, last, length):
        ports = [free_port() for _ in range(length - 1)]
        lefts = [first, *(f"connect:127.0.0.1:{port}" for port in ports)]
        rights = [*(f"listen:127.0.0.1:{port}" for port in ports), last]
        return [self.bridge(a, b) for a, b in zip(lefts, rights, strict=True)]

    def wait(self, condition):
        def step():
            for part in self.bridges:
                part.forward()
            for game in self.games:
                game.step()
            return condition()

        return until(step, *self.links)

    def rest(self):
        """Take enough steps for a game to be linked, if one is going to be."""
        steps = itertools.count()
        self.wait(lambda: next(steps) == 10)


@pytest.fixture
def world(stack, console, clock, tmp_path):
    return World(stack, console, clock, tmp_path)


def counts_from_zero(messages):
    return messages == [b"%d" % number for number in range(len(messages))]


KINDS = ["console", "desktop dials", "desktop listens", "python dials", "python listens"]
QUICK = {(kind, KINDS[(index + 1) % 5], 1 + index % 2) for index, kind in enumerate(KINDS)}


@pytest.mark.parametrize(
    ("first_kind", "second_kind", "length"),
    [
        pytest.param(*case, marks=() if case in QUICK else pytest.mark.slow)
        for case in itertools.product(KINDS, KINDS, (1, 2))
    ]
    + [("desktop dials", "desktop dials", 3)],
)
def test_each_game_is_linked_once_when_the_other_has_come(world, first_kind, second_kind, length):
    (near, start_first), (far, start_second) = world.place(first_kind), world.place(second_kind)
    [(end, _), *_] = world.chain(near, far, length)
    first = start_first()
    world.wait(lambda: end.status.code is Code.WAITING)
    assert first.states == [] and end.stats.connections == 0

    second = start_second()
    world.wait(lambda: min(len(first.heard), len(second.heard)) >= 5)
    assert counts_from_zero(first.heard) and counts_from_zero(second.heard)
    assert first.states == second.states == [True]

    second.leave()
    world.wait(lambda: first.states == [True, False] and end.status.code is Code.WAITING)
    assert world.notes == []


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("length", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_the_next_friend_gets_a_fresh_connection_with_nothing_stale(world, kind, length):
    (near, start), (far, start_friend) = world.place(kind), world.place("python listens")
    world.chain(near, far, length)
    game = start()
    for _ in range(2):
        friend = start_friend()
        world.wait(lambda friend=friend: len(friend.heard) >= 5)
        assert counts_from_zero(friend.heard) and friend.states == [True]
        friend.leave()
        world.wait(lambda: game.states[-1:] == [False])
    assert game.states == [True, False] * 2


def test_a_program_that_sends_and_leaves_at_once_is_heard(world):
    (near, start), port = world.place("console"), free_port()
    end, _ = world.bridge(near, f"listen:127.0.0.1:{port}")
    game = start()
    world.wait(lambda: end.status.code is Code.WAITING)
    with socket.create_connection(("127.0.0.1", port)) as sock:
        sock.sendall(shake(1) + frame(b"only this") + shake(0))
        world.wait(lambda: game.heard == [b"only this"] and not game.sim.connected)


def test_a_silent_caller_links_no_game(world, dial):
    (near, start), port = world.place("python dials"), free_port()
    _, far = world.bridge(near, f"listen:127.0.0.1:{port}")
    stranger = dial(port)
    world.wait(lambda: far.status.code is Code.WAITING)
    game = start()
    world.wait(lambda: shake(1) in stranger.seen)
    stranger.close()
    world.wait(lambda: far.status.code is Code.LISTENING)
    assert game.states == []


def test_a_game_whose_partner_never_answers_is_unlinked_and_left_alone(world, monkeypatch):
    monkeypatch.setattr(bridge_module, "LINK_TIME", 0.2)
    (near, start), (far, start_console) = world.place("desktop listens"), world.place("console")
    _, end = world.bridge(near, far)
    other = start_console()
    world.wait(lambda: end.status.code is Code.WAITING)
    other.sim.hang()
    game = start()
    world.wait(lambda: game.states == [True, False])
    assert "B did not link" in world.notes[0]
    rested = time.monotonic() + 0.6
    world.wait(lambda: time.monotonic() > rested)
    assert game.states == [True, False]
    monkeypatch.setattr(bridge_module, "LINK_TIME", 20)
    other.sim.resume()
    world.wait(lambda: len(other.heard) >= 3)
    assert counts_from_zero(other.heard)


def test_a_link_waits_at_a_bridge_for_longer_than_a_handshake_may_take(world, clock):
    (near, start), (far, _) = world.place("python dials"), world.place("python dials")
    world.bridge(near, far)
    game = start()
    world.wait(lambda: game.link.status.code is Code.WAITING)
    status = game.link.status
    for _ in range(20):
        clock.skip(1)
        world.wait(lambda: game.link.poll(0.001) is None)
        assert game.link.status == status


def test_a_bridge_that_is_slow_to_open_is_not_taken_for_a_game(world, stack, clock):
    (near, start), port = world.place("desktop dials"), free_port()
    stack.enter_context(socket.create_server(("127.0.0.1", port)))
    end, far = world.bridge(near, f"connect:127.0.0.1:{port}")
    game = start()
    world.wait(lambda: end.status.code is Code.WAITING and far.status.code is not Code.CONNECTING)
    clock.skip(0.5)
    world.rest()
    assert game.states == []


def test_a_console_that_switches_off_and_on_again_starts_afresh(world):
    (near, start), (far, start_friend) = world.place("console"), world.place("desktop listens")
    world.bridge(near, far)
    game, friend = start(), start_friend()
    friend.talks = False  # A console with messages still to read is unlinked in any case.
    world.wait(lambda: len(friend.heard) >= 3)
    game.sim.set_multiplayer(False)
    game.sim.set_multiplayer(True)
    world.wait(lambda: friend.states == [True, False])
    friend.heard.clear()
    world.wait(lambda: len(friend.heard) >= 3)
    assert counts_from_zero(friend.heard)


def test_a_cut_just_after_one_game_has_left_links_nobody(world, clock):
    (near, start), (far, start_friend) = world.place("desktop listens"), world.place("python dials")
    end, _ = world.bridge(near, far)
    game, friend = start(), start_friend()
    world.wait(lambda: game.heard and friend.heard)
    end.drop()
    end.poll()
    world.bridges[0].cut(60)
    world.wait(lambda: friend.states == [True, False])
    clock.skip(1)
    world.rest()
    assert game.states == [True, False] and world.notes == []
