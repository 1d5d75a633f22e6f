"""Which hints are a message's kind, and the guards that keep one kind from passing for another.

``Kind kind = Kind::Move`` and ``EnemyType type = EnemyType::Slime`` look alike. A message with
another kind is another type, whereas one with another enemy is not. The header reader asks this
of a whole header, and a matcher asks it of classes that were written by hand.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum
from typing import NamedTuple, TypeVar

from . import naming
from .codecs import EnumCodec, FieldError, Number, Repeated
from .layout import Check, Field, Layout, from_bits, read_bits, to_bits
from .text import describe, name_of

T = TypeVar("T")


class Claim(NamedTuple):
    """The value that one type of message has in one field."""

    start: int
    width: int
    """Both are in bits."""
    value: int
    """The field's bits, as an unsigned number."""
    field: str = ""
    enum: str = ""
    """The name of the field's enum, if it has one."""
    named: bool = False
    """The value has an enumerator that is named after the type."""
    constant: bool = False
    """The field is ``const``."""
    stated: bool = False
    """It is a tag, a type byte or a strict hint, and so a kind beyond doubt."""


def kinds_among(claims: Mapping[T, Iterable[Claim]]) -> dict[T, list[Claim]]:
    """For each type, those of its claims that are its kind."""
    chains = {owner: list(_with_context(own)) for owner, own in claims.items()}
    values: dict[object, Counter[int]] = {}
    for chain in chains.values():
        for context, claim in chain:
            values.setdefault(context, Counter())[claim.value] += 1
    found: dict[T, list[Claim]] = {}
    for owner, chain in chains.items():
        found[owner], settled = [], False
        for context, claim in chain:
            if claim.stated or _is_kind(claim, values[context], settled=settled):
                found[owner].append(claim)
                settled |= claim.named or len(values[context]) > 1
    return found


def _with_context(claims: Iterable[Claim]) -> Iterator[tuple[object, Claim]]:
    """Each claim that could be a kind, with a key that is equal for claims on the same field.

    The key includes the earlier claims, since types that those tell apart are not rivals.
    """
    earlier: tuple[tuple[int, int], ...] = ()
    for claim in sorted(claims):
        if claim.stated or claim.named or claim.constant or _sounds_like_kind(claim):
            yield (earlier, claim.start, claim.width, claim.enum), claim
            earlier += ((claim.start, claim.value),)


def _sounds_like_kind(claim: Claim) -> bool:
    return naming.may_be_label(claim.field) or naming.may_be_label(claim.enum)


def _is_kind(claim: Claim, values: Counter[int], *, settled: bool) -> bool:
    """``values`` is what each type has in this field. ``settled``: an earlier one is its kind."""
    rivals = values.keys() - {claim.value}
    if claim.named:
        return bool(rivals) or (_sounds_like_kind(claim) and not settled)
    if claim.constant and naming.is_label(claim.field):
        return True
    if values[claim.value] > 1:  # Several types have it, as they would a base's default.
        return False
    if claim.enum or claim.constant:
        return bool(rivals) and _sounds_like_kind(claim)
    # A plain integer starts as 0 or -1 when it is set later, like a player's id.
    unset = {0, (1 << claim.width) - 1}
    return claim.value not in unset and bool(
        rivals if naming.is_label(claim.field) else rivals - unset
    )


class Guard(NamedTuple):
    """A type's kind field, with the values that it may have, or with those that it may not."""

    path: str
    field: Field
    start: int
    width: int
    values: frozenset[int]
    allowed: bool

    def passes(self, data: bytes) -> bool:
        return (read_bits(data, self.start, self.width) in self.values) == self.allowed

    def describe(self, data: bytes) -> str:
        """What the field holds in this message, such as ``kind is Kind.Chat``."""
        bits = read_bits(data, self.start, self.width)
        try:
            return f"{self.path} is {describe(from_bits(self.field, bits), self.field.codec)}"
        except FieldError:
            return f"{self.path} is {bits}"


