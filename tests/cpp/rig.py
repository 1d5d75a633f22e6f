"""The compiled guest on a virtual clock, against the real authority."""

import subprocess
from collections import defaultdict, deque
from types import SimpleNamespace

from support.served import GuestEnd
from vgc_multiplayer.netcode.guest.connection import JoinOptions
from vgc_multiplayer.netcode.managed import ManagedSession
from vgc_multiplayer.netcode.protocol import CABLE_WINDOW, WINDOW, Can
from vgc_multiplayer.netcode.protocol.goodbye import make_goodbye
from vgc_multiplayer.netcode.protocol.hello import SERVER_HELLO
from vgc_multiplayer.netcode.states import neutral_input
from vgc_multiplayer.server import Limits
from vgc_multiplayer.server.rooms.lobby import Lobby

PACKET = 64


class Driver:
    """A running driver.cpp. It must end cleanly: a sanitizer's report fails the test."""

    def __init__(self, program, game):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen([program, game], text=True, **pipes)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.communicate()
        assert self._process.returncode == 0

    def ask(self, verb, number=0, first=b"", second=b""):
        """The answer's values, as a list for each key."""
        self._process.stdin.write(f"{verb} {number % 2**32} {first.hex()} {second.hex()}\n")
        self._process.stdin.flush()
        line = self._process.stdout.readline()
        assert line, "the driver crashed"
        answer = defaultdict(list)
        for key, _, value in (word.partition("=") for word in line.split()):
            is_hex = key in ("send", "state", "view", "predicted", "status", "names", "title")
            answer[key].append(bytes.fromhex(value) if is_hex else int(value))
        return answer


class Rig:
    """A server's lobby, the compiled guest behind a console's USB port, and any Python rivals.

    Args:
        delay: Milliseconds each way between the lobby and the port.
        loop: Milliseconds between the passes of the console's loop, each of which takes a packet.
        start: What the console's clock says at first.
        cable: The authority knows that this is a console's port, as it cannot through a bridge.
    """

    def __init__(self, driver, rules, *, delay=0, loop=10, start=0, cable=False):
        self.driver, self.rules, self.delay, self.loop = driver, rules, delay, loop
        self.lobby = Lobby([rules], Limits(), 0.0, seed=1)
        self.input = neutral_input(rules.input)
        self.ms, self.start, self.cable = 0, start, cable
        self.plugged, self.enabled = True, False
        self.in_menu = False  # The system menu stops the game's updates, but not its messages.
        self.end = None
        self.rivals = []
        self.sold, self.sent, self.received = [], [], []
        # Each message, with the time of its arrival.
        self.to_authority, self.to_guest = deque(), deque()
        self._taken = 0  # Bytes of the first message down that the console has read.

    @property
    def now(self):
        return self.ms / 1000

    @property
    def backlog(self):
        return sum(10 + len(data) for _, data in self.to_guest)

    @property
    def room(self):
        return self.end.seat.room

    def ask(self, verb, *arguments):
        answer = self.driver.ask(verb, *arguments)
        self.sold += answer["sold"]
        self.sent += answer["send"]
        if self.end:
            self.to_authority += [(self.ms + self.delay, data) for data in answer["send"]]
        self.enabled = bool([self.enabled, *answer["enable"]][-1])
        return answer

    def command(self, message):
        place = self.rules.commands.index(type(message))
        return self.ask("command", place, message.encode())["queued"] == [1]

    def report(self):
        answer = self.ask("report", self.start + self.ms)
        seen = SimpleNamespace(**{key: values[0] for key, values in answer.items() if values})
        for key in ("state", "view", "predicted"):
            setattr(seen, key, self.rules.state.decode(answer[key][0]) if answer[key] else None)
        seen.lines = seen.status.decode("ascii").split("\n")
        seen.status = " ".join(seen.lines)
        seen.names, seen.away, seen.ready = answer["names"], answer["away"], answer["ready"]
        return seen

    def add_rival(self, name="bob", control=None):
        """Seat a Python guest, with no delay."""
        rival = ManagedSession(
            self.rules, self.now, name=name, options=JoinOptions().adding(Can.REJOIN)
        )
        rival.control = control or (lambda state, player: neutral_input(self.rules.input))
        outbox = deque()
        pipe = rival.connect(outbox.append, lambda reason: None, self.now, prefer_host=False)
        deliver = lambda data: rival.receive_from(pipe, data, self.now)  # noqa: E731
        rival.end = GuestEnd(self.lobby, deliver)
        rival.outbox = outbox
        deliver(SERVER_HELLO)
        self.rivals.append(rival)
        self._run_rivals()
        return rival

    def cut(self, *, noticed=True):
        """Lose the connection and all that is on its way, and stay unplugged."""
        if self.end:
            self.end.close(self.now, keep_seat=True)
        self.end, self.plugged, self._taken = None, False, 0
        self.to_authority.clear()
        self.to_guest.clear()
        if noticed:
            self.ask("link", 0)

    def run(self, seconds):
        for _ in range(round(100 * seconds)):
            self.step()

    def until(self, condition, seconds=10):
        """Run until ``condition(report)`` holds, and return that report."""
        for _ in range(round(100 * seconds / 5)):
            if condition(seen := self.report()):
                return seen
            self.run(0.05)
        raise AssertionError(f"timed out: {seen.status!r}")

    def step(self):
        """Ten milliseconds."""
        self.ms += 10
        self._follow_link()
        while self.to_authority and self.to_authority[0][0] <= self.ms:
            self.end.receive(self.to_authority.popleft()[1], self.now)
        self._run_rivals()
        while self.lobby.schedule.due <= self.now:
            self.lobby.schedule.run_next(lambda: self.now)
        self.lobby.expire(self.now)
        if self.end:
            self.end.check(self.now)
        if self.ms % self.loop == 0:
            self._take_packet()
            if not self.in_menu:
                self.ask("update", self.start + self.ms, self.input.encode())

    def _follow_link(self):
        if self.end and (not self.enabled or (self.end.closed and not self.to_guest)):
            for _, data in self.to_authority:
                self.end.receive(data, self.now)
            self.cut()
            self.plugged = True
        elif self.plugged and self.enabled and not self.end:
            hang_up = lambda reason: self.write(make_goodbye(reason))  # noqa: E731
            window = CABLE_WINDOW if self.cable else WINDOW
            self.end = GuestEnd(self.lobby, self.write, hang_up, window=window)
            self.ask("link", 1)
            self.write(SERVER_HELLO)

    def write(self, data):
        self.to_guest.append((self.ms + self.delay, data))

    def _take_packet(self):
        self._taken += PACKET
        while self.to_guest and self.to_guest[0][0] <= self.ms:
            if self._taken < (size := 10 + len(self.to_guest[0][1])):
                return
            self._taken -= size
            self.received.append(data := self.to_guest.popleft()[1])
            self.ask("receive", self.start + self.ms, data)
        self._taken = 0

    def _run_rivals(self):
        for rival in self.rivals:
            rival.update(self.now, rival.control)
            while rival.outbox:
                rival.end.receive(rival.outbox.popleft(), self.now)
