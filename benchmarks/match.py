"""The C++ library for two players, on a virtual clock, and its size on the console's chip."""

import itertools
import statistics
import tempfile
from pathlib import Path

from support import builds
from support.match import emulated, rig

from .harness import table

CONSOLE = {"console": True, "loop": 33}
ROLLBACK = {"rollback": True}
NETWORKS = {
    "A cable": (1, 0, {}, {"console": True}),
    "100 ms, ±20 each way": (50, 20, {}, {}),
    "300 ms, ±20 each way": (150, 20, {}, {}),
    "100 ms, ±20, a clock 0.5% fast": (50, 20, {}, {"speed": 1.005}),
    "A cable, a console with a 33 ms loop": (1, 0, {}, CONSOLE),
}


def run(settings):
    if not (builds.has("g++") and builds.has(builds.ARM)):
        print(f"\nThe C++ library needs g++ and {builds.ARM}.")
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rig.build_machine(library := folder / "machine.so")

        def worlds(delay, jitter):
            return (rig.World(library, folder, n, delay, jitter) for n in range(settings.rounds))

        lockstep(worlds, settings.count(60))
        rollback(worlds, settings.count(60))
        slow_console(next(worlds(50, 20)), settings.count(60))
        sizes(folder)
        against_the_console(worlds, folder, settings.count(100_000), settings.count(100))


def lockstep(worlds, seconds):
    rows = []
    for name, (delay, jitter, *options) in NETWORKS.items():
        waits, delays, rates = [], [], []
        for world in worlds(delay, jitter):
            players = world.pair(*options)
            world.run(seconds)
            rates += [rig.bytes_per_second(player) for player in players]
            delays += rig.input_delays(world, players, seconds)
            waits += [rig.waits(player, since=1) for player in players]
        nearly_all = statistics.quantiles(delays, n=100, method="inclusive")[-1]
        spread = f"{statistics.median(delays):.0f}, {nearly_all:.0f}, {max(delays):.0f}"
        rows.append([name, f"{max(waits):.2%}", spread, f"{max(rates):.0f}"])
    header = ["Round trip", "Updates that wait", "Input delay, ms: median, 99%, most", "Bytes/s"]
    table("vgc::Match, for the worst player of all rounds", header, rows)


def rollback(worlds, seconds):
    waits, calls, rates, equal, slowest = [], [], [], 0, 0
    for world in worlds(75, 20):
        player, in_lockstep = world.pair(ROLLBACK, {})
        world.run(seconds)
        waits.append(rig.waits(player, since=1))
        calls += player.calls
        rates.append(rig.bytes_per_second(player))
        equal += rig.in_step(player, in_lockstep)
        slowest = max(slowest, *(updates_until_shown(player, held) for held in [16, 0] * 20))
    rows = [
        ["Updates that wait", f"{max(waits):.2%}"],
        ["Updates until a button shows, at most", slowest],
        ["Calls of play in an update: mean, most", f"{statistics.mean(calls):.1f}, {max(calls)}"],
        ["Confirmed ticks, all equal to lockstep's", equal],
        ["Bytes a second", f"{max(rates):.0f}"],
    ]
    table("vgc::Rollback against a vgc::Match, at 150 ms, ±20 each way", ["", ""], rows)


def updates_until_shown(player, held):
    player.world.run(0.13)
    player.buttons, first = itertools.repeat(held), len(player.calls)
    while player.latest.buttons[player.me][0] != held:
        player.world.run(0.01)
    return len(player.calls) - first


def slow_console(world, seconds):
    players = world.pair({}, CONSOLE)
    medians = [statistics.median(rig.input_delays(world, players, seconds)) for _ in range(10)]
    title = f"Median input delay in ms, in ten spans of {seconds} s: a 33 ms loop, 100 ms ±20 away"
    table(title, [str(n + 1) for n in range(10)], [[f"{median:.0f}" for median in medians]])


def sizes(folder):
    rows = []
    for level in ("-Os", "-Og", "-O2"):
        source = rig.HERE / "smallest.cpp"
        builds.for_console(folder / "game.o", "M33", *rig.INCLUDES, level, source)
        rows.append([level, *builds.footprint(folder / "game.o")])
    table("The smallest game with a vgc::Match, on the M33", ["Option", "Flash", "RAM"], rows)


def against_the_console(worlds, folder, ticks, cuts):
    rows = []
    for fused in (False, True):
        emulated.build_blit(blit := folder / "game.blit", fused=fused)
        native, made = emulated.play_through_cuts(next(worlds(1, 0)), blit, ticks, cuts)
        rows.append([fused, len(native.ticks), made, native.status or "In step"])
    header = ["Fused arithmetic", "Ticks", "Cuts", "Outcome"]
    table("An emulated .blit against a native build, with float physics", header, rows)
