"""The ``share`` and ``join`` endpoints. ``docs/protocols/relay.md`` has their protocol.

A route (``routes.py``) gets a socket to whoever came to the same mailbox. An exchange
(``exchange.py``) finds out whether they know the secret, and if so makes an encrypted channel
(``channel.py``). The finders (``finders.py``) decide which mailboxes to use, and count guesses.
"""

from ....extras import require
from ..base import Finder
from ..endpoint import Invitation, Share


def online_finder(endpoint: Share | Invitation) -> Finder:
    require("online", "playing with a friend", "cryptography", "spake2")
    if not endpoint.relay:
        require("online", "finding a friend on the local network", "zeroconf")

    from .finders import JoinFinder, ShareFinder

    return ShareFinder(endpoint.relay) if isinstance(endpoint, Share) else JoinFinder(endpoint)
