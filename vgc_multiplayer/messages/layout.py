"""The layout of a struct or a union: each field where a C compiler would put it."""

import functools
import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .annotations import At, Hint, Measure, Tag, When
from .codecs import Array, Bounded, Bytes, Codec, EnumCodec, FieldError, Number, Repeated


class Field(NamedTuple):
    name: str
    codec: Codec
    bits: int = 0
    """Its width, if it is a bit-field."""
    at: At | None = None
    marks: tuple[Tag | Hint | When | Measure, ...] = ()

    @property
    def width(self) -> int:
        """Its size in bits."""
        return self.bits or 8 * self.codec.size


class Check(NamedTuple):
    """A test of some of a struct's bits, which needs no decoding."""

    path: str
    value: Any
    start: int
    width: int
    expected: int
    field: Field
    strict: bool = False
    """It is a tag, or a hint that was declared to be the message's kind."""
    also: tuple[int, ...] = ()
    """The other values that pass, from a repeated hint."""

    def passes(self, data: bytes) -> bool:
        found = read_bits(data, self.start, self.width)
        return found == self.expected or found in self.also


class SizeField(NamedTuple):
    """A ``Measure`` mark, with the place of the field that it is on."""

    path: str
    field: Field
    start: int
    base: int
    per_item: int
    hint: bool

    def read(self, data: bytes) -> int:
        return read_bits(data, self.start, self.field.width)

    def holds(self, data: bytes, items: int) -> bool:
        """Whether the field has the value that it would with this many items in use."""
        return self.read(data) == self.base + self.per_item * items

    def items(self, data: bytes, array: Repeated) -> int:
        """How many of the array's items the field says are in use, or -1 if no number fits."""
        items, spare = divmod(self.read(data) - self.base, self.per_item)
        return -1 if spare or items < 0 or items > (array.count or items) else items


class Payload(NamedTuple):
    """A struct's last array, when an earlier field says how much of it is in use."""

    path: str
    offset: int
    array: Repeated


def natural_bit(end: int, size: int, align: int, bits: int, *, packed: bool) -> int:
    """The first bit of a field, given that the fields before it end at bit ``end``."""
    if not bits:
        return round_up(end, 8 if packed else 8 * align)
    # A bit-field starts at the next free bit, unless it would straddle two units of its own type.
    return end if packed or end % (8 * size) + bits <= 8 * size else round_up(end, 8 * size)


