"""Finding where C++ code uses ``sizeof`` and ``offsetof``, whose values differ between machines."""

import re
from typing import Any

from clang import cindex
from clang.cindex import CursorKind

from .model import ByteCount
from .translation_unit import TranslationUnit, children, evaluate

_MAX_NODES = 2000
_FOLLOWED = (CursorKind.VAR_DECL, CursorKind.ENUM_CONSTANT_DECL, CursorKind.FUNCTION_DECL)
_SIZE = re.compile(rb"\b(?:sizeof|offsetof)\b(?!\s*\([^()]*\)\s*[=!<>])")  # Not a test of one.
# What comes before it in `size = sizeof`, `size != sizeof`, `size(sizeof` or `size = n + sizeof`.
_NAME_BEFORE = re.compile(rb"\b([A-Za-z_]\w*)\s*(?:[=!]?=|[({])(?=[^;,{}&|?]*\Z)")
_LOOK_BACK = 120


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
    """The ``key_of`` each field that some code sets from a size, or compares with one."""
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
    """The same for a template's field and for that of each instance."""
    where = field.location
    return where.file.name if where.file else "", where.offset
