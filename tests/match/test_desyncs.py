import itertools

import pytest

from support.match.rig import Command, Fault, in_step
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
