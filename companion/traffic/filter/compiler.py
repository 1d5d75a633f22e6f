"""The meaning of a filter's words.

An expression is parsed and checked once, and becomes nested closures. None of it is ever run as
Python. A message is decoded at most once, and only when a comparison needs its type or a field.
"""

import contextlib
import operator
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..capture import Record
from ..compose import parse_hex
from ..decode import Types, decode, schema_of
from ..schema import Shape, closest
from .syntax import Comparison, FilterError, Logic, Token, Tree

if TYPE_CHECKING:
    from vgc_multiplayer.messages.decoded import Decoded

Filter = Callable[[Record], bool]

_Getter = Callable[[Record], Any]  # Gives None for what a record does not have.

WORDS = ("type", "dir", "size", "t", "text")
"""The names that work on every record. A field with one of them is written ``fields.NAME``."""

_PREFIX = "fields."
_STEP = re.compile(r"\[([0-9]+)\]|([^.\[]+)")
_CONSTANTS = {"true": True, "false": False, "inf": float("inf")}
_NOT_FINITE = {"inf", "-inf", "nan"}  # How ``Decoded.fields`` holds them.
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "contains": operator.contains,
}


def column_name(path: str) -> str:
    """What a filter and a CSV file call the field at this path."""
    first = path.partition(".")[0].partition("[")[0]
    return _PREFIX + path if first in WORDS or path.startswith(_PREFIX) else path


def path_steps(path: str) -> list[Any]:
    """Split a field's path into names and indices: ``["items", 2, "x"]`` for ``items[2].x``."""
    return [key or int(index) for index, key in _STEP.findall(path)]


def search(words: str) -> Filter:
    """Pass the messages and debug lines that hold this text, or the bytes that it is the hex of."""
    text = hexed = words.encode(errors="replace")
    with contextlib.suppress(ValueError):
        hexed = parse_hex(words) or text
    return lambda record: (
        text in record.data
        or hexed in record.data
        or (record.kind == "text" and words in record.text)
    )


