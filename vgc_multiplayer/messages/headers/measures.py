"""Working out which fields hold a size, an offset, or the length of the payload after them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from .. import naming
from ..annotations import Measure
from .lookup import Leaf, find, first_bit, fits, is_header, is_integer, leaves_of
from .model import (
    ByteCount,
    CArray,
    Clause,
    DataMember,
    FieldPath,
    Labels,
    LeftOutError,
    Struct,
    is_text,
)

Measures = dict[FieldPath, list[Measure]]

# These match a name in lower case, without its underscores.
_COUNTS = "count|cnt|num|number|numberof|n|used"
_SIZES = "size|sz|bytes|nbytes|numbytes|bytecount"
_LENGTHS = "len|length"
_AMOUNT = f"{_COUNTS}|{_SIZES}|{_LENGTHS}"
_BARE_SIZE = re.compile(f"{_SIZES}|{_LENGTHS}")
_MESSAGE_SIZE = re.compile(f"(msg|message|packet|pkt|struct|payload|body)({_SIZES}|{_LENGTHS})")
_PAYLOAD = "data|payload|body|text|message|msg|buf|buffer|bytes|chars|str|content|line|items"


def free_fields(struct: Struct) -> set[FieldPath]:
    """The fields whose comment gives a role, such as ``*``, and not a value."""
    return {leaf.path for _, leaf in _role_clauses(struct) if leaf}


def measures_of(struct: Struct, structs: Mapping[str, Struct], *, has_header: bool) -> Measures:
    """A struct's measures. Raises ``LeftOutError`` for a comment that makes no sense."""
    for clause, leaf in _role_clauses(struct):
        if not (leaf or has_header):
            problem = f"{struct.name} has no field {'.'.join(clause.path)}"
            raise LeftOutError.for_comment(clause, problem)
    return _Measurer(struct, _header_size(struct, structs)).measures()


def measures_after(header: Struct, payload: Struct, framed: Struct) -> Measures:
    """The measures of ``framed``, which is a header and then a payload."""
    own = {member.name for member in payload.members}

    def renamed(path: FieldPath) -> FieldPath:
        return (f"header_{path[0]}" if path[0] in own else path[0], *path[1:])

    clauses = [c._replace(path=renamed(c.path)) for c in header.clauses] + list(payload.clauses)
    assigned = [(renamed(path), value) for path, value in header.assigned] + list(payload.assigned)
    whole = replace(framed, clauses=tuple(clauses), assigned=tuple(assigned))
    return _Measurer(whole, framed.size - payload.size).measures()


def drop_repeated_rules(labels: Mapping[str, Mapping[str, Labels]]) -> None:
    """Drop each rule that equals an earlier one on every machine. ``labels`` is by machine."""
    versions: dict[tuple[str, FieldPath], list[list[Measure]]] = {}
    for of_machine in labels.values():
        for name, own in of_machine.items():
            for path, rules in own.measures.items():
                versions.setdefault((name, path), []).append(rules)
    for lists in versions.values():
        distinct: dict[object, tuple[Measure, ...]] = {}
        if len(set(map(len, lists))) == 1:
            for row in zip(*lists, strict=True):
                distinct.setdefault(tuple((rule.base, rule.per_item) for rule in row), row)
            for column, rules in enumerate(lists):
                rules[:] = [row[column] for row in distinct.values()]


def _role_clauses(struct: Struct) -> Iterator[tuple[Clause, Leaf | None]]:
    """Yield each clause that has a role, with its field. Those of a leading header come first."""
    first = struct.members[0]
    for clause in first.type.clauses if isinstance(first.type, Struct) else ():
        leaf = find(struct, (first.name, *clause.path), search=False)
        if leaf and clause.role == "sizeof(message)":
            yield clause, leaf
    yield from ((c, find(struct, c.path)) for c in struct.clauses if c.role)


def _header_size(struct: Struct, structs: Mapping[str, Struct]) -> int:
    """How many of a struct's first bytes are a header, such as every message has. It may be 0."""
    first = struct.members[0]
    if isinstance(first.type, Struct) and is_header(first.type):
        return first.type.size
    bases = [structs[base] for base in struct.bases if base in structs]
    if header := next(filter(is_header, bases), None):
        return header.size
    # A size that comes before the message's kind cannot be about anything but the message.
    for member in struct.members[1:3]:
        if naming.is_label(member.name) and _BARE_SIZE.fullmatch(_bare_name(first.name)):
            return member.offset + member.type.size
    return 0


def _bare_name(name: str) -> str:
    return naming.normalised(re.sub(r"^m(_|(?=[A-Z]))", "", name))


