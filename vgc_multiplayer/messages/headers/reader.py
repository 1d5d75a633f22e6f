"""Turning clang's declarations into the model, leaving out what cannot be sent."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from clang.cindex import CursorKind, TypeKind, conf

from .clang_types import (
    TypeNames,
    base_offset,
    base_type,
    default_of,
    enumeration,
    identity_of,
    primitive,
    refuse_library_class,
    source_of,
    spelling,
    template_arguments,
)
from .comments import Comments
from .declarations import ALIASES, Declarations
from .guesses import Guesses
from .initialisers import Stored, fields_given_sizes, key_of, stored_by
from .model import (
    MAX_SIZE,
    CArray,
    Clause,
    DataMember,
    Enumeration,
    LeftOutError,
    Primitive,
    Reading,
    Struct,
    Type,
    Union,
    innermost,
    is_flexible,
)
from .translation_unit import (
    FUNCTIONS,
    RECORDS,
    TEMPLATES,
    TranslationUnit,
    children,
    is_anonymous_member,
    is_invalid,
    place,
)

_MAX_DEPTH = 64
_TOO_DEEP = f"it is nested more than {_MAX_DEPTH} deep, the limit"
_MAX_FIELDS = 20_000

_POINTERS = {"POINTER", "MEMBERPOINTER", "LVALUEREFERENCE", "RVALUEREFERENCE"}


@dataclass
class _Record:
    """The contents of a struct or a union, with those of its bases."""

    members: list[DataMember] = field(default_factory=list)
    clauses: dict[object, Clause] = field(default_factory=dict)
    assigned: Stored = field(default_factory=dict)
    bases: dict[str, None] = field(default_factory=dict)
    depth: int = 1
    field_count: int = 0
    """Its fields, counting those of the structs in it."""

    @classmethod
    def sized_for(cls, contents: Sequence["_Record"]) -> Self:
        """An empty record for these bases and fields. Raises ``LeftOutError`` past a limit."""
        depth = 1 + max((content.depth for content in contents), default=0)
        field_count = sum(content.field_count for content in contents)
        if depth > _MAX_DEPTH:
            raise LeftOutError(_TOO_DEEP, unreadable=True)
        if field_count > _MAX_FIELDS:  # Checked first, as libclang visits each for every offset.
            raise LeftOutError(f"it has over {_MAX_FIELDS:,} fields, the limit", unreadable=True)
        return cls(depth=depth, field_count=field_count)

    def inherit(self, name: str, base: "_Record", start: int) -> None:
        """Add a base that begins at bit ``start``. Bases are added before fields."""
        self.members += [
            replace(m, bit_offset=start + m.bit_offset, inherited=m.inherited + 1)
            for m in base.members
        ]
        self.members.sort(key=lambda member: member.bit_offset)
        self.clauses |= base.clauses
        self.assigned |= base.assigned
        self.bases |= base.bases | {name: None}

    def add_field(self, cursor: Any, members: Sequence[DataMember]) -> None:
        """Add the members that one field stands for, where the compiler puts it."""
        if not members:
            return
        if (start := cursor.get_field_offsetof()) < 0:
            raise LeftOutError("libclang does not say where its fields are", unreadable=True)
        self.members += [replace(m, bit_offset=start + m.bit_offset) for m in members]


def _union_alternative(
    cursor: Any, content: _Record, group: int, comments: Comments
) -> list[DataMember]:
    """One field of a union: its members, each with the comment that selects it."""
    if not (members := content.members):
        return []
    inner = cursor.type.get_canonical().get_declaration()
    clauses = comments.on(inner if is_anonymous_member(inner) else cursor)
    if isinstance(nested := members[0].type, Union) and nested.anonymous:
        members = [*nested.members, *members[1:]]
    return [replace(m, group=group, clauses=m.clauses or clauses) for m in members]


class Reader:
    """One pass over a translation unit. Each type is read once, when it is first met."""

    def __init__(self, unit: TranslationUnit) -> None:
        self._unit = unit
        self._guesses = Guesses(unit)
        self._declarations = Declarations(unit)
        self._comments = Comments(unit, self._declarations.comment_owners())
        self._size_fields = fields_given_sizes(unit)
        self._reading = Reading(stray_comments=self._comments.stray_comments)
        self._records: dict[tuple[str, str], _Record | LeftOutError] = {}
        self._unions: dict[str, Union] = {}
        self._enums: dict[tuple[str, int], Type] = {}
        self._records_by_name: dict[str, _Record] = {}
        self._names = TypeNames()
        self._templates_used: set[str] = set()
        self._depth = 0

    def read(self) -> Reading:
        left_out = self._reading.left_out
        for cursor in self._declarations.found:
            name = spelling(cursor.type)
            try:
                if cursor.kind in ALIASES:
                    self._alias(cursor, name)
                elif cursor.kind == CursorKind.ENUM_DECL:
                    with contextlib.suppress(LeftOutError):
                        self._enum(cursor, name)
                elif cursor.kind in RECORDS and not cursor.is_anonymous():
                    self._top_level(cursor.type, name := self._names.of(cursor))
            except LeftOutError as refusal:
                left_out[name] = refusal
        for cursor in self._declarations.found:
            if cursor.kind in TEMPLATES and cursor.spelling not in self._templates_used:
                left_out[cursor.displayname] = LeftOutError(
                    f"it is a template; name each instance: using Name = {cursor.spelling}<...>;"
                )
        for name, error in self._declarations.unparsed():
            if name not in self._reading.structs and name not in left_out:
                left_out[name] = LeftOutError(self._guesses.explain(error), unreadable=True)
        return self._reading

    def _top_level(self, type_: Any, name: str) -> None:
        if type_.get_declaration().kind == CursorKind.UNION_DECL:
            self._union_as_struct(type_, name)
        else:
            self._struct(type_, name)

    def _alias(self, cursor: Any, name: str) -> None:
        """Read ``using Aim = Pair<int16_t>``. Any other alias names a struct that we have."""
        type_ = cursor.type.get_canonical()
        if is_invalid(cursor):
            text = self._unit.text(cursor)
            if b"<" in text and b"std::" not in text:
                self._refuse_guesses(cursor)
        instance = type_.kind == TypeKind.RECORD and type_.get_num_template_arguments() > 0
        if not instance or type_.spelling.startswith("std::"):
            return
        self._refuse_guesses(cursor)
        if type_.get_size() < 0:
            self._unit.probe_value(f"sizeof({name})")  # Nothing has instantiated it yet.
        self._top_level(type_, name)
        struct = self._reading.structs[name]
        clauses = {c.path: c for c in (*struct.clauses, *self._comments.on(cursor))}
        self._reading.structs[name] = replace(
            struct, origin="alias", source=spelling(type_), clauses=tuple(clauses.values())
        )

    def _struct(self, type_: Any, name: str) -> Struct:
        structs = self._reading.structs
        if name not in structs:
            record, declaration = self._sendable(type_, name), type_.get_declaration()
            if any(is_flexible(member.type) for member in record.members[:-1]):
                raise LeftOutError("its flexible array is not its last field")
            ends = [m.bit_offset + (m.bits or 8 * m.type.size) for m in record.members]
            starts = [*(m.bit_offset for m in record.members[1:]), 8 * type_.get_size()]
            if any(end > start for end, start in zip(ends, starts, strict=True)):
                raise LeftOutError("libclang's offsets for it overlap", unreadable=True)
            origin: Literal["struct", "sdk", "local"] = "struct"
            if self._unit.is_stand_in(declaration.location.file.name):
                origin = "sdk"
            elif declaration.semantic_parent.kind in FUNCTIONS:
                origin = "local"
            structs[name] = Struct(
                name,
                type_.get_size(),
                tuple(record.members),
                tuple(record.clauses.values()),
                tuple(record.assigned.items()),
                tuple(record.bases),
                origin,
                declaration.type.spelling,
            )
        return structs[name]

    def _union(self, type_: Any, name: str, owner: str, *, anonymous: bool = False) -> Union:
        if name not in self._unions:
            record = self._records_by_name[name] = self._sendable(type_, owner)
            members = tuple(member for member in record.members if not is_flexible(member.type))
            if not members:
                raise LeftOutError("it has no fields")
            self._unions[name] = Union(name, type_.get_size(), members, anonymous)
        return self._unions[name]

    def _union_as_struct(self, type_: Any, name: str) -> None:
        union = replace(self._union(type_, name, name), name=f"{name}::Members", anonymous=True)
        own_name = "_or_".join(member.name for member in union.members)
        member = DataMember(
            own_name, union, 0, spelling="union", place=place(type_.get_declaration())
        )
        clauses = tuple(self._records_by_name[name].clauses.values())
        self._reading.structs[name] = Struct(name, union.size, (member,), clauses, origin="union")

    def _sendable(self, type_: Any, name: str) -> _Record:
        record = self._record(type_, name)
        if not record.members:
            raise LeftOutError("it has no fields")
        if type_.get_size() > MAX_SIZE:
            raise LeftOutError(f"its {type_.get_size():,} bytes exceed a message's 65,535")
        self._records_by_name.setdefault(name, record)
        return record

    def _record(self, type_: Any, owner: str) -> _Record:
        """Read a struct or a union. Unnamed types inside it are named after ``owner``."""
        identity = identity_of(type_.get_declaration())
        found = self._records.get((identity, "")) or self._records.get((identity, owner))
        if found is None:
            if self._depth >= _MAX_DEPTH:
                raise LeftOutError(_TOO_DEEP, unreadable=True)
            self._depth += 1
            try:
                found = self._read_record(type_, owner)
            except LeftOutError as refusal:
                found = refusal
            finally:
                self._depth -= 1
            # Unnamed types take their owner's name, so a base that has any is cached by owner.
            varies = isinstance(found, _Record) and any(
                getattr(innermost(member.type), "name", "").startswith(f"{owner}::")
                for member in found.members
            )
            self._records[identity, owner if varies else ""] = found
        if isinstance(found, LeftOutError):
            raise LeftOutError(found.reason, unreadable=found.unreadable)
        return found

    def _read_record(self, type_: Any, owner: str) -> _Record:
        declaration = type_.get_declaration()
        self._templates_used.add(declaration.spelling)
        source = source_of(self._unit, declaration)
        parts = children(source)
        if any(part.is_virtual_method() for part in parts):
            raise LeftOutError("it has virtual methods, and so a hidden pointer")
        bases = [part for part in parts if part.kind == CursorKind.CXX_BASE_SPECIFIER]
        if any(conf.lib.clang_isVirtualBase(base) for base in bases):
            raise LeftOutError("it has a virtual base, and so a hidden pointer")

        # A field that can never be sent, such as a pointer, is the better reason to give, so
        # failures to read are held back until every field has been seen.
        unreadable: list[LeftOutError] = []
        with _collecting_unreadable(unreadable):
            self._refuse_guesses(declaration)
            self._refuse_guesses(source)
        inherited, own = [], []
        for base in bases:
            with _collecting_unreadable(unreadable):
                if (found := base_type(self._unit, base, type_, source)) is not None:
                    inherited.append((spelling(found), self._record(found, owner)))
        # A record that does not compile has no layout, but its fields are still declared.
        declared = [part for part in children(declaration) if part.kind == CursorKind.FIELD_DECL]
        for cursor in declared if is_invalid(declaration) else type_.get_fields():
            with _collecting_unreadable(unreadable):
                own.append((cursor, self._field(cursor, owner)))
        if unreadable:
            raise unreadable[0]
        if type_.get_size() < 0:
            raise LeftOutError("its size is not known", unreadable=True)

        record = _Record.sized_for([content for _, content in (*inherited, *own)])
        for name, content in inherited:
            several = len(inherited) > 1 and content.members
            record.inherit(name, content, base_offset(self._unit, type_, name) if several else 0)
        for group, (cursor, content) in enumerate(own):
            members = content.members
            if declaration.kind == CursorKind.UNION_DECL:
                members = _union_alternative(cursor, content, group, self._comments)
            record.add_field(cursor, members)
        record.assigned |= stored_by(parts, template_arguments(declaration, source))
        if not declaration.is_anonymous():
            record.clauses |= {clause.path: clause for clause in self._comments.on(source)}
        for clause in (*record.clauses.values(), *(c for m in record.members for c in m.clauses)):
            for text, _ in clause.choices:
                if reason := self._guesses.affecting_macro(text):
                    raise LeftOutError.for_comment(clause, reason)
        return record

    def _field(self, cursor: Any, owner: str) -> _Record:
        """One field at offset 0: no members if it is padding, and many for an anonymous struct."""
        canonical = cursor.type.get_canonical()
        declaration, name = canonical.get_declaration(), cursor.spelling
        if is_anonymous_member(declaration):
            inner = self._record(canonical, owner)
            if declaration.kind != CursorKind.UNION_DECL or not inner.members:
                return inner
            name = "_or_".join(member.name for member in inner.members)
            union = self._union(canonical, f"{owner}::{name}", owner, anonymous=True)
            member = DataMember(name, union, 0, spelling="union", place=place(cursor))
            return _Record([member], depth=inner.depth, field_count=inner.field_count)
        if not name:
            return _Record()
        try:
            if self._is_empty(canonical, f"{owner}::{name}"):
                return _Record(
                    field_count=1 + self._records_by_name[f"{owner}::{name}"].field_count
                )
            member = self._member(cursor, name, owner)
        except LeftOutError as refusal:
            raise refusal.within(name) from None
        item, dimensions = member.type, 0
        while isinstance(item, CArray):
            item, dimensions = item.item, dimensions + 1
        nested = (
            self._records_by_name[item.name]
            if isinstance(item, Struct | Union)
            else _Record(depth=0)
        )
        return _Record(
            [member], depth=nested.depth + dimensions, field_count=nested.field_count + 1
        )

    def _is_empty(self, type_: Any, path: str) -> bool:
        """Whether this is a struct with no fields, which is one byte of padding."""
        if type_.kind != TypeKind.RECORD or type_.get_size() != 1:
            return False
        name = self._names.of_or(type_.get_declaration(), path)
        if name.startswith("std::") or (record := self._record(type_, name)).members:
            return False
        self._records_by_name[path] = record
        return True

    def _member(self, cursor: Any, name: str, owner: str) -> DataMember:
        kind = self._type(cursor.type, f"{owner}::{name}")
        bits = cursor.get_bitfield_width() if cursor.is_bitfield() else 0
        if bits > 8 * kind.size:
            raise LeftOutError("it is wider than its own type")
        rest = b"".join(self._unit.after(cursor).split())
        initialised = b"=" in rest or b"{" in rest
        return DataMember(
            name,
            kind,
            0,
            bits,
            default_of(cursor, kind) if initialised else None,
            initialised=initialised and not re.fullmatch(rb"[^={]*=?\{0?\}", rest),
            spelling="union"
            if isinstance(innermost(kind), Union)
            else re.sub(r"\(\w+ .*\)", "...", spelling(cursor.type)),
            place=place(cursor),
            constant=cursor.type.is_const_qualified(),
            holds_size=key_of(cursor) in self._size_fields,
        )

    def _type(self, type_: Any, fallback_name: str, dimensions: int = 0) -> Type:
        type_ = type_.get_canonical()
        kind, size = type_.kind.name, type_.get_size()
        if dimensions > _MAX_DEPTH:
            raise LeftOutError(_TOO_DEEP, unreadable=True)
        if number := primitive(type_):
            return number
        if kind in ("CONSTANTARRAY", "INCOMPLETEARRAY"):
            item = self._type(type_.element_type, fallback_name, dimensions + 1)
            if is_flexible(item):
                raise LeftOutError("its items have no fixed size")
            if isinstance(item, Primitive) and item.plain_char:
                item = replace(item, name="u8")  # Text, where the sign does not matter.
            return CArray(item, type_.get_array_size() if size > 0 else None)
        if kind in _POINTERS:
            raise LeftOutError("a pointer or reference means nothing on another machine")
        if type_.kind not in (TypeKind.ENUM, TypeKind.RECORD):
            unknown = "ARRAY" in kind or kind in ("DEPENDENT", "UNEXPOSED", "INVALID")
            raise LeftOutError(f"{type_.spelling} has no portable form", unreadable=unknown)

        declaration = type_.get_declaration()
        name = self._names.of_or(declaration, fallback_name)
        if kind == "ENUM":
            return self._enum(declaration, name)
        if name.startswith("std::array<"):
            if (items := next(type_.get_fields(), None)) is None:
                raise LeftOutError(f"{name} does not compile", unreadable=True)
            return self._type(items.type, fallback_name, dimensions)
        refuse_library_class(name)
        if declaration.kind == CursorKind.UNION_DECL:
            return self._union(type_, name, name)
        struct = self._struct(type_, name)
        if is_flexible(struct.members[-1].type):
            raise LeftOutError(f"{name} ends in a flexible array, so it cannot be nested")
        return struct

    def _enum(self, declaration: Any, name: str) -> Type:
        key = name, declaration.canonical.hash
        if key not in self._enums:
            self._refuse_guesses(declaration)
            number = self._type(declaration.enum_type, name)
            assert isinstance(number, Primitive)
            self._enums[key] = found = enumeration(declaration, name, number)
            if isinstance(found, Enumeration):
                self._reading.enums[identity_of(declaration)] = found
        return self._enums[key]

    def _refuse_guesses(self, declaration: Any) -> None:
        if reason := self._guesses.affecting(declaration):
            raise LeftOutError(reason, unreadable=True)


@contextlib.contextmanager
def _collecting_unreadable(unreadable: list[LeftOutError]) -> Iterator[None]:
    try:
        yield
    except LeftOutError as refusal:
        if not refusal.unreadable:
            raise
        unreadable.append(refusal)
