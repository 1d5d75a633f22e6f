"""A header as libclang parsed it, and the parts of libclang's API that its bindings leave out."""

import bisect
import ctypes
import functools
import os
import re
import threading
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from clang import cindex
from clang.cindex import CursorKind

from ...userfiles import SourceError, decode, read_bytes
from .blanking import MacroBlanker
from .model import PARSE_SECONDS, TOO_SLOW, HeaderError

RECORDS = (CursorKind.STRUCT_DECL, CursorKind.CLASS_DECL, CursorKind.UNION_DECL)
TEMPLATES = (CursorKind.CLASS_TEMPLATE, CursorKind.CLASS_TEMPLATE_PARTIAL_SPECIALIZATION)
FUNCTIONS = (
    *(CursorKind.FUNCTION_DECL, CursorKind.CXX_METHOD, CursorKind.CONSTRUCTOR),
    *(CursorKind.DESTRUCTOR, CursorKind.CONVERSION_FUNCTION),
)
COMMENT_OR_LITERAL = re.compile(
    rb"""//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:\\.|[^"\\\n])*+"?|'(?:\\.|[^'\\\n])'""", re.DOTALL
)
DIRECTIVE = re.compile(rb"^[ \t]*#[ \t]*(\w+)((?:.*\\\n)*.*)", re.MULTILINE)
NAME = re.compile(rb"\b[A-Za-z_]\w*")
STANDARD = re.compile(
    r"\w+|(std\w+|string|math|limits|assert|inttypes|float|ctype|time|pico|emscripten[/\w]*)\.h"
)
"""Includes that the prelude stands in for, so that they never count as missing."""

_PRELUDE = str(Path(__file__).with_name("prelude.hpp"))
_SDK_TYPES = str(Path(__file__).with_name("sdk_types.hpp"))
_WRAPPER = str(Path(__file__).with_name("wrapper.cpp"))
"""Exists only in memory. It includes the user's file, since ``#pragma once`` does nothing in a
main file, and then declares the probes."""

_FLAGS = ["-x", "c++", "-std=gnu++17", "-nostdinc", "-ferror-limit=0"]
_WARNINGS = ["-Wno-everything", "-Wignored-pragmas", "-Wpragma-pack"]
_UNMATCHED_PACK = re.compile(r"#pragma pack\(pop.*stack empty|unterminated '#pragma pack")
_MAX_BLANKING_PASSES = 12
_LENIENT = ["-fno-access-control", "-fno-delayed-template-parsing"]
_NO_GUESSING = ["-fno-spell-checking"]  # Stops clang from replacing an unknown type's name.
_KEEP_GOING = 0x200  # CXTranslationUnit_KeepGoing: a missing include is not fatal.
_OPTIONS = _KEEP_GOING | cindex.TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD
_NOT_FOUND = re.compile(r"'(.*)' file not found")
_SDK_TYPE = re.compile(rb"namespace\s+blit\s*\{")
_SDK_NAME = re.compile(rb"\bstruct\s+(alignas\(4\)\s+)?(Point|Size|Rect|Vec2|Vec3|Pen)\s*\{")
_UNKNOWN_NAME = re.compile(r"expected (class|namespace) name|unknown type name|no template named")
_RETURN_TYPE = re.compile(r"(con|de)structor cannot have a return type")
_UNREADABLE = re.compile(r"byte order mark detected in '(.*)',")


