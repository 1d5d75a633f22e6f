"""The writer of a header's structs as a Python module."""

import math
import re
from dataclasses import replace

from ..annotations import Measure
from ..layout import natural_bit, round_up
from ..text import SUFFIXES
from .identifiers import ClassNames, constant_names, constants, identifiers
from .model import (
    CArray,
    DataMember,
    Enumeration,
    FieldPath,
    Header,
    Labels,
    Primitive,
    Struct,
    Type,
    Union,
    Values,
    held_by,
    innermost,
    is_text,
)

_MODULES = {
    "dataclasses": ["field"],
    "enum": ["IntEnum"],
    "typing": ["Annotated"],
    "builtins": ["bool", "bytes", "float", "list", "range", "str"],
}
_PACKAGE = "vgc_multiplayer.messages"
_MACHINES = {"desktop": "a 64-bit desktop", "windows": "64-bit Windows", "web": "a web build"}
_BYTE = Primitive("u8", 1)


def write_module(header: Header) -> str:
    """The source of a module with a ``Message`` class for each struct."""
    return _Writer(header).module()


class _Writer:
    def __init__(self, header: Header) -> None:
        self._header = header
        self._structs = {
            target: [
                *of.values(),
                *filter(None, (x.framed for x in header.labels[target].values())),
            ]
            for target, of in header.structs.items()
        }
        everything = [struct for structs in self._structs.values() for struct in structs]
        self._enums = {
            target: [
                *(e for s in structs for e in held_by(s) if isinstance(e, Enumeration)),
                *(e for x in header.labels[target].values() for e in x.named_by.values()),
            ]
            for target, structs in self._structs.items()
        }
        self._names = ClassNames(everything, [e for of in self._enums.values() for e in of])
        self._target = "console"
        self._classes: dict[object, str] = {}
        self._written: set[str] = set()
        self._fields: dict[Struct | Union, list[str]] = {}
        self._alignments: dict[Struct | Union, int] = {}
        self._imports: dict[str, str] = {}

    def module(self) -> str:
        blocks = []
        for target, enums in self._enums.items():
            self._target = target
            blocks += [self._enum(enum) for enum in enums if _key(enum) not in self._classes]
        listed: dict[str, list[str]] = {}
        parts: dict[str, None] = {}
        for target, structs in self._structs.items():
            self._target = target
            labels = self._header.labels[self._target]
            for struct in structs:
                if struct not in self._classes:
                    unions = (item for item in held_by(struct) if isinstance(item, Union))
                    blocks += [self._union(item) for item in unions if item not in self._classes]
                    blocks.append(self._class(struct, labels[struct.name]))
            sent = [struct for struct in structs if not labels[struct.name].never_bare]
            listed[self._target.upper()] = [self._classes[struct] for struct in sent]
            parts |= {self._classes[s]: None for s in sent if labels[s.name].part}
        if listed.get("WINDOWS") == listed["DESKTOP"]:
            del listed["WINDOWS"]
        if listed.get("WEB") == listed["DESKTOP"] == listed["CONSOLE"]:
            del listed["WEB"]
        lists = [f"{name} = {_bracket(items, 10)}" for name, items in listed.items()]
        if parts:
            lists += ["# Parts of other messages, which give way to them."]
            lists += [f"PARTS = {_bracket(list(parts), 10)}"]
        source = re.sub(r"[^\w. +-]", "_", self._header.path.name)
        top = f'"""The messages of {source}. Written by `vgc types --python`: edit the header."""'
        skipped = [f"# {name} is left out: {why}" for name, why in self._header.left_out.items()]
        notes = "\n".join(re.sub(r"[^ -~]", "?", note) for note in skipped)
        blocks.append("# Every message, as each machine lays it out.\n" + "\n".join(lists))
        head = "\n\n".join(filter(None, [top, self._import_lines(), notes]))
        return "\n\n\n".join([head, *blocks]) + "\n"

    def _imported(self, name: str) -> str:
        """Note an import and return its name, which is an alias if the header uses that name."""
        alias = name
        while alias in self._names.taken:
            alias += "_"
        if alias != name or name not in _MODULES["builtins"]:
            self._imports[name] = alias
        return alias

    def _import_lines(self) -> str:
        grouped: dict[str, list[str]] = {}
        for name, alias in sorted(self._imports.items(), key=lambda item: _natural(item[0])):
            module = next((module for module, names in _MODULES.items() if name in names), _PACKAGE)
            grouped.setdefault(module, []).append(name if name == alias else f"{name} as {alias}")
        lines = [f"from {module} import {', '.join(grouped[module])}" for module in sorted(grouped)]
        return "\n".join(lines).replace(f"\nfrom {_PACKAGE}", f"\n\nfrom {_PACKAGE}")

    def _declare(self, item: Enumeration | Struct | Union) -> tuple[str, str]:
        """Name the class for this target's version of a type. Return it, and a note if needed."""
        name, note = self._names.of(item), ""
        if name in self._written:
            name += SUFFIXES[self._target]
            note = f", as {_MACHINES.get(self._target, 'the console')} lays it out"
        while name in self._written:
            name += "_"
        self._written.add(name)
        self._classes[_key(item)] = name
        return name, note

    def _enum(self, enum: Enumeration) -> str:
        lines = [f"    {name} = {value}" for name, value in constants(enum).items()]
        return "\n".join([f"class {self._declare(enum)[0]}({self._imported('IntEnum')}):", *lines])

    def _name_fields(self, record: Struct | Union) -> list[str]:
        names = identifiers([member.name for member in record.members], self._names.reserved)
        self._fields[record] = names
        return names

    def _union(self, union: Union) -> str:
        name, note = self._declare(union)
        self._alignments[union] = align = self._alignment(union.members, packed=False)
        used = max(m.bit_offset + (m.bits or 8 * m.type.size) for m in union.members)
        options = [self._imported("Union"), *["anonymous=True"] * union.anonymous]
        options += [f"size={union.size}"] * (round_up(used, 8 * align) != 8 * union.size)
        lines = [*_class_header(name, options, union, note), ""]
        for own, member in zip(self._name_fields(union), union.members, strict=True):
            marks = self._placement_marks(member, moved=member.bit_offset > 0)
            hides = "  # type: ignore[assignment]" if hasattr(bytes, own) else ""
            lines.append(f"    {own}: {self._annotation(member.type, marks)}{hides}")
        return "\n".join(lines)

    def _class(self, struct: Struct, labels: Labels) -> str:
        name, note = self._declare(struct)
        members, options = struct.members, [self._imported("Message")]
        tag = labels.type_byte
        if tag is not None:
            first, members = members[0], members[1:]
            negative = isinstance(first.default, int) and first.default < 0
            options.append(f"type_byte={tag if negative else self._literal(first.type, tag)}")

        # Choose packed or natural, whichever needs fewer At and size overrides.
        packed, moved, size = min(
            (self._fit(struct, members, tag is not None, packed) for packed in (False, True)),
            key=lambda fit: len(fit[1]) + (fit[2] != struct.size),
        )
        self._alignments[struct] = self._alignment(members, packed)
        options += ["packed=True"] * packed + [f"size={struct.size}"] * (size != struct.size)

        names = identifiers([member.name for member in members], self._names.reserved)
        self._fields[struct] = [""] * (tag is not None) + names
        lines = _class_header(name, options, struct, note) + [""] * bool(members)
        if struct.origin == "framed":
            payload = self._header.structs[self._target][struct.source]
            lines += [f'    __payload__ = "{self._names.of(payload)}"', ""]
        for own, member in zip(names, members, strict=True):
            marks = self._placement_marks(member, moved=id(member) in moved)
            values: Values = {}
            if struct.member(member.name) is member:
                marks += self._marks(struct, member, labels)
                given = _sizes(labels) | labels.hints | labels.tags
                values = {path[1:]: v for path, v in given.items() if path[0] == member.name}
            lines.append(self._field(own, member, marks, values))
        return "\n".join(lines)

    def _marks(self, struct: Struct, member: DataMember, labels: Labels) -> list[str]:
        marks = []
        for kind, values in (("Tag", labels.tags), ("Hint", labels.hints)):
            for path, value in values.items():
                if path[0] == member.name:
                    names, type_ = self._follow(member.type, path[1:])
                    inside = f', "{".".join(names)}"' if names else ""
                    inside += ", strict=True" * (kind == "Hint" and path in labels.strict)
                    for each in (value, *labels.further_hints.get(path, ())):
                        marks.append(
                            f"{self._imported(kind)}({self._literal(type_, each)}{inside})"
                        )
        for path, measures in labels.measures.items():
            if path[0] == member.name:
                names, _ = self._follow(member.type, path[1:])
                marks += [self._measure(measure, ".".join(names)) for measure in measures]
        for selector in labels.selectors:
            if selector.union == member.name:
                (name,), _ = self._follow(member.type, (selector.member,))
                found = [(*self._follow(struct, path), v) for path, v in selector.values.items()]
                tests = ", ".join(f'"{".".join(p)}": {self._literal(t, v)}' for p, t, v in found)
                hint = ", hint=True" * selector.hint
                marks.append(f'{self._imported("When")}("{name}", {{{tests}}}{hint})')
        if enum := labels.named_by.get(member.name):
            marks.append(f"{self._imported('Show')}({self._classes[_key(enum)]})")
        if member.type == CArray(_BYTE, None):
            marks.append(f'{self._imported("Show")}("hex")')
        return marks

    def _measure(self, measure: Measure, inside: str) -> str:
        arguments = [str(measure.base)] * bool(measure.base or not measure.per_item)
        arguments += [f"per_item={measure.per_item}"] * bool(measure.per_item)
        arguments += [f'field="{inside}"'] * bool(inside) + ["hint=True"] * measure.hint
        return f"{self._imported('Measure')}({', '.join(arguments)})"

    def _follow(self, type_: Type, path: FieldPath) -> tuple[list[str], Type]:
        """A path as Python names it, and the type at its end."""
        names = []
        for step in path:
            assert isinstance(type_, Struct | Union)
            index = type_.places[step]
            names.append(self._fields[type_][index])
            type_ = type_.members[index].type
        return names, type_

    def _fit(
        self, struct: Struct, members: tuple[DataMember, ...], tagged: bool, packed: bool
    ) -> tuple[bool, set[int], int]:
        """The ids of the members that Python would put elsewhere, and the size it would reach."""
        end, moved = 8 * tagged, set()
        for member in members:
            size, align = member.type.size, self._align(member.type)
            if natural_bit(end, size, align, member.bits, packed=packed) != member.bit_offset:
                moved.add(id(member))
            end = member.bit_offset + (member.bits or 8 * size)
        return packed, moved, round_up(round_up(end, 8) // 8, self._alignment(members, packed))

    def _alignment(self, members: tuple[DataMember, ...], packed: bool) -> int:
        return 1 if packed else max((self._align(member.type) for member in members), default=1)

    def _align(self, type_: Type) -> int:
        item = innermost(type_)
        return self._alignments[item] if isinstance(item, Struct | Union) else item.size

    def _placement_marks(self, member: DataMember, *, moved: bool) -> list[str]:
        marks = [f"{self._imported('Bits')}({member.bits})"] if member.bits else []
        if moved:
            bit = f", bit={member.bit_offset % 8}" if member.bit_offset % 8 else ""
            marks.append(f"{self._imported('At')}({member.offset}{bit})")
        return marks

    def _value_with_tags(self, type_: Type, values: Values) -> str:
        """An expression for a value of this type that has these tags."""
        if not isinstance(type_, Struct | Union):
            return self._literal(type_, values[()])
        arguments = []
        for step in dict.fromkeys(path[0] for path in values):
            (name,), inner = self._follow(type_, (step,))
            below = {path[1:]: value for path, value in values.items() if path[0] == step}
            arguments.append(f"{name}={self._value_with_tags(inner, below)}")
        return f"{self._classes[type_]}({', '.join(arguments)})"

    def _field(self, name: str, member: DataMember, marks: list[str], values: Values) -> str:
        type_ = member.type
        default = (
            self._value_with_tags(type_, values) if values else self._literal(type_, member.default)
        )
        if default.startswith("[") or isinstance(type_, Struct):
            plain = isinstance(type_, Struct) and not values
            maker = default[:-2] if plain else f"lambda: {default}"
            default = f"{self._imported('field')}(default_factory={maker})"
        lost = member.initialised and member.default is None and not values
        note = "  # Its C++ initialiser is not carried over." if lost else ""
        line = f"    {name}: {self._annotation(member.type, marks)} = {default}"
        if len(line) > 100 and isinstance(type_, Union | Struct | Primitive) and marks:
            rows = "".join(f"        {row},\n" for row in [self._annotation(type_, []), *marks])
            line = f"    {name}: {self._imported('Annotated')}[\n{rows}    ] = {default}"
        elif len(line) > 100 and "(default_factory=" in line:
            line = line[:-1].replace("(default_factory=", "(\n        default_factory=") + "\n    )"
        return line + note

    def _annotation(self, type_: Type, marks: list[str]) -> str:
        if isinstance(type_, Primitive):
            base = self._imported(type_.name)
        elif isinstance(type_, Enumeration):
            base, marks = self._classes[_key(type_)], [self._imported(type_.number.name), *marks]
        elif isinstance(type_, Struct | Union):
            base = self._classes[type_]
        else:
            item = None if is_text(type_) else self._annotation(type_.item, [])
            base = f"{self._imported('list')}[{item}]" if item else self._imported("str")
            marks = [f"{self._imported('Size')}({type_.count})", *marks] if type_.count else marks
        return f"{self._imported('Annotated')}[{', '.join([base, *marks])}]" if marks else base

    def _literal(self, type_: Type, value: object) -> str:
        if isinstance(type_, Struct | Union):
            return f"{self._classes[type_]}()"
        if isinstance(type_, CArray):
            return self._sequence(type_, value)
        number = value if isinstance(value, int | float) else 0
        if isinstance(type_, Enumeration):
            name = constant_names(type_).get(int(number))
            if name is None and value is not None:
                return str(number)
            return f"{self._classes[_key(type_)]}.{name or next(iter(constants(type_)))}"
        if type_.name[0] == "f" and not math.isfinite(number):
            return f'{self._imported("float")}("{number}")'
        return repr({"b": bool, "f": float}.get(type_.name[0], int)(number))

    def _sequence(self, type_: CArray, value: object) -> str:
        if isinstance(value, str):
            value = tuple(value.encode(errors="surrogateescape"))
        given = value if isinstance(value, tuple) else ()
        if is_text(type_):
            text = bytes(code % 256 for code in given).partition(b"\0")[0]
            return ascii(text.decode(errors="surrogateescape")).replace("''", '""')
        zero = self._literal(type_.item, None)
        if any(given):
            items = [self._literal(type_.item, item) for item in given]
            return f"[{', '.join(items + [zero] * ((type_.count or 0) - len(items)))}]"
        if not type_.count:
            return "[]"
        if isinstance(type_.item, Struct | CArray):
            return f"[{zero} for _ in {self._imported('range')}({type_.count})]"
        return f"[{zero}] * {type_.count}"


def _key(item: Enumeration | Struct | Union) -> object:
    """What makes one class serve two machines. An enum's width is on the field, not the class."""
    return replace(item, number=_BYTE) if isinstance(item, Enumeration) else item


def _sizes(labels: Labels) -> Values:
    """The fields that always hold one size, with that size."""
    return {
        path: first.base
        for path, (first, *_) in labels.measures.items()
        if not (first.per_item or first.hint)
    }


def _class_header(name: str, options: list[str], record: Struct | Union, note: str) -> list[str]:
    title = re.sub(r"[^\w:<>, *-]", "", record.name)
    return [
        f"class {name}({', '.join(options)}):",
        f'    """{title}: {record.size} bytes{note}."""',
    ]


def _natural(name: str) -> tuple[str, int]:
    stem = name.rstrip("0123456789")
    return stem, int(name[len(stem) :] or 0)


def _bracket(items: list[str], indent: int) -> str:
    line = f"[{', '.join(items)}]"
    return (
        line if indent + len(line) <= 100 else "[\n" + "".join(f"    {i},\n" for i in items) + "]"
    )
