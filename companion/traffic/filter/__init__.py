"""Filters: from what a person typed to a quick test of records.

``syntax`` parses an expression, and ``compiler`` turns it into a test. Text that is no valid
expression is an error if it was plainly meant as one. Otherwise it is searched for, with a note.
"""

import re
from collections.abc import Callable

from vgc_multiplayer.text import printable

from ..decode import Types
from .compiler import WORDS, Compiler, Filter, column_name, path_steps, search
from .syntax import MAX_LENGTH, FilterError, parse

__all__ = ["WORDS", "Filter", "FilterError", "column_name", "parse_filter", "path_steps"]

_HAS_COMPARISON = re.compile(r"[=!]=|<|(?<![-=])>|\scontains\s", re.IGNORECASE)
_MARKUP = re.compile(r"<[^=\s]")  # Such as "<ready>", since no filter can start that way.
_FIRST_NAME = re.compile(r"(?:[\s(!]|(?i:not)\b)*(?P<name>[\w.\[\]]*)\s*(?P<sign>[=&|~]?)")


def parse_filter(
    expression: str, types: Types | None, on_note: Callable[[str], object] = lambda note: None
) -> Filter:
    """Make the test that an expression describes. An empty one passes everything.

    The test does not follow connections, so give it records through a ``Selection``, which does.
    One thread at a time may use a test.

    Args:
        on_note: Given a sentence to show, if the filter may not mean what the person thinks.

    Raises:
        FilterError: It cannot be parsed, or names something that no message has.
    """
    if len(expression) > MAX_LENGTH:
        problem = f"the filter is longer than {MAX_LENGTH:,} characters, the limit"
        raise FilterError(problem, MAX_LENGTH, len(expression))
    words = expression.strip()
    if not words:
        return lambda record: True
    compiler = Compiler(types)
    try:
        test = compiler.test(parse(expression))
    except FilterError as error:
        if _is_meant_as_an_expression(words, compiler):
            raise
        reason = f", as {error}" if error.unknown_name else ""
        on_note(printable(f'searching for the text or hex "{words[:60]}"{reason}'))
        return search(words)
    if compiler.notes:
        on_note(printable(compiler.notes[0]))
    return test


def _is_meant_as_an_expression(words: str, compiler: Compiler) -> bool:
    if _HAS_COMPARISON.search(words) and not _MARKUP.match(words):
        return True
    first = _FIRST_NAME.match(words)
    assert first
    name = first["name"]
    return compiler.is_from_types(name) or bool(first["sign"] and compiler.knows(name))
