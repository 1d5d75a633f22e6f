"""Settling which struct layout each end of a bridge has, and whether to convert between them."""

from collections.abc import Sequence
from enum import IntEnum, auto
from itertools import product
from typing import Any, NamedTuple

import click

from vgc_multiplayer.pipe.link.base import peer_layout
from vgc_multiplayer.pipe.link.gated import GatedLink
from vgc_multiplayer.pipe.transports.endpoint import Invitation, Serial, Share, parse_endpoint
from vgc_multiplayer.targets import LAYOUTS, Target

from ..traffic.decode import Types
from .options import take_types

_MACHINES = {"console": "a console", "web": "a web build"}


class Doubt(IntEnum):
    """How little an end shows of its layout."""

    NONE = auto()  # A console, a page, or a program that we started.
    PORT = auto()  # A serial port, which may turn out to be a console's.
    SOCKET = auto()  # A desktop build, a bridged console or a tool.
    FRIEND = auto()  # Any machine at all.


class End(NamedTuple):
    layouts: Sequence[Target | None]
    """The layouts that it may have. None stands for this system's."""
    doubt: Doubt = Doubt.NONE
    link: GatedLink | None = None
    """Its link, if the flags may set its layout."""


def end_at(endpoint: str, link: GatedLink) -> End:
    parsed = parse_endpoint(endpoint)
    if isinstance(parsed, Share | Invitation):
        return End(LAYOUTS, Doubt.FRIEND, link)
    if isinstance(parsed, Serial) and parsed.console:
        return End(["console"])
    if isinstance(parsed, Serial):
        return End(["console", None], Doubt.PORT, link)
    shown = peer_layout(link)
    return End([shown]) if shown else End([None], Doubt.SOCKET, link)


def take_types_for(a: End, b: End, options: dict[str, Any]) -> Types | None:
    """As ``take_types``, but refuse to guess where the two ends' layouts may differ.

    The end that is more in doubt takes its layout from the flags: ``--convert --layout`` names it,
    and ``--no-convert`` says that it is the other end's.
    """
    near, far = sorted([a, b], key=lambda end: end.doubt)
    convert = options["convert"]
    if convert and options["types"] is None:
        raise click.UsageError("--convert needs --types, to know the messages' layouts.")
    if convert and (named := options["layout"]):
        if not far.link:
            raise click.UsageError("--convert knows the layout of both these ends; drop --layout.")
        far.link.assume_layout(named)
        far, options["layout"] = End([named]), None
    if not (types := take_types(options)):
        return None
    if convert is False:
        if far.link and near.doubt is Doubt.NONE:
            far.link.assume_layout(near.layouts[0])
    elif convert and far.doubt is not Doubt.FRIEND:
        _require_layouts(types, [*near.layouts, *far.layouts])
    else:
        _require_one_layout(types, near, far)
    return types


def _require_layouts(types: Types, layouts: Sequence[Target | None]) -> None:
    for target in map(types.target, layouts):
        if names := types.catalogue.lacking(target):
            raise click.UsageError(
                f"--convert finds no {target} layout of {', '.join(names)} in {types.path.name}. "
                "A header must compile for that machine; write a module again with `vgc types`."
            )


def _require_one_layout(types: Types, near: End, far: End) -> None:
    for pair in product(near.layouts, far.layouts):
        if not (names := ", ".join(types.differing(*pair))):
            continue
        if far.doubt is Doubt.FRIEND:
            raise click.UsageError(
                f"machines lay out {names} differently, and your friend's is unknown. Name it with "
                f"--convert --layout {'|'.join(LAYOUTS)}, or give --no-convert if it is the same "
                "kind as your game's or if your friend converts."
            )
        one, other = (_MACHINES.get(layout or "", "a desktop build") for layout in pair)
        raise click.UsageError(
            f"{one} and {other} lay out {names} differently. Add --convert if one plays the other, "
            "or --no-convert if both ends have one layout, as a console and a Python tool have."
        )
