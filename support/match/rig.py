"""Two copies of machine.cpp on a virtual clock, for the tests and for the benchmark."""

import ctypes
import heapq
import itertools
import random
import shutil
import struct
from collections import deque, namedtuple
from enum import IntEnum
from pathlib import Path

from companion.traffic.capture import Record
from support import builds

HERE = Path(__file__).parent
LIBRARY = HERE.parent.parent / "cpp"
INCLUDES = [f"-I{builds.SDK}", f"-I{LIBRARY / 'include'}"]

Command = IntEnum(
    "Command",
    "NewMatch NewRollback Destroy Begin BeginAlone BeginSelfTest End Quit Update Deliver "
    "SetConnected SetFault Seed TakeMessages HookMessages HookQuit Phase Me ReportStatus ShownTick",
    start=0,
)
Event = IntEnum(
    "Event", "Sent Ran Enabled Disabled OwnMessage HookedMessage HookedQuit Status", start=0
)
Fault = IntEnum("Fault", "Nudge ExtraCheck ManyNames ChangingNames OutsideState EndInPlay")
PHASES = ["Off", "Looking", "Playing", "Waiting", "Left", "Mismatch", "Desync"]
Tick = namedtuple("Tick", "number time random x buttons")
"""``buttons`` has the state, the presses and the releases of each player."""

_LISTENER = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_void_p, ctypes.c_int)
_copies = itertools.count()


def build_machine(path):
    flags = "-shared", "-fPIC", "-fvisibility=hidden", "-Wconversion"
    builds.for_computer(path, *INCLUDES, *flags, HERE / "machine.cpp")


def masher(seed, every=12, mask=0xFF):
    """Buttons that change at random, about once in so many updates."""
    dice, held = random.Random(seed), 0
    while True:
        if dice.random() < 1 / every:
            held = dice.getrandbits(16) & mask
        yield held


class Machine:
    """One player, with the SDK's main loop: the updates that are due, and then the pipe.

    Args:
        loop: Milliseconds for each pass.
        console: It takes one USB packet in each pass, and not all that has come.
        speed: That of its clock.
        boot: What its clock read when the world's read 0.
        seed: Makes its random numbers and its clock the same each time that it starts.
    """

    def __init__(self, world, *, rollback=False, game="balls", version=1, seed=None, **loop):
        self.world, self.peer = world, None
        self.loop, self.console = loop.get("loop", 10), loop.get("console", False)
        self.speed = loop.get("speed", 1)
        self.buttons = masher(world.dice.random())
        self.in_menu = self.hidden = self.connected = False
        """Neither updates. A game in the system menu still receives."""
        self.inbox, self.sent, self.events, self.script = deque(), [], [], []
        self.ticks = []
        """Those confirmed in this match."""
        self.calls, self.frames = [], []
        """For each update: the calls of ``play``; the time, and the count of ticks shown."""
        self.latest = None
        """The last tick that ``play`` was given, confirmed or not."""
        self.arrives_at = self._owed = self._packets = 0
        self._boot = world.dice.randrange(1 << 32) if seed is None else -world.now
        self._boot = loop.get("boot", self._boot)
        # A library is loaded once for each path, and each player needs globals of its own.
        copy = shutil.copy(world.library, world.folder / f"machine{next(_copies)}.so")
        self._library = ctypes.CDLL(str(copy))
        self._library.command.argtypes = [*[ctypes.c_uint32] * 3, ctypes.c_char_p, ctypes.c_uint32]
        self._listener = _LISTENER(self._hear)
        self._library.listen_with(self._listener)
        self.do(Command.Seed, world.dice.getrandbits(32) if seed is None else seed)
        self.do(Command.NewRollback if rollback else Command.NewMatch, version, game.encode())
        world.at(world.now + (world.dice.uniform(0, 10) if seed is None else 0), self._pass)

    def do(self, command, number=0, data=b""):
        now = int(self._boot + self.world.now * self.speed) % (1 << 32)
        self.script.append((command, now, number, data))
        return self._library.command(command, now, number, data, len(data))

    @property
    def phase(self):
        return PHASES[self.do(Command.Phase)]

    @property
    def me(self):
        return self.do(Command.Me)

    @property
    def status(self):
        self.do(Command.ReportStatus)
        return self.events.pop()[1].decode("ascii")

    def seen(self, event):
        return [data for kind, data in self.events if kind == event]

    def fail(self, fault, tick=0xFFFFFF):
        self.do(Command.SetFault, fault | tick << 8)

    def set_connected(self, connected):
        self.connected = connected
        self.do(Command.SetConnected, connected)

    def _hear(self, event, pointer, size):
        data = ctypes.string_at(pointer, size)
        if event == Event.Sent:
            self.sent.append((self.world.now, data))
            self.world.carry(self, data)
        elif event == Event.Ran:
            number, confirmed, *values = struct.unpack("11I", data)
            self.calls[-1] += 1
            self.latest = Tick(number, *values[:3], (values[3:6], values[6:]))
            if confirmed:
                self.ticks = self.ticks if number else []
                self.ticks.append(self.latest)
        else:
            self.events.append((event, data))

    def _pass(self):
        self.world.at(self.world.now + self.loop / self.speed, self._pass)
        self._owed += self.loop  # The SDK makes up for missed updates in one burst.
        if self.hidden:
            return
        while self._owed >= 10 and not self.in_menu:
            self._owed -= 10
            self.calls.append(0)
            self.do(Command.Update, next(self.buttons))
            self.frames.append((self.world.now, self.do(Command.ShownTick)))
        self._packets = self._packets + 1 if self.inbox else 0
        while self.inbox and (not self.console or self._packets * 64 >= 10 + len(self.inbox[0])):
            self._packets = 0
            self.do(Command.Deliver, data=self.inbox.popleft())


