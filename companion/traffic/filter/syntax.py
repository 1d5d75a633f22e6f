"""The grammar of filters. ``compiler.py`` gives the words their meaning.

expression = all {("or" | "||") all}
all        = term {("and" | "&&") term}
term       = ("not" | "!") term | "(" expression ")" | comparison
comparison = subject {operator operand} | subject "in" "{" operand {"," operand} "}"
subject    = operand ["&" operand] | "(" subject ")"
operand    = word | number | string
"""

import re
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from rich.cells import cell_len

from vgc_multiplayer.errors import Error
from vgc_multiplayer.text import printable

MAX_LENGTH = 2000
MAX_DEPTH = 32

_TOKEN = re.compile(
    r"""(?P<number>[-+]?(?:0[xX][0-9a-fA-F]+|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
            (?![\w.]))
      | (?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
      | (?P<operator>[=!<>]=|[<>]|(?i:contains)\b)
      | (?P<symbol>[()!{},]|&&?|\|\||(?i:and|or|not)\b)
      | (?P<word>\w+(?:(?:\.|::)\w+|\[[0-9]+\])*)""",
    re.VERBOSE | re.DOTALL,
)
_SPACE = re.compile(r"\s*")
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|[nrt0\\'\"])")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", "0": "\0"}
_SYNONYMS = {"&&": "and", "||": "or", "!": "not"}
_CONTEXT = 36  # Characters shown on each side of a mistake.


class FilterError(Error, ValueError):
    """A mistake in a filter. Its text is one sentence, which includes any suggestion.

    Args:
        problem: What is wrong.
        start, end: Where: it is ``expression[start:end]``, which may be empty.
        suggestion: What to write there instead, if that is known.
        unknown_name: True if the mistake is a lone word that is no field or type.
    """

    def __init__(
        self,
        problem: str,
        start: int,
        end: int,
        suggestion: str | None = None,
        *,
        unknown_name: bool = False,
    ) -> None:
        advice = f"; did you mean {suggestion}?" if suggestion else ""
        super().__init__(printable(problem + advice))
        self.start, self.end, self.suggestion = start, end, suggestion
        self.unknown_name = unknown_name

    def pointer(self, expression: str) -> list[str]:
        """Two lines for a terminal: the expression, and carets under the mistake."""
        first, end = max(0, self.start - _CONTEXT), min(self.end, self.start + _CONTEXT)
        before = (".." if first else "") + printable(expression[first : self.start])
        wrong = printable(expression[self.start : end])
        after = printable(expression[end : end + _CONTEXT])
        more = ".." if len(expression) > end + _CONTEXT else ""
        carets = " " * cell_len(before) + "^" * max(1, cell_len(wrong))
        return [before + wrong + after + more, carets]


class Token(NamedTuple):
    kind: str
    """The name of a group in ``_TOKEN``, or "end"."""
    text: str
    """Without a string's quotes, and with "&&", "||" and "!" spelled as words."""
    start: int
    end: int
    mask: "tuple[Token, Token] | None" = None
    """The ``&`` and the ``4`` of ``flags & 4``."""

    def error(self, problem: str, suggestion: str | None = None) -> FilterError:
        return FilterError(problem, self.start, self.end, suggestion)


class Comparison(NamedTuple):
    left: Token
    operator: Token
    right: Token


class Logic(NamedTuple):
    operator: Literal["and", "or", "not"]
    terms: list["Tree"]


Tree = Logic | Comparison | Token


def parse(expression: str) -> Tree:
    """Raises ``FilterError``."""
    return _Parser(expression).parse()


def _tokens(expression: str) -> Iterator[Token]:
    at = 0
    while True:
        space = _SPACE.match(expression, at)
        assert space
        at = space.end()
        if at == len(expression):
            yield Token("end", "", at, at)
            return
        if not (match := _TOKEN.match(expression, at)):
            raise _stray_character_error(expression, at)
        kind, text = match.lastgroup or "", match[0]
        if kind == "string":
            text = _ESCAPE.sub(lambda escape: _unescape(escape[1]), text[1:-1])
        elif kind in ("symbol", "operator"):
            text = _SYNONYMS.get(text, text.lower())
        yield Token(kind, text, at, match.end())
        at = match.end()


def _unescape(code: str) -> str:
    return chr(int(code[1:], 16)) if code[0] == "x" else _ESCAPED.get(code, code)


def _stray_character_error(expression: str, at: int) -> FilterError:
    character = expression[at]
    if character in "'\"":
        return FilterError("this quote is never closed", at, at + 1)
    if character == "[":
        problem = "an index is a whole number, as in items[0], and a set is written {2, 4}"
        return FilterError(problem, at, at + 1)
    if (pair := expression[at : at + 2]) in ("=>", "=<"):
        return FilterError(f"{pair} has no meaning here", at, at + 2, pair[::-1])
    meant = {"=": "==", "|": "or", "~": "contains"}.get(character)
    advice = "" if meant else "; text that holds it goes in quotes"
    return FilterError(f"{character} has no meaning here{advice}", at, at + 1, meant)


class _Parser:
    def __init__(self, expression: str) -> None:
        self._tokens = _tokens(expression)
        self._next = next(self._tokens)
        self._depth = 0

    def parse(self) -> Tree:
        tree = self._expression()
        if self._next_is(")"):
            raise self._next.error("this bracket was never opened")
        if self._next_is("&"):
            raise self._next.error("& has no meaning here", "and")
        if self._next.kind != "end":
            wanted = "==, !=, <, <=, >, >=, contains, " if isinstance(tree, Token) else ""
            problem = f'expected {wanted}"and" or "or" here; text to search for goes in quotes'
            raise self._next.error(problem)
        return tree

    def _expression(self) -> Tree:
        return self._joined("or", lambda: self._joined("and", self._term))

    def _joined(self, word: Literal["and", "or"], part: Callable[[], Tree]) -> Tree:
        terms = [part()]
        while self._next_is(word):
            self._take()
            terms.append(part())
        return Logic(word, terms) if len(terms) > 1 else terms[0]

    def _term(self) -> Tree:
        if not (self._next_is("not") or self._next_is("(")):
            return self._comparison(self._subject())
        opener = self._take()
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise opener.error(f"the filter is nested more than {MAX_DEPTH} deep, the limit")
        tree = Logic("not", [self._term()]) if opener.text == "not" else self._expression()
        if opener.text == "(":
            if self._next.kind == "end":
                raise opener.error("this bracket is never closed")
            if not self._next_is(")"):
                raise self._next.error('expected "and", "or" or a closing bracket here')
            self._take()
        self._depth -= 1
        return self._comparison(tree) if isinstance(tree, Token) else tree

    def _subject(self) -> Token:
        name = self._operand("a comparison, such as size > 4,")
        if not self._next_is("&"):
            return name
        return name._replace(mask=(self._take(), self._operand("a whole number")))

    def _comparison(self, left: Token) -> Tree:
        if (self._next.kind, self._next.text) == ("word", "in"):
            return self._one_of(left)
        chain: list[Tree] = []
        while self._next.kind == "operator":
            operator = self._take()
            right = self._operand("a value")
            chain.append(Comparison(left, operator, right))
            left = right
        return Logic("and", chain) if len(chain) > 1 else chain[0] if chain else left

    def _one_of(self, left: Token) -> Tree:
        equals = self._take()._replace(kind="operator", text="==")
        choices: list[Tree] = []
        while self._next_is("," if choices else "{"):
            self._take()
            choices.append(Comparison(left, equals, self._operand("a value")))
        if not (choices and self._next_is("}")):
            raise self._next.error("a set is written {2, 4}")
        self._take()
        return Logic("or", choices)

    def _operand(self, wanted: str) -> Token:
        if self._next.kind not in ("word", "number", "string"):
            raise self._next.error(f"expected {wanted} here")
        return self._take()

    def _next_is(self, symbol: str) -> bool:
        return self._next.kind == "symbol" and self._next.text == symbol

    def _take(self) -> Token:
        taken, self._next = self._next, next(self._tokens)
        return taken
