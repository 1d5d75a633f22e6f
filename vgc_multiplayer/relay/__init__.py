"""``vgc relay``: pairs friends, and forwards bytes that it cannot read.

Two clients meet at a *mailbox*. An invitation names a short one. A pair whose connection is cut
*heals* by meeting again at a long, secret one. ``docs/protocols/relay.md`` has the bytes.
"""

from .limits import RelayLimits
from .relay import Relay

__all__ = ["Relay", "RelayLimits"]
