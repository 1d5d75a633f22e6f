"""Run with pytest. The fixtures come with vgc-multiplayer; there is nothing to import."""

import struct

import pytest
import serial


def test_a_replug_is_survived(vgc_console):
    link = vgc_console.link()
    vgc_console.replug()
    link.wait_until(lambda: link.stats.connections == 2)
    link.send(b"still there?")
    link.wait_until(lambda: vgc_console.received == [b"still there?"])


@pytest.mark.vgc_console("player")
def test_the_player_stays_on_the_screen(vgc_console):
    x, y, _facing = struct.unpack("<hhBx", vgc_console.link().receive(5))
    assert 0 <= x < 128 and 0 <= y < 128


@pytest.mark.vgc_console(socket=True)
def test_the_console_can_speak_first(vgc_console):
    link = vgc_console.link()
    vgc_console.send(b"hello")
    link.expect(b"hello")


def test_a_careless_tool_is_caught(vgc_console):
    vgc_console.expect_finding("split-length")
    with serial.serial_for_url(vgc_console.port) as port:
        port.write(b"32BLUSER\x2d\x00" + bytes(45) + b"32BLUSER\x04\x00oops")


def test_two_links_with_no_console(vgc_pair):
    host, guest = vgc_pair
    guest.message_received = lambda data: guest.send(data.upper())
    host.send(b"ping")
    host.expect(b"PING")
