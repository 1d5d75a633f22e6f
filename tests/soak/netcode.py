"""Players whose connections are cut again and again, and who must lose nothing by it.

Every command scores a point and makes two events, so anything lost or repeated shows.
"""

import contextlib
import dataclasses
import random
import socket
import time
from functools import partial

from support import free_port, tally
from support.served import GuestEnd
from vgc_multiplayer import Code, Reason
from vgc_multiplayer.client import Client
from vgc_multiplayer.netcode.guest.connection import JoinOptions
from vgc_multiplayer.netcode.managed import ManagedSession
from vgc_multiplayer.netcode.protocol import Can, LaneOffer
from vgc_multiplayer.netcode.protocol.goodbye import make_goodbye
from vgc_multiplayer.netcode.protocol.hello import SERVER_HELLO
from vgc_multiplayer.netcode.testing.network import Cable, Network, Station
from vgc_multiplayer.server import Limits, Server
from vgc_multiplayer.server.rooms.lobby import Lobby

RULES = dataclasses.replace(tally.RULES, tick_rate=20, grace=60)
CUT = Reason(Code.BROKEN, "cut")


class VirtualRig:
    """The server's lobby and protocol on a virtual clock, so a seed repeats a run exactly.

    The round trip is 150 ms with 30 ms of jitter, and 5% of packets are lost on both channels. A
    cut may be noticed by both ends, by one, or by neither.
    """

    players = 8

    def __init__(self, stack, dice):
        self.dice, self.network = dice, Network(0.15, 0.03, dice.getrandbits(32), 0.05)
        self.lobby, self.station = Lobby([RULES], Limits(), 0.0, seed=1), Station(self.network)
        options = JoinOptions().adding(Can.REJOIN)
        self.sessions = [ManagedSession(RULES, 0.0, options=options) for _ in range(self.players)]
        self.cables, self.lanes, self.ends = {}, {}, []
        self.down_until = [0.0] * self.players

    @property
    def now(self):
        return self.network.now

    def run(self):
        self.network.run(1 / 20)
        while self.lobby.schedule.due <= self.now:
            self.lobby.schedule.run_next(lambda: self.now)
        self.lobby.expire(self.now)
        self.ends = [end for end in self.ends if not end.closed]
        for end in self.ends:
            end.check(self.now)
        for index, session in enumerate(self.sessions):
            if not session.has_pipes and self.now >= self.down_until[index]:
                self.dial(index)
            if session.udp_port and not session.role.connection.lane:
                session.open_lane(self.lanes[index])
            session.update(self.now, tally.bot)

    def cut(self, index):
        if not (cable := self.cables.pop(index, None)):
            return False
        cable.cut(CUT, self.dice.choice([(0, 1)] * 10 + [(1,)] * 8 + [(0,), ()]))
        self.down_until[index] = self.now + self.dice.choice([0, 0, 0.1, 0.3, 2])
        return True

    def dial(self, index):
        person, token = self.sessions[index], self.dice.randbytes(8)
        cable = self.cables[index] = Cable(self.network, self.station, self.station)

        def dismiss(reason):
            cable.send(0, make_goodbye(reason))
            cable.close(0)

        def datagram(deliver, data):
            if self.cables.get(index) is cable:  # Some are lost, and a few come twice.
                for _ in range((not self.network.loses()) + self.network.loses()):
                    self.network.at(self.now + self.network.transit(), partial(deliver, data))

        down = partial(datagram, lambda data: person.receive_datagram(token + data, self.now))
        self.lanes[index] = partial(datagram, lambda data: end.receive(data[8:], self.now, down))
        offer = LaneOffer(1, int.from_bytes(token, "little"))
        end = GuestEnd(self.lobby, partial(cable.send, 0), dismiss, offer=offer)
        self.ends.append(end)
        cable.send(0, SERVER_HELLO)
        up = partial(cable.send, 1)
        pipe = person.connect(up, lambda reason: cable.close(1), self.now, prefer_host=False)
        cable.plug(
            0,
            lambda data: end.receive(data, self.now),
            lambda reason: end.close(self.now, keep_seat=True),
        )
        cable.plug(
            1,
            lambda data: person.receive_from(pipe, data, self.now),
            lambda reason: person.disconnect(pipe, reason, self.now),
        )


class SocketRig:
    """A ``Server`` and ``Client``s on loopback, half of them with UDP."""

    players = 24

    def __init__(self, stack, dice):
        address = f"127.0.0.1:{free_port()}"
        self.clients = [
            stack.enter_context(Client(RULES, f"connect:{address}", udp=bool(index % 2)))
            for index in range(self.players)
        ]
        self.server = stack.enter_context(Server([RULES], f"listen:{address}"))
        stack.callback(lambda: [client._pipes.stop() for client in self.clients])

    @property
    def now(self):
        return time.monotonic()

    @property
    def sessions(self):
        return [client.session for client in self.clients]

    def run(self):
        self.server.poll(0.02)
        for client in self.clients:
            client.update(tally.bot)

    def cut(self, index):
        with contextlib.suppress(OSError):
            if pipe := self.clients[index]._pipes.dialled_socket:
                pipe.shutdown(socket.SHUT_RDWR)
                return True
        return False


def soak(kind, seed, cuts):
    """Returns a line of figures, or raises ``AssertionError``."""
    dice, began = random.Random(seed), time.monotonic()
    with contextlib.ExitStack() as stack:
        rig = kind(stack, dice)

        def run_until(condition, what):
            deadline = rig.now + 60
            while not condition():
                assert rig.now < deadline, f"timed out waiting for {what}"
                rig.run()

        run_until(lambda: all(s and s.state and len(s.names) == 4 for s in rig.sessions), "seats")
        sessions = rig.sessions
        seats = [session.player for session in sessions]
        sent, scores, done = [0] * len(sessions), [0] * len(sessions), 0
        heard = [[0] * (tally.SEATS + 1) for _ in sessions]  # From each seat, and then receipts.

        def check():
            assert rig.sessions == sessions, "a session was replaced"
            for index, session in enumerate(sessions):
                assert (session.ended, session.player) == (None, seats[index]), "a seat was lost"
                for event in session.take_events():
                    source = getattr(event, "player", tally.SEATS)
                    assert event.number == heard[index][source], f"{event} is out of turn"
                    heard[index][source] += 1
                score = session.state.counters[session.player].commands
                assert scores[index] <= score <= sent[index], "a score fell, or ran ahead"
                scores[index] = score

        def settled():
            check()
            totals = [[c.commands for c in session.state.counters] for session in sessions]
            told = [[*total, count] for total, count in zip(totals, sent, strict=True)]
            return scores == sent and heard == told and not any(s.away for s in sessions)

        while done < cuts:
            for index, session in enumerate(sessions):
                if dice.random() < 0.25:
                    session.command(tally.Add(sent[index]))
                    sent[index] += 1
                if done < cuts and dice.random() < 0.05:
                    done += rig.cut(index)
            rig.run()
            check()
        run_until(settled, "every command and event")
    return (
        f"{kind.__name__}: {done:,} cuts, {sum(sent):,} commands and {sum(map(sum, heard)):,} "
        f"events in {time.monotonic() - began:.0f} s, with none lost or repeated"
    )
