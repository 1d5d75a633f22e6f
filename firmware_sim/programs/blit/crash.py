"""Telling a game's maker what stopped their game, and where."""

import re
import struct
from itertools import pairwise

from .chip import GAME_RAM, PC, SP, Breakpoint, Chip, Fault
from .image import Image
from .symbols import Call, NoSymbolsError, backtrace

_ALLOCATORS = ("operator new", "operator new[]", "malloc", "calloc", "realloc")
_THROWER = re.compile(r"__throw_(\w+?)(_fmt)?$")  # How the C++ library raises each exception.
_PANIC = b"Out of memory\0"
_NEARLY_FULL = 4096
_MAX_SHOWN = 12


def describe_crash(fault: Fault, image: Image, chip: Chip) -> str:
    """Return what the game did, and a line for each call that was under way."""
    calls: list[Call] = []
    lines = []
    if chip.registers:
        try:
            calls = backtrace(image, chip)
        except NoSymbolsError as error:
            lines.append(f"({error})")
        if not calls:
            lines.insert(0, f"at {chip.registers[PC]:#010x}")
    # Of a library's own calls, only the one that the game made is of use.
    shown = [
        call for call, caller in pairwise(calls) if not (call.in_library and caller.in_library)
    ]
    for index, call in enumerate([*shown, *calls[-1:]][:_MAX_SHOWN]):
        lines.append(f"{'called from' if index else 'in'} {call}")
    cause = _explain_breakpoint(image, chip, calls) if isinstance(fault, Breakpoint) else fault
    return "\n  ".join([str(cause), *lines])


def _explain_breakpoint(image: Image, chip: Chip, calls: list[Call]) -> str:
    size = GAME_RAM.stop - (chip.heap_start or GAME_RAM.start)
    in_allocator = any(call.function in _ALLOCATORS for call in calls)
    if in_allocator or _is_panicking(image, chip) or size - chip.heap_peak < _NEARLY_FULL:
        used = f"{chip.heap_peak:,} of its {size:,} bytes"
        return f"ran out of memory: its heap is exhausted, after reaching {used}"
    for call in calls:
        if thrower := _THROWER.search(call.function):
            return f"stopped itself with a C++ exception, std::{thrower[1]}"
    return "stopped itself, as abort(), exit(), a failed assert() and a C++ exception do"


def _is_panicking(image: Image, chip: Chip) -> bool:
    """True if the Pico SDK's complaint is an argument on the stack. This needs no ``.elf``."""
    offset, top = image.data.find(_PANIC), chip.registers[SP]
    if offset < 0 or top not in chip.stack:
        return False
    return struct.pack("<I", image.address + offset) in chip.read(
        top, min(64, chip.stack.stop - top)
    )
