"""Numbers and text as C++ source."""

import struct

INTEGERS = {
    code: f"{'u' if code.isupper() else ''}int{8 * struct.calcsize('<' + code)}_t"
    for code in "BbHhIiQq"
}
"""Each integer type, by its letter in the ``struct`` module."""

FLOAT_MAX = 3.4028234663852886e38


def limits_of(code: str) -> tuple[int, int]:
    """The least and the greatest value of an integer type."""
    span = 1 << 8 * struct.calcsize("<" + code)
    return (0, span - 1) if code.isupper() else (-span // 2, span // 2 - 1)


def narrowest(values: list[int], codes: str) -> str | None:
    """The first of these integer types that holds all the values."""
    for code in codes:
        low, high = limits_of(code)
        if all(low <= value <= high for value in values):
            return code
    return None


def integer(value: int) -> str:
    if value == -(1 << 63):  # C++ negates a positive literal, and 2**63 does not fit.
        return "INT64_MIN"
    return f"{value:d}u" if value >= 1 << 63 else f"{value:d}"


def real(value: float) -> str:
    """The shortest literal for the nearest finite ``float``."""
    exact = struct.pack("<f", min(max(value, -FLOAT_MAX), FLOAT_MAX))
    (single,) = struct.unpack("<f", exact)
    shorter = (float(f"{single:.{digits}g}") for digits in range(1, 9))
    fitting = (n for n in shorter if abs(n) <= FLOAT_MAX and struct.pack("<f", n) == exact)
    return f"{next(fitting, single)!r}f"


def text(value: str) -> str:
    """A string literal in ASCII. Octal escapes, unlike hex ones, cannot run into what follows."""
    data = value.encode(errors="backslashreplace")
    plain = set(range(0x20, 0x7F)) - set(b'"\\?')
    return '"' + "".join(chr(byte) if byte in plain else f"\\{byte:03o}" for byte in data) + '"'
