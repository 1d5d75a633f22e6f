"""Finding the declarations that may be messages, wherever in a file they are."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from clang.cindex import CursorKind

from .model import HeaderError
from .translation_unit import (
    FUNCTIONS,
    RECORDS,
    TEMPLATES,
    TranslationUnit,
    children,
    is_anonymous_member,
)

ALIASES = (CursorKind.TYPEDEF_DECL, CursorKind.TYPE_ALIAS_DECL)

_MAX_STRUCTS = 10_000
_SCOPES = (CursorKind.NAMESPACE, CursorKind.LINKAGE_SPEC, CursorKind.UNEXPOSED_DECL)
_MAY_DEFINE = re.compile(rb"\b(struct|union|class)\b")
_DEFINITION = re.compile(
    rb"(?<!enum )\b(?:struct|union|class)\s+(?:\w+(?:\([^\n;{]*\))?\s+){0,3}?(\w+)"
    rb"\s*(?:final\s*)?(?::[^;{}()]*)?\{"
)
_INSTANCE = re.compile(rb"\busing\s+(\w+)\s*=\s*(?!std::)[\w:]+\s*<")


class Declarations:
    """The records, aliases, templates and enums of the game's own files, inner ones first.

    Of a library under ``-I`` we want only what the game uses, unless the game declares nothing.
    """

    def __init__(self, unit: TranslationUnit) -> None:
        self._unit = unit
        folders = {Path(flag[2:]).resolve() for flag in unit.flags if flag.startswith("-I")}
        self._libraries = folders - set(Path(unit.main).resolve().parents)
        self._is_own = functools.cache(self._is_own_file)
        self.found = list(self._walk(unit.parsed.cursor, local=False))
        if self._libraries and not self.found and Path(unit.main).suffix.startswith(".h"):
            self._libraries, self._is_own = set(), functools.cache(self._is_own_file)
            self.found = list(self._walk(unit.parsed.cursor, local=False))
        if sum(cursor.kind in RECORDS for cursor in self.found) > _MAX_STRUCTS:
            raise HeaderError(f"{unit.main} defines over {_MAX_STRUCTS:,} structs, the limit")

    def comment_owners(self) -> Iterator[Any]:
        """The declarations that can have a ``vgc:`` comment."""
        for cursor in self.found:
            if cursor.kind == CursorKind.UNION_DECL:
                for part in children(cursor):
                    if part.kind == CursorKind.FIELD_DECL or is_anonymous_member(part):
                        yield part
            if cursor.kind in ALIASES:
                if cursor.type.get_canonical().get_num_template_arguments() > 0:
                    yield cursor
            elif cursor.kind != CursorKind.ENUM_DECL and not cursor.is_anonymous():
                yield cursor

    def unparsed(self) -> Iterator[tuple[str, Any]]:
        """Each struct or alias that an error kept clang from seeing at all, with that error."""
        seen = {(cursor.location.file.name, cursor.location.offset) for cursor in self.found}
        for error in self._unit.errors:
            if (at := error.location).file and self._is_own(at.file.name):
                code = self._unit.code(at.file.name)
                start = max(at.offset - at.column + 1, at.offset - 200)
                match = _DEFINITION.search(code, start, at.offset + 400)
                match = _INSTANCE.search(code, start, at.offset + 100) or match
                on_line = match and b"\n" not in code[start : match.start()]
                if match and on_line and (at.file.name, match.start(1)) not in seen:
                    seen.add((at.file.name, match.start(1)))
                    yield match[1].decode(), error

    def _is_own_file(self, name: str) -> bool:
        ours = self._unit.is_stand_in(name)
        return not (ours or self._libraries & set(Path(name).resolve().parents))

    def _walk(self, scope: Any, *, local: bool) -> Iterator[Any]:
        for cursor in children(scope):
            kind = cursor.kind
            if kind.is_preprocessing() or not (file := cursor.location.file):
                continue
            if not self._is_own(file.name):
                continue
            if kind in _SCOPES:
                yield from self._walk(cursor, local=local)
            elif kind in RECORDS and cursor.is_definition():
                yield from self._walk(cursor, local=False)
                yield cursor
            elif kind in TEMPLATES and cursor.is_definition():
                inner = self._walk(cursor, local=False)
                yield from (c for c in inner if c.kind in RECORDS and c.is_anonymous())
                yield cursor
            elif kind in ALIASES or kind == CursorKind.ENUM_DECL:
                yield cursor
            elif kind in FUNCTIONS or (local and kind.is_statement()):
                extent = cursor.extent
                code = self._unit.code(file.name)
                if _MAY_DEFINE.search(code, extent.start.offset, extent.end.offset):
                    yield from self._walk(cursor, local=True)
