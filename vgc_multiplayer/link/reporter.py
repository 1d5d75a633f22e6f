"""What a link says through ``logging``: each thing once, not once per retry."""

import logging

from ..transports.base import Cause, Status
from ..wire.serial_session import SWITCHED_OFF
from ..wire.session import PEER_LEFT

log = logging.getLogger("vgc_multiplayer")

DROPPED = "dropped by this side"
DISABLED = "multiplayer was disabled"

_ORDERLY = {PEER_LEFT, SWITCHED_OFF, DROPPED, DISABLED}
_ORDINARY = {Cause.WAITING, Cause.ABSENT, Cause.OPENED}
_MEMORY = 64


class Reporter:
    def __init__(self) -> None:
        self._said: set[Status] = set()

    def looking(self, status: Status) -> None:
        if status not in self._said and len(self._said) < _MEMORY:
            self._said.add(status)
            log.log(logging.INFO if status.cause in _ORDINARY else logging.WARNING, status.text)

    def connected(self, text: str) -> None:
        self._said.clear()
        log.info(text)

    def disconnected(self, reason: str) -> None:
        log.log(logging.INFO if reason in _ORDERLY else logging.WARNING, "disconnected: %s", reason)
