"""A .blit on the simulated console against a native build, as fast as the emulator goes."""

import time

from firmware_sim import Console
from support import builds
from support.match.rig import HERE, INCLUDES
from vgc_multiplayer import Link

_STEP = 0.05


def build_blit(path, *, fused):
    contract = "fast" if fused else "off"
    builds.blit(path, *INCLUDES, f"-ffp-contract={contract}", HERE / "game.cpp")


class _Cable:
    """Stands for the console, as a machine's peer in a ``World``."""

    arrives_at = 0

    def __init__(self):
        self.inbox = []

    def set_connected(self, connected):
        """The link's own disconnects reach the console."""


def play_through_cuts(world, blit, ticks, cuts):
    """Play until so many ticks have run, or a desync. Gives the native player and the cuts made."""
    native, cable, made = world.player(), _Cable(), 0
    with Console(blit, clock="manual") as console, Link(console.endpoint) as link:
        link.message_received = native.inbox.append
        moved_at, count = time.monotonic(), 0
        while len(native.ticks) < ticks and native.phase != "Desync":
            if len(native.ticks) > count:
                moved_at, count = time.monotonic(), len(native.ticks)
            assert time.monotonic() < moved_at + 60, f"{native.status}: {link.status}"
            if link.connected and count > (made + 0.5) * ticks / cuts:
                made += 1
                link.drop()
                link.poll(0)
                world.cut(native, cable)
            console.advance(_STEP)
            link.poll(0 if link.connected else 0.01)
            if link.connected and not native.peer:
                world.link(native, cable)
            world.run(_STEP)
            for data in cable.inbox:
                link.send(data)
            cable.inbox.clear()
            native.script.clear()
        assert not (console.findings or console.error)
    return native, made
