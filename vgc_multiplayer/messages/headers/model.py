"""A header's structs as one compiler lays them out, with nothing of libclang left in them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from ...errors import Error
from ..annotations import Measure

# A header may test which compiler it has. Games are built by GCC 12, and clang claims to be 4.2.
_AS_GCC = ["-U__clang__", "-fgnuc-version=12.2"]
_ARM = ["--target=arm-none-eabi", "-mcpu=cortex-m33", "-fshort-enums"]

TARGETS = {
    "console": [*_ARM, *_AS_GCC, "-DPICO_BUILD=1"],
    "desktop": ["--target=x86_64-linux-gnu", *_AS_GCC],
    "windows": ["--target=x86_64-pc-windows-msvc", "-U__clang__"],
    "web": ["--target=wasm32-unknown-emscripten", "-DEMSCRIPTEN=1"],
}

MAX_SIZE = 0xFFFF
PARSE_SECONDS = 10
TOO_SLOW = 75
"""The worker's exit status when one run of the compiler has taken ``PARSE_SECONDS``."""


class HeaderError(Error):
    """A header cannot be read at all."""


class LeftOutError(Error):
    """A struct cannot be a message.

    Args:
        reason: Why, in words.
        unreadable: It might be sendable, but its layout could not be worked out.
    """

    def __init__(self, reason: str, *, unreadable: bool = False) -> None:
        super().__init__(reason)
        self.reason, self.unreadable = reason, unreadable

    @classmethod
    def for_comment(cls, clause: "Clause", problem: str) -> "LeftOutError":
        return cls(f"the comment at {clause.place}: {problem}", unreadable=True)

    def within(self, name: str) -> "LeftOutError":
        """The same refusal, for the struct whose field ``name`` met it."""
        reason = f"{name}: {self.reason}" if self.reason.count(": ") < 4 else self.reason
        return LeftOutError(reason, unreadable=self.unreadable)


@dataclass(frozen=True)
class Primitive:
    name: str
    """u8 to u64, i8 to i64, f32, f64 or bool."""
    size: int
    plain_char: bool = False


@dataclass(frozen=True)
class Enumeration:
    name: str
    number: Primitive
    values: tuple[tuple[str, int], ...] = field(hash=False)

    @property
    def size(self) -> int:
        return self.number.size

    @cached_property
    def by_name(self) -> dict[str, int]:
        return dict(self.values)

    @cached_property
    def by_value(self) -> dict[int, list[str]]:
        names: dict[int, list[str]] = {}
        for name, value in self.values:
            names.setdefault(value, []).append(name)
        return names


@dataclass(frozen=True)
class CArray:
    item: "Type"
    count: int | None
    """None for a flexible array."""

    @property
    def size(self) -> int:
        return self.item.size * (self.count or 0)


class ByteCount(int):
    """A constant that comes from a ``sizeof`` or an ``offsetof``."""


Default = int | float | str | tuple[int | float, ...] | None
FieldPath = tuple[str, ...]


class Clause(NamedTuple):
    """One ``field=value`` of a ``// vgc:`` comment."""

    path: FieldPath
    choices: tuple[tuple[str, int | None], ...]
    """Each value as it was written, and as a number if the compiler could work it out."""
    place: str

    @property
    def role(self) -> str | None:
        """What it says in place of a value: ``*``, ``sizeof(...)`` or ``count(...)``."""
        text = self.choices[0][0]
        return text if text == "*" or (text[-1] == ")" and len(self.choices) == 1) else None


@dataclass(frozen=True)
class DataMember:
    name: str
    type: "Type"
    bit_offset: int
    bits: int = 0
    default: Default = None
    clauses: tuple[Clause, ...] = ()
    """The comment on a member of a union."""
    group: int = 0
    """In a union, the fields of one anonymous struct share this."""
    initialised: bool = field(default=False, compare=False)
    """It has an initialiser other than ``{}`` or ``{0}``, even if ``default`` could not hold it."""
    spelling: str = field(default="", compare=False)
    place: str = field(default="", compare=False)
    """Where it is declared, as ``file:line``."""
    constant: bool = field(default=False, compare=False)
    holds_size: bool = field(default=False, compare=False)
    """Some code stores a ``sizeof`` or an ``offsetof`` in it, or compares it with one."""
    inherited: int = field(default=0, compare=False)
    """How many bases up it is declared."""

    @property
    def offset(self) -> int:
        return self.bit_offset // 8


class _Record:
    members: tuple[DataMember, ...]

    @cached_property
    def places(self) -> dict[str, int]:
        """Each member's index, by name. A field hides a base's of the same name."""
        return {member.name: index for index, member in enumerate(self.members)}

    def member(self, name: str) -> DataMember | None:
        return self.members[self.places[name]] if name in self.places else None


