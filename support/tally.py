"""A game that only counts, so that anything lost or repeated shows."""

import dataclasses
from typing import Annotated

from vgc_multiplayer.messages import Message, Size, i8, u8, u32
from vgc_multiplayer.netcode import Rules, To

SEATS = 4


class Input(Message):
    push: i8 = 0


class Counter(Message):
    present: bool = False
    pushes: u32 = 0
    commands: u32 = 0
    secret: Annotated[bytes, Size(16)] = b""


class State(Message):
    counters: Annotated[list[Counter], Size(SEATS)]


class Add(Message):
    number: u32


class Added(Message):
    player: u8
    number: u32


class Receipt(Message):
    number: u32


def secret_of(player):
    return f"secret-number-{player}!".encode()


def start(seed):
    return State([Counter(secret=secret_of(player)) for player in range(SEATS)])


def join(state, player):
    state.counters[player] = Counter(True, secret=secret_of(player))


def leave(state, player):
    state.counters[player].present = False


def move(state, player, intent):
    counter = state.counters[player]
    counter.pushes = (counter.pushes + bool(intent.push)) % 2**32


def command(state, player, add):
    state.counters[player].commands += 1
    return [Added(player, add.number), To(player, Receipt(add.number))]


def visible(state, player):
    hide = dataclasses.replace
    return State([c if n == player else hide(c, secret=b"") for n, c in enumerate(state.counters)])


def bot(state, player):
    return Input(1)


def still(state, player):
    return Input()


RULES = Rules(
    name="tally",
    state=State,
    input=Input,
    start=start,
    move=move,
    step=lambda state: None,
    avatar=lambda state, player: state.counters[player],
    players=SEATS,
    join=join,
    leave=leave,
    visible=visible,
    commands=[Add],
    command=command,
    events=[Added, Receipt],
)
