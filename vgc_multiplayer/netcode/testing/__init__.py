"""For makers' tests: a network on a virtual clock, and a check that rules are deterministic."""

from .determinism import check_determinism
from .match import SimulatedMatch

__all__ = ["SimulatedMatch", "check_determinism"]
