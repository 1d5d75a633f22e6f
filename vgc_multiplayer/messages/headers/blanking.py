"""Blanking unknown macros out of functions and tables, which affect no struct's layout.

``void FAST_CODE draw() {}`` does not parse without the include that defines the macro, and the
compiler then skips on to the next semicolon, past any struct. So the macro is blanked out, or if
that is not enough, the whole declaration. Every offset stays as it was.
"""

import bisect
import re
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

_MARK = re.compile(rb"[;{}()]")
_MACRO = rb"(?:__\w+|_*[A-Z][A-Z0-9_]+)\b"
_ARGUMENTS = rb"\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
_MACRO_USE = re.compile(rb"\b(%s)(?!\s*\[)(%s)?" % (_MACRO, _ARGUMENTS))
_WRAPPED_NAME = re.compile(rb"\b(?!operator|decltype)(\w+\s*\()\s*[\w:]+\s*(\))\s*\(")
_ATTRIBUTE = re.compile(rb"\b(?:%s|alignas)%s" % (_MACRO, _ARGUMENTS))
_TEMPLATE = re.compile(rb"\btemplate\s*<(?:[^<>]|<[^<>]*>)*>")
_NAMESPACE = re.compile(rb"\bnamespace\b[\w\s:]*\Z|\bextern\s*'+\s*\Z")
_RECORD = re.compile(rb"\b(struct|class|union|enum)\b")
_DEFINES_RECORD = re.compile(rb"\b(struct|class|union|enum)\b[^;=()]*\{")
_ACCESS = re.compile(rb"\s*(?:(?:public|private|protected)\s*:\s*)*")
_ARRAY = re.compile(rb"\w+\s*\[")
_SEMICOLON = re.compile(rb"\s*;")
_NAMES_A_TYPE = re.compile(rb"\b(typedef|using)\b")
# A member that is certain to take no space: a static one, or a function with a return type.
_STATIC = re.compile(rb"[^\n]*\bstatic\b")
_METHOD = re.compile(
    rb"[^\n(=]*[\w>*&][ \t*&]+"
    rb"(?:[a-z~]\w*|[A-Z]+[a-z]\w*|\w+\(\w+\)|operator\W{1,3})\s*\((?!\s*[\d*])"
)
_VIRTUAL = re.compile(rb"(?i)virtual|override|\bfinal\b")


class Statement(NamedTuple):
    """The declaration of a function or a variable."""

    start: int
    body: int
    """Where a function's body or a variable's initialiser starts, or else the end."""
    end: int
    has_code: bool
    """It is a function with a body."""


class MacroBlanker:
    """One file, with what has been blanked out of it so far.

    Args:
        source: Its text.
        code: The same, without comments, strings, directives or what an ``#if`` skips.
    """

    def __init__(self, source: bytes, code: bytes) -> None:
        self.source, self._code = bytearray(source), code
        self._statements = list(_statements(code))
        self._attempts: dict[Statement, int] = {}

    def blank_at(self, errors: Sequence[int], defined: Container[bytes], *, lenient: bool) -> bool:
        """Blank out more of each declaration with an error at one of these offsets.

        ``defined`` holds the known macros. Unless ``lenient``, a declaration is left alone if
        nothing in it looks like an unknown one. Returns whether anything changed.
        """
        blamed: set[bytes] = set()
        changed = False
        for statement in dict.fromkeys(filter(None, map(self._statement_at, errors))):
            macros = self._macros_in(statement, defined)
            attempts = self._attempts.get(statement, 0) + (not macros)
            if (macros or lenient) and attempts < 2:
                self._blank_macros(macros)
                if attempts:
                    self._blank_declaration(statement)
                self._attempts[statement], changed = attempts + 1, True
                blamed |= macros.keys()
        # The compiler may have skipped further uses of these macros, each costing another parse.
        for statement in self._statements if blamed else ():
            macros = self._macros_in(statement, defined)
            if statement not in self._attempts and macros and macros.keys() <= blamed:
                self._blank_macros(macros)
                self._attempts[statement] = 1
        return changed

    def _statement_at(self, offset: int) -> Statement | None:
        index = bisect.bisect(self._statements, offset, key=lambda statement: statement.start) - 1
        if index < 0:
            return None
        statement = self._statements[index]
        return (
            statement
            if offset <= (statement.body if statement.has_code else statement.end)
            else None
        )

    def _macros_in(
        self, statement: Statement, defined: Container[bytes]
    ) -> dict[bytes, list[tuple[int, int]]]:
        """What looks like an unknown macro before a declaration's body, with the text to blank."""
        found: dict[bytes, list[tuple[int, int]]] = {}
        wrapped = _WRAPPED_NAME.search(self._code, statement.start, statement.body)
        if wrapped and (name := wrapped[1].rstrip(b"( \t\n")) not in defined:
            found[name] = [wrapped.span(1), wrapped.span(2)]  # As in RUN_FROM_RAM(draw)(int n).
        for use in _MACRO_USE.finditer(self._code, statement.start, statement.body):
            is_wrapper = wrapped and use.start() == wrapped.start()
            if not (is_wrapper or use[1] in defined or use[1] == b"__attribute__"):
                found.setdefault(use[1], []).append(use.span())
        return found

    def _blank_macros(self, macros: dict[bytes, list[tuple[int, int]]]) -> None:
        for spans in macros.values():
            for start, end in spans:
                self._blank(start, end)

    def _blank_declaration(self, statement: Statement) -> None:
        start, body, end, has_code = statement
        if has_code and _DEFINES_RECORD.search(self._code, body, end):  # Keep its local structs.
            self._blank(start, body)
            name = b"void f%d()" % start
            if (room := self.source.find(b" " * len(name), start, body)) >= 0:
                self.source[room : room + len(name)] = name
                return
        self._blank(start, end)

    def _blank(self, start: int, end: int) -> None:
        """Blank out the code here, and leave comments and directives as they are."""
        for word in re.compile(rb"\S+").finditer(self._code, start, end):
            self.source[word.start() : word.end()] = b" " * len(word[0])


