"""Run the benchmarks: python -m benchmarks [SECTION ...] [OPTION ...]"""

import argparse
import os
import platform
from importlib import import_module

from .harness import BESIDE, Settings

SECTIONS = [
    *("pipe", "serial_port", "overheads", "simulator", "companion", "window", "messages"),
    *("netcode", "gameplay", "server", "tls", "cluster", "lossy", "online", "console"),
    *("match", "files", "browser"),
]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--rounds", type=int, default=9, help="interleaved rounds per figure")
    parser.add_argument("--scale", type=float, default=1.0, help="work per round, as a factor")
    parser.add_argument("--beside", metavar="DIR", help="also time the checkout in this folder")
    options = parser.parse_args()
    if options.beside:
        os.environ[BESIDE] = os.path.abspath(options.beside)
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(unknown)}")

    print(f"Python {platform.python_version()} on {platform.system()}, {os.cpu_count()} cores")
    settings = Settings(options.rounds, options.scale)
    for name in options.sections or SECTIONS:
        import_module(f"benchmarks.{name}").run(settings)


if __name__ == "__main__":
    main()
