"""How each type of value becomes bytes, and comes back."""

import math
import operator
import struct
from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any

from ..errors import Error
from .annotations import Range, Scalar

Convert = Callable[[Any], Any]


class DecodeError(Error, ValueError):
    """The bytes are not a valid message of the type asked for. It is a ``ValueError`` too."""


class FieldError(Error, ValueError):
    """A value does not fit its field. Each enclosing struct or array adds its step to ``path``."""

    def __init__(self, problem: str) -> None:
        self.problem = problem
        self.path = ""

    def within(self, step: str) -> "FieldError":
        self.path = step + self.path
        return self


class Codec:
    """One slot of a ``struct`` format, with the conversions on either side of it."""

    code: str
    """Its format in the ``struct`` module."""
    size: int
    align: int
    plain = False
    """The ``struct`` module alone does the job, so the conversions can be skipped."""
    shown_as: str | type[Enum] | None = None
    """The style of its ``Show`` mark."""

    def to_wire(self, value: Any) -> Any:
        """Check a value, and return what to pack."""
        raise NotImplementedError

    def from_wire(self, raw: Any) -> Any:
        """Check what was unpacked, and return the value."""
        return raw

    def zero(self) -> Any:
        """The value of a field that is left out and has no default."""
        raise NotImplementedError


