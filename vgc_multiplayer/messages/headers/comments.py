"""Finding ``// vgc: op=7`` comments, and the declaration that each one belongs to."""

import bisect
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from clang.cindex import CursorKind

from .model import Clause, LeftOutError
from .translation_unit import COMMENT_OR_LITERAL, TranslationUnit, place_at

_OURS = re.compile(rb"(?:^|//|/\*)[/*!< \t]*vgc:(.*?)(?:\*/|//|$)", re.MULTILINE)
_VALUE = r""""[^"\\]*"|'[^'\\]'|\*|(?:sizeof|count)\([\w:]+\)|-?[\w:']+"""
_PAIR = re.compile(rf"\s*([\w.]+)\s*==?\s*((?:{_VALUE})(?:\s*\|\s*(?:{_VALUE}))*)[\s,;]*")
_MARK = re.compile(rb"[;{}]")


class _Owner(NamedTuple):
    start: int
    end: int
    key: tuple[str, int, str]


class Comments:
    """The comments of one translation unit.

    Args:
        unit: The translation unit.
        owners: What a comment may belong to: records, aliases and the members of unions.
    """

    def __init__(self, unit: TranslationUnit, owners: Iterable[Any]) -> None:
        self.stray_comments: list[str] = []
        self._unit = unit
        self._found: dict[tuple[str, int, str], list[tuple[str, str]]] = {}
        files: dict[str, list[_Owner]] = {
            name: [] for name, source in unit.sources.items() if b"vgc:" in source
        }
        for cursor in owners if files else ():
            if (key := _key(cursor))[0] in files:
                files[key[0]].append(
                    _Owner(cursor.extent.start.offset, cursor.extent.end.offset, key)
                )
        for name, found in files.items():
            self._attach(name, found)

    def on(self, cursor: Any) -> tuple[Clause, ...]:
        """What the comments on a declaration say. Raises ``LeftOutError`` if one is garbled."""
        clauses = []
        for text, place in self._found.get(_key(cursor), ()) if self._found else ():
            at = 0
            while pair := _PAIR.match(text, at):
                choices = tuple((v, self._number(v, cursor)) for v in re.findall(_VALUE, pair[2]))
                clauses.append(Clause(tuple(pair[1].split(".")), choices, place))
                at = pair.end()
            if not at or "=" in text[at:]:  # Plain words may follow.
                problem = f"the comment at {place} is not of the form // vgc: field=value"
                raise LeftOutError(problem, unreadable=True)
        return tuple(clauses)

    def _number(self, text: str, cursor: Any) -> int | None:
        if re.fullmatch(r"-?(0|[1-9]\d{0,19}|0[xX][\da-fA-F]{1,16})", text):
            return int(text, 0)
        if not re.fullmatch(r"-?[\w:]+|'.'|\d[\w']*\w", text):
            return None
        scopes = [text]  # The name may belong to the struct, or to anything around it.
        while cursor is not None and cursor.kind != CursorKind.TRANSLATION_UNIT:
            if re.fullmatch(r"\w+", cursor.spelling) and cursor.kind != CursorKind.FIELD_DECL:
                scopes = [f"{cursor.spelling}::{scope}" for scope in scopes] + [text]
            cursor = cursor.semantic_parent
        answers = [self._unit.probe_value(scope) for scope in scopes]
        return next((answer for answer in answers if answer is not None), None)

    def _attach(self, file: str, owners: list[_Owner]) -> None:
        code = self._unit.code(file)
        by_start = sorted(owners, key=lambda owner: (owner.start, -owner.end))
        by_end = sorted(owners, key=lambda owner: owner.end)
        line, counted = 1, 0
        for comment in COMMENT_OR_LITERAL.finditer(self._unit.sources[file]):
            at = comment.start()
            said = _OURS.findall(comment[0]) if comment[0][:1] == b"/" else []
            if not said or not self._unit.is_compiled(file, at):
                continue
            line, counted = line + code.count(b"\n", counted, at), at
            place = place_at(file, line)
            if owner := _owner_of(at, code, by_start, by_end):
                texts = [(text.decode().strip(), place) for text in said]
                self._found.setdefault(owner.key, []).extend(texts)
            else:
                self.stray_comments.append(place)


def _owner_of(at: int, code: bytes, by_start: list[_Owner], by_end: list[_Owner]) -> _Owner | None:
    """The declaration that ends on a comment's line, starts just after it, or else encloses it."""
    line_start = code.rfind(b"\n", 0, at) + 1
    following = bisect.bisect_left(by_start, at, key=lambda owner: owner.start)
    if code[line_start:at].strip():
        index = bisect.bisect_right(by_end, at, key=lambda owner: owner.end) - 1
        if (
            index >= 0
            and by_end[index].end > line_start
            and b"{" not in code[by_end[index].end : at]
        ):
            return by_end[index]
    elif following < len(by_start) and not _MARK.search(code, at, by_start[following].start):
        return by_start[following]
    around = (by_start[index] for index in reversed(range(following)))
    return next((owner for owner in around if at < owner.end), None)


def _key(cursor: Any) -> tuple[str, int, str]:
    """A key for a declaration, which a template shares with its instances."""
    where = cursor.location
    return where.file.name if where.file else "", where.offset, cursor.spelling
