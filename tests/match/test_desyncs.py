import itertools

import pytest

from support.match.rig import Command, Fault, capture_of, in_step
from vgc_multiplayer.match.desync import DesyncWatch
from vgc_multiplayer.match.protocol import Digests, parse


def statuses(players):
    assert [player.phase for player in players] == ["Desync"] * 2
    return {player.status for player in players}


@pytest.mark.parametrize("rollback", [False, True])
@pytest.mark.parametrize("tick", [0, 15, 16, 47, 48, 301])
def test_both_screens_name_the_first_tick_and_value(world, rollback, tick):
    net = world(tick, 60, 20)
    a, b = net.pair({"rollback": rollback}, {"console": True, "loop": 33})
    a.fail(Fault.Nudge, tick)
    net.run(tick / 100 + 2.5)
    assert statuses((a, b)) == {f"Desync at {tick}: y"}
    assert max(len(a.ticks), len(b.ticks)) <= tick + 48
    sent = len(a.sent)
    net.run(3)
    assert len(a.sent) == sent and max(len(data) for _, data in a.sent) <= 512


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize(
    ("fault", "name"),
    [
        (Fault.ExtraCheck, "a name of much more"),
        (Fault.ManyNames, "a 13th name"),
        (Fault.ChangingNames, "level 20"),
    ],
)
def test_any_use_of_names_is_caught(world, side, fault, name):
    net = world()
    players = net.pair()
    players[side].fail(fault, 205)
    players[1 - side].fail(fault)
    net.run(3.2)
    assert statuses(players) == {f"Desync at 205: {name}"}


@pytest.mark.parametrize("lost", [2, 3])
def test_the_search_survives_losing_its_messages(world, lost):
    net = world()
    players = net.pair()
    players[0].fail(Fault.Nudge, 20)
    count = itertools.count()
    net.damage = lambda data: None if data[3] == lost and next(count) < 3 else data
    net.run(8)
    assert statuses(players) == {"Desync at 20: y"}


def test_the_words_stay_until_a_new_match_begins(world):
    net = world()
    a, b = net.pair()
    a.fail(Fault.Nudge, 20)
    net.run(1.5)
    a.do(Command.End)
    net.run(0.5)
    assert b.status == "Desync at 20: y"
    a.fail(0)
    a.do(Command.Begin)
    net.run(1.5)
    assert in_step(a, b) > 100


def told_of(*players):
    """What a tool between them would say."""
    watch, found = DesyncWatch(), []
    watch.on_desync = lambda desync: found.append(desync.describe())
    for record in capture_of(*players):
        watch.add(record.data)
    return found


def test_a_tool_knows_when_it_has_heard_only_one_goodbye(world):
    net = world(0, 1)
    a, b = net.pair({}, {})
    a.fail(Fault.EndInPlay, 96)
    net.run(2.5)
    watch, unchecked = DesyncWatch(), []
    for record in capture_of(a, b):
        watch.add(record.data)
        unchecked.append(watch.is_end_unchecked)
    assert [state for state, _ in itertools.groupby(unchecked)] == [False, True, False]


@pytest.mark.parametrize("rollback", [False, True])
@pytest.mark.parametrize(("delay", "last"), [(1, 1), (1, 96), (120, 96), (120, 111)])
@pytest.mark.parametrize("differs", [False, True])
def test_the_ticks_before_a_goodbye_are_compared(world, rollback, delay, last, differs):
    net = world(0, delay)
    a, b = net.pair({"rollback": rollback}, {"rollback": rollback})
    a.fail(Fault.EndInPlay, last)
    b.fail(Fault.Nudge, last - differs)
    net.run(2.5)
    assert b.status == (f"Desync before {last}" if differs else "The other player left")
    assert told_of(a, b) == differs * [
        f"a checked value differed just before tick {last}, as a player left"
    ]
    a.fail(0)
    b.fail(0)
    a.do(Command.Begin)
    net.run(1)
    assert a.phase == b.phase == "Playing"


@pytest.mark.parametrize("after", range(0, 700, 100))
def test_a_desync_is_told_whenever_a_player_leaves(world, after):
    net = world(0, 60, 20)
    a, b = net.pair()
    a.fail(Fault.Nudge, 20)
    while len(a.ticks) <= 20:
        net.run(0.01)
    net.run(after / 1000)
    a.do(Command.End)
    net.run(1)
    assert b.phase == "Desync" and len(told_of(a, b)) == 1


def test_a_tool_tells_of_each_matchs_desync_once(world):
    net = world()
    a, b = net.pair()
    for tick in (20, 0xFFFF, 30):
        a.fail(Fault.Nudge, tick)
        a.do(Command.Begin)
        net.run(1.2)
        net.cut(a, b)
        net.run(0.1)
        net.link(a, b)
        net.run(0.5)
    assert told_of(a, b) == [
        f"the value checked as 'y' first differed at tick {n}" for n in (20, 30)
    ]


def test_a_game_that_ends_at_a_desync_still_tells_the_other_side(world):
    net = world()
    a, b = net.pair()
    a.fail(Fault.Nudge, 20)
    while not any(isinstance(parse(data), Digests) for _, data in a.sent):
        net.run(0.001)
    a.in_menu = True  # So it hears the verdict before it has sent its own.
    net.run(1)
    assert a.phase == "Desync" and b.phase != "Desync"
    a.do(Command.End)
    net.run(0.5)
    assert b.status == "Desync at 20: y"