class Number(Codec):
    period: float | None = None
    """For a float with a ``Wraps`` mark, the length of one turn."""

    def __init__(self, scalar: Scalar, bounds: Range | None = None, bits: int = 0) -> None:
        self.code = scalar.code
        self.size = self.align = struct.calcsize("<" + scalar.code)
        self.plain = bounds is None
        self.is_float = scalar.code in "fd"
        self.signed = scalar.code in "bhiq"
        self.bounds = bounds
        self.limits = _widened(bounds) if bounds and scalar.code == "f" else bounds
        """What is enforced: the bounds, widened to take in their own rounding to an f32."""
        self._name = f"{bits} bits" if bits else scalar.name
        span = 1 << (bits or 8 * self.size)
        self._low, self._high = (-span // 2, span // 2 - 1) if self.signed else (0, span - 1)

    def to_wire(self, value: Any) -> Any:
        try:
            if self.is_float:
                struct.pack("<" + self.code, value)
            elif not self._low <= operator.index(value) <= self._high:
                raise FieldError(f"{value} does not fit {self._name} ({self._low} to {self._high})")
        except OverflowError:
            raise FieldError(f"{value} is too large for {self._name}") from None
        except (TypeError, struct.error):
            wanted = "a number" if self.is_float else "a whole number"
            raise FieldError(f"{value!r} is not {wanted}") from None
        return self.from_wire(value)

    def from_wire(self, raw: Any) -> Any:
        if self.bounds and self.limits and not self.limits.low <= raw <= self.limits.high:
            raise FieldError(f"{raw} is outside {self.bounds.low} to {self.bounds.high}")
        return raw

    def zero(self) -> Any:
        nearest = min(max(0, self.bounds.low), self.bounds.high) if self.bounds else 0
        if self.is_float:
            return float(nearest)
        return math.ceil(nearest) if nearest > 0 else math.floor(nearest)


def _widened(bounds: Range) -> Range:
    def rounded(bound: float) -> float:
        try:
            return float(struct.unpack("<f", struct.pack("<f", bound))[0])
        except (OverflowError, struct.error):
            return bound

    return Range(min(bounds.low, rounded(bounds.low)), max(bounds.high, rounded(bounds.high)))


class Boolean(Codec):
    code, size, align, plain = "?", 1, 1, True

    def to_wire(self, value: Any) -> Any:
        return bool(value)

    def from_wire(self, raw: Any) -> Any:
        return bool(raw)

    def zero(self) -> Any:
        return False


class EnumCodec(Codec):
    """An enum. A C++ one may hold a value that has no name, and that stays a plain int."""

    def __init__(self, enum: type[Enum], number: Number) -> None:
        self.code, self.size, self.align = number.code, number.size, number.align
        self.enum, self.number = enum, number
        self._members = {member.value: member for member in enum.__members__.values()}

    def to_wire(self, value: Any) -> Any:
        return self.number.to_wire(value.value if isinstance(value, self.enum) else value)

    def from_wire(self, raw: Any) -> Any:
        return self._members.get(self.number.from_wire(raw), raw)

    def zero(self) -> Any:
        return self._members.get(0, 0)


class Repeated(Codec):
    """Items of ``step`` bytes each: ``count`` of them, or with None up to the message's end."""

    def __init__(self, step: int, align: int, count: int | None) -> None:
        self.step, self.align, self.count = step, align, count
        self.size = step * (count or 0)
        self.code = f"{self.size}s"


class Bytes(Repeated):
    def __init__(self, count: int | None) -> None:
        super().__init__(1, 1, count)

    def to_wire(self, value: Any) -> Any:
        if not isinstance(value, bytes | bytearray | memoryview):
            raise FieldError(f"{value!r} is not bytes")
        data = bytes(value)
        if self.count is not None and len(data) > self.count:
            raise FieldError(f"{len(data)} bytes do not fit in {self.count}")
        return data.ljust(self.size, b"\0")

    def zero(self) -> Any:
        return bytes(self.size)


class String(Bytes):
    """UTF-8 up to the first zero. Invalid bytes decode as lone surrogates, and encode back."""

    def to_wire(self, value: Any) -> Any:
        if not isinstance(value, str):
            raise FieldError(f"{value!r} is not a string")
        if "\0" in value:
            raise FieldError("a string cannot hold a zero character, which ends it in C")
        try:
            return super().to_wire(value.encode(errors="surrogateescape"))
        except UnicodeError:
            raise FieldError(f"{value!r} is not valid Unicode") from None

    def from_wire(self, raw: Any) -> Any:
        return raw.partition(b"\0")[0].decode(errors="surrogateescape")

    def zero(self) -> Any:
        return ""


class Array(Repeated):
    counted = False
    """Another field says how many items are in use, so a list may leave out the rest."""

    def __init__(self, item: Codec, count: int | None) -> None:
        super().__init__(item.size, item.align, count)
        self.item = item

    def to_wire(self, value: Any) -> Any:
        if not isinstance(value, Sequence) or isinstance(value, str):
            raise FieldError(f"{value!r} is not a list")
        if self.counted and self.count and len(value) < self.count:
            value = [*value, *[self.item.zero()] * (self.count - len(value))]
        if self.count is not None and len(value) != self.count:
            raise FieldError(f"it holds {self.count} items, not {len(value)}")
        return struct.pack(self._format(len(value)), *_each(self.item.to_wire, value))

    def from_wire(self, raw: Any) -> Any:
        items = struct.unpack(self._format(len(raw) // self.step), raw)
        return list(items) if self.item.plain else _each(self.item.from_wire, items)

    def zero(self) -> Any:
        return [self.item.zero() for _ in range(self.count or 0)]

    def _format(self, count: int) -> str:
        code = self.item.code
        return f"<{count}{code}" if len(code) == 1 else "<" + code * count


class Bounded(Array):
    """A list with a ``Max``: a count, then room for ``count`` items, of which some are in use."""

    count: int

    def __init__(self, item: Codec, count: int) -> None:
        super().__init__(item, count)
        self.count_size = 1 if count <= 255 else 2
        self.align = self.items_offset = max(self.count_size, item.align)
        self.size = -(-(self.items_offset + count * self.step) // self.align) * self.align
        self.code = f"{self.size}s"

    def items_in(self, raw: bytes) -> bytes:
        """The bytes of the items that are in use."""
        used = int.from_bytes(raw[: self.count_size], "little")
        if used > self.count:
            raise FieldError(f"it holds at most {self.count} items, not {used}")
        return raw[self.items_offset : self.items_offset + used * self.step]

    def to_wire(self, value: Any) -> Any:
        if not isinstance(value, Sequence) or isinstance(value, str):
            raise FieldError(f"{value!r} is not a list")
        if len(value) > self.count:
            raise FieldError(f"it holds at most {self.count} items, not {len(value)}")
        items = struct.pack(self._format(len(value)), *_each(self.item.to_wire, value))
        return (len(value).to_bytes(self.items_offset, "little") + items).ljust(self.size, b"\0")

    def from_wire(self, raw: Any) -> Any:
        return super().from_wire(self.items_in(raw))

    def zero(self) -> Any:
        return []


def _each(convert: Convert, items: Sequence[Any]) -> list[Any]:
    converted: list[Any] = []
    try:
        converted.extend(map(convert, items))
    except FieldError as error:
        raise error.within(f"[{len(converted)}]") from None
    return converted
