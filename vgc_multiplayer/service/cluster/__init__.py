"""Many nodes, one directory. ``docs/cluster.md`` has the design, and every failure and limit.

A ``Directory`` says which ``Node`` has a key. A ``ClusterMember`` is one node's use of it.
"""
