"""A brick scores for whoever last hit the ball, and a miss gives the other player two."""

from typing import Annotated

from ...messages import Message, Range, Size, u8, u32
from ...netcode import DRAW, Rules
from ..pong.rules import (
    MIDDLE,
    PADDLE_X,
    SERVE_PAUSE,
    SERVE_SPEED,
    TOP,
    Ball,
    Input,
    Paddle,
    follow_ball,
    move_ball,
    move_paddle,
    who_missed,
)
from ..rng import next_seed, signed_fraction

COLUMNS, ROWS = 4, 8
BRICK_WIDTH, BRICK_HEIGHT = 6, 14
WALL_X = 64 - COLUMNS * BRICK_WIDTH // 2
MISS_POINTS = 2
WINNING_SCORE = 25


class Shot(Message):
    ball: Ball
    owner: Annotated[u8, Range(0, 1)]
    pause: u8


class State(Message, packed=True):
    paddles: Annotated[list[Paddle], Size(2)]
    shots: Annotated[list[Shot], Size(2)]
    bricks: u32
    """One bit each, row by row."""
    seed: u32
    scores: Annotated[list[u8], Size(2)]


def start(seed: int) -> State:
    shots = [serve(0, MIDDLE, next_seed(seed)), serve(1, MIDDLE, next_seed(next_seed(seed)))]
    return State([Paddle(), Paddle()], shots, 2 ** (COLUMNS * ROWS) - 1, seed, [0, 0])


def serve(player: int, y: float, seed: int) -> Shot:
    heading = -1 if player else 1
    ball = Ball(
        PADDLE_X[player] + 5 * heading, y, 0.8 * SERVE_SPEED * heading, 0.5 * signed_fraction(seed)
    )
    return Shot(ball, player, SERVE_PAUSE)


def step(state: State) -> None:
    for index, shot in enumerate(state.shots):
        if shot.pause:
            shot.pause -= 1
            shot.ball.y = state.paddles[shot.owner].y
            continue
        ball = shot.ball
        came_from = ball.x
        if (hitter := move_ball(ball, state.paddles)) is not None:
            shot.owner, state.seed = hitter, next_seed(state.seed)
        elif brick := state.bricks & brick_at(ball.x, ball.y):
            state.bricks ^= brick
            state.scores[shot.owner] += 1
            if brick == brick_at(came_from, ball.y):  # It came from above or below.
                ball.dy = -ball.dy
            else:
                ball.x, ball.dx = came_from, -ball.dx
        elif (loser := who_missed(ball)) is not None:
            state.scores[1 - loser] += MISS_POINTS
            state.seed = next_seed(state.seed)
            state.shots[index] = serve(loser, state.paddles[loser].y, state.seed)


def brick_at(x: float, y: float) -> int:
    column, row = int((x - WALL_X) // BRICK_WIDTH), int((y - TOP) // BRICK_HEIGHT)
    return 1 << row * COLUMNS + column if 0 <= column < COLUMNS and 0 <= row < ROWS else 0


def winner(state: State) -> int | None:
    first, second = state.scores
    if state.bricks and max(first, second) < WINNING_SCORE:
        return None
    return DRAW if first == second else int(second > first)


def bot(state: State, player: int) -> Input:
    def urgency(ball: Ball) -> float:
        return abs(ball.x - PADDLE_X[player]) + 200 * ((ball.dx > 0) != bool(player))

    nearest = min((shot.ball for shot in state.shots), key=urgency)
    return follow_ball(state.paddles[player], player, nearest, state.seed)


RULES = Rules(
    name="pongbreak",
    state=State,
    input=Input,
    start=start,
    move=lambda state, player, intent: move_paddle(state.paddles[player], intent),
    step=step,
    avatar=lambda state, player: state.paddles[player],
    winner=winner,
    predict_world=True,
)
