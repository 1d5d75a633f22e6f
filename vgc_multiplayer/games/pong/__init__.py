"""Pong: first to seven."""

from .drawing import control, draw, locate
from .rules import RULES, bot

__all__ = ["RULES", "bot", "control", "draw", "locate"]
