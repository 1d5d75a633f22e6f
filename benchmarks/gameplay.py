"""How games play at a 150 ms round trip with 30 ms of jitter, on the seeded virtual clock."""

import dataclasses
import itertools
import random
import statistics
from pathlib import Path

from companion.play.gamefile import load_game
from vgc_multiplayer.games import SAMPLES, pong, pongbreak
from vgc_multiplayer.games.arena import rules as arena
from vgc_multiplayer.messages import Message, f32, u16, u32
from vgc_multiplayer.netcode import Phase, Rules
from vgc_multiplayer.netcode.testing import SimulatedMatch

from .harness import table

LAG = {"round_trip": 0.15, "jitter": 0.03}
CARDS = str(Path(__file__).parent.parent / "docs" / "examples" / "cards.py")


def guests_share(rules, bot, points):
    """The share of the points that the guest takes, over as many matches as that needs."""
    totals = [0, 0]
    for seed in itertools.count():
        match = SimulatedMatch(rules, bot, seed=2 * seed, **LAG)
        match.host.view = match.guest.view = lambda now, intent: None  # Bots do not look at it.
        while match.host.winner is None and sum(totals) + sum(scores_in(match)) < points:
            match.run(0.25)
        totals = [sum(pair) for pair in zip(totals, scores_in(match), strict=True)]
        if sum(totals) >= points:
            return totals[1] / sum(totals)
    return None


def scores_in(match):
    return match.host.state.scores if match.host.state else [0, 0]


def shots_that_count(rules, seconds):
    """Of the guest's shots that touch a dodging target on its screen: how many count, of how many.

    Nobody dies or takes a pickup, and the guest aims by what it draws.
    """
    touched, counted, dice, way = set(), set(), random.Random(1), [arena.Input()]
    laps = [0, 0]  # Shots are numbered modulo 256, so count the laps.

    def serial(side, shot):
        laps[side] += (shot.id - laps[side] + 128) % 256 - 128
        return laps[side]

    def act(state, player, intent, seen):
        before = list(arena.find(state, player).body.shots)
        events = arena.act(state, player, intent, seen)
        counted.update(
            serial(0, s) for s in before if s not in arena.find(state, player).body.shots
        )
        for fighter in state.fighters:
            fighter.health = arena.HEALTH
        return events

    def control(state, player):
        if player == 0:
            if dice.random() < 0.02:
                way[0] = arena.Input(dice.randint(-1, 1), dice.randint(-1, 1))
            return way[0]
        view = match.guest.view(match.now, arena.Input())
        if len(view.fighters) < 2:
            return arena.Input()
        target = arena.find(view, 0).body
        for shot in arena.find(view, 1).body.shots:
            if max(abs(shot.x - target.x), abs(shot.y - target.y)) < arena.RADIUS + 1:
                touched.add(serial(1, shot))
        return arena.bot(view, player)

    match = SimulatedMatch(dataclasses.replace(rules, act=act, step=lambda _: None), control, **LAG)
    match.host.ready()
    match.guest.ready()
    match.run(3.5 + seconds)
    on_screen = set(touched)
    match.run(1)
    return len(on_screen & counted), len(on_screen)


class Thing(Message):
    id: u16
    kind: u16
    x: f32
    y: f32
    dx: f32
    dy: f32


class Swarm(Message):
    made: u32
    things: list[Thing]


def snapshot_size(seconds):
    """Bytes in a snapshot with its headers, and in the whole state: 70 things, six new a second."""
    dice = random.Random(1)

    def step(state):
        if dice.random() < 0.1 and state.things:
            del state.things[dice.randrange(len(state.things))]
        while len(state.things) < 70:
            state.made += 1
            place, speed = [dice.uniform(0, 128) for _ in "xy"], [dice.uniform(-1, 1) for _ in "xy"]
            state.things.append(Thing(state.made, dice.randrange(4), *place, *speed))
        for thing in state.things:
            thing.x, thing.y = (thing.x + thing.dx) % 128, (thing.y + thing.dy) % 128

    nothing = dict.fromkeys(("move", "join"), lambda *_: None)
    types = {"state": Swarm, "input": arena.Input}
    rules = Rules(name="swarm", start=lambda seed: Swarm(0, []), step=step, **types, **nothing)
    match, sizes = SimulatedMatch(rules, lambda *_: arena.Input(), **LAG), []
    match.run(1)
    for _ in range(round(4 * seconds)):
        match.run(0.25)
        sizes += match.guest.role.connection._update_sizes
    return 10 + statistics.mean(sizes), len(match.host.state.encode())


