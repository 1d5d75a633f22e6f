"""What sets the C++ library's messages apart from a game's own."""

PREFIX = b"\xf7vg"
"""How each starts. The next byte has the service in its high four bits, and the kind in its low."""
