"""Naming the calls that led to a fault, from the ``.elf`` that was built with the ``.blit``."""

import re
from collections.abc import Iterator
from itertools import groupby, islice
from typing import Any, BinaryIO, NamedTuple

from elftools.dwarf.callframe import FDE
from elftools.elf.elffile import ELFFile

from .chip import LR, PC, SP, Chip, Fault
from .image import Image

_MAX_CALLS = 40
_LIBRARY_PATH = re.compile(r"include/c\+\+/|libstdc\+\+|libgcc|newlib|src/rp2")
_NOWHERE = "", 0
_MANGLED_OPERATORS = {"_Znw": "operator new", "_Zna": "operator new[]", "_Zdl": "operator delete"}


class Call(NamedTuple):
    function: str
    path: str = ""
    line: int = 0

    @property
    def in_library(self) -> bool:
        """It is in the C or C++ library, or the Pico SDK."""
        return bool(_LIBRARY_PATH.search(self.path))

    def __str__(self) -> str:
        file = self.path.rpartition("/")[2]
        return f"{self.function} ({file}:{self.line})" if file else self.function


class NoSymbolsError(Exception):
    """The ``.elf`` is missing or of no use. The text says which."""


def backtrace(image: Image, chip: Chip) -> list[Call]:
    """Return the calls that were under way at the chip's last fault, innermost first."""
    path = image.path.with_suffix(".elf")
    if not path.is_file():
        raise NoSymbolsError(f"put the build's {path.name} beside it, to see functions and lines")
    try:
        with path.open("rb") as file:
            symbols = _Symbols(file)
            if not symbols.match(image):
                raise NoSymbolsError(f"{path.name} is of another build, so it names no functions")
            # A recursion's repeats are taken once.
            addresses = [each for each, _ in groupby(islice(symbols.unwind(chip), _MAX_CALLS))]
            return [call for address in addresses for call in symbols.describe(address)]
    except NoSymbolsError:
        raise
    except Exception:  # pyelftools raises all kinds for a damaged file.
        raise NoSymbolsError(f"{path.name} cannot be read, so it names no functions") from None


class _Symbols:
    def __init__(self, file: BinaryIO) -> None:
        self._elf: Any = ELFFile(file)
        table = self._elf.get_section_by_name(".symtab")
        self._functions = sorted(
            (symbol["st_value"] & ~1, symbol["st_size"], symbol.name)
            for symbol in (table.iter_symbols() if table else ())
            if symbol["st_info"]["type"] == "STT_FUNC"
        )
        self._dwarf = self._elf.get_dwarf_info()
        self._ranges = self._dwarf.get_aranges()
        entries = self._dwarf.CFI_entries() if self._dwarf.has_CFI() else ()
        # The linker leaves the entries of the functions that it dropped, at address 0.
        self._frames = [e for e in entries if isinstance(e, FDE) and e["initial_location"]]

    def match(self, image: Image) -> bool:
        text = self._elf.get_section_by_name(".text")
        offset = text["sh_addr"] - image.address if text else -1
        return offset >= 0 and image.data.startswith(text.data(), offset)

    def unwind(self, chip: Chip) -> Iterator[int]:
        """Yield an address inside each running function."""
        registers = dict(enumerate(chip.registers))
        address, innermost = registers[PC], True
        if not self._function_at(address):  # It jumped astray, or is in one of the OS's functions.
            address, innermost = (registers[LR] & ~1) - 1, False
        while self._function_at(address):
            yield address
            try:
                if row := self._frame_row(address):
                    _restore_caller(registers, row, chip)
                elif not (innermost and self._is_return_address(registers[LR], chip)):
                    self._guess_caller(registers, chip)
            except Fault:  # The stack has ended.
                return
            address, innermost = (registers[LR] & ~1) - 1, False

    def describe(self, address: int) -> Iterator[Call]:
        """Yield the function at an address, after any that were inlined into it there."""
        function, place = _demangle(self._function_at(address) or "?"), _NOWHERE
        offset = self._ranges and self._ranges.cu_offset_at_addr(address)
        if offset is not None:
            unit = self._dwarf.get_CU_at(offset)
            lines = self._dwarf.line_program_for_CU(unit)
            place = _find_line(lines, address)
            for die in reversed(list(self._functions_holding(unit.get_top_DIE(), address))):
                name = _name_of(die)
                if die.tag == "DW_TAG_inlined_subroutine":
                    yield Call(name, *place)
                    file, line = (die.attributes[f"DW_AT_call_{n}"].value for n in ("file", "line"))
                    place = _place(lines, file, line)
                elif name.removeprefix("__wrap_") not in function:  # A template cut it short.
                    function += f"::{name}"
        yield Call(function, *place)

    def _function_at(self, address: int) -> str | None:
        before = [function for function in self._functions if function[0] <= address]
        if not before:
            return None
        start, size, name = before[-1]
        return name if address < start + (size or 4096) else None  # Assembly may give no size.

    def _frame_row(self, address: int) -> Any:
        for frame in self._frames:
            if 0 <= address - frame["initial_location"] < frame["address_range"]:
                return [row for row in frame.get_decoded().table if row["pc"] <= address][-1]
        return None

    def _guess_caller(self, registers: dict[int, int], chip: Chip) -> None:
        """Without debug information, take the next return address on the stack."""
        registers[SP] = max(registers[SP], chip.stack.start)
        while True:
            registers[LR] = chip.read_word(registers[SP])
            registers[SP] += 4
            if self._is_return_address(registers[LR], chip):
                return

    def _is_return_address(self, value: int, chip: Chip) -> bool:
        if not (value & 1 and self._function_at(value - 2)):
            return False
        code = chip.read_word(value - 5)
        is_bl, is_blx = code & 0xD000_F800 == 0xD000_F000, code & 0xFF87_0000 == 0x4780_0000
        return is_bl or is_blx

    def _functions_holding(self, parent: Any, address: int) -> Iterator[Any]:
        """Yield the function that holds an address, and then each call that was inlined there."""
        for die in parent.iter_children():
            if die.tag == "DW_TAG_namespace" or self._holds(die, address):
                if die.tag in ("DW_TAG_subprogram", "DW_TAG_inlined_subroutine"):
                    yield die
                yield from self._functions_holding(die, address)

    def _holds(self, die: Any, address: int) -> bool:
        attributes = die.attributes
        if "DW_AT_high_pc" in attributes:
            start, size = attributes["DW_AT_low_pc"].value, attributes["DW_AT_high_pc"].value
            return bool(start <= address < start + size)
        if "DW_AT_ranges" not in attributes:
            return False
        unit_start = die.cu.get_top_DIE().attributes.get("DW_AT_low_pc")
        base = unit_start.value if unit_start else 0
        lists = self._dwarf.range_lists()
        for entry in lists.get_range_list_at_offset(attributes["DW_AT_ranges"].value, cu=die.cu):
            if hasattr(entry, "base_address"):
                base = entry.base_address
            elif (
                entry.begin_offset
                <= address - (0 if entry.is_absolute else base)
                < entry.end_offset
            ):
                return True
        return False


