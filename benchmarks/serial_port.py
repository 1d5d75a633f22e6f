"""Round trips over a pty, against plain pyserial. The far end answers just as a console would."""

import contextlib
import os
import sys
from functools import partial

import serial

from vgc_multiplayer import Link

from .harness import BESIDE, helper, import_beside, on_core, seconds_each, table


def far_end(pipe):
    import tty

    with on_core(1):
        master, slave = os.openpty()
        tty.setraw(slave)
        pipe.send(os.ttyname(slave))
        while data := os.read(master, 65536):
            data = data.replace(b"32BLMLTI\1\0", b"32BLMLTI\2").replace(b"32BLMLTI\0\0", b"")
            while data:
                data = data[os.write(master, data) :]


def with_pyserial(port, message, count):
    for _ in range(count):
        port.write(message)
        port.read(len(message))


def with_link(link, message, count):
    for _ in range(count):
        link.send(message)
        link.receive(10)


def run(settings):
    if sys.platform == "win32":
        return
    count, rows = settings.count(2000), []
    with contextlib.ExitStack() as stack:
        classes = {"vgc-multiplayer": Link} | (
            {"beside": import_beside().Link} if os.environ.get(BESIDE) else {}
        )
        path = stack.enter_context(helper(far_end)).recv()
        port = stack.enter_context(serial.Serial(path, 115200, timeout=10))
        ways = {"pyserial": (with_pyserial, port)}
        for name, make in classes.items():
            link = stack.enter_context(make(f"usb:{stack.enter_context(helper(far_end)).recv()}"))
            assert link.wait_connected(10)
            ways[name] = with_link, link
        stack.enter_context(on_core(0))
        for size in (16, 512):
            found = settings.medians(
                {
                    name: partial(seconds_each, count, *way, bytes(size), count)
                    for name, way in ways.items()
                }
            )
            cells = [f"{1e6 * s:.1f} µs ({s / found['pyserial']:.2f}×)" for s in found.values()]
            rows.append([f"{size:,} bytes", *cells])
    table("Round trip over a pty", ["", *ways], rows)
