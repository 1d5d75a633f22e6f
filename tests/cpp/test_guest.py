"""The compiled guest against the real authority, on a virtual clock."""

import random
from itertools import pairwise

import pytest

from tests.cpp import bazaar
from tests.cpp.bazaar import Buy, End, Flood, Storm
from tests.cpp.rig import Rig
from vgc_multiplayer.games import pong
from vgc_multiplayer.games.pong.rules import Input
from vgc_multiplayer.netcode import Phase
from vgc_multiplayer.netcode.managed import ManagedSession
from vgc_multiplayer.netcode.protocol import Kind, hello
from vgc_multiplayer.netcode.protocol.goodbye import make_goodbye, read_goodbye
from vgc_multiplayer.reasons import Code, Reason

pytestmark = pytest.mark.slow


def is_playing(seen):
    return seen.phase == Phase.PLAYING and not seen.status


@pytest.fixture
def pong_match(driver):
    def pong_match(**options):
        rig = Rig(driver("pong"), pong.RULES, **options)
        rig.add_rival(control=pong.bot)
        rig.until(is_playing)
        return rig

    return pong_match


@pytest.fixture
def market(driver):
    rig = Rig(driver("bazaar"), bazaar.RULES, delay=30)
    rig.add_rival().ready()
    rig.until(lambda seen: seen.status == "Press A when ready")
    rig.ask("confirm")
    rig.until(is_playing)
    return rig


def test_its_predicted_paddle_is_the_python_guests_on_the_same_inputs(driver):
    rig, dice = Rig(driver("pong"), pong.RULES, delay=60), random.Random(1)
    rig.add_rival(control=pong.bot)
    twin = ManagedSession(pong.RULES, 0.01)  # It hears what the console hears, and is never heard.
    pipe = twin.connect(lambda data: None, lambda reason: None, 0.01, prefer_host=False)
    heights, leads = set(), set()
    for _ in range(800):
        if dice.random() < 0.06:
            rig.input = Input(dice.randint(-1, 1))
        rig.received.clear()
        rig.step()
        for data in rig.received:
            twin.receive_from(pipe, data, rig.now)
        twin.update(rig.now, lambda state, player: rig.input)
        if (seen := rig.report()).predicted:
            assert seen.predicted.paddles[1] == twin.predicted
            heights.add(seen.predicted.paddles[1].y)
            leads.add(abs(seen.predicted.paddles[1].y - seen.state.paddles[1].y))
    assert len(heights) > 30 and max(leads) >= 9
    assert seen.refused == twin.figures.refused == 0


