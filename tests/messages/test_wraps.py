"""``Wraps``, which marks a float that comes full circle."""

import math
from typing import Annotated

import pytest

from vgc_multiplayer.messages import Max, Message, Range, Size, Wraps, f32, f64, u8
from vgc_multiplayer.messages.layout import layout_of


def test_it_changes_neither_the_bytes_nor_the_values():
    class Plain(Message):
        heading: f32

    class Marked(Message):
        heading: Annotated[f32, Wraps(360)]

    assert Marked(-725.0).encode() == Plain(-725.0).encode()
    assert Marked.decode(Plain(-725.0).encode()).heading == -725.0


def test_the_period_is_on_the_field_or_on_the_items_of_a_list():
    class Ship(Message):
        x: f32
        heading: Annotated[f64, Range(0, 7), Wraps(math.tau)]
        guns: Annotated[list[Annotated[f32, Wraps(360)]], Size(2)]
        sails: Annotated[list[f32], Max(2), Wraps(1)]

    x, heading, guns, sails = (field.codec for field in layout_of(Ship).fields)
    assert [x.period, heading.period] == [None, math.tau]
    assert [guns.item.period, sails.item.period] == [360, 1]
    with pytest.raises(ValueError, match="outside 0 to 7"):
        Ship(0, 8, [0, 0], []).encode()


@pytest.mark.parametrize(
    ("annotation", "problem"),
    [
        (Annotated[u8, Wraps(256)], "f32 or an f64"),
        (Annotated[list[u8], Size(2), Wraps(256)], "f32 or an f64"),
        *((Annotated[f32, Wraps(bad)], "above 0") for bad in (0, -1, math.inf, math.nan, "360")),
    ],
)
def test_a_mark_that_makes_no_sense_is_refused(annotation, problem):
    with pytest.raises(TypeError, match=rf"Ship\.heading: .*{problem}"):

        class Ship(Message):
            heading: annotation
