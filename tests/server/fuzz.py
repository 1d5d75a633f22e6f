"""Seeded nonsense of every kind of message, at every stage of a connection."""

import contextlib
import math
import socket
import struct

from support import RawPeer, frame, shake
from support.servers import join_messages, messages_in
from vgc_multiplayer.messages import Message, f32, u8
from vgc_multiplayer.netcode import Rules
from vgc_multiplayer.netcode.protocol import (
    COMMAND,
    CONTROLS,
    PING,
    RUN,
    TOKEN,
    Can,
    Chat,
    Forward,
    Kind,
    ListRooms,
    Seated,
)
from vgc_multiplayer.netcode.protocol.goodbye import LEFT, make_goodbye


class Input(Message):
    push: f32 = 0
    gear: u8 = 0

    def __post_init__(self):
        if self.gear > 3:
            raise ValueError("there are four gears")


class Play(Message):
    slot: u8
    words: str = ""

    def __post_init__(self):
        self.share = 1 / (self.slot < 4)  # A check that fails in an unusual way.


class State(Message):
    ticks: u8 = 0
    push: f32 = 0
    words: str = ""


def step(state):
    state.ticks = (state.ticks + 1) % 256


def move(state, player, intent):
    state.push = intent.push


def command(state, player, play):
    state.words = play.words[:20]


def bot(state, player):
    return Input()


RULES = Rules(
    name="target",
    state=State,
    input=Input,
    start=lambda seed: State(),
    move=move,
    step=step,
    players=32,
    join=lambda state, player: None,
    commands=[Play],
    command=command,
)

_ODD_BYTES = (
    b"\0",
    b"\xff",
    b"\xe9",
    b"\xed\xa0\x80",
    b"\x1b[2J",
    b"%s%",
    struct.pack("<f", math.nan),
)


class Fuzzer:
    """Keeps a few connections open, and has each of them send nonsense.

    Args:
        turn: Runs the servers, and everyone else, for a moment.
        introduce: Makes a ``Forward`` that a node would believe, if they are in a cluster.
    """

    def __init__(self, dice, ports, turn, introduce=None):
        self.dice, self.kinds = dice, set()
        """Each stage and kind of message that has been sent."""
        self._ports, self._turn, self._introduce = ports, turn, introduce

    def run(self, rounds):
        for _ in range(rounds):
            for stage in ("first", "second", "seated"):
                kinds = [*Kind, 200]
                self.dice.shuffle(kinds)
                # Before the seat nearly any message ends the connection, so each gets its own.
                batches = [kinds] * 6 if stage == "seated" else [[kind] for kind in kinds]
                for batch in batches:
                    self._visit(stage, batch)

    def message(self, kind, number=1):
        """A message of this kind, which is usually spoilt."""
        dice, data = self.dice, bytearray(self._sample(kind, number))
        for _ in range(dice.choice([0, 1, 1, 1, 2, 5])):
            at, odd = dice.randint(1, len(data)), dice.choice(_ODD_BYTES)
            match dice.randrange(5):
                case 0:
                    del data[at:]
                case 1:
                    data[at : at + 1] = dice.randbytes(1)
                case 2:
                    data += dice.choice([odd, dice.randbytes(3)]) * dice.choice([1, 9, 200])
                case _:
                    data[at : at + len(odd)] = odd
        return bytes(data)

    def _sample(self, kind, number):
        dice = self.dice
        hello, join = self._join_messages()
        run = RUN.pack(1, 0) + Input(0.5).encode()
        samples = {
            Kind.HELLO: hello,
            Kind.JOIN: join,
            Kind.GOODBYE: make_goodbye(LEFT) if dice.random() < 0.2 else bytes([kind]),
            Kind.PING: PING.pack(kind, 1),
            Kind.PONG: PING.pack(kind, 0xFFFFFE00 | dice.getrandbits(9)),
            Kind.CHAT: Chat(0, "h\u00e9llo").encode(),
            Kind.CONTROLS: CONTROLS.pack(kind, 1, dice.randrange(4), number, 0, 0, 0, 0) + run,
            Kind.COMMAND: COMMAND.pack(kind, number, 0) + Play(1, "words").encode(),
            Kind.LIST_ROOMS: ListRooms(RULES.name).encode(),
            Kind.FORWARD: Forward(bytes(32), bytes(16), "192.0.2.7").encode(),
        }
        return samples.get(kind) or bytes([kind]) + dice.randbytes(dice.choice([0, 0, 4, 40]))

    def _join_messages(self):
        room = self.dice.choice(["", "shared", "shared", "own"])
        capabilities = self.dice.choice([0, Can.KEEP_HISTORY, Can.KEEP_HISTORY | Can.INFLATE])
        return join_messages(RULES, name="fuzz", room=room, capabilities=capabilities)

    def _visit(self, stage, kinds):
        dice, (hello, join) = self.dice, self._join_messages()
        address = "127.0.0.1", (port := dice.choice(self._ports))
        opening = {"first": [], "second": [hello], "seated": [hello, join]}[stage]
        if self._introduce and dice.random() < 0.2:
            opening.insert(0, self._introduce(port))
        with (
            socket.create_connection(address) as pipe,
            socket.socket(type=socket.SOCK_DGRAM) as udp,
        ):
            peer = RawPeer.on_socket(pipe)
            self._write(peer, shake(1) + b"".join(map(frame, opening)))
            while stage == "seated" and not (messages_in(peer, Kind.SEATED) or peer.has_ended()):
                self._turn()
            seats = messages_in(peer, Kind.SEATED)
            token = TOKEN.pack(Seated.decode(seats[0]).lane_token if seats else 0)
            for kind in kinds:
                self.kinds.add((stage, kind))
                for number in range(1, 5) if kind in (Kind.CONTROLS, Kind.COMMAND) else [1]:
                    udp.sendto(token + self.message(kind, number), address)
                    self._write(peer, frame(self.message(kind, number)))
            endings = frame(join), frame(b""), shake(0) + shake(1) + frame(hello), dice.randbytes(9)
            self._write(peer, dice.choice(endings))
            self._turn()
            self._turn()

    def _write(self, peer, data):
        with contextlib.suppress(ConnectionError):
            peer.write(data)
