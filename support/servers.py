"""Raw clients, a server's figures, and the only ways in which these tests reach into objects."""

import socket

from support import frame, shake
from vgc_multiplayer.games import pong
from vgc_multiplayer.netcode import Phase
from vgc_multiplayer.netcode.protocol import CONTROLS, PING, PROTOCOL, Can, Join, Kind
from vgc_multiplayer.netcode.protocol import pong as pong_to
from vgc_multiplayer.netcode.protocol.hello import make_hello

A_PING, A_PONG = PING.pack(Kind.PING, 7), PING.pack(Kind.PONG, 7)


def join_messages(rules=pong.RULES, *, name="", room="", capabilities=0, token=b"", ticket=b""):
    hello = make_hello(rules, 1, host=False, name=name, room=room)
    join = Join(PROTOCOL, capabilities, 0, 512, 32768, 0, 0, token, ticket)
    return [hello.encode(), join.encode()]


def opening(rules=pong.RULES, *, before=(), **options):
    """The bytes with which a client asks for a seat."""
    return shake(1) + b"".join(map(frame, [*before, *join_messages(rules, **options)]))


def messages_in(peer, kind):
    """The whole messages of one kind that a raw peer has received."""
    data, found, at = bytes(peer.seen), [], 0
    while (at := data.find(b"32BLUSER", at)) >= 0:
        size = int.from_bytes(data[at + 8 : at + 10], "little")
        message, at = data[at + 10 : at + 10 + size], at + 10 + size
        if len(message) == size and message[:1] == bytes([kind]):
            found.append(message)
    return found


def metric(server, name, **labels):
    """The sum of the samples that ``--metrics`` would show under this name and these labels."""
    samples = [sample for family in server.collect() for sample in family.samples]
    named = [sample for sample in samples if sample.name == f"vgc_{name}"]
    assert named, name
    return sum(sample.value for sample in named if labels.items() <= sample.labels.items())


def lobby_of(server):
    return server._lobby


def context_of(server):
    """Its pool, listener, admission and seated players."""
    return server._players.context


def seated(server):
    return sorted(context_of(server).seated, key=lambda player: player.guest.seat.player)


def pipes_of(client):
    return client._pipes


def guest_of(client):
    """A client's side of the netcode, even before it has a ``session``."""
    return client._current.role


def has_begun(session):
    """Whether a match has started. A busy machine may not see its countdown."""
    return session.phase in (Phase.COUNTDOWN, Phase.PLAYING)


def cut(client):
    """Break a client's connection, which both ends notice."""
    pipes_of(client).dialled_socket.shutdown(socket.SHUT_RDWR)


def redial(client, endpoint=None):
    """Have a client rejoin, leaving its old connection open and silent as a dead router does.

    Returns the old connection's pipes.
    """
    dead, guest = pipes_of(client), guest_of(client)
    client._current.disconnect(guest._pipe, client.status, client._clock())
    client._pipes = type(dead)(endpoint or client._addresses.current, client._on_open)
    client._pipes.start()
    return dead


def fallbacks_of(client):
    return client._addresses._fallbacks


class MenuPlayer:
    """A raw client that, like a console in its system menu, can stop playing and answer pings."""

    def __init__(self, peer, rules, **options):
        self.peer, self.in_menu, self._answered = peer, False, 0
        peer.write(opening(rules, capabilities=Can.REJOIN, **options))

    def turn(self):
        pings = messages_in(self.peer, Kind.PING)
        for ping in pings[self._answered :]:
            self.peer.write(frame(pong_to(ping)))
        self._answered = len(pings)
        if not self.in_menu and (seats := messages_in(self.peer, Kind.SEATED)):
            received = len(self.peer.seen) - self.peer.seen.index(frame(seats[0]))
            self.peer.write(frame(CONTROLS.pack(Kind.CONTROLS, 1, 0, 0, 0, 0, received, 0)))
