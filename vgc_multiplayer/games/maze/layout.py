"""The maze itself. Every copy builds the same one from the seed, so it is never sent."""

import functools

from ..rng import next_seed

TILE = 8
SIDE = 31
"""In tiles. Those at odd coordinates are rooms, and the rest are walls or doorways."""

STEPS = [(0, -1), (1, 0), (0, 1), (-1, 0)]
"""By facing: up, right, down, left."""

_EXTRA_DOORWAYS = 70


@functools.lru_cache(1024)
def floor_plan(seed: int) -> bytes:
    """One byte a tile, row by row: 1 where there is floor."""
    floor = bytearray(SIDE * SIDE)
    floor[SIDE + 1] = 1
    trail = [(1, 1)]
    while trail:  # Tunnel at random, and back up at dead ends.
        x, y = trail[-1]
        ways = [
            (dx, dy)
            for dx, dy in STEPS
            if 0 < x + 2 * dx < SIDE
            and 0 < y + 2 * dy < SIDE
            and not floor[(y + 2 * dy) * SIDE + x + 2 * dx]
        ]
        if not ways:
            trail.pop()
            continue
        seed = next_seed(seed)
        dx, dy = ways[(seed >> 16) % len(ways)]
        floor[(y + dy) * SIDE + x + dx] = floor[(y + 2 * dy) * SIDE + x + 2 * dx] = 1
        trail.append((x + 2 * dx, y + 2 * dy))
    inner = range(1, SIDE - 1)
    walls = [y * SIDE + x for y in inner for x in inner if (x + y) % 2 and not floor[y * SIDE + x]]
    for _ in range(_EXTRA_DOORWAYS):  # These make loops, so that a player can escape.
        seed = next_seed(seed)
        floor[walls[(seed >> 16) % len(walls)]] = 1
    return bytes(floor)


def is_floor(plan: bytes, column: int, row: int) -> bool:
    return 0 <= column < SIDE and 0 <= row < SIDE and bool(plan[row * SIDE + column])


def tile_of(position: float) -> int:
    """Positions are in pixels, with a tile's centre at a multiple of ``TILE``."""
    return int((position + TILE / 2) // TILE)
