"""``ClusterLoad``, apart from ``cluster/`` so that a lone node need not load that package."""

from typing import NamedTuple


class ClusterLoad(NamedTuple):
    """How a node stands in its cluster. One that stands alone is a cluster of one."""

    directory_up: bool
    """It answered the last heartbeat."""
    nodes: int
    """Alive at the last heartbeat that was answered, with this one."""
    redirects: int
    """Clients sent to another node so far."""
    forwards: int
    """Clients carried to another node so far."""
    forwarding: int
    """Clients being carried now."""
    retries: int
    """Clients told so far to try again, because the directory or a node did not answer."""


ALONE = ClusterLoad(True, 1, 0, 0, 0, 0)
"""The load of a node that is in no cluster."""
