"""What a message's fields are annotated with. To a type checker they are plain ints and floats."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Annotated, Literal


@dataclass(frozen=True)
class Scalar:
    """Marks an ``int`` or a ``float`` with its C type."""

    name: str
    code: str
    """Its letter in the ``struct`` module."""


i8 = Annotated[int, Scalar("i8", "b")]
"""C's ``int8_t``."""
u8 = Annotated[int, Scalar("u8", "B")]
"""C's ``uint8_t``."""
i16 = Annotated[int, Scalar("i16", "h")]
"""C's ``int16_t``."""
u16 = Annotated[int, Scalar("u16", "H")]
"""C's ``uint16_t``."""
i32 = Annotated[int, Scalar("i32", "i")]
"""C's ``int32_t``."""
u32 = Annotated[int, Scalar("u32", "I")]
"""C's ``uint32_t``."""
i64 = Annotated[int, Scalar("i64", "q")]
"""C's ``int64_t``."""
u64 = Annotated[int, Scalar("u64", "Q")]
"""C's ``uint64_t``."""
f32 = Annotated[float, Scalar("f32", "f")]
"""C's ``float``."""
f64 = Annotated[float, Scalar("f64", "d")]
"""C's ``double``."""


@dataclass(frozen=True)
class Size:
    """Makes a ``list`` a fixed array, or a ``str`` or ``bytes`` a ``char[count]``.

    Args:
        count: The number of items or bytes, at least 1. A list must have exactly this many.
            Shorter text or bytes are padded with zeros.
    """

    count: int


@dataclass(frozen=True)
class Bits:
    """Makes an integer, a bool or an enum a bit-field.

    Args:
        width: The number of bits, from 1 to the width of the field's type.
    """

    width: int


@dataclass(frozen=True)
class Range:
    """Refuses a number outside these bounds, when encoding and when decoding.

    On a list, it applies to each item.

    Args:
        low: The least value allowed.
        high: The greatest value allowed.
    """

    low: float
    high: float


@dataclass(frozen=True)
class Wraps:
    """Says that a float, such as an angle, comes full circle, so it is blended the short way round.

    It changes neither the bytes nor the values that the field accepts.

    Args:
        period: The length of one turn, such as ``math.tau`` or 360. It is finite and above 0.
    """

    period: float


@dataclass(frozen=True)
class At:
    """Puts a field at a given offset, where ``alignas`` or ``#pragma pack(2)`` has moved it.

    Args:
        offset: Bytes from the start of the message. It may not overlap the field before.
        bit: For a bit-field, its first bit within that byte, counting from the lowest.
    """

    offset: int
    bit: int = 0


@dataclass(frozen=True)
class Max:
    """Makes a ``list`` hold any number of items up to a limit, in a fixed number of bytes.

    It is laid out as ``struct { uint8_t count; T items[n]; }``, with a ``uint16_t`` count when n is
    over 255, and zeros in the unused items.

    Args:
        count: The most items, from 1 to 65,535.
    """

    count: int


@dataclass(frozen=True)
class Tag:
    """Gives a field the one value that tells this type of message from others.

    Any other value is refused, when encoding and when decoding. The constructor fills it in.

    Args:
        value: An integer or an enum's member, or text or bytes for a field with a ``Size``.
        field: Where the annotated field is a struct, the path of the tag inside it.
    """

    value: int | Enum | str | bytes
    field: str = ""


@dataclass(frozen=True)
class Hint:
    """Like ``Tag``, but it only chooses a type: ``encode`` and ``decode`` take any value.

    Repeat it for a type that has several values in this field.

    Args:
        value: The value that the field usually has in this type of message.
        field: Where the annotated field is a struct, the path of the hint inside it.
        strict: The field is the message's kind, so a ``Router`` never takes one with another value
            for this type. Without it, that is inferred from the names and from the other types.
    """

    value: int | Enum | str | bytes
    field: str = ""
    strict: bool = False


@dataclass(frozen=True)
class Measure:
    """Says that an integer holds a size, an offset or a count, which conversion keeps true.

    Its value is ``base + per_item * n``, where n is how many items or bytes of the message's last
    array are in use. With ``per_item``, the message may stop after those. Repeat the mark where
    the field may follow any of several rules: the first fills it in when it is left out.

    Args:
        base: Its value when n is 0, such as a ``sizeof``.
        per_item: 1 for a count, an item's size for a length in bytes, or 0 for a constant.
        field: Where the annotated field is a struct, the path of the integer inside it.
        hint: This is a guess, so it counts only where the message's length bears it out.
    """

    base: int = 0
    per_item: int = 0
    field: str = ""
    hint: bool = False


@dataclass(frozen=True)
class When:
    """On a field that is a ``Union``, says when one of its members is in use. It may be repeated.

    Args:
        member: The member's name.
        values: What other fields then hold, by their path in the message that holds the union.
        hint: This is inferred, so the member may be in use at other times too.
    """

    member: str
    values: Mapping[str, int | Enum | str | bytes] = dataclasses.field(hash=False)
    hint: bool = False


@dataclass(frozen=True)
class Show:
    """Changes how a field is printed, and nothing about its value.

    Args:
        style: ``"hex"`` for a list of ``u8``, or an enum that names an integer's values.
    """

    style: Literal["hex"] | type[Enum]
