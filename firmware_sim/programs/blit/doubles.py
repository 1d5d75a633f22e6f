"""The RP2350's coprocessor for ``double`` (section 3.6.2 of its datasheet), which Unicorn lacks.

Programs use it only in a few fixed sequences: load the operands, take some steps, and read the
result with an opcode that names the operation. So this keeps the operands, ignores the steps, and
computes at the read. Like the chip, it takes a subnormal number for zero, going in and coming out.
"""

import math
import struct
import sys
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Protocol

FLAGS = 15
"""As a destination, this register number stands for the N, Z, C and V flags."""

Step = Callable[[], None]

_DOUBLE, _FLOAT, _WORDS, _WORD = map(struct.Struct, ("<d", "<f", "<2I", "<I"))
_SMALLEST_DOUBLE, _SMALLEST_FLOAT = sys.float_info.min, 2.0**-126
_LESS, _EQUAL, _GREATER, _UNORDERED = 0, 0x6000_0000, 0x2000_0000, 0x1000_0000  # Z, C and V.
_NOT_ORDINARY = 0x1000_0000  # In a status word: the operand is zero, infinite or NaN.


class Registers(Protocol):
    def get(self, number: int) -> int: ...
    def set(self, number: int, value: int) -> None: ...


def _flush(value: float, smallest: float = _SMALLEST_DOUBLE) -> float:
    return math.copysign(0.0, value) if abs(value) < smallest else value


def _divide(x: float, y: float) -> float:
    if y:
        return x / y
    return x * math.copysign(math.inf, y)


def _root(x: float, _: float) -> float:
    return math.sqrt(x) if x >= 0 else math.nan


# In the order of the opcodes that read them. The last is a conversion.
_OPERATIONS: list[Callable[[float, float], float]] = [
    float.__add__,
    float.__sub__,
    float.__mul__,
    _divide,
    _root,
    lambda x, _: x,
]
_MULTIPLY = 2


