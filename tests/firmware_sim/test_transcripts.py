"""The simulator against byte-exact recordings of the real firmware's parser."""

import json

import pytest
import serial

from firmware_sim.firmware import Firmware
from support import DATA

CASES = json.loads((DATA / "console-transcripts.json").read_text())["cases"]
each_case = pytest.mark.parametrize("case", CASES, ids=[case["name"] for case in CASES])

QUIET_ECHO = """
def init(): pass
def update(): pass
def message_received(data): send_message(data)
"""


def act(action, set_enabled, send):
    if action.startswith("send "):
        send(action.removeprefix("send ").encode())
    else:
        set_enabled(action == "enable")


@each_case
@pytest.mark.parametrize("bytewise", [False, True])
def test_the_parser_reproduces_the_recording(case, bytewise):
    written = bytearray()
    firmware = Firmware(written.extend, lambda data: firmware.send(data), lambda finding: None)
    for step in case["steps"]:
        if "game" in step:
            act(step["game"], firmware.set_enabled, firmware.send)
        data, size = bytes.fromhex(step.get("pc_writes", "")), 1 if bytewise else 64
        for at in range(0, len(data), size):
            firmware.receive(data[at : at + size], whole=(at + size) % 64 == 0)
        assert written.hex() == step["console_writes"]
        written.clear()


@each_case
@pytest.mark.parametrize("socket", [False, True], ids=["pty", "socket"])
def test_the_console_reproduces_the_recording_on_its_port(case, socket, console, tmp_path, stack):
    (tmp_path / "game.py").write_text(QUIET_ECHO)
    sim = console(tmp_path / "game.py", socket=socket, clock="manual")
    port = stack.enter_context(serial.serial_for_url(sim.port, 115200, timeout=10))
    for step in case["steps"]:
        if "game" in step:
            act(step["game"], sim.set_multiplayer, sim.send)
        else:
            port.write(bytes.fromhex(step["pc_writes"]))
            sim.advance(0.03)
        sim.debug("end of step")
        expected = bytes.fromhex(step["console_writes"]) + b"end of step\r\n"
        assert port.read_until(b"end of step\r\n") == expected
