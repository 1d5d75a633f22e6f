"""``vgc_guest.hpp``: the headers of ``cpp/include/vgc/netcode``, joined into one file."""

import re
from pathlib import Path

from .header import MARK

_IN_WHEEL = Path(__file__).with_name("netcode")
_SOURCES = (
    _IN_WHEEL if _IN_WHEEL.is_dir() else Path(__file__).parents[2] / "cpp/include/vgc/netcode"
)
_OUR_INCLUDE = re.compile(r'^#include "([a-z]+\.hpp)"\n', re.MULTILINE)

_TOP = f"""{MARK}, which replaces it each time. Do not edit.
//
// The guest of vgc-multiplayer's netcode, in one file. Start at `Guest`, the last class here.
#pragma once
"""


def guest_header() -> str:
    parts: dict[str, str] = {}  # Each header's text, after those that it includes.

    def add(name: str) -> None:
        if name not in parts:
            text = (_SOURCES / name).read_text("utf-8")
            for included in _OUR_INCLUDE.findall(text):
                add(included)
            parts[name] = _OUR_INCLUDE.sub("", text).replace("#pragma once\n", "")

    add("guest.hpp")
    return re.sub(r"\n{3,}", "\n\n", "\n".join([_TOP, *parts.values()]))