class Coprocessor:
    """Turns each of its instructions into a function that carries the instruction out."""

    def __init__(self, registers: Registers) -> None:
        self._get, self._set = registers.get, registers.set
        self._x = self._y = 0.0
        self._to_nearest = False
        # fma() alone has the processor work on the mantissas in a way that changes the result.
        # It is known by its reading the status, and this is the 128-bit product that it hands back.
        self._fused: int | None = None

    def decode(self, first: int, second: int) -> Step | None:
        """Return the step for an instruction's two halfwords, or None if it is not one of ours."""
        if first & 0xEC00 != 0xEC00 or second & 0x0F00 != 0x0400:
            return None
        low, high, crm, opcode = second >> 12, first & 15, second & 15, second >> 4 & 15
        if first & 0x0FE0 == 0x0C40 and FLAGS not in (low, high):  # mcrr, or mrrc
            if first & 0x10:
                return self._decode_read_pair(opcode, crm, low, high)
            return self._decode_write(opcode, crm, low, high)
        if first & 0x0F00 == 0x0E00 and not second & 0x10:  # cdp
            return partial(setattr, self, "_to_nearest", opcode >> 1 == 3)
        if first & 0x0FF0 == 0x0E10:  # mrc
            return self._decode_read(opcode >> 1, crm, low, peek=bool(first & 0x1000))
        return None

    def _decode_write(self, opcode: int, crm: int, low: int, high: int) -> Step | None:
        match opcode, crm:
            case (1 | 8, 0):
                return partial(self._load_x, low, high)
            case 1, 1:
                return partial(self._load_y, low, high)
            case (1 | 9, 2):
                return partial(self._load_floats, low, high)
            case (6 | 7, 0):
                return partial(self._load_integer, low, signed=opcode == 7)
            case (2 | 3, 0):
                return partial(self._load_product, low, high, shift=64 * (opcode - 2))
            case (4 | 5 | 10 | 11 | 12, 0):  # A quotient or a root, which the read computes anew.
                return _ignore
        return None

    def _decode_read_pair(self, opcode: int, crm: int, low: int, high: int) -> Step | None:
        if crm == 0 and opcode % 2 and opcode // 2 < len(_OPERATIONS):
            return partial(self._read_double, opcode // 2, low, high)
        if crm in (4, 5):
            return partial(self._read_mantissa, low, high, of_y=crm == 5)
        if crm == 10:
            return partial(self._read_status, low, high)
        return _ignore if crm == 1 else None  # Estimates, for steps whose results are ignored.

    def _decode_read(self, opcode: int, crm: int, target: int, *, peek: bool) -> Step | None:
        if (crm, opcode) == (0, 1):
            # A peek asks only whether an interrupted sequence must be saved, and none ever is.
            return partial(self._set, target, 0) if peek else partial(self._read_comparison, target)
        if crm == 2 and opcode < len(_OPERATIONS):
            return partial(self._read_float, opcode, target)
        if crm == 3 and opcode < 2:
            limits = (0, (1 << 32) - 1) if opcode else (-(1 << 31), (1 << 31) - 1)
            return partial(self._read_integer, target, *limits)
        return None

    def _double_in(self, low: int, high: int) -> float:
        return _flush(_DOUBLE.unpack(_WORDS.pack(self._get(low), self._get(high)))[0])

    def _load_x(self, low: int, high: int) -> None:
        self._x, self._y, self._fused = self._double_in(low, high), 0.0, None

    def _load_y(self, low: int, high: int) -> None:
        self._y = self._double_in(low, high)

    def _load_floats(self, first: int, second: int) -> None:
        values = struct.unpack("<2f", _WORDS.pack(self._get(first), self._get(second)))
        self._x, self._y = (_flush(value, _SMALLEST_FLOAT) for value in values)

    def _load_integer(self, source: int, *, signed: bool) -> None:
        value = self._get(source)
        self._x, self._y = float(value - (value >> 31 << 32) if signed else value), 0.0

    def _load_product(self, low: int, high: int, shift: int) -> None:
        if self._fused is not None:
            self._fused |= (self._get(high) << 32 | self._get(low)) << shift

    def _read_status(self, low: int, high: int) -> None:
        self._fused = 0
        self._set(low, 0 if _is_ordinary(self._x) else _NOT_ORDINARY)
        self._set(high, 0 if _is_ordinary(self._y) else _NOT_ORDINARY)

    def _read_mantissa(self, low: int, high: int, *, of_y: bool) -> None:
        value = self._y if of_y else self._x
        if self._fused is not None and _is_ordinary(value):
            mantissa = int(abs(math.frexp(value)[0]) * 2**63)
            self._set(low, mantissa & 0xFFFF_FFFF)
            self._set(high, mantissa >> 32)

    def _read_double(self, operation: int, low: int, high: int) -> None:
        x, y = self._x, self._y
        if operation == _MULTIPLY and self._fused and _is_ordinary(x) and _is_ordinary(y):
            result = _scale_product(self._fused, x, y)
        else:
            result = _OPERATIONS[operation](x, y)
        low_word, high_word = _WORDS.unpack(_DOUBLE.pack(_flush(result)))
        self._set(low, low_word)
        self._set(high, high_word)

    def _read_float(self, operation: int, target: int) -> None:
        result = _flush(_OPERATIONS[operation](self._x, self._y), _SMALLEST_FLOAT)
        try:
            packed = _FLOAT.pack(result)
        except OverflowError:
            packed = _FLOAT.pack(math.copysign(math.inf, result))
        self._set(target, _WORD.unpack(packed)[0])

    def _read_integer(self, target: int, least: int, most: int) -> None:
        x = math.copysign(math.inf, self._x) if math.isnan(self._x) else self._x
        x = min(max(x, least), most)
        self._set(target, (round(x) if self._to_nearest else int(x)) & 0xFFFF_FFFF)

    def _read_comparison(self, target: int) -> None:
        x, y = self._x, self._y
        flags = _LESS if x < y else _EQUAL if x == y else _GREATER if x > y else _UNORDERED
        self._set(target, flags)


def _ignore() -> None:
    pass


def _is_ordinary(value: float) -> bool:
    return value != 0 and math.isfinite(value)


def _scale_product(product: int, x: float, y: float) -> float:
    """Give a product of mantissas, which has 124 fractional bits, the sign and scale of x * y."""
    exponent = math.frexp(x)[1] + math.frexp(y)[1] - 2 - 124
    try:
        magnitude = float(product * Fraction(2) ** exponent)
    except OverflowError:
        magnitude = math.inf
    return math.copysign(magnitude, x) * math.copysign(1.0, y)
