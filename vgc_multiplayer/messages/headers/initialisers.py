"""The constants that C++ code stores in fields, by constructors, initialisers and assignments.

One that comes from ``sizeof`` or ``offsetof`` is marked, since it differs between machines.
"""

import re
from collections.abc import Mapping
from typing import Any

from clang import cindex
from clang.cindex import CursorKind, TypeKind

from .model import ByteCount, FieldPath
from .translation_unit import TranslationUnit, children, evaluate

_MAX_CALLS = 64  # For each constructor, counting those of its bases and fields.
_WRAPPERS = (
    *(CursorKind.UNEXPOSED_EXPR, CursorKind.PAREN_EXPR, CursorKind.CXX_FUNCTIONAL_CAST_EXPR),
    *(CursorKind.CXX_STATIC_CAST_EXPR, CursorKind.CSTYLE_CAST_EXPR),
)

Stored = dict[FieldPath, int]

_MAX_NODES = 2000
_FOLLOWED = (CursorKind.VAR_DECL, CursorKind.ENUM_CONSTANT_DECL, CursorKind.FUNCTION_DECL)
_SIZE = re.compile(rb"\b(?:sizeof|offsetof)\b(?!\s*\([^()]*\)\s*[=!<>])")  # Not a test of one.
# What comes before it in `size = sizeof`, `size != sizeof`, `size(sizeof` or `size = n + sizeof`.
_NAME_BEFORE = re.compile(rb"\b([A-Za-z_]\w*)\s*(?:[=!]?=|[({])(?=[^;,{}&|?]*\Z)")
_LOOK_BACK = 120


def stored_by(parts: list[Any], known: Mapping[str, int | None]) -> Stored:
    """What the initialisers among a struct's parts store, then what its constructors agree on.

    ``known`` holds the values of its template's parameters.
    """
    stored: Stored = {}
    for field in (part for part in parts if part.kind == CursorKind.FIELD_DECL):
        if (value := constant_of(field)) is not None:
            stored[field.spelling,] = value
        elif not field.is_bitfield() and "[" not in field.type.spelling:
            for last in children(field)[-1:]:
                if last.kind.is_expression() and last.extent.start.offset > field.location.offset:
                    stored |= _InitialiserWalk(known).value((field.spelling,), last, known)
    chosen: dict[FieldPath, set[int]] = {}
    for part in parts:
        if part.kind == CursorKind.CONSTRUCTOR:
            for path, value in _InitialiserWalk(known).constructor(part, []).items():
                chosen.setdefault(path, set()).add(value)
    stored |= {path: min(values) for path, values in chosen.items()}
    return {path: value for path, value in stored.items() if len(chosen.get(path, ())) < 2}