@pytest.mark.parametrize("start", [0, 2**32 - 4000, 2**32 // 60 - 4000])
def test_it_ticks_at_the_games_rate_and_draws_smoothly_as_clocks_wrap(pong_match, start):
    rig = pong_match(delay=40, start=start)
    rig.run(0.2)
    rig.input, first, views = Input(-1), rig.end.seat.inputs.applied, []
    for _ in range(40):
        rig.step()
        views.append(rig.report().view)
    assert all(
        b.paddles[1].y - a.paddles[1].y == pytest.approx(-0.9, abs=1e-3) for a, b in pairwise(views)
    )
    assert all(0.3 < abs(b.ball.x - a.ball.x) < 0.8 for a, b in pairwise(views))
    rig.run(1.6)
    assert rig.end.seat.inputs.applied - first == pytest.approx(120, abs=1)


def test_a_correction_is_eased_in(market):
    bazaar.find(market.room.state, 1).Spot.x += 10
    shown = []
    for _ in range(90):
        market.step()
        shown.append(bazaar.find(market.report().view, 1).Spot.x)
    assert shown[0] == 10 and shown[-1] == pytest.approx(20, abs=0.05)
    assert max(b - a for a, b in pairwise(shown)) < 3


def test_a_stall_leaves_no_lasting_lag(pong_match):
    rig = pong_match(delay=20)

    def ticks_behind():
        rig.room.state.ball.x, rig.room.state.ball.dx = 64, 0.25
        rig.room.state.ball.dy = rig.room.state.pause = 0
        rig.run(1.5)
        return (rig.room.state.ball.x - rig.report().view.ball.x) / 0.25

    before = ticks_behind()
    rig.loop = 10**9
    rig.run(1)
    rig.loop = 10
    assert before < 6 and ticks_behind() == pytest.approx(before, abs=1.5)


def test_a_match_goes_from_waiting_to_a_rematch_in_words(driver):
    rig = Rig(driver("bazaar"), bazaar.RULES)
    rig.plugged = False
    rig.until(lambda seen: seen.status == "Waiting for a computer" and not seen.view)
    rival, rig.plugged = rig.add_rival("Zoë"), True
    rig.until(lambda seen: seen.status == "Press A when ready")
    rig.ask("confirm")
    seen = rig.until(lambda seen: seen.ready == [0, 1])
    assert (seen.status, seen.names) == ("Waiting for players", [b"Zo?", b"ada"])
    rival.ready()
    rig.until(lambda seen: seen.status == "Starting in 3")
    rig.until(is_playing)
    assert rig.command(End())
    assert rig.until(lambda seen: seen.winner == 1).status == "You win Press A for a rematch"
    rig.ask("confirm")
    rig.until(lambda seen: seen.status == "You win Waiting for a rematch")
    rival.ask_rematch()
    assert rig.until(lambda seen: seen.phase == Phase.COUNTDOWN).view.total == 0


def test_commands_and_events_come_once_and_in_order_across_cuts(market):
    dice, bought = random.Random(2), []
    for turn in range(12):
        for _ in range(8):
            assert market.command(Buy(len(bought)))
            bought.append(len(bought))
            market.run(dice.choice([0, 0.01, 0.05]))
        market.cut(noticed=turn % 3 > 0)  # Unnoticed, the next hello is all that it has to go on.
        market.run(dice.choice([0, 0.3]))
        market.plugged = True
        market.run(0.5)
    seen = market.until(lambda seen: seen.state.total == sum(bought))
    market.run(0.3)
    assert market.sold == bought
    assert (seen.player, seen.lost_commands, seen.refused) == (1, 0, 0)


def test_a_command_given_while_away_does_not_reach_the_next_match(market):
    room = market.room
    market.cut()
    market.command(Buy(1))
    room.remove(seat := room.seats[1])  # As when a server moves a player to another room.
    room.add(seat, resumed=True)
    market.until(lambda seen: not seen.seated)
    market.plugged = True
    market.until(is_playing)
    market.command(Buy(2))
    market.until(lambda seen: market.sold)
    assert market.sold == [2]


def test_an_event_waits_for_the_view_and_a_flood_loses_none(market):
    market.command(Buy(5))
    while not market.sold:
        market.step()
        assert market.report().view.total == 5 * len(market.sold)
    market.command(Flood(200))
    market.until(lambda seen: len(market.sold) >= 201)
    assert market.sold == [5, *range(200)]


def test_a_command_is_refused_if_it_is_not_valid_or_there_is_no_room(market):
    assert market.ask("command", 0, (10_000).to_bytes(2, "little"))["queued"] == [0]
    assert [market.command(Buy(1)) for _ in range(33)] == [True] * 32 + [False]
    market.until(lambda seen: seen.state.total == 32)


def test_an_input_that_is_not_valid_is_named_and_never_sent(market):
    applied = market.end.seat.inputs.applied
    market.input.encode = lambda: bytes([5, 0, 1])
    market.run(0.5)
    seen = market.report()
    assert seen.status == "The input is not valid" and bazaar.find(seen.state, 1).Spot.x == 10
    assert market.end.seat.inputs.applied > applied + 10


def test_a_seat_that_was_not_kept_is_given_up_with_its_commands(market):
    market.cut()
    market.command(Buy(1))
    assert market.until(lambda seen: seen.status == "Rejoining").view
    market.run(3.5)
    market.plugged = True
    assert market.until(lambda seen: seen.state and seen.seated).lost_commands == 1
    market.command(Buy(2))
    market.until(lambda seen: market.sold == [2])
    market.cut()
    market.until(lambda seen: seen.status == "Waiting for a computer" and not seen.view)


def test_it_follows_a_change_of_room(pong_match):
    rig = pong_match()
    first_room, stranger = rig.room, rig.add_rival("eve")
    rig.rivals[0].leave()
    seen = rig.until(lambda seen: seen.names == [b"eve", b"ada"] and is_playing(seen))
    assert rig.room is stranger.end.seat.room is not first_room and seen.refused == 0
    rig.input = Input(1)
    rig.until(lambda seen: rig.room.state.paddles[1].y == seen.view.paddles[1].y == 118)


def test_it_says_who_is_away_and_who_has_left(pong_match):
    rig = pong_match()
    rig.rivals.pop().end.close(rig.now, keep_seat=True)
    assert rig.until(lambda seen: seen.status == "Paused: a player is away").away == [1, 0]
    rig.lobby.expire(float("inf"))
    rig.until(lambda seen: seen.status == "A player left Waiting for players")


@pytest.mark.parametrize("loop", [10, 30])
def test_a_large_state_comes_in_small_pieces_and_no_faster_than_it_drains(market, loop):
    market.loop = loop
    market.command(Storm(200))
    backlogs, snapshots = [], market.report().snapshots
    for _ in range(800):
        market.step()
        backlogs.append(market.backlog)
    assert max(map(len, market.received)) == 512 and max(backlogs) <= 512 + 10 + 512
    assert market.report().snapshots - snapshots > 150 / loop
    seen = market.until(lambda seen: seen.state == bazaar.State.decode(market.room.state.encode()))
    assert len(seen.state.noise) >= 280 and seen.refused == 0


@pytest.mark.parametrize(("cable", "most"), [(True, 200), (False, 700)])
def test_a_slow_loop_gets_fewer_snapshots_and_no_growing_lag(pong_match, cable, most):
    rig = pong_match(loop=80, cable=cable)
    rig.run(8)
    for _ in range(8):
        rig.run(1)
        seen = rig.report()
        assert seen.phase == Phase.PLAYING and seen.unconfirmed * 1000 / 60 < most
    assert seen.snapshots < 30 * rig.now * 0.9


def test_after_an_update_that_it_cannot_use_it_asks_for_a_whole_one(pong_match):
    rig = pong_match()
    while not rig.backlog:
        rig.loop = 10**9
        rig.step()
    rig.to_guest.clear()
    rig.loop = 10
    snapshots = rig.until(lambda seen: seen.refused).snapshots
    assert rig.until(lambda seen: seen.snapshots > snapshots + 10).refused <= 2


def test_it_hangs_up_on_silence_and_keeps_its_seat(pong_match):
    rig = pong_match()
    rig.cut(noticed=False)
    seen = rig.until(lambda seen: not rig.enabled)
    assert seen.status == "The computer does not answer Rejoining" and 8 < rig.now < 9
    rig.plugged = True
    assert rig.until(is_playing).player == 1


def test_after_a_kick_it_stays_away_until_it_is_told_to_try_again_and_the_kick_has_expired(
    pong_match,
):
    rig = pong_match()
    rig.lobby.kick(rig.end.seat, "you are far too good at this game", rig.now)
    rig.run(3)
    seen = rig.report()
    assert seen.lines == ["kicked: you are far", "too good at this game", "Press A to try again"]
    assert (seen.code, seen.seated, seen.view, rig.enabled) == (4, False, None, False)
    rig.ask("confirm")
    rig.until(lambda seen: not seen.stopped)
    assert rig.until(lambda seen: seen.stopped).code == 4
    rig.ms += 600_000
    rig.ask("confirm")
    rig.until(lambda seen: seen.seated)


def test_leaving_frees_the_seat_at_once(pong_match):
    rig = pong_match()
    room = rig.room
    rig.ask("leave")
    rig.run(0.05)
    assert list(room.seats) == [0] and not rig.enabled


@pytest.mark.parametrize("chained", [0, 1])
def test_quitting_runs_the_games_own_handler_frees_the_seat_and_disables(pong_match, chained):
    rig = pong_match()
    room = rig.room
    rig.ask("set_on_quit", chained)
    rig.step()
    answer = rig.ask("quit")
    rig.in_menu = True  # No update follows.
    rig.run(0.02)
    assert (answer["saved"], answer["enable"]) == ([1], [0])
    assert read_goodbye(answer["send"][0]).code is Code.LEFT and list(room.seats) == [0]


def test_quitting_does_not_disable_a_desktop_build_that_has_no_peer(driver):
    rig = Rig(driver("pong"), pong.RULES)
    rig.plugged = False
    rig.step()
    assert rig.enabled and not rig.ask("quit")["enable"]


def test_a_connection_that_an_earlier_game_left_up_is_ended_and_made_afresh(driver):
    rig = Rig(driver("pong"), pong.RULES)
    rig.ask("link", 1)
    answer = rig.ask("update", 0, Input().encode())
    assert (answer["enable"], answer["send"]) == ([0], [])
    rig.ask("link", 0)
    rig.until(lambda seen: seen.seated, seconds=1.2)


@pytest.mark.parametrize("cable", [True, False])
def test_a_player_in_the_system_menu_is_away_and_resumes_at_once(pong_match, cable):
    rig = pong_match(cable=cable)
    end, rival = rig.end, rig.rivals[0]
    rig.in_menu = True
    rig.run(2.2)
    assert rival.away == {1} and rival.paused
    rig.run(12)
    rig.in_menu, rig.input = False, Input(1)
    rig.run(0.2)
    assert rig.end is end and not rival.away and rig.report().status == ""
    assert rival.state.paddles[1].y > pong.rules.MIDDLE


def test_a_player_who_stays_in_the_menu_past_the_grace_comes_back_as_a_new_one(pong_match):
    rig = pong_match()
    rig.in_menu = True
    rig.run(15.2)
    assert rig.rivals[0].phase is Phase.OPPONENT_LEFT
    assert rig.report().status.startswith("away for too long")
    rig.in_menu = False
    rig.until(is_playing)


def test_a_command_made_after_the_match_is_void_and_one_made_for_the_rematch_runs(market):
    market.command(End())
    market.until(lambda seen: seen.phase == Phase.OVER)
    market.rivals[0].ask_rematch()
    market.ask("confirm")
    while market.report().phase == Phase.OVER:
        assert market.command(Buy(1))
        market.step()
    market.command(Buy(20))
    assert market.until(lambda seen: seen.state.total).state.total == 20


@pytest.mark.parametrize(("code", "returns"), [(Code.FULL, False), (Code.TRY_AGAIN, True)])
def test_a_goodbyes_code_decides_whether_it_comes_back(pong_match, code, returns):
    rig = pong_match()
    advice = "Trying again" if returns else "Press A to try again"
    rig.write(make_goodbye(Reason(code, "no\x1b[31m")))
    assert rig.until(lambda seen: not seen.seated).lines == ["no [31m", advice]
    rig.run(1.5)
    assert rig.report().seated == returns


def hello_of(**changes):
    theirs = hello.make_hello(pong.RULES, 5, host=True, name="", room="")
    return type(theirs)(**vars(theirs) | changes).encode()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"game": "pongbreak"}, "another game"),
        ({"version": 2}, "run vgc cpp"),
        ({"state_size": 32}, "run vgc cpp"),
        ({"names": b"old\0"}, "a newer vgc"),
        ({"prefers_host": False, "nonce": 0}, "must host"),
    ],
)
def test_a_host_that_will_not_do_is_told_why_and_so_is_the_player(driver, changes, words):
    rig = Rig(driver("pong"), pong.RULES)
    rig.plugged = False
    rig.step()
    rig.ask("link", 1)
    ours, goodbye = rig.ask("receive", 10, hello_of(**changes))["send"]
    assert ours[0] == Kind.HELLO and read_goodbye(goodbye).code is Code.MISMATCH
    assert words in read_goodbye(goodbye) and words in rig.report().status
    rig.run(1.1)
    rig.plugged = True
    rig.until(lambda seen: seen.status == "Waiting for players")