def _restore_caller(registers: dict[int, int], row: Any, chip: Chip) -> None:
    """Undo a function's prologue, by a row of its call frame information."""
    frame = registers[row["cfa"].reg] + row["cfa"].offset
    for number, rule in row.items():
        if isinstance(number, int) and rule.type == "OFFSET":
            registers[number] = chip.read_word(frame + rule.arg)
    registers[SP] = frame


def _find_line(lines: Any, address: int) -> tuple[str, int]:
    previous = None
    for entry in lines.get_entries():
        if state := entry.state:
            if previous and previous.address <= address < state.address:
                return _place(lines, previous.file, previous.line)
            previous = None if state.end_sequence else state
    return _NOWHERE


def _place(lines: Any, file: int, line: int) -> tuple[str, int]:
    """Before DWARF 5, files and folders are counted from 1."""
    counts_from_1 = lines["version"] < 5
    entry = lines["file_entry"][file - counts_from_1]
    folder = [*[b""] * counts_from_1, *lines["include_directory"]][entry.dir_index]
    return (folder + b"/" + entry.name).decode(errors="replace").replace("\\", "/"), line


def _name_of(die: Any) -> str:
    while "DW_AT_name" not in die.attributes:
        links = [n for n in ("DW_AT_abstract_origin", "DW_AT_specification") if n in die.attributes]
        if not links:
            return ""
        die = die.get_DIE_from_attribute(links[0])
    name: str = die.attributes["DW_AT_name"].value.decode(errors="replace")
    return name if name.startswith("operator") else name.partition("<")[0]


def _demangle(symbol: str) -> str:
    """Return a C++ symbol's scopes and name, as far as its first template or operator."""
    if symbol[:4] in _MANGLED_OPERATORS:
        return _MANGLED_OPERATORS[symbol[:4]]
    if not (start := re.match(r"_ZZ?(NK?)?(St)?", symbol)):
        return symbol.removeprefix("__wrap_")
    names, rest = ["std"] if start[2] else [], symbol[start.end() :]
    while length := re.match(r"L?(\d+)", rest):
        end = length.end() + int(length[1])
        names.append(rest[length.end() : end])
        rest = rest[end:] if start[1] else ""
    return "::".join(name for name in names if not name.startswith("_GLOBAL__N")) or symbol
