"""Which of a header's text and macros a missing include might change.

None of this is an error to the compiler: an ``#if`` takes an unknown macro for undefined, and a
``#pragma pack(pop)`` with nothing to pop is ignored.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from clang.cindex import CursorKind

from .translation_unit import DIRECTIVE, NAME, STANDARD, TranslationUnit, children, place, place_at

SDK = re.compile(
    r"""(32blit/)?(
        32blit | contrib | audio/(audio|mp3-stream|wav-stream)
        | engine/(api|api_private|api_version|engine|fast_code|file|input|menu|multiplayer|particle
            |profiler|running_average|save|timer|tweening|version)
        | graphics/(blend|color|font|jpeg|mode7|surface|tilemap)
        | math/(constants|geometry|interpolation)
        | types/(map|mat3|mat4|point|rect|size|vec2|vec3)
    )\.h(pp)?""",
    re.VERBOSE,
)
SDK_MACRO = re.compile(rb"BLIT_\w+|CHANNEL_COUNT")
"""All that the SDK's headers define which an ``#if`` could test."""

# The SDK's build writes assets.hpp, which declares arrays and nothing else.
_LIBRARY = re.compile(r"(assets\.hpp|(pico|hardware|sys|SDL2)/\w+\.h|(SDL|unistd|errno)\.h)")

_INCLUDED = re.compile(rb'["<]([^">\n]+)[">]')

_OPENS = (b"if", b"ifdef", b"ifndef")
_DEFINITION = re.compile(rb"\s*(\w+)(?:\(([^)]*)\))?(.*)", re.DOTALL)
_PACK = re.compile(rb"\s*pack\s*\(([^)]*)\)")
_LONE_MACRO = re.compile(rb"^[ \t]*(\w*PACK\w*)", re.MULTILINE)
# These match the words of a macro's or a file's name, joined by spaces.
_PACKS = re.compile(r"\b((psh|push|pop)?pack(ed|ing|on|off)?)\d*\b")
_BEGINS = re.compile(r"\b(begin|start|push|on|pshpack\d*|pushpack\d*|packon)\b")
_ENDS = re.compile(r"\b(end|stop|pop|off|poppack|packoff)\b")


def is_opaque(name: str) -> bool:
    """Whether a missing include may be the game's own, and so define any macro or packing."""
    return not (STANDARD.fullmatch(name) or SDK.fullmatch(name) or _LIBRARY.fullmatch(name))


class Segment(NamedTuple):
    """One directive, or the text between two."""

    file: str
    start: int
    end: int
    directive: bytes
    """Such as ``b"ifndef"``. Empty for text."""
    text: bytes
    """What follows the directive's name, with comments and strings blanked out."""
    absent: str = ""
    """The name in an ``#include`` that was not read, because it is not found or is skipped."""


def _segments_of(unit: TranslationUnit) -> list[Segment]:
    """The text in the order in which the preprocessor reads it, across includes."""
    entered: dict[str, list[tuple[int, str]]] = {}
    for inclusion in unit.parsed.get_includes():
        place = inclusion.location.offset, inclusion.include.name
        entered.setdefault(inclusion.source.name, []).append(place)

    def read(file: str) -> Iterator[Segment]:
        code, at = unit.code(file), 0
        for found in DIRECTIVE.finditer(code):
            start, end = found.span()
            yield Segment(file, at, start, b"", code[at:start])
            segment, at = Segment(file, start, end, found[1], found[2]), end
            if segment.directive != b"include":
                yield segment
            elif place := next((p for p in entered.get(file, ()) if start <= p[0] <= end), None):
                entered[file].remove(place)
                yield segment
                yield from read(place[1])
            else:
                name = _INCLUDED.search(unit.sources[file], found.start(2), end)
                text = name[1].decode() if name else ""
                was_read = unit.is_compiled(file, start) and text not in unit.missing
                yield segment._replace(absent="" if was_read else text)
        yield Segment(file, at, len(code), b"", code[at:])

    return [segment for segment in read(unit.main) if segment.directive or segment.text.strip()]


class Span(NamedTuple):
    file: str
    start: int
    end: int
    reason: str = ""

    def overlaps(self, other: "Span") -> bool:
        return self.file == other.file and self.start <= other.end and other.start <= self.end