def test_a_host_skips_what_was_meant_for_the_last_connection(market):
    market.command(Buy(1))
    market.run(0.05)
    leftovers = {data[0]: data for data in market.sent}
    host = ManagedSession(bazaar.RULES, 0.0)
    pipe = host.connect(lambda data: None, pytest.fail, 0.0, prefer_host=False)
    for kind in (Kind.CONTROLS, Kind.COMMAND, Kind.HELLO, Kind.JOIN):
        host.receive_from(pipe, leftovers[kind], 0.0)
    assert host.names[1] == "ada"


def test_it_says_hello_first_to_a_peer_that_waits(driver):
    rig = Rig(driver("pong"), pong.RULES)
    rig.plugged = False
    rig.step()
    rig.ask("link", 1)
    rig.run(3)
    assert [data[0] for data in rig.sent] == [Kind.HELLO]


def test_a_build_from_other_rules_is_refused(driver, monkeypatch):
    monkeypatch.setattr("vgc_multiplayer.netcode.protocol.join.fingerprint", lambda rules: 1)
    seen = Rig(driver("pong"), pong.RULES).until(lambda seen: seen.stopped)
    assert "its fields" in seen.status


def mangled(dice, data):
    data = bytearray(data)
    for _ in range(dice.randint(1, 4)):
        at = dice.randrange(min(len(data), dice.choice([24, 600])) + 1)
        length = dice.choice([1, 1, 1, 2, 4])
        new = dice.choice([dice.randbytes(length), b"\xff" * length, bytes(length), b"\x7f", b""])
        data[at : at + dice.choice([len(new), len(new), len(new), 1, 999])] = new
    return bytes(data)


