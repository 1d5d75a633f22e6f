import dataclasses
import statistics

import pytest

from companion.play.gamefile import load_game
from support import ROOT
from vgc_multiplayer.games import SAMPLES
from vgc_multiplayer.games.arena import rules as arena
from vgc_multiplayer.games.maze import layout
from vgc_multiplayer.games.maze import rules as maze
from vgc_multiplayer.games.pong import rules as pong
from vgc_multiplayer.netcode import Phase, Session
from vgc_multiplayer.netcode.states import blend
from vgc_multiplayer.netcode.testing import SimulatedMatch, check_determinism

COINS = str(ROOT / "docs" / "examples" / "coins.py")


@pytest.mark.parametrize("name", [*SAMPLES, COINS])
def test_the_rules_are_deterministic_well_past_the_first_score(name):
    def step(state):
        game.rules.step(state)
        players = getattr(state, "runners", None) or getattr(state, "fighters", [])
        scores.add(sum(getattr(state, "scores", None) or [each.score for each in players]))

    game, scores = load_game(name, SAMPLES), set()
    rules = dataclasses.replace(game.rules, step=step, players=min(game.rules.players, 12))
    check_determinism(
        rules, game.bot, ticks={"maze": 130, "arena": 300, "pong": 2000}.get(name, 800)
    )
    assert max(scores) > 0


@pytest.mark.parametrize("name", ["pong", "pongbreak", COINS])
@pytest.mark.parametrize("seed", range(3))
def test_bots_finish_a_match_in_messages_that_fit_a_console(name, seed):
    game = load_game(name, SAMPLES)
    state = game.rules.start(seed * 1_234_567_891)
    for _ in range(60 * 300):
        for player in (0, 1):
            game.rules.move(state, player, game.bot(state, player))
        game.rules.step(state)
        if game.rules.winner(state) is not None:
            break
    assert game.rules.winner(state) is not None
    assert len(state.encode()) < 100


@pytest.mark.parametrize("speed", [1.1, 2.0, pong.TOP_SPEED])
def test_a_ball_never_passes_through_a_paddle_and_its_edge_sends_it_steeply(speed):
    for start in range(100, 110):
        ball = pong.Ball(start, pong.MIDDLE + 9, speed, 0)
        assert any(pong.move_ball(ball, [pong.Paddle(), pong.Paddle()]) == 1 for _ in range(30))
        assert ball.dx < 0 < ball.dy


@pytest.mark.parametrize("seed", range(5))
def test_every_room_of_a_maze_can_be_reached_and_none_is_open_to_the_outside(seed):
    plan, reached, frontier = layout.floor_plan(seed), {(1, 1)}, [(1, 1)]
    for x, y in frontier:
        for spot in [(x + dx, y + dy) for dx, dy in layout.STEPS]:
            if spot not in reached and layout.is_floor(plan, *spot):
                reached.add(spot)
                frontier.append(spot)
    assert len(reached) == sum(plan) > 2 * 15 * 15
    assert all(0 < x < 30 and 0 < y < 30 for x, y in reached)
    assert plan != layout.floor_plan(seed + 1)


def test_a_full_maze_keeps_to_its_corridors_scores_and_fits_a_datagram():
    state = maze.RULES.start(7)
    for player in range(32):
        maze.join(state, player)
    for _ in range(400):
        for player in range(32):
            maze.move(state, player, maze.bot(state, player))
        maze.step(state)
        for body in (runner.body for runner in state.runners):
            spot = layout.tile_of(body.x), layout.tile_of(body.y)
            assert layout.is_floor(layout.floor_plan(7), *spot) and not (body.x % 8 and body.y % 8)
    assert sum(runner.score for runner in state.runners) > 20
    assert len(state.encode()) < 1200 - 19


