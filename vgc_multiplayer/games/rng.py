"""A random number generator whose whole state is one u32, kept in the game's state."""


def next_seed(seed: int) -> int:
    """The next seed. Its high bits are the random ones."""
    return (seed * 1664525 + 1013904223) & 0xFFFFFFFF


def signed_fraction(seed: int) -> float:
    """A seed as a number from -1 to 1."""
    return (seed >> 16) / 32767.5 - 1
