"""Rewriting a message from one machine's layout to another's.

It works on bits and not on decoded values, so that whatever needs no change gets none: the bytes
after a string's terminator, or the payload of a NaN.
"""

import functools
import itertools
from enum import Enum

from ..errors import Error
from .codecs import Array, Bounded, Codec, EnumCodec, FieldError, Repeated
from .layout import Compound, Field, Layout, SizeField, UnionLayout, from_bits, read_bits, to_bits
from .measures import ending_of, endings, pad_to_struct
from .text import name_of


class ConvertError(Error, ValueError):
    """A message cannot be rewritten without changing its meaning. The text says why."""


class UnknownTypeError(ConvertError):
    """A message is of no type that both machines have, so it has no second layout."""


def convert(data: bytes, source: Layout, target: Layout) -> bytes:
    """Rewrite a message of the type ``source``. Raises ``ConvertError``."""
    try:
        if len(data) < source.size and not source.tail and not _same_layout(source, target):
            return _convert_short(data, source, target)
        return _convert_whole(data, source, target)
    except FieldError as error:
        raise ConvertError(f"{name_of(source)}{error.path}: {error.problem}") from None


def needs_converting(source: Layout, target: Layout) -> bool:
    """Whether some message would come out of ``convert`` with other bytes."""
    return not _same_layout(source, target)


@functools.lru_cache(maxsize=4096)
def _same_layout(a: Codec, b: Codec) -> bool:
    """Whether both use the same bytes. Signedness is ignored, since a plain char's varies."""
    if type(a) is not type(b) or a.code.lower() != b.code.lower():
        return False
    if isinstance(a, Compound) and isinstance(b, Compound):
        return (
            a.starts == b.starts
            and getattr(a, "type_byte", None) == getattr(b, "type_byte", None)
            and _size_rules(a) == _size_rules(b)
            and all(_same_field(field, b.named[field.name]) for field in a.fields)
        )
    if isinstance(a, Array) and isinstance(b, Array):
        return a.count == b.count and _same_layout(a.item, b.item)
    return not (isinstance(a, EnumCodec) and isinstance(b, EnumCodec)) or a.enum is b.enum


def _size_rules(compound: Compound) -> list[tuple[str, int, int]]:
    size_fields = compound.size_fields if isinstance(compound, Layout) else []
    return [(size_field.path, size_field.base, size_field.per_item) for size_field in size_fields]


def _same_field(a: Field, b: Field) -> bool:
    return a.bits == b.bits and _same_layout(a.codec, b.codec)


def _convert_value(data: bytes, source: Codec, target: Codec) -> bytes:
    if _same_layout(source, target):
        return data
    if isinstance(source, Layout) and isinstance(target, Layout):
        return _convert_struct(data, source, target)
    if isinstance(source, UnionLayout) and isinstance(target, UnionLayout):
        names = source.self_selected(data) or [member.name for member in source.fields]
        return _convert_union(data, source, target, [source.named[name] for name in names])
    if isinstance(source, Array) and isinstance(target, Array):
        return _convert_array(data, source, target)
    if isinstance(source, Repeated) and type(source) is type(target):
        if any(data[target.size :]):
            raise FieldError(f"{len(data.rstrip(bytes(1)))} bytes do not fit in {target.size}")
        return data[: target.size].ljust(target.size, b"\0")
    bits = _convert_number(int.from_bytes(data, "little"), Field("", source), Field("", target))
    return bits.to_bytes(target.size, "little")


def _convert_number(bits: int, source: Field, target: Field) -> int:
    if any(isinstance(field.codec, Compound | Repeated) for field in (source, target)):
        raise FieldError("it has a different type on the other machine")
    value = from_bits(source, bits)
    if isinstance(value, Enum) and isinstance(target.codec, EnumCodec):
        if value.name not in target.codec.enum.__members__:
            raise FieldError(f"{value.name} does not exist on the other machine")
        value = target.codec.enum[value.name].value
    converted = to_bits(target, value)
    arrives = from_bits(target, converted)
    arrives = arrives.value if isinstance(arrives, Enum) else arrives
    if arrives != value and value == value:  # NaN never equals itself.
        raise FieldError(f"{value} would arrive as {arrives}")
    return converted


