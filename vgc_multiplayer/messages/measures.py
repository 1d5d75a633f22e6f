"""Fields that hold a size, an offset or a count, and messages that stop short of their struct."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from .codecs import Array, Bounded, FieldError, Repeated, String
from .layout import Gauge, Layout, Overlay, round_up


class Ending(NamedTuple):
    """One place at which a message may stop."""

    first: int
    """Where its last array starts, or if it does not stop in an array, its whole length."""
    array: Repeated | None = None
    items: int = 0
    """How many of the array's items are sent. Negative if no number fits what the fields say."""
    slack: int = 0
    """Bytes after those: a struct's trailing padding, or a string's terminator."""
    holder: Layout | None = None
    """The struct whose field counts the items."""
    holder_offset: int = 0

    @property
    def length(self) -> int:
        return self.first + (self.array.step * self.items if self.array else 0) + self.slack


def endings(layout: Layout, whole: bytes, origin: int = 0) -> Iterator[Ending]:
    """Where a struct's own bytes say that it may stop, in the same order for every machine."""
    if payload := layout.payload:
        array = payload.array
        padding = layout.size - payload.offset - array.size
        for slack in (0, padding, int(isinstance(array, String))):
            for gauge in layout.gauges:
                if gauge.per_item:
                    items = gauge.items(whole, array)
                    yield Ending(origin + payload.offset, array, items, slack, layout, origin)
        return
    for last in layout.fields[-1:]:
        codec, at = last.codec, layout.offsets[last.name]
        if isinstance(codec, Layout):
            yield from endings(codec, whole[at:], origin + at)
        elif isinstance(codec, Bounded):
            items = int.from_bytes(whole[at : at + codec.count_size], "little")
            yield Ending(origin + at + codec.first, codec, items)
        elif isinstance(codec, Overlay) and (members := layout.selected(last, whole)):
            end = max(codec.starts[member.name] + member.width for member in members)
            yield Ending(origin + at + round_up(end, 8) // 8)
            for member in members:
                if isinstance(member.codec, Layout):
                    inner = at + codec.starts[member.name] // 8
                    yield from endings(member.codec, whole[inner:], origin + inner)


def may_stop_short(layout: Layout) -> bool:
    if layout.tail or not layout.fields:
        return False
    last = layout.fields[-1].codec
    if layout.payload or isinstance(last, Overlay | Bounded):
        return True
    return isinstance(last, Layout) and may_stop_short(last)


def ending_of(layout: Layout, data: bytes) -> tuple[int, Ending] | None:
    """The first of a struct's ``endings`` at which this message stops, and its index."""
    for index, ending in enumerate(endings(layout, bytes(data).ljust(layout.size, b"\0"))):
        if ending.items >= 0 and ending.length == len(data):
            return index, ending
    return None


def restored(layout: Layout, data: bytes) -> bytes:
    """A message that may have stopped short, with the rest of its struct put back."""
    if layout.tail or len(data) >= layout.size or not (found := ending_of(layout, data)):
        return data
    ending, data = found[1], bytes(data)
    if ending.holder and isinstance(array := ending.array, Array):
        # Plain zeros would not do for items that have a tag or a Range.
        data = data[: ending.length - ending.slack] + array.to_wire([])[ending.items * array.step :]
    return data.ljust(layout.size, b"\0")


def decode_short(layout: Layout, data: bytes) -> Any:
    """Decode a message that stops inside its payload. Raises ``FieldError``."""
    assert layout.payload
    if not (found := ending_of(layout, data)):
        counts = " or ".join(dict.fromkeys(g.path for g in layout.gauges if g.per_item))
        raise FieldError(
            f"it takes {layout.size} bytes, or as many as {counts} says, "
            f"and the message has {len(data)}"
        )
    message, ending = layout.from_wire(restored(layout, data)), found[1]
    array, path = layout.payload.array, layout.payload.path
    _store(message, path, array.from_wire(bytes(data[ending.first : ending.length - ending.slack])))
    return message


def encode_short(layout: Layout, message: Any) -> bytes:
    """Encode a message only as far as its payload is used, if a field says that that is so."""
    assert layout.payload
    whole, (path, offset, array) = layout.to_wire(message), layout.payload
    given = _items_in(layout, message)
    if given == array.count and not isinstance(array, String):
        return whole
    # Text is shorter than its array anyway, so that alone does not show that it is sent short.
    is_text = isinstance(array, String)
    for items in (given, given + 1) if is_text else (given,):  # A length may count the terminator.
        for gauge in layout.gauges:
            if gauge.per_item and not (is_text and gauge.hint) and gauge.holds(whole, items):
                return whole[: offset + items * array.step]
    if isinstance(array, Array):
        count = next(gauge.path for gauge in layout.gauges if gauge.per_item)
        problem = f"it has {given} items, which is neither all {array.count} nor what {count} says"
        raise FieldError(problem).within(f".{path}")
    return whole


def fillable(layout: Layout) -> list[Gauge]:
    """For each field that is worked out from the payload when it is left out, how."""
    firsts = {gauge.path: gauge for gauge in reversed(layout.gauges)}
    return [gauge for gauge in firsts.values() if gauge.per_item]


def fill_in(layout: Layout, message: Any, is_given: Callable[[str], bool]) -> None:
    """Set the fields that measure a new message's payload, except those that were given."""
    if not layout.payload:
        return
    array, path = layout.payload.array, layout.payload.path
    try:
        items = _items_in(layout, message)
    except (TypeError, AttributeError, UnicodeError):  # encode() will name the field at fault.
        return
    is_full = items == array.count
    constants = {g.path: g for g in layout.gauges if not (g.per_item or g.hint)}
    for gauge in fillable(layout):
        if is_given(gauge.path) or (gauge.hint and (is_full or isinstance(array, String))):
            continue
        if is_full and gauge.path in constants:  # The whole struct, with its trailing padding.
            _store(message, gauge.path, constants[gauge.path].base)
        elif is_given(path) or not is_full:  # An array that was left out is not in use.
            _store(message, gauge.path, gauge.base + gauge.per_item * items)


def _items_in(layout: Layout, message: Any) -> int:
    assert layout.payload
    value = functools.reduce(getattr, layout.payload.path.split("."), message)
    return len(value.encode(errors="surrogateescape") if isinstance(value, str) else value)


def _store(message: Any, path: str, value: Any) -> None:
    *outer, last = path.split(".")
    setattr(functools.reduce(getattr, outer, message), last, value)
