"""A server with a certificate: who gets in, the sealed lane, and handshakes in a crowd."""

import contextlib
import socket
import ssl
import sys
import weakref
from math import inf

import pytest
from netcode import tally
from support import frame, free_port, needs_linux, shake

from companion.traffic.netcode.decoder import Decoder
from vgc_multiplayer import Code, Reason
from vgc_multiplayer.client.udp import UdpSocket
from vgc_multiplayer.clock import monotonic
from vgc_multiplayer.games import pong
from vgc_multiplayer.netcode import Session
from vgc_multiplayer.netcode.authority.caller import Caller
from vgc_multiplayer.netcode.authority.feed import LaneOffer
from vgc_multiplayer.netcode.protocol import MAX_DATAGRAM, PING, Kind
from vgc_multiplayer.netcode.protocol.goodbye import make_goodbye
from vgc_multiplayer.netcode.protocol.hello import make_hello
from vgc_multiplayer.server import Server
from vgc_multiplayer.server.players.pool import USE_TLS
from vgc_multiplayer.service import handshakes
from vgc_multiplayer.service.handshakes import AcceptedChannel
from vgc_multiplayer.transports.tls.channel import TlsChannel
from vgc_multiplayer.transports.tls.trust import client_context

A_PING = PING.pack(Kind.PING, 7)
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


def seated(server):
    return list(server._players.seated.values())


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
    sent, send_now = [], Caller.send_now
    monkeypatch.setattr(Caller, "send_now", lambda c, data: sent.append(data) or send_now(c, data))
    player = s.join(tally)
    s.wait(lambda: player.session.figures.udp)
    player._pipes.dialled_socket.shutdown(socket.SHUT_RDWR)
    s.wait(lambda: player.status.code is Code.REJOINING)
    s.wait(lambda: player.status.code is Code.CONNECTED and player.session.figures.udp)
    first, second = (message for message in sent if message[0] == Kind.LANE_KEYS)
    assert len({first[-64:-32], first[-32:], second[-64:-32], second[-32:]}) == 4
    shown = Decoder(None).decode(first)
    assert shown.name == "LaneKeys" and shown.fields["keys"] == "not shown"

    guest = player._participant.guest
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

    guest = player._participant.guest
    for datagram in (datagrams["received"][-1], lane.token + bytes([Kind.PONG]) + bytes(4), sent):
        assert not guest.receive_datagram(datagram, monotonic())


@pytest.mark.parametrize("protocol", [1, 2])
def test_a_guest_that_cannot_seal_has_no_lane(s, link, port, udp, protocol):
    ours = link(f"tls:127.0.0.1:{port}")
    s.wait(lambda: ours.poll() or ours.connected)
    kinds = set()

    def as_spoken(data):
        kinds.add(data[0])
        return data[:-2] if protocol == 1 and data[0] == Kind.HELLO else data

    session = Session(pong.RULES, lambda data: ours.send(as_spoken(data)), monotonic())
    ours.message_received = lambda data: session.receive(as_spoken(data), monotonic())
    s.wait(lambda: ours.poll() or session.state)
    assert session._participant.guest.offer == (0, 0) and Kind.LANE_KEYS not in kinds
    udp.send(seated(s.server)[0].lane.token + A_PING)  # Even if it could guess its token.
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
                patch.delattr("vgc_multiplayer.netcode.seal", raising=False)
                patch.setitem(sys.modules, "vgc_multiplayer.netcode.seal", None)
            yield

    with installed("server"):
        s = serve(tally.RULES, tls=certificate)
    with installed("client"):
        player = s.join(tally)
    s.flowing(player)
    assert not datagrams["sent"] and player._udp is None
    assert ("needs cryptography" in caplog.text) == (lacking == "server")


def test_a_tls_client_opens_no_clear_lane_whatever_it_is_offered(s, port, monkeypatch, datagrams):
    monkeypatch.setattr("vgc_multiplayer.server.players.lane.SealedLane.make_keys", lambda *_: b"")
    offer = "vgc_multiplayer.server.players.players.LaneOffer"
    monkeypatch.setattr(offer, lambda *_: LaneOffer(port, 1))
    player = s.join(tally)
    s.flowing(player)
    assert player.session.udp_port == port and not datagrams["sent"]


def test_a_clear_client_is_told_to_use_tls_and_never_seated(s, dial, port):
    eager = dial(port)
    hello = make_hello(pong.RULES, 1, host=False, name="", room="").encode()[:-2]
    eager.write(shake(1) + shake(2) + frame(hello))
    player = s.join(scheme="connect")
    assert player.ended.code is Code.TLS_REQUIRED and "tls:" in player.ended
    s.wait(lambda: eager.seen.endswith(frame(make_goodbye(USE_TLS)) + shake(0)))
    assert not s.server._lobby.totals.joins


