"""Numbers and records as the window words them, on the screen and on the clipboard."""

import itertools
from collections.abc import Iterator
from typing import Any

from vgc_multiplayer.messages.decoded import Decoded
from vgc_multiplayer.text import printable

from ...traffic.capture import Record
from ...traffic.preview import describe_event

_MAX_VALUE = 400


def amount(number: float) -> str:
    """A number to three figures, such as 12.5k."""
    for suffix, size in (("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if number >= 0.9995 * size:
            return f"{number / size:.3g}{suffix}"
    return f"{number:.3g}"


def duration(seconds: float) -> str:
    if seconds >= 0.9995:
        return f"{seconds:,.0f} s" if seconds >= 100 else f"{seconds:.3g} s"
    return f"{seconds * 1e3:.3g} ms" if seconds >= 0.0009995 else f"{seconds * 1e6:.0f} µs"


def number(value: float, figures: int = 5) -> str:
    """A plotted value to ``figures`` figures. A whole part of up to 13 digits is never rounded."""
    if abs(value) < 1e13:
        figures = max(figures, len(f"{abs(value):.0f}"))
    return f"{value + 0:.{figures}g}"  # Adding 0 takes the sign off a negative zero.


def field_value(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return printable(value[:_MAX_VALUE]) or '""' if isinstance(value, str) else str(value)


def leaves(decoded: Decoded, limit: int) -> Iterator[tuple[str, str]]:
    """The paths and short values of a message's first fields, less one that names its type."""
    for node in itertools.islice(decoded.nodes(), limit):
        if node.value is not None and node.value != decoded.name:
            yield (
                printable(node.path),
                number(node.value) if type(node.value) is float else field_value(node.value),
            )


def as_line(record: Record, decoded: Decoded | None) -> str:
    """A row with tabs between its cells, as a spreadsheet takes it."""
    if record.kind != "message":
        return f"{record.t:.6f}\t{record.kind}\t\t{describe_event(record)}"
    content = printable(decoded.text) if decoded else record.data.hex(" ")
    return f"{record.t:.6f}\t{record.direction}\t{len(record.data)}\t{content}"


def as_json(record: Record, decoded: Decoded | None) -> str:
    if record.kind != "message":
        return record.to_json()
    extra = {"type": decoded.name, "fields": decoded.fields} if decoded else None
    return record._replace(extra=extra).to_json()


def as_c_array(data: bytes) -> str:
    return "{" + ", ".join(f"0x{byte:02x}" for byte in data) + "}"
