"""The maze's rules. Each player has one shot at a time. A hit scores, and its target respawns."""

from typing import Annotated

from ...messages import Message, Range, f32, i8, u8, u16, u32
from ...netcode import Rules
from ..rng import next_seed
from .layout import SIDE, STEPS, TILE, floor_plan, is_floor, tile_of

SPEED, SHOT_SPEED = 2, 4
HIT_DISTANCE = 4
SHIELD_TICKS = 60
STILL = -1

Coordinate = Annotated[f32, Range(0, SIDE * TILE)]
Facing = Annotated[u8, Range(0, 3)]


class Input(Message):
    heading: Annotated[i8, Range(STILL, 3)] = STILL
    fire: bool = False


class Body(Message, packed=True):
    x: Coordinate
    y: Coordinate
    facing: Facing


class Runner(Message, packed=True):
    id: u8
    body: Body
    shot: Body
    firing: bool = False
    shield: u8 = SHIELD_TICKS
    score: u16 = 0


class State(Message, packed=True):
    maze: u32
    """The seed of the floor plan."""
    seed: u32
    runners: list[Runner]


def find(state: State, player: int) -> Runner | None:
    return next((runner for runner in state.runners if runner.id == player), None)


def spawn(state: State) -> Body:
    """Return a body in whichever of four random rooms is furthest from the other players."""

    def room() -> Body:
        state.seed = next_seed(state.seed)
        row, column = divmod((state.seed >> 8) % (SIDE // 2) ** 2, SIDE // 2)
        return Body(TILE * (2 * column + 1), TILE * (2 * row + 1), 2)

    def clearance(body: Body) -> float:
        return min((_distance(body, other.body) for other in state.runners), default=0)

    return max([room() for _ in range(4)], key=clearance)


def join(state: State, player: int) -> None:
    body = spawn(state)
    state.runners.append(Runner(player, body, Body(body.x, body.y, 0)))


def leave(state: State, player: int) -> None:
    state.runners = [runner for runner in state.runners if runner.id != player]


def move(state: State, player: int, intent: Input) -> None:
    if runner := find(state, player):
        body = runner.body
        if intent.heading != STILL:
            body.facing = intent.heading
            _walk(body, floor_plan(state.maze))
        if intent.fire and not runner.firing:
            runner.shot, runner.firing = Body(body.x, body.y, body.facing), True


def _walk(body: Body, plan: bytes) -> None:
    dx, dy = STEPS[body.facing]
    column, row = tile_of(body.x), tile_of(body.y)
    to_x, to_y = column * TILE - body.x, row * TILE - body.y  # The way to this tile's centre.
    if is_floor(plan, column + dx, row + dy):
        if sideways := to_y if dx else to_x:  # Off the corridor's centre line: move onto it first.
            dx, dy = (0, _sign(sideways)) if dx else (_sign(sideways), 0)
    elif dx * to_x + dy * to_y <= 0:
        return
    body.x += SPEED * dx
    body.y += SPEED * dy


def step(state: State) -> None:
    plan = floor_plan(state.maze)
    state.seed = next_seed(state.seed)
    for runner in state.runners:
        runner.shield = max(0, runner.shield - 1)
        shot = runner.shot
        if not runner.firing:  # An idle shot follows its owner, to be interpolated from there.
            shot.x, shot.y = runner.body.x, runner.body.y
            continue
        dx, dy = STEPS[shot.facing]
        shot.x += SHOT_SPEED * dx
        shot.y += SHOT_SPEED * dy
        runner.firing = is_floor(plan, tile_of(shot.x), tile_of(shot.y))
        for other in state.runners if runner.firing else ():
            if _distance(shot, other.body) <= HIT_DISTANCE and other is not runner:
                runner.firing = False
                if not other.shield:
                    runner.score = min(runner.score + 1, 0xFFFF)
                    other.body, other.shield = spawn(state), SHIELD_TICKS
                break


def bot(state: State, player: int) -> Input:
    """Turn back only at a dead end, and fire at anyone straight ahead."""
    if not (runner := find(state, player)):
        return Input()
    body, plan = runner.body, floor_plan(state.maze)
    column, row, heading = tile_of(body.x), tile_of(body.y), body.facing
    if (body.x, body.y) == (column * TILE, row * TILE):
        ways = [way for way, (dx, dy) in enumerate(STEPS) if is_floor(plan, column + dx, row + dy)]
        ways = [way for way in ways if way != (heading + 2) % 4] or ways or [heading]
        heading = ways[
            (next_seed(state.seed + 977 * column + 31337 * row + player) >> 16) % len(ways)
        ]
    dx, dy = STEPS[heading]
    ahead = {(column + dx * reach, row + dy * reach) for reach in range(1, 5)}
    fire = any((tile_of(other.body.x), tile_of(other.body.y)) in ahead for other in state.runners)
    return Input(heading, fire)


def _distance(first: Body, second: Body) -> float:
    return abs(first.x - second.x) + abs(first.y - second.y)


def _sign(number: float) -> int:
    return 1 if number > 0 else -1


RULES = Rules(
    name="maze",
    state=State,
    input=Input,
    start=lambda seed: State(seed, next_seed(seed), []),
    move=move,
    step=step,
    avatar=lambda state, player: runner.body if (runner := find(state, player)) else None,
    players=32,
    join=join,
    leave=leave,
    tick_rate=40,
    leap=12,
)
