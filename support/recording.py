"""What our own guest sends on the UDP lane while the sample's bot plays Pong, tick by tick."""

import functools
from functools import partial

from vgc_multiplayer.games import pong
from vgc_multiplayer.netcode import Phase
from vgc_multiplayer.netcode.authority import JoinHandshake, Peer
from vgc_multiplayer.netcode.guest.connection import JoinOptions
from vgc_multiplayer.netcode.managed import ManagedSession
from vgc_multiplayer.netcode.protocol import TOKEN, Can, LaneOffer
from vgc_multiplayer.netcode.protocol.hello import SERVER_HELLO
from vgc_multiplayer.netcode.testing.network import Network
from vgc_multiplayer.server import Limits
from vgc_multiplayer.server.rooms.lobby import Lobby

RATE = pong.RULES.tick_rate
SECONDS = 60
ROUND_TRIP = 0.002
CAPABILITIES = Can.REJOIN | Can.REDIAL


class Recording:
    """One guest, connected to a lobby on a virtual clock."""

    def __init__(self, network, lobby, start):
        self.ticks = []
        """For each tick of play, the messages that it sent."""
        self.moves = []
        self._network, self._lobby, self._sent = network, lobby, []
        options = JoinOptions().adding(CAPABILITIES)
        self._player = player = ManagedSession(pong.RULES, start, options=options)
        to_guest = partial(self._carry, lambda data, now: player.receive_from(pipe, data, now))
        self._peer = Peer(to_guest, print, offer=LaneOffer(1, 0))
        self._handshake, self._connection = JoinHandshake(), None
        pipe = player.connect(partial(self._carry, self._to_lobby), print, start)
        to_guest(SERVER_HELLO)
        network.every(1 / RATE, self._frame, start)

    @property
    def changes_a_second(self):
        changes = sum(a != b for a, b in zip(self.moves, self.moves[1:], strict=False))
        return changes * RATE / len(self.moves)

    def _to_lobby(self, message, now):
        if self._connection:
            self._connection.receive(message, now)
        elif request := self._handshake.receive(message):
            self._connection = self._lobby.admit(request, self._peer, now)

    def _carry(self, receive, message):
        network = self._network
        network.at(network.now + network.transit(), lambda: receive(message, network.now))

    def _send_datagram(self, datagram):
        def answer(message):
            self._carry(on_answer, message)

        def on_answer(message, now):
            self._player.receive_datagram(datagram[: TOKEN.size] + message, now)

        self._sent.append(datagram[TOKEN.size :])
        self._carry(partial(self._connection.receive, lane=answer), self._sent[-1])

    def _frame(self):
        player, self._sent = self._player, []
        if player.udp_port and not player.role.connection.lane:
            player.open_lane(self._send_datagram)
        player.update(self._network.now, pong.bot)
        if player.phase is Phase.PLAYING:
            self.ticks.append(self._sent)
            self.moves.append(player.role.replica.unconfirmed[-1].data)
        elif player.phase is Phase.OVER:
            player.ask_rematch()


@functools.cache
def record():
    """The first player's side of a match between two bots. It is the same every time."""
    network, lobby = Network(ROUND_TRIP, 0, 0), Lobby([pong.RULES], Limits(), 0, seed=1)

    def run_rooms():
        while lobby.schedule.due <= network.now:
            lobby.schedule.run_next(lambda: network.now)

    network.every(0.001, run_rooms)
    first, _ = (Recording(network, lobby, start) for start in (0, 0.007))
    network.run(SECONDS)
    return first