class Compiler:
    def __init__(self, types: Types | None) -> None:
        self.notes: list[str] = []
        """Sentences about names that may not mean what the person thinks."""
        self._types = types
        self._schema = schema_of(types)
        self._last: tuple[Record | None, Decoded | None] = None, None

    def knows(self, name: str) -> bool:
        return name in WORDS or bool(self._schema.shapes(name.removeprefix(_PREFIX)))

    def is_from_types(self, name: str) -> bool:
        """Whether ``--types`` gave a type or a field this name."""
        is_field = name not in WORDS and self.knows(name)
        return bool(self._types) and (is_field or name in self._schema.offered)

    def test(self, tree: Tree) -> Filter:
        """Raises ``FilterError``."""
        if isinstance(tree, Token):
            return self._lone_operand(tree)
        if isinstance(tree, Comparison):
            return self._comparison(tree)
        tests = [(_needs_decoding(term), self.test(term)) for term in tree.terms]
        ordered = [test for _, test in sorted(tests, key=operator.itemgetter(0))]
        if tree.operator == "not":
            return lambda record: not ordered[0](record)
        short_circuit_on = tree.operator == "or"

        def joined(record: Record) -> bool:
            for test in ordered:
                if test(record) is short_circuit_on:
                    return short_circuit_on
            return not short_circuit_on

        return joined

    def _decoded(self, record: Record) -> "Decoded | None":
        if record is not self._last[0]:
            self._last = record, decode(record, self._types)
        return self._last[1]

    def _lone_operand(self, name: Token) -> Filter:
        """The test for an operand that is compared with nothing."""
        if name.mask:
            bits = self._getter(name)[0]
            return lambda record: bool(bits(record))
        if name.kind == "string":
            return search(name.text)
        if name.text in ("in", "out"):
            return lambda record: record.direction == name.text
        if name.kind != "word" or name.text in WORDS:
            raise name.error(f"{name.text} must be compared with something, as in size > 4")
        kind = name.text if name.text in self._schema.types else name.text.rpartition("::")[2]
        if self._schema.complete and not (self.knows(name.text) or kind in self._schema.types):
            problem = self._unknown_message("field or type", name.text)
            raise FilterError(
                problem, name.start, name.end, self._suggestion_for(kind), unknown_name=True
            )
        get, enumerators = self._field(name), _enumerators(self._schema.shapes(_field_path(name)))
        # Also search for a word that --types did not declare. It may be meant as text: the
        # netcode's names are common words, and a module's ``decode`` declares none.
        otherwise = None
        if not (self.is_from_types(name.text) or self.is_from_types(kind)):
            otherwise = search(name.text)
            self.notes.append(f'searching for "{name.text[:60]}" wherever it is no type or field')

        def test(record: Record) -> bool:
            if (decoded := self._decoded(record)) and decoded.name == kind:
                return True
            if (value := get(record)) is not None:
                return bool(_as_number(value, enumerators))
            return bool(otherwise and otherwise(record))

        return test

    def _suggestion_for(self, word: str) -> str | None:
        """What an unknown word that stands alone most likely meant."""
        for path, shapes in self._schema.paths.items():
            if word in _enumerators(shapes):
                return f"{column_name(path)} == {word}"
        names = [*self._schema.offered, *map(column_name, self._schema.paths)]
        return closest(word, names) if self._types else None

    def _comparison(self, comparison: Comparison) -> Filter:
        name, sign, value = comparison
        backwards = name.kind != "word" or (not self._is_name(name) and value.text in WORDS)
        if backwards and value.kind == "word" and sign.text in _MIRRORED:
            name, sign, value = value, sign._replace(text=_MIRRORED[sign.text]), name
        if name.kind != "word":
            raise name.error("a comparison starts with a field, or type, dir, size, t or text")
        if name.text == "type" and not name.mask:
            return self._type_test(sign, value)
        if name.text == "dir" and not name.mask:
            _require_operator(sign, name, "==", "!=")
            if value.text not in ("in", "out"):
                raise value.error("dir is in or out", closest(value.text, ("in", "out")))
            wanted = value.text if sign.text == "==" else {"in": "out", "out": "in"}[value.text]
            return lambda record: record.direction == wanted
        get, shapes = self._getter(name)
        holds = {shape.holds for shape in shapes}
        if holds and holds <= {"struct", "list"} and (sign.text, holds) != ("contains", {"list"}):
            example = self._schema.first_value_in(_field_path(name))
            raise name.error(f"{name.text} holds several values", example and column_name(example))
        if holds == {"list"}:
            shapes = self._schema.shapes(_field_path(name) + "[0]")
        elif holds == {"number"}:
            _require_operator(sign, name, *_MIRRORED)
        return self._value_test(name, get, shapes, sign.text, value)

    def _value_test(
        self, name: Token, get: _Getter, shapes: list[Shape], sign: str, value: Token
    ) -> Filter:
        holds = {shape.holds for shape in shapes}
        enumerators = _enumerators(shapes)
        compare, text = _OPERATORS[sign], value.text
        last_part = _enumerator_name(text)
        constant: Any = text
        if holds == {"text"}:
            if name.text != "text" and value.kind == "word" and self._holds(value) == holds:
                return _compare_fields(get, compare, self._getter(value)[0], text, {})
        elif value.kind == "number":
            constant = _number(text)
        elif last_part in enumerators:
            constant = last_part if sign in ("==", "!=", "contains") else enumerators[last_part]
        elif value.kind == "word" and text.lower() in _CONSTANTS:
            constant = _CONSTANTS[text.lower()]
        elif self._is_name(value) and text not in ("type", "dir", "text"):
            fallback = None if holds else text  # With no schema, it may be a field or a plain word.
            return _compare_fields(get, compare, self._getter(value)[0], fallback, enumerators)
        elif holds == {"number"}:
            near = None if self.knows(text) else closest(text, self._names())
            raise value.error(f"{name.text} is a number, and {text} is not", near)
        elif holds == {"enum"} and sign != "contains":
            raise value.error(f"{name.text} is never {text}", closest(last_part, enumerators))
        if name.text in ("t", "size"):  # Always numbers, so the general case is not needed.
            return lambda record: (held := get(record)) is not None and compare(held, constant)
        return lambda record: _compare(get(record), compare, constant, enumerators)

    def _type_test(self, sign: Token, value: Token) -> Filter:
        _require_operator(sign, sign._replace(text="type"), "==", "!=", "contains")
        wanted, known = value.text, self._schema.types
        if wanted not in known:
            wanted = wanted.rpartition("::")[2]
        if sign.text != "contains" and wanted not in known and self._schema.complete:
            raise value.error(
                self._unknown_message("type", wanted), closest(wanted, self._schema.offered)
            )
        compare = _OPERATORS[sign.text]

        def test(record: Record) -> bool:
            decoded = self._decoded(record)
            return compare(decoded.name if decoded else "", wanted)

        return test

    def _getter(self, name: Token) -> tuple[_Getter, list[Shape]]:
        if name.mask:
            return self._masked(name._replace(mask=None), *name.mask)
        if name.text == "t":
            return operator.attrgetter("t"), [Shape("number", {})]
        if name.text == "size":
            return _size, [Shape("number", {})]
        if name.text == "text":
            return _text, [Shape("text", {})]
        shapes = self._schema.shapes(_field_path(name))
        if not shapes and self._schema.complete:
            owner, _, rest = name.text.partition(".")  # For Fire.angle, suggest angle.
            meant = column_name(rest) if rest and owner in self._schema.types else name.text
            raise name.error(
                self._unknown_message("field", name.text), closest(meant, self._names())
            )
        if not self._types:
            self.notes.append(f"{name.text} is a field of vgc's netcode; a game's own need --types")
        return self._field(name), shapes

    def _masked(self, name: Token, sign: Token, mask: Token) -> tuple[_Getter, list[Shape]]:
        if name.kind != "word" or name.text in ("type", "dir", "t"):
            raise sign.error("& tests the bits of a field", "and")
        get, shapes = self._getter(name)
        enumerators = _enumerators(shapes)
        bits: float | None = enumerators.get(_enumerator_name(mask.text))
        bits = _number(mask.text) if mask.kind == "number" else bits
        if not isinstance(bits, int):
            near = "and" if self._is_name(mask) else None
            raise sign.error(f"& tests bits, and {mask.text} is no whole number", near)
        if shapes and not any(shape.holds in ("number", "enum") for shape in shapes):
            raise name.error(f"{name.text} is no number, so it has no bits to test")

        def get_bits(record: Record) -> int | None:
            value = _as_number(get(record), enumerators)
            whole = isinstance(value, int) or (isinstance(value, float) and value.is_integer())
            return int(value) & bits if whole else None

        return get_bits, [Shape("number", enumerators)]

    def _field(self, name: Token) -> _Getter:
        steps = path_steps(_field_path(name))

        def get(record: Record) -> Any:
            if not (decoded := self._decoded(record)):
                return None
            value: Any = decoded.fields
            for step in steps:
                if type(step) is str:
                    value = value.get(step) if type(value) is dict else None
                else:
                    value = value[step] if type(value) is list and step < len(value) else None
            return value

        return get

    def _is_name(self, token: Token) -> bool:
        return token.kind == "word" and (self.knows(token.text) or not self._schema.complete)

    def _holds(self, name: Token) -> set[str]:
        return {shape.holds for shape in self._schema.shapes(_field_path(name))}

    def _names(self) -> list[str]:
        return [*WORDS, *map(column_name, self._schema.paths)]

    def _unknown_message(self, what: str, name: str) -> str:
        advice = "" if self._types else " (a game's own need --types)"
        return f"there is no {what} called {name}{advice}"


