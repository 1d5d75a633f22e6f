"""Finding consoles by USB id, with ptys standing on a made-up bus."""

import errno
import os
import subprocess
import sys
import threading

import pytest
import serial

from support import (
    channel_of,
    frame,
    manager_of,
    needs_device,
    needs_linux,
    needs_pty,
    settle,
    shake,
    until,
)
from vgc_multiplayer.pipe.transports import ports

pytestmark = needs_device


@pytest.mark.parametrize("usb_id", [(0xCAFE, 0x4003), (0x0483, 0x5740), (0x2E8A, 0x1101)])
def test_c11_a_console_plugged_in_later_is_found_by_its_id(usb, console, device_of, link, usb_id):
    ours = link("usb")
    settle(ours)
    assert ours.status == "waiting for a console to be plugged in"
    usb.plug(device_of(console()), usb_id=usb_id)
    assert ours.wait_connected(10)


def test_c11_only_a_handshake_confirms_and_other_ids_get_no_byte(
    usb, console, device_of, link, pty
):
    gadget, modem, real = pty(), pty(), device_of(console())
    usb.plug(gadget.path, "GADGET")
    usb.plug(modem.path, "MODEM", usb_id=(0x1234, 0x5678))
    ours = link("usb")
    gadget.expect(shake(1), ours)
    usb.plug(real, "REAL")
    assert ours.wait_connected(10)
    assert real in ours.status
    assert modem.seen == b""


@needs_pty
@pytest.mark.parametrize("name", ["usb", "usb:MINE", "by path"])
def test_c11_a_console_is_followed_to_a_new_port_and_not_swapped_for_another(
    usb, console, link, name, tmp_path, clock, monkeypatch
):
    monkeypatch.setattr(ports, "is_pty", lambda device: False)
    mine, other = console(link=tmp_path / "before"), console()
    other.set_multiplayer(False)
    usb.plug(str(tmp_path / "before"), "MINE")
    usb.plug(other.port, "OTHER")
    ours = link(str(tmp_path / "before") if name == "by path" else name)
    assert ours.wait_connected(10)
    until(lambda: len(manager_of(ours).streams) == 1, ours)
    other.set_multiplayer(True)

    del usb["MINE"]
    mine.stop()
    until(lambda: not ours.connected, ours)
    for _ in range(4):
        clock.skip(1)
        assert not ours.wait_connected(0.1)
    usb.plug(console(link=tmp_path / "after").endpoint[4:], "MINE")
    assert ours.wait_connected(10)
    assert "after" in ours.status


def test_serial_treats_a_port_as_a_console_if_its_id_says_so(usb, pty, link):
    peer = pty()
    usb.plug(peer.path)
    ours = link(f"serial:{peer.path}")
    peer.expect(shake(1), ours)
    peer.write(shake(2))
    assert ours.wait_connected(10)
    ours.send(b"odd")
    peer.expect(frame(b"odd") + b"\0", ours)


def test_a_slow_or_failing_scan_stays_off_the_frame(link, monkeypatch):
    gate = threading.Event()

    def scan():
        gate.wait()
        raise TypeError("a port vanished")

    monkeypatch.setattr(ports, "list_ports", scan)
    ours = link("usb")
    settle(ours)
    gate.set()
    until(lambda: "cannot list the serial ports" in ours.status, ours)


@needs_pty
def test_a_missing_permission_names_dialout_is_logged_once_and_heals(
    console, link, monkeypatch, caplog, clock
):
    attempts = []

    def denied(*args, **options):
        attempts.append(args)
        raise serial.SerialException(errno.EACCES, "could not open port")

    with monkeypatch.context() as patch:
        patch.setattr(serial, "serial_for_url", denied)
        ours = link(console().endpoint)
        until(lambda: clock.skip(0.3) or len(attempts) > 3, ours)
    assert "dialout" in ours.status
    assert len(caplog.records) == 1
    assert ours.wait_connected(10)


@needs_linux
def test_a_real_port_that_another_program_holds_is_skipped_then_taken_exclusively(
    console, link, monkeypatch, stack
):
    import fcntl

    monkeypatch.setattr(ports, "is_pty", lambda device: False)
    sim = console()
    with open(sim.port, "rb", opener=lambda path, _: os.open(path, os.O_NOCTTY)) as port:
        flasher = subprocess.Popen(
            [sys.executable, "-c", "input()"], stdin=subprocess.PIPE, pass_fds=[port.fileno()]
        )
    stack.enter_context(flasher)
    ours = link(sim.endpoint)
    until(lambda: f"(process {flasher.pid})" in ours.status, ours)
    flasher.communicate(b"\n")
    assert ours.wait_connected(10)
    tiocgexcl = 0x80045440
    assert fcntl.ioctl(channel_of(ours).fd, tiocgexcl, bytes(4)) != bytes(4)