def test_a_silent_or_stalled_client_loses_its_slot(s, dial, port, client_hello, monkeypatch):
    silent, halfway, answered = dial(port), dial(port), dial(port)
    halfway.write(client_hello[:50])
    answered.write(client_hello)
    pool = s.server._players.pool
    s.wait(lambda: len(pool.clients) == 3 and answered.seen)
    monkeypatch.setattr("vgc_multiplayer.server.players.players.TIMEOUT", 0)
    monkeypatch.setattr("vgc_multiplayer.wire.connection.CLOSE_TIMEOUT", 0.05)
    s.wait(lambda: not (pool.clients or pool.closing))
    s.wait(lambda: b"tls:HOST" in silent.seen)  # As an SDK build is, until it is spoken to.
    assert b"32BL" not in halfway.seen + answered.seen
    assert s.server._listener.handshakes.due == inf


@pytest.mark.parametrize("junk", [b"\x16\x03\x01\x00\x05junk!", b"\x16\x03\x01\x40\x00" * 4000])
def test_a_bad_or_endless_handshake_is_refused_and_logged(s, dial, port, caplog, junk):
    dial(port).write(junk)
    s.wait(lambda: "refused" in caplog.text)
    assert "TLS" in caplog.messages[-1] and not s.server._players.pool.clients


def test_openssls_memory_is_freed_as_soon_as_a_client_has_gone(s, dial, port, client_hello):
    (peer := dial(port)).write(client_hello)
    s.wait(lambda: peer.seen)
    (client,) = s.server._players.pool.clients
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
    (client,) = s.server._players.pool.clients
    charged, client.tls._charge = [], lambda size: charged.append(size)
    ours.send(b"x")
    s.wait(lambda: charged)
    assert all(size >= 22 for size in charged)  # A record's header, type and tag.


@needs_linux
def test_handshakes_take_turns_by_address_and_one_begun_is_finished_first(
    s, stack, port, client_hello, monkeypatch
):
    queue, turns, take_turn = s.server._listener.handshakes, [], AcceptedChannel.take_turn
    monkeypatch.setattr(
        AcceptedChannel, "take_turn", lambda c: turns.append(c.origin) or take_turn(c)
    )
    queue._rested_at = inf
    for source in ["127.0.0.2"] * 6 + ["127.0.0.3"] * 6:
        sock = socket.create_connection(("127.0.0.1", port), source_address=(source, 0))
        stack.enter_context(sock).send(client_hello)
    player = s.dial(tally)
    s.wait(lambda: sum(map(len, queue._by_origin.values())) == 13)
    queue._rested_at = inf
    for _ in range(3):
        queue.run_next(monotonic())
    s.wait(lambda: queue._answered)
    queue.run_next(monotonic())
    assert sorted(turns) == ["127.0.0.1", "127.0.0.1", "127.0.0.2", "127.0.0.3"]
    s.wait(lambda: player.session and player.session.state)


def test_handshakes_get_only_their_share_of_the_time(s, dial, port, client_hello, monkeypatch):
    queue = s.server._listener.handshakes
    queue._rested_at = inf
    for _ in range(2):
        dial(port).write(client_hello)
    s.wait(lambda: sum(map(len, queue._by_origin.values())) == 2)
    queue._rested_at = now = monotonic()
    with monkeypatch.context() as patch:
        patch.setattr(handshakes, "monotonic", lambda: now + 0.01)
        queue.run_next(now)
    assert queue.due == pytest.approx(now + 0.01 / handshakes.SHARE, abs=1e-6, rel=0)


def test_reloading_changes_the_certificate_of_new_connections_alone(serve, authority, certificate):
    def shown(player):
        channel = player._pipes.link._manager.active.channel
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
    assert early._pipes.link.stats.connections == 1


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
    first, caller = player._pipes, seated(s.server)[0].caller
    if how == "redirect":
        caller.redirect(address, b"ticket")
    else:
        caller.offer_fallbacks([address])
        s.wait(lambda: player._fallbacks)
        s.server._players.pool.drop(seated(s.server)[0].client, SHUTTING_DOWN)
    s.wait(lambda: player._pipes is not first)
    link = player._pipes.link
    s.wait(lambda: other.poll(0) or link.status.code is code)
    if code is Code.CONNECTED:
        s.wait(lambda: other.poll(0) or (other.load.players and player.session.figures.udp))
    assert other.load.players == (code is Code.CONNECTED)
    player._pipes.stop()
    other.poll(0.005)
