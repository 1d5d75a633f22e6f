"""A game server as one node of many. ``docs/reference/cluster.md`` describes it.

``JoinRouter.decide`` says where each client plays. A ``ClusterPlayer`` does as it says: it takes a
seat, or is redirected with a ticket, or is carried through a ``Tunnel``. The ``Coordinator`` does
the rest: it describes this node to the others, and moves players who were left apart.

A player who names a private room is called a *friend*, and one who will play with anyone a
*stranger*. ``service/cluster/`` explains keys, claims and views.
"""
