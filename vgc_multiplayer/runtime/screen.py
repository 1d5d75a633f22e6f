"""The console's 128×128 screen. It only lists what was drawn, so it needs no SDL."""

import textwrap
from collections.abc import Iterator
from typing import Literal, NamedTuple

from . import pixelfont
from .geometry import Colour
from .pixelfont import CELL_HEIGHT, CELL_WIDTH

MAX_SHAPES = 65_536


class FilledRect(NamedTuple):
    """A rectangle that a frame draws."""

    x: int
    y: int
    w: int
    h: int
    colour: Colour


class Text(NamedTuple):
    """A piece of text that a frame draws."""

    x: int
    y: int
    text: str
    colour: Colour
    size: int
    in_pixel_font: bool
    """False for the system's font. All the lines of one text are in the same font."""


class Picture(NamedTuple):
    """The whole screen, as a byte of red, green and blue for each pixel."""

    pixels: bytes


Shape = FilledRect | Text | Picture


class Screen:
    """One frame of the console's screen, with (0, 0) at the top left.

    Colours are ``(red, green, blue)`` from 0 to 255. Positions are rounded to whole pixels, and
    whatever falls outside is clipped.
    """

    width = height = 128
    """In pixels."""

    def __init__(self) -> None:
        self._background: Colour = (0, 0, 0)
        self._shapes: list[Shape] = []

    def __iter__(self) -> Iterator[Shape]:
        """The shapes to draw, from the background forward."""
        yield FilledRect(0, 0, self.width, self.height, self._background)
        yield from self._shapes

    def clear(self, colour: Colour = (0, 0, 0)) -> None:
        """Erase everything drawn so far.

        Args:
            colour: The background.
        """
        self._background = colour
        self._shapes.clear()

    def rect(self, x: float, y: float, w: float, h: float, colour: Colour) -> None:
        """Fill a rectangle.

        Args:
            x, y: Its top left corner.
            w, h: Its width and height.
            colour: The fill.

        Raises:
            OverflowError: The frame already holds 65,536 shapes.
        """
        self._add(FilledRect(round(x), round(y), round(w), round(h), colour))

    def outline(self, x: float, y: float, w: float, h: float, colour: Colour) -> None:
        """Draw the edge of a rectangle, one pixel wide, as four shapes.

        Args:
            x, y: Its top left corner.
            w, h: Its width and height, including the edge.
            colour: The edge's colour.

        Raises:
            OverflowError: The frame already holds 65,536 shapes.
        """
        x, y, w, h = round(x), round(y), round(w), round(h)
        for side in ((x, y, w, 1), (x, y + h - 1, w, 1), (x, y, 1, h), (x + w - 1, y, 1, h)):
            self.rect(*side, colour)

    def text(
        self,
        x: float,
        y: float,
        text: str,
        colour: Colour = (255, 255, 255),
        *,
        size: int = 1,
        align: Literal["left", "centre", "right"] = "left",
    ) -> None:
        """Write text in capitals of 4×6 pixels, wrapping lines longer than the screen's width.

        Args:
            x: Each line's left end, middle or right end, as ``align`` says.
            y: The top of the first line.
            text: Control characters become spaces. Text that holds an ``@``, or is not ASCII, uses
                the system's font.
            colour: The letters' colour.
            size: A whole number to magnify by.
            align: "left", "centre" or "right".

        Raises:
            OverflowError: The frame already holds 65,536 shapes. Each line is one.
        """
        text = "".join(c if c.isprintable() else " " for c in text)
        columns = max(1, self.width // (CELL_WIDTH * size) - 1)
        lines = textwrap.wrap(text, columns) if len(text) > columns else [text]
        in_pixel_font = pixelfont.covers(text)
        for row, line in enumerate(lines):
            width = (len(line) * CELL_WIDTH - 1) * size
            left = x - {"left": 0, "centre": width // 2, "right": width}[align]
            top = y + row * (CELL_HEIGHT + 1) * size
            self._add(Text(round(left), round(top), line, colour, size, in_pixel_font))

    def _add(self, shape: FilledRect | Text) -> None:
        if len(self._shapes) >= MAX_SHAPES:
            raise OverflowError(f"over {MAX_SHAPES:,} shapes were drawn in one frame")
        self._shapes.append(shape)


class PictureScreen(Screen):
    """A frame that an emulated game has drawn for itself."""

    def __init__(self, pixels: bytes) -> None:
        super().__init__()
        self._shapes.append(Picture(pixels))