def _convert_field(data: bytes, source: Compound, target: Compound, field: Field) -> int:
    """One field's bits, moved to where the target keeps them."""
    bits = read_bits(data, source.starts[field.name], field.width)
    try:
        if not (other := target.named.get(field.name)):
            if bits:
                raise FieldError("the other machine has no such field, and it is not zero")
            return 0
        if _same_field(field, other):
            return bits << target.starts[field.name]
        if field.bits or other.bits:
            return _convert_number(bits, field, other) << target.starts[field.name]
        own = bits.to_bytes(field.codec.size, "little")
        if isinstance(source, Layout) and field.name in source.unions:
            converted = _convert_union_field(data, own, source, field, other.codec)
        else:
            converted = _convert_value(own, field.codec, other.codec)
        return int.from_bytes(converted, "little") << target.starts[field.name]
    except FieldError as error:
        anonymous = isinstance(field.codec, UnionLayout) and field.codec.anonymous and error.path
        raise error.within("" if anonymous else f".{field.name}") from None


def _convert_struct(data: bytes, source: Layout, target: Layout) -> bytes:
    if bool(source.tail) != bool(target.tail):
        raise FieldError("its size varies on one machine and not on the other")
    whole = target.type_byte or 0
    for field in source.fields:
        if _becomes_type_byte(field, source, target):
            value = from_bits(field, read_bits(data, 0, field.width))
            if value not in (target.type_byte, (target.type_byte or 0) - 256):  # It may be signed.
                problem = f"it is {value}, and the type byte is {target.type_byte}"
                raise FieldError(problem).within(f".{field.name}")
        elif field.codec is not source.tail:
            whole |= _convert_field(data, source, target, field)
    for field in target.fields:
        if field.name not in source.named and field.width:
            default = getattr(target.cls, field.name, None)
            value = field.codec.zero() if default is None else default
            whole |= to_bits(field, value) << target.starts[field.name]
    head = whole.to_bytes(target.head.size, "little")
    if not (source.tail and target.tail):
        return _update_size_fields(head, data, source, target, None)
    items, spare = divmod(len(data) - source.head.size, source.tail.step)
    if (found := ending_of(source, data)) and found[1].trailing in (
        0,
        source.size - source.head.size,
    ):
        items, spare = found[1].items, found[1].trailing
    head = _update_size_fields(head, data, source, target, items)
    try:
        tail = _convert_value(data[source.head.size : len(data) - spare], source.tail, target.tail)
    except FieldError as error:
        raise error.within(f".{source.fields[-1].name}") from None
    # A sender that counted sizeof's trailing padding has a receiver that expects it.
    return head + tail + bytes(target.size - target.head.size if spare else 0)


def _convert_whole(data: bytes, source: Layout, target: Layout) -> bytes:
    try:
        return _convert_value(data, source, target)
    except FieldError:
        # The value at fault may be whatever the sender's stack held in an array's unused items.
        if source.tail or not (payload := source.payload):
            raise
        counts = [
            g.items(data, payload.array) for g in source.size_fields if g.per_item and not g.hint
        ]
        if (used := max(counts, default=-1)) < 0:
            raise
        in_use = data[: payload.offset + used * payload.array.step]
        return _convert_value(in_use.ljust(source.size, b"\0"), source, target)


def _convert_short(data: bytes, source: Layout, target: Layout) -> bytes:
    """Convert a message that stops before its struct ends, and stop at the same place."""
    found = ending_of(source, data)
    assert found
    index, ours = found
    whole = pad_to_struct(source, data)
    converted = _convert_value(whole, source, target)
    theirs = next(itertools.islice(endings(target, converted), index, None), None)
    if not theirs or bool(theirs.array) != bool(ours.array):
        raise FieldError("it cannot stop short on the other machine")
    if theirs.array and ours.items > (theirs.array.count or 0):
        raise FieldError(f"{ours.items} items do not fit in {theirs.array.count}")
    if ours.holder and theirs.holder:
        own, at = whole[ours.holder_offset :], theirs.holder_offset
        measured = _update_size_fields(converted[at:], own, ours.holder, theirs.holder, ours.items)
        converted = converted[:at] + measured
    return converted[: theirs._replace(items=ours.items).length]


