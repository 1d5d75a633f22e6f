"""A decoded netcode message: a heading, and the parts that follow it."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from vgc_multiplayer.messages import Message
from vgc_multiplayer.messages.decoded import Decoded, FieldNode
from vgc_multiplayer.messages.layout import layout_of
from vgc_multiplayer.messages.text import describe

_SHOWN_BYTES = 24


class Part(NamedTuple):
    name: str
    value: Message | list[Message] | bytes | str | int
    start: int
    end: int
    in_place: bool = True
    """True if the span holds the value itself, not a delta or a piece that it was rebuilt from."""


class NetcodeMessage(Decoded):
    """The parts replace any last field of the heading whose size varies.

    Args:
        in_place: The heading is at the start of the bytes. Otherwise it came in an earlier piece.
    """

    def __init__(
        self, heading: Message, parts: list[Part], size: int, *, in_place: bool = True
    ) -> None:
        super().__init__(heading, size)
        self._heading, self._parts, self._in_place = heading, parts, in_place
        layout = layout_of(heading)
        self._kept = layout.fields[:-1] if layout.tail else layout.fields

    @cached_property
    def text(self) -> str:
        shown = [(f.name, describe(getattr(self._heading, f.name), f.codec)) for f in self._kept]
        shown += [(part.name, _text(part.value)) for part in self._parts]
        return f"{self.name}({', '.join(f'{name}={value}' for name, value in shown)})"

    @cached_property
    def fields(self) -> dict[str, Any]:
        heading = Decoded(self._heading, 0).fields
        kept = {field.name: heading[field.name] for field in self._kept}
        return kept | {part.name: _plain(part.value) for part in self._parts}

    def nodes(self) -> Iterator[FieldNode]:
        for node, _ in zip(super().nodes(), self._kept, strict=False):
            yield node if self._in_place else node._replace(start=0, end=self._size)
        for part in self._parts:
            yield from _nodes(part, 0)


def _text(value: object) -> str:
    if not isinstance(value, bytes):
        return repr(value)
    return f"hex('{value.hex()}')" if len(value) <= _SHOWN_BYTES else f"<{len(value):,} bytes>"


def _plain(value: object) -> Any:
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, Message):
        return Decoded(value, 0).fields
    return value.hex() if isinstance(value, bytes) else value


def _nodes(part: Part, depth: int) -> Iterator[FieldNode]:
    path, value, start, end, in_place = part
    nested = isinstance(value, list | Message)
    yield FieldNode(path, depth, None if nested else _plain(value), start, end)
    if isinstance(value, list):
        for index, item in enumerate(value):
            step = (end - start) // len(value)
            at = start + index * step
            yield from _nodes(Part(f"{path}[{index}]", item, at, at + step), depth + 1)
    elif isinstance(value, Message):
        for node in Decoded(value, end - start).nodes():
            first, last = (start + node.start, start + node.end) if in_place else (start, end)
            inner = f"{path}.{node.path}"
            yield node._replace(path=inner, depth=depth + 1 + node.depth, start=first, end=last)
