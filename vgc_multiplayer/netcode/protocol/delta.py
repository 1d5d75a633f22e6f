"""One encoded state as changes to another.

Only the encoder knows the layout, which it uses to find where each list item was before. The
decoder sees four operations on bytes, so a console runs it between two fixed buffers.
"""

import contextlib
import functools
import re
import zlib
from collections.abc import Iterator
from itertools import compress
from typing import NamedTuple

from ...messages import DecodeError
from ...messages.codecs import Array, Bounded, Codec
from ...messages.layout import Layout
from ..rules import MAX_STATE

KEEP, PATCH, REPLACE, SEEK = 0x00, 0x40, 0x80, 0xC0
_LONG = 0x3F  # In an operation's low bits, says that its number is in the next two bytes.

# Changed bytes, with the unchanged gaps that cost less in a mask than as two more operations.
_CHANGED = re.compile(rb"[^\0]+(?:\0{1,23}[^\0]+)*")
_AS_DIGITS = b"0" + b"1" * 255
_FROM_DIGITS = bytes.maketrans(b"01", b"\0\1")


def make_delta(layout: Layout, base: bytes, new: bytes) -> bytes:
    """The operations that turn ``base``, which may be empty, into ``new``.

    They are never more than three bytes longer than it.
    """
    delta = _changes(layout, base, new)
    return delta if len(delta) <= len(new) else replace_operation(len(new)) + new


def replace_operation(size: int) -> bytes:
    """What goes before a whole state of this size, to make it a delta from any base."""
    return _operation(REPLACE, size)


def _changes(layout: Layout, base: bytes, new: bytes) -> bytes:
    if not (base and _keyed_lists(layout)):
        return _differences(base[: len(new)].ljust(len(new), b"\0"), new)
    # Each anchor pairs an offset in the new state with the offset in the base to compare it with.
    anchors = [(0, 0)]
    for start, source in _moves(layout, base, new, 0, 0):
        if anchors[-1][0] == start:
            anchors.pop()
        if not anchors or source - start != anchors[-1][1] - anchors[-1][0]:
            anchors.append((start, source))
    parts, cursor = [], 0
    ends = [start for start, _ in anchors[1:]] + [len(new)]
    for (start, source), end in zip(anchors, ends, strict=True):
        if size := end - start:
            if source != cursor:
                parts.append(_operation(SEEK, min(source, len(base))))
            cursor = source + size
            parts.append(_differences(base[source:cursor].ljust(size, b"\0"), new[start:end]))
    return b"".join(parts)


