"""Operations on any game's state: validation, copying and blending."""

import functools
import math
from collections.abc import Callable, Iterable, Iterator
from enum import Flag
from operator import attrgetter
from typing import Any, TypeVar

from ..messages import DecodeError, Message
from ..messages.codecs import Array, Codec, EnumCodec, Number
from ..messages.layout import Layout, layout_of
from .rules import MAX_STATE, I, Rules, S

M = TypeVar("M", bound=Message)
Path = tuple[object, ...]

_Check = Callable[[Any], bool]
_Blend = Callable[[Any, Any, float, float], Any]


def decode_strictly(cls: type[M], data: bytes) -> M:
    """Decode a peer's bytes, raising only ``DecodeError``.

    It also refuses a NaN, an infinity, an unknown enum value, and whatever the class's own
    ``__post_init__`` refuses.
    """
    try:
        message = cls.decode(data)
    except DecodeError:
        raise
    except Exception as error:
        raise DecodeError(f"{cls.__name__} refused its values: {error!r}") from error
    if fault := fault_in(message):
        raise DecodeError(fault)
    return message


def encode_strictly(message: Message) -> bytes:
    """Encode, and raise ``ValueError``, naming the field, for whatever a peer would refuse."""
    data = message.encode()
    if _checker(message.__layout__) and (fault := fault_in(message)):
        raise ValueError(fault)
    if len(data) > MAX_STATE:
        raise ValueError(f"{type(message).__name__} takes {len(data):,} bytes, over {MAX_STATE:,}")
    return data


def fault_in(message: Message) -> str | None:
    """Name the first NaN, infinity or unknown enum value, if there is one."""
    return fault_in_value(message, layout_of(message), type(message).__name__)


def fault_in_value(value: Any, codec: Codec, name: str) -> str | None:
    """Like ``fault_in``, for a value of any type. The text begins with ``name``."""
    check = _checker(codec)
    return None if check is None or check(value) else name + _fault(value, codec)


def _fault(value: Any, codec: Codec) -> str:
    if isinstance(codec, Layout):
        parts = [(f".{f.name}", getattr(value, f.name), f.codec) for f in codec.fields]
    elif isinstance(codec, Array):
        parts = [(f"[{index}]", item, codec.item) for index, item in enumerate(value)]
    elif isinstance(codec, EnumCodec):
        return f" is {value}, an unknown enum value"
    else:
        return f" is {value}: a NaN or an infinity cannot be sent"
    return next(
        step + _fault(part, inner)
        for step, part, inner in parts
        if (check := _checker(inner)) and not check(part)
    )


@functools.cache
def _checker(codec: Codec) -> _Check | None:
    """A function that says whether a value is valid, or None if every value is."""
    if isinstance(codec, Layout):
        checks = [(f.name, check) for f in codec.fields if (check := _checker(f.codec))]

        def check_fields(value: Any) -> bool:
            for name, check in checks:  # noqa: SIM110 (this loop is much the faster)
                if not check(getattr(value, name)):
                    return False
            return True

        return check_fields if checks else None
    if isinstance(codec, Array):
        each = _checker(codec.item)
        return (lambda items: all(map(each, items))) if each else None
    if isinstance(codec, EnumCodec):
        named = codec.enum.__members__.values()
        members = {*named, *(member.value for member in named)}
        if issubclass(codec.enum, Flag):  # Its combinations are instances too, but have no name.
            return members.__contains__
        return lambda value: isinstance(value, codec.enum) or value in members
    if isinstance(codec, Number) and codec.is_float:  # A finite Range keeps them out by itself.
        bounded = codec.bounds and math.isfinite(codec.bounds.high - codec.bounds.low)
        return None if bounded else math.isfinite
    return None


def neutral_input(cls: Any) -> Any:
    """Return the input of a player who touches nothing: its defaults, or else zeros."""
    try:
        return cls()
    except TypeError:
        return layout_of(cls).zero()


def clone(message: M) -> M:
    return blend(message, message, 0.0, 0.0)


def blend(old: M, new: M, share: float, leap: float) -> M:
    """A new message, ``share`` of the way from one to the other.

    Only floats move, and only if they differ by at most ``leap``. The rest keep their old values.
    A float that ``Wraps`` goes the short way round.
    """
    blended: M = _blender(layout_of(old))(old, new, share, leap)
    return blended


def _is_float(codec: Codec) -> bool:
    return isinstance(codec, Number) and codec.is_float


def _period(codec: Codec) -> float | None:
    return codec.period if isinstance(codec, Number) else None


def _turned(old: float, new: float, share: float, period: float) -> float:
    """Blend two values of a float that wraps, the short way round."""
    value = old + math.remainder(new - old, period) * share
    if abs(new - old) <= period / 2:
        return value
    # The game has just wrapped the value, so wrap the blend in the same way: into a turn that is
    # centred on 0 if the game uses negative values, and otherwise into one that starts at 0.
    start = -period / 2 if min(old, new) < 0 else 0.0
    return start + (value - start) % period


