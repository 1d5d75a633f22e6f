"""A server with a certificate: who gets in, the sealed lane, and handshakes in a crowd."""

import contextlib
import socket
import ssl
import sys
import weakref
from math import inf
from types import SimpleNamespace

import pytest

from companion.traffic.netcode.decoder import NetcodeDecoder
from support import channel_of, frame, free_port, needs_linux, shake, tally
from support.servers import (
    A_PING,
    context_of,
    cut,
    fallbacks_of,
    guest_of,
    metric,
    opening,
    pipes_of,
    seated,
)
from vgc_multiplayer import Code, Reason
from vgc_multiplayer.client.udp import UdpSocket
from vgc_multiplayer.clock import monotonic
from vgc_multiplayer.games import pong
from vgc_multiplayer.netcode import Session
from vgc_multiplayer.netcode.authority import GuestConnection
from vgc_multiplayer.netcode.protocol import MAX_DATAGRAM, Fallbacks, Kind, LaneOffer, Redirect
from vgc_multiplayer.netcode.protocol.goodbye import make_goodbye
from vgc_multiplayer.pipe.transports.tls.channel import TlsChannel
from vgc_multiplayer.pipe.transports.tls.trust import client_context
from vgc_multiplayer.server import Server
from vgc_multiplayer.server.players.player import USE_TLS
from vgc_multiplayer.service import handshakes
from vgc_multiplayer.service.handshakes import AcceptedChannel

SHUTTING_DOWN = Reason(Code.SHUTTING_DOWN, "going down")


@pytest.fixture
def s(serve, certificate):
    return serve(tally.RULES, pong.RULES, tls=certificate)


@pytest.fixture
def datagrams(monkeypatch):
    """Every one that a ``Client`` sends or receives."""
    seen = {"sent": [], "received": []}
    send, receive = UdpSocket.send, UdpSocket.receive
    monkeypatch.setattr(UdpSocket, "send", lambda udp, d: seen["sent"].append(d) or send(udp, d))
    monkeypatch.setattr(
        UdpSocket, "receive", lambda udp: [seen["received"].append(d) or d for d in receive(udp)]
    )
    return seen


@pytest.fixture
def udp(stack, port):
    udp = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    udp.connect(("127.0.0.1", port))
    udp.setblocking(False)
    return udp


@pytest.fixture
def client_hello(certificate):
    out = ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        client_context().wrap_bio(ssl.MemoryBIO(), out, server_hostname="localhost").do_handshake()
    return out.read()


def assert_unanswered(s, player, udp):
    """Sound once the server has answered this player's later datagrams."""
    s.flowing(player)
    with pytest.raises(BlockingIOError):
        udp.recv(MAX_DATAGRAM)


def test_a_match_is_played_on_a_lane_that_shows_nothing(s, datagrams):
    players = s.join(tally), s.join(tally)
    s.wait(lambda: all(p.session.figures.udp for p in players))
    pushes = players[0].session.state.counters[1].pushes
    s.wait(lambda: players[0].session.state.counters[1].pushes > pushes + 5)
    secret = players[0].session.state.counters[0].secret
    assert any(secret) and not any(secret in datagram for datagram in datagrams["received"])
    token = seated(s.server)[0].lane.token
    counters = [int.from_bytes(d[8:16], "little") for d in datagrams["sent"] if d[:8] == token]
    assert counters == list(range(1, len(counters) + 1))
    assert not players[0].session.udp_port  # So nothing written for a clear lane opens one.


def test_each_connection_and_direction_has_a_key_that_the_companion_does_not_show(s, monkeypatch):
    sent, send_now = [], GuestConnection.send_now
    monkeypatch.setattr(
        GuestConnection, "send_now", lambda c, data: sent.append(data) or send_now(c, data)
    )
    player = s.join(tally)
    s.wait(lambda: player.session.figures.udp)
    cut(player)
    s.wait(lambda: player.status.code is Code.REJOINING)
    s.wait(lambda: player.status.code is Code.CONNECTED and player.session.figures.udp)
    first, second = (message for message in sent if message[0] == Kind.LANE_KEYS)
    assert len({first[-64:-32], first[-32:], second[-64:-32], second[-32:]}) == 4
    shown = NetcodeDecoder(None).decode(first)
    assert shown.name == "LaneKeys" and shown.fields["keys"] == "not shown"

    guest = guest_of(player).connection
    offer = guest.sealed_offer
    assert not guest.receive(second, monotonic()) and guest.sealed_offer is offer


