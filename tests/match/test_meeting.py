"""Finding the other player, and sharing the SDK's pipe."""

import itertools

import pytest

from support.match.rig import Command, Event, Fault, in_step
from vgc_multiplayer.match.protocol import Flag, parse, seal


@pytest.mark.parametrize("seed", range(4))
def test_two_players_get_different_numbers_and_the_same_ticks(world, seed):
    net = world(seed, 30, 10)
    a, b = net.pair()
    assert (a.phase, a.status, a.me, b.me) == ("Looking", "Looking for a player", 0, 0)
    net.run(1)
    assert {a.me, b.me} == {0, 1}
    assert (a.phase, a.status) == (b.phase, b.status) == ("Playing", "")
    assert in_step(a, b) > 60
    assert [tick.time for tick in a.ticks[:3]] == [0, 10, 20]
    assert len({tick.random for tick in a.ticks}) == len(a.ticks)


def test_each_player_has_their_own_buttons_with_presses_and_releases(world):
    net = world()
    a, b = net.pair()
    net.run(0.3)
    a.buttons, b.buttons = itertools.repeat(0), itertools.repeat(0)
    net.run(0.3)
    first = len(b.ticks)
    a.buttons = itertools.chain([0x410] * 3, itertools.repeat(0))
    net.run(0.3)
    held = [list(tick.buttons[a.me]) for tick in b.ticks[first:] if any(tick.buttons[a.me])]
    assert held == [[0x410, 0x410, 0], [0x410, 0, 0], [0x410, 0, 0], [0, 0, 0x410]]
    assert not any(any(tick.buttons[b.me]) for tick in b.ticks[first:])


@pytest.mark.parametrize(
    ("theirs", "words"),
    [
        ({"game": "cubes"}, "They have another game"),
        ({"game": "balls, with a long name 2"}, "They have another game"),
        ({"version": 4000000000}, "Their version 4000000000, ours 1"),
    ],
)
def test_another_game_or_version_is_refused_until_the_right_one_comes(world, theirs, words):
    net = world()
    a, b = net.pair(
        {"game": "balls, with a long name"}, {"game": "balls, with a long name"} | theirs
    )
    net.run(1)
    assert (a.phase, b.phase, a.status, a.ticks, b.ticks) == ("Mismatch", "Mismatch", words, [], [])
    net.cut(a, b)
    net.link(a, right := net.player(game="balls, with a long name"))
    net.run(1)
    assert in_step(a, right) > 60


@pytest.mark.parametrize(("oldest", "phase"), [(1, "Playing"), (2, "Mismatch")])
def test_a_later_protocol_plays_if_it_still_speaks_ours(world, oldest, phase):
    def from_the_future(data):
        if data[3] != 0:
            return data
        data = data[:4] + bytes([7, oldest, data[6] | 0x80]) + data[7:-4] + b"more fields"
        return seal(data)

    net = world()
    net.damage = from_the_future
    a, b = net.pair()
    net.run(0.5)
    for unknown in (b"\xf7vg\x07news", b"\xf7vg\x70another service"):
        a.do(Command.Deliver, data=unknown)
    net.run(0.1)
    assert a.phase == b.phase == phase
    assert ("version" in a.status) == (phase == "Mismatch")


def test_players_whose_random_numbers_are_equal_still_meet(world):
    net = world()
    a = net.player(seed=7)
    net.run(0.003)
    net.link(a, b := net.player(seed=7))
    net.run(2)
    assert parse(a.sent[0][1]).nonce == parse(b.sent[0][1]).nonce
    assert {a.me, b.me} == {0, 1} and in_step(a, b) > 100


def test_a_game_does_not_play_its_own_echo(world):
    net = world()
    a = net.player()
    net.link(a, a)
    net.run(5)
    assert (a.phase, a.ticks) == ("Looking", [])
    assert len(a.sent) <= 5 * 25


def test_a_game_that_gets_no_answer_asks_ever_less_often(world):
    net = world()
    a = net.player()
    a.set_connected(True)
    net.run(20)
    assert 8 <= len(a.sent) <= 13
    assert all(parse(data).flags == Flag.WANTS_ANSWER for _, data in a.sent)


