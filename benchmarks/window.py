"""The window in SDL's software renderer: under a flood, at rest, and on a long capture."""

import itertools
import math
import os
import struct
import sys
import tempfile
import time
from pathlib import Path

from companion.traffic.capture import Record
from companion.traffic.decode import Types
from vgc_multiplayer import Link

from .harness import free_port, helper, table

RATE = 20_000
PLOTTED = ("heat", "x", "y", "speed")
TYPES = """
from vgc_multiplayer.messages import Message, f32, i16, u32

class Telemetry(Message):
    frame: u32
    heat: f32
    x: f32
    y: f32
    speed: i16
"""


def telemetry(n):
    turn = n / RATE
    return struct.pack(
        "<Ifffh2x", n, n % 50_000 / 500, math.sin(turn), math.cos(turn), n * 7919 % 200
    )


def offer(pipe, port, count, rate):
    with Link(f"listen:127.0.0.1:{port}") as link:
        assert link.wait_connected(60)
        began, sent = time.perf_counter(), 0
        while link.connected:
            due = min(count, int((time.perf_counter() - began) * rate))
            with link.batch():
                for n in range(sent, due):
                    link.send(telemetry(n))
            sent = due
            link.poll(0.001 if sent < count else 1)


def show(folder, endpoint, script, record=None):
    """Run the window, and step ``script(workspace, frames)`` at each turn of its loop."""
    os.environ["SDL_VIDEODRIVER"] = "dummy"
    from companion.gui.companion_view import CompanionView
    from companion.gui.model.controller import Controller
    from companion.gui.model.workspace import Workspace
    from companion.gui.windows import run_windows

    frames = []

    class Counted(CompanionView):
        def draw_over(self, window):
            frames.append(time.perf_counter())

    types = Types(folder / "net.py", [], None)
    controller = Controller(endpoint or "usb", types, released=True)
    if record:
        controller.record_to(str(record))
    with controller, Workspace(controller) as workspace:
        steps = script(workspace, frames)
        run_windows([Counted(workspace)], lambda: next(steps, True))


def until(condition):
    while not condition():
        yield


def wait(seconds):
    end = time.perf_counter() + seconds
    return until(lambda: time.perf_counter() >= end)


def plot(workspace):
    from companion.gui.model.arrangement import Arrangement, Source

    for name in PLOTTED:
        workspace.arrange(Arrangement.placed, Source(workspace.history.groups[1].key, name))


def live(folder, count, rate):
    port, path, rows = free_port(), folder / f"{rate}.jsonl", []

    def script(workspace, frames):
        workspace.controller.toggle_port()
        yield from until(lambda: workspace.live.total)
        plot(workspace)
        frames.clear()
        used = time.process_time()
        yield from until(lambda: workspace.live.total + workspace.controller.skipped >= count)
        drawn = (len(frames) - 1) / (frames[-1] - frames[0])
        if rate < RATE:
            times = workspace.live.store.clock.values[1:]
            gaps = [later - earlier for earlier, later in itertools.pairwise(times)]
            close = sum(abs(gap - 1 / rate) < 0.002 for gap in gaps) / len(gaps)
            bunched = sum(gap < 0.002 for gap in gaps) / len(gaps)
            figures = f"{close:.0%} of gaps within 2 ms of that, {bunched:.0%} under 2 ms"
            rows.append([f"sent every {1000 / rate:.0f} ms", figures])
            return
        share = (time.process_time() - used) / (frames[-1] - frames[0])
        recorded = path.read_text().count('"hex"')
        figures = f"{drawn:.0f} frames a second on {share:.0%} of a core"
        rows.append([f"four plots, {rate:,} messages/s", figures])
        rows.append(["recorded meanwhile", f"{recorded:,} of {count:,}"])
        yield from wait(3)
        used, began = time.process_time(), time.perf_counter()
        yield from wait(3)
        share = (time.process_time() - used) / (time.perf_counter() - began)
        rows.append(["then connected and at rest", f"{share:.1%} of a core"])

    with helper(offer, port, count, rate):
        show(folder, f"connect:127.0.0.1:{port}", script, path)
    return rows


def capture(folder, count):
    path, rows = folder / "long.jsonl", []
    with path.open("w") as file:
        for n in range(count):
            print(Record(n / RATE, "message", "in", telemetry(n)).to_json(), file=file)

    def script(workspace, frames):
        def timed(label):
            turns, used = [time.perf_counter()], time.process_time()
            while workspace.activity:
                yield
                turns.append(time.perf_counter())
            longest = max((b - a for a, b in itertools.pairwise(turns)), default=0)
            took = f"{turns[-1] - turns[0]:.1f} s ({time.process_time() - used:.1f} s of CPU)"
            figures = f"{took}; input waits {1000 * longest:.0f} ms at most"
            rows.append([label, figures])

        began = time.perf_counter()
        workspace.open_capture(str(path))
        yield from until(lambda: frames)
        rows.append([f"{count:,} records: first rows", f"{frames[0] - began:.2f} s after opening"])
        yield from timed("loading the rest")
        workspace.set_filter("heat > 90 and x < 0")
        yield from timed("filtering on two fields")
        plot(workspace)
        yield from timed("plotting four fields")
        yield

    show(folder, None, script)
    if sys.platform == "linux":
        peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
        rows.append(["peak memory through all that", f"{peak / 1000:.0f} MB"])
    return rows


def run(settings):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "net.py").write_text(TYPES)
        rows = capture(folder, settings.count(1_000_000))
        rows += live(folder, settings.count(12 * RATE), RATE)
        rows += live(folder, settings.count(250), 50)
    table("The window", ["", "measured"], rows)
