from types import SimpleNamespace

import pytest

from support import Log, channel_of, until
from support.relays import GoBetween
from vgc_multiplayer.pipe.transports.online import routes


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr(routes, "PAIRED_PAUSE", 0.1)
    monkeypatch.setattr(routes, "REFUSED_PAUSE", 0.1)


@pytest.fixture
def friends(stack, relay, link, quick_retries):
    """A linked pair. The joiner's way to the relay leads through ``between``."""
    between = stack.enter_context(GoBetween(relay.port))
    sharer = link(f"share:{relay.address}")
    code = sharer.invitation.partition("@")[0]
    joiner = link(f"join:{code}@{between.address}")
    links, logs = (sharer, joiner), (Log(sharer), Log(joiner))
    until(lambda: sharer.connected and joiner.connected, *links)
    near, far = map(channel_of, links)
    until(lambda: near.round_trip and far.round_trip, *links)
    # No record is left on its way, for a test to catch in place of its own.
    until(lambda: (near._sealed, far._sealed) == (far._opened, near._opened), *links)
    return SimpleNamespace(sharer=sharer, joiner=joiner, links=links, logs=logs, between=between)
