"""What serial ports there are, which are consoles, and who is using them."""

import contextlib
import os
import re
import sys
from pathlib import Path
from typing import NamedTuple

from serial.tools import list_ports as pyserial_ports

# C11: the first two ids are generic, so only a handshake confirms a console.
CONSOLE_IDS = {
    (0xCAFE, 0x4003): "VGC Zero",
    (0x0483, 0x5740): "32blit",
    (0x2E8A, 0x1101): "Tufty 2350",
}


class PortInfo(NamedTuple):
    device: str
    usb_id: tuple[int, int] | None = None
    serial_number: str | None = None
    description: str = ""

    @property
    def console(self) -> str | None:
        """The console that uses this USB id, if any."""
        return CONSOLE_IDS.get(self.usb_id) if self.usb_id else None


def list_ports() -> list[PortInfo]:
    """Ask the system, which can take a good part of a second."""
    return [
        PortInfo(
            found.device,
            None if found.vid is None or found.pid is None else (found.vid, found.pid),
            found.serial_number,
            "" if found.description in (None, "n/a") else found.description,
        )
        for found in sorted(pyserial_ports.comports())
    ]


def same_device(first: str, second: str) -> bool:
    return _real_name(first) == _real_name(second)


def _real_name(device: str) -> str:
    if sys.platform == "win32":  # There realpath would open the device, and may raise.
        return device.upper().removeprefix("\\\\.\\")
    return os.path.realpath(device)


def is_pty(device: str) -> bool:
    return re.fullmatch(r"/dev/(pts/|ttys)\d+", _real_name(device)) is not None


class Holder(NamedTuple):
    name: str
    pid: int


def holder_of(device: str) -> Holder | None:
    """Find a program that has the port open. Only Linux tells, and only of the user's own."""
    target = _real_name(device)
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            for descriptor in os.listdir(process / "fd"):
                with contextlib.suppress(OSError):
                    if os.readlink(f"{process}/fd/{descriptor}") == target:
                        name = (process / "comm").read_text(errors="replace")
                        return Holder("".join(filter(str.isprintable, name)), int(process.name))
    return None
