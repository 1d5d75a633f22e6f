"""Summaries of a game's rules, so that two builds which differ do not play."""

import functools
import zlib
from collections.abc import Iterator
from typing import Any

from ...messages import Message, u8, u32
from ...messages.codecs import Array, Bounded, Codec, EnumCodec, Number, String
from ...messages.layout import Compound, layout_of
from ..rules import Rules, hooks_of

OPTIONAL_HOOKS = "avatar", "winner", "join", "leave", "visible", "command", "act"
"""In the order of their bits in ``Traits.hooks``."""


class Traits(Message, packed=True):
    """What both sides must agree on besides the ``fingerprint``. It travels in a ``Join``."""

    ranges: u32
    """A CRC-32 of every ``Range`` in the game's messages."""
    players: u8
    min_players: u8
    """0 for None."""
    hooks: u8
    """A bit for each of ``OPTIONAL_HOOKS`` that the game supplies."""


def traits_of(rules: Rules[Any, Any]) -> Traits:
    types = rules.state, rules.input, *rules.commands, *rules.events
    ranges = ";".join(_describe_ranges(layout_of(cls)) for cls in types)
    given = hooks_of(rules)
    hooks = sum(1 << bit for bit, name in enumerate(OPTIONAL_HOOKS) if name in given)
    return Traits(zlib.crc32(ranges.encode()), rules.players, rules.min_players or 0, hooks)


def fingerprint(rules: Rules[Any, Any]) -> int:
    """Hash the tick rate and the layouts to a CRC-32 that is never 0.

    Consoles are built with the result, so the method must never change.
    """
    parts = [
        str(rules.tick_rate),
        _describe(layout_of(rules.state)),
        _describe(layout_of(rules.input)),
    ]
    for types in (rules.commands, rules.events):
        parts.append(",".join(cls.__name__ + _describe(layout_of(cls)) for cls in types))
    return zlib.crc32(";".join(parts).encode()) or 1


@functools.cache
def _describe(codec: Codec) -> str:
    if isinstance(codec, Compound):
        fields = [
            f"{f.name}@{codec.starts[f.name]}+{f.width}:{_describe(f.codec)}" for f in codec.fields
        ]
        return "{" + ",".join(fields) + "}"
    if isinstance(codec, Array):
        most = "<=" if isinstance(codec, Bounded) else ""
        return f"{_describe(codec.item)}[{most}{codec.count or ''}]"
    if isinstance(codec, EnumCodec):
        members = sorted(f"{member.name}={member.value}" for member in codec.enum)
        return f"{codec.code}({','.join(members)})"
    return "text" if isinstance(codec, String) else codec.code


@functools.cache
def _describe_ranges(codec: Codec) -> str:
    return ",".join(_ranges_in(codec, ""))


def _ranges_in(codec: Codec, path: str) -> Iterator[str]:
    if isinstance(codec, Compound):
        for field in codec.fields:
            yield from _ranges_in(field.codec, f"{path}.{field.name}")
    elif isinstance(codec, Array):
        yield from _ranges_in(codec.item, path)
    elif isinstance(codec, EnumCodec):
        yield from _ranges_in(codec.number, path)
    elif isinstance(codec, Number) and codec.bounds:
        # Range(0, 1) and Range(0.0, 1.0) are the same range.
        bounds = codec.bounds.low, codec.bounds.high
        low, high = (int(bound) if bound % 1 == 0 else bound for bound in bounds)
        yield f"{path}={low}:{high}"
