"""Pong's rules. Positions are the centres of things, in the screen's pixels."""

import math
from typing import Annotated

from ...messages import Message, Range, Size, f32, i8, u8, u32
from ...netcode import Rules
from ..rng import next_seed, signed_fraction

TOP, BOTTOM, WIDTH = 16, 128, 128
MIDDLE = (TOP + BOTTOM) / 2
PADDLE_X = (5, 123)
REACH = 10  # Half a paddle's height.
PADDLE_SPEED = 1.5
RADIUS = 1.5
SERVE_SPEED, TOP_SPEED, SPEED_UP = 1.1, 3.2, 1.07
SERVE_PAUSE = 45
WINNING_SCORE = 7
RUN_OUT = 40
"""How far off the screen a point is scored. A guest may wrongly predict that the other player
misses, and is corrected before the ball gets this far, so the score never flickers."""

Coordinate = Annotated[f32, Range(-64, 192)]
Speed = Annotated[f32, Range(-8, 8)]


class Input(Message):
    move: Annotated[i8, Range(-1, 1)] = 0


class Paddle(Message):
    y: Coordinate = MIDDLE


class Ball(Message):
    x: Coordinate
    y: Coordinate
    dx: Speed
    dy: Speed


class State(Message, packed=True):
    paddles: Annotated[list[Paddle], Size(2)]
    ball: Ball
    seed: u32
    scores: Annotated[list[u8], Size(2)]
    pause: u8


def start(seed: int) -> State:
    return State([Paddle(), Paddle()], serve(seed, seed >> 31), seed, [0, 0], 0)


def serve(seed: int, towards: int) -> Ball:
    dx = SERVE_SPEED if towards else -SERVE_SPEED
    return Ball(WIDTH / 2, MIDDLE, dx, 0.6 * signed_fraction(next_seed(seed)))


def move(state: State, player: int, intent: Input) -> None:
    move_paddle(state.paddles[player], intent)


def step(state: State) -> None:
    if state.pause:
        state.pause -= 1
    elif move_ball(state.ball, state.paddles) is not None:
        state.seed = next_seed(state.seed)
    elif (loser := who_missed(state.ball)) is not None:
        state.scores[1 - loser] += 1
        state.seed = next_seed(state.seed)
        state.ball, state.pause = serve(state.seed, loser), SERVE_PAUSE


def winner(state: State) -> int | None:
    best = max(state.scores)
    return state.scores.index(best) if best >= WINNING_SCORE else None


def move_paddle(paddle: Paddle, intent: Input) -> None:
    paddle.y = min(max(paddle.y + PADDLE_SPEED * intent.move, TOP + REACH), BOTTOM - REACH)


def move_ball(ball: Ball, paddles: list[Paddle]) -> int | None:
    """Move a ball by one tick, and return the player who hit it, if one did."""
    player = int(ball.dx > 0)
    heading = 1 if player else -1
    face = PADDLE_X[player] - heading * (1 + RADIUS)
    in_front = heading * (face - ball.x) > -3  # Up to three pixels late still counts.
    ball.x += ball.dx
    ball.y += ball.dy
    if not TOP + RADIUS <= ball.y <= BOTTOM - RADIUS:
        ball.y = min(max(ball.y, TOP + RADIUS), BOTTOM - RADIUS)
        ball.dy = -ball.dy
    if not in_front or heading * (face - ball.x) > 0:
        return None
    off_centre = (ball.y - paddles[player].y) / (REACH + RADIUS)
    if abs(off_centre) > 1:
        return None
    # The further from the paddle's middle, the steeper the return: that is how you aim.
    speed = min(math.hypot(ball.dx, ball.dy) * SPEED_UP, TOP_SPEED)
    ball.x = face
    ball.dx, ball.dy = -heading * speed * math.cos(off_centre), speed * math.sin(off_centre)
    return player


def who_missed(ball: Ball) -> int | None:
    return 0 if ball.x < -RUN_OUT else 1 if ball.x > WIDTH + RUN_OUT else None


def follow_ball(paddle: Paddle, player: int, ball: Ball, seed: int) -> Input:
    """Follow a ball that is coming, aiming off-centre. It cannot foresee a bounce."""
    coming = (ball.dx > 0) == bool(player) and abs(ball.x - PADDLE_X[player]) < 75
    gap = (ball.y + 3 * ball.dy + 10 * signed_fraction(seed) if coming else MIDDLE) - paddle.y
    return Input((gap > 2) - (gap < -2))


def bot(state: State, player: int) -> Input:
    return follow_ball(state.paddles[player], player, state.ball, state.seed)


RULES = Rules(
    name="pong",
    state=State,
    input=Input,
    start=start,
    move=move,
    step=step,
    avatar=lambda state, player: state.paddles[player],
    winner=winner,
    predict_world=True,
)
