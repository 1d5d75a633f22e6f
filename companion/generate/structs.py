"""A game's enums, structs and unions as C++, with the functions that send and blend them.

A struct in C++ is an ordinary aligned one, however Python packs it. Its ``transfer`` function
holds the offsets, so no field is ever read from an unaligned address.
"""

import dataclasses
import math
from collections.abc import Iterable, Iterator
from enum import Enum
from typing import Any

from vgc_multiplayer.messages.codecs import (
    Array,
    Boolean,
    Bounded,
    Bytes,
    Codec,
    EnumCodec,
    FieldError,
    Number,
)
from vgc_multiplayer.messages.codecs import String as Text
from vgc_multiplayer.messages.layout import Compound, Field, Layout, UnionLayout, from_bits, to_bits

from . import literals
from .literals import INTEGERS
from .model import Model

_WIDTH = 100


def indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" if line else "" for line in lines]


def wrap_statement(
    start: str, items: list[str], separator: str, end: str, margin: int = 0
) -> list[str]:
    """One statement, in as many lines as its items need."""
    lines = [start]
    for index, item in enumerate(items):
        word = item + (separator if index < len(items) - 1 else end)
        if index and margin + len(lines[-1]) + len(word) >= _WIDTH:
            lines.append(f"    {word}")
        else:
            lines[-1] += f" {word}" if index else word
    return lines


def has_floats(codec: Codec) -> bool:
    if isinstance(codec, Layout):
        return any(has_floats(field.codec) for field in codec.fields)
    return has_floats(codec.item) if isinstance(codec, Array) else codec.code == "f"


def period_of(codec: Codec) -> float | None:
    """Return the period of a float that wraps, or of the floats in a list."""
    if isinstance(codec, Array):
        return period_of(codec.item)
    return codec.period if isinstance(codec, Number) else None


