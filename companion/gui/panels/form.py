"""A form for a type's fields. It writes the message as it would be typed: ``Fire(x=1)``."""

import ast
from enum import Enum
from typing import Any

from imgui_bundle import imgui

from vgc_multiplayer.messages.codecs import Array, Boolean, Codec, EnumCodec, Number, String
from vgc_multiplayer.messages.layout import Compound, Layout, UnionLayout
from vgc_multiplayer.messages.parser import parse
from vgc_multiplayer.messages.text import describe, name_of

from ..toolkit import controls, theme

_NAME_WIDTH = 170
_INDENT = 14
_HEIGHT = 24
_MAX_ITEMS = 16  # A longer list gets one box, not a row for each item.
_MAX_HINT = 60


class Form:
    """A field that is left empty is not written, and so takes its default, its tag or zero."""

    def __init__(self, name: str, layout: Layout) -> None:
        self.name, self._layout = name, layout
        self._boxes: dict[str, controls.TextBox] = {}
        self._choices: dict[str, str] = {}
        self._entered = False
        self.mistake = ""
        """Names a box whose text is no value at all. The parser finds every other mistake."""
        try:
            self._defaults = parse(f"{name}()", [layout])
        except ValueError:
            self._defaults = layout.zero()

    def draw(self) -> tuple[str, bool]:
        """Return the message as text, and whether Enter was pressed in a box."""
        self._entered, self.mistake = False, ""
        with controls.style(item_spacing=(theme.GAP, 4), frame_padding=(10, 4)):
            arguments = self._members(self._layout, self._defaults, "", 0)
        return f"{self.name}({', '.join(arguments)})", self._entered

    def _members(self, layout: Layout, default: Any, path: str, depth: int) -> list[str]:
        arguments = []
        for field in layout.fields:
            codec, inner = field.codec, f"{path}.{field.name}"
            if isinstance(codec, UnionLayout):
                member = self._union(
                    "union" if codec.anonymous else field.name, codec, inner, depth
                )
                arguments.append(
                    member if codec.anonymous or not member else f"{field.name}=union({member})"
                )
            elif value := self._value(
                field.name, codec, getattr(default, field.name), inner, depth
            ):
                arguments.append(f"{field.name}={value}")
        return list(filter(None, arguments))

    def _union(self, label: str, union: UnionLayout, path: str, depth: int) -> str:
        self._label(label, depth)
        if not (name := self._choose(path, list(union.named), "choose a member")):
            return ""
        codec, inner = union.named[name].codec, f"{path}.{name}"
        if isinstance(codec, Layout):
            fields = self._members(codec, codec.zero(), inner, depth + 1)
            return f"{name}={name_of(codec)}({', '.join(fields)})"
        value = self._value(name, codec, codec.zero(), inner, depth + 1)
        return f"{name}={value or describe(codec.zero(), codec)}"

    def _value(self, label: str, codec: Codec, default: Any, path: str, depth: int) -> str:
        """Draw the rows for one value, and return its text, or nothing if it was left alone."""
        if isinstance(codec, Layout):
            self._label(label, depth, alone=True)
            fields = self._members(codec, default, path, depth + 1)
            return f"{name_of(codec)}({', '.join(fields)})" if fields else ""
        if (
            isinstance(codec, Array)
            and isinstance(codec.item, Compound)
            and 0 < len(default) <= _MAX_ITEMS
        ):
            self._label(label, depth, alone=True)
            items = [
                self._value(f"[{at}]", codec.item, item, f"{path}[{at}]", depth + 1)
                for at, item in enumerate(default)
            ]
            whole = (
                text or describe(item, codec.item)
                for text, item in zip(items, default, strict=True)
            )
            return f"[{', '.join(whole)}]" if any(items) else ""
        self._label(label, depth)
        hint = default.name if isinstance(default, Enum) else describe(default, codec)[:_MAX_HINT]
        if isinstance(codec, EnumCodec):
            return self._choose(path, list(codec.enum.__members__), hint)
        if isinstance(codec, Boolean):
            return self._choose(path, ["true", "false"], hint.lower())
        if path not in self._boxes:
            self._boxes[path] = controls.TextBox(path)
            if len(self._boxes) == 1:
                self._boxes[path].focus()
        box = self._boxes[path]
        self._entered |= box.draw(controls.next_rect(_HEIGHT), _hint(codec, default, hint))
        if isinstance(codec, String):
            return box.text and repr(box.text)
        bare = isinstance(codec, Array) and not box.text.lstrip().startswith(("[", "hex("))
        text = f"[{box.text}]" if bare and box.text.strip() else box.text.strip()
        try:
            ast.parse(text or "0", mode="eval")
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            self.mistake = self.mistake or f"{path[1:]}: that is not a number or a plain value"
        return text

    def _label(self, label: str, depth: int, *, alone: bool = False) -> None:
        row = controls.next_rect(_HEIGHT)
        with controls.font(mono=True):
            cell = row._replace(w=_NAME_WIDTH - 8).cut_left(depth * _INDENT)[1]
            controls.write(cell, label, theme.DIM if alone else theme.TEXT)
        imgui.dummy((_NAME_WIDTH - theme.GAP, _HEIGHT))
        if not alone:
            imgui.same_line()

    def _choose(self, path: str, names: list[str], hint: str) -> str:
        chosen = self._choices.get(path, "")
        self._choices[path] = controls.choice(path, names, chosen, theme.TEXT, hint)
        return self._choices[path]


def _hint(codec: Codec, default: Any, text: str) -> str:
    if isinstance(codec, String):
        return default or (f"up to {codec.count} bytes of text" if codec.count else "text")
    if isinstance(codec, Number):
        kind = "f" if codec.is_float else "i" if codec.signed else "u"
        return f"{text:<8} {kind}{8 * codec.size}"
    return text