def test_runners_are_blended_by_id_and_a_respawn_is_not_blended():
    def state(*runners):
        return maze.State(
            0, 0, [maze.Runner(n, maze.Body(x, y, 0), maze.Body(0, 0, 0)) for n, x, y in runners]
        )

    old, new = state((1, 8, 8), (2, 16, 8), (3, 24, 8)), state((2, 18, 8), (3, 200, 10))
    bodies = [runner.body for runner in blend(old, new, 0.5, maze.RULES.leap).runners]
    assert [(body.x, body.y) for body in bodies] == [(8, 8), (17, 8), (24, 8)]


def test_maze_movement_is_predicted_exactly_under_lag():
    def wander(state, player):
        return maze.Input(maze.bot(state, player).heading)

    match = SimulatedMatch(maze.RULES, wander, round_trip=0.15, jitter=0.03)
    match.run(10)
    assert match.guest.figures.corrections == 0 and len(match.guest.state.runners) == 2


def test_against_the_computer_a_rematch_needs_only_the_player():
    game = load_game(COINS, SAMPLES)
    session, tick = Session.alone(game.rules, 0.0, [game.bot]), 0
    while session.phase is not Phase.OVER:
        session.update((tick := tick + 1) / 60, lambda state, player: game.control(frozenset()))
    assert (session.winner, session.names[1]) == (1, "computer")
    session.ask_rematch()
    session.update((tick + 2) / 60, game.bot)
    assert session.phase is Phase.COUNTDOWN


def test_four_bots_finish_an_arena_match_and_all_hear_of_every_kill():
    match = SimulatedMatch(arena.RULES, arena.bot, players=4, round_trip=0.15, frame_rate=20)
    sessions = [match.host, *match.guests]
    match.run(0.5)
    for session in sessions:
        session.ready()
    while match.guest.winner is None:
        match.run(1)
        assert match.now < 90
    match.run(0.5)
    kills = [[e for e in s.take_events() if isinstance(e, arena.Kill)] for s in sessions]
    assert all(feed == kills[0] for feed in kills)
    assert len(kills[0]) == sum(fighter.score for fighter in match.host.state.fighters)


def test_your_own_shot_shows_on_the_next_frame():
    match = SimulatedMatch(arena.RULES, lambda *_: arena.Input(), round_trip=0.3)
    match.host.ready()
    match.guest.ready()
    match.run(4.5)
    for fire in (False, True):
        view = match.guest.view(match.now, arena.Input(fire=fire))
        assert len(arena.find(view, 1).body.shots) == fire


def test_the_arena_hides_its_seed_and_whoever_is_cloaked():
    states = [arena.start(seed) for seed in (2**100, 2**101)]
    for number, state in enumerate(states):
        for player in (0, 1):
            arena.join(state, player)
        state.fighters[1].cloak, state.fighters[1].body.x = 20 + number, 50 + number
    assert len({arena.visible(state, 0).encode() for state in states}) == 1
    assert arena.visible(states[0], 1).fighters == states[0].fighters


def test_the_card_game_shows_nothing_of_the_deck_or_the_other_hand():
    rules = load_game(COINS.replace("coins", "cards"), SAMPLES).rules
    states = [rules.start(seed) for seed in (1, 2)]
    states[1].seats[0] = states[0].seats[0]
    for state in states:
        rules.command(state, 1, rules.commands[0](0))
    assert states[0] != states[1]
    assert len({rules.visible(state, 0).encode() for state in states}) == 1


def test_a_pong_guest_steers_by_the_ball_that_its_input_will_meet():
    def control(state, player):
        if player and state is match.guest.role.replica.predictor.state:
            predicted[match.guest.role.replica.input_number + 1] = state.ball.x
        return pong.bot(state, player)

    def move(state, player, intent):
        pong.move(state, player, intent)
        if player and state is (room := match.host.role.room).state:
            inputs = room.seats[1].inputs
            errors.append(abs(predicted[inputs.newest - len(inputs)] - state.ball.x))

    predicted, errors = {}, []
    rules = dataclasses.replace(pong.RULES, move=move)
    match = SimulatedMatch(rules, control, round_trip=0.15, jitter=0.03)
    match.run(9)
    # In a round trip, the ball goes 10 pixels or more.
    assert len(errors) > 300 and statistics.median(errors) < 2.5
