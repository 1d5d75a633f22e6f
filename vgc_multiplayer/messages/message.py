"""``Message``, a dataclass that knows its bytes, and ``Union``, which a message may hold."""

import builtins
import dataclasses
import functools
import inspect
import operator
import sys
from typing import TYPE_CHECKING, Any, ClassVar, Self, dataclass_transform, get_type_hints

from .codecs import DecodeError, FieldError
from .codegen import generate_methods
from .fields import read_field
from .layout import Field, Layout, UnionLayout
from .measures import computed_fields, decode_short, encode_short, fill_in_sizes
from .text import describe

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_AS_PARENT: Any = 0  # Equal to False, yet distinct from a packed=False that was written.


@dataclass_transform(field_specifiers=(dataclasses.field,))
class Message:
    """The base of typed messages. Subclass it and annotate the fields, as for a dataclass.

    The bytes are little-endian, with C's natural alignment and zeros for padding. The arguments
    are keywords of the class statement: ``class Move(Message, type_byte=1)``. A subclass of a
    message adds fields to it and inherits its packing, but not its type byte, which names one type.

    Args:
        type_byte: A first byte with this value, from 0 to 255, which tells this type from others.
        packed: Leave no padding, like ``#pragma pack(1)``.
        size: The total size, where ``alignas`` has made it larger than is natural.

    Raises:
        TypeError: From the class statement, if a field has no C layout. It says what to write.
    """

    # A dunder, like __dataclass_fields__, since every other name may be a user's field.
    __layout__: ClassVar[Layout]

    def __init_subclass__(
        cls, *, type_byte: int | None = None, packed: bool = _AS_PARENT, size: int | None = None
    ) -> None:
        if type_byte is not None and not 0 <= operator.index(type_byte) <= 255:
            raise TypeError(f"{cls.__name__}'s type byte must be from 0 to 255")
        _evaluate_annotations(cls)
        dataclasses.dataclass(cls, repr=False)
        frame = inspect.currentframe()
        frame = frame and frame.f_back  # String annotations may name the class statement's locals.
        fields = _read_fields(cls, frame.f_locals if frame else {})
        if packed is _AS_PARENT and (parent := getattr(cls, "__layout__", None)):
            packed = parent.packed
            starts_alike = (type_byte is None) == (parent.type_byte is None)
            if size is None and starts_alike and _shapes(fields) == _shapes(parent.fields):
                size = parent.size
        tag = None if type_byte is None else int(type_byte)
        cls.__layout__ = layout = Layout(cls, fields, type_byte=tag, packed=bool(packed), size=size)
        layout.methods = generate_methods(layout, _encode, _decode)
        _install(cls, *layout.methods)
        for base in cls.__mro__[1:]:
            if "__layout__" in vars(base):  # super().encode() must use the subclass's layout.
                _install(base, _encode_as_own_class, _decode_as_own_class)
        _fill_in_tags(cls, layout)
        _fill_in_measures(cls, layout)
        _expose_anonymous_unions(cls, layout)

    def encode(self) -> bytes:
        """Return the bytes to send.

        Raises:
            ValueError: A value does not fit its field. The text names the field.
        """
        return _encode(self)

    @classmethod
    def decode(cls, data: "ReadableBuffer") -> Self:
        """Read one whole message.

        Args:
            data: Exactly the message's bytes. With a ``Measure``, they may stop where it says.

        Returns:
            A new instance of this class.

        Raises:
            DecodeError: The size, the type byte or a tag is wrong, or a value is outside its
                ``Range`` or ``Max``.
        """
        message: Self = _decode(cls, data)
        return message

    def __repr__(self) -> str:
        return describe(self, self.__layout__)


def sizeof(message: type[Message] | Message) -> int:
    """What C++'s ``sizeof`` says.

    Args:
        message: A ``Message`` subclass, or an instance of one.

    Returns:
        The size in bytes, with padding and the type byte, and without a last field whose size
        varies.
    """
    return message.__layout__.size


def _shapes(fields: list[Field]) -> list[tuple[str, int]]:
    return [(field.name, field.width) for field in fields]


def _install(cls: type, encode: Any, decode: Any) -> None:
    """Set a class's ``encode`` and ``decode``, but keep a user's override."""
    for name, method in {"encode": encode, "decode": classmethod(decode)}.items():
        if getattr(cls, name).__module__ == __name__:
            setattr(cls, name, method)


def _encode_as_own_class(message: Message) -> bytes:
    return message.__layout__.methods[0](message)


def _decode_as_own_class(cls: type[Message], data: Any) -> Any:
    return cls.__layout__.methods[1](cls, data)


def _fill_in_tags(cls: Any, layout: Layout) -> None:
    """Let the constructor go without a tag, even one that comes before fields with no default."""
    places = {name: place for place, name in enumerate(layout.named)}
    tags = [
        (places[tag.path], tag.path, tag.value)
        for tag in layout.own_tags
        if tag.path in places and getattr(cls, tag.path, None) != tag.value
    ]
    if not tags:
        return
    construct = cls.__init__

    @functools.wraps(construct)
    def with_tags(self: Message, /, *values: Any, **named: Any) -> None:
        for place, name, value in tags:
            if place >= len(values):
                named.setdefault(name, value)
        construct(self, *values, **named)

    cls.__init__ = with_tags


