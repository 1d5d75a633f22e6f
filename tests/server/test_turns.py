"""A room's turns: the ticks from one snapshot to the next, which a server runs together."""

import itertools
import math
from dataclasses import replace

import pytest

from support.served import GuestEnd
from support.servers import join_messages
from vgc_multiplayer.games import pong
from vgc_multiplayer.netcode import Phase
from vgc_multiplayer.netcode.protocol import (
    CONTROLS,
    HAS_SEEN,
    RUN,
    UPDATE,
    Can,
    Kind,
)
from vgc_multiplayer.netcode.protocol.delta import apply_delta
from vgc_multiplayer.server import Limits
from vgc_multiplayer.server.rooms.lobby import Lobby
from vgc_multiplayer.server.rooms.schedule import GROUPING


class Table:
    """A guest alone in a room that is playing, which notes what its rules are asked."""

    def __init__(self, tick_rate):
        self.calls, self.heard = [], []
        rules = replace(
            pong.RULES,
            tick_rate=tick_rate,
            join=lambda state, player: None,
            move=lambda state, player, intent: self.calls.append(intent.move),
            step=lambda state: self.calls.append("step"),
        )
        self.lobby = Lobby([rules], Limits(), 0.0)
        self.guest = GuestEnd(self.lobby, self.heard.append)
        for message in join_messages(rules):
            self.guest.receive(message, 0.0)
        assert self.guest.seat.room.phase is Phase.PLAYING

    def turn(self, late=0.0):
        """Returns the ticks of the snapshots that it sent."""
        self.calls.clear()
        self.heard.clear()
        now = self.lobby.schedule.due + late / self.guest.seat.rules.tick_rate
        self.lobby.schedule.run_next(lambda: now)
        return [UPDATE.unpack_from(data)[2] for data in self.heard if data[0] == Kind.UPDATE]


@pytest.mark.parametrize(("tick_rate", "each"), [(10, 1), (60, 2), (120, 3)])
def test_a_turn_is_late_once_it_has_waited_for_one_tick_however_many_it_holds(tick_rate, each):
    table = Table(tick_rate)
    totals = table.lobby.totals
    assert table.turn(late=0.99) == [each]
    assert (totals.ticks, totals.late_ticks) == (each, 0)
    table.turn(late=1.01)
    assert totals.late_ticks == each
    before = totals.ticks
    table.turn(late=each + 1.01)
    assert totals.late_ticks == 3 * each and totals.ticks - before >= 2 * each


@pytest.mark.parametrize("stall", [3, 100, 101])
def test_every_turn_ends_with_its_snapshot_even_after_a_stall(stall):
    table = Table(60)
    table.turn(late=stall)
    due = table.lobby.schedule.due
    assert table.turn() == [round(60 * due)] == [table.guest.seat.room.tick]


def test_a_turn_that_makes_up_for_a_stall_sends_only_its_last_snapshot():
    table = Table(60)
    assert table.turn(late=8) == [10] and table.calls.count("step") == 10


def test_rooms_keep_their_own_rates_in_few_groups_which_go_with_them():
    games = [replace(pong.RULES, name=f"at {rate}", tick_rate=rate) for rate in (60, 7)]
    lobby = Lobby(games, Limits(), 0.0)
    schedule, born = lobby.schedule, {}
    for number in range(400):
        now = number / 1000
        while schedule.due <= now:
            schedule.run_next(lambda now=now: now)
        room = lobby.room_for(games[number % 2], str(number), now)
        born[room] = now, room.tick
    moments = []
    while schedule.due <= 1:
        moments.append(schedule.due)
        schedule.run_next(lambda: schedule.due)
    assert len(moments) <= 0.6 * 2 * (1 / GROUPING + 30)  # For two games, in the last 0.6 s.
    for room, (at, tick) in born.items():
        owed = (1 - at) * room.rules.tick_rate - (room.tick - tick)
        assert -GROUPING * room.rules.tick_rate <= owed < room.ticks_per_snapshot
        lobby.evict(room, None)
    schedule.run_next(lambda: 2.0)
    assert (schedule.due, lobby.totals.late_ticks) == (math.inf, 0)


def test_a_room_is_late_if_those_before_it_in_its_group_were_slow():
    lobby, clock = Lobby([pong.RULES], Limits(), 0.0), itertools.count(1 / 30, 0.01)
    for name in "abcde":
        lobby.room_for(pong.RULES, name, 0.0)
    lobby.schedule.run_next(clock.__next__)
    assert (lobby.totals.ticks, lobby.totals.late_ticks) == (10, 6)


def test_a_small_state_goes_whole_on_the_lane_and_still_rests_and_waits_for_a_deaf_guest():
    moving, datagrams = [True], []
    rules = replace(
        pong.RULES,
        join=lambda state, player: None,
        step=lambda state: setattr(state, "seed", (state.seed + moving[0]) % 2**32),
    )
    lobby, heard = Lobby([rules], Limits(), 0.0), []
    guest = GuestEnd(lobby, heard.append)
    for message in join_messages(rules, capabilities=Can.KEEP_HISTORY):
        guest.receive(message, 0.0)
    seen = guest.seat.room.tick

    def play(seconds, *, deaf=False):
        nonlocal seen
        datagrams.clear()
        for _ in range(30 * seconds):
            now = lobby.schedule.due
            controls = CONTROLS.pack(Kind.CONTROLS, 1, HAS_SEEN, 0, seen, 0, 0, 0)
            assert guest.receive(controls, now, datagrams.append)
            lobby.schedule.run_next(lambda now=now: now)
            if datagrams and not deaf:
                seen = UPDATE.unpack_from(datagrams[-1])[2]
        return len(datagrams)

    assert play(1) == 30
    assert apply_delta(b"", datagrams[-1][UPDATE.size :]) == guest.seat.room.state.encode()
    assert {UPDATE.unpack_from(datagram)[3] for datagram in datagrams} == {0}
    moving[0] = False
    assert play(1) > 15 and play(2) <= 4
    moving[0] = True
    assert play(1) == 30
    assert play(3, deaf=True) < 75 and play(2, deaf=True) <= 4
    assert play(2) > 40 and play(1) == 30


def controls(newest, moves):
    runs = b"".join(RUN.pack(1, 0) + bytes([move]) for move in moves)
    return CONTROLS.pack(Kind.CONTROLS, 1, 0, newest, 0, 0, 0, 0) + runs


def test_inputs_meet_one_tick_each_even_if_the_player_has_credit():
    table = Table(60)
    table.turn()
    assert table.guest.receive(controls(2, b"\1\xff"), 0.0)
    table.turn()
    assert table.calls == [1, "step", -1, "step"]
    assert table.guest.receive(controls(6, b"\1\xff\1\xff"), 0.0)
    table.turn()
    assert table.calls == [1, -1, 1, "step", -1, "step"]


@pytest.mark.parametrize("stall", [0.034, 0.2, 4.0])
def test_a_room_that_joins_an_overdue_group_does_not_run_ahead_of_the_clock(stall):
    lobby = Lobby([pong.RULES], Limits(), 0.0)
    for place in range(40):
        lobby.room_for(pong.RULES, str(place), place / 1200)
    room = lobby.room_for(pong.RULES, "new", stall)
    while lobby.schedule.due <= stall:
        lobby.schedule.run_next(lambda: stall)
    assert room.tick == int(60 * stall)
