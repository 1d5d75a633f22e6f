"""A translation unit's text in the order in which the preprocessor reads it, across includes."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .translation_unit import DIRECTIVE, TranslationUnit

_INCLUDED = re.compile(rb'["<]([^">\n]+)[">]')


class Piece(NamedTuple):
    """One directive, or the text between two."""

    file: str
    start: int
    end: int
    word: bytes
    """Such as ``b"ifndef"``. Empty for text."""
    text: bytes
    """What follows that word, with comments and strings blanked out."""
    absent: str = ""
    """The name in an ``#include`` that was not read, because it is not found or is skipped."""


def pieces_of(unit: TranslationUnit) -> list[Piece]:
    entered: dict[str, list[tuple[int, str]]] = {}
    for inclusion in unit.parsed.get_includes():
        place = inclusion.location.offset, inclusion.include.name
        entered.setdefault(inclusion.source.name, []).append(place)

    def read(file: str) -> Iterator[Piece]:
        code, at = unit.code(file), 0
        for found in DIRECTIVE.finditer(code):
            start, end = found.span()
            yield Piece(file, at, start, b"", code[at:start])
            piece, at = Piece(file, start, end, found[1], found[2]), end
            if piece.word != b"include":
                yield piece
            elif place := next((p for p in entered.get(file, ()) if start <= p[0] <= end), None):
                entered[file].remove(place)
                yield piece
                yield from read(place[1])
            else:
                name = _INCLUDED.search(unit.sources[file], found.start(2), end)
                text = name[1].decode() if name else ""
                was_read = unit.is_compiled(file, start) and text not in unit.missing
                yield piece._replace(absent="" if was_read else text)
        yield Piece(file, at, len(code), b"", code[at:])

    return [piece for piece in read(unit.main) if piece.word or piece.text.strip()]