def _field_path(name: Token) -> str:
    return name.text.removeprefix(_PREFIX)


def _enumerators(shapes: list[Shape]) -> dict[str, int]:
    return {name: number for shape in shapes for name, number in shape.enumerators.items()}


def _enumerator_name(text: str) -> str:
    """The ``Fire`` of ``Kind::Fire`` or ``Kind.Fire``."""
    return re.split(r"\.|::", text)[-1]


def _size(record: Record) -> int | None:
    return len(record.data) if record.kind == "message" else None


def _text(record: Record) -> str:
    return record.data.decode(errors="replace") if record.kind == "message" else record.text


def _number(text: str) -> float:
    try:
        return int(text, 16 if "x" in text.lower() else 10)
    except ValueError:
        return float(text)


def _require_operator(sign: Token, name: Token, *signs: str) -> None:
    if sign.text not in signs:
        raise sign.error(f"{name.text} is compared with {', '.join(signs[:-1])} or {signs[-1]}")


def _needs_decoding(tree: Tree) -> bool:
    if isinstance(tree, Logic):
        return any(map(_needs_decoding, tree.terms))
    name = tree.left if isinstance(tree, Comparison) else tree
    return name.text not in (*WORDS[1:], "in", "out")


def _compare_fields(
    left: _Getter,
    compare: Callable[[Any, Any], bool],
    right: _Getter,
    fallback: str | None,
    enumerators: dict[str, int],
) -> Filter:
    """Compare two fields. Where a message lacks the second, ``fallback`` is used instead."""

    def test(record: Record) -> bool:
        other = right(record)
        return _compare(left(record), compare, fallback if other is None else other, enumerators)

    return test


def _compare(
    left: Any, compare: Callable[[Any, Any], bool], right: Any, enumerators: dict[str, int]
) -> bool:
    """False if either is missing, or if they are not things that compare."""
    if left is None or right is None:
        return False
    if (type(left) is str) != (type(right) is str) and type(left) is not list:
        left, right = _as_number(left, enumerators), _as_number(right, enumerators)
    try:
        return compare(left, right)
    except TypeError:
        return False


def _as_number(value: Any, enumerators: dict[str, int]) -> Any:
    if type(value) is not str:
        return value
    return enumerators.get(value, float(value) if value in _NOT_FINITE else value)
