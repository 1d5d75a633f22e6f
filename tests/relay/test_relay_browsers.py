"""What is particular to a relay's browsers. test_relay.py holds them to the rest, over wss."""

import itertools
import logging
import os
import random
import socket
import ssl
import urllib.error
import urllib.request

import pytest
from click.testing import CliRunner
from websockets.frames import Frame, Opcode

from companion.cli import vgc
from support import Log, RawPeer, run_python, until, wired
from support.browsers import REQUEST, Browser, trusting, with_empty_mask
from support.relays import RunningRelay
from vgc_multiplayer.pipe.transports.online.protocol import RelayHello, Reply, Role
from vgc_multiplayer.pipe.transports.websocket import MAX_MESSAGE
from vgc_multiplayer.relay import Relay

SHARE, JOIN = Role
_mailboxes = (bytes([n]) * 16 for n in itertools.cycle(range(1, 256)))


@pytest.fixture
def start(stack, authority, dial):
    """Start a relay with a certificate, and give it ways to be called."""

    def start(**limits):
        relay = stack.enter_context(RunningRelay(authority.files, **limits))

        def call(kind, **options):
            peer = dial(relay.port)
            if kind == "tcp":
                return peer
            browser = Browser(peer.socket, authority if kind == "wss" else None, **options)
            return stack.enter_context(browser)

        def pair(*kinds):
            peers, mailbox = [call(kind) for kind in kinds], next(_mailboxes)
            for peer, role in zip(peers, Role, strict=True):
                peer.write(RelayHello(role, mailbox, bytes(16)).encode())
            for peer in peers:
                peer.expect(Reply.PAIRED.encode())
                peer.forget()
            return peers

        relay.call, relay.pair = call, pair
        return relay

    return start


def fetch(url, **options):
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(**options)
    )
    with pytest.raises(urllib.error.HTTPError) as caught:
        opener.open(url)
    with caught.value as response:
        return response.status, response.read().decode(), response.headers


def without_the_extra(monkeypatch):
    monkeypatch.setattr("vgc_multiplayer.relay.upgrade.find_spec", lambda name: None)


@pytest.mark.parametrize("kinds", [("ws", "tcp"), ("tcp", "wss"), ("wss", "ws")], ids="-".join)
def test_any_two_meet_on_one_port_and_every_byte_arrives_before_the_end(start, kinds):
    relay = start()
    for leaver, stayer in (relay.pair(*kinds), relay.pair(*kinds)[::-1]):
        data, sent = os.urandom(1_000_000), 0  # More than the sockets hold.
        while sent < len(data):
            if not (count := leaver.offer(data[sent:])):
                assert data.startswith(stayer.seen)
            sent += count
        leaver.shut_down()
        until(lambda: leaver.seen is not None and stayer.has_ended())  # noqa: B023
        assert stayer.seen == data
        stayer.close()
    until(lambda: not relay.load.pairs)


@pytest.mark.parametrize("role", ["share", "join"])
def test_a_link_plays_through_a_browsers_socket(start, stack, link, port, role):
    relay, listener = start(), stack.enter_context(socket.create_server(("127.0.0.1", port)))
    listener.setblocking(False)
    addresses = [f"127.0.0.1:{port}", relay.address][:: 1 if role == "share" else -1]
    sharer = link(f"share:{addresses[0]}")
    joiner = link(f"join:{sharer.invitation.replace(*addresses)}")
    log, callers = Log(joiner), []

    def accept():
        try:
            callers.append(stack.enter_context(listener.accept()[0]))
        except BlockingIOError:
            return False
        return True

    until(accept, sharer, joiner)
    with wired(RawPeer.on_socket(callers[0]), relay.call("wss")):
        until(lambda: sharer.connected and joiner.connected, sharer, joiner)
        sharer.send(message := os.urandom(50_000))
        until(lambda: log.messages == [message], sharer, joiner)
    callers[0].close()


