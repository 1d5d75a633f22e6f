"""``vgc::Files`` in an emulated ``.blit``, on a paced console and a virtual clock."""

import tempfile
from importlib.util import find_spec
from pathlib import Path

from support import ROOT, builds
from support.files.paced import CAPACITY, SIZE, measure
from support.match.rig import INCLUDES

from .harness import table


def run(settings):
    if not (builds.has(builds.ARM) and find_spec("unicorn")):
        print(f"\nFile transfers need {builds.ARM} and the emulator extra.")
        return
    with tempfile.TemporaryDirectory() as folder:
        blit = builds.blit(Path(folder, "game.blit"), *INCLUDES, ROOT / "support/files/game.cpp")
        rows = []
        for name, delay in ("A cable", 0), ("100 ms", 0.1), ("300 ms", 0.3):
            there, back = measure(blit, delay)
            rows.append([name, f"{there:.1f} s", f"{SIZE / there / CAPACITY:.0%}", f"{back:.1f} s"])
    table(
        "64 KB and a paced console", ["Round trip", "put", "Of what its loop can take", "get"], rows
    )
