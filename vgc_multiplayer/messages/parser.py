"""Reading a message that was typed as ``PlayerState(x=10, y=20)``. Nothing is evaluated."""

import ast
import dataclasses
import keyword
import re
from collections.abc import Iterable
from enum import Enum
from typing import Any

from .codecs import Array, Codec, EnumCodec, Number, String
from .layout import Layout, UnionLayout
from .measures import fill_in_sizes
from .text import name_of

_STRING_OR_KEYWORD = re.compile(
    r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|\b(%s)(?=\s*=)""" % "|".join(keyword.kwlist)  # noqa: UP031
)
_WORDS = {"true": True, "false": False, "nan": float("nan"), "inf": float("inf")}

Presets = dict[str, Any]
"""What tags and hints say that fields hold, by dotted path, for those that are not typed."""


def parse(text: str, layouts: Iterable[Layout]) -> Any:
    """Build a message, with defaults or zero for fields left out. Raises ``ValueError``."""
    source = _STRING_OR_KEYWORD.sub(lambda found: found[1] or f"{found[2]}_", text.strip())
    try:
        call = ast.parse(re.sub(r"^(\w+::)+", "", source), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        call = None
    if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
        raise ValueError("write a typed message as Name(field=value, ...)")
    known: dict[str, list[Layout]] = {}
    for layout in layouts:
        known.setdefault(name_of(layout), []).append(layout)
    if call.func.id not in known:
        raise ValueError(f"there is no type {call.func.id}; the types are {', '.join(known)}")
    # A payload has two forms, bare and after a header, and the fields given choose between them.
    forms, given = known[call.func.id], {argument.arg for argument in call.keywords}
    layout = next((form for form in forms if given <= form.named.keys()), forms[-1])
    try:
        return _struct(call, layout, call.func.id, {})
    except RecursionError:
        raise ValueError("the message is nested too deeply") from None


def _value(node: ast.expr, codec: Codec, path: str) -> Any:
    if isinstance(codec, Layout):
        return _struct(node, codec, path, {})
    if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "hex":
        return _hex(node, codec, path)
    if isinstance(codec, UnionLayout) and _names_members(node):
        return _union(_keywords(node), codec, path, {})
    if isinstance(codec, Array) and isinstance(node, ast.List | ast.Tuple):
        return [_value(item, codec.item, f"{path}[{at}]") for at, item in enumerate(node.elts)]
    enum = codec.enum if isinstance(codec, EnumCodec) else codec.shown_as
    if isinstance(enum, type) and isinstance(node, ast.Name | ast.Attribute):
        member = _member(enum, node.id if isinstance(node, ast.Name) else node.attr, path)
        return member if isinstance(codec, EnumCodec) else member.value
    if isinstance(node, ast.Name) and node.id in _WORDS:
        return _WORDS[node.id]
    if (
        isinstance(codec, Number)
        and isinstance(node, ast.UnaryOp)
        and isinstance(node.op, ast.USub)
    ):
        number = _value(node.operand, codec, path)
        if isinstance(number, int | float):
            return -number
    elif isinstance(node, ast.Constant) and not (codec.code == "?" and node.value not in (0, 1)):
        return node.value
    hint = "; put text in quotes" if isinstance(codec, String) else ""
    raise ValueError(f"{path}: that is not a plain value{hint}")


def _member(enum: type[Enum], name: str, path: str) -> Enum:
    if name not in enum.__members__:
        raise ValueError(f"{path}: {name} is not one of {', '.join(enum.__members__)}")
    return enum[name]


def _hex(node: ast.Call, codec: Codec, path: str) -> Any:
    try:
        (digits,) = node.args
        data = bytes.fromhex(digits.value)  # type: ignore[attr-defined]
    except (ValueError, TypeError, AttributeError):
        raise ValueError(f"{path}: write bytes as hex('0aff')") from None
    return list(data) if isinstance(codec, Array) else data


def _names_members(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and not node.args


def _keywords(node: ast.expr | None) -> dict[Any, ast.expr]:
    return {argument.arg: argument.value for argument in getattr(node, "keywords", [])}


def _union(
    given: dict[Any, ast.expr], union_layout: UnionLayout, path: str, presets: Presets
) -> Any:
    if unknown := given.keys() - union_layout.named.keys():
        raise ValueError(f"{path}: {unknown.pop()} is not one of {', '.join(union_layout.named)}")
    values = {
        k: _value(node, union_layout.named[k].codec, f"{path}.{k}") for k, node in given.items()
    }
    tags = {k: value for k, value in presets.items() if k in union_layout.named and k not in values}
    return union_layout.cls(**values, **tags)


def _struct(node: ast.expr, layout: Layout, path: str, presets: Presets) -> Any:
    name = name_of(layout)
    if not (isinstance(node, ast.Call) and getattr(node.func, "id", None) == name):
        raise ValueError(f"{path}: write {name}(...) here")
    anonymous = {
        field.name: field.codec
        for field in layout.fields
        if isinstance(field.codec, UnionLayout) and field.codec.anonymous
    }
    names = [*layout.named, *(member for union in anonymous.values() for member in union.named)]
    hint = f"the fields are {', '.join(names)}"
    given = dict(zip(layout.named, node.args, strict=False))
    for argument in node.keywords:
        if argument.arg in given or argument.arg not in names:
            problem = "is given twice" if argument.arg in given else "is not a field"
            raise ValueError(f"{path}: {argument.arg} {problem}; {hint}")
        given[argument.arg] = argument.value
    if len(node.args) > len(layout.named):
        raise ValueError(f"{path}: too many values; {hint}")

    presets = {check.path: check.value for check in layout.hints + layout.tags} | presets
    for union, rules in layout.unions.items():  # Giving a member sets the tag that selects it.
        inside = _keywords(given.get(union))
        for when, _ in reversed(rules):
            if when.member in inside or (union in anonymous and when.member in given):
                presets |= when.values

    values = {}
    for field in dataclasses.fields(layout.cls):
        key, codec = field.name, layout.named[field.name].codec
        inner = {p.partition(".")[2]: v for p, v in presets.items() if p.startswith(f"{key}.")}
        if isinstance(codec, Layout) and (inner or key in given):
            empty = ast.Call(ast.Name(name_of(codec)), [], [])
            values[key] = _struct(given.get(key, empty), codec, f"{path}.{key}", inner)
        elif isinstance(codec, UnionLayout) and (call := given.get(key)) and _names_members(call):
            values[key] = _union(_keywords(call), codec, f"{path}.{key}", inner)
        elif key in given and not (key in anonymous and key in anonymous[key].named):
            values[key] = _value(given[key], codec, f"{path}.{key}")
        elif key in anonymous:
            members = {k: item for k, item in given.items() if k in anonymous[key].named}
            values[key] = _union(members, anonymous[key], path, inner)
        elif key in presets:
            values[key] = presets[key]
        elif field.default is field.default_factory is dataclasses.MISSING:
            values[key] = codec.zero()
    message = layout.cls(**values)
    fill_in_sizes(layout, message, lambda inner: _is_typed(node, layout, inner))
    return message


def _is_typed(node: ast.expr | None, codec: Codec, path: str) -> bool:
    """Whether the text gives a value for the field at this dotted path."""
    for name in path.split("."):
        if not (isinstance(node, ast.Call) and isinstance(codec, Layout)):
            break
        node = (dict(zip(codec.named, node.args, strict=False)) | _keywords(node)).get(name)
        codec = codec.named[name].codec
    return node is not None