class Guards:
    """The guards of each of several types, made when they are first asked for."""

    def __init__(self, layouts: Sequence[Layout]) -> None:
        self._kinds = kinds_among({layout: list(_claims(layout)) for layout in layouts})
        self._taken: dict[tuple[int, int], list[Claim]] = {}
        for claims in self._kinds.values():
            for claim in claims:
                self._taken.setdefault((claim.start, claim.width), []).append(claim)
        self._made: dict[Layout, list[Guard]] = {}

    def of(self, layout: Layout, *, part: bool) -> list[Guard]:
        if layout not in self._made:
            guards = list(self._own(layout))
            if not (guards or part or _is_envelope(layout)):
                guards = list(self._against_others(layout))
            self._made[layout] = guards
        return self._made[layout]

    def _own(self, layout: Layout) -> Iterator[Guard]:
        starts = {claim.start for claim in self._kinds[layout]}
        for hint in layout.hints:
            if hint.start in starts:
                values = frozenset({hint.expected, *hint.also, *_unset_values(hint.field)})
                yield Guard(hint.path, hint.field, hint.start, hint.width, values, allowed=True)

    def _against_others(self, layout: Layout) -> Iterator[Guard]:
        """A type whose own kind is unknown still cannot have one that another type has."""
        own = {(c.start, value) for c in layout.tags + layout.hints for value in _values(c)}
        for (start, width), claims in self._taken.items():
            if not (found := _field_at(layout, start, width)):
                continue
            path, field = found
            values = {c.value for c in claims if _is_same_field(c, field)}
            if values := {value for value in values if (start, value) not in own}:
                yield Guard(path, field, start, width, frozenset(values), allowed=False)


def _values(check: Check) -> tuple[int, ...]:
    return check.expected, *check.also


def _claims(layout: Layout) -> Iterator[Claim]:
    if layout.type_byte is not None:
        yield Claim(0, 8, layout.type_byte, stated=True)
    own = {check.path for check in layout.tags + layout.own_hints}
    for check in layout.tags + layout.hints:
        member = check.value.name if isinstance(check.value, Enum) else ""
        # A message that is held further in, as in an acknowledgement, may have been left blank.
        outer, _, inner = check.path.partition(".")
        if inner and layout.starts[outer] and check.path not in own:
            continue
        if check.strict or not naming.means_nothing(member):
            yield Claim(
                check.start,
                check.width,
                check.expected,
                check.field.name,
                _enum_name(check.field),
                named=naming.is_named_after(member, name_of(layout)),
                stated=check.strict,
            )


def _enum_name(field: Field) -> str:
    return field.codec.enum.__name__ if isinstance(field.codec, EnumCodec) else ""


def _unset_values(field: Field) -> Iterator[int]:
    """What an enum holds if the game never sets it: ``None`` or its like, or a 0 with no name."""
    if isinstance(field.codec, EnumCodec):
        members = field.codec.enum.__members__
        if all(member.value for member in members.values()):
            yield 0
        for name, member in members.items():
            if naming.means_nothing(name):
                try:
                    yield to_bits(field, member)
                except FieldError:
                    continue


def _is_envelope(layout: Layout) -> bool:
    """Whether a type can carry messages of any kind, in a union or as raw bytes."""
    last = layout.fields[-1].codec if layout.fields else None
    return bool(layout.unions) or (isinstance(last, Repeated) and last.step == 1)


def _field_at(layout: Layout, start: int, width: int) -> tuple[str, Field] | None:
    for field in layout.fields:
        inside = start - layout.starts[field.name]
        if isinstance(field.codec, Layout) and 0 <= inside < field.width:
            found = _field_at(field.codec, inside, width)
            return found and (f"{field.name}.{found[0]}", found[1])
        if inside == 0 and field.width == width and isinstance(field.codec, Number | EnumCodec):
            return field.name, field
    return None


def _is_same_field(claim: Claim, field: Field) -> bool:
    if claim.enum or (claim.field and _enum_name(field)):
        return claim.enum == _enum_name(field)
    return naming.is_label(field.name) and claim.field in ("", field.name)
