"""The constants that a struct's constructors and initialisers store in its fields."""

from collections.abc import Mapping
from typing import Any

from clang.cindex import CursorKind, TypeKind

from .model import FieldPath
from .sizes import constant_of
from .translation_unit import children

_MAX_CALLS = 64  # For each constructor, counting those of its bases and fields.
_WRAPPERS = (
    *(CursorKind.UNEXPOSED_EXPR, CursorKind.PAREN_EXPR, CursorKind.CXX_FUNCTIONAL_CAST_EXPR),
    *(CursorKind.CXX_STATIC_CAST_EXPR, CursorKind.CSTYLE_CAST_EXPR),
)

Stored = dict[FieldPath, int]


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
                    stored |= _Walk(known).value((field.spelling,), last, known)
    chosen: dict[FieldPath, set[int]] = {}
    for part in parts:
        if part.kind == CursorKind.CONSTRUCTOR:
            for path, value in _Walk(known).constructor(part, []).items():
                chosen.setdefault(path, set()).add(value)
    stored |= {path: min(values) for path, values in chosen.items()}
    return {path: value for path, value in stored.items() if len(chosen.get(path, ())) < 2}


class _Walk:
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
