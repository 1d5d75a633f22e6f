"""``Client`` as a host and as a guest, over real sockets."""

import dataclasses

import pytest

from support import frame, free_port, shake, tally, until
from support.servers import cut, pipes_of
from vgc_multiplayer import Code
from vgc_multiplayer.client import Client
from vgc_multiplayer.client.listening import MAX_UNSEATED
from vgc_multiplayer.clock import monotonic
from vgc_multiplayer.games import pong
from vgc_multiplayer.netcode.protocol.goodbye import TIMED_OUT, make_goodbye
from vgc_multiplayer.netcode.protocol.hello import SERVER_HELLO, make_hello
from vgc_multiplayer.server import Server


class Players:
    def __init__(self, port):
        self.port, self.clients = port, []

    def add(self, endpoint, rules=tally.RULES, **options):
        self.clients.append(Client(rules, endpoint.format(self.port), **options))
        return self.clients[-1]

    def host(self, *rules, **options):
        return self.add("listen:127.0.0.1:{}", *rules, **options)

    def join(self, *rules, **options):
        guest = self.add("connect:127.0.0.1:{}", *rules, **options)
        self.wait(lambda: guest.ended or (guest.session and guest.session.state))
        return guest

    def wait(self, condition):
        def turn():
            for client in self.clients:
                client.update(tally.bot)
            return condition()

        return until(turn)

    def close(self):
        for client in self.clients:
            pipes_of(client).stop()
        for client in self.clients:
            client.close()


@pytest.fixture
def players(port, stack):
    stack.callback((players := Players(port)).close)
    return players


def test_a_host_seats_several_guests_and_goes_on_past_every_wrong_one(players, dial):
    host = players.host(name="ada")
    host.update(tally.bot)
    assert host.session is None and host.status.code is Code.LISTENING
    strays = [dial(players.port) for _ in range(3)]  # The last says nothing at all.
    strays[0].write(b"GET / HTTP/1.1\r\n")
    strays[1].write(shake(2) + frame(b"hello?"))
    assert players.join(pong.RULES).ended.code is Code.MISMATCH
    assert host.session is None and host.ended is None

    guests = [players.join(name=name) for name in ("bo", "cy", "d" * 30)]
    assert players.join().ended.code is Code.FULL
    assert players.join(dataclasses.replace(tally.RULES, events=[])).ended.code is Code.MISMATCH
    players.wait(lambda: len(guests[0].session.names) == 4 and strays[1].has_ended())
    assert list(host.session.names.values()) == ["ada", "bo", "cy", "d" * 24]
    assert host.status.code is Code.CONNECTED and host.session.is_host


def test_silent_sockets_do_not_keep_a_guest_from_a_host(players, dial):
    host, seated = players.host(), players.join(name="bo")
    silent = [dial(players.port) for _ in range(2 * MAX_UNSEATED)]
    players.wait(lambda: silent[0].has_ended() and silent[-1].seen)
    players.join(name="cy")
    players.wait(lambda: {"bo", "cy"} < set(host.session.names.values()))
    assert seated.status.code is Code.CONNECTED and not host.session.away


def test_a_guest_rejoins_a_host_and_its_goodbye_frees_the_seat(players):
    host, guest = players.host(dataclasses.replace(tally.RULES, grace=3600)), players.join()
    session = guest.session
    cut(guest)
    session.command(tally.Add(1))
    players.wait(lambda: session.state.counters[1].commands == 1 and not host.session.away)
    assert guest.session is session
    guest.close()
    guest.update(tally.bot)
    players.wait(lambda: list(host.session.names) == [0])


def test_a_hosts_figures_outlast_its_guests_and_itself(players):
    host, _ = players.host(), players.join()
    players.wait(lambda: host.session.figures.round_trip)
    host.close()
    assert host.session.figures.round_trip > 0


def test_only_a_host_kicks_and_the_kicked_do_not_redial(players):
    host, guest = players.host(), players.join()
    with pytest.raises(RuntimeError, match="only the host"):
        guest.kick(0)
    with pytest.raises(ValueError, match="itself"):
        host.kick(0)
    assert host.kick(1, "bye") and not host.kick(1)
    players.wait(lambda: guest.ended and pipes_of(guest).stopped)
    assert guest.status.code is guest.session.ended.code is Code.KICKED and not host.ended