class TranslationUnit:
    """A header as one target's compiler sees it."""

    def __init__(self, path: Path, flags: Sequence[str], sources: dict[str, bytes]) -> None:
        """``sources`` gathers every file read, as UTF-8, whatever it was saved as."""
        self.sources = sources
        self.flags = flags
        self.main = str(path)
        self._code: dict[str, bytes] = {}
        self._probes: dict[str, Any] = {}
        self._unanswered = False
        self._skipped: dict[str, list[tuple[int, int]]] | None = None
        self._blankers: dict[str, MacroBlanker] = {}
        self.errors: list[Any] = []
        self.unmatched_packs: list[Any] = []
        """The warnings of a ``#pragma pack(pop)`` with no push, and the reverse."""
        wanted = {self.main}
        while True:  # Parse again until every included file has been converted to UTF-8.
            self._load(wanted - set(sources))
            errors = self._parse()
            wanted |= {inclusion.include.name for inclusion in self.parsed.get_includes()}
            wanted |= {found[1] for d in errors if (found := _UNREADABLE.search(d.spelling))}
            wanted -= {_PRELUDE, _SDK_TYPES}
            if wanted <= set(sources):
                break

        absent = [found[1] for d in errors if (found := _NOT_FOUND.match(d.spelling))]
        self.missing = [name for name in dict.fromkeys(absent) if not STANDARD.fullmatch(name)]
        self._files_missing_includes = {
            d.location.file.name for d in errors if _NOT_FOUND.match(d.spelling)
        }
        for _ in range(_MAX_BLANKING_PASSES):
            if not self._blank_unknown_macros():
                break
            self._parse()
        self._refuse_syntax_errors()

    def code(self, file: str) -> bytes:
        """A file's text with its comments and strings blanked out, keeping every offset."""
        if file not in self._code:
            self._code[file] = COMMENT_OR_LITERAL.sub(_blanked, self.sources.get(file, b""))
        return self._code[file]

    def text(self, cursor: Any, limit: int = 1000) -> bytes:
        """The start of a declaration's source."""
        start, end = cursor.extent.start, cursor.extent.end.offset
        code = self.code(start.file.name) if start.file else b""
        return code[start.offset : min(end, start.offset + limit)]

    def after(self, cursor: Any) -> bytes:
        """A declaration's source, from its name to its end."""
        at = cursor.location
        code, end = self.code(at.file.name), cursor.extent.end.offset
        if is_invalid(cursor):  # Its extent leaves out an initialiser that does not compile.
            end = max(end, code.find(b";", end))
        return code[at.offset : end]

    def is_stand_in(self, file: str) -> bool:
        """Whether a file is one of ours, and not the user's."""
        return file in (_PRELUDE, _SDK_TYPES, _WRAPPER)

    def is_compiled(self, file: str, offset: int) -> bool:
        """Whether this target includes that file, and no ``#if`` skips that place in it."""
        if self._skipped is None:
            self._skipped = _skipped_ranges(self.parsed)
        if (ranges := self._skipped.get(file)) is None:
            return False
        index = bisect.bisect(ranges, (offset, offset))
        return not (index and offset < ranges[index - 1][1])

    def probe_value(self, expression: str) -> int | None:
        """Ask for an integer constant's value. None if it has none, or before ``answer_probes``."""
        # The builtin makes clang fold what the standard does not count as a constant.
        folded = f"__builtin_constant_p({expression}) ? ({expression}) : ({expression})"
        answer = self._probe(f"const long long @ = (long long)({folded});")
        value = None if answer is None else evaluate(answer)
        return value if isinstance(value, int) else None

    def probe_type(self, name: str) -> Any:
        """Ask what type a name stands for, as ``probe_value`` does for a constant."""
        answer = self._probe(f"using @ = {name};")
        return None if answer is None else answer.type.get_canonical()

    def answer_probes(self) -> bool:
        """Parse again if there are new probes, which invalidates every cursor. True if it did."""
        if not self._unanswered:
            return False
        self._unanswered = False
        self._parse()
        found = {c.spelling: c for c in children(self.parsed.cursor) if c.kind.is_declaration()}
        for number, probe in enumerate(self._probes):
            answer = found.get(f"vgc_probe_{number}")
            self._probes[probe] = None if answer is None or is_invalid(answer) else answer
        return True

    def _probe(self, declaration: str) -> Any:
        self._unanswered |= declaration not in self._probes
        return self._probes.setdefault(declaration, None)

    def _parse(self) -> list[Any]:
        """Run the compiler, and return all of its errors."""
        has_sdk = any(_SDK_TYPE.search(s) and _SDK_NAME.search(s) for s in self.sources.values())
        included = [_PRELUDE, *([] if has_sdk else [_SDK_TYPES]), self.main]
        lines = [f'#include "{name}"' for name in included]
        lines += [p.replace("@", f"vgc_probe_{n}", 1) for n, p in enumerate(self._probes)]
        texts = self.sources | {name: bytes(each.source) for name, each in self._blankers.items()}
        files = [(_WRAPPER, "\n".join([*lines, ""]).encode()), *texts.items()]
        flags = [*_FLAGS, *_WARNINGS, *_LENIENT, *_NO_GUESSING, *self.flags]
        # Nothing can interrupt libclang, so the process ends instead. See read_header.
        watchdog = threading.Timer(PARSE_SECONDS, os._exit, [TOO_SLOW])
        watchdog.start()
        try:
            self.parsed = cindex.Index.create().parse(_WRAPPER, flags, files, _OPTIONS)
        except cindex.LibclangError as error:
            raise HeaderError(f"libclang could not be loaded: {error}") from None
        except cindex.TranslationUnitLoadError:
            problem = "it is nested too deeply or expands too far, or a flag is wrong"
            raise HeaderError(f"libclang could not read {self.main}: {problem}") from None
        finally:
            watchdog.cancel()
        self._skipped = None
        diagnostics = list(self.parsed.diagnostics)
        self.unmatched_packs = [d for d in diagnostics if _UNMATCHED_PACK.match(d.spelling)]
        errors = [d for d in diagnostics if d.severity >= cindex.Diagnostic.Error]
        self.errors = [d for d in errors if not _NOT_FOUND.match(d.spelling)]
        return errors

    def _load(self, names: set[str]) -> None:
        for name in names:
            try:
                text = decode(read_bytes(Path(name), "source"))
            except SourceError as error:
                raise HeaderError(str(error)) from None
            # DOS editors end a file with Ctrl-Z. On a last line with no newline, libclang rescans
            # the line for every location in it.
            self.sources[name] = re.sub(r"\r\n?", "\n", text.rstrip("\x1a") + "\n").encode()

    def _blank_unknown_macros(self) -> bool:
        """Blank out what keeps functions and tables from parsing. Return whether there was any."""
        offsets: dict[str, list[int]] = {}
        for error in self.errors:
            file = error.location.file
            # A macro before a constructor parses, as a return type, and spoils the whole struct.
            breaks_parsing = not _is_semantic(error) or _RETURN_TYPE.match(error.spelling)
            if file and file.name in self.sources and breaks_parsing:
                offsets.setdefault(file.name, []).append(error.location.offset)
        cursors = children(self.parsed.cursor) if offsets else []
        defined = {c.spelling.encode() for c in cursors if c.kind == CursorKind.MACRO_DEFINITION}
        changed = False
        for name, errors in offsets.items():
            if name not in self._blankers:
                self._blankers[name] = MacroBlanker(self.sources[name], self._compiled_code(name))
            changed |= self._blankers[name].blank_at(errors, defined, lenient=bool(self.missing))
        return changed

    def _compiled_code(self, file: str) -> bytes:
        """A file's ``code``, with directives and what an ``#if`` skips blanked out too."""
        code = bytearray(self.code(file))
        spans = [directive.span() for directive in DIRECTIVE.finditer(code)]
        for start, end in spans + _skipped_ranges(self.parsed).get(file, []):
            code[start:end] = re.sub(rb"[^\n]", b" ", code[start:end])
        return bytes(code)

    def _refuse_syntax_errors(self) -> None:
        """Raise ``HeaderError``, unless an unknown name or a missing include explains the error."""
        explained = {place(error) for error in self.errors if _is_semantic(error)}
        not_found = f" (not found: {', '.join(self.missing)})" if self.missing else ""
        for error in self.errors:
            file = error.location.file.name if error.location.file else self.main
            excused = file != self.main and file in self._files_missing_includes
            if file == _WRAPPER:
                raise HeaderError(f"{self.main}, at its end: {error.spelling}{not_found}")
            if not (excused or place(error) in explained or self._is_in_function(error)):
                raise HeaderError(f"{place(error)}: {error.spelling}{not_found}")

    def _is_in_function(self, error: Any) -> bool:
        """Code that uses a missing library often fails to parse, and lays nothing out."""
        if not (self._files_missing_includes and error.location.file):
            return False
        cursor = cindex.Cursor.from_location(self.parsed, error.location)
        try:
            return bool(cursor.kind.is_statement() or cursor.kind.is_expression())
        except ValueError:
            return False


