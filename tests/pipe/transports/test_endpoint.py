import socket
import sys

import pytest

from support import until
from vgc_multiplayer import Code, Link
from vgc_multiplayer.pipe.transports.endpoint import Auto, Connect, Listen, Serial, parse_endpoint


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("auto", Auto(12977)),
        ("auto:5000", Auto(5000)),
        ("listen", Listen(None, 12977)),
        ("listen:5000", Listen(None, 5000)),
        ("listen:127.0.0.1:5000", Listen("127.0.0.1", 5000)),
        ("listen:[::1]:5000", Listen("::1", 5000)),
        ("connect:localhost", Connect("localhost", 12977)),
        (" connect:127.0.0.1:5000\r\n", Connect("127.0.0.1", 5000)),
        ("connect:[::1]", Connect("::1", 12977)),
        ("usb", Serial(None, True)),
        ("usb:E661385283", Serial("E661385283", True)),
        ("usb:loop://", Serial("loop://", True)),
        ("/dev/ttyACM0", Serial("/dev/ttyACM0", True)),
        ("COM3", Serial("COM3", True)),
        (r"\\.\COM12", Serial(r"\\.\COM12", True)),
        ("socket://127.0.0.1:7", Serial("socket://127.0.0.1:7", True)),
        ("serial:loop://", Serial("loop://", False)),
    ],
)
def test_valid_forms(text, meaning):
    parsed = parse_endpoint(text)
    assert (type(parsed), parsed) == (type(meaning), meaning)


@pytest.mark.parametrize(
    "text",
    [
        *["", "tcp:1", "localhost", "auto:", "auto:x", "auto:0", "auto:²", "usb:", "serial"],
        *["listen:65536", "listen:host", "listen::5", "listen:-1", "connect", "connect::5"],
        *["connect:host:", "connect:::1", "connect:[::1", "connect:[x]", "connect:a b"],
        *["connect:a\0b", "socket://:x"],
    ],
)
def test_a_malformed_endpoint_names_the_valid_forms(text):
    with pytest.raises(ValueError, match=r"bad endpoint.*connect:HOST\[:PORT\]"):
        Link(text)


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS has only one loopback address")
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_listener_that_names_a_host_answers_nowhere_else(link, port, host):
    listener = link(f"listen:{host}:{port}")
    until(lambda: listener.status.code is Code.LISTENING, listener)
    socket.create_connection(("127.0.0.1", port)).close()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.2", port))
