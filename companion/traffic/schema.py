"""The names that decoded messages can have: types, paths of fields, and enumerators."""

import difflib
import re
from collections.abc import Iterable, Iterator
from enum import Enum
from typing import Literal, NamedTuple

from vgc_multiplayer.messages.codecs import Array, Boolean, Codec, EnumCodec, Number
from vgc_multiplayer.messages.decoded import source_name
from vgc_multiplayer.messages.layout import Compound, UnionLayout

Holds = Literal["number", "text", "enum", "list", "struct"]

_INDEX = re.compile(r"\[\d+\]")


class Shape(NamedTuple):
    """What a field holds."""

    holds: Holds
    enumerators: dict[str, int]


class Schema:
    """What filters are checked against, and where CSV columns come from.

    Args:
        types: Each type's name and layout. A name may come once for each machine's layout.
        others: Types whose names are accepted and whose fields are not, so a typo cannot match one.
        complete: No other names can turn up, as they can from a module's ``decode``.
    """

    def __init__(
        self,
        types: Iterable[tuple[str, Compound]],
        *,
        others: Iterable[tuple[str, Compound]] = (),
        complete: bool = True,
    ) -> None:
        self.complete = complete
        self.types: dict[str, list[Compound]] = {}
        self.paths: dict[str, list[Shape]] = {}
        """By path, with every index written as ``[0]``."""
        seen: set[tuple[str, Codec]] = set()
        for name, layout in types:
            if layout not in self.types.setdefault(name, []):
                self.types[name].append(layout)
                self._add(layout, "", seen)
        self.offered = list(self.types)
        """The names of the types to complete and suggest."""
        for name, layout in others:
            self.types.setdefault(name, [layout])

    def shapes(self, path: str) -> list[Shape]:
        """What the field at this path holds in each type that has it."""
        return self.paths.get(_INDEX.sub("[0]", path), [])

    def first_value_in(self, path: str) -> str | None:
        """The path of the first single value inside a struct or a list."""
        outer = _INDEX.sub("[0]", path)
        for inner, shapes in self.paths.items():
            single = shapes[0].holds not in ("struct", "list")
            if single and inner.startswith((f"{outer}.", f"{outer}[")):
                return path + inner.removeprefix(outer)
        return None

    def columns(self, name: str) -> tuple[list[str], bool]:
        """The paths of a type's values, and whether its messages can have no others."""
        paths = [path for layout in self.types.get(name, []) for path in _leaves(layout, "")]
        fixed = self.complete and bool(paths) and None not in paths
        return list(dict.fromkeys(filter(None, paths))), fixed

    def _add(self, codec: Codec, path: str, seen: set[tuple[str, Codec]]) -> None:
        if (path, codec) in seen:
            return
        seen.add((path, codec))
        if path:
            self.paths.setdefault(path, []).append(_shape(codec))
        if isinstance(codec, Compound):
            for inner, inner_path in _members(codec, path):
                self._add(inner, inner_path, seen)
        elif isinstance(codec, Array) and not codec.shown_as:
            self._add(codec.item, f"{path}[0]", seen)


def closest(word: str, names: Iterable[str]) -> str | None:
    """The name that a mistyped word most likely meant, if any is near."""
    lowered = {name.lower(): name for name in names}
    word = word.lower()
    if word in lowered:
        return lowered[word]
    by_last_step = (name for name in lowered if name.endswith("." + word))
    by_letters = (name for name in lowered if sorted(name) == sorted(word))
    near = [*by_last_step, *by_letters] or difflib.get_close_matches(word, lowered, 1)
    return lowered[near[0]] if near else None


def _members(compound: Compound, path: str) -> Iterator[tuple[Codec, str]]:
    for field in compound.fields:
        name = source_name(field.name)
        anonymous = isinstance(field.codec, UnionLayout) and field.codec.anonymous
        if anonymous and not isinstance(compound, UnionLayout):
            yield field.codec, path  # Its members take its place.
        else:
            yield field.codec, f"{path}.{name}" if path else name


def _leaves(codec: Codec, path: str) -> Iterator[str | None]:
    """Each value's path in order, and None wherever a message may have further ones."""
    if isinstance(codec, Compound):
        if isinstance(codec, UnionLayout):
            yield None  # With no member in use, it shows its bytes.
        for inner, inner_path in _members(codec, path):
            yield from _leaves(inner, inner_path)
    elif isinstance(codec, Array) and not codec.shown_as:
        if codec.count is None:
            yield None
        for index in range(codec.count or 0):
            yield from _leaves(codec.item, f"{path}[{index}]")
    else:
        yield path


def _shape(codec: Codec) -> Shape:
    enum = codec.enum if isinstance(codec, EnumCodec) else codec.shown_as
    if isinstance(enum, type) and issubclass(enum, Enum):
        return Shape("enum", {source_name(name): e.value for name, e in enum.__members__.items()})
    if isinstance(codec, Compound):
        return Shape("struct", {})
    if isinstance(codec, Array) and not codec.shown_as:
        return Shape("list", {})
    return Shape("number" if isinstance(codec, Number | Boolean) else "text", {})