class _Measurer:
    """Finds one struct's measures.

    A field's rules come in the same order for every machine, since conversion pairs them by index.
    """

    def __init__(self, struct: Struct, header_size: int) -> None:
        self._struct, self._header_size = struct, header_size
        self._last = last = struct.members[-1]
        is_array = isinstance(last.type, CArray) and struct.member(last.name) is last
        self._array = last.type if is_array and isinstance(last.type, CArray) else None
        self._step = self._array.item.size if self._array else 0

    def measures(self) -> Measures:
        struct = self._struct
        commented = {leaf.path: (c, leaf) for c, leaf in _role_clauses(struct) if leaf}
        found = {path: self._from_comment(*each) for path, each in commented.items()}
        tags = {leaf.path for c in struct.tagged if (leaf := find(struct, c.path))}
        stored = dict(struct.assigned)
        for leaf in leaves_of(struct):
            if leaf.path in commented or leaf.path in tags or not is_integer(leaf.member):
                continue
            if find(struct, leaf.path, search=False) == leaf:  # Otherwise another field hides it.
                found[leaf.path] = self._inferred(leaf, stored.get(leaf.path))
        return {path: rules for path, rules in found.items() if rules}

    def _from_comment(self, clause: Clause, leaf: Leaf) -> list[Measure]:
        if clause.role == "*":
            return []
        function, name = re.findall(r"[\w:]+", clause.role or "")
        own_names = ("message", *map(naming.unqualified, (self._struct.name, self._struct.source)))
        if not is_integer(leaf.member):
            raise LeftOutError.for_comment(clause, f"{leaf.member.name} is not an integer")
        if self._array and name == self._last.name:
            return [Measure(per_item=1 if function == "count" else self._step)]
        if function == "sizeof" and naming.unqualified(name) in own_names:
            return self._size_after(0, counted_first=True)
        problem = f"{clause.role} must name the struct's last array, or be sizeof(message)"
        raise LeftOutError.for_comment(clause, problem)

    def _inferred(self, leaf: Leaf, stored: int | None) -> list[Measure]:
        member, name = leaf.member, _bare_name(leaf.member.name)
        end = (first_bit(self._struct, leaf.path) + (member.bits or 8 * member.type.size)) // 8
        in_header = end <= self._header_size
        if len(leaf.path) > 1 and not in_header and stored is None:
            return []  # The nested struct has its own measures.
        if stored is None and isinstance(holder := leaf.holder, Struct):
            stored = dict(holder.assigned).get((member.name,))
        constant = (
            [Measure(stored)] if isinstance(stored, ByteCount) and fits(stored, member) else []
        )
        counts = [] if constant else self._counting(member, in_header=in_header)
        is_size = constant or member.holds_size or _MESSAGE_SIZE.fullmatch(name)
        if not (is_size or (in_header and _BARE_SIZE.fullmatch(name))):
            return counts
        if counts and re.search("count|num", name):
            return counts  # As in count = sizeof(all) / sizeof(one).
        # A size may count the whole message, or what follows the header, or what follows itself.
        starts = [0, self._header_size if in_header else end, end]
        if re.match(f"payload|body|{_LENGTHS}", name):
            starts.insert(0, starts.pop(1))
        is_counted = in_header and any(not rule.hint for rule in counts)
        sizes = [rule for at in starts for rule in self._size_after(at, counted_first=is_counted)]
        # A constant rule would become the field's default, so mark the guessed ones as hints.
        guessed = [replace(rule, hint=not rule.per_item) for rule in sizes]
        return constant + (guessed + counts if in_header else counts + guessed)

    def _size_after(self, start: int, *, counted_first: bool = False) -> list[Measure]:
        """The rules for the number of the message's bytes from ``start`` on."""
        whole = Measure(max(0, self._struct.size - start))
        if not self._array:
            return [whole]
        used = Measure(max(0, self._last.offset - start), self._step)
        if self._array.count is None:
            return [used, replace(whole, per_item=self._step)]  # With sizeof's trailing padding.
        return [used, whole] if counted_first else [whole, used]

    def _counting(self, member: DataMember, *, in_header: bool) -> list[Measure]:
        """The rules by which a field's name says that it counts the last array, if it does."""
        if not self._array:
            return []
        array, name = _bare_name(self._last.name), _bare_name(member.name)
        stems = {array, array.removesuffix("s"), array.removesuffix("es")}
        stems.add(re.sub("ies$", "y", array))
        is_payload = bool(re.fullmatch(_PAYLOAD, array))
        stem = "|".join([*map(re.escape, filter(None, stems)), "payload", "data"])
        linked = re.fullmatch(f"(?:{stem})({_AMOUNT})|({_AMOUNT})(?:{stem})", name)
        if not (linked or re.fullmatch(_AMOUNT, name)):
            return []
        word = (linked[1] or linked[2]) if linked else name
        others = [m for m in self._struct.members[:-1] if isinstance(m.type, CArray)]
        # A snake's `length` is not that of its `name`, so a bare word is only a guess.
        sure = linked or ((is_payload or word == "len") and not others)
        in_items, in_bytes = (Measure(0, per_item, hint=not sure) for per_item in (1, self._step))
        if re.fullmatch(_COUNTS, word) or is_text(self._array):
            return [in_items]
        if "byte" in word:
            return [in_bytes]
        prefers_bytes = in_header or re.fullmatch(_SIZES, word)
        return [in_bytes, in_items] if prefers_bytes else [in_items, in_bytes]
