"""Typed messages that encode to the bytes C++ would ``memcpy``.

See ``docs/reference/messages.md``.
"""

from .annotations import (
    At,
    Bits,
    Hint,
    Max,
    Measure,
    Range,
    Show,
    Size,
    Tag,
    When,
    Wraps,
    f32,
    f64,
    i8,
    i16,
    i32,
    i64,
    u8,
    u16,
    u32,
    u64,
)
from .codecs import DecodeError
from .message import Message, Union, sizeof
from .router import Router

__all__ = [
    "At",
    "Bits",
    "DecodeError",
    "Hint",
    "Max",
    "Measure",
    "Message",
    "Range",
    "Router",
    "Show",
    "Size",
    "Tag",
    "Union",
    "When",
    "Wraps",
    "f32",
    "f64",
    "i8",
    "i16",
    "i32",
    "i64",
    "sizeof",
    "u8",
    "u16",
    "u32",
    "u64",
]
