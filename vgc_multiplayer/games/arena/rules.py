"""The arena's rules. Positions are the centres of things, in the screen's pixels.

A player's shots are inside their avatar and are flown by ``move``, so they show at once. ``act``
tests them against the world as the shooter saw it. ``visible`` hides the cloaked, and the seed.
"""

import copy
import hashlib
from enum import IntEnum
from typing import Annotated

from ...messages import Max, Message, Range, Size, f32, i8, u8, u16
from ...netcode import Rules, To

PLAYERS, WINNING_SCORE, HEALTH = 4, 5, 2
LEFT, TOP, RIGHT, BOTTOM = 0, 10, 128, 128
PILLARS = [(28, 38, 12, 12), (88, 38, 12, 12), (28, 88, 12, 12), (88, 88, 12, 12)]
CORNERS = [(10, 20), (118, 118), (118, 20), (10, 118)]
SPOTS = [(64, 69), (64, 24), (64, 114), (14, 69), (114, 69)]
RADIUS, SPEED, SHOT_SPEED = 3, 0.9, 2.5
HIT_REACH = RADIUS + 2  # Plus half a shot's width, and a pixel for the blend between two ticks.
RELOAD_TICKS, SHIELD_TICKS, CLOAK_TICKS, PICKUP_TICKS = 24, 60, 300, 240
MAX_SHOTS, MAX_PICKUPS = 3, 3
NOWHERE = -50.0  # Off the screen: where the others are told that a cloaked fighter is.

Axis = Annotated[i8, Range(-1, 1)]
Coordinate = Annotated[f32, Range(-64, 192)]
Player = Annotated[u8, Range(0, PLAYERS - 1)]


class Gift(IntEnum):
    HEALTH = 0
    CLOAK = 1


class Input(Message):
    dx: Axis = 0
    dy: Axis = 0
    fire: bool = False


class Shot(Message):
    x: Coordinate
    y: Coordinate
    id: u8
    dx: Axis
    dy: Axis


class Body(Message):
    """What a player steers, and so what is predicted."""

    x: Coordinate
    y: Coordinate
    dx: Axis
    dy: Axis
    reload: u8
    fired: u8
    shots: Annotated[list[Shot], Max(MAX_SHOTS)]


class Fighter(Message):
    id: Player
    health: u8
    score: u8
    deaths: u8
    shield: u8
    cloak: u16
    body: Body


class Pickup(Message):
    id: Annotated[u8, Range(0, len(SPOTS) - 1)]
    """Its place in ``SPOTS``."""
    gift: Annotated[Gift, u8]


class State(Message):
    seed: Annotated[bytes, Size(16)]
    next_pickup: u16
    pickups: Annotated[list[Pickup], Max(MAX_PICKUPS)]
    fighters: Annotated[list[Fighter], Max(PLAYERS)]


class Kill(Message):
    killer: Player
    victim: Player


class Found(Message):
    gift: Annotated[Gift, u8]


def start(seed: int) -> State:
    return State(seed.to_bytes(16, "little"), PICKUP_TICKS, [], [])


def roll(state: State, sides: int) -> int:
    """Roll a die, from 0. It hashes the seed, so that players cannot predict the next."""
    digest = hashlib.sha256(state.seed).digest()
    state.seed = digest[:16]
    return int.from_bytes(digest[16:]) % sides


def find(state: State, player: int) -> Fighter | None:
    return next((fighter for fighter in state.fighters if fighter.id == player), None)


def join(state: State, player: int) -> None:
    x, y = CORNERS[player]
    body = Body(x, y, 1 if x < 64 else -1, 0, 0, 0, [])
    state.fighters.append(Fighter(player, HEALTH, 0, 0, 0, 0, body))


def leave(state: State, player: int) -> None:
    state.fighters = [fighter for fighter in state.fighters if fighter.id != player]


def is_free(x: float, y: float, radius: float) -> bool:
    inside = LEFT + radius <= x <= RIGHT - radius and TOP + radius <= y <= BOTTOM - radius
    return inside and not any(
        left - radius < x < left + width + radius and top - radius < y < top + height + radius
        for left, top, width, height in PILLARS
    )


def move(state: State, player: int, intent: Input) -> None:
    if not (fighter := find(state, player)):
        return
    body = fighter.body
    if intent.dx or intent.dy:
        body.dx, body.dy = intent.dx, intent.dy
        stride = _axis_step(SPEED, intent.dx, intent.dy)
        if is_free(x := body.x + stride * intent.dx, body.y, RADIUS):
            body.x = x
        if is_free(body.x, y := body.y + stride * intent.dy, RADIUS):
            body.y = y
    for shot in body.shots:
        stride = _axis_step(SHOT_SPEED, shot.dx, shot.dy)
        shot.x, shot.y = shot.x + stride * shot.dx, shot.y + stride * shot.dy
    body.shots = [shot for shot in body.shots if is_free(shot.x, shot.y, 0)]
    body.reload = max(0, body.reload - 1)
    if intent.fire and not body.reload and len(body.shots) < MAX_SHOTS:
        body.reload, body.fired = RELOAD_TICKS, (body.fired + 1) % 256
        body.shots.append(Shot(body.x, body.y, body.fired, body.dx, body.dy))


