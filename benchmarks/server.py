"""The dedicated server under crowds of Pong clients: what each costs, and how many a core holds."""

import contextlib
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from support.recording import record
from vgc_multiplayer.client import Client
from vgc_multiplayer.games import maze, pong
from vgc_multiplayer.netcode.guest.lane import can_seal
from vgc_multiplayer.netcode.protocol import TOKEN
from vgc_multiplayer.pipe.wire.frames import HEADER_SIZE

from . import colyseus
from .crowd import COUNTDOWN, Search, ask, ours, serve, try_crowd, try_until_sure
from .harness import BESIDE, free_port, helper, table

MODERATE = 300  # Clients: few enough that every contender has time to spare.
STEPS = 5  # Of the search, which then knows a capacity to within 4%.
REAL_CLIENTS = 32


def contenders(folder):
    if BESIDE in os.environ:
        yield ours("beside", beside=True)
    yield ours("ours")
    if can_seal():
        from support.certificates import throwaway

        yield ours("ours, TLS", files=throwaway(folder))
    else:
        print("TLS is left out: cryptography is not installed")
    try:
        yield colyseus.contender()
    except colyseus.UnavailableError as reason:
        print(f"Colyseus is left out: {reason}")


def show_costs(size, trials):
    first = next(iter(trials.values()))
    rows = [
        [
            contender.name,
            f"{1e6 * trial.cost:,.0f} µs ({trial.cost / first.cost:.2f}×)",
            f"{trial.memory / 1000:.0f} KB",
            f"{trial.sent:.0f} ({trial.bytes_sent:,.0f})",
            f"{trial.snapshots:.0f} ({trial.bytes_received:,.0f})",
            f"{1000 * trial.age:.0f} ms",
            f"{trial.late:.2%}",
        ]
        for contender, trial in trials.items()
    ]
    header = "processor", "memory", "messages in (bytes)", "snapshots out (bytes)", "input's age"
    table(f"Each of {size} Pong clients, a second", ["", *header, "late ticks"], rows)


def limit_of(search):
    if search.swarm_gave_out:
        return "the swarm fell behind, so the server may hold more"
    if not search.too_many:
        return "no larger crowd was tried"
    if not (failed := search.failed):
        return f"at {search.too_many:,}: clients were dropped, or could not join"
    faults = f"{failed.late:.1%} late, {1000 * failed.age:.0f} ms, {failed.snapshots:.0f} snapshots"
    return f"at {failed.size:,}: {faults}"


def show_capacities(trials, seconds):
    # A client costs less in a larger crowd, since the server then sleeps and wakes less often.
    searches = {each: Search(0.7 / trial.cost, 1.9 / trial.cost) for each, trial in trials.items()}
    for _ in range(STEPS):
        for contender, search in searches.items():
            search.note(size := search.next_size, try_until_sure(contender, size, seconds))
    first, rows = next(iter(searches.values())).held, []
    for contender, search in searches.items():
        cells = ["none held", "", "", "", ""]
        if held := search.held:
            cells = [
                f"{held.size:,}" + (f" ({held.size / first.size:.2f}×)" if first else ""),
                f"{1e6 * held.cost:,.0f} µs",
                f"{held.late:.2%}",
                f"{1000 * held.age:.0f} ms",
                f"{held.swarm_share:.0%}",
            ]
        rows.append([contender.name, *cells, limit_of(search)])
    header = "clients", "processor each", "late ticks", "input's age", "swarm's core", "limit"
    table("Capacity of one core", ["", *header], rows)


@contextlib.contextmanager
def real_clients(game):
    """Gives them, and a function that has them all play for some seconds."""

    def play(seconds):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            for player in players:
                player.update(game.bot)

    port = free_port()
    with helper(serve, port) as server, contextlib.ExitStack() as stack:
        ask(server)
        endpoint = f"connect:127.0.0.1:{port}"
        players = [stack.enter_context(Client(game.RULES, endpoint)) for _ in range(REAL_CLIENTS)]
        yield players, play


def check_swarm(swarm, seconds):
    """Show real clients' traffic beside a trial's."""
    figures = []
    with real_clients(pong) as (players, play):
        play(COUNTDOWN + 1)
        for _ in range(round(seconds)):
            play(1)
            figures += [player.session.figures for player in players]
    names = "packets_out", "bytes_out", "packets_in", "bytes_in", "latency"
    sent, up, received, down, age = (statistics.mean(getattr(f, n) for f in figures) for n in names)
    extra = (
        HEADER_SIZE - TOKEN.size
    )  # Figures count a frame's header, where a datagram has a token.
    rows = [
        [name, f"{sent:.1f} ({up:,.0f})", f"{received:.1f} ({down:,.0f})", f"{1000 * age:.0f} ms"]
        for name, sent, up, received, down, age in (
            ("Client", sent, up - extra * sent, received, down - extra * received, age),
            (
                "swarm",
                swarm.sent,
                swarm.bytes_sent,
                swarm.snapshots,
                swarm.bytes_received,
                swarm.age,
            ),
        )
    ]
    title = (
        f"The swarm's likeness; its input changes {record().changes_a_second:.1f} times a second"
    )
    table(title, ["", "sent (bytes)", "received (bytes)", "input's age"], rows)


def maze_room(seconds):
    with real_clients(maze) as (players, play):
        play(seconds)
        latencies = [1000 * player.session.figures.latency for player in players]
        assert len(players[0].session.names) == REAL_CLIENTS
    text = f"{statistics.median(latencies):.1f} ms median; slowest player's {max(latencies):.1f} ms"
    table("A maze room", ["", "input to confirming snapshot"], [[f"{REAL_CLIENTS} players", text]])


def run(settings):
    """With a scale under 1 the crowd is smaller, and there is no search."""
    if sys.platform != "linux":
        return
    size, seconds = min(2 * settings.count(MODERATE / 2), MODERATE), max(1, 4 * settings.scale)
    with tempfile.TemporaryDirectory() as folder:
        trials = {each: try_crowd(each, size, seconds) for each in contenders(Path(folder))}
        if failed := [each.name for each, trial in trials.items() if not trial]:
            raise SystemExit(f"{size} clients could not all play on: {'; '.join(failed)}")
        show_costs(size, trials)
        if settings.scale >= 1:
            show_capacities(trials, seconds)
    check_swarm(next(t for each, t in trials.items() if each.name == "ours"), 2 * seconds)
    maze_room(2 * seconds)