@functools.cache
def _blender(codec: Codec) -> _Blend:
    if isinstance(codec, Layout):
        return _struct_blender(codec)
    if isinstance(codec, Array):
        each = _blender(codec.item)
        return lambda old, new, share, leap: [
            each(a, b, share, leap) for a, b in _paired(old, new if share else old)
        ]
    if period := _period(codec):
        return lambda a, b, share, leap: (
            _turned(a, b, share, period) if abs(math.remainder(b - a, period)) <= leap else a
        )
    if _is_float(codec):
        return lambda a, b, share, leap: a + (b - a) * share if abs(b - a) <= leap else a
    return lambda old, new, share, leap: old


def _struct_blender(layout: Layout) -> _Blend:
    cls, fields = layout.cls, list(enumerate(layout.fields))
    getters = [attrgetter(field.name) for _, field in fields]
    read = attrgetter(*layout.named) if len(fields) > 1 else lambda m: [get(m) for get in getters]
    floats = [(index, _period(field.codec)) for index, field in fields if _is_float(field.codec)]
    nested = [(i, _blender(f.codec)) for i, f in fields if isinstance(f.codec, Layout | Array)]

    def blend_struct(old: Any, new: Any, share: float, leap: float) -> Any:
        values = list(earlier := read(old))
        later = read(new) if share else earlier
        for index, period in floats if share else ():
            change = later[index] - earlier[index]
            if abs(math.remainder(change, period) if period else change) > leap:
                values = list(earlier)  # Hold the other floats too, or it would slide on one axis.
                break
            if period:
                values[index] = _turned(earlier[index], later[index], share, period)
            else:
                values[index] += change * share
        for index, inner in nested:
            values[index] = inner(earlier[index], later[index], share, leap)
        return cls(*values)

    return blend_struct


def _paired(old: list[Any], new: list[Any]) -> Iterator[tuple[Any, Any]]:
    """Pair each old item with the same item in the new list: by id if it has one, or by index."""
    if old is not new and old and hasattr(old[0], "id"):
        later = {item.id: item for item in new}
        new = [later.get(item.id, item) for item in old]
    return zip(old, new if len(old) == len(new) else old, strict=True)


def add_new_items(target: Message, later: Message) -> None:
    """Add to each list in ``target`` the items that only ``later`` has."""
    for field in layout_of(target).fields:
        ours, theirs = getattr(target, field.name), getattr(later, field.name)
        if isinstance(field.codec, Layout):
            add_new_items(ours, theirs)
        elif isinstance(field.codec, Array) and len(theirs) > len(ours):
            if hasattr(theirs[0], "id"):
                known = {item.id for item in ours}
                ours += [item for item in theirs if item.id not in known][: len(theirs) - len(ours)]
            else:
                ours += theirs[len(ours) :]


def overwrite(target: Message | None, source: Message | None) -> None:
    """Give one message the fields of another, which is not copied. Either may be missing."""
    if target is not None and type(source) is type(target):
        for name in layout_of(target).named:
            setattr(target, name, getattr(source, name))


def take_others_from(past: S, present: S, rules: Rules[S, I], me: int, players: Iterable[int]) -> S:
    """Put the other players' past avatars in a predicted world, which lacks their inputs."""
    mine = rules.avatar(present, me)
    for player in players:
        try:
            theirs, earlier = rules.avatar(present, player), rules.avatar(past, player)
        except (LookupError, StopIteration, ValueError):  # They are not in the state yet.
            continue
        if theirs is not mine and theirs is not present:
            overwrite(theirs, earlier)
    return present


def floats_of(
    message: Message, path: Path = ()
) -> Iterator[tuple[Path, Message, dict[str, float | None]]]:
    """Yield each struct that has floats.

    Each result is a path that finds the struct in a later state too, the struct itself, and its
    floats' names, each with its period if it wraps.
    """
    fields = layout_of(message).fields
    if periods := {field.name: _period(field.codec) for field in fields if _is_float(field.codec)}:
        yield path, message, periods
    for name, codec, *_ in fields:
        if isinstance(codec, Layout):
            yield from floats_of(getattr(message, name), (*path, name))
        elif isinstance(codec, Array) and isinstance(codec.item, Layout):
            for index, item in enumerate(getattr(message, name)):
                key = getattr(item, "id", index)
                yield from floats_of(item, (*path, name, key if isinstance(key, int) else index))


def differ(first: Any, second: Any, tolerance: float) -> bool:
    """Whether two values are unequal, apart from floats that are within the tolerance."""
    if first == second:
        return False
    if isinstance(first, Message) and type(first) is type(second):
        names = layout_of(first).named
        return any(differ(getattr(first, n), getattr(second, n), tolerance) for n in names)
    if isinstance(first, list) and len(first) == len(second):
        return any(differ(a, b, tolerance) for a, b in zip(first, second, strict=True))
    return not (float in (type(first), type(second)) and abs(first - second) <= tolerance)
