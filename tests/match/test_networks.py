"""Delay, pacing, and everything that can interrupt a match."""

import itertools

import pytest

from support.match.rig import Command, bytes_per_second, in_step, input_delays, masher, waits

ROLLBACK = {"rollback": True}
SLOW_CONSOLE = {"console": True, "loop": 33}
both_kinds = pytest.mark.parametrize("kind", [{}, ROLLBACK], ids=["lockstep", "rollback"])


@pytest.mark.parametrize(("delay", "jitter", "most"), [(1, 0, 40), (50, 20, 100)])
def test_the_input_delay_fits_the_round_trip_and_few_updates_wait(world, delay, jitter, most):
    net = world(1, delay, jitter)
    players = net.pair()
    net.run(3)
    assert max(input_delays(net, players, 10)) <= most + 0.001
    assert max(waits(player, since=1) for player in players) < 0.01


def test_a_clock_that_is_fast_adds_no_input_delay(world):
    net = world(1, 50, 20)
    players = net.pair({}, {"speed": 1.005})
    net.run(5)
    assert max(input_delays(net, players, 10)) <= 100.001
    assert max(waits(player, since=1) for player in players) < 0.01


def test_the_input_delay_follows_the_round_trip_up_and_down(world):
    net = world()
    players = net.pair()
    for net.delay, least, most in ((120, 130, 160), (1, 10, 41)):
        net.run(4)
        assert all(least <= delay <= most for delay in input_delays(net, players, 2))
        assert max(waits(player, since=net.now / 1000 - 2) for player in players) < 0.01


def test_the_busiest_buttons_take_under_1000_bytes_a_second(world):
    net = world()
    a, _ = net.pair()
    a.buttons = masher(0, every=1)
    net.run(5)
    assert bytes_per_second(a) < 1000


@both_kinds
@pytest.mark.parametrize("speed", [1.01, 0.99])
def test_clocks_that_drift_are_kept_together(world, kind, speed):
    net = world(0, 20, 5)
    a, b = net.pair(kind, kind | {"speed": speed})
    net.run(15)
    assert abs(a.frames[-1][1] - b.frames[-1][1]) <= 4
    assert max(waits(a, since=1), waits(b, since=1)) < 0.01


@pytest.mark.parametrize("loop", [20, 33, 60])
def test_a_console_is_sent_no_more_than_its_loop_takes(world, loop):
    net = world(0, 20, 10)
    a, console = net.pair({}, {"console": True, "loop": loop})
    net.run(5)
    first, backlog = len(a.sent), 0
    for _ in range(100):
        net.run(0.05)
        backlog = max(backlog, len(console.inbox))
    assert len(a.sent) - first < 5000 / loop * 0.9 and backlog <= 2
    assert in_step(a, console) > 900


@both_kinds
@pytest.mark.parametrize("wraps_in", [0.05, 0.7, 1.3])
def test_the_clock_may_wrap_while_they_meet_play_or_wait(world, kind, wraps_in):
    net = world(0, 30, 10)
    players = net.machine(**kind, boot=-1000 * wraps_in), net.machine(**kind)
    for player in players:
        player.do(Command.Begin)
    net.link(*players)
    net.run(1)
    net.cut(*players, seen_by=[])
    net.run(0.4)
    net.link(*players)
    net.run(2)
    assert in_step(*players) > 150


def test_a_round_trip_of_seconds_only_slows_the_game(world):
    net = world(0, 1000, 200)
    a, b = net.pair()
    net.run(20)
    assert in_step(a, b) > 200


def press_during_a_wait(net, kind, before, during):
    """A's buttons in each of B's ticks, if A presses ``during`` while B is in the menu."""
    a, b = net.pair(kind, kind)
    a.buttons = itertools.repeat(before)
    net.run(0.5)
    b.in_menu = True
    net.run(1)
    a.buttons = during
    net.run(0.5)
    b.in_menu = False
    net.run(1)
    return [tick.buttons[a.me] for tick in b.ticks]


@both_kinds
def test_a_tap_of_one_update_survives_a_wait(world, kind):
    seen = press_during_a_wait(world(), kind, 0, itertools.chain([32], itertools.repeat(0)))
    taps = [list(buttons) for buttons in seen if any(buttons)]
    assert taps == [[32, 32, 0], [0, 0, 32]]


@both_kinds
@pytest.mark.parametrize("after", [0, 32], ids=["let go", "held"])
def test_a_tap_survives_a_wait_that_began_with_that_button_held(world, kind, after):
    seen = press_during_a_wait(world(), kind, 32, itertools.chain([0, 32], itertools.repeat(after)))
    held = [state for state, _ in itertools.groupby(buttons[0] for buttons in seen)]
    assert held == [32, 0, 32] + [0] * (not after)


