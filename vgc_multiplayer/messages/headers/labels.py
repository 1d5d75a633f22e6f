"""Working out what tells messages apart: tags from comments, and hints from the code."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from .. import naming
from ..kinds import FieldValue, kinds_among
from ..text import HEADER_SUFFIX
from .lookup import (
    Leaf,
    enumerators,
    find,
    first_bit,
    fits,
    is_header,
    is_integer,
    is_record,
    leaves_of,
    may_select,
    structs_in,
    type_byte,
    value_named,
)
from .measures import free_fields, measures_after, measures_of
from .model import (
    MAX_SIZE,
    ByteCount,
    Clause,
    DataMember,
    Enumeration,
    FieldPath,
    Labels,
    LeftOutError,
    Reading,
    Selector,
    Struct,
    Union,
    Values,
    held_by,
    is_flexible,
)

_MAX_CHOICES = 256


def label(reading: Reading) -> dict[str, Labels]:
    """Label every struct. One whose comment makes no sense is left out of the reading."""
    while True:
        labeller = _Labeller(reading)
        if not reading.leave_out(labeller.refusals):
            return labeller.labels


class _Labeller:
    def __init__(self, reading: Reading) -> None:
        self._structs = structs = reading.structs
        self.labels = {name: Labels() for name in structs}
        self.refusals: dict[str, LeftOutError] = {}
        self._leaves = {name: list(leaves_of(struct)) for name, struct in structs.items()}
        self._held = {i.name for s in structs.values() for i in held_by(s) if is_record(i)}
        self._index(reading)
        # Union members whose comments name a field of the struct that holds the union.
        self._selected_by_holder: set[str] = set()
        # By struct, the values that labels expect in its first field, with None for any. A field
        # that is expected to have several cannot be a type byte.
        self._first_field_values: dict[str, set[int | str | None]] = {}
        for step in (self._label_struct, self._pair_with_header, self._measure):
            for name, struct in structs.items():
                try:
                    step(struct, self.labels[name])
                except LeftOutError as refusal:
                    self.refusals[name] = refusal

        nested = {item.name for s in structs.values() for item in structs_in(s)}
        bases = {base for struct in structs.values() for base in struct.bases}
        aliased = {struct.source for struct in structs.values() if struct.origin == "alias"}
        for name, struct in structs.items():
            labels = self.labels[name]
            stands_for = struct.source if struct.origin == "alias" else name
            held_under_other_name = struct.origin in ("alias", "union") and stands_for in self._held
            labels.part |= held_under_other_name or stands_for in bases or name in aliased
            tag = type_byte(struct, nested=name in nested)
            said = {
                v % 256 if isinstance(v, int) else v for v in self._first_field_values.get(name, ())
            }
            labels.type_byte = tag if said <= {tag} else None
        for name, struct in structs.items():  # A type byte is no field, and needs no other label.
            for values in (self.labels[name].tags, self.labels[name].hints):
                for path in [path for path in values if self._is_type_byte(struct, path)]:
                    del values[path]
        _mark_strict_hints(reading, self.labels, self._held)

    def _index(self, reading: Reading) -> None:
        self._enums_by_enumerator: dict[str, list[Enumeration]] = {}
        self._values_by_enumerator: dict[str, set[int]] = {}
        self._nested_enums: dict[tuple[str, str], Enumeration] = {}
        for enum in reading.enums.values():
            for name in enumerators(enum):
                self._enums_by_enumerator.setdefault(name, []).append(enum)
            for name, value in enum.values:
                self._values_by_enumerator.setdefault(name, set()).add(value)
            owner, _, own = enum.name.rpartition("::")
            self._nested_enums[owner, naming.normalised(own)] = enum
        self._constants_by_field: dict[str, set[int]] = {}
        self._structs_with_field: dict[str, list[Struct]] = {}
        for struct in self._structs.values():
            for path, value in struct.assigned:
                self._constants_by_field.setdefault(path[-1], set()).add(value)
            if not any(isinstance(member.type, Union) for member in struct.members):
                fixed = {clause.path[-1] for clause in struct.tagged}
                for name in {leaf.path[-1] for leaf in self._leaves[struct.name]} - fixed:
                    self._structs_with_field.setdefault(name, []).append(struct)
        self._headers: dict[str, list[tuple[Struct, Leaf, int]]] | None = None

    def _label_struct(self, struct: Struct, labels: Labels) -> None:
        for clause in struct.tagged:
            if leaf := find(struct, clause.path):
                self._apply_clause(labels, leaf, clause)
        stated, free = dict(labels.hints), free_fields(struct)
        hints: Values = {}
        for path, value in struct.assigned:
            leaf = find(struct, path, search=False)
            if leaf and self._is_label(leaf) and fits(value, leaf.member):
                hints[leaf.path] = value
        for leaf in self._leaves[struct.name]:
            if (named := self._value_named_after(leaf, struct.name)) is not None:
                stored = dict(struct.assigned).get(leaf.path)
                if stored in (None, named) or _is_placeholder(stored, leaf):
                    hints[leaf.path] = named
                break
        for member in struct.members:
            if isinstance(member.type, Union):
                labels.selectors += self._selectors(struct, member, member.type, labels.tags)
            elif is_integer(member) and naming.may_be_label(member.name):
                owners = (struct.name, *struct.bases)
                found = (
                    self._nested_enums.get((o, naming.normalised(member.name))) for o in owners
                )
                if enum := next(filter(None, found), None):
                    labels.named_by[member.name] = enum

        selecting = {path for selector in labels.selectors for path in selector.values}
        unhinted = selecting | free | labels.tags.keys()
        labels.hints = {p: v for p, v in hints.items() if p not in unhinted} | stated
        varying = selecting | free | stated.keys()
        said = [*labels.tags.items(), *labels.hints.items(), *((p, None) for p in varying)]
        for path, expected in said:
            leaf = find(struct, path, search=False)
            if leaf and leaf.member is leaf.holder.members[0]:
                self._first_field_values.setdefault(leaf.holder.name, set()).add(expected)

    def _is_label(self, leaf: Leaf) -> bool:
        """Whether a constant stored in this field names the message, and is no mere default."""
        member = leaf.member
        if not (is_integer(member) or isinstance(member.type, Enumeration)):
            return False
        if member.constant or naming.is_label(member.name):
            return True
        likely = naming.may_be_label(member.name) or (member.default is None and not member.offset)
        return likely and len(self._constants_by_field.get(member.name, ())) > 1

    def _value_named_after(self, leaf: Leaf, *wanted: str) -> int | None:
        """The value of this field whose enumerator matches one of these names."""
        if isinstance(leaf.member.type, Enumeration):
            return value_named(leaf.member.type, *wanted)
        if not (is_integer(leaf.member) and naming.is_label(leaf.member.name)):
            return None
        # C-style code keeps the value in a plain integer, so any enum may be the one.
        spellings = (spelling for name in wanted for spelling in naming.spellings(name))
        enums = next(filter(None, map(self._enums_by_enumerator.get, spellings)), [])
        value = value_named(enums[0], *wanted) if len(enums) == 1 else None
        return value if value is not None and fits(value, leaf.member) else None

    def _selectors(
        self, struct: Struct, field: DataMember, union: Union, tags: Values
    ) -> list[Selector]:
        found = []
        for member in union.members:
            for values in self._selecting_values(struct, field, member):
                found.append(Selector(field.name, member.name, values, hint=False))
        commented = {selector.member for selector in found}
        taken = {tuple(selector.values.items()) for selector in found}
        candidates = self._leaves[struct.name] + [
            Leaf((field.name, member.name), member, union) for member in union.members
        ]
        used = {path for values in taken for path, _ in values}

        def by_name(leaf: Leaf) -> list[Selector]:
            groups = {}
            for member in union.members:
                kind = [member.type.name] if is_record(member.type) else []
                value = self._value_named_after(leaf, member.name, *kind)
                if value is not None and ((leaf.path, value),) not in taken:
                    groups[member.group] = value
            return [
                Selector(field.name, member.name, {leaf.path: groups[member.group]}, hint=True)
                for member in union.members
                if member.group in groups and member.name not in commented
            ]

        matches = [
            (by_name(leaf), leaf)
            for leaf in candidates
            if (leaf.path in used if used else may_select(leaf.member))
            and leaf.path not in tags  # A tag has one value, and so selects nothing.
        ]
        best = max(
            matches,
            key=lambda match: (len(match[0]), naming.is_label(match[1].member.name)),
            default=None,
        )
        return found + (best[0] if best else [])

    def _selecting_values(
        self, struct: Struct, field: DataMember, member: DataMember
    ) -> Iterator[Values]:
        """Each set of values that a union member's comment, or its struct's, selects it by."""
        comment = member.clauses
        if isinstance(inner := member.type, Struct) and not comment:
            comment = tuple(c for c in inner.tagged if not find(inner, c.path))
            if not all(find(struct, clause.path) for clause in comment):
                return
            self._selected_by_holder.add(inner.name)
        choices: dict[FieldPath, list[int | str]] = {}
        for clause in comment:
            leaf = (
                find(struct, clause.path)
                or find(struct, (field.name, *clause.path), search=False)
                or find(struct, (field.name, member.name, *clause.path), search=False)
            )
            if not leaf and struct.origin == "union" and struct.name in self._held:
                return  # The field is in the struct that holds this union.
            if not leaf:
                raise LeftOutError.for_comment(
                    clause, f"{struct.name} has no field {'.'.join(clause.path)}"
                )
            choices.setdefault(leaf.path, []).extend(self._values(clause, leaf))
        combinations = itertools.islice(itertools.product(*choices.values()), _MAX_CHOICES)
        for values in combinations if choices else ():
            yield dict(zip(choices, values, strict=True))

    def _pair_with_header(self, payload: Struct, labels: Labels) -> None:
        """If this struct is sent after a header, describe the two together."""
        foreign = [clause for clause in payload.tagged if not find(payload, clause.path)]
        framed = Labels()
        if foreign and payload.name not in self._selected_by_holder:
            header = self._header_named(payload, foreign[0])
            for clause in foreign:
                path = clause.path[clause.path[0] == naming.unqualified(header.name) :]
                if not (leaf := find(header, path)):
                    raise LeftOutError.for_comment(
                        clause, f"{header.name} has no field {'.'.join(path)}"
                    )
                framed.tags[leaf.path] = self._only_value(clause, leaf)
            labels.never_bare = True
        elif not (labels.tags or labels.hints) and (guess := self._header_implied(payload)):
            header, leaf, value = guess
            framed.tags[leaf.path] = value  # Only this value implies the pair.
        else:
            return
        tail = header.members[-1] if is_flexible(header.members[-1].type) else None
        start = tail.offset if tail else header.size
        if start + payload.size > MAX_SIZE:
            raise LeftOutError(f"with {header.name}, it exceeds a message's 65,535 bytes")
        own = {member.name for member in payload.members}

        def renamed(name: str) -> str:
            return f"header_{name}" if name in own else name

        members = [replace(m, name=renamed(m.name)) for m in header.members if m is not tail]
        members += [replace(m, bit_offset=8 * start + m.bit_offset) for m in payload.members]
        chosen, inherited = set(framed.tags), self.labels[header.name]
        for path in chosen:
            leaf = find(header, path, search=False)
            if leaf and leaf.member is leaf.holder.members[0]:
                self._first_field_values.setdefault(leaf.holder.name, set()).add(None)
        # What marks every message of the header, such as a magic number, marks this one too.
        tags, first = dict(inherited.tags), header.members[0]
        if isinstance(first.default, int) and type_byte(header, nested=False) is not None:
            tags[first.name,] = first.default
        for values, shared in ((framed.tags, tags), (framed.hints, inherited.hints)):
            values |= {p: v for p, v in shared.items() if p not in chosen and len(p) == 1}
            for path in list(values):
                values[renamed(path[0]), *path[1:]] = values.pop(path)
        framed.tags |= labels.tags
        framed.selectors = labels.selectors
        name, size = payload.name + HEADER_SUFFIX, start + payload.size
        labels.framed = Struct(
            name, size, tuple(members), bases=(header.name,), origin="framed", source=payload.name
        )
        self.labels[name] = framed
        self.labels[header.name].part = True

    def _measure(self, struct: Struct, labels: Labels) -> None:
        if framed := labels.framed:
            header = self._structs[framed.bases[0]]
            self.labels[framed.name].measures = measures_after(header, struct, framed)
        labels.measures = measures_of(struct, self._structs, has_header=bool(framed))

    def _header_named(self, payload: Struct, clause: Clause) -> Struct:
        having = self._structs_with_field.get(clause.path[-1], [])
        named = [s for s in having if naming.unqualified(s.name) == clause.path[0]]
        found = named or [s for s in having if is_header(s)] or having
        declaring = [
            struct
            for struct in found
            if any(m.name == clause.path[-1] and not m.inherited for m in struct.members)
        ]
        found = declaring or found
        path = ".".join(clause.path)
        if not found:
            raise LeftOutError.for_comment(
                clause, f"neither {payload.name} nor any header has a field {path}"
            )
        if len(found) > 1:
            example = f"{naming.unqualified(found[0].name)}.{clause.path[-1]}=..."
            problem = f"{payload.name} has no field {path}; if it follows a header, write {example}"
            raise LeftOutError.for_comment(clause, problem)
        return found[0]

    def _header_implied(self, payload: Struct) -> tuple[Struct, Leaf, int] | None:
        """The one header-like struct with an enum that names this one, which lacks that enum."""
        if self._headers is None:
            self._headers = {}
            for struct in self._structs.values():
                labels = self.labels[struct.name]
                if not is_header(struct) or labels.selectors or struct.origin == "union":
                    continue
                for leaf in self._leaves[struct.name]:
                    enum = leaf.member.type if len(leaf.path) == 1 else None
                    enum = labels.named_by.get(leaf.path[0], enum)
                    if not isinstance(enum, Enumeration) or leaf.member.inherited:
                        continue
                    if value_named(enum, struct.name) is None:
                        for name, value in enumerators(enum).items():
                            self._headers.setdefault(name, []).append((struct, leaf, value))
        found = next(filter(None, map(self._headers.get, naming.spellings(payload.name))), [])
        if len(found) != 1:
            return None
        header, leaf, value = found[0]
        holds = any(item is payload for item in held_by(header))
        too_large = header.size + payload.size > MAX_SIZE
        return None if holds or too_large or not fits(value, leaf.member) else found[0]

    def _is_type_byte(self, struct: Struct, path: FieldPath) -> bool:
        leaf = find(struct, path, search=False)
        if not (leaf and isinstance(leaf.holder, Struct)):
            return False
        first = leaf.member is leaf.holder.members[0]
        return first and self.labels[leaf.holder.name].type_byte is not None

    def _apply_clause(self, labels: Labels, leaf: Leaf, clause: Clause) -> None:
        """Take a struct's comment on its own field: one value is a tag, and several are hints."""
        first, *further = self._values(clause, leaf)
        if further:
            labels.hints[leaf.path], labels.further_hints[leaf.path] = first, further
            labels.strict.add(leaf.path)
        else:
            labels.tags[leaf.path] = first

    def _only_value(self, clause: Clause, leaf: Leaf) -> int | str:
        if len(values := self._values(clause, leaf)) > 1:
            raise LeftOutError.for_comment(
                clause, "a payload follows its header for one value only"
            )
        return values[0]

    def _values(self, clause: Clause, leaf: Leaf) -> list[int | str]:
        member = leaf.member
        values: list[int | str] = []
        for text, number in clause.choices:
            value: int | str | None = number
            if text[0] == '"':
                value = text[1:-1]
            elif isinstance(member.type, Enumeration) and text[0].isidentifier():
                exact = member.type.by_name.get(naming.unqualified(text), number)
                value = value_named(member.type, text) if exact is None else exact
            elif number is None and len(known := self._values_by_enumerator.get(text, set())) == 1:
                value = min(known)
            if value is None:
                raise LeftOutError.for_comment(
                    clause, f"{text} is not a number or a constant that is in scope"
                )
            if not fits(value, member):
                raise LeftOutError.for_comment(
                    clause, f"{text} does not fit {member.spelling} {member.name}"
                )
            values.append(value)
        return values


