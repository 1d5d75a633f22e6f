"""The C++ guest: its size on the console's chips, and its lag behind a paced simulated console."""

import contextlib
import os
import re
import statistics
import tempfile
import time
from importlib import import_module
from pathlib import Path

from firmware_sim import Console
from firmware_sim.programs.desktop import listener
from support import builds
from vgc_multiplayer.client import Client
from vgc_multiplayer.games import SAMPLES

from .harness import free_port, table

GAMES = ("pong", "arena")


def run(settings):
    if not (builds.has("g++") and builds.has(builds.ARM)):
        print(f"\nThe console's guest needs g++ and {builds.ARM}.")
        return
    with tempfile.TemporaryDirectory() as name:
        folders = {game: builds.generate(game, Path(name) / game) for game in GAMES}
        sizes(folders)
        lags(folders, settings.count(300))


def sizes(folders):
    rows = []
    for game, source in (("pong", builds.PONG), ("arena", folders["arena"] / "main.cpp")):
        for chip in builds.CHIPS:
            builds.for_console(
                compiled := folders[game] / "game.o", chip, f"-I{folders[game]}", source
            )
            rows.append([f"{game}, {source.name}", chip, *builds.footprint(compiled)])
    table("The console's guest, in bytes at -Os", ["Program", "Chip", "Flash", "RAM"], rows)


def lags(folders, seconds):
    os.environ["STAND_IN_PORT"] = str(port := free_port())
    listener.PORT = port
    with contextlib.ExitStack() as stack:
        matches = {game: Match(game, folder, stack) for game, folder in folders.items()}
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            time.sleep(0.004)
            for match in matches.values():
                match.update()
    header = [
        "Game",
        "Input to snapshot, ms",
        "Round trip, ms",
        "Snapshots/s",
        "Refused",
        "Findings",
    ]
    title = f"Medians of each fifth of {seconds} s, on a paced console with the sandbox"
    table(title, header, [[game, *match.row()] for game, match in matches.items()])


class Match:
    """A bot that hosts, against console.cpp."""

    def __init__(self, game, folder, stack):
        self.game, self.lines = import_module(SAMPLES[game]), {}
        sources = Path(__file__).with_suffix(".cpp"), builds.SDK / "sdk.cpp"
        macros = f"-DGAME={game}", f'-DHEADER="{game}.hpp"'
        builds.for_computer(folder / game, "-O1", f"-I{folder}", *macros, *sources)
        self.console = Console(folder / game, screen="none", paced=True, sandbox=True)
        stack.enter_context(self.console)
        self.host = stack.enter_context(Client(self.game.RULES, self.console.endpoint))
        self.read_at = 0

    def update(self):
        self.host.update(self.game.bot)
        if time.monotonic() >= self.read_at + 1:
            self.read_at = time.monotonic()
            for line in re.findall(r"lag ([\d ]+)\r?\n", self.console.output):
                self.lines[line] = [int(word) for word in line.split()]
            if self.host.session:
                self.host.session.ready()
                self.host.session.ask_rematch()

    def row(self):
        times, inputs, trips, snapshots, refused = zip(*self.lines.values(), strict=True)
        rate = 1000 * (snapshots[-1] - snapshots[0]) / (times[-1] - times[0])
        return [
            fifths(inputs),
            fifths(trips),
            f"{rate:.0f}",
            refused[-1],
            len(self.console.findings),
        ]


def fifths(values):
    size = max(1, len(values) // 5)
    parts = [values[start : start + size] for start in range(0, len(values), size)][:5]
    return ", ".join(f"{statistics.median(part):.0f}" for part in parts)
