"""Finding each other by mDNS."""

import contextlib
import os
import socket
import sys
import threading
import time

import pytest
from click.testing import CliRunner
from zeroconf import DNSOutgoing, DNSQuestion, ServiceInfo, Zeroconf, const

from companion.commands import devices
from support import PATIENCE, Log, free_port, open_descriptors, settle, until, vgc_command
from support.namespaces import Host
from support.stages import open_stage
from vgc_multiplayer import Code
from vgc_multiplayer.client import Client
from vgc_multiplayer.games import maze
from vgc_multiplayer.pipe.transports.online import mdns
from vgc_multiplayer.pipe.transports.online.nearby import Nearby
from vgc_multiplayer.pipe.transports.online.protocol import RelayHello, Reply, Role, short_mailbox
from vgc_multiplayer.runtime import Key

# zeroconf leaves a socket to the collector if its address has just gone, as when a test unplugs it.
pytestmark = pytest.mark.filterwarnings("ignore:unclosed <socket.socket.*type=2:ResourceWarning")


def mdns_has_stopped():
    return not any(thread.name == "vgc-mdns" for thread in threading.enumerate())


@pytest.fixture(autouse=True)
def _one_test_at_a_time():
    until(mdns_has_stopped)


def test_on_loopback_alone_they_link_and_heal_and_release_everything(link):
    link("connect:127.0.0.1:9").poll(0.001)  # So that this thread's waker is counted.
    before = open_descriptors()
    sharer = link("share")
    joiner = link(f"join:{sharer.invitation}")
    logs = Log(sharer), Log(joiner)
    until(lambda: sharer.connected and joiner.connected, sharer, joiner)
    assert "@" not in sharer.invitation
    joiner.drop()
    until(lambda: all(log.states == [True, False, True] for log in logs), sharer, joiner)
    sharer.send(b"hello")
    assert until(lambda: logs[1].messages, sharer, joiner) == [b"hello"]
    until(mdns_has_stopped, sharer, joiner)  # Nothing announces while the seat is taken.
    for ours in (sharer, joiner):
        ours.disable()
    until(lambda: open_descriptors() <= before)


def test_garbage_silence_and_a_wrong_code_do_not_keep_the_friend_out(link, dial):
    sharer = link("share")
    until(lambda: sharer.status.code is Code.LISTENING, sharer)
    (route,) = sharer._manager.finder._routes.values()
    callers = [dial(route._listener.port) for _ in range(40)]
    callers[-1].write(b"GET / HTTP/1.1\r\n\r\n")
    until(lambda: callers[0].has_ended() and callers[-1].has_ended(), sharer)
    with socket.socket(type=socket.SOCK_DGRAM) as noise:
        for size in range(12, 200):
            noise.sendto(b"\0\0\x84\0\0\0\0\1" + os.urandom(size), ("127.0.0.1", 5353))
    code = sharer.invitation
    stranger = link(f"join:{code[:-1]}{int(code[-1]) ^ 1}")
    until(lambda: stranger.status.code is sharer.status.code is Code.WRONG_CODE, sharer, stranger)
    friend = link(f"join:{code}")
    until(lambda: sharer.connected and friend.connected, sharer, friend)


def test_a_crowd_at_the_mailbox_is_let_in_one_at_a_time(link, dial, clock):
    sharer = link("share")
    until(lambda: sharer.status.code is Code.LISTENING, sharer)
    (route,) = sharer._manager.finder._routes.values()
    clock.hold()
    callers = [dial(route._listener.port) for _ in range(10)]
    for caller in callers:
        caller.write(
            RelayHello(Role.JOIN, short_mailbox(sharer.invitation[:6]), bytes(16)).encode()
        )
    until(lambda: all(caller.seen for caller in callers), sharer)
    assert sorted(caller.seen[5] for caller in callers) == [Reply.PAIRED] + 9 * [Reply.FULL]


def test_between_two_computers_whose_cable_is_plugged_in_late(stack, spawn, link):
    other = Host(stack)
    echo = spawn(command=[*other.prefix, *vgc_command("echo", "share")])
    until(lambda: "the invitation is" in echo.err())
    other.cable("lan", "10.1.0.2/24", None, "10.1.0.1/24")
    joiner = link("join:" + echo.err().split("the invitation is ")[1].split()[0])
    assert joiner.wait_connected(20) and "10.1.0.2" in joiner.status
    joiner.send(b"hello")
    assert joiner.receive(10) == b"hello"


