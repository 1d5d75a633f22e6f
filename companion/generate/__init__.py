"""The netcode's guest in C++, and the generator behind ``vgc cpp``.

See ``docs/guide/python-rules-on-a-console.md``.
"""