class MissingIncludes:
    """The doubtful text and macros of one translation unit, each with the reason in words."""

    def __init__(self, unit: TranslationUnit) -> None:
        self.spans: list[Span] = []
        self.macros: dict[bytes, str] = {}
        self._unit, self._segments = unit, _segments_of(unit)
        cursors = children(unit.parsed.cursor)
        definitions = [c for c in cursors if c.kind == CursorKind.MACRO_DEFINITION]
        self.defined = {definition.spelling.encode() for definition in definitions}
        """Every macro that is defined anywhere."""
        # The target decides PICO_BUILD and TARGET_32BLIT_HW, so no include can.
        self._known_macros = {b"defined", b"true", b"false", b"PICO_BUILD", b"TARGET_32BLIT_HW"}
        """The macros whose state is certain, at the point that the scan has reached."""
        self._known_macros |= {flag[2:].encode() for flag in unit.flags if flag[:2] == "-U"}
        for definition in definitions:
            if not (file := definition.location.file) or file.name not in unit.sources:
                self._known_macros.add(definition.spelling.encode())
        self.defined |= self._known_macros
        self._macro_uses: dict[bytes, set[bytes]] = {}
        """The names in each macro's body."""
        self._opaque_includes: dict[int, str] = {}
        """The missing includes that may define anything, by their segment's index."""
        self._lacks_sdk = False
        self._find_conditionals()
        self._spread_to_macros()
        self._find_packing()

    def _find_conditionals(self) -> None:
        opened: list[tuple[int, list[str]]] = []
        for index, segment in enumerate(self._segments):
            if segment.directive in _OPENS:
                opened.append((index, []))
            if opened and segment.directive in (*_OPENS, b"elif"):
                first = self._segments[opened[-1][0]]
                if self._is_compiled(first) and not self._is_guard(index):
                    opened[-1][1].extend(self._reasons_for_doubt(segment))
            elif opened and segment.directive == b"endif":
                start, reasons = opened.pop()
                if reasons:
                    self._doubt_block(start, index, reasons[0])
            elif segment.directive in (b"define", b"undef") and self._is_compiled(segment):
                if found := _DEFINITION.match(segment.text):
                    self._known_macros.add(found[1])
                    parameters = NAME.findall(found[2] or b"")
                    self._macro_uses[found[1]] = set(NAME.findall(found[3])).difference(parameters)
            elif segment.absent and self._was_not_found(segment, opened[-1][0] if opened else None):
                self._note_missing(index, segment)

    def _is_compiled(self, segment: Segment) -> bool:
        return self._unit.is_compiled(segment.file, segment.start)

    def _was_not_found(self, include: Segment, opening: int | None) -> bool:
        """Whether an include was not found, by the compiler or by a ``__has_include`` around it."""
        if self._is_compiled(include):
            return True
        around = None if opening is None else self._segments[opening]
        if not (around and b"__has_include" in around.text and self._is_compiled(around)):
            return False
        return include.absent.encode() in self._unit.sources[around.file][around.start : around.end]

    def _note_missing(self, index: int, include: Segment) -> None:
        self._lacks_sdk |= bool(SDK.fullmatch(include.absent))
        if is_opaque(include.absent):
            self._opaque_includes[index] = include.absent
            # It matters to a struct or an enum that it stands inside.
            reason = f"it includes {include.absent}, which is not found (add -I)"
            self.spans.append(Span(include.file, include.start, include.start, reason))

    def _is_guard(self, index: int) -> bool:
        """Whether this opens an include guard, and not the default of a setting."""
        opening = self._segments[index]
        names = [name for name in NAME.findall(opening.text) if name != b"defined"]
        if len(names) != 1 or not (opening.directive == b"ifndef" or b"!" in opening.text):
            return False
        depth, bodies, inside = 0, [], []
        for at in range(index, len(self._segments)):
            if (segment := self._segments[at]).file != opening.file:
                continue
            depth += (segment.directive in _OPENS) - (segment.directive == b"endif")
            if not depth:
                break
            inside.append(segment.directive)
            if segment.directive == b"define" and segment.text.split()[:1] == names:
                bodies.append(segment.text.split()[1:])
        ends_file = not self._unit.code(segment.file)[segment.end :].strip()
        if ends_file and len(inside) > 2:
            return bodies in ([[]], [[b"1"]], [names])
        return bodies == [[]] and b"" in inside

    def _reasons_for_doubt(self, condition: Segment) -> Iterator[str]:
        """Why we cannot be sure of a condition, for each name that it tests."""
        waiting, seen = NAME.findall(condition.text), set()
        if b"__has_include" in waiting:
            waiting = NAME.findall(re.sub(rb"<[^>]*>", b"", condition.text))
        while waiting:
            if (name := waiting.pop(0)) in seen:
                continue
            seen.add(name)
            if name in self.macros:
                yield self.macros[name]
            elif name in self._known_macros:
                if condition.directive in (b"if", b"elif") and b"defined" not in seen:
                    waiting += sorted(self._macro_uses.get(name, ()))
            elif source := self._may_define(name):
                yield f"it depends on whether {source} defines {name.decode()}; add -I, -D or -U"

    def _may_define(self, name: bytes) -> str | None:
        if name[:1] == b"_":  # Such names are reserved for the compiler.
            return None
        if self._opaque_includes:
            return ", ".join(dict.fromkeys(self._opaque_includes.values()))
        if name.startswith(b"PICO_") and "-DPICO_BUILD=1" in self._unit.flags:
            return "the console's build"
        return "the SDK" if self._lacks_sdk and SDK_MACRO.fullmatch(name) else None

    def _doubt_block(self, first: int, last: int, reason: str) -> None:
        inside = self._segments[first : last + 1]
        for segment in inside:
            if segment.directive in (b"define", b"undef") and (
                found := _DEFINITION.match(segment.text)
            ):
                self.macros[found[1]] = reason
        packs = any(
            segment.directive == b"pragma" and _PACK.match(segment.text) for segment in inside
        )
        self._doubt(first, len(self._segments) if packs else last, reason)

    def _doubt(self, first: int, last: int, reason: str) -> None:
        """Mark the segments from ``first`` to ``last`` as doubtful."""
        spans: list[Span] = []
        for segment in self._segments[first : last + 1]:
            if spans and spans[-1].file == segment.file and spans[-1].end <= segment.start:
                spans[-1] = spans[-1]._replace(end=segment.end)
            else:
                spans.append(Span(segment.file, segment.start, segment.end, reason))
        self.spans += spans

    def _spread_to_macros(self) -> None:
        """A macro that uses a doubtful one is doubtful too."""
        users: dict[bytes, list[bytes]] = {}
        for name, used in self._macro_uses.items() if self.macros else ():
            for each in used:
                users.setdefault(each, []).append(name)
        waiting = list(self.macros)
        while waiting:
            for user in users.get(name := waiting.pop(), ()):
                if user not in self.macros:
                    self.macros[user] = self.macros[name]
                    waiting.append(user)

    def _find_packing(self) -> None:
        """Doubt the text between the two ends of a packing, where we have seen only one."""
        if not self._opaque_includes:
            return
        self._find_unseen_beginnings()
        for warning in self._unit.unmatched_packs:
            file, offset = warning.location.file.name, warning.location.offset
            for index, segment in enumerate(self._segments):
                if segment.file == file and segment.start <= offset <= segment.end:
                    pop = "pop" in warning.spelling
                    self._doubt_unmatched(index, place(warning), offset, closes=pop)
                    break
        is_packed = False
        for index, segment in enumerate(self._segments):
            pack = _PACK.match(segment.text) if segment.directive == b"pragma" else None
            if pack and self._is_compiled(segment):
                if not (is_packed or pack[1].strip()):  # `#pragma pack()` ends what nothing began.
                    self._doubt_unmatched(index, self._place(segment), segment.start, closes=True)
                is_packed = bool(pack[1].strip())

    def _doubt_unmatched(self, index: int, where: str, offset: int, *, closes: bool) -> None:
        others = [at for at in self._opaque_includes if (at < index) == closes]
        if not others:
            return
        names = ", ".join(dict.fromkeys(self._opaque_includes[at] for at in others))
        verb = "begin" if closes else "end"
        reason = f"{names} may {verb} the packing of the #pragma pack at {where} (add -I)"
        if closes:
            self._doubt(others[0], index - 1, reason)
            self.spans.append(
                Span(self._segments[index].file, self._segments[index].start, offset, reason)
            )
        else:
            self._doubt(others[0], len(self._segments), reason)

    def _find_unseen_beginnings(self) -> None:
        """Doubt what follows an unknown ``PACK_BEGIN``, ``pack_push.h`` or ``pack(push, N)``."""
        reason = ""
        for index, segment in enumerate(self._segments):
            start = segment.start
            for offset, name, begins in self._packing_marks(index, segment):
                if reason:
                    self.spans.append(Span(segment.file, start, offset, reason))
                missing = ", ".join(dict.fromkeys(self._opaque_includes.values()))
                start = offset
                reason = f"{name} may pack it; not found: {missing} (add -I)" if begins else ""
            if reason:
                self.spans.append(Span(segment.file, start, segment.end, reason))

    def _packing_marks(self, index: int, segment: Segment) -> Iterator[tuple[int, str, bool]]:
        """Where a packing of unknown size begins or ends, what says so, and whether it begins."""
        named = (
            [(segment.start, self._opaque_includes[index])]
            if index in self._opaque_includes
            else []
        )
        for macro in () if segment.directive else _LONE_MACRO.finditer(segment.text):
            if macro[1] not in self.defined:
                named.append((segment.start + macro.start(1), macro[1].decode()))
        for offset, name in named:
            words = " ".join(re.findall(r"[a-z]+\d*", name.lower()))
            if _PACKS.search(words) and (_BEGINS.search(words) or _ENDS.search(words)):
                yield offset, name, not _ENDS.search(words)
        if segment.directive == b"pragma" and (pack := _PACK.match(segment.text)):
            last = pack[1].split(b",")[-1].strip()
            if last.isupper() and (last not in self.defined or last in self.macros):
                yield segment.start, last.decode(), b"pop" not in pack[1]
            elif last in (b"", b"pop"):
                yield segment.start, "", False

    def _place(self, segment: Segment) -> str:
        return place_at(
            segment.file, 1 + self._unit.code(segment.file).count(b"\n", 0, segment.start)
        )
