"""Many nodes, one directory. ``docs/reference/cluster.md`` describes it.

A ``Directory`` says which ``Node`` has a key. A ``ClusterMember`` is one node's use of it.
"""
