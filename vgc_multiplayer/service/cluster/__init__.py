"""Many nodes, one directory. ``docs/reference/cluster.md`` describes it.

A *key* is the hash of something that must be at one node only, such as a room's name or a mailbox.
A ``Directory`` says which ``Node`` has each key. A ``ClusterMember`` is one node's use of it: it
*claims* keys, and sends *heartbeats*, whose answers are its *view* of the other nodes.

A directory that has been restarted or out of reach is *settling* for a few seconds, while the nodes
register their keys again. A key that looks free then may not be, so a *cautious* question waits.
"""
