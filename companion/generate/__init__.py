"""``vgc cpp``: writing the C++ with which a console plays a game whose rules are in Python.

See ``docs/guide/python-rules-on-a-console.md``.
"""
