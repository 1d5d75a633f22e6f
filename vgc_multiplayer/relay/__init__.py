"""``vgc relay``: pairs friends, and forwards bytes that it cannot read.

See ``docs/guide/online.md``.
"""

from .limits import RelayLimits
from .relay import Relay

__all__ = ["Relay", "RelayLimits"]
