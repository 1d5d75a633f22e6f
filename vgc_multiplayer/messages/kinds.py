"""Which hints are a message's kind, and which are only defaults.

``Kind kind = Kind::Move`` and ``EnemyType type = EnemyType::Slime`` look alike. A message with
another kind is another type, whereas one with another enemy is not. The header reader asks this
of a whole header, and a matcher asks it of classes that were written by hand.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, TypeVar

from . import naming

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