def test_the_stream_may_be_cut_anywhere_in_messages_frames_and_packets(start, dial):
    relay, chance = start(), random.Random(1)
    hello = RelayHello(SHARE, next(_mailboxes), bytes(16)).encode()
    frames = [Frame(Opcode.BINARY, hello[:3], fin=False), Frame(Opcode.PING, b"hi")]
    frames += [Frame(Opcode.CONT, hello[3:9]), Frame(Opcode.BINARY, b"")]
    frames += [Frame(Opcode.BINARY, bytes([byte])) for byte in hello[9:]]
    peer, data = dial(relay.port), REQUEST + b"".join(map(with_empty_mask, frames))
    with relay.lock:
        while data:
            peer.write(data[: (size := chance.randrange(1, 9))])
            relay.relay.poll(0)
            data = data[size:]
    peer.expect(b"\x8a\x02hi\x82\x06" + Reply.WAITING.encode())
    assert b"deflate" not in peer.seen  # Encrypted bytes do not compress.


def test_last_words_that_come_with_the_close_are_followed_by_the_end(start):
    browser, player = start().pair("ws", "tcp")
    last = Frame(Opcode.BINARY, b"goodbye"), Frame(Opcode.CLOSE, b"")
    browser.send_raw(b"".join(map(with_empty_mask, last)))
    until(player.has_ended)
    assert player.seen == b"goodbye"


def test_a_refusal_is_a_reply_and_then_a_clean_close(start):
    browser = start().call("wss")
    browser.write(b"VGCR\x02")
    until(browser.has_ended)
    assert browser.seen == Reply.BAD_VERSION.encode() and browser.protocol.close_rcvd.code == 1000


def test_a_page_that_waits_is_shown_that_the_relay_lives(start):
    relay = start()
    browser = relay.call("ws")
    browser.write(RelayHello(SHARE, next(_mailboxes), bytes(16)).encode())
    browser.expect(Reply.WAITING.encode())
    relay.pass_time(12)
    until(lambda: browser.seen and browser.messages.count(b"") >= 2)
    assert browser.seen == Reply.WAITING.encode() and relay.load.waiting == 1


@pytest.mark.parametrize(
    ("frame", "code"),
    [(Frame(Opcode.TEXT, b"hello"), 1003), (Frame(Opcode.BINARY, bytes(MAX_MESSAGE + 1)), 1009)],
    ids=["text", "too large"],
)
def test_a_message_that_is_not_allowed_ends_the_stream_and_the_close_says_why(start, frame, code):
    browser, player = start().pair("ws", "tcp")
    good = Frame(Opcode.BINARY, bytes(MAX_MESSAGE))
    browser.send_raw(b"".join(map(with_empty_mask, (good, frame, good))))
    until(lambda: browser.has_ended() & player.has_ended())
    assert player.seen == good.data and browser.protocol.close_rcvd.code == code


def test_a_browser_has_as_long_for_its_handshakes_as_for_its_hello(start, dial):
    relay = start()
    peers = [dial(relay.port) for _ in range(3)]
    for peer, data in zip(peers, (b"GET / HT", b"\x16\x03\x01", REQUEST), strict=True):
        peer.write(data)
    peers[-1].expect(b"101 Switching")
    relay.pass_time(6)
    until(lambda: all(peer.has_ended() for peer in peers))


def test_what_comes_before_pairing_is_limited(start, caplog):
    caplog.set_level(logging.INFO)
    browser = start().call("ws")
    until(lambda: browser.is_open)
    browser.send_raw(with_empty_mask(Frame(Opcode.PING, b"")) * 500)
    until(browser.has_ended)
    assert "sent too much before it was paired" in caplog.text


def test_frames_that_carry_nothing_count_against_the_addresss_bytes(start):
    relay = start(bytes=1000)
    browser, _ = relay.pair("ws", "tcp")
    browser.send_raw(with_empty_mask(Frame(Opcode.BINARY, b"")) * 300)
    until(lambda: figure(relay, "vgc_throttled_callers") == 1)
    assert figure(relay, "vgc_browsers") == 1
    assert figure(relay, "vgc_certificate_expiry_timestamp_seconds") > 0


def figure(relay, name):
    with relay.lock:
        return next(each.samples[0].value for each in relay.relay.collect() if each.name == name)


def test_pings_from_a_browser_that_never_reads_fill_no_memory(start):
    relay = start()
    browser, player = relay.pair("ws", "tcp")
    browser.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    browser.send_raw(with_empty_mask(Frame(Opcode.PING, bytes(125))) * 8000)
    browser.write(b"done")
    until(lambda: browser.flush() and player.seen == b"done")
    with relay.lock:
        assert max(client.channel.buffered() for client in relay.relay._clients) < 64 * 1024


