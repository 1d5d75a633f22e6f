"""A decoded message as tools want it: a line of text, nested plain values, or a tree of fields."""

import keyword
import math
from collections.abc import Iterator, Mapping
from enum import Enum
from functools import cached_property
from typing import Any, NamedTuple

from .codecs import Array, Bounded, Codec, String
from .layout import Layout, layout_of
from .measures import ending_of
from .message import Message
from .text import Members, expand_union, name_of, shortest_f32, visible_fields


class FieldNode(NamedTuple):
    """One field of a message, or one item of a list."""

    path: str
    """Such as ``pos.x`` or ``items[0]``."""
    depth: int
    """0 for the message's own fields."""
    value: Any
    """An int, float, bool or str; enums by name, bytes as hex. None if other nodes are under it."""
    start: int
    end: int
    """``data[start:end]`` holds it. For what a ``decode`` hook returned, that is every byte."""
    unused: bool = False
    """It is the bytes of a union, none of whose members is in use."""


class Decoded:
    """One message. Each of its forms is worked out when it is first asked for.

    Args:
        message: What the bytes decoded to: a ``Message``, or a dict from a ``decode`` hook.
        size: The number of bytes.
        data: The bytes themselves, if they are at hand.
        hand_packed: A ``decode`` hook made the message, so its layout does not describe ``data``.
    """

    def __init__(
        self,
        message: Message | Mapping[Any, Any],
        size: int,
        *,
        data: bytes = b"",
        hand_packed: bool = False,
    ) -> None:
        self._data = data
        self.message, self._size, self._hand_packed = message, size, hand_packed
        if isinstance(message, Message):
            self.name = name_of(layout_of(message))
        else:
            self.name = given if isinstance(given := message.get("type"), str) else "Message"

    @cached_property
    def text(self) -> str:
        """``Fire(x=1, y=2)``. It may hold control characters."""
        if isinstance(self.message, Message):
            return repr(self.message)
        shown = [(k, v) for k, v in self.fields.items() if (k, v) != ("type", self.name)]
        return f"{self.name}({', '.join(f'{key}={value!r}' for key, value in shown)})"

    @cached_property
    def fields(self) -> dict[str, Any]:
        """Nested dicts and lists, fit for JSON, in which NaN and the infinities are strings."""
        fields: dict[str, Any] = _plain_object(self.message)
        return fields

    def nodes(self) -> Iterator[FieldNode]:
        """Every field in order, each struct, union and list before what it holds."""
        if isinstance(self.message, Message) and not self._hand_packed:
            layout, size = layout_of(self.message), self._size
            nodes = _children(self.message, layout, "", 0, 0)
            if 0 < size < layout.size:  # It was sent only as far as it is used.
                return (n._replace(start=min(n.start, size), end=min(n.end, size)) for n in nodes)
            return nodes
        return _hand_packed_nodes(self.fields, "", 0, self._size)

    def counted_text(self) -> dict[str, bytes]:
        """By its path, every byte of a text payload whose length a field gives, zeros included."""
        if self._data and isinstance(self.message, Message):
            layout = layout_of(self.message)
            is_text = layout.payload and isinstance(layout.payload.array, String)
            if layout.payload and is_text and (found := ending_of(layout, self._data)):
                start, items = found[1].start, found[1].items
                path = ".".join(map(source_name, layout.payload.path.split(".")))
                return {path: self._data[start : start + items]}
        return {}


def source_name(name: str) -> str:
    """Undo the renaming of a Python keyword: ``from_`` was ``from``."""
    return name[:-1] if name[-1] == "_" and keyword.iskeyword(name[:-1]) else name


def _leaf(value: Any, codec: Codec) -> Any:
    if type(value) is float:
        return shortest_f32(value) if codec.code == "f" else value
    if isinstance(value, Enum):
        return source_name(value.name)
    if isinstance(value, bytes):
        return bytes.hex(value)
    if codec.shown_as == "hex":
        return bytes(value).hex()
    return value


def _plain(value: Any, codec: Codec) -> Any:
    if type(value) is int:
        return value
    if isinstance(codec, Layout) or isinstance(value, Members):
        return {source_name(f.name): _plain(v, f.codec) for f, _, v in visible_fields(value, codec)}
    if isinstance(codec, Array) and not codec.shown_as:
        return [_plain(expand_union(item, codec.item), codec.item) for item in value]
    leaf = _leaf(value, codec)
    return repr(leaf) if type(leaf) is float and not math.isfinite(leaf) else leaf


def _plain_object(value: Any) -> Any:
    """Make what a ``decode`` hook returned fit for JSON, with no layout to go by."""
    if isinstance(value, Message):
        return _plain(value, layout_of(value))
    if isinstance(value, Mapping):
        return {str(key): _plain_object(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain_object(item) for item in value]
    if isinstance(value, bytes | bytearray | memoryview):
        return value.hex()
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, float):
        return value if math.isfinite(value) else repr(value)
    return value if value is None or isinstance(value, int | str) else str(value)


def _children(
    value: Any, codec: Codec, prefix: str, depth: int, origin: int
) -> Iterator[FieldNode]:
    for field, bit, item in visible_fields(value, codec):
        start, end = origin + bit // 8, origin + (bit + field.width + 7) // 8
        path = prefix + source_name(field.name)
        if isinstance(codec, Layout) and field.name in codec.unions and isinstance(item, bytes):
            yield FieldNode(path, depth, bytes.hex(item), start, end, unused=True)
        else:
            yield from _nodes(item, field.codec, path, depth, start, end)


def _nodes(
    value: Any, codec: Codec, path: str, depth: int, start: int, end: int
) -> Iterator[FieldNode]:
    if start == end:  # A last field whose size varies.
        end += len(codec.to_wire(value))
    if isinstance(codec, Layout) or isinstance(value, Members):
        yield FieldNode(path, depth, None, start, end)
        yield from _children(value, codec, f"{path}.", depth + 1, start)
    elif isinstance(codec, Array) and not codec.shown_as:
        yield FieldNode(path, depth, None, start, end)
        first = start + (codec.items_offset if isinstance(codec, Bounded) else 0)
        for index, item in enumerate(value):
            at = first + index * codec.step
            shown, end = expand_union(item, codec.item), at + codec.step
            yield from _nodes(shown, codec.item, f"{path}[{index}]", depth + 1, at, end)
    else:
        yield FieldNode(path, depth, _leaf(value, codec), start, end)


def _hand_packed_nodes(value: Any, path: str, depth: int, size: int) -> Iterator[FieldNode]:
    if isinstance(value, dict):
        children = [(f"{path}.{key}" if path else key, item) for key, item in value.items()]
    else:
        children = [(f"{path}[{index}]", item) for index, item in enumerate(value)]
    for child, item in children:
        nested = isinstance(item, dict | list)
        yield FieldNode(child, depth, None if nested else item, 0, size)
        if nested:
            yield from _hand_packed_nodes(item, child, depth + 1, size)
