"""A maze for up to 32 players, who come and go as they please and shoot each other."""

from .drawing import control, draw, locate
from .rules import RULES, bot

__all__ = ["RULES", "bot", "control", "draw", "locate"]
