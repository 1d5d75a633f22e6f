"""Seeded random traffic and faults, checked against the promise in ``docs/protocols/pipe.md``."""
