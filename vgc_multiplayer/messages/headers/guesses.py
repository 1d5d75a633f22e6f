"""Which declarations clang had to guess at.

Clang recovers from an unknown name by assuming ``int``, zero or nothing, and carries on. It takes
a macro that a missing include would have defined for undefined. A layout built on any of that,
however indirectly, looks fine and is wrong.
"""

import bisect
import itertools
import re
from collections.abc import Iterator
from typing import Any

from clang.cindex import CursorKind

from .missing_includes import MissingIncludes, Span, is_opaque
from .translation_unit import (
    DIRECTIVE,
    FUNCTIONS,
    NAME,
    RECORDS,
    TEMPLATES,
    TranslationUnit,
    children,
    is_invalid,
    place,
)

_SCOPES = (*RECORDS, *TEMPLATES)
_FUNCTIONS = (*FUNCTIONS, CursorKind.FUNCTION_TEMPLATE, CursorKind.FRIEND_DECL)
# Members that take no space in the struct. They matter only if a field refers to one.
_TAKE_NO_SPACE = (
    *(*_FUNCTIONS, *_SCOPES, CursorKind.VAR_DECL, CursorKind.STATIC_ASSERT, CursorKind.ENUM_DECL),
    *(CursorKind.TYPEDEF_DECL, CursorKind.TYPE_ALIAS_DECL),
)
_DIRECTIVE_OR_PRAGMA = re.compile(DIRECTIVE.pattern + rb"|\b_Pragma\s*\([^)]*\)", re.MULTILINE)
# Before a method, the compiler takes these for its return type. They may add fields or a pointer:
# a macro on a line of its own, unless it is named like an attribute, or one that means virtual.
_MACRO_BEFORE_METHOD = re.compile(
    rb"\s*(?:(?!\w*(?:FAST|INLINE|RAM|FLASH|API|EXPORT|ATTR|DEPRECATED|NODISCARD|SECTION))"
    rb"[A-Z][A-Z0-9_]+[ \t]*(?:\(.*\)[ \t]*)?\n|\w*VIRTUAL)"
)
_MARK = re.compile(rb"[;{}]")
_MACRO_AFTER = re.compile(rb"\s*(__\w+|[A-Z][A-Z0-9_]{3,})\s*[;(]")
_SDK_VALUE = re.compile(r"'(Point|Vec2|Vec3|Rect|Size|Pen)'")


