"""``main.cpp``: a first program for a game, which links, plays and draws something.

The buttons and the picture are guesses from the fields' names, for the maker to replace.
"""

from collections.abc import Iterator
from importlib.resources import files
from string import Template

from vgc_multiplayer.messages.codecs import Array, Boolean, Codec, Number
from vgc_multiplayer.messages.layout import Field, Layout, layout_of

from . import literals
from .model import Model
from .structs import TypeWriter, indented

_ACROSS, _DOWN = ("DPAD_RIGHT", "DPAD_LEFT"), ("DPAD_DOWN", "DPAD_UP")
_AXES = {"x": _ACROSS, "dx": _ACROSS, "turn": _ACROSS, "y": _DOWN, "dy": _DOWN, "move": _DOWN}
_DIRECTIONS = ("left", "right", "up", "down")


def starter(model: Model, header: str) -> str:
    """The program's source. ``header`` is the name of the game's header."""
    rules, names = model.rules, model.names
    handlers = [f"static void on_event(const game::{names[cls]} &) {{}}" for cls in rules.events]
    if handlers:
        handlers = ["", "// Each event comes once and in order.", *dict.fromkeys(handlers)]
    commands = [
        f"// bool queued = guest.command(game::{names[cls]}{{}});" for cls in rules.commands
    ]
    drawing = list(_drawing(model, layout_of(rules.state), "state", 0))
    return Template(files(__package__).joinpath("main.cpp.in").read_text("utf-8")).substitute(
        header=header,
        namespace=model.namespace,
        handlers=_block(handlers),
        controls=_block(list(_controls(model))),
        commands=_block(commands),
        drawing=_block(drawing),
    )


def _block(lines: list[str]) -> str:
    return "".join(f"\n{line}" for line in indented(lines))


def _controls(model: Model) -> Iterator[str]:
    layout, types = layout_of(model.rules.input), TypeWriter(model)
    spare = iter("ABXY")
    for field in layout.fields:
        target, word = f"input.{model.members[layout.cls][field.name]}", field.name.lower()
        kind, axis = types.type_of(field.codec), _AXES.get(word.rpartition("_")[2])
        if axis and _is_axis(field):
            yield f"{target} = {kind}(pressed(Button::{axis[0]}) - pressed(Button::{axis[1]}));"
        elif isinstance(field.codec, Boolean) and word in _DIRECTIONS:
            yield f"{target} = pressed(Button::DPAD_{word.upper()});"
        elif isinstance(field.codec, Boolean) and (button := next(spare, None)):
            yield f"{target} = pressed(Button::{button});"
        else:
            yield f"// {target} = ...;"


def _is_axis(field: Field) -> bool:
    """Whether it can hold -1, 0 and 1."""
    number = field.codec
    if not isinstance(number, Number) or field.bits == 1:
        return False
    if not (number.is_float or literals.limits_of(number.code)[0] < 0):
        return False
    return not number.bounds or (number.bounds.low <= -1 and number.bounds.high >= 1)


def _drawing(model: Model, codec: Codec, value: str, depth: int) -> Iterator[str]:
    """A dot for everything that has an x and a y."""
    if isinstance(codec, Array):
        item = f"item{depth or ''}"
        if body := list(_drawing(model, codec.item, item, depth + 1)):
            yield from (f"for (const auto &{item} : {value}) {{", *indented(body), "}")
    elif isinstance(codec, Layout):
        members = model.members[codec.cls]
        if {"x", "y"} <= {field.name for field in codec.fields if isinstance(field.codec, Number)}:
            yield f"dot(float({value}.{members['x']}), float({value}.{members['y']}));"
        for field in codec.fields:
            yield from _drawing(model, field.codec, f"{value}.{members[field.name]}", depth)
