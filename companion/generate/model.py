"""What goes into a game's header: its types and constants, checked and named for C++."""

import sys
from collections.abc import Iterator, Mapping
from enum import Enum
from typing import Any, TypeGuard

from vgc_multiplayer.errors import Error
from vgc_multiplayer.messages.codecs import Array, Codec, EnumCodec, Number, Repeated
from vgc_multiplayer.messages.layout import Compound, layout_of
from vgc_multiplayer.netcode import Rules

from . import literals
from .names import Scope

MAX_STATE = 16_384
"""Bytes. A guest holds eleven copies or more, and a console has some hundreds of kilobytes."""

# What the generated code declares beside the game's types, or uses inside their scope.
_GENERATED_NAMES = "Rules Io transfer blend is_known wire_size bytes io valid value next by id"
_LIBRARY = Rules.__module__.partition(".")[0]


class GenerateError(Error):
    """The game cannot go on a console as it is, or a file is in the way. The text has the cure."""


class Model:
    """A game as C++ will see it.

    Args:
        variables: The globals of the game's file.

    Raises:
        GenerateError: A console cannot hold the game's messages. It lists every cause.
    """

    def __init__(self, rules: Rules[Any, Any], variables: Mapping[str, object]) -> None:
        self.rules = rules
        self.namespace = Scope().claim(rules.name.lower())
        self.compounds: list[Compound] = []
        """Each struct and union, after those that it holds."""
        self._widths: dict[type[Enum], set[str]] = {}  # The types that each enum is sent as.
        self._problems: list[str] = []
        for cls in (rules.input, rules.state, *rules.commands, *rules.events):
            self._visit(layout_of(cls), cls.__name__)
        for cls in (rules.state, *rules.events):
            if (layout := layout_of(cls)).payload and not layout.tail:
                self._problems.append(
                    f"{cls.__name__}.{layout.payload.path} is sent only as far as its Measure "
                    "says, and a console reads whole structs: drop the Measure, or use Max(n)"
                )
        if (size := layout_of(rules.state).size) > MAX_STATE:
            self._problems.append(
                f"{rules.state.__name__} takes {size:,} bytes, and a console has room for "
                f"{MAX_STATE:,}: lower a Max or a Size, or use narrower types"
            )
        if self._problems:
            raise GenerateError("\n".join(self._problems))

        variables = {**_globals_of_functions(rules), **variables}
        for value in variables.values():
            if _is_enum_of_game(value):
                self._widths.setdefault(value, set())
        self.enums = {enum: _underlying_type(enum, codes) for enum, codes in self._widths.items()}
        """Each enum, and the ``struct`` letter of its type in C++."""

        scope = Scope(_GENERATED_NAMES.split())
        types = [*self.enums, *(compound.cls for compound in self.compounds)]
        self.names: dict[type, str] = {cls: scope.claim(cls.__name__) for cls in types}
        self.members: dict[type, dict[str, str]] = {
            enum: Scope().claim_all(enum.__members__) for enum in self.enums
        }
        """For each type, the identifier of each field or enumerator."""
        for compound in self.compounds:
            inside = Scope([*self.names.values(), "wire_size"])
            self.members[compound.cls] = inside.claim_all(compound.named)
        constants = {name: value for name, value in variables.items() if _is_constant_name(name)}
        self.constants = {new: constants[old] for old, new in scope.claim_all(constants).items()}
        """Every upper-case global. Those that C++ cannot hold are left out later."""

    def _visit(self, codec: Codec, path: str) -> None:
        if isinstance(codec, Compound) and codec not in self.compounds:
            for field in codec.fields:
                self._visit(field.codec, f"{codec.cls.__name__}.{field.name}")
            self.compounds.append(codec)
        elif isinstance(codec, Repeated):
            if codec.count is None:
                self._problems.append(f"{path} {_explain_unbounded(codec)}")
            if isinstance(codec, Array):
                self._visit(codec.item, path)
        elif isinstance(codec, EnumCodec):
            self._widths.setdefault(codec.enum, set()).add(codec.code)
            if codec.number.is_float or not _holds_integers(codec.enum):
                self._problems.append(
                    f"{path} is an enum whose values are not all 64-bit integers: number them"
                )
        elif isinstance(codec, Number) and codec.code == "d":
            self._problems.append(f"{path} is an f64, and a console has no fast double: use f32")


def _explain_unbounded(codec: Repeated) -> str:
    if isinstance(codec, Array):
        item = codec.item.cls.__name__ if isinstance(codec.item, Compound) else "..."
        cure = f"Annotated[list[{item}], Max(n)]"
        return f"is a list with no limit, and a console has no heap for it: write {cure}"
    kind = type(codec.zero()).__name__
    return f"has no limit, and a console has no heap for it: write Annotated[{kind}, Size(n)]"


def _globals_of_functions(rules: Rules[Any, Any]) -> dict[str, Any]:
    """The globals of the rules' functions, which may be defined outside the game's file."""
    found: dict[str, Any] = {}
    for function in (rules.start, rules.step, rules.move):
        found |= getattr(function, "__globals__", {})
    return found


def _is_constant_name(name: str) -> bool:
    return name.isupper() and not name.startswith("_") and name != "TYPE_CHECKING"


def _is_enum_of_game(value: object) -> TypeGuard[type[Enum]]:
    """True for an enum of integers, unless the game imported it from Python or from us."""
    if not (isinstance(value, type) and issubclass(value, Enum) and _holds_integers(value)):
        return False
    package, _, inner = value.__module__.partition(".")
    if package == _LIBRARY:
        return inner.startswith("games.")
    return package not in sys.stdlib_module_names


def _values(enum: type[Enum]) -> Iterator[Any]:
    return (member.value for member in enum.__members__.values())


def _holds_integers(enum: type[Enum]) -> bool:
    values = list(_values(enum))
    integers = bool(values) and all(isinstance(value, int) for value in values)
    return integers and literals.narrowest(values, "qQ") is not None


def _underlying_type(enum: type[Enum], sent_as: set[str]) -> str:
    """The widest type that it is sent as, or a wider one if a member needs it."""
    order = "".join(literals.INTEGERS)
    widest = max(map(order.index, sent_as), default=0)
    code = literals.narrowest(list(_values(enum)), order[widest:] + "Q")
    assert code
    return code