def _is_semantic(error: Any) -> bool:
    """Whether the text parsed well enough, and a name in it is unknown or is misused."""
    return error.category_name == "Semantic Issue" or bool(_UNKNOWN_NAME.match(error.spelling))


def _blanked(found: re.Match[bytes]) -> bytes:
    if found[0][:1] == b"/":
        return re.sub(rb"[^\n]", b" ", found[0])
    return re.sub(rb"[^\n]", b"'", found[0])


def children(cursor: Any) -> list[Any]:
    """A cursor's children, without those of kinds that are newer than the Python bindings."""
    found = []
    for child in cursor.get_children():
        try:
            _ = child.kind
        except ValueError:
            continue
        found.append(child)
    return found


class _RangeList(ctypes.Structure):
    _fields_ = (("count", ctypes.c_uint), ("ranges", ctypes.POINTER(cindex.SourceRange)))


def _skipped_ranges(parsed: Any) -> dict[str, list[tuple[int, int]]]:
    ranges: dict[str, list[tuple[int, int]]] = {i.include.name: [] for i in parsed.get_includes()}
    ask = _function("clang_getAllSkippedRanges", ctypes.POINTER(_RangeList), cindex.TranslationUnit)
    found, times = ask(parsed).contents, Counter(i.include.name for i in parsed.get_includes())
    # A file that is included again is skipped whole by its guard, though it was compiled once.
    skips = Counter(
        (each.start.file.name, each.start.offset, each.end.offset)
        for each in (found.ranges[index] for index in range(found.count))
    )
    for (file, start, end), count in sorted(skips.items()):
        if count >= times[file]:
            ranges.setdefault(file, []).append((start, end))
    return ranges