def _axis_step(speed: float, dx: int, dy: int) -> float:
    """The step along each axis. It is in 64ths, which an f32 holds, so prediction is exact."""
    return round(64 * speed * (0.707 if dx and dy else 1)) / 64


def act(state: State, player: int, intent: Input, seen: State) -> list[Message | To]:
    if not (shooter := find(state, player)):
        return []
    events: list[Message | To] = []
    for shot in list(shooter.body.shots):
        for target in state.fighters:
            drawn = find(seen, target.id)
            if target is shooter or not drawn or drawn.deaths != target.deaths:
                continue
            # The shooter saw no position for a cloaked target, so its true one is tested.
            body = target.body if drawn.cloak else drawn.body
            if max(abs(shot.x - body.x), abs(shot.y - body.y)) <= HIT_REACH:
                shooter.body.shots.remove(shot)
                events += [] if drawn.shield else apply_hit(state, shooter, target)
                break
    return events


def apply_hit(state: State, shooter: Fighter, target: Fighter) -> list[Message | To]:
    target.health, target.cloak = target.health - 1, 0
    if target.health:
        return []
    shooter.score += 1
    target.health, target.shield, target.deaths = HEALTH, SHIELD_TICKS, (target.deaths + 1) % 256
    target.body.x, target.body.y = CORNERS[roll(state, len(CORNERS))]
    return [Kill(shooter.id, target.id)]


def step(state: State) -> list[Message | To]:
    events: list[Message | To] = []
    for fighter in state.fighters:
        fighter.shield, fighter.cloak = max(0, fighter.shield - 1), max(0, fighter.cloak - 1)
        for pickup in list(state.pickups):
            x, y = SPOTS[pickup.id]
            if max(abs(fighter.body.x - x), abs(fighter.body.y - y)) < 2 * RADIUS:
                state.pickups.remove(pickup)
                if pickup.gift is Gift.CLOAK:
                    fighter.cloak = CLOAK_TICKS
                else:
                    fighter.health = HEALTH + 1
                events.append(To(fighter.id, Found(pickup.gift)))
    state.next_pickup = (state.next_pickup or PICKUP_TICKS) - 1
    if not state.next_pickup and len(state.pickups) < MAX_PICKUPS:
        free = sorted(set(range(len(SPOTS))) - {pickup.id for pickup in state.pickups})
        state.pickups.append(Pickup(free[roll(state, len(free))], Gift(roll(state, len(Gift)))))
    return events


def visible(state: State, player: int) -> State:
    fighters = [copy.copy(fighter) for fighter in state.fighters]
    for fighter in fighters:
        if fighter.cloak and fighter.id != player:  # Only their shots give them away.
            fighter.cloak, fighter.body = 1, Body(NOWHERE, NOWHERE, 0, 0, 0, 0, fighter.body.shots)
    return State(bytes(16), 0, state.pickups, fighters)


def winner(state: State) -> int | None:
    return next((f.id for f in state.fighters if f.score >= WINNING_SCORE), None)


def bot(state: State, player: int) -> Input:
    """Head for the nearest pickup or enemy, and fire at an enemy who is in line."""
    if not (me := find(state, player)):
        return Input()
    body = me.body
    enemies = [(f.body.x, f.body.y) for f in state.fighters if f is not me and not f.cloak]
    goals = [(x - body.x, y - body.y) for x, y in enemies + [SPOTS[p.id] for p in state.pickups]]
    for x, y in goals[: len(enemies)]:
        if not body.reload and min(abs(x), abs(y), abs(abs(x) - abs(y))) < RADIUS:
            return Input(_sign(x, RADIUS), _sign(y, RADIUS), True)
    x, y = min(goals, key=lambda way: abs(way[0]) + abs(way[1]), default=(0, 0))
    dx, dy = _sign(x, 1), _sign(y, 1)
    if body.reload and abs(x) + abs(y) < 40:
        dx, dy = -dy, dx  # Circle while reloading.
    if not is_free(body.x + dx, body.y, RADIUS):
        return Input(0, _sign(69 - body.y, 0) or 1)  # Go round a pillar, towards the middle.
    if not is_free(body.x, body.y + dy, RADIUS):
        return Input(_sign(64 - body.x, 0) or 1, 0)
    return Input(dx, dy)


def _sign(number: float, dead_zone: float) -> int:
    return (number > dead_zone) - (number < -dead_zone)


RULES = Rules(
    name="arena",
    state=State,
    input=Input,
    start=start,
    move=move,
    act=act,
    step=step,
    avatar=lambda state, player: fighter.body if (fighter := find(state, player)) else None,
    visible=visible,
    events=[Kill, Found],
    winner=winner,
    players=PLAYERS,
    min_players=2,
    join=join,
    leave=leave,
    leap=16,
)
