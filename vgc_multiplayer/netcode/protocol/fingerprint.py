"""A hash of a game's tick rate and layouts, so that two builds which differ do not play."""

import functools
import zlib
from typing import Any

from ...messages.codecs import Array, Bounded, Codec, EnumCodec, String
from ...messages.layout import Compound, layout_of
from ..rules import Rules


def fingerprint(rules: Rules[Any, Any]) -> int:
    """A CRC-32 that is never 0. Consoles are built with it, so it must never change."""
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
