"""``encode`` and ``decode`` generated for one class, as dataclasses generates ``__init__``.

Nested messages and short arrays are flattened into a single ``struct`` call, which is several
times faster than walking the layout. The generated code handles only success. On any error it
falls back on walking the layout, which names the field at fault.
"""

import struct
from collections.abc import Callable
from typing import Any

from .codecs import Array, Bounded, Codec, Number, Repeated
from .layout import Layout

_MAX_SLOTS = 256
_MAX_EXPRESSION = 150  # Characters. It keeps deep nesting within what Python can compile.
_ERRORS = (struct.error, ValueError, TypeError, AttributeError, LookupError, OverflowError)

_SOURCE = """
def encode(self):
    try:
        if {encode_checks}:
            return pack({values}){tail_out}
    except ERRORS:
        pass
    return encode_slowly(self)

def decode(cls, data):
    try:
        ({slots}) = unpack(data)
        if {decode_checks}:
            {construct}
    except ERRORS:
        pass
    return decode_slowly(cls, data)
"""
_CONSTRUCT = "return cls({})"
# Decoding has every field, so it skips the wrapper of __init__ that fills in a payload's length.
_CONSTRUCT_PLAINLY = "made = new(cls); init(made, {}); return made"


def generate_methods(
    layout: Layout, encode_slowly: Callable[..., bytes], decode_slowly: Callable[..., Any]
) -> tuple[Callable[..., bytes], Callable[..., Any]]:
    """Return ``encode`` and ``decode`` for a layout, given the two to fall back on."""
    if layout.has_bit_fields:
        return encode_slowly, decode_slowly
    writer = _Writer()
    fields, tail_out = writer.fields(layout, "self", 0), ""
    if layout.tail:
        last = f"self.{layout.fields[-1].name}"
        tail_out, tail_in = writer.tail(layout.tail, last, layout.head.size)
        fields.append(tail_in)
    elif layout.payload and not isinstance(layout.payload.array, Array):
        writer.encode_checks.insert(0, "False")  # Text and bytes may have to stop short.
    elif layout.payload:
        path, _, array = layout.payload
        writer.encode_checks.append(f"len(self.{path}) == {array.count}")
    form = struct.Struct(f"<{writer.format}{layout.head.size - writer.position}x")
    source = _SOURCE.format(
        encode_checks=" and ".join(writer.encode_checks) or "True",
        values=", ".join(writer.values),
        tail_out=tail_out,
        slots="".join(f"s{index}, " for index in range(len(writer.values))),
        decode_checks=" and ".join(writer.decode_checks) or "True",
        construct=(_CONSTRUCT_PLAINLY if layout.payload else _CONSTRUCT).format(", ".join(fields)),
    )
    names: dict[str, Any] = writer.names | {"ERRORS": _ERRORS, "__name__": encode_slowly.__module__}
    names |= {"pack": form.pack, "unpack": form.unpack_from if layout.tail else form.unpack}
    names |= {"encode_slowly": encode_slowly, "decode_slowly": decode_slowly}
    names |= {"new": layout.cls.__new__, "init": layout.cls.__init__}  # type: ignore[misc]
    exec(source, names)  # Built from field names, which are identifiers, and from numbers.
    return names["encode"], names["decode"]


class _Writer:
    """Each method takes the expression for a value, and returns the one that rebuilds it."""

    def __init__(self) -> None:
        self.format, self.position = "", 0
        self.values: list[str] = []
        self.encode_checks: list[str] = []
        self.decode_checks: list[str] = []
        self.names: dict[str, Any] = {}

    def fields(self, layout: Layout, value: str, offset: int) -> list[str]:
        if layout.type_byte is not None:
            slot = self._slot("B", 1, str(layout.type_byte), offset)
            self.decode_checks.append(f"{slot} == {layout.type_byte}")
        for tag in layout.own_tags:
            start = offset + tag.start // 8
            if tag.start % 8 or tag.width % 8:
                check = self._name(tag._replace(start=8 * offset + tag.start).passes)
                self.decode_checks.append(f"{check}(data)")
            else:
                expected = tag.expected.to_bytes(tag.width // 8, "little")
                self.decode_checks.append(f"data[{start}:{start + len(expected)}] == {expected!r}")
            self.encode_checks.append(f"{value}.{tag.path} == {self._name(tag.value)}")
        return [
            self._any(field.codec, f"{value}.{field.name}", offset + layout.offsets[field.name])
            for field in layout.fields
            if field.codec is not layout.tail
        ]

    def tail(self, tail: Repeated, value: str, start: int) -> tuple[str, str]:
        self.decode_checks.append(f"(len(data) - {start}) % {tail.step} == 0")
        if not (isinstance(tail, Array) and isinstance(tail.item, Layout)):
            codec = self._name(tail)
            return f" + {codec}.to_wire({value})", f"{codec}.from_wire(bytes(data[{start}:]))"
        encode, decode = (self._name(method) for method in tail.item.methods)
        item = f"{decode}({self._name(tail.item.cls)}, data[at : at + {tail.step}])"
        return (
            f" + b''.join(map({encode}, {value}))",
            f"[{item} for at in range({start}, len(data), {tail.step})]",
        )

    def _any(self, codec: Codec, value: str, offset: int) -> str:
        room = _MAX_SLOTS - len(self.values) if len(value) < _MAX_EXPRESSION else 0
        if isinstance(codec, Layout) and not codec.has_bit_fields and room > 0:
            return f"{self._name(codec.cls)}({', '.join(self.fields(codec, value, offset))})"
        fixed = not isinstance(codec, Bounded)
        if isinstance(codec, Array) and fixed and codec.count and codec.count <= room:
            self.encode_checks.append(f"len({value}) == {codec.count}")
            items = [
                self._any(codec.item, f"{value}[{index}]", offset + index * codec.step)
                for index in range(codec.count)
            ]
            return f"[{', '.join(items)}]"
        if not (codec.plain or isinstance(codec, Number)):
            name = self._name(codec)
            slot = self._slot(codec.code, codec.size, f"{name}.to_wire({value})", offset)
            return f"{name}.from_wire({slot})"
        slot = self._slot(codec.code, codec.size, value, offset)
        if isinstance(codec, Number) and codec.limits:
            low, high = self._name(codec.limits.low), self._name(codec.limits.high)
            self.encode_checks.append(f"{low} <= {value} <= {high}")
            self.decode_checks.append(f"{low} <= {slot} <= {high}")
        return slot

    def _slot(self, code: str, size: int, value: str, offset: int) -> str:
        self.format += f"{offset - self.position}x{code}"
        self.position = offset + size
        self.values.append(value)
        return f"s{len(self.values) - 1}"

    def _name(self, thing: object) -> str:
        name = f"n{len(self.names)}"
        self.names[name] = thing
        return name