def apply_delta(base: bytes, delta: bytes) -> bytes:
    """Rebuild a state. Raises ``DecodeError`` if the delta is cut short or makes too much."""
    state, at, cursor = bytearray(), 0, 0

    def take(count: int) -> bytes:
        nonlocal at
        at += count
        if at > len(delta):
            raise DecodeError("the delta is cut short")
        return delta[at - count : at]

    while at < len(delta):
        first = take(1)[0]
        operation, count = first & ~_LONG, first & _LONG
        if count == _LONG:
            count = int.from_bytes(take(2), "little")
        if operation == SEEK:
            cursor = count
            continue
        start = len(state)
        if start + count > MAX_STATE:
            raise DecodeError("the delta makes too large a state")
        if operation == REPLACE:
            state += take(count)
        else:
            state += base[cursor : cursor + count].ljust(count, b"\0")
        if operation == PATCH:
            mask = int.from_bytes(take((count + 7) // 8), "little")
            flags = f"{mask:b}"[::-1].encode().translate(_FROM_DIGITS)
            places = list(compress(range(start, start + count), flags))
            for place, byte in zip(places, take(len(places)), strict=True):
                state[place] = byte
        cursor += count
    return bytes(state)


@functools.lru_cache(8)  # A room's players are mostly sent the same delta.
def deflate(delta: bytes) -> bytes:
    """Compress a long delta, whose masks repeat with every item of a list."""
    packer = zlib.compressobj(1, wbits=-12, memLevel=4)
    return packer.compress(delta) + packer.flush()


def inflate(data: bytes) -> bytes:
    """Undo ``deflate``. Raises ``DecodeError`` if the data is damaged, or too long for a delta."""
    unpacker = zlib.decompressobj(-zlib.MAX_WBITS)
    with contextlib.suppress(zlib.error):
        delta = unpacker.decompress(data, MAX_STATE + 4)
        if unpacker.eof:
            return delta
    raise DecodeError("the delta does not inflate")


def _operation(kind: int, number: int) -> bytes:
    if number < _LONG:
        return bytes([kind | number])
    return bytes([kind | _LONG]) + number.to_bytes(2, "little")


def _mask(digits: bytes) -> bytes:
    return int(digits[::-1], 2).to_bytes((len(digits) + 7) // 8, "little")


def _differences(old: bytes, new: bytes) -> bytes:
    """The operations between two runs of bytes of the same length."""
    flipped = (int.from_bytes(old) ^ int.from_bytes(new)).to_bytes(len(new))
    parts, done = [], 0
    for found in _CHANGED.finditer(flipped):
        start, end = found.span()
        if start > done:
            parts.append(_operation(KEEP, start - done))
        flags, count, done = found[0], end - start, end
        if flags.count(0) <= (count + 7) // 8:
            parts += _operation(REPLACE, count), new[start:end]
        else:
            mask = _mask(flags.translate(_AS_DIGITS))
            parts += _operation(PATCH, count), mask, bytes(compress(new[start:end], flags))
    if done < len(new):
        parts.append(_operation(KEEP, len(new) - done))
    return b"".join(parts)


class _KeyedList(NamedTuple):
    """A list whose items have an ``id``."""

    offset: int
    array: Array
    item: Layout
    key: slice

    def starts(self, data: bytes, owner: int) -> range:
        """Where its items are, given where the struct that holds it is."""
        start, array = owner + self.offset, self.array
        if isinstance(array, Bounded):
            count = int.from_bytes(data[start : start + array.count_size], "little")
            start += array.items_offset
        else:
            count = array.count or (len(data) - start) // array.step
        return range(start, start + count * array.step, array.step)


@functools.cache
def _keyed_lists(codec: Codec) -> list[_KeyedList]:
    """Find the keyed lists at fixed offsets in a value, but not those inside their items."""
    if isinstance(codec, Layout):
        inner = [(codec.offsets[field.name], field.codec) for field in codec.fields]
    elif not (isinstance(codec, Array) and isinstance(item := codec.item, Layout | Array)):
        return []
    elif isinstance(item, Layout) and "id" in item.named:
        start = item.starts["id"]
        key = slice(start // 8, (start + item.named["id"].width + 7) // 8)
        return [_KeyedList(0, codec, item, key)]
    else:
        first = codec.items_offset if isinstance(codec, Bounded) else 0
        inner = [(first + index * codec.step, item) for index in range(codec.count or 0)]
    return [
        found._replace(offset=offset + found.offset)
        for offset, part in inner
        for found in _keyed_lists(part)
    ]


def _moves(
    layout: Layout, base: bytes, new: bytes, was_at: int, now_at: int
) -> Iterator[tuple[int, int]]:
    """Yield places in the new state, in order, each with the place in the base to compare with."""
    for keyed in _keyed_lists(layout):
        low, high, nested = keyed.key.start, keyed.key.stop, _keyed_lists(keyed.item)
        before, after = keyed.starts(base, was_at), keyed.starts(new, now_at)
        places = {base[at + low : at + high]: at for at in before}
        shift = was_at - now_at
        for at in after:
            key = new[at + low : at + high]
            if at + shift in before and base[at + shift + low : at + shift + high] == key:
                source = at + shift  # It follows its neighbour, even if ids repeat.
            elif (source := places.get(key, -1)) < 0:
                continue  # A new item is compared with whatever comes next.
            else:
                shift = source - at
                yield at, source
            if nested:
                yield from _moves(keyed.item, base, new, source, at)
        if keyed.array.count:
            end = now_at + keyed.offset + keyed.array.size
            if after.stop < end:  # The unused items, which are zeros.
                emptied = len(after) < len(before)
                yield after.stop, len(base) if emptied else after.stop - now_at + was_at
            yield end, end - now_at + was_at
