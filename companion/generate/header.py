"""``GAME.hpp``: a game's constants and types, and the ``Rules`` that ``vgc::Guest`` takes."""

from collections.abc import Iterator
from enum import Enum
from typing import Any

from vgc_multiplayer.netcode.protocol.fingerprint import fingerprint, traits_of

from . import literals
from .macros import hide_and_restore
from .model import Model
from .structs import TypeWriter, indented, wrap_statement

MARK = "// Written by `vgc cpp`"
"""The first words of a generated header. A file without them is never replaced."""
REVISION = 2
"""Equal to ``vgc::revision`` in ``cpp/include/vgc/netcode/rules.hpp``."""

_MAX_TABLE = 4096  # A constant with more values is left out, to spare the console's flash.


def game_header(model: Model) -> str:
    types, namespace = TypeWriter(model), f"games::{model.namespace}"
    mismatch = '"run vgc cpp again: this file and vgc_guest.hpp differ"'
    constants = dict(_constants(model, types))
    members = (name for names in model.members.values() for name in names.values())
    hide_macros, restore_macros = hide_and_restore([*constants, *model.names.values(), *members])
    parts = [
        [
            f"{MARK}, which replaces it each time. Change the Python, and run that again.",
            "#pragma once",
        ],
        ['#include "vgc_guest.hpp"'],
        [f"static_assert(vgc::revision == {REVISION}, {mismatch});"],
        hide_macros,
        [f"namespace {namespace} {{"],
        *(list(types.enum(enum)) for enum in model.enums),
        [line for lines in constants.values() for line in lines],
        *(list(types.compound(compound)) for compound in model.compounds),
        list(_rules(model)),
        [f"}}  // namespace {namespace}"],
        restore_macros,
    ]
    return "\n\n".join("\n".join(lines) for lines in parts if lines) + "\n"


def _constants(model: Model, types: TypeWriter) -> Iterator[tuple[str, list[str]]]:
    """The name and the definition of each constant that C++ can hold."""
    for name, value in model.constants.items():
        shape, leaves = _flattened(value)
        if not (0 < len(leaves) <= _MAX_TABLE and (kind := _common_type(model, leaves))):
            continue
        items = [_literal(types, kind, leaf) for leaf in leaves]
        rows = 1  # Put braces around each row, from the innermost dimension outward.
        for size in reversed(shape):
            rows *= size
            for start in range(0, len(items), rows):
                items[start] = "{" + items[start]
                items[start + rows - 1] += "}"
        declared = f"{kind} {name}".replace("* ", "*") + "".join(f"[{n}]" for n in shape)
        yield name, wrap_statement(f"constexpr {declared} = ", items, ",", ";")


def _flattened(value: Any, depth: int = 0) -> tuple[list[int], list[Any]]:
    """A table's dimensions and its values. It has no values if its rows differ in length."""
    if not isinstance(value, tuple | list | bytes):
        return [], [value]
    rows = [_flattened(item, depth + 1) for item in value] if depth < 4 else []
    if not rows or any(shape != rows[0][0] or not leaves for shape, leaves in rows):
        return [], []
    return [len(rows), *rows[0][0]], [leaf for _, leaves in rows for leaf in leaves]


def _common_type(model: Model, values: list[Any]) -> str | None:
    """The C++ type that holds all of these, if there is one."""
    if isinstance(values[0], Enum):
        enum = type(values[0])
        members = enum.__members__.values()
        if enum in model.names and all(type(v) is enum and v in members for v in values):
            return model.names[enum]
    if all(isinstance(value, str) for value in values):
        return "const char *"
    if all(isinstance(value, bool) for value in values):
        return "bool"
    if all(isinstance(value, int) for value in values):
        code = literals.narrowest(values, "iIqQ")
        return "int" if code == "i" else literals.INTEGERS.get(code or "")
    finite = (isinstance(v, int | float) and abs(v) <= literals.FLOAT_MAX for v in values)
    return "float" if all(finite) else None


def _literal(types: TypeWriter, kind: str, value: Any) -> str:
    if kind == "float":
        return literals.real(value)
    if kind == "bool":
        return "true" if value else "false"
    if kind.endswith("*"):
        return literals.text(value)
    is_number = kind == "int" or kind in literals.INTEGERS.values()
    return literals.integer(value) if is_number else types.enumerator(value)


def _rules(model: Model) -> Iterator[str]:
    rules = model.rules

    def qualified(cls: type) -> str:
        return f"games::{model.namespace}::{model.names[cls]}"

    traits = ", ".join(map(str, traits_of(rules).encode()))
    body = [f"using State = {qualified(rules.state)};", f"using Input = {qualified(rules.input)};"]
    for alias, listed in (("Commands", rules.commands), ("Events", rules.events)):
        start = f"using {alias} = vgc::Types<"
        body += wrap_statement(start, list(map(qualified, listed)) or [""], ",", ">;", 2)
    body += [
        "",
        f"static constexpr char name[] = {literals.text(rules.name)};",
        f"static constexpr uint16_t version = {rules.version};",
        f"static constexpr uint32_t layouts = 0x{fingerprint(rules):08X};  // Checked on joining,",
        f"static constexpr uint8_t traits[] = {{{traits}}};  // as are these.",
        f"static constexpr int players = {rules.players};",
        f"static constexpr int min_players = {rules.min_players or 0};",
        f"static constexpr uint32_t tick_rate = {rules.tick_rate};",
        f"static constexpr float leap = {literals.real(rules.leap)};",
    ]
    yield from ("struct Rules : vgc::Defaults {", *indented(body), "};")
