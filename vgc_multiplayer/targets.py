"""The machines that a game is built for, each of which has its own way to lay out a struct."""

from typing import Literal, get_args

Target = Literal["console", "desktop", "windows", "web"]
"""Whose layout: the console's, 64-bit Linux's and macOS's, 64-bit Windows', or wasm32's."""

LAYOUTS: tuple[Target, ...] = get_args(Target)
