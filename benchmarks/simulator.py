"""What the simulated console costs a test, and how fast it runs a .blit.

$VGC_BENCH_BLITS may name .blit files, separated as in $PATH, to run in place of our own Pong.
"""

import os
import tempfile
import time
from pathlib import Path

import psutil

from firmware_sim.testing.console import ConsoleUnderTest
from support import builds

from .harness import table


def set_up():
    """Everything that the vgc_console fixture does around a test that links."""
    started = time.perf_counter()
    with ConsoleUnderTest() as console:
        console.link()
        console.check()
        console.close_links()
    return time.perf_counter() - started


def share_of_a_core(seconds):
    used = time.process_time()
    time.sleep(seconds)
    return (time.process_time() - used) / seconds


def idle_console(seconds):
    with ConsoleUnderTest() as console:
        console.link()
        return share_of_a_core(seconds)


def bare_ticks(seconds):
    used, end = time.process_time(), time.monotonic() + seconds
    while time.monotonic() < end:
        time.sleep(0.01)
    return (time.process_time() - used) / seconds


def processor_time():
    """Of this process and the emulator's."""
    children = psutil.Process().children()
    return time.process_time() + sum(sum(child.cpu_times()[:2]) for child in children)


def blit_start(path):
    """Until it has linked or, if it does not enable multiplayer, has drawn its first frame."""
    started = time.perf_counter()
    with ConsoleUnderTest(path) as console:
        if console.multiplayer_enabled:
            console.link()
        taken = time.perf_counter() - started
        console.close_links()
    return taken


def blit_in_real_time(path, seconds):
    with ConsoleUnderTest(path) as console:
        console.press("a")  # Past a title screen.
        used = processor_time()
        time.sleep(seconds)
        return (processor_time() - used) / seconds


def blit_on_the_manual_clock(path, seconds):
    with ConsoleUnderTest(path, clock="manual", seed=1) as console:
        console.press("a")
        used = processor_time()
        console.advance(seconds)
        return seconds / (processor_time() - used)


def blit_row(settings, path):
    found = settings.medians(
        {
            "start": lambda: blit_start(path),
            "real": lambda: blit_in_real_time(path, 2 * settings.scale),
            "manual": lambda: blit_on_the_manual_clock(path, 5 * settings.scale),
        }
    )
    return [path.stem, f"{found['start']:.2f} s", f"{found['real']:.0%}", f"{found['manual']:.1f}×"]


def run_blits(settings):
    paths = [Path(each) for each in os.environ.get("VGC_BENCH_BLITS", "").split(os.pathsep) if each]
    with tempfile.TemporaryDirectory() as folder:
        if not paths and builds.has(builds.ARM):
            headers = builds.generate("pong", Path(folder))
            paths = [builds.blit(headers / "pong.blit", f"-I{headers}", builds.PONG)]
        rows = [blit_row(settings, path) for path in paths]
    table("A .blit", ["", "start", "share of a core", "manual clock, times real time"], rows)


def run(settings):
    seconds = 0.5 * settings.scale
    found = settings.medians(
        {
            "set-up": set_up,
            "idle": lambda: idle_console(seconds),
            "bare": lambda: bare_ticks(seconds),
        }
    )
    rows = [
        ["set-up, linking and teardown", f"{found['set-up']:.3f} s", "0.050 s, the opening pause"],
        ["idle, share of a core", f"{found['idle']:.2%}", f"{found['bare']:.2%}, sleeping 10 ms"],
    ]
    table("The vgc_console fixture", ["", "measured", "floor"], rows)
    run_blits(settings)
