"""A lane that loses nothing stays up while a game stops and starts."""

from dataclasses import replace
from functools import partial

import pytest

from support import tally
from support.served import GuestEnd
from vgc_multiplayer.netcode.managed import ManagedSession
from vgc_multiplayer.netcode.protocol import LaneOffer
from vgc_multiplayer.netcode.protocol.hello import SERVER_HELLO
from vgc_multiplayer.netcode.testing.network import Cable, Network, Station
from vgc_multiplayer.server import Limits
from vgc_multiplayer.server.rooms.lobby import Lobby


class Player:
    """One who touches nothing, alone on a server, on a virtual clock."""

    def __init__(self, round_trip):
        self.moving, self.blocked = True, False
        self.network = network = Network(round_trip, 0.0, 0)
        rules = replace(tally.RULES, step=self._step)
        self.lobby, self.person = Lobby([rules], Limits(), 0.0), ManagedSession(rules, 0.0)
        cable = Cable(network, Station(network), Station(network))
        self.guest = GuestEnd(self.lobby, partial(cable.send, 0), offer=LaneOffer(1, 0))
        cable.send(0, SERVER_HELLO)
        contact = self.person.connect(partial(cable.send, 1), print, 0.0, prefer_host=False)
        cable.plug(0, lambda data: self.guest.receive(data, network.now), print)
        cable.plug(1, lambda data: self.person.receive_from(contact, data, network.now), print)
        network.run(1)
        self.person.role.connection.open_lane(self._up)
        self.run(60)

    def run(self, frames):
        """Returns whether it was on the lane, for each frame."""
        network, schedule, on_lane = self.network, self.lobby.schedule, []
        for _ in range(frames):
            network.run(1 / 60)
            while schedule.due <= network.now:
                schedule.run_next(lambda: network.now)
            self.person.update(network.now, tally.still)
            on_lane.append(self.person.role.connection.on_lane)
        return on_lane

    def _step(self, state):
        state.counters[1].pushes += self.moving

    def _up(self, datagram):
        if not self.blocked:
            self._carry(lambda now: self.guest.receive(datagram[8:], now, self._down))

    def _down(self, message):
        self._carry(partial(self.person.receive_datagram, bytes(8) + message))

    def _carry(self, deliver):
        network = self.network
        network.at(network.now + network.transit(), lambda: deliver(network.now))


@pytest.mark.parametrize("round_trip", [0.002, 0.05])
def test_the_lane_stays_up_whenever_a_rest_begins(round_trip):
    player = Player(round_trip)
    for frames in range(10, 18):
        player.moving = True
        assert all(player.run(frames))
        player.moving = False
        assert all(player.run(90)) and player.guest.connection.resting


def test_a_lane_that_fails_one_way_during_a_rest_is_still_given_up():
    player = Player(0.05)
    player.moving = False
    assert all(player.run(45)) and player.guest.connection.resting
    player.blocked = True
    assert not player.run(100)[-1]
