"""A dedicated server for netcode games. See ``docs/server.md``."""

from .limits import Limits
from .loop import Server
from .tally import Load

__all__ = ["Limits", "Load", "Server"]
