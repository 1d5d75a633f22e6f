"""The protocol as bytes in, events out. Nothing here does I/O or reads a clock.

``docs/protocols/pipe.md`` is the specification; its row names (C3, D1, ...) appear in the comments.
"""