def test_datagrams_that_are_not_genuine_change_nothing(serve, certificate, datagrams, udp):
    s = serve(tally.RULES, tls=certificate, rate=150)
    player = s.join(tally)
    s.wait(lambda: player.session.figures.udp)
    lane, sent = seated(s.server)[0].lane, datagrams["sent"][0]
    address, changed = lane.address, sent[:8] + b"\xff" * 8 + sent[16:]
    for _ in range(100):  # Far past the rate, if they counted.
        for datagram in (sent, changed, lane.token + A_PING, lane.token, datagrams["received"][0]):
            udp.send(datagram)
        s.server.poll(0)
        assert lane.address == address
    assert_unanswered(s, player, udp)
    assert player.ended is None and not s.server.load.refused_messages

    guest = guest_of(player).connection
    for datagram in (datagrams["received"][-1], lane.token + bytes([Kind.PONG]) + bytes(4), sent):
        assert not guest.receive_datagram(datagram, monotonic())


def test_a_guest_that_cannot_seal_has_no_lane(s, link, port, udp):
    ours = link(f"tls:127.0.0.1:{port}")
    s.wait(lambda: ours.poll() or ours.connected)
    kinds = set()

    def noted(data):
        kinds.add(data[0])
        return data

    session = Session(pong.RULES, lambda data: ours.send(noted(data)), monotonic())
    ours.message_received = lambda data: session.receive(noted(data), monotonic())
    s.wait(lambda: ours.poll() or session.state)
    assert not session.udp_port and Kind.LANE_KEYS not in kinds
    assert not context_of(s.server).lanes
    udp.send(bytes(8) + A_PING)  # The token that it was given.
    other = s.join(tally)
    s.wait(lambda: other.session.figures.udp)
    assert_unanswered(s, other, udp)


@pytest.mark.parametrize("lacking", ["server", "client"])
def test_without_cryptography_everything_takes_the_pipe(
    serve, certificate, monkeypatch, datagrams, caplog, lacking
):
    @contextlib.contextmanager
    def installed(side):
        with monkeypatch.context() as patch:
            if side == lacking:
                patch.delattr("vgc_multiplayer.netcode.protocol.seal", raising=False)
                patch.setitem(sys.modules, "vgc_multiplayer.netcode.protocol.seal", None)
            yield

    with installed("server"):
        s = serve(tally.RULES, tls=certificate)
    with installed("client"):
        player = s.join(tally)
    s.flowing(player)
    assert not datagrams["sent"] and guest_of(player).connection.lane is None
    assert ("needs the server extra" in caplog.text) == (lacking == "server")


def test_a_tls_client_opens_no_clear_lane_whatever_it_is_offered(s, port, monkeypatch, datagrams):
    monkeypatch.setattr(
        "vgc_multiplayer.server.players.lane.PlayerLane.make_keys", lambda *_: b"\xf0"
    )
    offer = "vgc_multiplayer.server.players.player.LaneOffer"
    monkeypatch.setattr(offer, lambda *_: LaneOffer(port, 1))
    player = s.join(tally)
    s.flowing(player)
    assert player.session.udp_port == port and not datagrams["sent"]


def test_a_clear_client_is_told_to_use_tls_and_never_seated(s, dial, port):
    eager = dial(port)
    eager.write(opening())
    player = s.join(scheme="connect")
    assert player.ended.code is Code.TLS_REQUIRED and "tls:" in player.ended
    s.wait(lambda: eager.seen.endswith(frame(make_goodbye(USE_TLS)) + shake(0)))
    assert not metric(s.server, "joins_total")


def test_a_silent_or_stalled_client_loses_its_slot(
    serve, certificate, clock, dial, port, client_hello
):
    s = serve(tls=certificate, clock=clock)
    silent, halfway, answered = dial(port), dial(port), dial(port)
    halfway.write(client_hello[:50])
    answered.write(client_hello)
    pool = context_of(s.server).pool
    s.wait(lambda: len(pool.peers) == 3 and answered.seen)
    s.wait(lambda: clock.skip(0.1) or not (pool.peers or pool.closing))
    s.wait(lambda: b"tls:HOST" in silent.seen)  # As an SDK build is, until it is spoken to.
    assert b"32BL" not in halfway.seen + answered.seen
    assert context_of(s.server).listener.handshakes.due == inf


@pytest.mark.parametrize("junk", [b"\x16\x03\x01\x00\x05junk!", b"\x16\x03\x01\x40\x00" * 4000])
def test_a_bad_or_endless_handshake_is_refused_and_logged(s, dial, port, caplog, junk):
    dial(port).write(junk)
    (line,) = s.wait(lambda: [line for line in caplog.messages if line.startswith("refused")])
    assert "TLS" in line and not context_of(s.server).pool.peers


def test_openssls_memory_is_freed_as_soon_as_a_client_has_gone(s, dial, port, client_hello):
    (peer := dial(port)).write(client_hello)
    s.wait(lambda: peer.seen)
    (client,) = context_of(s.server).pool.peers
    session = weakref.ref(client.tls._tls)
    peer.close()
    s.wait(lambda: session() is None)
    assert client.stream.closed  # And still alive, so no collection could have done it.


