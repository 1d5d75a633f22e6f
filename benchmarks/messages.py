"""A flat typed message, against a precompiled struct.Struct and a dataclass filled by hand."""

import struct
import timeit
from dataclasses import dataclass

from vgc_multiplayer.messages import Message, i16, u8

from .harness import table


class Typed(Message):
    x: i16
    y: i16
    facing: u8


@dataclass
class ByHand:
    x: int
    y: int
    facing: int


NAMES = {
    "Typed": Typed,
    "ByHand": ByHand,
    "form": struct.Struct("<hhBx"),
    "typed": Typed(10, 20, 1),
    "plain": ByHand(10, 20, 1),
    "data": bytes(6),
}
WAYS = {
    "encode": ("typed.encode()", "form.pack(plain.x, plain.y, plain.facing)"),
    "decode": ("Typed.decode(data)", "ByHand(*form.unpack(data))"),
}


def run(settings):
    count = settings.count(100_000)
    found = settings.medians(
        {
            code: lambda code=code: timeit.timeit(code, globals=NAMES, number=count) / count * 1e9
            for pair in WAYS.values()
            for code in pair
        }
    )
    rows = [
        [
            name,
            f"{found[ours]:.0f} ns",
            f"{found[hand]:.0f} ns",
            f"{found[ours] / found[hand]:.2f}×",
        ]
        for name, (ours, hand) in WAYS.items()
    ]
    table("A flat message", ["", "Message", "by hand", "ratio"], rows)