def test_a_kick_outlasts_a_restart_of_the_client_and_spares_others_at_its_address(players):
    host, pest = players.host(), players.join(name="pest")
    assert host.kick(pest.session.player, "go away")
    assert players.join(name="pest").ended == "kicked: go away"
    assert players.join(name="sister").ended is None


def test_a_host_with_a_room_tells_nobody_its_name_and_is_nobodys_guest(players, dial):
    host = players.host(room="Secret Den")
    assert "room is private" in players.join().ended and host.ended is None
    impostor = dial(players.port)
    impostor.write(shake(2) + frame(SERVER_HELLO))
    players.wait(lambda: b"cannot be a guest" in impostor.seen)
    assert b"VGCN" in impostor.seen and b"Secret" not in impostor.seen
    assert players.join(room="secretden").session.player == 1


@pytest.mark.parametrize("needs", [{"join": None}, {"min_players": 3}])
def test_an_invitation_is_refused_for_a_game_that_needs_three(needs):
    with pytest.raises(ValueError, match=r"needs [34] players, and an invitation is for one"):
        Client(dataclasses.replace(tally.RULES, **needs), "share")


def test_a_guest_whose_host_leaves_finds_the_next_one(players):
    host, guest = players.host(), players.join()
    first = guest.session
    host.close()
    players.wait(lambda: guest.session is None)
    assert first.ended.code is Code.LEFT and guest.ended is None
    players.host()
    players.wait(lambda: guest.session and guest.session.state)


@pytest.mark.parametrize("polls", [False, True])
def test_the_last_events_of_a_host_that_leaves_can_still_be_taken(players, polls):
    host, guest, events = players.host(), players.join(), []
    first = guest.session
    host.session.command(tally.Add(7))
    until(lambda: host.update(tally.bot) or host.session.state.counters[0].commands)
    host.close()
    if polls:
        until(lambda: guest.poll() or first.ended)
    players.wait(lambda: guest.session is None or events.extend(guest.session.take_events()))
    assert events == [tally.Added(0, 7)]


@pytest.mark.parametrize("ending", ["silence", "a goodbye"])
def test_a_timeout_is_never_final(players, link, ending):
    peer, skipped = link(f"listen:127.0.0.1:{players.port}"), []
    guest = players.add("connect:127.0.0.1:{}", clock=lambda: monotonic() + sum(skipped))
    players.wait(lambda: peer.poll() or (peer.connected and guest.session))
    if ending == "silence":
        skipped.append(6)
    else:
        peer.send(make_hello(tally.RULES, 1, host=True, name="", room="").encode())
        peer.send(make_goodbye(TIMED_OUT))
    players.wait(lambda: peer.poll() or peer.stats.connections > 1)
    assert guest.ended is None


def test_two_listeners_play_through_a_bridge(players, spawn):
    other = free_port()
    both = players.host(), players.add(f"listen:127.0.0.1:{other}")
    spawn("bridge", f"connect:127.0.0.1:{players.port}", f"connect:127.0.0.1:{other}")
    players.wait(lambda: all(c.session and len(c.session.names) == 2 for c in both))
    assert sorted(client.session.is_host for client in both) == [False, True]


def test_two_copies_on_auto_rejoin_in_their_roles(players):
    both = [players.add("auto:{}") for _ in range(2)]
    players.wait(lambda: all(client.session and client.session.state for client in both))
    guest, host = sorted(both, key=lambda client: client.session.is_host)
    session = guest.session
    cut(guest)
    session.command(tally.Add(1))
    players.wait(lambda: host.session.state.counters[1].commands == 1)
    assert guest.session is session


def test_the_figures_of_a_guest_that_has_left_still_say_that_it_used_udp(players):
    with Server([tally.RULES], f"listen:127.0.0.1:{players.port}") as server:
        guest = players.add("connect:127.0.0.1:{}")
        players.wait(lambda: server.poll(0) or (guest.session and guest.session.figures.udp))
        guest.close()
        assert guest.session.figures.udp