def place(located: Any) -> str:
    """The ``file:line`` of a cursor or a diagnostic."""
    where = located.location
    return place_at(where.file.name, where.line) if where.file else "the flags"


def place_at(file: str, line: int) -> str:
    return f"{os.path.normpath(file).removeprefix(os.getcwd() + os.sep)}:{line}"


def is_invalid(cursor: Any) -> bool:
    return bool(_function("clang_isInvalidDeclaration", ctypes.c_uint, cindex.Cursor)(cursor))


def is_anonymous_member(declaration: Any) -> bool:
    check = _function("clang_Cursor_isAnonymousRecordDecl", ctypes.c_uint, cindex.Cursor)
    return bool(check(declaration))


def evaluate(cursor: Any) -> int | float | None:
    """The value of a constant expression, or of a field's initialiser."""
    result = _function("clang_Cursor_Evaluate", ctypes.c_void_p, cindex.Cursor)(cursor)
    if not result:
        return None

    def ask(name: str, returns: Any) -> Any:
        return _function(f"clang_EvalResult_{name}", returns, ctypes.c_void_p)(result)

    kind = ask("getKind", ctypes.c_int)
    value: int | float | None = None
    if kind == 1 and ask("isUnsignedInt", ctypes.c_uint):
        value = ask("getAsUnsigned", ctypes.c_ulonglong)
    elif kind == 1:
        value = ask("getAsLongLong", ctypes.c_longlong)
    elif kind == 2:
        value = ask("getAsDouble", ctypes.c_double)
    ask("dispose", None)
    return value


@functools.cache
def _function(name: str, returns: Any, takes: Any) -> Any:
    return ctypes.CFUNCTYPE(returns, takes)((name, cindex.conf.lib))
