"""Deciding which of several types a message is."""

import struct
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from .codecs import Codec, DecodeError
from .kinds import Guard, Guards
from .layout import Layout, compounds_in
from .measures import ending_of, may_stop_short, pad_to_struct
from .message import Message
from .text import name_of

_MAX_SIZES = 4096
_MAX_CHOICES = 256


class _Choice(NamedTuple):
    best: list[Layout]
    """The best of the types whose full size is the message's."""
    short_rivals: list[Layout]
    """Larger types that would outrank ``best``, if their size fields say that they stop here."""
    certain: type[Message] | None
    """The class to decode with, if there is one best type and no short rival."""


class _SameSize(NamedTuple):
    """The types that a message of one size could be."""

    whole: list[Layout]
    short: list[Layout]
    """Larger structs, which may have been sent only as far as they are used."""
    read_key: Callable[[bytes], object]
    """Reads the bytes of a message that decide between these types."""
    choices: dict[object, _Choice]
    """A cache, by what ``read_key`` returns."""


class Matcher:
    """Picks a message's type from those whose size, tags and kind fit it.

    It prefers a type with tags, then one whose hints match, then one that is no part of another.

    Args:
        layouts: The types.
        parts: Those known to be part of others, beyond what their fields and bases show.
    """

    def __init__(self, layouts: Iterable[Layout], parts: Iterable[Layout] = ()) -> None:
        self.layouts = list(layouts)
        self._parts = {*parts, *(part for whole in self.layouts for part in _parts_of(whole))}
        self._guards = Guards(self.layouts)
        self._stopping_short = list(filter(may_stop_short, self.layouts))
        self._sizes: dict[int, _SameSize] = {}

    def best(self, data: bytes) -> list[Layout]:
        """The types that fit best: none, one, or several that nothing tells apart."""
        best, short_rivals, _ = self._choice(data)
        if short_rivals and (
            short := [layout for layout in short_rivals if ending_of(layout, data)]
        ):
            return self._highest(short, data)
        return best

    def decode(self, data: bytes) -> Message:
        """Decode a message as the one type that fits best. Raises ``DecodeError``."""
        # Nearly every message takes this path, so it repeats the look-up of _choice to save a call.
        same = self._sizes.get(len(data))
        if same and (choice := same.choices.get(same.read_key(data))) and choice.certain:
            return choice.certain.decode(data)
        best = self.best(data)
        if len(best) != 1:
            raise self.explain_mismatch(data, best)
        layout = best[0]
        cls: type[Message] = layout.cls
        return cls.decode(data if layout.payload else pad_to_struct(layout, data))

    def explain_mismatch(self, data: bytes, best: list[Layout]) -> DecodeError:
        """Say why ``best`` did not find exactly one type."""
        size = len(data)
        if best:
            names = " and ".join(map(name_of, best))
            return DecodeError(f"{size} bytes fit {names}; give them different type bytes or tags")
        whole = self._of_size(size).whole
        # Either the tag is right and the size is not, or the reverse: that type can say which.
        near = [each for each in self.layouts if _is_tagged(each) and each.tags_match(data)]
        for layout in (near or [each for each in whole if each.tags])[:1]:
            try:
                layout.methods[1](layout.cls, data)
            except DecodeError as error:
                return error
        other_kinds = {
            name_of(layout): guard
            for layout in whole
            for guard in self._guards_of(layout)
            if layout.tags_match(data) and not guard.passes(data)
        }
        if other_kinds:
            kind = next(iter(other_kinds.values())).describe(data)
            return DecodeError(f"{size} bytes fit only {' and '.join(other_kinds)}, but {kind}")
        typed = data and any(layout.type_byte is not None for layout in self.layouts)
        first = f" or the type byte {data[0]}" if typed else ""
        return DecodeError(f"no type has {size} bytes{first}")

    def _of_size(self, size: int) -> _SameSize:
        if same := self._sizes.get(size):
            return same
        whole = [layout for layout in self.layouts if layout.fits(size)]
        short = [layout for layout in self._stopping_short if size < layout.size]
        read = set()
        for layout in whole + short:
            spans = [(tag.start, tag.width) for tag in layout.tags]
            spans += [(guard.start, guard.width) for guard in self._guards_of(layout)]
            if layout.type_byte is not None:
                spans.append((0, 8))
            if len(whole) + len(short) > 1:
                spans += layout.tested_bits()
            read |= {at for bit, width in spans for at in range(bit // 8, (bit + width + 7) // 8)}
        end = min(size, max(read, default=-1) + 1)
        form = struct.Struct("".join("B" if at in read else "x" for at in range(end)))
        same = _SameSize(whole, short, form.unpack_from, {})
        if len(self._sizes) < _MAX_SIZES:
            self._sizes[size] = same
        return same

    def _choice(self, data: bytes) -> _Choice:
        same = self._of_size(len(data))
        if choice := same.choices.get(key := same.read_key(data)):
            return choice
        best = self._highest([x for x in same.whole if self._passes_tags_and_guards(x, data)], data)
        short = [x for x in same.short if self._passes_tags_and_guards(x, data)]
        short = [x for x in short if all(self._short_outranks(x, whole, data) for whole in best)]
        choice = _Choice(best, short, best[0].cls if len(best) == 1 and not short else None)
        if len(same.choices) < _MAX_CHOICES:
            same.choices[key] = choice
        return choice

    def _short_outranks(self, short: Layout, whole: Layout, data: bytes) -> bool:
        if short.payload:
            return self._rank(short, data) > self._rank(whole, data)
        # A union's member fits many sizes by chance, so it outranks only an unlabelled part.
        return whole in self._parts and not any(self._rank(whole, data)[:2])

    def _passes_tags_and_guards(self, layout: Layout, data: bytes) -> bool:
        return layout.tags_match(data) and all(g.passes(data) for g in self._guards_of(layout))

    def _guards_of(self, layout: Layout) -> list[Guard]:
        return self._guards.of(layout, part=layout in self._parts)

    def _highest(self, fitting: list[Layout], data: bytes) -> list[Layout]:
        if len(fitting) < 2:
            return fitting
        ranks = [self._rank(layout, data) for layout in fitting]
        top = max(ranks)
        return [layout for layout, rank in zip(fitting, ranks, strict=True) if rank == top]

    def _rank(self, layout: Layout, data: bytes) -> tuple[int, ...]:
        passed = [hint.passes(data) for hint in layout.hints]
        selects = any(layout.selected(layout.named[name], data) for name in layout.unions)
        hinted = sum(passed) + selects if all(passed) else -1
        whole = layout not in self._parts
        tags = len(layout.tags) + (layout.type_byte is not None)
        return bool(tags), whole or hinted > 0, hinted, whole, tags


def _is_tagged(layout: Layout) -> bool:
    return bool(layout.tags) or layout.type_byte is not None


def _parts_of(whole: Layout) -> Iterator[Codec]:
    yield from filter(None, (vars(base).get("__layout__") for base in whole.cls.__mro__[1:]))
    yield from compounds_in(whole)
