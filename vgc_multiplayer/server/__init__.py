"""A dedicated server for netcode games. See ``docs/reference/server.md``."""

from ..service.cluster_load import ClusterLoad
from .limits import Limits
from .server import Server
from .stats import Load

__all__ = ["ClusterLoad", "Limits", "Load", "Server"]
