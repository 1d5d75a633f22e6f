"""The RP2350 as a game sees it: the processor, the memory and the timer."""

import os
import struct
import threading
import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar

import unicorn
from unicorn import arm_const as arm

from .doubles import FLAGS, Coprocessor, Step
from .image import Image

T = TypeVar("T")

# The memory map. Everything outside it is a bad address.
OS_FLASH = range(0x1000_0000, 0x1000_1000)
"""The table of functions, and the code that they point at."""
INBOX = range(0x1001_0000, 0x1002_0000)
"""Where an incoming message is put. On a console that is the OS's heap."""
SHARED_RAM = range(0x2000_0000, 0x2000_2000)
GAME_RAM = range(0x2000_8000, 0x2008_0000)
STACK_TOP = 0x20F0_0000
"""The real stack lies against other data. This one lies apart, so that an overflow is caught."""
TIMER = range(0x400B_0000, 0x400B_1000)

STACK_SIZE, SANDBOX_STACK_SIZE = 32 << 10, 24 << 10
CALL_LIMIT = 4.0
"""Seconds of this computer's processor that one call may take before it counts as endless."""

SP, LR, PC = 13, 14, 15

_REGISTERS = [*range(arm.UC_ARM_REG_R0, arm.UC_ARM_REG_R12 + 1), arm.UC_ARM_REG_SP]
_REGISTERS += [arm.UC_ARM_REG_LR, arm.UC_ARM_REG_PC]
_RETURN = OS_FLASH.start + 0x100
_UNUSED = b"\xa5"  # RAM starts full of this, so what a game has used can be seen afterwards.
_PAGE = 1024
_SUPERVISOR_CALL, _BAD_JUMPS, _BREAKPOINT = 2, (3, 8), 7  # QEMU's numbers for these exceptions.
_TIMER_HIGH, _TIMER_LOW = (0x08, 0x24), (0x0C, 0x28)  # Its latched and raw registers.
_READS_BEFORE_WAITING = 10_000  # A call that reads the clock this often is waiting for it.
_MAX_SEQUENCES, _LONGEST_SEQUENCE = 4096, 16  # Of the coprocessor's instructions, kept decoded.
_REPORT_TIME = 20.0  # A large game's debug information is slow to read.
_READ, _WRITE, _RUN = unicorn.UC_PROT_READ, unicorn.UC_PROT_WRITE, unicorn.UC_PROT_EXEC


class Fault(Exception):
    """The game did something that stops it. The text completes "it ..."."""


class Breakpoint(Fault):
    """It ran ``bkpt``, which is how ``abort``, ``exit`` and running out of memory all end."""


