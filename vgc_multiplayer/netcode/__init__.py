"""Authoritative netcode, with no I/O and no clock. See ``docs/reference/netcode.md``."""

from .figures import Figures
from .protocol import Phase
from .rules import DRAW, Rules, To
from .session import Session

__all__ = ["DRAW", "Figures", "Phase", "Rules", "Session", "To"]
