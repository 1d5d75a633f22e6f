"""Bare hosts, wherever a command takes an endpoint."""

import socket

import pytest
from click.testing import CliRunner

from companion.cli import vgc
from companion.endpoints import typed_endpoint
from companion.terminal.invitation import split_invitation_and_endpoint
from support import PATIENCE, run_vgc, until

CODE = "481516-234200"


@pytest.mark.parametrize(
    ("typed", "address"),
    [
        ("localhost", "localhost:12977"),
        (" LocalHost:5000 ", "LocalHost:5000"),
        ("example.org:5000", "example.org:5000"),
        ("pi.local.", "pi.local.:12977"),
        ("ec2-203-100-113-125.example.org", "ec2-203-100-113-125.example.org:12977"),
        ("192.0.2.7", "192.0.2.7:12977"),
        ("::1", "[::1]:12977"),
        ("fe80::1%eth0", "[fe80::1%eth0]:12977"),
        ("[2001:db8::7]:80", "[2001:db8::7]:80"),
    ],
)
def test_a_bare_host_is_dialled_or_listened_on(typed, address):
    assert typed_endpoint(typed) == f"connect:{address}"
    listening = typed_endpoint(typed, listen_port=12978)
    assert listening == f"listen:{address.replace('12977', '12978')}"


def test_a_server_takes_a_bare_port():
    assert typed_endpoint("5000", listen_port=12977) == "listen:5000"


@pytest.mark.parametrize(
    "endpoint", ["usb", "usb:a.b", "connect:pi", "COM3", "./a.b", "a.b/tty", "loop://", "listen:5"]
)
def test_any_other_endpoint_is_left_alone(endpoint):
    assert typed_endpoint(endpoint) == endpoint


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("monitor atuo", "Did you mean auto?"),
        ("echo lisen:5000", "Did you mean listen?"),
        ("ping conect:example.org", "Did you mean connect?"),
        ("monitor raspberrypi", "write connect:raspberrypi"),
        ("relay raspberrypi", "write listen:raspberrypi:12978"),
        ("serve tanks.py", "write --game tanks.py"),
        ("rooms raspberrypi", "is written connect:HOST"),
        ("monitor localhost:0", "a port is a number"),
        ("monitor 192.0.2", "no kind of endpoint"),
        ("monitor level2.jsonl", "no kind of endpoint"),
        ("monitor run.one", "no kind of endpoint"),
        (f"monitor {CODE}", "needs join:"),
        (f"monitor {CODE}@relay.example.org", "needs join:"),
        (f"monitor {CODE}.relay.example.org", "bad endpoint"),
        (f"monitor connect:{CODE}", "is it an invitation?"),
        (f"rooms {CODE}@relay.example.org:5000", "needs join:"),
        (f"share --relay {CODE}", "is it an invitation?"),
        (f"play pong --connect {CODE}", "is it an invitation?"),
    ],
)
def test_what_is_no_host_is_refused_without_a_look_up(arguments, words, monkeypatch, tmp_path):
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("it was looked up"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "run.one").touch()
    result = CliRunner().invoke(vgc, arguments.split())
    assert result.exit_code == 2 and words in result.stderr and "234200" not in result.stderr


@pytest.mark.parametrize(
    ("words", "meaning"),
    [
        (["localhost"], (None, "connect:localhost:12977")),
        ([CODE, "192.0.2.7:5000"], (CODE, "connect:192.0.2.7:5000")),
        ([f"Join me: {CODE}", "localhost"], (CODE, "connect:localhost:12977")),
        ([f"{CODE}@relay.", "example.org"], (f"{CODE}@relay.example.org", "usb")),
    ],
)
def test_join_tells_its_games_host_from_the_invitations(words, meaning):
    assert split_invitation_and_endpoint(words) == meaning


@pytest.mark.slow
def test_a_server_is_started_listed_and_diagnosed_by_its_bare_address(spawn, port):
    server = spawn("serve", f"127.0.0.1:{port}")
    until(lambda: f"127.0.0.1:{port}" in server.err())
    assert "no public rooms" in run_vgc("rooms", f"localhost:{port}").stderr
    assert "linked" in run_vgc("doctor", f"127.0.0.1:{port}", "--timeout", PATIENCE).stdout