def _is_placeholder(stored: int | None, leaf: Leaf) -> bool:
    """Whether this is a default that the game replaces, as in ``Kind kind = Kind::None``."""
    member = leaf.member
    if stored is None or stored != member.default or member.constant:
        return False
    called = member.type.by_value.get(stored, []) if isinstance(member.type, Enumeration) else []
    blank = not stored or any(map(naming.is_placeholder_name, called))
    return naming.may_be_label(member.name) and (blank or member.inherited > 0)


def _mark_strict_hints(reading: Reading, labels: dict[str, Labels], held: set[str]) -> None:
    """Fill in each ``Labels.strict``. ``held`` names the structs that are fields of others."""
    named: dict[str, set[int]] = {}
    for enum in reading.enums.values():
        for name, value in enumerators(enum).items():
            named.setdefault(name, set()).add(value)
    structs = [*reading.structs.values(), *filter(None, (x.framed for x in labels.values()))]
    candidates = {s.name: dict(_candidates(s, labels[s.name], named)) for s in structs}
    for name, kinds in kinds_among(candidates).items():
        own = labels[name]
        for candidate in kinds:
            # A value in a struct that others hold is only a default, which they replace.
            if candidate.named_after_type or candidate.constant or not (own.part or name in held):
                own.strict |= {candidates[name][candidate]} & own.hints.keys()


def _candidates(
    struct: Struct, labels: Labels, named: dict[str, set[int]]
) -> Iterator[tuple[FieldValue, FieldPath]]:
    stated = dict(labels.tags)
    if labels.type_byte is not None:
        stated[struct.members[0].name,] = labels.type_byte
    own_values = {v for name in naming.spellings(struct.name) for v in named.get(name, ())}
    for path, value in (labels.hints | stated).items():
        leaf = find(struct, path, search=False)
        if not leaf or isinstance(value, str | ByteCount):
            continue
        member, is_stated = leaf.member, path in stated or path in labels.strict
        enum, is_named = "", value in own_values
        if isinstance(member.type, Enumeration):
            enum = naming.unqualified(member.type.name)
            is_named = value_named(member.type, struct.name) == value
            if any(map(naming.is_placeholder_name, member.type.by_value.get(value, ()))):
                continue
        width = member.bits or 8 * member.type.size
        start, bits = first_bit(struct, path), value % (1 << width)
        yield (
            FieldValue(start, width, bits, member.name, enum, is_named, member.constant, is_stated),
            path,
        )
