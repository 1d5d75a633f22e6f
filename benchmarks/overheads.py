"""What the pipe costs a game that is doing nothing, is being flooded, or is just starting."""

import contextlib
import gc
import os
import socket
import subprocess
import sys
import tempfile
import time
import timeit

from vgc_multiplayer import Link, poll_all
from vgc_multiplayer.pipe.waiting.descriptors import READ, waiter

from .harness import BESIDE, free_port, helper, import_beside, table

FLOODS = {
    "empty messages": b"32BLUSER\0\0",
    "16-byte messages": b"32BLUSER\x10\0" + bytes(16),
    "65,535-byte messages": b"32BLUSER\xff\xff" + bytes(65535),
    "announcements": b"32BLMLTI\1",
    "leaving and returning": b"32BLMLTI\0" + b"32BLMLTI\2",
}


def idle_polls(settings):
    count, port = settings.count(50_000), free_port()
    endpoints = {
        "connected": f"listen:127.0.0.1:{port}",
        "its peer": f"connect:127.0.0.1:{port}",
        "listening": f"listen:127.0.0.1:{free_port()}",
        "being refused": f"connect:127.0.0.1:{free_port()}",
        "scanning USB": "usb:NO-SUCH-CONSOLE",
    }
    with contextlib.ExitStack() as stack:
        links = {name: stack.enter_context(Link(where)) for name, where in endpoints.items()}
        while not (links["connected"].connected and links["its peer"].connected):
            poll_all(links.values(), 0.01)
        del links["its peer"]
        if os.environ.get(BESIDE):
            beside = import_beside().Link(f"listen:127.0.0.1:{free_port()}")
            links["listening (beside)"] = stack.enter_context(beside)
        quiet = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        calls = {"bare": ("call(0)", waiter({quiet.fileno(): READ}))}
        calls |= {name: ("call()", link.poll) for name, link in links.items()}
        found = settings.medians(
            {
                name: lambda c=c: timeit.timeit(c[0], globals={"call": c[1]}, number=count) / count
                for name, c in calls.items()
            }
        )
    bare = found.pop("bare")
    return [
        [f"idle poll, {name}", f"{1e9 * each:.0f} ns, {each / bare:.2f}× the bare poll(2)"]
        for name, each in found.items()
    ]


def flood(pipe, port, unit):
    block = unit * max(1, 500_000 // len(unit))
    with socket.create_connection(("127.0.0.1", port)) as sock, contextlib.suppress(OSError):
        sock.sendall(b"32BLMLTI\2")
        while True:
            sock.sendall(block)
            with contextlib.suppress(BlockingIOError):
                sock.recv(1 << 20, socket.MSG_DONTWAIT)


def worst_poll(settings, unit):
    """In processor time, so that being descheduled does not count as ours."""
    port, times = free_port(), []
    with Link(f"listen:127.0.0.1:{port}") as link, helper(flood, port, unit):
        link.message_received = len
        assert link.wait_connected(10)
        gc.collect()
        end = time.monotonic() + settings.scale
        while time.monotonic() < end:
            began = time.thread_time()
            link.poll(0)
            times.append(time.thread_time() - began)
    return f"{1000 * max(times):.2f} ms, of {len(times):,} polls"


def import_time(modules, environment):
    source = (
        "import sys, time; before = set(sys.modules); began = time.perf_counter();"
        f"import {modules}; print(time.perf_counter() - began, *set(sys.modules) - before)"
    )
    words = subprocess.check_output([sys.executable, "-c", source], text=True, env=environment)
    seconds, *loaded = words.split()
    return float(seconds), loaded


def imports(settings):
    with tempfile.TemporaryDirectory() as cache:  # Both from bytecode, as once installed.
        environment = os.environ | {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}
        loaded = import_time("vgc_multiplayer", environment)[1]
        standard = ", ".join(sorted({name.split(".")[0] for name in loaded} - {"vgc_multiplayer"}))
        # The quickest of many: a process's start is short, and noise only ever adds to it.
        rounds = [
            [import_time(names, environment)[0] for names in ("vgc_multiplayer", standard)]
            for _ in range(4 * settings.rounds)
        ]
        ours, theirs = map(min, zip(*rounds, strict=True))
    return ["import", f"{1000 * ours:.1f} ms, {ours / theirs:.2f}× its standard modules alone"]


def run(settings):
    rows = idle_polls(settings)
    rows += [
        [f"worst poll, flood of {name}", worst_poll(settings, u)] for name, u in FLOODS.items()
    ]
    table("Overheads", ["", "measured"], [*rows, imports(settings)])
