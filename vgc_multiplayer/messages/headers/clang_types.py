"""Reading one of clang's types: its name, its number or enumerators, its template and bases."""

import ast
import functools
import re
from dataclasses import replace
from typing import Any

from clang.cindex import CursorKind, TypeKind, conf

from .model import CArray, Default, Enumeration, LeftOutError, Primitive, Type
from .translation_unit import TranslationUnit, children, evaluate

_UNNAMED_NAMESPACE = "(anonymous namespace)::"

_SIGNED = {"CHAR_S", "SCHAR", "SHORT", "INT", "LONG", "LONGLONG", "WCHAR"}
_UNSIGNED = {"CHAR_U", "UCHAR", "USHORT", "UINT", "ULONG", "ULONGLONG", "CHAR16", "CHAR32"}
INTEGERS = _SIGNED | _UNSIGNED


class TypeNames:
    """Gives each declaration one name, which no other has."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self._taken: set[str] = set()

    def of(self, declaration: Any) -> str:
        """A record's name, with its function's where another has taken it."""
        identity = identity_of(declaration)
        if identity not in self._names:
            name = spelling(declaration.type)
            if name in self._taken:
                name = f"{declaration.semantic_parent.spelling or 'local'}::{name}"
            while name in self._taken:
                name += "_"
            self._taken.add(name)
            self._names[identity] = name
        return self._names[identity]

    def of_or(self, declaration: Any, fallback: str) -> str:
        """A record's or an enum's name, or ``fallback`` if it has none."""
        return fallback if "(" in spelling(declaration.type) else self.of(declaration)


def spelling(type_: Any) -> str:
    return str(type_.spelling).replace(_UNNAMED_NAMESPACE, "")


def identity_of(declaration: Any) -> str:
    return str(declaration.canonical.hash) + str(declaration.type.spelling)


def refuse_library_class(name: str) -> None:
    if name.startswith("std::") and not name.startswith(("std::pair<", "std::array<")):
        raise LeftOutError(f"{name.partition('<')[0]} cannot be copied as bytes")


def primitive(type_: Any) -> Primitive | None:
    """A canonical type as a number or a bool. None if it is anything else."""
    kind, size = type_.kind.name, type_.get_size()
    if kind in INTEGERS:
        sign = "i" if kind in _SIGNED else "u"
        return Primitive(f"{sign}{8 * size}", size, kind in ("CHAR_S", "CHAR_U"))
    if kind in ("FLOAT", "DOUBLE", "BOOL"):
        return Primitive("bool" if kind == "BOOL" else f"f{8 * size}", size)
    return None


def enumeration(declaration: Any, name: str, number: Primitive) -> Enumeration | Primitive:
    """An enum that is stored as ``number``. One that names no values is just that number."""
    constants = [c for c in children(declaration) if c.kind == CursorKind.ENUM_CONSTANT_DECL]
    if not constants or number.name == "bool":
        return number
    span = 1 << 8 * number.size  # The bindings read some unsigned values as negative.
    values = [
        (c.spelling, c.enum_value % span if number.name[0] == "u" else c.enum_value)
        for c in constants
    ]
    return Enumeration(name, replace(number, plain_char=False), _shared(tuple(values)))


@functools.cache
def _shared(values: tuple[tuple[str, int], ...]) -> tuple[tuple[str, int], ...]:
    """One tuple for every target, so that comparing a long enum with itself takes no time."""
    return values


def default_of(cursor: Any, kind: Type) -> Default:
    """A constant, a string, or a flat list of constants. Anything else is None."""
    if isinstance(kind, Primitive | Enumeration):
        return evaluate(cursor)
    if not (isinstance(kind, CArray) and isinstance(kind.item, Primitive | Enumeration)):
        return None
    nodes = list(cursor.walk_preorder())
    for node in nodes:
        if node.kind == CursorKind.STRING_LITERAL and node.spelling.startswith('"'):
            text: bytes = ast.literal_eval("b" + node.spelling)  # Clang escapes all but ASCII.
            return text.partition(b"\0")[0].decode(errors="surrogateescape")
    lists = [node for node in nodes if node.kind == CursorKind.INIT_LIST_EXPR]
    values = [evaluate(item) for item in lists[-1].get_children()] if lists else [None]
    return None if None in values else tuple(value for value in values if value is not None)


def source_of(unit: TranslationUnit, declaration: Any) -> Any:
    """Where a record's bases and methods are: an instance has none, but its template has."""
    template = conf.lib.clang_getSpecializedCursorTemplate(declaration)
    if template is None or re.match(rb"template\s*<\s*>", unit.text(declaration, 40)):
        return declaration
    own = (CursorKind.FIELD_DECL, CursorKind.CXX_BASE_SPECIFIER)
    if any(part.kind in own for part in children(declaration)):
        return declaration
    # The member template of an instance is itself instantiated from another.
    while template.get_definition() is None and (
        outer := conf.lib.clang_getSpecializedCursorTemplate(template)
    ):
        template = outer
    return template.get_definition() or template


def template_arguments(instance: Any, template: Any) -> dict[str, int | None]:
    """The values of a template's integer parameters, by name."""
    if template.kind != CursorKind.CLASS_TEMPLATE:
        return {}
    parameters = [part for part in children(template) if part.kind.name.endswith("_PARAMETER")]
    return {
        parameter.spelling: instance.get_template_argument_value(index)
        for index, parameter in enumerate(parameters)
        if parameter.kind == CursorKind.TEMPLATE_NON_TYPE_PARAMETER
        and parameter.type.get_canonical().kind.name in {*INTEGERS, "ENUM"}
    }


def base_type(unit: TranslationUnit, base: Any, derived: Any, source: Any) -> Any:
    """The type of a base that ``source`` lists, or None if ``derived`` does not have it."""
    type_ = base.type.get_canonical()
    if type_.kind != TypeKind.RECORD and b"..." not in unit.text(source).split(b"{")[0]:
        parameter = re.fullmatch(r"type-parameter-0-(\d+)", type_.spelling)
        if parameter and source.kind == CursorKind.CLASS_TEMPLATE:
            type_ = derived.get_template_argument_type(int(parameter[1])).get_canonical()
        elif named := re.match(r"(?:\w+::)*(\w+)<", base.type.spelling):
            type_ = unit.probe_type(f"{spelling(derived)}::{named[1]}") or type_
    if type_.kind != TypeKind.RECORD:
        problem = f"libclang does not say what its base {base.type.spelling} stands for"
        raise LeftOutError(problem, unreadable=True)
    refuse_library_class(spelling(type_))
    # A macro can hide that this is a specialisation, with none of the template's bases.
    question = f"__is_base_of({spelling(type_)}, {spelling(derived)})"
    if source != derived.get_declaration() and unit.probe_value(question) == 0:
        return None
    return type_


def base_offset(unit: TranslationUnit, derived: Any, base: str) -> int:
    """Where one of several bases starts, in bits. Only the compiler itself will say."""
    pointer = f"static_cast<{base} *>(({spelling(derived)} *)4096)"
    offset = unit.probe_value(f"(char *){pointer} - (char *)4096")
    if offset is None:
        raise LeftOutError(f"libclang does not say where its base {base} is", unreadable=True)
    return 8 * offset
