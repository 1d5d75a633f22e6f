"""Pong between two processes, and under lag on the virtual clock."""

import json
import os
import subprocess
import time

from vgc_multiplayer.games import pong
from vgc_multiplayer.netcode.testing import SimulatedMatch

from .harness import free_port, table, vgc


def two_copies(seconds):
    port = free_port()
    common = "play", "pong", "--bot", "--headless", "--json", "--seconds"
    with vgc(*common, seconds + 5, "--listen", f"127.0.0.1:{port}"):
        before, began = os.times(), time.monotonic()
        with vgc(
            *common, seconds, "--connect", f"127.0.0.1:{port}", stdout=subprocess.PIPE
        ) as guest:
            report = json.loads(guest.communicate()[0])
        shares = [children_time(before) / (time.monotonic() - began)]
        before = os.times()
    shares.append(children_time(before) / (time.monotonic() - began))
    return [
        ["two copies: input to confirming snapshot", f"{report['latency_ms_p50']:.1f} ms median"],
        ["bytes a second", f"{report['bytes_in_per_s']:,} down, {report['bytes_out_per_s']:,} up"],
        ["share of a core, start-up included", "guest {:.1%}, host {:.1%}".format(*shares)],
    ]


def children_time(before):
    return sum(os.times()[2:4]) - sum(before[2:4])


def under_lag(seconds):
    match = SimulatedMatch(pong.RULES, pong.bot, round_trip=0.15, jitter=0.03)
    match.run(seconds)
    figures = match.guest.figures
    starved = f"{figures.starved_frames} of {figures.frames:,} frames starved"
    return ["150 ms round trip, 30 ms jitter", f"{figures.corrections} corrections, {starved}"]


def run(settings):
    rows = [*two_copies(max(2, 20 * settings.scale)), under_lag(max(2, 60 * settings.scale))]
    table("Pong", ["", "measured"], rows)