@pytest.mark.parametrize("rollback", [False, True])
def test_alone_each_update_is_a_tick_with_no_delay_and_no_link(world, rollback):
    net = world()
    a = net.machine(rollback=rollback)
    a.buttons = itertools.cycle([1, 0])
    a.do(Command.BeginAlone)
    net.run(2)
    assert (a.phase, a.status, a.me, a.sent, a.events) == ("Playing", "", 0, [], [])
    assert a.calls == [1] * 200
    assert [tick.buttons[0][0] for tick in a.ticks] == [1, 0] * 100
    assert not any(any(tick.buttons[1]) for tick in a.ticks)


@pytest.mark.parametrize("how", [Command.End, Command.Quit])
def test_a_player_who_leaves_says_goodbye_and_disables(world, how):
    net = world()
    a, b = net.pair()
    net.run(1)
    me = b.me
    a.do(how)
    net.run(0.2)
    assert (a.phase, a.status, len(a.seen(Event.Disabled))) == ("Off", "", 1)
    assert (b.phase, b.status, b.me) == ("Left", "The other player left", me)
    a.do(Command.Begin)
    net.run(1)
    assert a.phase == b.phase == "Playing" and 60 < in_step(a, b) <= 100


@pytest.mark.parametrize("updates", [True, False])
def test_a_desktop_build_keeps_its_socket_until_the_goodbye_has_been_read(world, updates):
    net = world()
    a, _ = net.pair()
    net.run(1)
    a.do(Command.End)
    a.in_menu = not updates
    net.run(0.09)
    assert not a.seen(Event.Disabled)
    net.run(1)
    assert len(a.seen(Event.Disabled)) == 1


def test_quitting_disables_at_once(world):
    net = world()
    a, _ = net.pair()
    net.run(1)
    a.do(Command.Quit)
    assert len(a.seen(Event.Disabled)) == 1


@pytest.mark.parametrize("rollback", [False, True])
def test_the_tick_in_which_one_side_ends_the_match_runs_on_both(world, rollback):
    net = world(1, 50, 20)
    a, b = net.pair({"rollback": rollback}, {"rollback": rollback})
    a.fail(Fault.EndInPlay, 80)
    net.run(2)
    assert (a.phase, b.phase, a.ticks[-1].number, in_step(a, b)) == ("Off", "Left", 80, 81)


def test_a_desktop_build_is_never_enabled_twice_or_disabled_while_it_listens(world):
    net = world()
    a = net.player()
    for command in (Command.Begin, Command.End, Command.Begin, Command.End):
        a.do(command)
        net.run(0.1)
    assert [kind for kind, _ in a.events] == [Event.Enabled]
    a.set_connected(True)  # Someone dials it after all.
    net.run(0.1)
    assert ([kind for kind, _ in a.events], a.sent) == ([Event.Enabled, Event.Disabled], [])


def test_a_game_that_inherits_a_connection_begins_a_new_match_on_it(world):
    net = world()
    a, b = net.pair()
    net.run(1)
    a.hidden = True
    heir = net.machine()
    net.link(heir, b)
    heir.do(Command.Begin)
    net.run(1)
    assert not heir.seen(Event.Enabled) and in_step(heir, b) > 60


def test_the_games_own_messages_reach_it_and_ours_do_not(world):
    net = world()
    a, b = net.machine(), net.machine()
    a.do(Command.TakeMessages)
    b.do(Command.HookMessages)
    net.link(a, b)
    own = [b"", b"\xf7", b"\xf7vg", b"hello"]
    for player in (a, b):
        player.do(Command.Begin)
        for data in own:
            player.do(Command.Deliver, data=data)
    net.run(0.5)
    assert a.seen(Event.OwnMessage) == b.seen(Event.HookedMessage) == own
    b.do(Command.End)
    b.do(Command.Deliver, data=b"after")
    assert b.seen(Event.HookedMessage)[-1] == b"after"


@pytest.mark.parametrize("before", [True, False])
def test_the_games_own_hooks_are_kept_whenever_it_sets_them(world, before):
    net = world()
    a, b = net.machine(), net.player()
    hooks = [Command.HookQuit, Command.HookMessages]
    for command in [*hooks, Command.Begin] if before else [Command.Begin, *hooks]:
        a.do(command)
    net.link(a, b)
    net.run(0.5)
    a.do(Command.Deliver, data=b"mine")
    a.do(Command.Quit)
    net.run(0.2)
    assert (a.seen(Event.HookedMessage), len(a.seen(Event.HookedQuit))) == ([b"mine"], 1)
    assert b.phase == "Left"
