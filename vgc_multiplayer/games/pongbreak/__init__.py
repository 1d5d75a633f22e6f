"""PongBreak: Pong with a ball each, and a wall of bricks in between."""

from ..pong.drawing import control, locate
from .drawing import draw
from .rules import RULES, bot

__all__ = ["RULES", "bot", "control", "draw", "locate"]
