"""A player's connection to a netcode game, for a loop of your own.

See ``docs/reference/netcode.md``.
"""

from .client import Client

__all__ = ["Client"]