class TypeWriter:
    """Makes the lines of C++ that define each of a model's types."""

    def __init__(self, model: Model) -> None:
        self._model, self._names, self._members = model, model.names, model.members

    def enum(self, enum: type[Enum]) -> Iterator[str]:
        name, members = self._names[enum], self._members[enum]
        yield f"enum class {name} : {INTEGERS[self._model.enums[enum]]} {{"
        for key, member in enum.__members__.items():
            yield f"  {members[key]} = {literals.integer(member.value)},"
        yield from ("};", "", f"constexpr bool is_known({name} value) {{")
        keys = [key for key, member in enum.__members__.items() if member.name == key]
        tests = [f"value == {name}::{members[key]}" for key in keys]
        yield from indented(wrap_statement("return ", tests, " ||", ";", 2))
        yield "}"

    def compound(self, compound: Compound) -> Iterator[str]:
        if isinstance(compound, Layout):
            for part in (self._declaration, self._transfer):
                yield from (*part(compound), "")
            yield from self._blend(compound)
        else:
            assert isinstance(compound, UnionLayout)
            yield from self._union(compound)

    def type_of(self, codec: Codec) -> str:
        if isinstance(codec, Compound):
            return self._names[codec.cls]
        if isinstance(codec, EnumCodec):
            return self._names[codec.enum]
        if isinstance(codec, Array):
            container = "vgc::List" if isinstance(codec, Bounded) else "std::array"
            return f"{container}<{self.type_of(codec.item)}, {codec.count}>"
        if isinstance(codec, Text):
            return f"vgc::Text<{codec.count}>"
        if isinstance(codec, Bytes):
            return f"std::array<uint8_t, {codec.count}>"
        return {"?": "bool", "f": "float", **INTEGERS}[codec.code]

    def enumerator(self, member: Enum) -> str:
        return f"{self._names[type(member)]}::{self._members[type(member)][member.name]}"

    def _declaration(self, layout: Layout) -> Iterator[str]:
        name, members = self._names[layout.cls], self._members[layout.cls]
        yield f"struct {name} {{"
        for field in layout.fields:
            default = self._default(layout, field)
            yield f"  {self.type_of(field.codec)} {members[field.name]}{default};"
        if layout.fields:
            yield ""
        yield from (f"  static constexpr size_t wire_size = {layout.size};", "};")
        if layout.fields:
            types = [self.type_of(field.codec) for field in layout.fields]
            pointers = [f"&{name}::{member}" for member in members.values()]
            items = [*types[:-1], f"{types[-1]}>({pointers[0]}", *pointers[1:]]
            yield from wrap_statement("static_assert(vgc::fields_are<", items, ",", "));")

    def _default(self, layout: Layout, field: Field) -> str:
        """The initializer that gives a field its Python default, or else a valid value."""
        codec, value = field.codec, _python_default(layout, field)
        if value is None and isinstance(codec, EnumCodec):
            members = list(codec.enum.__members__.values())
            value = next((member for member in members if member.value == 0), members[0])
        elif value is None and isinstance(codec, Number | Boolean):
            value = codec.zero()
        return "{}" if value is None else f" = {self._literal(codec, value)}"

    def _literal(self, codec: Codec, value: Any) -> str:
        if isinstance(codec, Layout):
            parts = [self._literal(f.codec, getattr(value, f.name)) for f in codec.fields]
            return f"{{{', '.join(parts)}}}"
        if isinstance(codec, Array):
            items = ", ".join(self._literal(codec.item, item) for item in value)
            count = f"{len(value)}, " if isinstance(codec, Bounded) else ""
            return f"{{{count}{{{items}}}}}"
        if isinstance(codec, Text):
            return f"{{{literals.text(value)}}}"
        if isinstance(codec, Bytes | UnionLayout):
            return "{{" + ", ".join(map(str, bytes(value).rstrip(b"\0"))) + "}}"
        if isinstance(codec, EnumCodec):
            known = isinstance(value, Enum)
            return self.enumerator(value) if known else f"{self.type_of(codec)}({value})"
        if isinstance(codec, Boolean):
            return "true" if value else "false"
        if codec.code == "f":
            return literals.real(0.0 if math.isnan(value) else value)
        return literals.integer(value)

    def _transfer(self, layout: Layout) -> Iterator[str]:
        members, parameter = self._members[layout.cls], "value" if layout.fields else ""
        body = [] if layout.type_byte is None else [f"io.tag(0, 0, 8, {layout.type_byte});"]
        for field in layout.fields:
            body += self._field(layout, field, f"value.{members[field.name]}")
        for tag in layout.own_tags:
            for done in range(0, tag.width, 32):
                offset, bit = divmod(tag.start + done, 8)
                width, expected = min(32, tag.width - done), tag.expected >> done & 0xFFFFFFFF
                body.append(f"io.tag({offset}, {bit}, {width}, {expected});")
        yield "template <class Io>"
        io = "io" if body else ""  # An unused parameter has no name, or it would be a warning.
        yield f"void transfer(Io {io}, {self._names[layout.cls]} &{parameter}) {{"
        yield from (*indented(body), "}")

    def _field(self, owner: Compound, field: Field, value: str) -> list[str]:
        offset, bit = divmod(owner.starts[field.name], 8)
        return list(self._statements(field.codec, value, str(offset), 0, (bit, field.bits)))

    def _statements(
        self, codec: Codec, value: str, offset: str, depth: int, bits: tuple[int, int] = (0, 0)
    ) -> Iterator[str]:
        """The calls on ``io`` that transfer one value."""
        if isinstance(codec, Compound):
            yield f"io.nested({offset}, {value});"
        elif isinstance(codec, Array | Bytes) and not isinstance(codec, Text):
            yield from self._loop(codec, value, offset, depth)
        else:
            yield from self._scalar(codec, value, offset, *bits)

    def _loop(self, codec: Array | Bytes, value: str, offset: str, depth: int) -> Iterator[str]:
        index, count = f"i{depth or ''}", f"n{depth or ''}"
        start, end, terms = f"{index} = 0", str(codec.count), [offset]
        if isinstance(codec, Bounded):
            start, end = f"{start}, {count} = io.count({offset}, {value})", count
            terms.append(str(codec.items_offset))
        terms.append(index if codec.step == 1 else f"{codec.step} * {index}")
        place, item = " + ".join(terms).removeprefix("0 + "), f"{value}[{index}]"
        yield f"for (size_t {start}; {index} < {end}; {index}++) {{"
        if isinstance(codec, Array):
            yield from indented(self._statements(codec.item, item, place, depth + 1))
        else:
            yield f"  io.field({place}, {item});"
        yield "}"

    def _scalar(self, codec: Codec, value: str, offset: str, bit: int, width: int) -> Iterator[str]:
        resized = isinstance(codec, EnumCodec) and self._model.enums[codec.enum] != codec.code
        if width or resized:
            wire = INTEGERS.get(codec.code, "uint8_t")
            yield f"io.template bits<{wire}>({offset}, {bit}, {width or 8 * codec.size}, {value});"
        else:
            yield f"io.field({offset}, {value});"
        if isinstance(codec, EnumCodec):
            yield f"io.require(is_known({value}));"
            codec, value = codec.number, f"{INTEGERS[codec.code]}({value})"
        if isinstance(codec, Number) and codec.bounds:
            low, high = codec.bounds.low, codec.bounds.high
            if codec.is_float:
                yield f"io.range({value}, {literals.real(low)}, {literals.real(high)});"
            else:
                least, most = literals.limits_of(codec.code)
                low, high = (min(max(bound, least), most) for bound in (low, high))
                limits = literals.integer(math.ceil(low)), literals.integer(math.floor(high))
                yield f"io.range({value}, {', '.join(limits)});"

    def _blend(self, layout: Layout) -> Iterator[str]:
        name, members = self._names[layout.cls], self._members[layout.cls]
        if not has_floats(layout):
            yield f"inline void blend(const vgc::Blend &, {name} &, const {name} &) {{}}"
            return

        def call(method: str, field: Field) -> str:
            period, member = period_of(field.codec), members[field.name]
            by = f"by.wrapping({literals.real(period)})" if period else "by"
            return f"{by}.{method}(value.{member}, next.{member})"

        floats = [field for field in layout.fields if field.codec.code == "f"]
        others = [f for f in layout.fields if has_floats(f.codec) and f not in floats]
        body = [f"{call('field', field)};" for field in others]
        if len(floats) > 1:  # If x has jumped, y must not blend either, or the thing would slide.
            tests = [f"!{call('is_near', field)}" for field in floats]
            body += wrap_statement("if (", tests, " ||", ") return;", 2)
        body += [f"{call('field', field)};" for field in floats]
        yield f"inline void blend(const vgc::Blend &by, {name} &value, const {name} &next) {{"
        yield from (*indented(body), "}")

    def _union(self, union: UnionLayout) -> Iterator[str]:
        """A union holds only bytes, as in Python, and decodes a member when that is read."""
        name = self._names[union.cls]
        yield "/// A union. Each get and set returns false if the member's value is not valid."
        yield from (f"struct {name} {{", f"  std::array<uint8_t, {union.size}> bytes{{}};")
        for field in union.fields:
            member, kind = self._members[union.cls][field.name], self.type_of(field.codec)
            statements = self._field(union, field, "value")
            start = union.starts[field.name] // 8
            clear = [] if field.bits else [f"std::memset(&bytes[{start}], 0, {field.codec.size});"]
            for head, io, first in (
                (f"get_{member}({kind} &value) const", "Reader", []),
                (f"set_{member}({kind} value)", "Writer", clear),
            ):
                body = ["bool valid = true;", f"const vgc::{io} io(bytes.data(), valid);"]
                body += [*first, *statements, "return valid;"]
                yield from indented(["", f"bool {head} {{", *indented(body), "}"])
        yield from ("};", "", "template <class Io>", f"void transfer(Io io, {name} &value) {{")
        yield f"  for (size_t i = 0; i < {union.size}; i++) io.field(i, value.bytes[i]);"
        yield "}"


def _python_default(layout: Layout, field: Field) -> Any:
    """A field's tag or default as it would come back from the wire, or None."""
    given = next(each for each in dataclasses.fields(layout.cls) if each.name == field.name)
    value: Any = given.default
    if given.default_factory is not dataclasses.MISSING:
        value = given.default_factory()
    value = next((tag.value for tag in layout.own_tags if tag.path == field.name), value)
    if value is dataclasses.MISSING:
        return None
    try:
        return from_bits(field, to_bits(field, value))
    except FieldError:  # A placeholder, such as None, that is never sent.
        return None