def test_someone_who_opens_the_relays_address_is_told_what_it_is(start, authority):
    relay = start()
    status, text, _ = fetch(f"https://localhost:{relay.port}/", context=trusting(authority))
    assert status == 426 and "This is a vgc relay" in text
    elsewhere = relay.call("ws", url="ws://localhost/game")
    until(elsewhere.has_ended)
    assert elsewhere.response.status_code == 404


def test_with_no_extra_a_browser_is_told_why_and_players_are_served(
    stack, dial, monkeypatch, caplog
):
    caplog.set_level(logging.INFO)
    without_the_extra(monkeypatch)
    relay = stack.enter_context(RunningRelay())
    status, text, headers = fetch(f"http://{relay.address}/")
    assert status == 501 and headers["Access-Control-Allow-Origin"] == "*"
    assert "needs the online extra: python -m pip" in text and "online extra" in caplog.text
    (player := dial(relay.port)).write(RelayHello(SHARE, bytes(16), bytes(16)).encode())
    player.expect(Reply.WAITING.encode())


def test_with_no_extra_nothing_of_it_is_imported_and_a_certificate_is_an_error(authority):
    source = """if True:
        import sys
        sys.modules["websockets"] = None
        from vgc_multiplayer.relay import Relay
        Relay()
        try:
            Relay(cert=sys.argv[1], key=sys.argv[2])
        except ImportError as error:
            print(error)
    """
    assert "needs the online extra" in run_python(source, authority.files.cert, authority.files.key)


def test_wss_with_no_certificate_is_logged_with_its_cure(relay, authority, caplog):
    caplog.set_level(logging.INFO)
    with socket.create_connection(("127.0.0.1", relay.port)) as sock, pytest.raises(OSError):  # noqa: PT011
        trusting(authority).wrap_socket(sock, server_hostname="localhost")
    until(lambda: "wss needs --cert and --key" in caplog.text)


def test_a_renewed_certificate_serves_newcomers_and_disturbs_no_pair(stack, authority, dial):
    relay = stack.enter_context(RunningRelay(authority.issue("renewed")))
    before = stack.enter_context(Browser(dial(relay.port).socket, authority))
    until(lambda: before.is_open)
    files = authority.issue("renewed")
    with relay.lock:
        assert relay.relay.reload_certificate()
    after = stack.enter_context(Browser(dial(relay.port).socket, authority))
    for browser, role in zip((before, after), Role, strict=True):
        browser.write(RelayHello(role, bytes(16), bytes(16)).encode())
    before.expect(Reply.PAIRED.encode())
    assert after.socket.getpeercert(True) == ssl.PEM_cert_to_DER_cert(files.cert.read_text())
    assert not Relay().reload_certificate()


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [(["--cert", "a.pem"], 2, "go together"), (["--cert", "a.pem", "--key", "a.pem"], 1, "a.pem")],
)
def test_the_command_names_what_is_wrong_with_a_certificate(arguments, status, words):
    result = CliRunner().invoke(vgc, ["relay", *arguments])
    assert result.exit_code == status and words in result.stderr


@pytest.mark.parametrize(
    ("setup", "words"),
    [
        ("good", "ok  a browser can reach it, at wss://localhost:"),
        ("no certificate", "note  it has no certificate, so a page that is published by https"),
        ("no extra", "but a browser cannot: the relay's own Python needs the online extra"),
        ("another name", "is not for localhost"),
        ("expired", "has expired"),
    ],
)
def test_doctor_says_whether_a_browser_could_reach_a_relay(
    stack, authority, certificate, monkeypatch, setup, words
):
    if setup == "no extra":
        without_the_extra(monkeypatch)
    files = {
        "good": lambda: certificate,
        "another name": lambda: authority.issue("other", names=("relay.example",)),
        "expired": lambda: authority.issue("old", days=(-9, -2)),
    }.get(setup, lambda: None)()
    relay = stack.enter_context(RunningRelay(files))
    result = CliRunner().invoke(vgc, ["doctor", f"share:localhost:{relay.port}", "--timeout", "20"])
    assert result.exit_code == 0 and words in result.stdout.splitlines()[-1]
