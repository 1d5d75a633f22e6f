"""``Message``: a dataclass that knows its bytes."""

import dataclasses
import operator
import struct
import sys
from typing import TYPE_CHECKING, Any, ClassVar, Self, dataclass_transform, get_type_hints

from .codecs import DecodeError, MisfitError
from .declaring import read_field
from .layout import Field, Layout
from .text import describe

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


@dataclass_transform(field_specifiers=(dataclasses.field,))
class Message:
    """Subclass this and annotate the fields, as for a dataclass.

    Class keywords:
        type_byte: a first byte with this value, which tells this type from others.
        packed: leave no padding, like ``#pragma pack(1)``.
        size: the total size, where ``alignas`` has made it larger than is natural.
    """

    _layout: ClassVar[Layout]

    def __init_subclass__(
        cls, *, type_byte: int | None = None, packed: bool = False, size: int | None = None
    ) -> None:
        if type_byte is not None and not 0 <= operator.index(type_byte) <= 255:
            raise TypeError(f"{cls.__name__}'s type byte must be from 0 to 255")
        dataclasses.dataclass(cls, repr=False)
        fields = _read_fields(cls, sys._getframe(1).f_locals)
        tag = None if type_byte is None else int(type_byte)
        cls._layout = layout = Layout(cls, fields, type_byte=tag, packed=packed, size=size)
        # Each class gets its own pair: a short cut that it inherited would have the wrong layout.
        for name, method in _methods(layout).items():
            inherited = getattr(cls, name)
            if inherited.__module__ == __name__:
                setattr(cls, name, method)

    def encode(self) -> bytes:
        """The bytes to send. A value that does not fit raises ``ValueError``, naming its field."""
        return _encode(self)

    @classmethod
    def decode(cls, data: "ReadableBuffer") -> Self:
        """Read one whole message, or raise ``DecodeError``."""
        message: Self = _decode(cls, data)
        return message

    def __repr__(self) -> str:
        return describe(self, self._layout)


def sizeof(message: type[Message] | Message) -> int:
    """What C++'s ``sizeof`` says, which leaves out a trailing list."""
    return message._layout.size


def _read_fields(cls: Any, scope: dict[str, Any]) -> list[Field]:
    hints = get_type_hints(cls, localns=dict(scope) | _nested(cls), include_extras=True)
    fields = []
    for field in dataclasses.fields(cls):
        try:
            if field.name in ("encode", "decode", "_layout"):
                raise TypeError(f"that name is Message's own; call it {field.name}_")
            if field.kw_only or not field.init:
                raise TypeError("every field must be a positional argument of the constructor")
            fields.append(read_field(field.name, hints[field.name]))
        except TypeError as error:
            raise TypeError(f"{cls.__name__}.{field.name}: {error}") from None
    return fields


def _nested(cls: type) -> dict[str, Any]:
    return {name: value for name, value in vars(cls).items() if isinstance(value, type)}


def _encode(message: Message) -> bytes:
    try:
        return message._layout.to_wire(message)
    except MisfitError as error:
        raise ValueError(f"{type(message).__name__}{error.path}: {error.problem}") from None


def _decode(cls: type[Message], data: Any) -> Any:
    try:
        return cls._layout.from_wire(data)
    except MisfitError as error:
        raise DecodeError(f"{cls.__name__}{error.path}: {error.problem}") from None


# Written out for each class, as dataclasses does: naming the fields is twice as fast as a loop.
_FLAT_METHODS = """
def encode(self):
    try:
        return pack({tag}{attributes})
    except (error, OverflowError):
        return the_long_way(self)  # Which finds the field to blame.

def decode(cls, data):
    try:
        {tag_slot}{slots} = unpack(data)
    except error:
        return the_long_way_back(cls, data)
    return cls({slots}) if {tag_check} else the_long_way_back(cls, data)
"""


def _methods(layout: Layout) -> dict[str, Any]:
    """``encode`` and ``decode``. A flat message goes straight through ``struct``."""
    if not (layout.flat and layout.fields):
        return {"encode": _encode, "decode": classmethod(_decode)}
    tag = layout.type_byte
    source = _FLAT_METHODS.format(
        attributes="".join(f"self.{field.name}, " for field in layout.fields),
        slots="".join(f"slot{index}, " for index in range(len(layout.fields))),
        tag="" if tag is None else f"{tag}, ",
        tag_slot="" if tag is None else "tag, ",
        tag_check="True" if tag is None else f"tag == {tag}",
    )
    names: dict[str, Any] = {"__name__": __name__, "error": struct.error}
    names |= {"pack": layout.head.pack, "the_long_way": _encode}
    names |= {"unpack": layout.head.unpack, "the_long_way_back": _decode}
    exec(source, names)
    return {"encode": names["encode"], "decode": classmethod(names["decode"])}