def round_up(value: int, step: int) -> int:
    return -(-value // step) * step


def read_bits(data: bytes, start: int, width: int) -> int:
    span = data[start // 8 : (start + width + 7) // 8]
    return int.from_bytes(span, "little") >> start % 8 & (1 << width) - 1


def to_bits(field: Field, value: Any) -> int:
    """Encode one field's value, as an unsigned number of its width."""
    raw = field.codec.to_wire(value)
    if field.bits:
        return int(raw) & (1 << field.bits) - 1
    return int.from_bytes(struct.pack("<" + field.codec.code, raw), "little")


def from_bits(field: Field, bits: int) -> Any:
    """The reverse of ``to_bits``."""
    codec = field.codec
    if not field.bits:
        (raw,) = struct.unpack("<" + codec.code, bits.to_bytes(codec.size, "little"))
        return codec.from_wire(raw)
    number = codec.number if isinstance(codec, EnumCodec) else codec
    negative = isinstance(number, Number) and number.signed and bits >> field.bits - 1
    return codec.from_wire(bits - (1 << field.bits) if negative else bits)


class Compound(Codec):
    """A struct or a union."""

    cls: type
    fields: list[Field]
    named: dict[str, Field]
    starts: dict[str, int]
    """Each field's first bit."""

    def locate(self, path: str) -> tuple[Field, int]:
        """The field at a dotted path, and its first bit. Raises ``TypeError``."""
        codec: Codec = self
        start = 0
        for name in path.split("."):
            if not (isinstance(codec, Compound) and name in codec.named):
                raise TypeError(f"{self.cls.__name__} has no field {path}")
            field, start = codec.named[name], start + codec.starts[name]
            codec = field.codec
        return field, start

    def check(self, path: str, value: Any) -> Check:
        """Make the test that the field at this dotted path has this value. Raises ``TypeError``."""
        field, start = self.locate(path)
        codec = field.codec
        if not (codec.size and isinstance(codec, Bytes)) and codec.code not in "?bBhHiIqQ":
            raise TypeError(
                f"{self.cls.__name__}.{path}: a tag is an integer, an enum, or sized text or bytes"
            )
        try:
            return Check(path, value, start, field.width, to_bits(field, value), field)
        except FieldError as error:
            raise TypeError(f"{self.cls.__name__}.{path}: {error.problem}") from None


class Layout(Compound):
    """A struct. It is a codec too, so that messages nest."""

    methods: tuple[Callable[..., bytes], Callable[..., Any]]
    """The generated ``encode`` and ``decode``, which a message holding this one also calls."""

    def __init__(
        self,
        cls: type,
        fields: Sequence[Field],
        *,
        type_byte: int | None,
        packed: bool,
        size: int | None,
    ) -> None:
        self.cls, self.fields, self.type_byte, self.packed = cls, list(fields), type_byte, packed
        self.named = {field.name: field for field in fields}
        self.align = 1 if packed else max((field.codec.align for field in fields), default=1)
        self.offsets: dict[str, int] = {}
        self.starts = {}
        self.tail: Repeated | None = None
        """The last field, if its length varies."""
        self._slots: list[Field] = []
        self._bit_fields: list[tuple[Field, int]] = []

        codes = [] if type_byte is None else ["B"]
        covered = len(codes)  # Bytes that the format accounts for.
        end = 8 * covered
        for field in fields:
            start = self._place(field, end, packed)
            end = start + field.width
            if field.bits:
                self._bit_fields.append((field, start))
            elif isinstance(field.codec, Repeated) and field.codec.count is None:
                self.tail = field.codec
            else:
                codes += [f"{start // 8 - covered}x", field.codec.code]
                covered = end // 8
                self._slots.append(field)

        used = round_up(end, 8) // 8
        self.size = round_up(used, self.align) if size is None else size
        if self.size < used or not (self.size or self.tail):
            raise TypeError(f"{cls.__name__} needs {used or 'some'} bytes, and has {self.size}")
        self.code = f"{self.size}s"
        self.head = struct.Struct(
            f"<{''.join(codes)}{(used if self.tail else self.size) - covered}x"
        )
        self.has_bit_fields = bool(self._bit_fields)

        self.own_tags = self._checks(Tag)
        self.tags: list[Check] = self._with_nested(self.own_tags, lambda inner: inner.tags)
        """What every message of this type holds, the tags of its nested structs included."""
        self.own_hints = self._checks(Hint)
        self.hints: list[Check] = self._with_nested(self.own_hints, lambda inner: inner.hints)
        self.unions = {f.name: self._rules(f) for f in fields if isinstance(f.codec, UnionLayout)}
        """For each field that is a union, its ``When`` marks with the tests that they ask for."""
        self.payload: Payload | None = None
        self.size_fields: list[SizeField] = self._size_fields()
        """Its ``Measure`` marks, and those that count the payload of a nested last struct."""

    def fits(self, length: int) -> bool:
        """Whether a message of this many bytes could have this layout."""
        if not self.tail:
            return length == self.size
        # A C++ sender may add the items' size to sizeof(struct), which counts trailing padding.
        padding = (0, (self.size - self.head.size) % self.tail.step)
        return length >= self.head.size and (length - self.head.size) % self.tail.step in padding

    def tags_match(self, data: bytes) -> bool:
        """Whether these bytes hold the type byte and every tag."""
        if self.type_byte is not None and not (data and data[0] == self.type_byte):
            return False
        return not self.tags or all(
            tag.start + tag.width <= 8 * len(data) and tag.passes(data) for tag in self.tags
        )

    def tested_bits(self) -> list[tuple[int, int]]:
        """The start and width of all that its type byte, tags, hints and ``When`` marks read."""
        checks = self.tags + self.hints
        checks += [check for rules in self.unions.values() for _, own in rules for check in own]
        spans = [(check.start, check.width) for check in checks]
        for name in self.unions:
            union = self.named[name].codec
            assert isinstance(union, UnionLayout)
            for member in union.fields:
                if isinstance(member.codec, Layout):
                    at = self.starts[name] + union.starts[member.name]
                    spans += [(at + bit, width) for bit, width in member.codec.tested_bits()]
        return spans if self.type_byte is None else [(0, 8), *spans]

    def selected(self, union: Field, data: bytes) -> list[Field]:
        """The members of a union field that this struct's bytes say are in use."""
        union_layout, rules = union.codec, self.unions[union.name]
        assert isinstance(union_layout, UnionLayout)
        names = {when.member for when, checks in rules if all(c.passes(data) for c in checks)}
        if not names:
            own, ruled = data[self.offsets[union.name] :], {when.member for when, _ in rules}
            names = set(union_layout.self_selected(own)) - ruled
        return [member for member in union_layout.fields if member.name in names]

    def members_in_use(self, union: Field, data: bytes) -> list[Field]:
        """A union's selected members. If none is, those that have no tag, hint or ``When``."""
        assert isinstance(union.codec, UnionLayout)
        ruled = {when.member for when, _ in self.unions[union.name]}
        return self.selected(union, data) or [
            member for member in union.codec.unlabelled if member.name not in ruled
        ]

    def to_wire(self, value: Any) -> bytes:
        if not isinstance(value, self.cls):
            raise FieldError(f"{value!r} is not a {self.cls.__name__}")
        raws = [] if self.type_byte is None else [self.type_byte]
        packed_bits, tail = 0, b""
        try:
            for field in self._slots:
                raws.append(field.codec.to_wire(getattr(value, field.name)))
            for field, start in self._bit_fields:
                packed_bits |= to_bits(field, getattr(value, field.name)) << start
            if self.tail:
                field = self.fields[-1]
                tail = self.tail.to_wire(getattr(value, field.name))
        except FieldError as error:
            raise error.within(f".{field.name}") from None
        head = self.head.pack(*raws)
        if packed_bits:
            head = (int.from_bytes(head, "little") | packed_bits).to_bytes(len(head), "little")
        if self.own_tags:
            self._check_tags(head)
        return head + tail

    def from_wire(self, raw: Any) -> Any:
        if not self.fits(len(raw)):
            more = f" plus {self.tail.step} for each item" if self.tail else ""
            takes = self.head.size
            raise FieldError(f"it takes {takes} bytes{more}, and the message has {len(raw)}")
        slots = self.head.unpack_from(raw)
        if self.type_byte is not None:
            if slots[0] != self.type_byte:
                raise FieldError(f"its type byte is {self.type_byte}, not {slots[0]}")
            slots = slots[1:]
        if self.own_tags:
            self._check_tags(raw)
        values = {}
        try:
            for field, slot in zip(self._slots, slots, strict=True):
                values[field.name] = field.codec.from_wire(slot)
            for field, start in self._bit_fields:
                values[field.name] = from_bits(field, read_bits(raw, start, field.bits))
            if self.tail:
                field = self.fields[-1]
                stop = len(raw) - (len(raw) - self.head.size) % self.tail.step
                values[field.name] = self.tail.from_wire(bytes(raw[self.head.size : stop]))
        except FieldError as error:
            raise error.within(f".{field.name}") from None
        return self.cls(**values)

    def zero(self) -> Any:
        message = self.cls(**{field.name: field.codec.zero() for field in self.fields})
        for tag in self.own_tags:
            *outer, last = tag.path.split(".")
            setattr(functools.reduce(getattr, outer, message), last, tag.value)
        return message

    def _place(self, field: Field, end: int, packed: bool) -> int:
        name = f"{self.cls.__name__}.{field.name}"
        if self.tail:
            raise TypeError(f"{name} follows a field of no fixed size, which must come last")
        start = natural_bit(end, field.codec.size, field.codec.align, field.bits, packed=packed)
        if field.at:
            start = 8 * field.at.offset + field.at.bit
            if start < end or (start % 8 and not field.bits):
                raise TypeError(f"{name}'s At would overlap an earlier field, or split a byte")
        self.offsets[field.name], self.starts[field.name] = start // 8, start
        return start

    def _checks(self, kind: type[Tag | Hint]) -> list[Check]:
        checks: dict[str, Check] = {}
        for field in self.fields:
            for mark in field.marks:
                if isinstance(mark, kind):
                    check = self.check(f"{field.name}.{mark.field}".rstrip("."), mark.value)
                    if isinstance(mark, Hint) and (first := checks.get(check.path)):
                        check = first._replace(also=(*first.also, check.expected))
                    strict = check.strict or isinstance(mark, Tag) or mark.strict
                    checks[check.path] = check._replace(strict=strict)
        return list(checks.values())

    def _with_nested(self, own: list[Check], of: Callable[["Layout"], list[Check]]) -> list[Check]:
        nested = [
            c._replace(path=f"{field.name}.{c.path}", start=self.starts[field.name] + c.start)
            for field in self.fields
            if isinstance(field.codec, Layout)
            for c in of(field.codec)
        ]
        return list({check.path: check for check in nested + own}.values())

    def _size_fields(self) -> list[SizeField]:
        """Read the ``Measure`` marks, and set ``payload`` if any of them counts one."""
        size_fields = [
            self._size_field(f"{field.name}.{mark.field}".rstrip("."), mark)
            for field in self.fields
            for mark in field.marks
            if isinstance(mark, Measure)
        ]
        if not self.fields:
            return size_fields
        name, last = self.fields[-1].name, self.fields[-1].codec
        if isinstance(last, Layout) and (inner := last.payload):
            offset = self.offsets[name]
            self.payload = Payload(f"{name}.{inner.path}", offset + inner.offset, inner.array)
            size_fields += [
                size_field._replace(
                    path=f"{name}.{size_field.path}", start=8 * offset + size_field.start
                )
                for size_field in last.size_fields
                if size_field.per_item
            ]
        elif any(size_field.per_item for size_field in size_fields):
            if not isinstance(last, Repeated) or isinstance(last, Bounded):
                problem = "a Measure with per_item needs a last field that is a list, str or bytes"
                raise TypeError(f"{self.cls.__name__}: {problem}, with no Max")
            self.payload = Payload(name, self.offsets[name], last)
            if isinstance(last, Array):
                last.counted = True
        return size_fields

    def _size_field(self, path: str, mark: Measure) -> SizeField:
        field, start = self.locate(path)
        numbers = all(isinstance(n, int) and n >= 0 for n in (mark.base, mark.per_item))
        if not (numbers and isinstance(field.codec, Number) and not field.codec.is_float):
            problem = "a Measure goes on an integer, and takes whole numbers from 0"
            raise TypeError(f"{self.cls.__name__}.{path}: {problem}")
        return SizeField(path, field, start, mark.base, mark.per_item, mark.hint)

    def _rules(self, union: Field) -> list[tuple[When, list[Check]]]:
        assert isinstance(union.codec, UnionLayout)
        marks = [mark for mark in union.marks if isinstance(mark, When)]
        if unknown := [mark.member for mark in marks if mark.member not in union.codec.named]:
            raise TypeError(f"{self.cls.__name__}.{union.name} has no member {unknown[0]}")
        return [(mark, [self.check(*item) for item in mark.values.items()]) for mark in marks]

    def _check_tags(self, data: bytes) -> None:
        for tag in self.own_tags:
            if not tag.passes(data):
                found = read_bits(data, tag.start, tag.width)
                instead = f", not {found}" if isinstance(tag.value, int) else ""
                wanted = tag.expected if instead else repr(tag.value)
                raise FieldError(f"its tag is {wanted}{instead}").within(f".{tag.path}")


class UnionLayout(Compound):
    """A union. Its value is its bytes, which are decoded when a member is read."""

    def __init__(
        self, cls: type, fields: Sequence[Field], *, size: int | None, anonymous: bool
    ) -> None:
        self.cls, self.fields, self.anonymous = cls, list(fields), anonymous
        self.named = {field.name: field for field in fields}
        self.starts = {f.name: 8 * f.at.offset + f.at.bit if f.at else 0 for f in fields}
        if not (fields and all(field.width for field in fields)):
            raise TypeError(f"{cls.__name__} needs members, each of a fixed size")
        self.align = max(field.codec.align for field in fields)
        used = round_up(max(self.starts[field.name] + field.width for field in fields), 8) // 8
        self.size = round_up(used, self.align) if size is None else size
        if self.size < used:
            raise TypeError(f"{cls.__name__} needs {used} bytes, and has {self.size}")
        self.code = f"{self.size}s"
        self._bytes = Bytes(self.size)
        self._labelled = {
            f.name: inner
            for f in fields
            if isinstance(inner := f.codec, Layout)
            and (inner.tags or inner.hints or inner.type_byte is not None)
        }
        self.unlabelled = [field for field in fields if field.name not in self._labelled]
        """The members that have no tag or hint of their own."""

    def self_selected(self, data: bytes) -> list[str]:
        """The members whose own tags and hints the union's bytes hold."""
        return [
            name
            for name, layout in self._labelled.items()
            if layout.tags_match(own := data[self.starts[name] // 8 :])
            and all(hint.passes(own) for hint in layout.hints)
        ]

    def read(self, data: bytes, name: str) -> Any:
        """Decode one member."""
        field = self.named[name]
        return from_bits(field, read_bits(data, self.starts[name], field.width))

    def write(self, data: bytes, members: Mapping[str, Any]) -> bytes:
        """Return the union's bytes with these members stored over them."""
        whole = int.from_bytes(self.to_wire(data), "little")
        for name, value in members.items():
            if not (field := self.named.get(name)):
                raise FieldError(f"{name} is not one of {', '.join(self.named)}")
            start = self.starts[name]
            try:
                whole = whole & ~((1 << field.width) - 1 << start) | to_bits(field, value) << start
            except FieldError as error:
                raise error.within(f".{name}") from None
        return whole.to_bytes(self.size, "little")

    def to_wire(self, value: Any) -> Any:
        return self._bytes.to_wire(value)

    def from_wire(self, raw: Any) -> Any:
        return bytes.__new__(self.cls, raw)

    def zero(self) -> Any:
        return self.cls()


def compounds_in(outer: Compound) -> Iterator[Compound]:
    """Each struct and union that this one holds, at any depth."""
    waiting, seen = [field.codec for field in outer.fields], set()
    while waiting:
        codec = waiting.pop()
        if isinstance(codec, Array):
            waiting.append(codec.item)
        elif isinstance(codec, Compound) and codec not in seen:
            seen.add(codec)
            waiting += [field.codec for field in codec.fields]
            yield codec


def layout_of(message: Any) -> Layout:
    """The layout of a ``Message`` subclass, or of an instance of one."""
    layout: Layout = message.__layout__
    return layout
