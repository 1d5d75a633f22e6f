"""Playing through a relay: the round trip, the relay's processor time, and the time to link."""

import contextlib
import multiprocessing
import os
import socket
import statistics
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from vgc_multiplayer import Code, Link
from vgc_multiplayer.pipe.transports.online.protocol import REPLY_SIZE, RelayHello, Role

from .forwarders import bare_forwarder, slow_line, without_delay
from .harness import free_port, helper, on_core, seconds_each, table, vgc

MESSAGE = bytes(16)
RECORD = bytes(5 + 10 + 16 + 16)  # That message, framed and sealed.
PAIRS, RATE, SECONDS = 1000, 20, 2
DISTANCE = 0.1  # The round trip between two distant players, half of it each side of the relay.


def dial(port):
    for _ in range(1000):
        with contextlib.suppress(ConnectionRefusedError):
            return without_delay(socket.create_connection(("127.0.0.1", port)))
        time.sleep(0.01)
    raise TimeoutError(f"nothing listens on {port}")


@contextlib.contextmanager
def forwarders():
    """Yield the port and process id of the bare forwarder, then those of our relay."""
    ports, crowd = (free_port(), free_port()), ("--max-per-address", 4000, "--max-attempts", 4000)
    with helper(bare_forwarder, ports[0]) as orders, contextlib.ExitStack() as stack:
        orders.recv()
        (bare,) = multiprocessing.active_children()
        with on_core(1):  # Which the relay inherits.
            command = "relay", f"listen:127.0.0.1:{ports[1]}", *crowd, "--max-bytes", 10**9
            relay = stack.enter_context(vgc(*command))
        dial(ports[1]).close()
        yield (ports[0], bare.pid), (ports[1], relay.pid)


def bare_echo(orders, port):
    with on_core(0), dial(port) as sock:
        while data := sock.recv(65536):
            sock.send(data)


def echo(orders, endpoint):
    with on_core(0), Link(endpoint) as link:
        orders.send(link.invitation)
        while True:
            if message := link.receive(None):
                link.send(message)


def round_trips(settings):
    def bare_trips(count):
        for _ in range(count):
            sock.send(MESSAGE)
            sock.recv(65536)

    def our_trips(count):
        for _ in range(count):
            link.send(MESSAGE)
            assert link.receive(5)

    with (
        forwarders() as ((bare_port, _), (relay_port, _)),
        helper(bare_echo, bare_port),
        helper(echo, f"share:127.0.0.1:{relay_port}") as sharer,
        dial(bare_port) as sock,
        Link(f"join:{sharer.recv()}") as link,
        on_core(0),
    ):
        assert link.wait_connected(20)
        count = settings.count(2000)
        trials = {"bare": bare_trips, "ours": our_trips}
        return settings.medians(
            {k: partial(seconds_each, count, v, count) for k, v in trials.items()}
        )


def processor_seconds(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def carry_load(sockets, pid):
    """Return the processor time for each message, and how many went through in a second."""
    before, began, sent = processor_seconds(pid), time.perf_counter(), 0
    each_second, total = len(sockets) * RATE, len(sockets) * RATE * SECONDS
    while sent < total:  # Evenly spread, a millisecond's worth at a time.
        due = min(total, int((time.perf_counter() - began) * each_second))
        for number in range(sent, due):
            sockets[number % len(sockets)].send(RECORD)
        sent = due
        time.sleep(0.001)
    elapsed = time.perf_counter() - began
    for sock in sockets:
        assert sock.recv(RATE * SECONDS * len(RECORD), socket.MSG_WAITALL)
    return (processor_seconds(pid) - before) / total, total / elapsed


def crowd(settings):
    import resource

    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 8192), hard))
    with forwarders() as (bare, relay), contextlib.ExitStack() as stack, on_core(0):
        sockets = {bare: [], relay: []}
        for _ in range(settings.count(PAIRS)):
            sockets[bare] += [stack.enter_context(dial(bare[0])) for _ in Role]
            mailbox = os.urandom(16)
            for role in Role:
                sockets[relay].append(sock := stack.enter_context(dial(relay[0])))
                sock.send(RelayHello(role, mailbox, mailbox).encode())
                sock.recv(REPLY_SIZE, socket.MSG_WAITALL)
            sockets[relay][-2].recv(REPLY_SIZE, socket.MSG_WAITALL)
        rounds = [[carry_load(sockets[k], k[1]) for k in sockets] for _ in range(settings.rounds)]
    return [
        [statistics.median(figures) for figures in zip(*results, strict=True)]
        for results in zip(*rounds, strict=True)
    ]


