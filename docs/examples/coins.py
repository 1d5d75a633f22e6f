"""Two players race for a coin; the first to five wins. Run it with: vgc play coins.py"""

from typing import Annotated

from vgc_multiplayer.messages import Message, Range, Size, f32, i8, u8, u32
from vgc_multiplayer.netcode import Rules


class Input(Message):
    dx: Annotated[i8, Range(-1, 1)]
    dy: Annotated[i8, Range(-1, 1)]


class Spot(Message):
    x: f32
    y: f32


class State(Message):
    players: Annotated[list[Spot], Size(2)]
    coin: Spot
    scores: Annotated[list[u8], Size(2)]
    seed: u32


def start(seed):
    return State([Spot(24, 64), Spot(104, 64)], Spot(64, 64), [0, 0], seed)


def move(state, player, intent):
    me = state.players[player]
    me.x = min(max(me.x + 1.5 * intent.dx, 4), 124)
    me.y = min(max(me.y + 1.5 * intent.dy, 16), 124)


def step(state):
    for player, spot in enumerate(state.players):
        if abs(spot.x - state.coin.x) < 6 and abs(spot.y - state.coin.y) < 6:
            state.scores[player] += 1
            state.seed = (state.seed * 1664525 + 1013904223) % 2**32
            state.coin = Spot(8 + (state.seed >> 8) % 112, 20 + (state.seed >> 20) % 100)


def winner(state):
    best = max(state.scores)
    return state.scores.index(best) if best >= 5 else None


RULES = Rules(
    name="coins",
    state=State,
    input=Input,
    start=start,
    move=move,
    step=step,
    avatar=lambda state, player: state.players[player],
    winner=winner,
)


def control(buttons):
    return Input(
        ("right" in buttons) - ("left" in buttons), ("down" in buttons) - ("up" in buttons)
    )


def draw(screen, state, me):
    screen.clear((15, 17, 23))
    screen.rect(state.coin.x - 2, state.coin.y - 2, 4, 4, (240, 192, 96))
    for player, spot in enumerate(state.players):
        colour = (86, 205, 214) if player == me else (226, 140, 232)
        screen.rect(spot.x - 4, spot.y - 4, 8, 8, colour)
        screen.text(44 + 34 * player, 2, str(state.scores[player]), colour, size=2)


def bot(state, player):
    me, coin = state.players[player], state.coin
    return Input(
        (coin.x > me.x + 2) - (coin.x < me.x - 2), (coin.y > me.y + 2) - (coin.y < me.y - 2)
    )