def _statements(code: bytes) -> Iterator[Statement]:
    """Each declaration that defines no type and no field, in a namespace or a record, in order."""
    scopes: list[bool] = []  # For each open brace around the statement, whether it is a record's.
    start, body, braces, parentheses, follows_record = 0, None, 0, 0, False
    for mark in _MARK.finditer(code):
        sign, at = mark[0], mark.start()
        if sign in b"()":
            parentheses = max(0, parentheses + (1 if sign == b"(" else -1))
            continue
        if sign == b"{" and not (braces or parentheses or body is not None):
            head = _ATTRIBUTE.sub(b"", _TEMPLATE.sub(b"", code[start:at]))
            is_record = bool(_RECORD.search(head)) and not re.search(rb"[(=]", head)
            if is_record or _NAMESPACE.search(head):
                scopes.append(is_record)
                start, follows_record = mark.end(), False
                continue
            body = at
        if sign == b"}" and not braces:
            start, body, parentheses = mark.end(), None, 0
            follows_record = bool(scopes) and scopes.pop()
            continue
        braces += {b"{": 1, b"}": -1}.get(sign, 0)
        if braces or (parentheses and sign != b";"):
            continue
        head_end = at if body is None else body
        start = _first_word(code, start, head_end)
        head = code[start:head_end]
        value = re.sub(_ARGUMENTS, lambda found: b"." * len(found[0]), head).find(b"=")
        has_code = body is not None and b")" in head and (value < 0 or b"operator" in head)
        if sign == b";" or has_code:
            if any(scopes[-1:]):
                harmless = not follows_record and _is_method_or_static(head)
            elif follows_record:  # In `} PACKED rows[2];`, the macro is the record's.
                harmless = bool(_ARRAY.match(head))
            elif _ATTRIBUTE.sub(b"", head).strip():
                harmless = True
            else:  # `MESSAGE(Move) { ... };` may define a struct. `ISR(timer) { ... }` cannot.
                harmless = has_code and not _SEMICOLON.match(code, mark.end())
                has_code = False  # The compiler takes its body for an initialiser.
            if harmless and not (_NAMES_A_TYPE.search(head) or _DEFINES_RECORD.search(head)):
                head_end = head_end if value < 0 or has_code else start + value
                yield Statement(start, head_end, mark.end(), has_code)
            start, body, parentheses, follows_record = mark.end(), None, 0, False


def _first_word(code: bytes, start: int, end: int) -> int:
    """Where a declaration starts, after any space and any ``public:``."""
    skipped = _ACCESS.match(code, start, end)
    return skipped.end() if skipped else start


def _is_method_or_static(head: bytes) -> bool:
    return bool(_STATIC.match(head) or _METHOD.match(head)) and not _VIRTUAL.search(head)
