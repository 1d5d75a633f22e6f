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


class FieldValue(NamedTuple):
    """The value that one type of message has in one field."""

    start: int
    width: int
    """In bits, as ``start`` is."""
    value: int
    """The field's bits, as an unsigned number."""
    field: str = ""
    enum: str = ""
    """The name of the field's enum, if it has one."""
    named_after_type: bool = False
    """The value has an enumerator that is named after the type."""
    constant: bool = False
    """The field is ``const``."""
    declared: bool = False
    """It is a tag, a type byte or a strict hint, and so a kind beyond doubt."""


def kinds_among(candidates: Mapping[T, Iterable[FieldValue]]) -> dict[T, list[FieldValue]]:
    """For each type, pick the field values that are its kind."""
    chains = {owner: list(_with_context(own)) for owner, own in candidates.items()}
    values: dict[object, Counter[int]] = {}
    for chain in chains.values():
        for context, candidate in chain:
            values.setdefault(context, Counter())[candidate.value] += 1
    found: dict[T, list[FieldValue]] = {}
    for owner, chain in chains.items():
        found[owner], has_kind = [], False
        for context, candidate in chain:
            if candidate.declared or _is_kind(candidate, values[context], has_kind=has_kind):
                found[owner].append(candidate)
                has_kind |= candidate.named_after_type or len(values[context]) > 1
    return found


def _with_context(candidates: Iterable[FieldValue]) -> Iterator[tuple[object, FieldValue]]:
    """Yield each value that could be a kind, with a key that is equal for rival values.

    The key includes the earlier values, since types that those tell apart are not rivals.
    """
    earlier: tuple[tuple[int, int], ...] = ()
    for candidate in sorted(candidates):
        if (
            candidate.declared
            or candidate.named_after_type
            or candidate.constant
            or _sounds_like_kind(candidate)
        ):
            yield (earlier, candidate.start, candidate.width, candidate.enum), candidate
            earlier += ((candidate.start, candidate.value),)


def _sounds_like_kind(candidate: FieldValue) -> bool:
    return naming.may_be_label(candidate.field) or naming.may_be_label(candidate.enum)


def _is_kind(candidate: FieldValue, values: Counter[int], *, has_kind: bool) -> bool:
    """Decide whether a value is its type's kind.

    Args:
        values: How many types have each value in this field.
        has_kind: An earlier field already holds this type's kind.
    """
    rivals = values.keys() - {candidate.value}
    if candidate.named_after_type:
        return bool(rivals) or (_sounds_like_kind(candidate) and not has_kind)
    if candidate.constant and naming.is_label(candidate.field):
        return True
    if values[candidate.value] > 1:  # Several types have it, as they would a base's default.
        return False
    if candidate.enum or candidate.constant:
        return bool(rivals) and _sounds_like_kind(candidate)
    # A plain integer starts as 0 or -1 when it is set later, like a player's id.
    unset = {0, (1 << candidate.width) - 1}
    return candidate.value not in unset and bool(
        rivals if naming.is_label(candidate.field) else rivals - unset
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
        self._kinds = kinds_among({layout: list(_candidates(layout)) for layout in layouts})
        self._kinds_by_place: dict[tuple[int, int], list[FieldValue]] = {}
        for candidates in self._kinds.values():
            for candidate in candidates:
                self._kinds_by_place.setdefault((candidate.start, candidate.width), []).append(
                    candidate
                )
        self._cache: dict[Layout, list[Guard]] = {}

    def of(self, layout: Layout, *, part: bool) -> list[Guard]:
        if layout not in self._cache:
            guards = list(self._for_own_kind(layout))
            if not (guards or part or _is_envelope(layout)):
                guards = list(self._against_other_kinds(layout))
            self._cache[layout] = guards
        return self._cache[layout]

    def _for_own_kind(self, layout: Layout) -> Iterator[Guard]:
        starts = {candidate.start for candidate in self._kinds[layout]}
        for hint in layout.hints:
            if hint.start in starts:
                values = frozenset({hint.expected, *hint.also, *_unset_values(hint.field)})
                yield Guard(hint.path, hint.field, hint.start, hint.width, values, allowed=True)

    def _against_other_kinds(self, layout: Layout) -> Iterator[Guard]:
        """A type whose own kind is unknown still cannot have one that another type has."""
        own = {(c.start, value) for c in layout.tags + layout.hints for value in _values(c)}
        for (start, width), candidates in self._kinds_by_place.items():
            if not (found := _field_at(layout, start, width)):
                continue
            path, field = found
            values = {c.value for c in candidates if _is_same_field(c, field)}
            if values := {value for value in values if (start, value) not in own}:
                yield Guard(path, field, start, width, frozenset(values), allowed=False)


def _values(check: Check) -> tuple[int, ...]:
    return check.expected, *check.also


def _candidates(layout: Layout) -> Iterator[FieldValue]:
    if layout.type_byte is not None:
        yield FieldValue(0, 8, layout.type_byte, declared=True)
    own = {check.path for check in layout.tags + layout.own_hints}
    for check in layout.tags + layout.hints:
        member = check.value.name if isinstance(check.value, Enum) else ""
        # A message that is held further in, as in an acknowledgement, may have been left blank.
        outer, _, inner = check.path.partition(".")
        if inner and layout.starts[outer] and check.path not in own:
            continue
        if check.strict or not naming.is_placeholder_name(member):
            yield FieldValue(
                check.start,
                check.width,
                check.expected,
                check.field.name,
                _enum_name(check.field),
                named_after_type=naming.is_named_after(member, name_of(layout)),
                declared=check.strict,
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
            if naming.is_placeholder_name(name):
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


def _is_same_field(candidate: FieldValue, field: Field) -> bool:
    if candidate.enum or (candidate.field and _enum_name(field)):
        return candidate.enum == _enum_name(field)
    return naming.is_label(field.name) and candidate.field in ("", field.name)
