"""devices and doctor."""

import errno
import socket

import pytest
import serial
from click.testing import CliRunner

from companion.cli import vgc
from support import frame, until
from vgc_multiplayer import Code

SILENCE, LINK = Code.HANDSHAKING, Code.CONNECTED


def assert_fails(result, *words):
    assert result.exit_code == 1
    assert all(word in result.stderr for word in words), result.stderr


def test_devices_marks_the_likely_consoles_and_shows_their_names_as_text(usb):
    assert "No console" in CliRunner().invoke(vgc, ["devices"]).stderr
    usb.plug("/dev/ttyUSB0", "FTDI", usb_id=(0x0403, 0x6001))
    usb.plug("/dev/ttyACM0", "[red]\x1b[2J")
    lines = CliRunner().invoke(vgc, ["devices"]).stdout.splitlines()
    assert lines[1].split()[:4] == ["*", "/dev/ttyACM0", "cafe:4003", r"[red]\x1b[2J"]
    assert "VGC Zero" in lines[1] and lines[2].split() == ["/dev/ttyUSB0", "0403:6001", "FTDI"]


def test_a_healthy_console_passes_every_step(doctor, console):
    result = doctor(console().endpoint, finds=[LINK], timeout=10)
    assert (result.exit_code, result.stdout.count("ok  ")) == (0, 6)


def test_nothing_plugged_in(doctor, usb):
    result = doctor(finds=[Code.UNPLUGGED])
    assert_fails(result, "nothing is plugged in", "cable")
    assert result.stdout == ""


@pytest.mark.parametrize(
    ("code", "modem_manager", "words", "steps"),
    [
        (errno.EACCES, False, "dialout", 1),
        (errno.EBUSY, False, "in use by another program", 2),
        (errno.EBUSY, True, "ModemManager", 2),
    ],
)
def test_a_port_that_will_not_open(doctor, monkeypatch, code, modem_manager, words, steps):
    def refuse(*args, **options):
        raise serial.SerialException(code, "could not open port")

    monkeypatch.setattr(serial, "serial_for_url", refuse)
    monkeypatch.setattr("companion.traffic.diagnose.modem_manager_runs", lambda: modem_manager)
    result = doctor(
        "loop://", finds=[Code.PORT_IN_USE if code == errno.EBUSY else Code.NO_PERMISSION]
    )
    assert_fails(result, words)
    assert result.stdout.count("ok  ") == steps


def test_multiplayer_off(doctor, console):
    sim = console()
    sim.set_multiplayer(False)
    result = doctor(sim.endpoint, finds=[Code.MULTIPLAYER_OFF])
    assert_fails(result, "multiplayer off", "enable_multiplayer")


@pytest.mark.parametrize("on_socket", [False, True])
def test_c5_a_stuck_console_is_freed_only_by_unstick(doctor, console, on_socket):
    sim = console(socket=on_socket, heap=30_000)
    with serial.serial_for_url(sim.port) as port:
        port.write(frame(bytes(30_000))[:20])
    until(lambda: sim.findings)
    assert_fails(doctor(sim.endpoint, finds=[SILENCE], timeout=0.5), "possibly stuck", "--unstick")
    assert sim.received == []
    assert doctor(sim.endpoint, "--unstick", finds=[SILENCE, LINK], timeout=1).exit_code == 0
    assert [len(message) for message in sim.received] == [30_000]


def test_c13_a_console_that_stopped_receiving_is_told_to_be_replugged(doctor, console):
    sim = console()
    sim.stall_usb()
    assert_fails(doctor(sim.endpoint, finds=[SILENCE], timeout=0.5), "plug it in again")
    result = doctor(sim.endpoint, "--unstick", finds=[SILENCE, SILENCE], timeout=0.5)
    assert_fails(result, "plug it in again", "RESET")
    sim.replug()
    assert doctor(sim.endpoint, finds=[LINK], timeout=10).exit_code == 0


def test_tcp_troubles(doctor, port):
    connect, listen = f"connect:127.0.0.1:{port}", f"listen:127.0.0.1:{port}"
    assert_fails(doctor(connect, finds=[Code.NOT_LISTENING]), "nothing is listening", "--listen")
    assert_fails(doctor(listen, finds=[Code.LISTENING]), "--connect")
    assert_fails(doctor("connect:a..b", finds=[Code.UNKNOWN_HOST]), "unknown host")
    with socket.create_server(("127.0.0.1", port)):
        assert_fails(doctor(listen, finds=[Code.PORT_IN_USE]), "in use")
        assert_fails(doctor(connect, finds=[SILENCE]), "waiting for an answer", "another program")
