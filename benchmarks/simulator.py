"""What the simulated console costs a test."""

import time

from firmware_sim.testing.console import ConsoleUnderTest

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
