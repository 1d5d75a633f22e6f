"""Marking the hints that a whole header shows to be kinds, so that each class knows it alone."""

from collections.abc import Iterator

from .. import naming
from ..kinds import Claim, kinds_among
from . import names
from .leaves import find, first_bit
from .model import ByteCount, Enumeration, FieldPath, Labels, Reading, Struct


def mark_strict_hints(reading: Reading, labels: dict[str, Labels], held: set[str]) -> None:
    """Fill in each ``Labels.strict``. ``held`` names the structs that are fields of others."""
    named: dict[str, set[int]] = {}
    for enum in reading.enums.values():
        for name, value in names.enumerators(enum).items():
            named.setdefault(name, set()).add(value)
    structs = [*reading.structs.values(), *filter(None, (x.framed for x in labels.values()))]
    claims = {s.name: dict(_claims(s, labels[s.name], named)) for s in structs}
    for name, kinds in kinds_among(claims).items():
        own = labels[name]
        for claim in kinds:
            # What a header struct starts with is a default, which its holders replace.
            if claim.named or claim.constant or not (own.part or name in held):
                own.strict |= {claims[name][claim]} & own.hints.keys()


def _claims(
    struct: Struct, labels: Labels, named: dict[str, set[int]]
) -> Iterator[tuple[Claim, FieldPath]]:
    stated = dict(labels.tags)
    if labels.type_byte is not None:
        stated[struct.members[0].name,] = labels.type_byte
    own_values = {v for name in naming.spellings(struct.name) for v in named.get(name, ())}
    for path, value in (labels.hints | stated).items():
        leaf = find(struct, path, search=False)
        if not leaf or isinstance(value, str | ByteCount):
            continue
        member, is_stated = leaf.member, path in stated or path in labels.strict
        enum, is_named = "", value in own_values
        if isinstance(member.type, Enumeration):
            enum = naming.short(member.type.name)
            is_named = names.value_named(member.type, struct.name) == value
            if any(map(naming.means_nothing, member.type.by_value.get(value, ()))):
                continue
        width = member.bits or 8 * member.type.size
        start, bits = first_bit(struct, path), value % (1 << width)
        yield (
            Claim(start, width, bits, member.name, enum, is_named, member.constant, is_stated),
            path,
        )