def _update_size_fields(
    converted: bytes, data: bytes, source: Layout, target: Layout, items: int | None
) -> bytes:
    """Give each field that holds a size or an offset its value for the target's layout.

    ``items`` is how many of the payload's are in use, if the message's length shows that.
    """
    for path in dict.fromkeys(size_field.path for size_field in source.size_fields):
        ours, theirs = (
            [g for g in each.size_fields if g.path == path] for each in (source, target)
        )
        rules = list(zip(ours, theirs, strict=False))
        if (value := _new_size(data, source, rules, items)) is not None:
            field, start = theirs[0].field, theirs[0].start
            try:
                bits = to_bits(field, value) << start
            except FieldError as error:
                raise error.within(f".{path}") from None
            others = int.from_bytes(converted, "little") & ~((1 << field.width) - 1 << start)
            converted = (others | bits).to_bytes(len(converted), "little")
    return converted


def _new_size(
    data: bytes, source: Layout, rules: list[tuple[SizeField, SizeField]], items: int | None
) -> int | None:
    """A field's new value, by the first rule that its old one follows. None if it follows none."""
    for ours, theirs in rules:
        if (items is not None or not ours.per_item) and ours.holds(data, items or 0):
            return theirs.base + theirs.per_item * (items or 0)
    if items is not None or not source.payload:
        return None
    # A struct that is sent whole does not show which rule is meant, so they must all agree.
    values = {
        theirs.base + theirs.per_item * used
        for ours, theirs in rules
        if ours.per_item and not ours.hint
        if (used := ours.items(data, source.payload.array)) >= 0
    }
    return values.pop() if len(values) == 1 else None


def _becomes_type_byte(field: Field, source: Layout, target: Layout) -> bool:
    """Whether a first field is the target's type byte, as a plain enum is on the console."""
    first = source.starts[field.name] == 0 and field.width > 0
    return first and target.type_byte is not None and field.name not in target.named


def _convert_array(data: bytes, source: Array, target: Array) -> bytes:
    if isinstance(source, Bounded):
        data = source.items_in(data)
    count = len(data) // source.step
    if target.count is not None and count > target.count:
        if isinstance(source, Bounded) or any(data[target.count * source.step :]):
            raise FieldError(f"{count} items do not fit in {target.count}")
        count = target.count
    items: list[bytes] = []
    try:
        for at in range(0, count * source.step, source.step):
            items.append(_convert_value(data[at : at + source.step], source.item, target.item))
    except FieldError as error:
        raise error.within(f"[{len(items)}]") from None
    start = count.to_bytes(target.items_offset, "little") if isinstance(target, Bounded) else b""
    return (start + b"".join(items)).ljust(target.size, b"\0")


def _convert_union_field(
    data: bytes, own: bytes, holder: Layout, field: Field, target: Codec
) -> bytes:
    source = field.codec
    if not (isinstance(source, UnionLayout) and isinstance(target, UnionLayout)):
        raise FieldError("it has a different type on the other machine")
    members, rules = holder.members_in_use(field, data), holder.unions[field.name]
    if not members and (not rules or any(when.hint for when, _ in rules)):
        members = source.fields  # A match by name cannot prove that the union is unused.
    return _convert_union(own, source, target, members)


def _convert_union(
    data: bytes, source: UnionLayout, target: UnionLayout, members: list[Field]
) -> bytes:
    """Convert every member that may be in use. If they agree, it does not matter which one is."""
    whole = written = 0
    for member in members:
        bits, other = _convert_field(data, source, target, member), target.named.get(member.name)
        mask = (1 << other.width) - 1 << target.starts[member.name] if other else 0
        if (whole ^ bits) & written & mask:
            raise FieldError(
                "its layouts differ, and no tag says which member is in use; "
                "mark each with a comment such as // vgc: kind=1"
            )
        whole, written = whole | bits, written | mask
    return whole.to_bytes(target.size, "little")
