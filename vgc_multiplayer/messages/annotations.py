"""What a message's fields are annotated with. To a type checker they are plain ints and floats."""

from dataclasses import dataclass
from typing import Annotated


@dataclass(frozen=True)
class Scalar:
    name: str
    code: str
    """Its letter in the ``struct`` module."""


i8 = Annotated[int, Scalar("i8", "b")]
u8 = Annotated[int, Scalar("u8", "B")]
i16 = Annotated[int, Scalar("i16", "h")]
u16 = Annotated[int, Scalar("u16", "H")]
i32 = Annotated[int, Scalar("i32", "i")]
u32 = Annotated[int, Scalar("u32", "I")]
i64 = Annotated[int, Scalar("i64", "q")]
u64 = Annotated[int, Scalar("u64", "Q")]
f32 = Annotated[float, Scalar("f32", "f")]
f64 = Annotated[float, Scalar("f64", "d")]


@dataclass(frozen=True)
class Size:
    """Makes a ``list`` a fixed array, or a ``str`` or ``bytes`` a ``char[count]``."""

    count: int


@dataclass(frozen=True)
class Bits:
    """Makes an integer, a bool or an enum a bit-field of this width."""

    width: int


@dataclass(frozen=True)
class Range:
    """Refuses a number outside these bounds, when encoding and when decoding."""

    low: float
    high: float


@dataclass(frozen=True)
class At:
    """Puts a field at this offset, where ``alignas`` or ``#pragma pack(2)`` has moved it."""

    offset: int
    bit: int = 0