def test_bad_messages_never_crash_it_and_it_recovers(market):
    dice = random.Random(3)
    market.write(hello_of())
    market.write(make_goodbye(Reason(Code.TRY_AGAIN, "x" * 500)))
    market.until(lambda seen: not seen.seated)
    market.until(is_playing)
    for _ in range(25):
        market.command(dice.choice([Storm(3), Flood(3)]))
        market.run(0.3)
        kinds = {data[0]: data for data in market.received}
        for _ in range(120):
            data = dice.choice([*kinds.values(), *market.received[-8:]])
            if data[0] == Kind.UPDATE and dice.random() < 0.7:  # As if it were the next.
                tick = int.from_bytes(data[2:6], "little") + dice.choice([1, 2, 2**20, 2**31 - 9])
                data = data[:2] + (tick % 2**32).to_bytes(4, "little") + data[6:]
            if data[0] > Kind.GOODBYE or dice.random() < 0.03:
                market.ask("receive", market.ms, mangled(dice, data))
            if dice.random() < 0.2:
                assert all(" " <= letter <= "~" for letter in market.report().status)
        market.cut()
        market.ask("leave")
        market.ask("confirm")
        market.lobby.expire(float("inf"))
        market.plugged = True
        market.until(is_playing)
    assert market.report().refused > 1000


def test_a_seat_is_not_given_up_while_the_answer_to_its_token_is_on_its_way(market):
    market.command(Buy(1))
    market.until(lambda seen: market.sold == [1])
    market.cut()
    market.command(Buy(2))
    market.run(0.1)
    market.start += 7_000  # The authority learns of the cut this much later than the console.
    market.delay, market.plugged = 400, True
    seen = market.until(lambda seen: seen.seated)
    market.command(Buy(3))
    market.until(lambda seen: market.sold == [1, 2, 3])
    assert seen.lost_commands == 0