def _fill_in_measures(cls: Any, layout: Layout) -> None:
    """Let the constructor go without a field that says how long the payload is."""
    if not (size_fields := computed_fields(layout)):
        return
    construct, names = cls.__init__, list(layout.named)
    required = [size_field.path for size_field in size_fields if size_field.path in names]

    @functools.wraps(construct)
    def with_measures(self: Message, /, *values: Any, **named: Any) -> None:
        given = {*names[: len(values)], *named}
        blanks = {name: 0 for name in required if name not in given and not hasattr(cls, name)}
        construct(self, *values, **named, **blanks)
        fill_in_sizes(layout, self, lambda path: path.partition(".")[0] in given)

    cls.__init__ = with_measures


def _expose_anonymous_unions(cls: type, layout: Layout) -> None:
    for field in layout.fields:
        if isinstance(union_layout := field.codec, UnionLayout) and union_layout.anonymous:
            for member in union_layout.named.keys() - {"encode", "decode", *layout.named}:
                setattr(cls, member, _union_member(field.name, union_layout.cls, member))


def _union_member(field: str, union: type, member: str) -> property:
    def read(message: Message) -> Any:
        return getattr(union(getattr(message, field)), member)

    def write(message: Message, value: Any) -> None:
        setattr(message, field, union(getattr(message, field), **{member: value}))

    return property(read, write)


def _evaluate_annotations(cls: type) -> None:
    """Keep a field or a method called ``bytes`` from hiding that type from the annotations.

    From Python 3.14 they are evaluated on first use, when the class has all of its attributes.
    """
    if sys.version_info >= (3, 14) and (annotate := cls.__annotate__):
        import annotationlib

        written = annotationlib.get_annotations(cls, format=annotationlib.Format.STRING)
        outside = {*annotate.__globals__, *vars(builtins), *annotate.__code__.co_freevars}
        hidden = {
            name: value
            for name, value in vars(cls).items()
            if name in outside and not name.startswith("__")
            if "ClassVar" not in written.get(name, "ClassVar") or inspect.isroutine(value)
        }
        for name in hidden:
            delattr(cls, name)
        try:
            _ = cls.__annotations__  # The class keeps the result.
        finally:
            for name, value in hidden.items():
                setattr(cls, name, value)


def _read_fields(cls: Any, scope: dict[str, Any]) -> list[Field]:
    hints = get_type_hints(cls, localns=dict(scope) | _nested(cls), include_extras=True)
    fields = []
    for field in dataclasses.fields(cls):
        try:
            if field.name in ("encode", "decode", "__layout__"):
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
    layout = message.__layout__
    try:
        if layout.payload and not layout.tail:
            return encode_short(layout, message)
        return layout.to_wire(message)
    except FieldError as error:
        raise ValueError(f"{type(message).__name__}{error.path}: {error.problem}") from None


def _decode(cls: type[Message], data: Any) -> Any:
    layout = cls.__layout__
    try:
        if layout.payload and not layout.tail and len(data) < layout.size:
            return decode_short(layout, data)
        return layout.from_wire(data)
    except FieldError as error:
        raise DecodeError(f"{cls.__name__}{error.path}: {error.problem}") from None


class Union(bytes):
    """The base of C unions. Subclass it, annotate the members, and use it as a field's type.

    An instance is the union's bytes, and reading a member decodes them. Build one from bytes or
    from a member: ``Body(move=Walk(1, 2))``. A field of this type also accepts plain bytes. The
    arguments are keywords of the class statement.

    Args:
        size: The total size, where that is not the natural one.
        anonymous: The members are also attributes of the message that holds the union.

    Raises:
        TypeError: From the class statement, if a member has no fixed size.
        ValueError: From the constructor, if a value does not fit or there is no such member.
    """

    __layout__: ClassVar[UnionLayout]

    def __init_subclass__(cls, *, size: int | None = None, anonymous: bool = False) -> None:
        frame = inspect.currentframe()
        scope = dict(frame.f_back.f_locals) if frame and frame.f_back else {}
        hints = get_type_hints(cls, localns=scope, include_extras=True)
        fields = []
        for name, annotation in hints.items():
            try:
                if name != "__layout__":
                    fields.append(read_field(name, annotation))
            except TypeError as error:
                raise TypeError(f"{cls.__name__}.{name}: {error}") from None
        cls.__layout__ = UnionLayout(cls, fields, size=size, anonymous=anonymous)
        for field in fields:
            setattr(cls, field.name, _member(field.name))

    def __new__(cls, data: bytes = b"", /, **members: Any) -> Self:
        """Start from ``data``, padded with zeros, and store the members over it."""
        try:
            return super().__new__(cls, cls.__layout__.write(data, members))
        except FieldError as error:
            raise ValueError(f"{cls.__name__}{error.path}: {error.problem}") from None


def _member(name: str) -> property:
    def read(union: Union) -> Any:
        try:
            return union.__layout__.read(union, name)
        except FieldError as error:
            raise DecodeError(
                f"{type(union).__name__}.{name}{error.path}: {error.problem}"
            ) from None

    return property(read)
