import itertools

import pytest

from support.match.rig import Command, Fault, in_step, masher, waits

ROLLBACK = {"rollback": True}


def test_confirmed_ticks_equal_locksteps_and_come_once_each(world):
    net = world(0, 75, 20)
    a, b = net.pair(ROLLBACK, {})
    net.run(5)
    assert in_step(a, b) > 450


def test_a_button_shows_in_the_update_that_saw_it(world):
    net = world(0, 75, 20)
    a, _ = net.pair(ROLLBACK, ROLLBACK)
    a.buttons = itertools.repeat(0)
    net.run(2)
    for held in [16, 0] * 10:
        a.buttons = itertools.repeat(held)
        net.run(0.01)
        assert a.latest.buttons[a.me][0] == held and a.latest.number + 1 == a.frames[-1][1]
        net.run(0.13)
    assert waits(a, since=1) == 0


def test_what_is_shown_is_the_truth_once_the_guess_is_right(world):
    net = world(0, 75, 20)
    a, b = net.pair(ROLLBACK, ROLLBACK)
    for _ in range(5):
        b.buttons = itertools.chain(itertools.islice(masher(net.now, 2), 50), itertools.repeat(2))
        net.run(0.9)
        shown = a.latest
        assert shown.number >= len(a.ticks)
        net.run(0.3)
        assert shown == a.ticks[shown.number]


def test_work_is_limited_and_a_right_guess_is_not_run_again(world):
    net = world(0, 75, 20)
    a, b = net.pair(ROLLBACK, ROLLBACK)
    b.buttons = masher(0, every=1)
    net.run(2)
    b.in_menu = True
    net.run(1)
    assert a.frames[-1][1] == len(a.ticks) + 20 and a.calls[-1] == 0
    b.in_menu, b.buttons = False, itertools.repeat(0)
    net.run(5)
    assert max(a.calls) <= 22 and sum(a.calls[-200:]) < 2 * 200 + 20


@pytest.mark.parametrize(
    ("fault", "phase", "status"),
    [(0, "Playing", ""), (Fault.OutsideState, "Desync", "Desync at 70: food")],
)
def test_the_self_test_finds_state_outside_the_struct(world, fault, phase, status):
    net = world()
    a = net.machine(**ROLLBACK)
    a.fail(fault, 70)
    a.do(Command.BeginSelfTest)
    net.run(2)
    assert (a.phase, a.status, len(a.ticks)) == (phase, status, 71 if fault else 200)
