"""The Python names of a header's types, fields and enumerators."""

import functools
import keyword
import re
from collections import Counter
from collections.abc import Container, Sequence

from .model import Enumeration, Struct, Union, held_by, innermost

Named = Enumeration | Struct | Union

_VARIABLES = {"CONSOLE", "DESKTOP"}
_OPTIONAL_VARIABLES = {"WINDOWS", "WEB", "PARTS"}


class ClassNames:
    """Names every type, such that a regenerated module keeps the names that programs import.

    Plain structs, and the enums of their fields, choose first. Unions, aliases and the like take
    what is left, and so never displace a class or a field.
    """

    def __init__(self, structs: Sequence[Struct], enums: Sequence[Enumeration]) -> None:
        plain = [struct for struct in structs if struct.origin == "struct"]
        items = [innermost(member.type) for struct in plain for member in struct.members]
        first: list[Named] = [*(item for item in items if isinstance(item, Enumeration)), *plain]
        self._names = _class_names(first, _VARIABLES)

        unions = [item for struct in structs for item in held_by(struct) if isinstance(item, Union)]
        fields = {member.name for struct in plain for member in struct.members}
        records: list[Struct | Union] = [*structs, *unions]
        everything: list[Named] = [*enums, *records]
        rest = [item for item in everything if _key(item) not in self._names]
        taken = {*self._names.values(), *fields, *_VARIABLES, *_OPTIONAL_VARIABLES}
        self._names |= _class_names(rest, taken)

        self.reserved = {"encode", "decode", "self", *self._names.values()}
        """What no field may be called."""
        members = {member.name for record in records for member in record.members}
        self.taken = {*self._names.values(), *members}
        """What no import may be called."""

    def of(self, item: Named) -> str:
        return self._names[_key(item)]


@functools.lru_cache(maxsize=1024)
def constants(enum: Enumeration) -> dict[str, int]:
    """An enum's values, by their Python names."""
    names = identifiers([name.lstrip("_") for name, _ in enum.values], {"mro", "name", "value"})
    return dict(zip(names, (value for _, value in enum.values), strict=True))


@functools.lru_cache(maxsize=1024)
def constant_names(enum: Enumeration) -> dict[int, str]:
    """The first Python name of each value."""
    return {value: name for name, value in reversed(constants(enum).items())}


def identifiers(names: list[str], reserved: Container[str]) -> list[str]:
    """Make the names legal and distinct, by adding underscores: ``from`` becomes ``from_``."""
    chosen: dict[str, None] = {}
    for original in names:
        name = re.sub(r"^__+", "_", re.sub(r"\W", "_", original))  # Python mangles __name.
        name = name if name.isidentifier() else f"n{name}"
        while keyword.iskeyword(name) or name in reserved or name in chosen:
            name += "_"
        chosen[name] = None
    return list(chosen)


def _key(item: Named) -> str:
    """A union may be a message and a field too, and then has a class for each."""
    return f"{item.name} Union" if isinstance(item, Union) else item.name


def _class_names(items: Sequence[Named], taken: set[str]) -> dict[str, str]:
    """``net::Input`` becomes ``Input``, or ``net_Input`` if there is another."""
    short = {_key(item): re.sub(r"\w+::", "", _key(item)) for item in items}
    counts = Counter(short.values())
    wanted = [own if counts[own] == 1 else name for name, own in short.items()]
    names = [re.sub(r"\W+", "_", name.rstrip("> ")) for name in wanted]
    return dict(zip(short, identifiers(names, taken), strict=True))