def join_from_cold(orders, invitation):
    """In a new process that has loaded no cryptography, and polls as a 200 Hz game would."""
    began, longest = time.perf_counter(), 0.0
    with Link(f"join:{invitation}") as link:
        while not link.connected:
            time.sleep(0.005)
            before = time.perf_counter()
            link.poll()
            longest = max(longest, time.perf_counter() - before)
        linked = time.perf_counter() - began
    orders.send((linked, longest))


def time_to_link(rounds, share, via=""):
    """Return the medians of the time to link, and of the longest poll on the way."""
    results = []
    for _ in range(rounds):
        with helper(echo, share) as sharer:
            invitation = sharer.recv().partition("@")[0] + via
            time.sleep(1.5)  # As long as it takes to pass it on, so no announcement is in the air.
            with helper(join_from_cold, invitation) as joiner:
                results.append(joiner.recv())
    return [statistics.median(figures) for figures in zip(*results, strict=True)]


def command_to_link(rounds, port):
    """From starting ``vgc join`` until the sharer has reached it, Python's start included."""
    results = []
    for _ in range(rounds):
        with Link(f"share:127.0.0.1:{port}") as link:
            link.wait_connected(0.3)
            began = time.perf_counter()
            with vgc("join", link.invitation, f"listen:127.0.0.1:{free_port()}"):
                while link.status.code is not Code.WAITING:  # No game comes to that ``vgc join``.
                    assert time.perf_counter() < began + 20
                    link.poll(0.001)
                results.append(time.perf_counter() - began)
    return statistics.median(results)


def by_mdns(rounds):
    """Only in a network namespace of its own, so that no multicast leaves this computer."""
    source = f"from benchmarks.online import time_to_link; print(*time_to_link({rounds}, 'share'))"
    script = 'ip link set lo up && exec "$0" -c "$1"'
    command = ["unshare", "--map-root-user", "--net", "sh", "-c", script, sys.executable, source]
    with contextlib.suppress(OSError, subprocess.CalledProcessError):
        return [float(word) for word in subprocess.check_output(command, text=True).split()]
    return None


def linking(settings):
    rounds, slow = min(settings.rounds, 5), free_port()
    with forwarders() as (_, (port, _)), helper(slow_line, slow, port, DISTANCE / 2) as line:
        line.recv()
        near, far = (f"127.0.0.1:{each}" for each in (port, slow))
        figures = {
            "A relay on loopback": time_to_link(rounds, f"share:{near}", f"@{near}"),
            "A relay, 100 ms between the players": time_to_link(rounds, f"share:{far}", f"@{far}"),
            "mDNS": by_mdns(rounds),
        }
        command = command_to_link(rounds, port)
    rows = [
        [name, f"{result[0] * 1e3:.0f} ms", f"{result[1] * 1e3:.1f} ms"]
        if result
        else [name, *"--"]
        for name, result in figures.items()
    ]
    rows.append(["`vgc join` on loopback, with Python's start", f"{command * 1e3:.0f} ms", "-"])
    table("From join to linked", ["", "time", "longest poll"], rows)


def compared(name, bare, ours):
    return [name, f"{bare * 1e6:.1f} µs", f"{ours * 1e6:.1f} µs", f"{ours / bare:.2f}×"]


def run(settings):
    if sys.platform != "linux":
        print("\nThe online section needs Linux, for epoll and each process's processor time.")
        return
    apart = round_trips(settings)
    with on_core(0):  # Which leaves the other processes no other core to choose.
        together = round_trips(settings)
    (bare, bare_rate), (ours, our_rate) = crowd(settings)
    rows = [
        compared("A round trip", **apart),
        compared("The same, all on one core", **together),
        compared(f"Processor time a message, {settings.count(PAIRS):,} pairs", bare, ours),
        ["Messages a second", f"{bare_rate:,.0f}", f"{our_rate:,.0f}", ""],
        ["Share of a core", f"{bare * bare_rate:.0%}", f"{ours * our_rate:.0%}", ""],
    ]
    table("Through a relay", ["", "bare forwarder", "vgc relay", "ratio"], rows)
    linking(settings)
