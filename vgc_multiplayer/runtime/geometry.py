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

    # Each cut returns the piece taken off that side, and what is left past the gap.

    def cut_top(self, size: float, gap: float = 0) -> "tuple[Rect, Rect]":
        return self._replace(h=size), self._replace(y=self.y + size + gap, h=self.h - size - gap)

    def cut_bottom(self, size: float, gap: float = 0) -> "tuple[Rect, Rect]":
        return self._replace(y=self.bottom - size, h=size), self._replace(h=self.h - size - gap)

    def cut_left(self, size: float, gap: float = 0) -> "tuple[Rect, Rect]":
        return self._replace(w=size), self._replace(x=self.x + size + gap, w=self.w - size - gap)

    def cut_right(self, size: float, gap: float = 0) -> "tuple[Rect, Rect]":
        return self._replace(x=self.right - size, w=size), self._replace(w=self.w - size - gap)