def test_a_strangers_words_stay_text(stack):
    announcement = mdns.Announcement(mdns.GAMES, "é" * 40 + ".", 9, "pong")
    stack.callback(announcement.close)
    rude = stack.enter_context(Zeroconf(["127.0.0.1"]))
    note = {"note": b"\x1b[2J\xff"}
    info = ServiceInfo(
        mdns.GAMES, f"a\u202eb-1.{mdns.GAMES}", 9, properties=note, server="a.local."
    )
    info.addresses = [socket.inet_aton("127.0.0.1")]
    rude.register_service(info, cooperating_responders=True)
    browser = stack.enter_context(contextlib.closing(mdns.Browser(mdns.GAMES)))
    until(lambda: len(browser.services) == 2)
    assert sorted((each.name, each.note) for each in browser.services) == [
        (r"a\u202eb", "\\x1b[2J\ufffd"),
        ("é" * 27, "pong"),
    ]
    announcement.close()
    until(lambda: len(browser.services) == 1)


def test_an_answer_that_was_waiting_does_not_follow_the_goodbye(stack):
    asker = stack.enter_context(Zeroconf(["127.0.0.1"]))
    browser = stack.enter_context(contextlib.closing(mdns.Browser(mdns.GAMES)))
    announcement = stack.enter_context(contextlib.closing(mdns.Announcement(mdns.GAMES, "a", 9)))
    until(lambda: browser.services)
    query = DNSOutgoing(0)
    query.add_question(DNSQuestion(mdns.GAMES, const._TYPE_PTR, const._CLASS_IN))
    asker.send(query)
    time.sleep(0.95)  # What has just been announced is said again only after a second.
    announcement.close(wait=20)
    until(lambda: not browser.services)


def serve_and_announce(spawn, port, *flags):
    """It waits for mDNS to start for as long as a busy machine needs."""
    source = f"from companion.commands import serve; serve._ANNOUNCE_TIME = {PATIENCE}\n"
    source += "from companion.cli import main; main()"
    words = "serve", f"listen:{port}", "--announce", *flags
    return spawn(command=[sys.executable, "-c", source, *words])


def test_a_server_that_announces_is_listed_until_it_stops(spawn, port, stack, monkeypatch):
    server = serve_and_announce(spawn, port)
    nearby = stack.enter_context(contextlib.closing(Nearby()))
    (host,) = until(lambda: "announced" in server.err() and nearby.hosts)
    assert host.address == f"127.0.0.1:{port}" and "pong" in host.games
    latecomer = stack.enter_context(contextlib.closing(Nearby()))
    until(lambda: latecomer.hosts)  # In place of the fixed time for which the command listens.
    monkeypatch.setattr(devices, "Nearby", lambda: latecomer)
    monkeypatch.setattr(devices, "_SEARCH_TIME", 0)
    assert f"connect:{host.address}" in CliRunner().invoke(devices.command).stdout
    server.terminate()
    until(lambda: not nearby.hosts)


def test_a_server_that_drains_is_not_listed_while_its_match_goes_on(spawn, port, stack):
    server = serve_and_announce(spawn, port, "--drain", "600")
    nearby = stack.enter_context(contextlib.closing(Nearby()))
    until(lambda: "announced" in server.err() and nearby.hosts)
    player = stack.enter_context(Client(maze.RULES, f"connect:127.0.0.1:{port}"))
    until(lambda: player.update(maze.bot) or (player.session and player.session.state))
    server.terminate()
    until(lambda: player.update(maze.bot) or not nearby.hosts)
    assert not player.ended and server.poll() is None


def test_a_game_hosted_from_the_menu_is_in_the_join_menu_of_the_same_game(stack):
    host, guest, other = open_stage(stack), open_stage(stack), open_stage(stack, "maze")
    host.do(Key("down"), Key("return"))
    for stage in (guest, other):
        stage.do(Key("down"), Key("down"), Key("return"))
    guest.wait("127.0.0.1:12977", host)
    until(lambda: other.scene._nearby.hosts)
    assert "nearby" not in other.do()
    guest.do(Key("right"), Key("return"))
    guest.wait("you", host)
    host.do(Key("escape"))
    until(lambda: not other.scene._nearby.hosts)


def test_nothing_announces_unless_asked(stack, spawn, link, port, relay):
    ear = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    ear.bind(("", 5353))
    group = socket.inet_aton("224.0.0.251") + socket.inet_aton("127.0.0.1")
    ear.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, group)
    ear.setblocking(False)
    server = spawn("serve", f"listen:{port}")
    links = link("listen"), link(f"share:{relay.address}")
    open_stage(stack, endpoint=f"listen:{free_port()}").wait("hosting")
    until(lambda: "serving" in server.err() and links[1].status.code is Code.LISTENING, *links)
    settle(*links)
    assert mdns_has_stopped()
    with pytest.raises(BlockingIOError):
        ear.recv(1)
