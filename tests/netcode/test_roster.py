"""What a room's members are sent while others come, go and chat."""

import random
from dataclasses import replace

import pytest

from support import tally
from vgc_multiplayer.netcode.authority import Authority, JoinRequest, Peer, Room, chat, room
from vgc_multiplayer.netcode.figures import Counters
from vgc_multiplayer.netcode.guest.connection import AuthorityConnection, JoinOptions
from vgc_multiplayer.netcode.guest.replica import Replica
from vgc_multiplayer.netcode.protocol import Can, Chat, Kind
from vgc_multiplayer.netcode.protocol.hello import make_hello
from vgc_multiplayer.netcode.testing import SimulatedMatch

NEWS = Kind.JOINED, Kind.LEFT, Kind.PRESENCE


class OneRoom(Authority):
    def __init__(self, rules):
        super().__init__([rules])
        self.room = Room(rules, 1, *[lambda where, error: pytest.fail(repr(error))] * 2)

    def room_for(self, rules, name, now):
        return self.room


def make_host(players=8):
    nothing = {"join": lambda *_: None, "leave": lambda *_: None, "move": lambda *_: None}
    plain = {"commands": (), "command": None, "events": (), "visible": None, "tick_rate": 10}
    return OneRoom(replace(tally.RULES, players=players, **nothing, **plain))


class Member:
    def __init__(self, host, name="", replica=None):
        rules, options = host.room.rules, JoinOptions(Can.REJOIN)
        self.replica, self.kinds = replica or Replica(rules), []
        self.guest = AuthorityConnection(self.replica, pytest.fail, options, Counters(0), 0)
        hello = make_hello(rules, 0, host=False, name=name, room="")
        peer = Peer(self.deliver, lambda reason: None, local=True)
        self.connection = host.admit(JoinRequest(hello, self.guest.make_join()), peer, 0.0)

    def deliver(self, data):
        self.kinds.append(data[0])
        if data[0] in (*NEWS, Kind.CHAT, Kind.SEATED):
            self.guest.receive(data, 0.0)

    def say(self, lines=1, text="hi"):
        return sum(self.connection.receive(Chat(0, text).encode(), 0.0) for _ in range(lines))

    def leave(self, *, keep_seat=False):
        self.connection.close(0.0, keep_seat=keep_seat)


def run(host, ticks):
    for _ in range(ticks):
        host.room.advance(0.0)


@pytest.mark.parametrize("seed", range(2))
def test_news_is_bounded_and_the_list_ends_up_right(seed):
    host, dice = make_host(), random.Random(seed)
    watchers, here, away = [Member(host, "watcher")], [], []
    for turn in range(600):
        if turn == 300:
            watchers.append(Member(host, "latecomer"))
        choice = dice.random()
        if choice < 0.4 and len(host.room.seats) < 6:
            here.append(Member(host, f"n{turn}"))
        elif choice < 0.7 and here:
            member, keep = here.pop(dice.randrange(len(here))), dice.random() < 0.5
            member.leave(keep_seat=keep)
            away += [member] * keep
        elif away:
            here.append(Member(host, replica=away.pop().replica))
        run(host, turn % 30 == 0)
    run(host, 20)
    seats = host.room.seats
    for member in (*watchers, *here):
        assert member.replica.names == {player: seat.name for player, seat in seats.items()}
    for member in here + watchers:
        assert member.replica.away == {player for player, seat in seats.items() if seat.away}
    assert sum(kind in NEWS for kind in watchers[0].kinds) < 2 * (32 + 30)


def test_a_whole_class_is_announced_at_once():
    host = make_host(players=32)
    members = [Member(host, f"n{n}") for n in range(32)]
    assert all(len(member.replica.names) == 32 for member in members)


def test_a_line_bears_its_authors_name_while_news_is_held_back():
    host = make_host()
    watcher = Member(host)
    for _ in range(50):
        Member(host, "ghost").leave()
    Member(host, "ada").say()
    assert list(watcher.replica.chat) == [("ada", "hi")]


@pytest.mark.parametrize("way", ["token", "stranger", "stranger beside a kept seat"])
def test_coming_back_earns_no_chat_and_silences_nobody_else(way):
    host = make_host()
    classmate, chatty = Member(host), Member(host)
    assert chatty.say(9) == 5 == Member(host).say(9)
    for _ in range(4):
        chatty.leave(keep_seat=way != "stranger")
        chatty = Member(host, replica=chatty.replica if way == "token" else None)
        assert chatty.say(9) == 0
    assert classmate.say(9) == 5
    run(host, 10)
    assert chatty.say(9) == 1


def test_in_a_crowd_the_chat_is_bounded_and_the_quiet_get_their_turn(monkeypatch):
    monkeypatch.setattr(Member, "deliver", lambda self, data: None)
    host = make_host(players=80)
    quiet, *loud = (Member(host) for _ in range(80))
    said = 0
    for _ in range(8):
        said += sum(member.say(5) for member in loud)
        host.room.skip(10)
    assert said <= chat.ROOM_BURST + len(loud) + 8 * 2 * chat.ROOM_RATE
    sum(member.say(5) for member in loud)
    assert quiet.say() == 1


def test_a_huge_line_is_refused_unread(monkeypatch):
    member = Member(make_host())
    monkeypatch.delattr(room, "clean")
    assert not member.say(text="x" * 60_000)
    assert "at most 80" in member.replica.chat[-1][1]


def test_a_hosts_stall_uses_none_of_a_guests_grace():
    match = SimulatedMatch(replace(tally.RULES, grace=2, tick_rate=10), tally.still)
    match.run(0.5)
    match.cut(1, 4)
    match.run(0.5)
    assert match.host.away == {1}
    match.pause(0, 3)
    match.run(3.2)
    assert match.host.away == {1}
