"""Finding the fields that make a struct's bytes differ from one machine to another."""

import functools
from collections.abc import Iterator, Mapping
from itertools import zip_longest

from .model import (
    CArray,
    DataMember,
    Enumeration,
    Header,
    Primitive,
    Struct,
    Type,
    Union,
    innermost,
)

_MACHINES = {
    "console": "the console",
    "desktop": "64-bit Linux",
    "windows": "64-bit Windows",
    "web": "a web build",
}


def warnings(header: Header) -> list[str]:
    """A sentence for each difference between the targets' layouts, with its fix."""
    found = [
        f"{at}: this vgc: comment is on no struct or union member" for at in header.stray_comments
    ]
    for name in header.structs["console"] | header.structs["desktop"]:
        versions = {target: of[name] for target, of in header.structs.items() if name in of}
        if "console" in versions and "desktop" in versions:
            found += _about_struct(name, versions)
        else:
            found.append(f"{name} exists only on {_MACHINES[next(iter(versions))]}")
    return found


def _about_struct(name: str, versions: Mapping[str, Struct | Union]) -> list[str]:
    rows = [
        dict(zip(versions, row, strict=True))
        for row in zip_longest(*(struct.members for struct in versions.values()))
    ]
    if any(None in row.values() or len({_title(m) for m in row.values()}) > 1 for row in rows):
        common = set.intersection(*({m.name for m in s.members} for s in versions.values()))
        extra = {
            t: [m.name for m in s.members if m.name not in common] for t, s in versions.items()
        }
        if not any(extra.values()):
            extra = {t: [m.name for m in s.members] for t, s in versions.items()}
        counts = _compare({t: ", ".join(own) or "nothing more" for t, own in extra.items()})
        return [f"{name} has different fields on different machines: {counts}; remove its #if"]

    found = []
    for row in rows:
        member = row["console"]
        items = {target: innermost(each.type) for target, each in row.items()}
        unions = {target: item for target, item in items.items() if isinstance(item, Union)}
        where = f"{member.place}: {name}::{member.name}"
        inside = []
        if len(unions) == len(items) and _is_declared_inside(unions["console"], name, member):
            inside = _about_struct(
                name if unions["console"].anonymous else f"{name}::{member.name}", unions
            )
        found += inside or [f"{where} {problem}" for problem in _about_member(row)]
    moved = [at for at, row in enumerate(rows) if len({m.bit_offset for m in row.values()}) > 1]
    if not found and moved:
        row = rows[moved[0]]
        member, before = row["console"], rows[max(0, moved[0] - 1)]["console"]
        places = _compare(
            {t: f"bit {m.bit_offset}" if m.bits else f"byte {m.offset}" for t, m in row.items()}
        )
        why = _why_moved(member, before)
        found.append(f"{member.place}: {name}::{member.name} starts at {places}; {why}")
    if not found and len({struct.size for struct in versions.values()}) > 1:
        sizes = _compare({t: _bytes(s.size) for t, s in versions.items()})
        last = rows[-1]["console"]
        fix = f"pad it by hand after {last.name}"
        if isinstance(struct := versions["console"], Struct) and len(struct.bases) > 1:
            fix += ", or hold its bases as fields"
        found.append(f"{last.place}: {name} is {sizes}; {fix}")
    return found


def _title(member: DataMember) -> str:
    """An anonymous union is named after its members, which are compared in their own right."""
    return "" if isinstance(member.type, Union) and member.type.anonymous else member.name


def _is_declared_inside(union: Union, owner: str, member: DataMember) -> bool:
    """Whether a union has no name of its own, under which it would be reported."""
    return union.anonymous or union.name == f"{owner}::{member.name}"


def _why_moved(member: DataMember, before: DataMember) -> str:
    if before.inherited > member.inherited:
        return (
            "some compilers put it in the padding at the end of the base; "
            f"pad the base by hand after {before.name}, or hold the base as a field"
        )
    if member.bits or before.bits:
        return "give neighbouring bit-fields one type, and pack with #pragma pack"
    if member is before or member.inherited:
        return "compilers place bases differently; hold them as fields"
    return f"what comes before it is packed or aligned differently; pad by hand after {before.name}"


def _about_member(row: dict[str, DataMember]) -> Iterator[str]:
    member = row["console"]
    items = {target: innermost(each.type) for target, each in row.items()}
    item, what = items["console"], f"({member.spelling})"
    if isinstance(item, Struct | Union):
        if len({_shape(each) for each in items.values()}) > 1:
            yield f"holds {item.name}, whose layout differs; fix that first"
            return
    elif len({each.size for each in items.values()}) > 1:
        sizes = _compare({target: _bytes(each.size) for target, each in items.items()})
        yield f"{what} is {sizes}; {_fix(item)}"
        return
    elif isinstance(item, Enumeration) and len({_shape(each) for each in items.values()}) > 1:
        yield f"{what} has different enumerators on different machines; remove their #if"
        return
    if len({each.bits for each in row.values()}) > 1:
        widths = _compare({target: f"{each.bits} bits" for target, each in row.items()})
        yield f"{what} is {widths}; give it a constant width"
    elif isinstance(member.type, Primitive) and member.type.plain_char:
        yield f"{what} is unsigned on the console, signed on most desktops; use int8_t or uint8_t"
    elif len({each.type.size for each in row.values()}) > 1:
        sizes = _compare({target: _bytes(each.type.size) for target, each in row.items()})
        yield f"{what} is {sizes}; give it a constant length"
    elif len({_shape(each.type) for each in row.values()}) > 1:
        kinds = _compare({target: _kind(each) for target, each in items.items()})
        yield f"{what} is {kinds}; give it one type everywhere"


def _fix(item: Type) -> str:
    if isinstance(item, Enumeration):
        name = item.name.rpartition("::")[2]
        return f"give the enum a type, as in: enum {name} : {_c_name(item.number)}"
    if isinstance(item, Primitive) and item.name[0] in "iu":
        return f"use {_c_name(item)}"
    return "give it one type everywhere"


def _kind(item: Type) -> str:
    return "an array" if isinstance(item, CArray) else item.name


def _c_name(number: Primitive) -> str:
    return f"{'u' if number.name[0] == 'u' else ''}int{8 * number.size}_t"


@functools.lru_cache(maxsize=4096)
def _shape(type_: Type) -> int:
    """A hash that is equal for types whose bytes mean the same."""
    if isinstance(type_, Struct | Union):
        return hash((type_.size, *((m.bit_offset, m.bits, _shape(m.type)) for m in type_.members)))
    if isinstance(type_, CArray):
        return hash((type_.count, _shape(type_.item)))
    if isinstance(type_, Enumeration):
        return hash((type_.size, *(f"{name}={value}" for name, value in type_.values)))
    return hash("u8" if type_.plain_char else type_.name)


def _bytes(count: int) -> str:
    return "1 byte" if count == 1 else f"{count} bytes"


def _compare(values: dict[str, str]) -> str:
    machines: dict[str, list[str]] = {}
    for target, value in values.items():
        if target != "web" or value not in machines:  # Few games have one, so name it sparingly.
            machines.setdefault(value, []).append(_MACHINES[target])
    return ", but ".join(f"{value} on {' and '.join(names)}" for value, names in machines.items())
