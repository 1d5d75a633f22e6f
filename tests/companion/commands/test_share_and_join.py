"""share, join and relay, and the other commands with an invitation."""

import json
import os
import select
import sys

import pytest
from click.testing import CliRunner

from companion.cli import vgc
from companion.commands import join
from companion.traffic.diagnose import explain
from support import PATIENCE, Log, free_port, run_vgc, until
from vgc_multiplayer.pipe.transports.endpoint import Connect, Listen
from vgc_multiplayer.reasons import Code, Status


@pytest.fixture
def joined(monkeypatch):
    """The game's and the friend's endpoints, for each ``vgc join`` that got as far as linking."""
    given = []
    monkeypatch.setattr(join, "play_with_friend", lambda *endpoints, **_: given.append(endpoints))
    return given


def invoke(*arguments, **options):
    return CliRunner().invoke(vgc, list(map(str, arguments)), **options)


def test_a_console_plays_a_desktop_game_and_a_relay_that_restarts(spawn, console, link, port):
    relay, sim, game_port = spawn("relay", f"listen:127.0.0.1:{port}"), console(), free_port()
    until(lambda: "relaying on" in relay.err())
    share = spawn("share", sim.endpoint, "--relay", f"127.0.0.1:{port}")
    game = link(f"listen:127.0.0.1:{game_port}")
    log, invitation = Log(game), share.first_line()
    join = spawn("join", *invitation.split("-"), f"connect:127.0.0.1:{game_port}")
    until(lambda: game.connected, game)
    game.send(b"before")
    until(lambda: log.messages == [b"before"], game)  # The console echoes.
    until(lambda: all("round trip to the friend" in each.err() for each in (share, join)), game)

    relay.terminate()
    assert relay.wait() == 0
    spawn("relay", f"listen:127.0.0.1:{port}")
    until(lambda: join.out().count("friend: connected") == 2 and len(log.states) == 3, game)
    game.send(b"after")
    until(lambda: log.messages == [b"before", b"after"], game)
    assert log.states == [True, False, True] and sim.findings == []
    assert "game: connected to a console" in share.out()
    assert invitation[7:13] not in relay.err() + join.out() + join.err()


def test_the_relay_may_come_from_the_environment_and_json_follows_the_invitation(
    spawn, relay, console, link, monkeypatch
):
    monkeypatch.setenv("VGC_RELAY", relay.address)
    share = spawn("share", console().endpoint, "--json")
    assert share.first_line().endswith(f"@{relay.address}")
    until(lambda: share.out().count("\n") > 1, link(f"join:{share.first_line()}"))
    assert json.loads(share.out().splitlines()[1])["kind"] == "connected"


def test_a_friend_waits_for_the_game_and_is_dropped_for_a_message_that_could_halt_it(
    spawn, relay, console, link
):
    sim = console()
    sim.set_multiplayer(False)
    share = spawn("share", sim.endpoint, "--relay", relay.address)
    friend = link(f"join:{share.first_line()}")
    log = Log(friend)
    until(lambda: friend.status.code is Code.WAITING and "round trip" in share.err(), friend)
    sim.set_multiplayer(True)
    until(lambda: friend.connected, friend)
    with friend.batch():
        for message in (b"32BLERSE" * 64, bytes(513), b"after the gap"):
            friend.send(message)
    until(lambda: log.states == [True, False, True] and "--max-message" in share.err(), friend)
    friend.send(b"next")
    until(lambda: b"next" in sim.received, friend)
    assert (sim.received, sim.findings) == ([b"32BLERSE" * 64, b"next"], [])


@pytest.mark.slow
@pytest.mark.parametrize("command", ["bridge", "share", "join"])
def test_a_bridge_works_behind_its_window(spawn, relay, console, link, monkeypatch, command):
    pytest.importorskip("imgui_bundle")
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    sim = console()
    if command == "share":
        process = spawn("share", sim.endpoint, "--relay", relay.address, "--gui")
        friend = link(f"join:{process.first_line()}")
    else:
        friend = link(f"share:{relay.address}")
        process = spawn(command, f"join:{friend.invitation}", sim.endpoint, "--gui")
    assert friend.wait_connected(60) and friend.send(b"hi") and friend.receive(20) == b"hi"
    process.terminate()
    until(process.ended, friend)
    assert process.returncode == 0 and "|hi|" not in process.out()


def test_a_bridge_guards_its_console_too_and_a_flag_raises_the_limit(spawn, relay, console, link):
    sim, friend = console(), link(f"share:{relay.address}")
    bridge = spawn("bridge", f"join:{friend.invitation}", sim.endpoint, "--max-message", 1500)
    until(lambda: friend.connected, friend)
    friend.send(bytes(1500))
    friend.send(bytes(1501))
    until(lambda: "1,501 bytes" in bridge.err() and sim.received, friend)
    assert sim.received == [bytes(1500)]


def test_any_command_can_share_and_a_wrong_code_ends_any_that_joins(spawn, relay):
    echo = spawn("echo", f"share:{relay.address}")
    until(lambda: "the invitation is" in echo.err())
    invitation = echo.err().split("the invitation is ")[1].split()[0]
    wrong = f"{invitation[:7]}{(int(invitation[7:13]) + 1) % 10**6:06}{invitation[13:]}"
    done = run_vgc("join", wrong, f"listen:127.0.0.1:{free_port()}")
    assert done.returncode == 1 and "wrong code" in done.stderr
    until(lambda: "wrong code" in echo.err())
    assert run_vgc("ping", f"join:{invitation}", "--count", 3, "--wait", PATIENCE).returncode == 0