class World:
    """A clock in milliseconds, and an ordered pipe that delays each way by ``delay ± jitter``."""

    def __init__(self, library, folder, seed=0, delay=1, jitter=0):
        self.library, self.folder, self.dice = library, Path(folder), random.Random(seed)
        self.delay, self.jitter = delay, jitter
        self.now, self._queue, self._order, self._connection = 0.0, [], itertools.count(), 0
        self.damage = lambda data: data
        """Changes a message on its way. None loses it."""

    def at(self, time, action):
        heapq.heappush(self._queue, (time, next(self._order), action))

    def run(self, seconds):
        end = self.now + seconds * 1000
        while self._queue and self._queue[0][0] <= end:
            self.now, _, action = heapq.heappop(self._queue)
            action()
        self.now = end

    def machine(self, **options):
        return Machine(self, **options)

    def player(self, **options):
        """A machine whose game has called ``begin``."""
        machine = Machine(self, **options)
        machine.do(Command.Begin)
        return machine

    def pair(self, first=None, second=None):
        players = self.player(**first or {}), self.player(**second or {})
        self.link(*players)
        return players

    def link(self, first, second):
        first.peer, second.peer = second, first
        for machine in (first, second):
            machine.set_connected(True)

    def cut(self, *machines, seen_by=None):
        """Lose whatever is on its way. A game that is not in ``seen_by`` stays "connected"."""
        self._connection += 1
        for machine in machines:
            machine.peer = None
            machine.inbox.clear()
            if seen_by is None or machine in seen_by:
                machine.set_connected(False)

    def carry(self, sender, data):
        peer, connection = sender.peer, self._connection
        if peer is None or (data := self.damage(data)) is None:
            return

        def arrive():
            if connection == self._connection:
                peer.inbox.append(data)

        lag = self.delay + self.dice.uniform(-self.jitter, self.jitter)
        peer.arrives_at = max(peer.arrives_at, self.now + lag)
        self.at(peer.arrives_at, arrive)


def in_step(first, second):
    """How many ticks of this match both have run. Fails unless they ran them alike, once each."""
    count = min(len(first.ticks), len(second.ticks))
    assert [tick.number for tick in first.ticks] == list(range(len(first.ticks)))
    assert first.ticks[:count] == second.ticks[:count]
    return count


def waits(machine, since=0):
    """The share of updates that showed no new tick, from this time in seconds."""
    shown = [count for time, count in machine.frames if time >= since * 1000]
    return sum(a == b for a, b in itertools.pairwise(shown)) / len(shown)


def input_delays(world, machines, seconds):
    """Tap a button again and again. Gives the milliseconds from each to its confirmed tick."""
    delays = []

    def taps(machine):
        while True:
            yield from [0] * world.dice.randrange(5, 30)
            pressed_at, first = world.now, len(machine.ticks)
            while not any(t.buttons[machine.me][1] & 16 for t in machine.ticks[first:]):
                ran_at = world.now
                yield 16
            delays.append(ran_at - pressed_at)

    for machine in machines:
        machine.buttons = itertools.chain([0] * 40, taps(machine))
    world.run(seconds)
    return delays


def bytes_per_second(machine, since=0):
    """With each frame's 10 bytes, and the padding to an even size that a console is sent."""
    sizes = [10 + len(data) + len(data) % 2 for time, data in machine.sent if time >= since * 1000]
    return sum(sizes) / (machine.world.now / 1000 - since)


def capture_of(first, second):
    """What a bridge between them would have recorded, with ``first`` as its "in" side."""
    sides = ("in", first), ("out", second)
    return sorted(
        (
            Record(time / 1000, "message", side, data)
            for side, each in sides
            for time, data in each.sent
        ),
        key=lambda record: record.t,
    )