def test_a_full_server_says_so_inside_tls(serve, certificate):
    s = serve(tally.RULES, tls=certificate, connections=1)
    s.join(tally)
    assert s.join(tally).ended.code is Code.FULL


def test_bytes_that_hold_no_data_count_against_the_rate(s, link, port):
    ours = link(f"tls:127.0.0.1:{port}")
    s.wait(lambda: ours.poll() or ours.connected)
    (client,) = context_of(s.server).pool.peers
    charged = []
    client.budget = SimpleNamespace(charge=lambda now, cost: charged.append(cost))
    ours.send(b"x")
    s.wait(lambda: len(charged) >= 2)
    assert charged[0] >= 22 / 256  # A record's header, type and tag.


@needs_linux
def test_handshakes_take_turns_by_address_and_one_begun_is_finished_first(
    s, stack, port, client_hello, monkeypatch
):
    queue, turns, take_turn = (
        context_of(s.server).listener.handshakes,
        [],
        AcceptedChannel.take_turn,
    )
    monkeypatch.setattr(
        AcceptedChannel, "take_turn", lambda c: turns.append(c.origin) or take_turn(c)
    )
    queue._next_step_at = inf
    for source in ["127.0.0.2"] * 6 + ["127.0.0.3"] * 6:
        sock = socket.create_connection(("127.0.0.1", port), source_address=(source, 0))
        stack.enter_context(sock).send(client_hello)
    player = s.dial(tally)
    s.wait(lambda: sum(map(len, queue._by_origin.values())) == 13)
    queue._next_step_at = inf
    for _ in range(3):
        queue.run_next(monotonic())
    s.wait(lambda: queue._answered)
    queue.run_next(monotonic())
    assert sorted(turns) == ["127.0.0.1", "127.0.0.1", "127.0.0.2", "127.0.0.3"]
    s.wait(lambda: player.session and player.session.state)


def test_handshakes_get_only_their_share_of_the_time(
    serve, certificate, clock, dial, port, client_hello
):
    clock.hold()
    s = serve(tls=certificate, clock=clock)
    queue = context_of(s.server).listener.handshakes
    queue._next_step_at = inf
    for _ in range(2):
        dial(port).write(client_hello)
    s.wait(lambda: sum(map(len, queue._by_origin.values())) == 2)
    queue._next_step_at = now = clock()
    clock.skip(0.01)
    queue.run_next(now)
    assert queue.due == pytest.approx(now + 0.01 / handshakes.SHARE, abs=1e-6, rel=0)


def test_reloading_changes_the_certificate_of_new_connections_alone(serve, authority, certificate):
    def shown(player):
        channel = channel_of(pipes_of(player).link)
        assert isinstance(channel, TlsChannel)
        return channel.peer_certificate

    s = serve(tally.RULES, tls=(files := authority.issue("reloaded")))
    early = s.join(tally)
    files.key.write_text("")
    assert not s.server.reload_certificate()
    assert shown(s.join(tally)) == shown(early)
    authority.issue("reloaded")
    assert s.server.reload_certificate()
    assert shown(s.join(tally)) == ssl.PEM_cert_to_DER_cert(files.cert.read_text()) != shown(early)
    s.flowing(early)
    assert pipes_of(early).link.stats.connections == 1


@pytest.mark.parametrize("how", ["redirect", "fallback"])
@pytest.mark.parametrize(
    ("names", "code"),
    [(("localhost",), Code.CONNECTED), (("127.0.0.1",), Code.WRONG_NAME), (None, Code.NOT_TLS)],
)
def test_a_client_sent_elsewhere_stays_on_tls_and_checks_the_name_that_it_first_dialled(
    s, stack, authority, port, how, names, code
):
    address, files = f"127.0.0.1:{free_port()}", names and authority.issue("second", names)
    tls = {"cert": files.cert, "key": files.key} if files else {}
    other = stack.enter_context(Server([tally.RULES], f"listen:{address}", **tls))
    player = s.join(tally, address=f"localhost:{port}")
    first, guest = pipes_of(player), seated(s.server)[0].guest
    if how == "redirect":
        guest.send_now(Redirect(b"ticket", address).encode())
    else:
        guest.send_now(Fallbacks(address).encode())
        s.wait(lambda: fallbacks_of(player))
        seated(s.server)[0].drop_later(SHUTTING_DOWN)
    s.wait(lambda: pipes_of(player) is not first)
    link = pipes_of(player).link
    s.wait(lambda: other.poll(0) or link.status.code is code)
    if code is Code.CONNECTED:
        s.wait(lambda: other.poll(0) or (other.load.players and player.session.figures.udp))
    assert other.load.players == (code is Code.CONNECTED)
    pipes_of(player).stop()
    other.poll(0.005)