def idle_cards():
    game = load_game(CARDS, SAMPLES)
    match, rates = SimulatedMatch(game.rules, game.bot, **LAG), []
    match.run(6)
    assert match.guest.phase is Phase.PLAYING
    for _ in range(20):
        match.run(1)
        rates.append((match.guest.figures.bytes_in, match.guest.figures.bytes_out))
    return tuple(map(statistics.mean, zip(*rates, strict=True)))


def rejoins(count):
    """The seconds from each link's return to the first snapshot after it."""
    match, times = SimulatedMatch(pong.RULES, pong.bot, **LAG), []
    for _ in range(count):
        match.run(0.6)
        match.cut(1, 2)
        match.run(2)
        back, snapshots = match.now, match.guest.figures.snapshots
        while match.guest.figures.snapshots == snapshots:
            match.run(0.002)
        times.append(match.now - back)
    return times


def recovery(who, pause):
    """The seconds from a pause's end until the guest's view is within 50 ms of its usual age."""

    def step(state):
        state.things[0].x += 1 / 60

    def age():
        return match.host.state.things[0].x - match.guest.view(match.now, arena.Input()).things[0].x

    nothing = dict.fromkeys(("move", "join"), lambda *_: None)
    types, clock = {"state": Swarm, "input": arena.Input}, Thing(0, 0, 0, 0, 0, 0)
    rules = Rules(name="clock", start=lambda seed: Swarm(0, [clock]), step=step, **types, **nothing)
    match, late = SimulatedMatch(rules, lambda *_: arena.Input(), **LAG), 0.0
    match.run(4)
    usual = age()
    match.pause(who, pause)
    match.run(pause)
    for frame in range(1, 181):
        match.run(1 / 60)
        late = frame / 60 if age() > usual + 0.05 else late
    return late


def run(settings):
    points, seconds, replace = (
        settings.count(200),
        max(3, 150 * settings.scale),
        dataclasses.replace,
    )
    rows = []
    for game in (pong, pongbreak):
        both = game.RULES, replace(game.RULES, predict_world=False)
        shares = [f"{guests_share(rules, game.bot, points):.0%}" for rules in both]
        what = f"{game.RULES.name}: the guest's share of {points} points"
        rows.append([what, shares[0], f"{shares[1]} with no `predict_world`"])
    hits = [shots_that_count(replace(arena.RULES, rewind=r), seconds) for r in (0.4, 0)]
    shown = [f"{counted} of {shots} ({counted / max(shots, 1):.1%})" for counted, shots in hits]
    rows.append(["arena: hits on the screen that count", shown[0], f"{shown[1]} with no `rewind`"])
    delta, whole = snapshot_size(seconds / 10)
    what = "a snapshot of 70 moving objects"
    rows.append([what, f"{delta:.0f} bytes ({delta / whole:.0%})", f"{whole:,} in the state"])
    rows.append(
        ["an idle card game", "{:.0f} down, {:.0f} up, bytes a second".format(*idle_cards()), ""]
    )
    times = [time / LAG["round_trip"] for time in rejoins(settings.count(50))]
    measured = f"{statistics.median(times):.1f} round trips median, {max(times):.1f} at most"
    rows.append(["a rejoin", measured, ""])
    worst = max(recovery(who, pause) for who in (0, 1) for pause in (0.2, 1, 3))
    rows.append(["the view is current after a pause", f"{worst:.2f} s at most", ""])
    table("Games at 150 ms with 30 ms of jitter", ["", "measured", "beside"], rows)