class Guesses:
    """The places in one translation unit where clang guessed, and what depends on them."""

    def __init__(self, unit: TranslationUnit) -> None:
        self._unit = unit
        self._known: dict[Any, str | None] = {}
        self._marks: dict[str, list[int]] = {}
        self._spans = [
            Span(at.file.name, at.offset, at.offset, self.explain(d))
            for d in unit.errors
            if (at := d.location).file and not d.spelling.startswith("static assertion failed")
        ]
        missing = MissingIncludes(unit)
        self._macros, self._defined = missing.macros, missing.defined
        self._spans += missing.spans
        self._spans.sort()
        # How far each span and those before it reach, so that a search knows when to stop.
        self._reach = list(itertools.accumulate(((s.file, s.end) for s in self._spans), max))

    def explain(self, error: Any) -> str:
        """A compiler's error in words, with the likely cure."""
        missing, text = self._unit.missing, f"{error.spelling} at {place(error)}"
        if missing:
            text += f"; not found: {', '.join(missing)} (add -I)"
        elif "'std'" in error.spelling:
            text += "; of the standard library, only integers, array and pair can be read"
        if "unknown type" in error.spelling and (value := _SDK_VALUE.search(error.spelling)):
            text += f"; if it is the SDK's, write blit::{value[1]}"
        return text

    def affecting(self, declaration: Any) -> str | None:
        """The first guess that this declaration depends on, in words, or None."""
        if declaration.location.file is None:
            return None
        key = _span(declaration), declaration.kind
        if key not in self._known:
            self._known[key] = None  # Ends the recursion if it refers to itself.
            self._known[key] = next(self._reasons(declaration), None)
        return self._known[key]

    def affecting_macro(self, name: str) -> str | None:
        """Why a macro of this name is in doubt, or None."""
        return self._macros.get(name.encode())

    def _reasons(self, declaration: Any) -> Iterator[str]:
        if self._spans:
            yield from self._errors_in(declaration)
        whole = _span(declaration)
        code = self._unit.code(whole.file)
        if self._macros:
            end = whole.end
            if declaration.kind in _SCOPES and (after := _MACRO_AFTER.match(code, end)):
                end = after.end()
            words = NAME.findall(code, self._statement(declaration).start, end)
            yield from (self._macros[word] for word in words if word in self._macros)
        # `} PACKED;` is valid C++ even with no such macro: it declares a variable.
        if declaration.kind in _SCOPES and (after := _MACRO_AFTER.match(code, whole.end)):
            name, missing = after[1].decode(), list(filter(is_opaque, self._unit.missing))
            unknown = after[1] not in self._defined and name != declaration.spelling
            if unknown and name != "__attribute__" and (missing or name.startswith("__")):
                source = missing[0] if missing else "a system header"
                yield f"{name} looks like a macro from {source} (add {'-I' if missing else '-D'})"
        if self._spans or self._macros or self._unit.missing:
            for used in _used_by(declaration):
                yield from filter(None, [self.affecting(used)])
        if is_invalid(declaration):
            not_found = f" without {', '.join(self._unit.missing)}" if self._unit.missing else ""
            yield f"the declaration at {place(declaration)} does not compile{not_found}"

    def _errors_in(self, declaration: Any) -> Iterator[str]:
        whole = self._statement(declaration)
        index = bisect.bisect(self._spans, (whole.file, whole.end + 1)) - 1
        inside = []
        while index >= 0 and self._reach[index] >= (whole.file, whole.start):
            inside += [self._spans[index]] if self._spans[index].overlaps(whole) else []
            index -= 1
        ignored, fields = [], []
        for part in children(declaration) if inside and declaration.kind in _SCOPES else ():
            if _takes_no_space(part):
                statement = self._statement(part)
                macro = _MACRO_BEFORE_METHOD.match(self._unit.code(whole.file), statement.start)
                ignored.append(statement._replace(start=macro.end()) if macro else statement)
            elif part.kind == CursorKind.FIELD_DECL:
                span, rest = _span(part), self._unit.after(part)
                # An initialiser moves nothing, and an error in one leaves the record valid.
                if (value := re.search(rb"[={]", rest)) and not is_invalid(declaration):
                    name = part.location.offset
                    ignored.append(span._replace(start=name + value.start(), end=name + len(rest)))
                    span = span._replace(end=name + value.start())
                fields.append(span)
        for span in reversed(inside):
            harmless = any(i.start <= span.start and span.end <= i.end for i in ignored)
            if not harmless or any(map(span.overlaps, fields)):
                yield span.reason

    def _statement(self, cursor: Any) -> Span:
        """A declaration, from the end of the one before: clang's extent omits what it skipped."""
        span = _span(cursor)
        code = self._unit.code(span.file)
        if span.file not in self._marks:
            self._marks[span.file] = [0, *(mark.end() for mark in _MARK.finditer(code))]
        marks = self._marks[span.file]
        start = marks[bisect.bisect(marks, span.start) - 1]
        directives = list(_DIRECTIVE_OR_PRAGMA.finditer(code, start, span.start))
        if directives:
            start = directives[-1].end() + 1
        end = span.end
        kind = cursor.kind
        if kind in _FUNCTIONS or (kind.is_declaration() and kind not in _SCOPES):
            end = _statement_end(code, end)
        return span._replace(start=start, end=end)


def _takes_no_space(part: Any) -> bool:
    # An anonymous union with an error in it is not even marked as a member, so go by its name.
    return part.kind in _TAKE_NO_SPACE and not (part.kind in RECORDS and part.is_anonymous())


def _used_by(declaration: Any) -> Iterator[Any]:
    """The declarations that this one's layout or value is built from."""
    waiting = children(declaration)[::-1]
    if declaration.kind in _SCOPES:
        waiting = [part for part in waiting if not _takes_no_space(part)]
    while waiting:
        node = waiting.pop()
        if node.kind in _SCOPES or node.kind == CursorKind.ENUM_DECL:
            yield node  # Defined in place. Its own check covers its contents.
            continue
        used = node.referenced
        if used is not None and used != node and used.kind != CursorKind.NAMESPACE:
            if used.kind == CursorKind.ENUM_CONSTANT_DECL:
                used = used.semantic_parent  # An error in an earlier constant shifts it.
            yield used.get_definition() or used
        waiting += children(node)[::-1]


def _span(cursor: Any) -> Span:
    extent = cursor.extent
    if not extent.start.file:
        return Span(cursor.location.file.name, cursor.location.offset, cursor.location.offset)
    return Span(extent.start.file.name, extent.start.offset, extent.end.offset)


def _statement_end(code: bytes, at: int) -> int:
    """Skip on to the end of a declaration, past a body or a value that clang gave up on."""
    if code[at - 1 : at] == b"}":
        return at
    depth = 0
    for mark in _MARK.finditer(code, at):
        depth += {b"{": 1, b"}": -1}.get(mark[0], 0)
        if depth <= 0:
            return mark.start()
    return at
