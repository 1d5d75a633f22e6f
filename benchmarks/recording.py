"""What our own guest sends on the UDP lane while the sample's bot plays Pong, tick by tick."""

import functools
from functools import partial

from vgc_multiplayer.games import pong
from vgc_multiplayer.netcode import Phase
from vgc_multiplayer.netcode.authority.caller import Caller
from vgc_multiplayer.netcode.authority.feed import LaneOffer
from vgc_multiplayer.netcode.participant import Participant
from vgc_multiplayer.netcode.protocol import TOKEN, Can, Kind
from vgc_multiplayer.netcode.protocol.hello import SERVER_HELLO
from vgc_multiplayer.netcode.testing.network import Network
from vgc_multiplayer.server import Limits
from vgc_multiplayer.server.rooms.lobby import Lobby

RATE = pong.RULES.tick_rate
SECONDS = 60
ROUND_TRIP = 0.002
CAPABILITIES = Can.REJOIN | Can.REDIAL


def hello_in(protocol, message):
    """A hello for protocol 1 is one without its last two bytes."""
    return message[:-2] if protocol == 1 and message[0] == Kind.HELLO else message


class Recording:
    """One guest, connected to a lobby on a virtual clock."""

    def __init__(self, network, lobby, protocol, start):
        self.ticks = []
        """For each tick of play, the messages that it sent."""
        self.moves = []
        self._network, self._protocol, self._sent = network, protocol, []
        self._player = player = Participant(pong.RULES, start, capabilities=CAPABILITIES)
        to_guest = partial(self._carry, lambda data, now: player.receive(contact, data, now))
        self._caller = Caller(lobby, to_guest, print, start, offer=LaneOffer(1, 0))
        contact = player.connect(
            partial(self._carry, self._caller.receive), print, start, prefer_host=False
        )
        to_guest(SERVER_HELLO)
        network.every(1 / RATE, self._frame, start)

    @property
    def changes_a_second(self):
        changes = sum(a != b for a, b in zip(self.moves, self.moves[1:], strict=False))
        return changes * RATE / len(self.moves)

    def _carry(self, receive, message):
        network = self._network
        message = hello_in(self._protocol, message)
        network.at(network.now + network.transit(), lambda: receive(message, network.now))

    def _send_datagram(self, datagram):
        def answer(message):
            self._carry(on_answer, message)

        def on_answer(message, now):
            self._player.receive_datagram(datagram[: TOKEN.size] + message, now)

        self._sent.append(datagram[TOKEN.size :])
        self._carry(partial(self._caller.receive, lane=answer), self._sent[-1])

    def _frame(self):
        player, self._sent = self._player, []
        if player.guest and player.guest.offer and not player.guest.lane:
            player.guest.open_lane(self._send_datagram)
        player.update(self._network.now, pong.bot)
        if player.replica.heading.phase == Phase.PLAYING:
            self.ticks.append(self._sent)
            self.moves.append(player.replica.unconfirmed[-1].data)
        elif player.replica.heading.phase == Phase.OVER:
            player.ask_rematch()


@functools.cache
def record(protocol):
    """The first player's side of a match between two bots. It is the same every time."""
    network, lobby = Network(ROUND_TRIP, 0, 0), Lobby([pong.RULES], Limits(), 0, seed=1)

    def run_rooms():
        while lobby.schedule.due <= network.now:
            lobby.schedule.run_next(lambda: network.now)

    network.every(0.001, run_rooms)
    first, _ = (Recording(network, lobby, protocol, start) for start in (0, 0.007))
    network.run(SECONDS)
    return first
