"""Messages as text, ``PlayerState(x=10, y=20, facing=1)``, which ``parser`` reads back."""

import functools
import re
import struct
from enum import Enum
from typing import Any

from .codecs import Array, Codec, FieldError
from .layout import Compound, Field, Layout, UnionLayout

SUFFIXES = {"console": "", "desktop": "OnDesktop", "windows": "OnWindows", "web": "OnWeb"}
"""What ends the name of a further generated class, for a machine whose layout differs."""

HEADER_SUFFIX = "WithHeader"
"""Ends the name of the generated class for a header followed by a payload."""

_F32 = struct.Struct("<f")


class Members(list[tuple[Field, int, Any]]):
    """Stands for a union's value: the members in use, each with its first bit and its value."""


def identity_of(layout: Compound) -> str:
    """A class's name without its machine's suffix, which pairs it with its other layouts."""
    return _without_machine(layout.cls.__name__)


@functools.lru_cache(1024)
def name_of(layout: Compound) -> str:
    """A type's name as users read and type it."""
    name = identity_of(layout)
    framed = name.endswith(HEADER_SUFFIX) and getattr(layout.cls, "__payload__", None)
    return framed or name


@functools.cache
def _without_machine(name: str) -> str:
    return re.sub(f"(?<=.)({'|'.join(SUFFIXES.values())})$", "", name, count=1)


def visible_fields(value: Any, codec: Codec) -> list[tuple[Field, int, Any]]:
    """What to show of a struct, or of ``Members``: each field, its first bit and its value.

    A union's bytes give way to its members in use, which take its place if it is anonymous.
    """
    if isinstance(value, Members):
        return value
    assert isinstance(codec, Layout)
    rows = [(field, codec.starts[field.name], getattr(value, field.name)) for field in codec.fields]
    if not codec.unions:
        return rows
    try:
        data = codec.to_wire(value)
    except FieldError:
        return rows
    shown = []
    for field, start, item in rows:
        if isinstance(union_layout := field.codec, UnionLayout):
            members = _read(union_layout, item, codec.members_in_use(field, data))
            if members and union_layout.anonymous:
                shown += [(member, start + bit, inner) for member, bit, inner in members]
                continue
            item = members or item
        shown.append((field, start, item))
    return shown


def expand_union(value: Any, codec: Codec) -> Any:
    """Turn a union inside a list or another union into ``Members``. Leave any other value alone."""
    if not (isinstance(codec, UnionLayout) and isinstance(value, bytes)):
        return value
    names = codec.self_selected(value)
    return _read(codec, value, [codec.named[name] for name in names] or codec.unlabelled) or value


def _read(union_layout: UnionLayout, data: bytes, members: list[Field]) -> Members:
    try:
        return Members(
            (m, union_layout.starts[m.name], expand_union(union_layout.read(data, m.name), m.codec))
            for m in members
        )
    except FieldError:
        return Members()


def describe(value: Any, codec: Codec) -> str:
    """A value as text."""
    if isinstance(codec, Compound) and isinstance(value, Members | codec.cls | bytes):
        if isinstance(value, bytes):
            return f"hex('{bytes.hex(value)}')"
        parts = (
            f"{f.name}={describe(item, f.codec)}" for f, _, item in visible_fields(value, codec)
        )
        return f"{name_of(codec) if isinstance(codec, Layout) else 'union'}({', '.join(parts)})"
    if codec.shown_as:
        try:
            if isinstance(codec.shown_as, str):
                return f"hex('{bytes(list(value)).hex()}')"
            value = codec.shown_as(value)
        except (TypeError, ValueError):
            pass
    if isinstance(codec, Array) and isinstance(value, list):
        return (
            f"[{', '.join(describe(expand_union(item, codec.item), codec.item) for item in value)}]"
        )
    if isinstance(value, Enum):
        return f"{_without_machine(type(value).__name__)}.{value.name}"
    if codec.code == "f" and isinstance(value, float):
        return repr(shortest_f32(value))
    return repr(value)


def shortest_f32(value: float) -> float:
    """The number with the fewest digits that is the same ``float`` in C: 0.1, not 0.10000000149."""
    for form in ("%.6g", "%.7g", "%.8g", "%.9g"):
        try:
            if _F32.pack(short := float(form % value)) == _F32.pack(value):
                return short
        except OverflowError:
            continue
    return value
