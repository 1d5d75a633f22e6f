"""What the names in a header suggest about which message is which."""

import functools
import os
import re

from .. import naming
from ..naming import plain, short, spellings
from .model import Enumeration, Member, Primitive, Struct

_HEADER = re.compile(r"(?i)head|hdr|envelope|frame|packet|message|msg")


def is_header(struct: Struct) -> bool:
    return bool(_HEADER.search(short(struct.name)))


@functools.cache
def enumerators(enum: Enumeration) -> dict[str, int]:
    """Each value by its plain name, with and without any prefix that all the names share."""
    names = [plain(name) for name, _ in enum.values]
    shared = len(os.path.commonprefix(names))  # noqa: RUF071 These are not paths.
    if len(names) == 1:  # Alone, it shares only what is marked off: MSG_MOVE, or kMove.
        marked = re.match(r"[^_]*_|k(?=[A-Z])", enum.values[0][0])
        shared = len(plain(marked[0])) if marked else 0
    pairs = list(zip(names, (value for _, value in enum.values), strict=True))
    return {name[cut:]: value for cut in range(min(shared, 64), -1, -1) for name, value in pairs}


def value_named(enum: Enumeration, *names: str) -> int | None:
    """The value of the enumerator that matches the first of these names to match any."""
    known = enumerators(enum)
    return next((known[s] for name in names for s in spellings(name) if s in known), None)


def type_byte(struct: Struct, *, nested: bool) -> int | None:
    """The value of a one-byte first field that has a constant initialiser and acts as a label.

    It does if it is const, or its value is named after the struct, or it is called something like
    ``kind`` and no other struct holds this one. ``uint8_t lives = 3`` is just a default.
    """
    first: Member = struct.members[0]
    one_byte = isinstance(first.type, Primitive | Enumeration) and first.type.size == 1
    if not (one_byte and isinstance(first.default, int)) or first.bits or first.bit_offset:
        return None
    names = (
        first.type.by_value.get(first.default, ()) if isinstance(first.type, Enumeration) else ()
    )
    own = _without_suffix(short(struct.name))
    named = any(_without_suffix(n).endswith(own) for n in names)
    if first.constant or named or (naming.is_type_byte(first.name) and not nested):
        return first.default % 256
    return None


def _without_suffix(name: str) -> str:
    return re.sub(r"_|(msg|message|packet)$", "", name.lower()) or name