@dataclass(frozen=True)
class Union(_Record):
    name: str
    size: int
    members: tuple[DataMember, ...] = field(hash=False)
    anonymous: bool = False


@dataclass(frozen=True)
class Struct(_Record):
    name: str
    size: int
    members: tuple[DataMember, ...] = field(hash=False)
    clauses: tuple[Clause, ...] = ()
    assigned: tuple[tuple[FieldPath, int], ...] = ()
    """The constants that its constructors and initialisers store."""
    bases: tuple[str, ...] = field(default=(), compare=False)
    origin: Literal["struct", "union", "alias", "sdk", "local", "framed"] = "struct"
    """A union is a struct with one anonymous member. ``framed`` is a header and a payload."""
    source: str = field(default="", compare=False)
    """What an alias stands for, the payload of a framed struct, or clang's name for any other."""

    @property
    def tagged(self) -> list[Clause]:
        """The parts of its comments that give a field's value."""
        return [clause for clause in self.clauses if not clause.role]


Type = Primitive | Enumeration | CArray | Union | Struct


def innermost(type_: Type) -> Type:
    """An array's element type, through every dimension. Any other type is itself."""
    return innermost(type_.item) if isinstance(type_, CArray) else type_


def is_flexible(type_: Type) -> bool:
    return isinstance(type_, CArray) and type_.count is None


def is_text(type_: Type) -> bool:
    return isinstance(type_, CArray) and isinstance(type_.item, Primitive) and type_.item.plain_char


def held_by(record: Struct | Union, seen: set[int] | None = None) -> Iterator[Type]:
    """The types of a record's fields, looking through arrays and into unions."""
    seen = set() if seen is None else seen
    for member in record.members:
        if id(item := innermost(member.type)) not in seen:
            seen.add(id(item))
            yield from held_by(item, seen) if isinstance(item, Union) else ()
            yield item


def flattened(record: Struct | Union) -> Iterator[tuple[DataMember, int]]:
    """Each member and its bit offset. An anonymous union is followed by its own members."""
    for member in record.members:
        yield member, member.bit_offset
        if isinstance(member.type, Union) and member.type.anonymous:
            yield from ((m, member.bit_offset + m.bit_offset) for m in member.type.members)


@dataclass
class Reading:
    """What was found for one target."""

    structs: dict[str, Struct] = field(default_factory=dict)
    """By qualified name. A struct comes after those that it holds."""
    left_out: dict[str, LeftOutError] = field(default_factory=dict)
    enums: dict[str, Enumeration] = field(default_factory=dict)
    stray_comments: list[str] = field(default_factory=list)
    """The places of ``vgc:`` comments that are on no declaration."""

    def leave_out(self, refusals: Mapping[str, LeftOutError]) -> bool:
        """Drop these structs, and any that hold them. Return whether there were any."""
        gone = {name: why for name, why in refusals.items() if name in self.structs}
        for name, struct in list(self.structs.items()) if gone else ():
            held = (item.name for item in held_by(struct) if isinstance(item, Struct))
            if name not in gone and (lost := next((n for n in held if n in gone), None)):
                gone[name] = gone[lost].within(lost)
            if name in gone:
                del self.structs[name]
        self.left_out |= gone
        return bool(gone)


Values = dict[FieldPath, int | str]


class Selector(NamedTuple):
    """Member ``member`` of the struct's field ``union`` is in use when fields hold ``values``."""

    union: str
    member: str
    values: Values
    hint: bool


@dataclass
class Labels:
    """What tells one struct's messages from others, and its unions' members from each other."""

    type_byte: int | None = None
    tags: Values = field(default_factory=dict)
    hints: Values = field(default_factory=dict)
    further_hints: dict[FieldPath, list[int | str]] = field(default_factory=dict)
    """The other values of a field whose comment gives several."""
    strict: set[FieldPath] = field(default_factory=set)
    """The hints that are the message's kind, and no mere defaults."""
    measures: dict[FieldPath, list[Measure]] = field(default_factory=dict)
    """For each field that holds a size, an offset or a count, the rules that it may follow."""
    selectors: list[Selector] = field(default_factory=list)
    named_by: dict[str, Enumeration] = field(default_factory=dict)
    """For a plain integer field, the enum whose values it seems to hold."""
    part: bool = False
    """True if other structs hold it in a way that their fields do not show, such as a base."""
    framed: Struct | None = None
    """The same struct after the header that it follows."""
    never_bare: bool = False


@dataclass(frozen=True)
class Header:
    path: Path
    structs: dict[str, dict[str, Struct]]
    """By target, then by qualified name. A struct comes after those that it holds."""
    labels: dict[str, dict[str, Labels]]
    """By target, then by qualified name, framed structs included."""
    left_out: dict[str, str]
    """The reason, by name."""
    unreadable: set[str]
    """The structs left out because they could not be read, though they might be sendable."""
    stray_comments: list[str]
