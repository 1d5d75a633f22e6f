"""A message's fields, from their annotations."""

import math
from enum import Enum
from numbers import Real
from typing import Annotated, Any, TypeVar, get_args, get_origin

from .annotations import At, Bits, Hint, Max, Measure, Range, Scalar, Show, Size, Tag, When, Wraps
from .codecs import Array, Boolean, Bounded, Bytes, Codec, EnumCodec, Number, Repeated, String
from .layout import Compound, Field, Layout, UnionLayout

T = TypeVar("T")


def read_field(name: str, annotation: Any) -> Field:
    """Build a field from its annotation. Raises ``TypeError``, saying what to write instead."""
    base, marks = _unwrap(annotation)
    bits = _find(Bits, marks)
    width = bits.width if bits else 0
    codec = _codec(base, marks, width)
    integral = isinstance(codec, Boolean | EnumCodec | Number) and codec.code not in "fd"
    if bits and not (integral and 0 < width <= 8 * codec.size):
        raise TypeError("Bits needs an integer, bool or enum that is at least that many bits wide")
    if _find(When, marks) and not isinstance(codec, UnionLayout):
        raise TypeError("When goes with a Union")
    if show := _find(Show, marks):
        is_bytes = isinstance(codec, Array) and codec.item.code == "B"
        if not (is_bytes if show.style == "hex" else integral and isinstance(show.style, type)):
            raise TypeError('Show takes "hex" for a list of u8, or an enum for an integer')
        codec.shown_as = show.style
    labels = tuple(mark for mark in marks if isinstance(mark, Tag | Hint | When | Measure))
    return Field(name, codec, width, _find(At, marks), labels)


def _codec(base: Any, marks: list[Any], bits: int = 0) -> Codec:
    scalar, size = _find(Scalar, marks), _find(Size, marks)
    count = size.count if size else None
    if count is not None and count < 1:
        raise TypeError("a Size is at least 1")
    if (wraps := _find(Wraps, marks)) and get_origin(base) is not list:
        return _wrapping(scalar, wraps, _find(Range, marks))
    if most := _find(Max, marks):
        if size or get_origin(base) is not list:
            raise TypeError("Max goes with a list that has no Size; text and bytes take a Size")
        if not 1 <= most.count <= 0xFFFF:
            raise TypeError("a Max is from 1 to 65,535")
        return Bounded(_item(base, marks), most.count)
    if base in (str, bytes):
        return String(count) if base is str else Bytes(count)
    if get_origin(base) is list:
        return Array(_item(base, marks), count)
    if size:
        raise TypeError("Size goes with a list, str or bytes")
    if base is bool:
        return Boolean()
    if isinstance(base, type) and issubclass(base, Enum):
        if not scalar:
            raise TypeError(f"say how wide the enum is, as in Annotated[{base.__name__}, u8]")
        return EnumCodec(base, Number(scalar, _find(Range, marks), bits))
    if scalar:
        return Number(scalar, _find(Range, marks), bits)
    if isinstance(layout := getattr(base, "__layout__", None), Compound):
        return _fixed(layout)
    if base in (int, float):
        raise TypeError(f"{base.__name__} has no fixed size; use one such as u8, i16 or f32")
    raise TypeError(f"{getattr(base, '__name__', base)} cannot be part of a message")


def _wrapping(scalar: Scalar | None, wraps: Wraps, bounds: Range | None) -> Number:
    if not (scalar and scalar.code in "fd"):
        raise TypeError("Wraps goes with an f32 or an f64, since only floats are blended")
    if not (isinstance(wraps.period, Real) and 0 < float(wraps.period) < math.inf):
        raise TypeError("the period of Wraps is a finite number above 0, such as math.tau or 360")
    number = Number(scalar, bounds)
    number.period = float(wraps.period)
    return number


def _item(list_type: Any, list_marks: list[Any]) -> Codec:
    base, marks = _unwrap(get_args(list_type)[0])
    marks = [mark for mark in list_marks if isinstance(mark, Range | Wraps)] + marks
    if _find(Tag, marks):
        raise TypeError("a Tag goes on a field, not on the items of a list")
    return _fixed(_codec(base, marks))


def _fixed(codec: Codec) -> Codec:
    unsized = isinstance(codec, Repeated) and codec.count is None
    if unsized or (isinstance(codec, Layout) and codec.tail):
        raise TypeError("only a message's own last field may vary in size")
    return codec


def _unwrap(annotation: Any) -> tuple[Any, list[Any]]:
    if get_origin(annotation) is not Annotated:
        return annotation, []
    base, *given = get_args(annotation)
    # The u8 in Annotated[Kind, u8] is itself annotated.
    return base, [mark for item in given for mark in _unwrap(item)[1] or [item]]


def _find(kind: type[T], marks: list[Any]) -> T | None:
    return next((mark for mark in reversed(marks) if isinstance(mark, kind)), None)
