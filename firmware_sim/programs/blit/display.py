"""The console's screen modes, and the picture that its panel shows."""

import struct
from functools import cache

from .chip import Chip

SIZE = 128
RGB565 = 4
"""The only ``PixelFormat`` that the console's display driver takes."""

_LORES, _HIRES, _HIRES_PALETTE = range(3)


class Display:
    """A game draws in its own memory. Where two frames fit there, it is given each in turn."""

    def __init__(self, chip: Chip) -> None:
        self.width = self.height = 0
        self.page = 0
        """The address at which the game is to draw."""
        self._chip = chip
        self._buffer = self._buffer_size = 0
        self._scale = 1
        self._shown = (b"", 0, 0, 1)  # The last finished frame, with its width, height and scale.

    def set_framebuffer(self, address: int, size: int) -> None:
        self._chip.check(address, size, writing=True)
        self._chip.load(address, bytes(size))
        self.page = self._buffer = address
        self._buffer_size = size
        self.width = self.height = 0

    def set_mode(self, mode: int, pixel_format: int, width: int, height: int) -> bool:
        """Change the mode, if the console has such a one. A size of 0 asks for the whole panel."""
        scale = 2 if mode == _LORES else 1
        if width <= 0 or height <= 0:
            width = height = SIZE
        width, height = min(width, SIZE) // scale, height // scale
        fits = height <= SIZE and 2 * width * height * scale <= self._buffer_size
        if mode > _HIRES_PALETTE or pixel_format != RGB565 or not fits:
            return False
        self.width, self.height, self._scale, self.page = width, height, scale, self._buffer
        return True

    def set_default_mode(self, mode: int) -> None:
        if mode in (_LORES, _HIRES):
            self.set_mode(mode, RGB565, 0, 0)

    def begin_frame(self) -> None:
        if 4 * self.width * self.height <= self._buffer_size:
            self.page = self._buffer + (self._buffer_size // 2 if self.page == self._buffer else 0)

    def end_frame(self) -> None:
        pixels = self._chip.read(self.page, 2 * self.width * self.height)
        self._shown = pixels, self.width, self.height, self._scale

    def picture(self) -> bytes:
        """The panel's 128×128 pixels as red, green and blue. A smaller frame is in the middle."""
        pixels, width, height, scale = self._shown
        colours = _colours(scale)
        rows = []
        for y in range(min(height, SIZE // scale)):
            values = struct.unpack_from(f"<{width}H", pixels, 2 * width * y)
            margin = bytes(3 * ((SIZE - width * scale) // 2))
            row = margin + b"".join(map(colours.__getitem__, values))
            rows += [row.ljust(3 * SIZE, b"\0")] * scale
        above = bytes(3 * SIZE * ((SIZE - len(rows)) // 2))
        return (above + b"".join(rows)).ljust(3 * SIZE * SIZE, b"\0")


class _Colours(dict[int, bytes]):
    """The bytes for each pixel value, worked out when it is first seen. Red is in the low bits."""

    def __init__(self, scale: int) -> None:
        self._scale = scale

    def __missing__(self, value: int) -> bytes:
        red, green, blue = value & 31, value >> 5 & 63, value >> 11
        colour = bytes([red << 3 | red >> 2, green << 2 | green >> 4, blue << 3 | blue >> 2])
        self[value] = colour * self._scale
        return self[value]


_colours = cache(_Colours)
