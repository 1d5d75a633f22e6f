import pytest

from support import builds
from support.match import rig


@pytest.fixture(scope="session")
def compiled(once):
    """``compiled(name, make)`` is a file that ``make(path)`` built, once for the whole run."""
    if not builds.has("g++"):
        pytest.skip("needs g++")
    return lambda name, make: once(f"match-{name}", make)


@pytest.fixture
def world(compiled, tmp_path):
    """``world(seed, delay, jitter)`` is a virtual clock and network for players to meet on."""
    library = compiled("machine.so", rig.build_machine)
    return lambda seed=0, delay=1, jitter=0: rig.World(library, tmp_path, seed, delay, jitter)
