"""The game server's logger."""

import logging

log = logging.getLogger("vgc_multiplayer.server")
