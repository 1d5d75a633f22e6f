"""Holding a player's inputs and commands to their declared types, before the rules see them.

A message decodes even if its text is not UTF-8, its count is more than its list holds, or its
union holds nonsense, since tools must show whatever was sent. The rules could keep such a value
and fail on it later, when nobody can tell whose it was. So here it is refused.
"""

import functools
from collections.abc import Iterable, Iterator
from typing import Any

from ..messages import DecodeError, Message
from ..messages.codecs import Array, Codec, String
from ..messages.layout import Field, Layout, UnionLayout, layout_of
from .states import M, decode_strictly, fault_in_value


def decode_from_player(cls: type[M], data: bytes) -> M:
    """Like ``decode_strictly``, and also raise ``DecodeError`` for what is described above."""
    message = decode_strictly(cls, data)
    if fault := fault_from_player(message):
        raise DecodeError(fault)
    return message


def fault_from_player(message: Message) -> str | None:
    """Name the first bad text, count or union member, if there is one."""
    return next(_faults(message, layout_of(message), type(message).__name__), None)


def _faults(value: Any, codec: Codec, path: str) -> Iterator[str]:
    if not _may_be_faulty(codec):
        return
    if isinstance(codec, String):
        if value.encode(errors="replace").decode() != value:
            yield f"{path} is not UTF-8"
    elif isinstance(codec, Array):
        for index, item in enumerate(value):
            yield from _faults(item, codec.item, f"{path}[{index}]")
    elif isinstance(codec, UnionLayout):  # With no struct around it to say which member is in use.
        members = [codec.named[name] for name in codec.self_selected(value)]
        yield from _faults_in_members(value, codec, members, path)
    elif isinstance(codec, Layout):
        yield from _faults_in_struct(value, codec, path)


def _faults_in_struct(struct: Any, layout: Layout, path: str) -> Iterator[str]:
    data = layout.to_wire(struct)
    for field in layout.fields:
        value, inner = getattr(struct, field.name), f"{path}.{field.name}"
        if isinstance(field.codec, UnionLayout):
            yield from _faults_in_members(value, field.codec, layout.selected(field, data), inner)
        else:
            yield from _faults(value, field.codec, inner)
    if payload := layout.payload:
        array = payload.array
        terminator = isinstance(array, String)  # Which a length may count, and decoding drops.
        most = array.count or (len(data) - payload.offset) // array.step + terminator
        counts = [each for each in layout.size_fields if each.per_item and not each.hint]
        if counts and not any(0 <= each.items(data, array) <= most for each in counts):
            yield f"{path}.{counts[0].path} is no length that {payload.path} can have"


def _faults_in_members(
    data: bytes, union: UnionLayout, members: Iterable[Field], path: str
) -> Iterator[str]:
    for member in members:
        inner = f"{path}.{member.name}"
        try:
            value = union.read(data, member.name)
        except Exception as error:  # Its own ``__post_init__`` may raise anything.
            yield f"{inner} is not valid: {error}"
            continue
        if fault := fault_in_value(value, member.codec, inner):
            yield fault
        yield from _faults(value, member.codec, inner)


@functools.cache
def _may_be_faulty(codec: Codec) -> bool:
    if isinstance(codec, Layout):
        return bool(codec.payload) or any(_may_be_faulty(field.codec) for field in codec.fields)
    if isinstance(codec, Array):
        return _may_be_faulty(codec.item)
    return isinstance(codec, String | UnionLayout)
