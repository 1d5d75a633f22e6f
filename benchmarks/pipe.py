"""Messages between two processes over loopback TCP."""

import contextlib
from functools import partial
from importlib.util import find_spec

from .contenders import CONTENDERS, BareSockets, Pipe
from .harness import free_port, helper, on_core, seconds_each, table

# By message size: round trips, and streamed messages, per round.
COUNTS = {16: (3000, 30_000), 1024: (2000, 10_000), 65535: (200, 300)}


def serve(orders, contender, port):
    with on_core(1):
        server = contender(port, ready=lambda: orders.send("ready"))
        while True:
            name, size, count = orders.recv()
            orders.send("ready")
            getattr(server, name)(size, count)


def trial(client, orders, size, count, kind):
    orders.send(("echo" if kind == "round trip" else "sink", size, count))
    orders.recv()
    if kind == "round trip":
        return seconds_each(count, client.round_trips, bytes(size), count)
    return seconds_each(count, client.stream, bytes(size), count, kind == "batched")


def measure(settings):
    """Seconds per message, by size and then by (contender, kind)."""
    results = {}
    with contextlib.ExitStack() as stack:
        clients = []
        for contender in CONTENDERS:
            port = free_port()
            orders = stack.enter_context(helper(serve, contender, port))
            orders.recv()
            clients.append((stack.enter_context(contextlib.closing(contender(port))), orders))
        stack.enter_context(on_core(0))
        for size, (trips, streamed) in COUNTS.items():
            counts = {"round trip": trips, "one by one": streamed, "batched": streamed}
            results[size] = settings.medians(
                {
                    (client.name, kind): partial(
                        trial, client, orders, size, settings.count(n), kind
                    )
                    for kind, n in counts.items()
                    for client, orders in clients
                    if kind != "batched" or client.batches
                }
            )
    return results


def run(settings):
    results = measure(settings)
    for size, times in results.items():
        trip, rate = times[BareSockets.name, "round trip"], times[BareSockets.name, "one by one"]
        rows = []
        for name in dict.fromkeys(name for name, _ in times):
            own = times[name, "round trip"]
            row = [name, f"{own * 1e6:.1f} µs ({own / trip:.2f}×)"]
            for kind in ("one by one", "batched"):
                each = times.get((name, kind))
                row.append(f"{1 / each:,.0f}/s ({rate / each:.2f}×)" if each else "-")
            rows.append(row)
        header = ["", "round trip", "sent one by one", "batched"]
        table(f"{size:,}-byte messages, against bare sockets", header, rows)
    if find_spec("matplotlib"):
        from .chart import draw

        print(f"\nThe chart is in {draw(results[16], BareSockets.name, Pipe.name)}")