@pytest.mark.parametrize(
    ("typed", "endpoint"),
    [
        ("111111-222222@host", "usb"),
        ("111111 222222 @host", "usb"),
        ("111 111 222 222 @ host", "usb"),
        ("111111222222@host auto:9", "auto:9"),
        ("111111 - 222222@host COM3", "COM3"),
        ("111111-222222@host ./console", "./console"),
        ("111111-222222@host listen", "listen"),
        ("auto 111111-222222@host", "auto"),
        ("111111-222222@host :)", "usb"),
        ("111111-222222@host see you soon", "usb"),
        ("use \u201c111111-222222@host\u201d, thanks", "usb"),
        ("111111-222222@host is what I share", "usb"),
        ("111111-222222@host see you soon usb:123456789012", "usb:123456789012"),
        ("run `vgc join 111111-222222@host auto`, and/or call", "auto"),
    ],
)
def test_an_invitation_may_be_typed_as_several_words(joined, typed, endpoint):
    assert invoke("join", *typed.split()).exit_code == 0
    assert joined == [(endpoint, "join:111111-222222@host")]


@pytest.mark.parametrize("endpoint", [[], ["auto"]])
def test_with_no_invitation_join_asks_for_one(joined, endpoint):
    result = invoke("join", *endpoint, input="Hi!\r\nUse '111111-222222@host'.\r\nAnn\r\n")
    assert "invitation" in result.stderr and not result.stdout
    assert joined == [(endpoint[0] if endpoint else "usb", "join:111111-222222@host")]
    result = invoke("join", *endpoint, input="111111-22222\nAnn\n")
    assert result.exit_code == 2 and "this one has 11" in result.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pty")
def test_at_a_terminal_join_asks_again_and_leaves_the_shell_none_of_the_paste(
    joined, stack, monkeypatch, capsys
):
    keyboard, terminal = os.openpty()
    stack.callback(os.close, keyboard)
    monkeypatch.setattr("sys.stdin", stack.enter_context(open(terminal)))  # noqa: SIM115
    os.write(keyboard, b"111111-22222\n111111-222222\nreboot if it fails\n")
    join.command([], standalone_mode=False)
    assert joined == [("usb", "join:111111-222222")] and "has 11" in capsys.readouterr().err
    assert not select.select([terminal], [], [], 0)[0]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["join", "111111-22222", "auto"], "12 digits"),
        (["join", "auto"], "no invitation was given"),
        (["join", "111111-222222", "or", "333333-444444"], "more than one invitation"),
        (["join", "111111-222222", "with", "usb", "or", "auto"], "more than one word"),
        (["join", "111111-222222", "auto:x"], "a port is"),
        (["doctor", "111111-22222"], "this one has 11"),
        (["play", "pong", "--join", "111111-22222"], "this one has 11"),
        (["join", "111111-222222", "nowhere"], "no kind of endpoint"),
        (["share", "--relay", "host:0"], "a port is"),
        (["share", "--convert"], "--convert needs --types"),
        (["relay", "auto"], "listen["),
        (["relay", "--max-wait", "0"], "--max-wait"),
        (["relay", "--max-bytes", "0"], "--max-bytes"),
    ],
)
def test_bad_arguments(arguments, words):
    result = invoke(*arguments)
    assert result.exit_code == 2 and words in result.stderr and "22222" not in result.stderr


def test_doctor_walks_an_invitation(doctor, spawn, relay, port):
    def walk(target, code):
        result = doctor(target, finds=[code])
        return result.stdout.count("ok  "), result.stderr.partition("Error")[2]

    echo = spawn("echo", f"share:{relay.address}")
    until(lambda: "the invitation is" in echo.err())
    invitation = echo.err().split("the invitation is ")[1].split()[0]
    mailbox, secret = (int(half) for half in invitation[:13].split("-"))
    for target, code, steps, words in [
        (f"111111-222222@127.0.0.1:{port}", Code.NOT_LISTENING, 1, "relay"),
        (f"{mailbox ^ 1:06}-{secret:06}@{relay.address}", Code.NOT_SHARED, 4, "first six digits"),
        (
            f"join:{mailbox:06}-{secret ^ 1:06}@{relay.address}",
            Code.WRONG_CODE,
            6,
            "last six digits",
        ),
        ("111111-222222", Code.NO_DISCOVERY, 0, "VGC_MDNS"),
    ]:
        passed, error = walk(target, code)
        assert passed == steps and words in error, error
    assert walk(invitation, Code.CONNECTED) == (8, "")
    assert walk(f"share:{relay.address}", Code.LISTENING) == (4, "")
    no_game = spawn("share", f"listen:127.0.0.1:{port}", "--relay", relay.address)
    assert walk(no_game.first_line(), Code.WAITING) == (7, "")


def test_doctor_mentions_routers_only_where_one_could_be_in_the_way(port):
    def fix(endpoint, code):
        return explain(endpoint, Status(code, "it failed"), unstuck=False)[1]

    for code in (Code.UNREACHABLE, Code.CONNECTING, Code.NOT_LISTENING):
        assert "router" in (text := fix(Connect("192.0.2.1", port), code)) and "vgc share" in text
        assert "router" not in fix(Connect("localhost", port), code)
    assert "vgc share" in fix(Listen(None, port), Code.LISTENING)


def test_join_gives_its_baud_rate_to_the_games_port(joined):
    invoke("join", "111111", "222222", "serial:loop://", "--baud", "9600")
    assert joined == [("serial:loop://@9600", "join:111111-222222")]
