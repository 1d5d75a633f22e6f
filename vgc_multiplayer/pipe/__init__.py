"""The SDK's message pipe.

``wire`` is the protocol, ``transports`` finds byte streams, and ``link`` runs the one over the
other. ``waiting`` is how they wait without blocking a frame.
"""
