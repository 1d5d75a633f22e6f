"""python -m tests.soak [--messages N] [--faults N] [--cuts N] [--seed N] [RIG ...]"""

import argparse
import contextlib
import ctypes
import logging
import random
import sys
import threading
import time

from support import open_descriptors
from tests.soak import netcode
from tests.soak.rigs import ConsoleRig, RelayRig, TcpRig

RIGS = {"console": ConsoleRig, "tcp": TcpRig, "relay": RelayRig}
MEMORY_GROWTH_LIMIT = 5e6


def peak_memory():
    if sys.platform == "win32":
        counters = (ctypes.c_size_t * 9)()  # PROCESS_MEMORY_COUNTERS
        this_process = ctypes.c_void_p(-1)
        ctypes.windll.psapi.GetProcessMemoryInfo(this_process, counters, ctypes.sizeof(counters))
        return counters[1]
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


def soak(kind, seed, messages, faults):
    dice, began = random.Random(seed), time.monotonic()
    held = open_descriptors(), threading.active_count()
    with contextlib.ExitStack() as stack:
        rig = kind(stack, dice, seed)
        rig.run_until(rig.flowing, "the first connection")
        plan = [rig.faults[number % len(rig.faults)] for number in range(faults)]
        dice.shuffle(plan)
        for number, fault in enumerate(plan):
            if number == faults // 10:
                warm = peak_memory()
            goal = messages * (number + 1) // faults
            rig.run_until(lambda goal=goal: rig.received >= goal, "traffic")
            if dice.random() < 0.3:
                rig.drain()
            rig.cause(fault)
        rig.drain()
    assert (open_descriptors(), threading.active_count()) == held, "leaked a descriptor or thread"
    growth = peak_memory() - warm
    print(
        f"{kind.__name__}: {rig.received:,} messages and {faults} faults in "
        f"{time.monotonic() - began:.0f} s; memory grew {growth / 1e6:.1f} MB after warm-up"
    )
    assert faults < 100 or growth < MEMORY_GROWTH_LIMIT, "memory grew too much"


def main():
    parser = argparse.ArgumentParser(prog="soak")
    parser.add_argument("--messages", type=int, default=1_500_000)
    parser.add_argument("--faults", type=int, default=1500)
    parser.add_argument("--cuts", type=int, default=1000, help="for each of the netcode's rigs")
    parser.add_argument("--seed", type=int, default=random.randrange(2**32))
    parser.add_argument("rigs", nargs="*", metavar="RIG", help=", ".join([*RIGS, "netcode"]))
    options = parser.parse_args()
    if unknown := set(options.rigs) - {*RIGS, "netcode"}:
        parser.error(f"no such rig: {', '.join(unknown)}")
    kinds = [RIGS[name] for name in options.rigs or RIGS if name in RIGS]
    logging.disable()
    try:
        for kind in kinds:
            messages, faults = options.messages // len(kinds), options.faults // len(kinds)
            soak(kind, options.seed, messages, max(1, faults))
        if "netcode" in options.rigs or not options.rigs:
            for rig in (netcode.VirtualRig, netcode.SocketRig):
                print(netcode.soak(rig, options.seed, options.cuts))
    except BaseException:
        print(f"the soak failed with --seed {options.seed}", file=sys.stderr)
        raise
    print(f"the promise held with --seed {options.seed}")


main()
