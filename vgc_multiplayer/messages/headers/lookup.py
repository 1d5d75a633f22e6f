"""Looking up the fields that can be tags, and the enumerators that are named after structs."""

import functools
import os
import re
from collections.abc import Iterator
from typing import NamedTuple, TypeGuard

from .. import naming
from .model import DataMember, Enumeration, FieldPath, Primitive, Struct, Union, innermost, is_text

_MAX_NESTING = 4  # How deep in nested structs a tag is looked for, when no path is given.

_HEADER = re.compile(r"(?i)head|hdr|envelope|frame|packet|message|msg")


class Leaf(NamedTuple):
    """A field, with its path from the outermost struct and the record that declares it."""

    path: FieldPath
    member: DataMember
    holder: Struct | Union


def is_record(item: object) -> TypeGuard[Struct | Union]:
    return isinstance(item, Struct | Union)


def first_bit(struct: Struct, path: FieldPath) -> int:
    """Where the field at a full path starts."""
    holder: object = struct
    start = 0
    for name in path:
        assert is_record(holder)
        member = holder.members[holder.places[name]]
        holder, start = member.type, start + member.bit_offset
    return start


def structs_in(struct: Struct) -> Iterator[Struct]:
    """The structs that this one holds outside any union."""
    items = (innermost(member.type) for member in struct.members)
    return (item for item in items if isinstance(item, Struct))


def is_integer(member: DataMember) -> bool:
    return isinstance(member.type, Primitive) and member.type.name[0] in "iu"


def may_select(member: DataMember) -> bool:
    return isinstance(member.type, Enumeration) or naming.is_label(member.name)


def fits(value: int | str, member: DataMember) -> bool:
    if isinstance(value, str):
        return is_text(member.type) and 0 < len(value.encode()) <= member.type.size
    number = member.type.number if isinstance(member.type, Enumeration) else member.type
    if not isinstance(number, Primitive) or number.name[0] == "f":
        return False
    span = 2 if number.name == "bool" else 1 << (member.bits or 8 * number.size)
    return -span // 2 <= value < span // 2 if number.name[0] == "i" else 0 <= value < span


def leaves_of(struct: Struct, prefix: FieldPath = ()) -> Iterator[Leaf]:
    """The fields that could be tags: its own, then those of the structs in it."""
    for member in struct.members:
        if not is_record(member.type):
            yield Leaf((*prefix, member.name), member, struct)
    for member in struct.members if len(prefix) < _MAX_NESTING else ():
        if isinstance(member.type, Struct):
            yield from leaves_of(member.type, (*prefix, member.name))


def find(struct: Struct, path: FieldPath, *, search: bool = True) -> Leaf | None:
    """The field at a path. With ``search``, a bare name may also be that of a nested field."""
    holder: Struct | Union = struct
    found: FieldPath = ()
    for index, name in enumerate(path):
        member = holder.member(name)
        for outer in holder.members if member is None else ():
            if not (isinstance(union := outer.type, Union) and union.anonymous):
                continue
            if member := union.member(name):
                holder, found = union, (*found, outer.name)
                break
        if member is None:
            break
        found += (name,)
        if index == len(path) - 1:
            return Leaf(found, member, holder)
        if not is_record(member.type):
            break
        holder = member.type
    nested = (leaf for leaf in leaves_of(struct) if leaf.path[-len(path) :] == path)
    return next(nested, None) if search else None


def is_header(struct: Struct) -> bool:
    return bool(_HEADER.search(naming.unqualified(struct.name)))


@functools.cache
def enumerators(enum: Enumeration) -> dict[str, int]:
    """Each value by its plain name, with and without any prefix that all the names share."""
    names = [naming.normalised(name) for name, _ in enum.values]
    shared = len(os.path.commonprefix(names))  # noqa: RUF071 These are not paths.
    if len(names) == 1:  # Alone, it shares only what is marked off: MSG_MOVE, or kMove.
        marked = re.match(r"[^_]*_|k(?=[A-Z])", enum.values[0][0])
        shared = len(naming.normalised(marked[0])) if marked else 0
    pairs = list(zip(names, (value for _, value in enum.values), strict=True))
    return {name[cut:]: value for cut in range(min(shared, 64), -1, -1) for name, value in pairs}


def value_named(enum: Enumeration, *names: str) -> int | None:
    """The value of the enumerator that matches the first of these names to match any."""
    known = enumerators(enum)
    return next((known[s] for name in names for s in naming.spellings(name) if s in known), None)


def type_byte(struct: Struct, *, nested: bool) -> int | None:
    """The value of a one-byte first field that has a constant initialiser and acts as a label.

    It does if it is const, or its value is named after the struct, or it is called something like
    ``kind`` and no other struct holds this one. ``uint8_t lives = 3`` is just a default.
    """
    first: DataMember = struct.members[0]
    one_byte = isinstance(first.type, Primitive | Enumeration) and first.type.size == 1
    if not (one_byte and isinstance(first.default, int)) or first.bits or first.bit_offset:
        return None
    names = (
        first.type.by_value.get(first.default, ()) if isinstance(first.type, Enumeration) else ()
    )
    own = _without_suffix(naming.unqualified(struct.name))
    named = any(_without_suffix(n).endswith(own) for n in names)
    if first.constant or named or (naming.is_type_byte(first.name) and not nested):
        return first.default % 256
    return None


def _without_suffix(name: str) -> str:
    return re.sub(r"_|(msg|message|packet)$", "", name.lower()) or name