@both_kinds
@pytest.mark.parametrize("pause", ["in_menu", "hidden"])
def test_a_paused_player_is_waited_for_quietly(world, kind, pause):
    net = world(0, 20, 5)
    a, b = net.pair(kind, kind)
    net.run(1)
    setattr(b, pause, True)
    net.run(1)
    assert (a.phase, a.status) == ("Waiting", "Waiting for other player")
    sent = len(a.sent)
    net.run(20)
    assert len(a.sent) - sent <= 11
    setattr(b, pause, False)
    net.run(2)
    assert a.phase == b.phase == "Playing" and in_step(a, b) > 250
    assert max(input_delays(net, (a, b), 1)) <= 100


@both_kinds
@pytest.mark.parametrize("seen_by", [0, 1, 2], ids=["unseen", "seen by one", "seen by both"])
def test_a_match_goes_on_after_a_cut(world, kind, seen_by):
    net = world(seen_by, 40, 20)
    players = net.pair(kind, kind | SLOW_CONSOLE)
    net.run(1)
    for seconds in (0.01, 0.1, 0.4, 6):
        before = in_step(*players)
        net.cut(*players, seen_by=players[:seen_by])
        net.run(seconds)
        net.link(*players)
        net.run(3)
        assert in_step(*players) > before + 50
    assert [player.phase for player in players] == ["Playing"] * 2


def test_a_frame_that_the_pipe_filled_with_other_bytes_is_sent_again(world):
    net = world()
    a, b = net.pair()
    count = itertools.count()
    net.damage = lambda data: data[:-2] + b"32" if next(count) % 40 == 39 else data
    net.run(5)
    assert in_step(a, b) > 300


@pytest.mark.parametrize("rest", [bytes(30), b"32BLMLTI\x01" * 4], ids=["zeros", "handshakes"])
def test_no_frame_that_is_cut_and_filled_is_taken(world, rest):
    net = world()
    a, b = net.pair()

    def cut_most(data):
        is_cut = data[3] >= 8 and net.dice.random() < 0.7
        return (data[: net.dice.randrange(4, len(data))] + rest)[: len(data)] if is_cut else data

    net.damage = cut_most
    net.run(40)
    assert in_step(a, b) > 1000 and "Desync" not in (a.phase, b.phase)


@both_kinds
@pytest.mark.parametrize("seen", [True, False])
@pytest.mark.parametrize("seed", [None, 5], ids=["", "with the same random numbers"])
def test_a_restarted_player_begins_a_new_match(world, kind, seen, seed):
    net = world(0, 30, 10)
    a, b = net.pair(kind, kind | {"seed": seed})
    net.run(1)
    net.cut(a, b, seen_by=None if seen else [])
    b.hidden = True
    again = net.player(**kind, seed=seed)
    net.link(a, again)
    net.run(1.5)
    assert 60 < in_step(a, again) <= 150 and a.me != again.me


def test_a_player_who_comes_back_after_another_came_begins_a_new_match(world):
    net = world()
    a, b = net.pair()
    net.run(1)
    for partner in (net.player(), b):
        net.cut(a, a.peer, seen_by=[])
        net.link(a, partner)
        net.run(3)
        assert 50 < in_step(a, partner) <= 300


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(20))
def test_whatever_happens_they_stay_in_step_and_play_on(world, seed):
    net = world(seed)
    dice = net.dice
    kinds = [dice.choice([{}, ROLLBACK]) | dice.choice([{}, SLOW_CONSOLE]) for _ in range(2)]
    players = net.pair(*kinds)
    for player in players:
        player.buttons = masher(dice.random(), every=3, mask=0xFFFF)
    for _ in range(60):
        one, length = dice.choice(players), dice.expovariate(3)
        net.delay, net.jitter = (delay := dice.choice([1, 20, 100, 300])), delay * dice.random()
        trouble = dice.choice(["in_menu", "hidden", "cut", "cut", "loss", "begin"])
        if trouble == "cut":
            net.cut(*players, seen_by=dice.sample(players, dice.randrange(3)))
        elif trouble == "loss":
            net.damage = lambda data: data if dice.random() < 0.7 else None
        elif trouble == "begin" and dice.random() < 0.3:
            one.do(Command.Begin)
        else:
            setattr(one, trouble, True)
        net.run(length)
        net.link(*players)
        one.in_menu = one.hidden = False
        net.damage = lambda data: data
        net.run(dice.expovariate(2))
        assert "Desync" not in [player.phase for player in players]
    net.delay, net.jitter = 10, 0
    net.run(6)
    before = in_step(*players)
    net.run(1)
    assert in_step(*players) > before + 90
