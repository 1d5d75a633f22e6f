"""Round trips over a pty, against plain pyserial. The far end answers just as a console would."""

import contextlib
import os
import sys

import serial

from vgc_multiplayer import Link

from .harness import helper, on_core, seconds_each, table


def far_end(pipe):
    import tty

    with on_core(1):
        master, slave = os.openpty()
        tty.setraw(slave)
        pipe.send(os.ttyname(slave))
        while data := os.read(master, 65536):
            if data.startswith(b"32BLMLTI"):
                data = b"32BLMLTI\2" if b"32BLMLTI\1" in data else b""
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
        paths = [stack.enter_context(helper(far_end)).recv() for _ in range(2)]
        port = stack.enter_context(serial.Serial(paths[0], 115200, timeout=10))
        link = stack.enter_context(Link(f"usb:{paths[1]}"))
        assert link.wait_connected(10)
        stack.enter_context(on_core(0))
        for size in (16, 1024):
            found = settings.medians(
                {
                    way: lambda way=way, end=end, size=size: seconds_each(
                        count, way, end, bytes(size), count
                    )
                    for way, end in ((with_pyserial, port), (with_link, link))
                }
            )
            theirs, ours = (1e6 * seconds for seconds in found.values())
            rows.append(
                [f"{size:,} bytes", f"{ours:.1f} µs", f"{theirs:.1f} µs", f"{ours / theirs:.2f}×"]
            )
    table("Round trip over a pty", ["", "vgc-multiplayer", "pyserial", "ratio"], rows)
