"""Interleaved rounds, helper processes and tables."""

import contextlib
import functools
import importlib.util
import multiprocessing
import os
import socket
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass

BESIDE = "VGC_BENCH_BESIDE"
"""Holds the folder given to --beside, for the helper processes too."""


@dataclass(frozen=True)
class Settings:
    rounds: int
    scale: float

    def count(self, full):
        return max(2, round(full * self.scale))

    def medians(self, trials):
        """Run each trial once per round, in turn, so that a noisy moment hits all alike."""
        results = {name: [] for name in trials}
        for _ in range(1 + self.rounds):
            for name, trial in trials.items():
                results[name].append(trial())
        return {name: statistics.median(values[1:]) for name, values in results.items()}


@functools.cache
def import_beside():
    """The library of another checkout, under another name."""
    path = os.path.join(os.environ[BESIDE], "vgc_multiplayer", "__init__.py")
    spec = importlib.util.spec_from_file_location("vgc_beside", path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def seconds_each(count, work, *arguments):
    started = time.perf_counter()
    work(*arguments)
    return (time.perf_counter() - started) / count


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def allow_descriptors():
    """Raise the limit on open files, on Unix, to what a swarm of clients needs."""
    import resource

    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 8192), hard))


@contextlib.contextmanager
def on_core(index):
    """Pin this process, where the system allows: moving between cores is the largest noise."""
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {sorted(cores)[index % len(cores)]})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


@contextlib.contextmanager
def helper(target, *arguments):
    """Run ``target(pipe, *arguments)`` in another process, and give our end of the pipe."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=target, args=(theirs, *arguments), daemon=True)
    process.start()
    theirs.close()
    try:
        yield ours
    finally:
        process.kill()
        process.join()


@contextlib.contextmanager
def vgc(*arguments, stdout=subprocess.DEVNULL):
    command = [sys.executable, "-m", "companion", *map(str, arguments)]
    quiet = {"stdin": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, stdout=stdout, text=True, **quiet) as process:
        try:
            yield process
        finally:
            process.terminate()


def table(title, header, rows):
    """Print as Markdown, which is how docs/internals/performance.md holds the figures."""
    rows = [header, *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    print(f"\n{title}\n")
    for row in rows:
        cells = (cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        print("| " + " | ".join(cells) + " |", flush=True)
