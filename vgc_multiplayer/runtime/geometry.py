"""Rectangles, and cutting a window into them."""

from typing import NamedTuple

Colour = tuple[int, int, int]


class Rect(NamedTuple):
    x: float = 0
    y: float = 0
    w: float = 0
    h: float = 0

    @property
    def right(self) -> float:
        return self.x + self.w

    @property
    def bottom(self) -> float:
        return self.y + self.h

    def contains(self, x: float, y: float) -> bool:
        return self.x <= x < self.right and self.y <= y < self.bottom

    def inset(self, dx: float, dy: float | None = None) -> "Rect":
        dy = dx if dy is None else dy
        return Rect(self.x + dx, self.y + dy, self.w - 2 * dx, self.h - 2 * dy)

    # Each cut returns the piece taken off that side, and what is left past the gap. A frame of the
    # companion makes hundreds of cuts, so they avoid ``_replace``, which is several times slower.

    def cut_top(self, size: float, gap: float = 0) -> "tuple[Rect, Rect]":
        x, y, w, h = self
        return Rect(x, y, w, size), Rect(x, y + size + gap, w, h - size - gap)

    def cut_bottom(self, size: float, gap: float = 0) -> "tuple[Rect, Rect]":
        x, y, w, h = self
        return Rect(x, y + h - size, w, size), Rect(x, y, w, h - size - gap)

    def cut_left(self, size: float, gap: float = 0) -> "tuple[Rect, Rect]":
        x, y, w, h = self
        return Rect(x, y, size, h), Rect(x + size + gap, y, w - size - gap, h)

    def cut_right(self, size: float, gap: float = 0) -> "tuple[Rect, Rect]":
        x, y, w, h = self
        return Rect(x + w - size, y, size, h), Rect(x, y, w - size - gap, h)