class _InitialiserWalk:
    def __init__(self, parameters: Mapping[str, int | None]) -> None:
        self._parameters = parameters
        self._calls = 0

    def constructor(self, declaration: Any, arguments: list[int | None]) -> Stored:
        self._calls += 1
        if self._calls > _MAX_CALLS:
            return {}
        parts = list((declaration.get_definition() or declaration).get_children())
        names = [part.spelling for part in parts if part.kind == CursorKind.PARM_DECL]
        known = {**self._parameters, **dict(zip(names, arguments, strict=False))}
        stored: Stored = {}
        path: FieldPath = ()
        for part in parts:
            if part.kind == CursorKind.MEMBER_REF:
                path = (part.spelling,)
            elif part.kind.is_expression():  # With no member before it, it constructs a base.
                stored |= self.value(path, part, known)
                path = ()
            elif part.kind == CursorKind.COMPOUND_STMT:
                for statement in part.get_children():
                    stored |= self._assignment(statement, known)
        return stored

    def value(self, path: FieldPath, node: Any, known: Mapping[str, int | None]) -> Stored:
        """What initialising ``path`` with this expression stores, in it or under it."""
        if node.type.get_canonical().kind != TypeKind.RECORD:
            number = _number(node, known)
            return {} if number is None else {path: number}
        node = _unwrapped(node)
        stored: Stored = {}
        if node.kind == CursorKind.INIT_LIST_EXPR:
            record = node.type.get_canonical()
            parts = record.get_declaration().get_children()
            if not any(part.kind == CursorKind.CXX_BASE_SPECIFIER for part in parts):
                for field, item in zip(record.get_fields(), node.get_children(), strict=False):
                    if item.type.kind != TypeKind.VOID:  # As a designated initialiser is.
                        stored |= self.value((field.spelling,), item, known)
        elif (called := node.referenced) is not None and called.kind == CursorKind.CONSTRUCTOR:
            stored = self.constructor(called, [_number(a, known) for a in node.get_arguments()])
        return {path + inner: value for inner, value in stored.items()}

    def _assignment(self, statement: Any, known: Mapping[str, int | None]) -> Stored:
        if statement.kind != CursorKind.BINARY_OPERATOR:
            return {}
        target, source = statement.get_children()
        path: FieldPath = ()
        while target is not None and target.kind == CursorKind.MEMBER_REF_EXPR:
            path = (target.spelling, *path)
            target = next(target.get_children(), None)
            target = None if target is None else _unwrapped(target)
        own = path and (target is None or target.kind == CursorKind.CXX_THIS_EXPR)
        return self.value(path, source, known) if own else {}


def _number(node: Any, known: Mapping[str, int | None]) -> int | None:
    inner = _unwrapped(node)
    if inner.kind == CursorKind.INIT_LIST_EXPR and len(items := children(inner)) == 1:
        inner = _unwrapped(items[0])
    if inner.kind == CursorKind.DECL_REF_EXPR and inner.spelling in known:
        return known[inner.spelling]
    return constant_of(node)


def _unwrapped(node: Any) -> Any:
    while node.kind in _WRAPPERS and (inner := children(node)):
        node = inner[-1]
    return node


def constant_of(cursor: Any) -> int | None:
    """An expression's or an initialiser's integer, as a ``ByteCount`` if a size goes into it."""
    value = evaluate(cursor)
    if not isinstance(value, int):
        return None
    return ByteCount(value) if _uses_a_size(cursor) else value


def _uses_a_size(cursor: Any) -> bool:
    waiting = [cursor]
    for _ in range(_MAX_NODES):
        if not waiting:
            break
        node = waiting.pop()
        parts = children(node)
        # libclang has no kind for offsetof. No other integer's expression names a bare member.
        if node.kind in (CursorKind.CXX_UNARY_EXPR, CursorKind.MEMBER_REF):
            return True
        if node.kind == CursorKind.CONDITIONAL_OPERATOR:  # sizeof(long) == 8 ? PC : CONSOLE
            parts = parts[1:]
        if node.kind == CursorKind.DECL_REF_EXPR and (used := node.referenced) is not None:
            parts = [used.get_definition() or used] if used.kind in _FOLLOWED else []
        waiting += parts
    return False


def fields_given_sizes(unit: TranslationUnit) -> set[tuple[str, int]]:
    """The key of each field that some code sets from a size, or compares with one."""
    found = set()
    for name in unit.sources:
        code, file = unit.code(name), None
        for size in _SIZE.finditer(code):
            start = max(0, size.start() - _LOOK_BACK)
            for before in _NAME_BEFORE.finditer(code, start, size.start()):
                if not unit.is_compiled(name, before.start()):
                    continue
                file = file or unit.parsed.get_file(name)
                where = cindex.SourceLocation.from_offset(unit.parsed, file, before.start())
                used = cindex.Cursor.from_location(unit.parsed, where).referenced
                if used is not None and used.spelling.encode() == before[1]:
                    found.add(key_of(used))
    return found


def key_of(field: Any) -> tuple[str, int]:
    """A key for a field, which a template shares with its instances."""
    where = field.location
    return where.file.name if where.file else "", where.offset