class Chip:
    """Runs a game's functions. ``serve(number)`` is called for each ``svc`` instruction.

    In Unicorn a store is ten times slower if its page is executable, or is covered by a hook. So
    the TLB is filled from here, and a page of RAM becomes executable only when code is run from it.
    """

    def __init__(self, image: Image, serve: Callable[[int], None], *, sandbox: bool) -> None:
        self.microseconds = 0
        """Since the console was switched on."""
        self.flash = range(image.address, image.address + len(image.data))
        self.stack = range(STACK_TOP - (SANDBOX_STACK_SIZE if sandbox else STACK_SIZE), STACK_TOP)
        self.heap_start: int | None = None
        self.registers: list[int] = []
        """As they were at the last fault."""
        self._serve, self._sandbox = serve, sandbox
        self._coprocessor = Coprocessor(_CoprocessorRegisters(self))
        self._coprocessor_steps = lru_cache(_MAX_SEQUENCES)(self._decode_sequence)
        self._code_pages: set[int] = set()
        self._clock_reads = 0
        self._call_began: float | None = None
        self._too_long = False
        self._cause = "ran an invalid instruction"  # Of an error from Unicorn.

        self._uc: Any = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
        self._uc.ctl_set_cpu_model(arm.UC_CPU_ARM_CORTEX_M33)
        self._uc.ctl_set_tcg_buffer_size(64 << 20)
        self._uc.ctl_set_tlb_mode(unicorn.UC_TLB_VIRTUAL)
        self._read_only = [OS_FLASH, self.flash]
        self._writable = [GAME_RAM, self.stack, SHARED_RAM, INBOX]
        for region in self._read_only:
            self._uc.mem_map(region.start, len(region) + -len(region) % 4096, _READ | _RUN)
        for region in self._writable:
            runs = _RUN if region is GAME_RAM else 0
            self._uc.mem_map(region.start, len(region), _READ | _WRITE | runs)
        if not sandbox:
            self._uc.mmio_map(TIMER.start, len(TIMER), self._read_timer, None, None, None)
        self.load(image.address, image.data)
        for region in (GAME_RAM, self.stack):
            self.load(region.start, _UNUSED * len(region))
        self._uc.hook_add(unicorn.UC_HOOK_TLB_FILL, self._on_new_page)
        ram = sorted(self._writable, key=lambda region: region.start)
        gaps = zip([0, *(r.stop for r in ram)], [*(r.start for r in ram), 1 << 32], strict=True)
        for start, stop in gaps:
            self._uc.hook_add(
                unicorn.UC_HOOK_MEM_INVALID, self._on_bad_access, None, start, stop - 1
            )
        self._uc.hook_add(unicorn.UC_HOOK_INTR, self._on_exception)
        threading.Thread(target=self._watch, daemon=True).start()

    def call(self, function: int, *arguments: int) -> int:
        """Run one of the game's functions, and return its result. Raises ``Fault``."""
        for number, value in (*enumerate(arguments), (SP, STACK_TOP), (LR, _RETURN | 1)):
            self.set(number, value)
        self._clock_reads = 0
        self._call_began = time.process_time()
        try:
            self._uc.emu_start(function | 1, _RETURN)
            while (stopped_at := self.get(PC)) != _RETURN:
                if self._too_long:
                    raise Fault(f"is in a loop that never returns (stopped after {CALL_LIMIT:g} s)")
                self._uc.emu_start(stopped_at | 1, _RETURN)  # It was waiting for an interrupt.
        except unicorn.UcError:
            raise self._stop(Fault(self._cause)) from None
        except Fault as fault:
            raise self._stop(fault) from None
        finally:
            self._call_began, self._too_long = None, False
        return self.get(0)

    def limit_time(self, function: Callable[..., T], *arguments: object) -> T:
        """Call a function of ours that reads an untrusted file. If it hangs, the process ends."""
        self._call_began = time.process_time() + _REPORT_TIME
        try:
            return function(*arguments)
        finally:
            self._call_began = None

    def get(self, number: int) -> int:
        value: int = self._uc.reg_read(_REGISTERS[number])
        return value

    def set(self, number: int, value: int) -> None:
        self._uc.reg_write(_REGISTERS[number], value & 0xFFFF_FFFF)

    def set_flags(self, value: int) -> None:
        self._uc.reg_write(arm.UC_ARM_REG_APSR_NZCV, value)

    def load(self, address: int, data: bytes) -> None:
        """Write to an address of our own choosing."""
        self._uc.mem_write(address, data)

    def read(self, address: int, size: int) -> bytes:
        """Read at an address that the game gave. Raises ``Fault`` if that is not its memory."""
        if not size:
            return b""
        self.check(address, size)
        return bytes(self._uc.mem_read(address, size))

    def write(self, address: int, data: bytes) -> None:
        """Write at an address that the game gave. Raises ``Fault`` if that is not its RAM."""
        if data:
            self.check(address, len(data), writing=True)
            self.load(address, data)

    def read_word(self, address: int) -> int:
        return int.from_bytes(self.read(address, 4), "little")

    def read_text(self, address: int) -> bytes:
        """Read a C string."""
        text = b""
        while b"\0" not in text[-_PAGE:]:
            at = address + len(text)
            text += self.read(at, min(_PAGE, self.check(at, 1).stop - at))
        return text.partition(b"\0")[0]

    def check(self, address: int, size: int, *, writing: bool = False) -> range:
        """Return the region that holds all these bytes, or raise ``Fault``."""
        for region in self._writable if writing else self._writable + self._read_only:
            if address in region and address + size <= region.stop:
                return region
        raise Fault(f"passed the console a bad address: {size:,} bytes at {address:#010x}")

    def read_clock(self) -> int:
        """Return the microseconds. Reading takes time, so that a loop which waits for it ends."""
        self._clock_reads += 1
        self.microseconds += 1 if self._clock_reads < _READS_BEFORE_WAITING else 1000
        return self.microseconds

    @property
    def heap_peak(self) -> int:
        return self._end_of_used_ram() - self.heap_start if self.heap_start else 0

    @property
    def stack_peak(self) -> int:
        return len(self.read(self.stack.start, len(self.stack)).lstrip(_UNUSED))

    def _end_of_used_ram(self) -> int:
        return GAME_RAM.start + len(self.read(GAME_RAM.start, len(GAME_RAM)).rstrip(_UNUSED))

    def _stop(self, fault: Fault) -> Fault:
        self.registers = [self.get(number) for number in range(16)]
        return fault

    def _on_new_page(self, _: Any, address: int, access: int, entry: Any, __: Any) -> bool:
        page = address - address % _PAGE
        if access == unicorn.UC_MEM_FETCH:
            self._code_pages.add(page)
        if self.heap_start is None and address in OS_FLASH:
            # A game sets up its variables, and then checks the API's version before it allocates.
            self.heap_start = self._end_of_used_ram()
        entry.paddr = page
        entry.perms = _READ | _WRITE | (_RUN if page in self._code_pages else 0)
        return True

    def _on_bad_access(self, _: Any, access: int, address: int, *__: Any) -> bool:
        self._cause = self._describe_access(access, address)
        return False

    def _describe_access(self, access: int, address: int) -> str:
        if GAME_RAM.stop < self.get(SP) - 128 <= address < self.stack.start:  # 128: a push.
            return f"overflowed its stack of {len(self.stack) >> 10} KB"
        if address in TIMER and self._sandbox:
            return "read the hardware timer, as time() does, which the sandbox forbids"
        if access in (unicorn.UC_MEM_FETCH_UNMAPPED, unicorn.UC_MEM_FETCH_PROT):
            verb = "jumped to"
        elif access in (unicorn.UC_MEM_WRITE_UNMAPPED, unicorn.UC_MEM_WRITE_PROT):
            verb = "wrote to"
        else:
            verb = "read from"
        hint = " (a null pointer?)" if address < 4096 else ""
        hint = " (constants are in flash)" if address in self.flash else hint
        return f"{verb} the bad address {address:#010x}{hint}"

    def _on_exception(self, _: Any, number: int, __: Any) -> None:
        address = self.get(PC)
        if number == _SUPERVISOR_CALL:
            self._serve(self.read(address - 2, 1)[0])
        elif number == _BREAKPOINT:
            raise Breakpoint
        elif number in _BAD_JUMPS:
            raise Fault(f"jumped to the bad address {address:#010x}")
        elif steps := self._coprocessor_steps(address):
            for step in steps:
                step()
            if not self._too_long:  # Setting the PC would cancel the request to stop.
                self.set(PC, address + 4 * len(steps) | 1)
        else:
            raise Fault("ran an invalid instruction, or made an unaligned access")

    def _decode_sequence(self, address: int) -> list[Step]:
        """Return a step for each of the coprocessor's instructions that stand in a row here."""
        steps: list[Step] = []
        for at in range(address, self.check(address, 2).stop - 3, 4)[:_LONGEST_SEQUENCE]:
            if not (step := self._coprocessor.decode(*struct.unpack("<2H", self.read(at, 4)))):
                break
            steps.append(step)
        return steps

    def _read_timer(self, _: Any, offset: int, size: int, __: Any) -> int:
        if offset in _TIMER_LOW:
            return self.read_clock() & 0xFFFF_FFFF
        return self.microseconds >> 32 if offset in _TIMER_HIGH else 0

    def _watch(self) -> None:
        """Stop a call that takes too long. Processor time is the same on a busy computer."""
        while True:
            time.sleep(0.2)
            began = self._call_began
            taken = 0.0 if began is None else time.process_time() - began
            if taken > 2 * CALL_LIMIT:
                os._exit(1)  # Unicorn does not answer. The simulator reports that we have ended.
            if taken > CALL_LIMIT:
                self._too_long = True
                self._uc.emu_stop()


class _CoprocessorRegisters:
    def __init__(self, chip: Chip) -> None:
        self.get, self._chip = chip.get, chip

    def set(self, number: int, value: int) -> None:
        if number == FLAGS:
            self._chip.set_flags(value)
        else:
            self._chip.set(number, value)
