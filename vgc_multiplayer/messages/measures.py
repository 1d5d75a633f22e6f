"""Fields that hold a size, an offset or a count, and messages that stop short of their struct."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from .codecs import Array, Bounded, FieldError, Repeated, String
from .layout import Layout, SizeField, UnionLayout, round_up


class Ending(NamedTuple):
    """One place at which a message may stop."""

    start: int
    """Where its last array starts, or if it does not stop in an array, its whole length."""
    array: Repeated | None = None
    items: int = 0
    """How many of the array's items are sent. Negative if no number fits what the fields say."""
    trailing: int = 0
    """Bytes after those: a struct's trailing padding, or a string's terminator."""
    holder: Layout | None = None
    """The struct whose field counts the items."""
    holder_offset: int = 0

    @property
    def length(self) -> int:
        return self.start + (self.array.step * self.items if self.array else 0) + self.trailing


def endings(layout: Layout, whole: bytes, origin: int = 0) -> Iterator[Ending]:
    """Yield each place at which a struct's fields say that it may stop.

    The order is the same in every machine's layout, so conversion pairs them by index.
    """
    if payload := layout.payload:
        array = payload.array
        padding = layout.size - payload.offset - array.size
        for trailing in (0, padding, int(isinstance(array, String))):
            for size_field in layout.size_fields:
                if size_field.per_item:
                    items = size_field.items(whole, array)
                    yield Ending(origin + payload.offset, array, items, trailing, layout, origin)
        return
    for last in layout.fields[-1:]:
        codec, at = last.codec, layout.offsets[last.name]
        if isinstance(codec, Layout):
            yield from endings(codec, whole[at:], origin + at)
        elif isinstance(codec, Bounded):
            items = int.from_bytes(whole[at : at + codec.count_size], "little")
            yield Ending(origin + at + codec.items_offset, codec, items)
        elif isinstance(codec, UnionLayout) and (members := layout.selected(last, whole)):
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
    if layout.payload or isinstance(last, UnionLayout | Bounded):
        return True
    return isinstance(last, Layout) and may_stop_short(last)


def ending_of(layout: Layout, data: bytes) -> tuple[int, Ending] | None:
    """The first of a struct's ``endings`` at which this message stops, and its index."""
    for index, ending in enumerate(endings(layout, bytes(data).ljust(layout.size, b"\0"))):
        if ending.items >= 0 and ending.length == len(data):
            return index, ending
    return None


def pad_to_struct(layout: Layout, data: bytes) -> bytes:
    """Extend a message that stops short to its struct's full size. Others are unchanged."""
    if layout.tail or len(data) >= layout.size or not (found := ending_of(layout, data)):
        return data
    ending, data = found[1], bytes(data)
    if ending.holder and isinstance(array := ending.array, Array):
        # Plain zeros would not do for items that have a tag or a Range.
        data = (
            data[: ending.length - ending.trailing] + array.to_wire([])[ending.items * array.step :]
        )
    return data.ljust(layout.size, b"\0")


def decode_short(layout: Layout, data: bytes) -> Any:
    """Decode a message that stops inside its payload. Raises ``FieldError``."""
    assert layout.payload
    if not (found := ending_of(layout, data)):
        counts = " or ".join(dict.fromkeys(g.path for g in layout.size_fields if g.per_item))
        raise FieldError(
            f"it takes {layout.size} bytes, or as many as {counts} says, "
            f"and the message has {len(data)}"
        )
    message, ending = layout.from_wire(pad_to_struct(layout, data)), found[1]
    array, path = layout.payload.array, layout.payload.path
    _store(
        message, path, array.from_wire(bytes(data[ending.start : ending.length - ending.trailing]))
    )
    return message


def encode_short(layout: Layout, message: Any) -> bytes:
    """Encode a message only as far as its payload is used, if a size field agrees."""
    assert layout.payload
    whole, (path, offset, array) = layout.to_wire(message), layout.payload
    given = _items_in(layout, message)
    if given == array.count and not isinstance(array, String):
        return whole
    # Text is usually shorter than its array, so a size field must show that it is sent short.
    is_text = isinstance(array, String)
    for items in (given, given + 1) if is_text else (given,):  # A length may count the terminator.
        for size_field in layout.size_fields:
            if (
                size_field.per_item
                and not (is_text and size_field.hint)
                and size_field.holds(whole, items)
            ):
                return whole[: offset + items * array.step]
    if isinstance(array, Array):
        count = next(size_field.path for size_field in layout.size_fields if size_field.per_item)
        problem = f"it has {given} items, which is neither all {array.count} nor what {count} says"
        raise FieldError(problem).within(f".{path}")
    return whole


def computed_fields(layout: Layout) -> list[SizeField]:
    """The size fields that the constructor can compute from the payload, each by its first rule."""
    firsts = {size_field.path: size_field for size_field in reversed(layout.size_fields)}
    return [size_field for size_field in firsts.values() if size_field.per_item]


def fill_in_sizes(layout: Layout, message: Any, is_given: Callable[[str], bool]) -> None:
    """Set the fields that measure a new message's payload, except those that were given."""
    if not layout.payload:
        return
    array, path = layout.payload.array, layout.payload.path
    try:
        items = _items_in(layout, message)
    except (TypeError, AttributeError, UnicodeError):  # encode() will name the field at fault.
        return
    is_full = items == array.count
    constants = {g.path: g for g in layout.size_fields if not (g.per_item or g.hint)}
    for size_field in computed_fields(layout):
        if is_given(size_field.path) or (
            size_field.hint and (is_full or isinstance(array, String))
        ):
            continue
        if is_full and size_field.path in constants:  # The whole struct, with its trailing padding.
            _store(message, size_field.path, constants[size_field.path].base)
        elif is_given(path) or not is_full:  # An array that was left out is not in use.
            _store(message, size_field.path, size_field.base + size_field.per_item * items)


def _items_in(layout: Layout, message: Any) -> int:
    assert layout.payload
    value = functools.reduce(getattr, layout.payload.path.split("."), message)
    return len(value.encode(errors="surrogateescape") if isinstance(value, str) else value)


def _store(message: Any, path: str, value: Any) -> None:
    *outer, last = path.split(".")
    setattr(functools.reduce(getattr, outer, message), last, value)
